"""Axes that stay readable at 1e-30 and at 2459000.5, and whose coordinates stay the user's."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import (
    Formatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
)

from credfit.notation import tex_number, tex_unit
from credfit.plots.canvas import literal, shortened
from credfit.plots.records import Variable

_MOST_DIGITS = 1000  # an axis this many spans from zero is counted from a round number
_PLAIN_SIZES = 0.02, 1e5


def name_text(variable: Variable) -> str:
    return shortened(variable.name) if variable.label is None else variable.label


def unit_text(unit: str) -> str:
    return unit and (tex_unit(unit) or literal(unit))


class _Ticks(MaxNLocator):
    """Round numbers that keep a ``margin`` from the ends, where they would meet a neighbour's."""

    def __init__(self, most: Any, margin: float) -> None:
        super().__init__(most, steps=[1, 2, 5, 10], min_n_ticks=2 if margin else 3)
        self._margin = margin

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        room = self._margin * (vmax - vmin)
        low, high = sorted((vmin + room, vmax - room))
        ticks = super().tick_values(low, high)
        return [tick for tick in ticks if low <= tick <= high] if room else ticks


class _Numbers(Formatter):
    """Shows ``(value - offset) / 10**power``, and says so unless the axis's label does."""

    def __init__(self, low: float, high: float) -> None:
        span, middle = abs(high - low), float(low + high) / 2
        self.offset, self.power = 0.0, 0
        self.label: str | None = None
        if abs(middle) > _MOST_DIGITS * span:
            self.offset = round(middle, -math.ceil(math.log10(span)))
        size = max(abs(low - self.offset), abs(high - self.offset))
        if not _PLAIN_SIZES[0] < size < _PLAIN_SIZES[1]:
            self.power = math.floor(math.log10(size / 1.2))

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        shown = (np.array(values, dtype=float) - self.offset) / 10.0**self.power
        slack = 1e-3 * np.abs(np.diff(shown)).min(initial=np.abs(shown).max(initial=0))
        places = next((n for n in range(12) if (abs(shown.round(n) - shown) <= slack).all()), 12)
        return [self.fix_minus(f"{round(value, places) + 0.0:.{places}f}") for value in shown]

    def format_data_short(self, value: float) -> str:
        return f"{value:.12g}"

    def get_offset(self) -> str:
        if not isinstance(self.axis, Axis) or self.axis.get_label_text() == self.label:
            return ""
        return rf"$\times 10^{{{self.power}}}$" * bool(self.power) + self.shift("+-")

    def shift(self, signs: str) -> str:
        if not self.offset:
            return ""
        size = abs(self.offset)
        number = f"{size:.15g}" if 1e-3 < size < 1e12 else tex_number(size, 0.0)
        return f" ${signs[self.offset < 0]}\\,{number}$"


def set_axis(
    axis: Axis,
    variable: Variable,
    *,
    most: Any = "auto",
    margin: float = 0.0,
    room: int = 40,
    may_become_log: bool = False,
) -> None:
    """Tick and label an axis whose limits are set.

    Args:
        most: How many intervals there may be between ticks.
        margin: The share of the axis, at each end, that stays free of ticks.
        room: The characters that fit on one line of the label.
        may_become_log: Keep a power of ten out of the label, where it would be wrong once the
            user changed the scale.
    """
    name, factor = name_text(variable), ""
    low, high = axis.get_view_interval()
    numbers = None
    if axis.get_scale() == "log":
        _tick_decades(axis, abs(math.log10(high / low)), most)
    else:
        axis.set_major_locator(_Ticks(most, margin))
        axis.set_major_formatter(numbers := _Numbers(low, high))
        if may_become_log and not numbers.offset:
            numbers = None
        else:
            name += numbers.shift("-+")
            factor = f"$10^{{{numbers.power}}}$" * bool(numbers.power)
    unit = " ".join(filter(None, [factor, unit_text(variable.unit)]))
    label = name
    if unit:
        label += ("\n" if printed_length(name + unit) + 3 > room else " ") + f"[{unit}]"
    axis.set_label_text(label)
    if numbers is not None:
        numbers.label = label


def _tick_decades(axis: Axis, decades: float, most: Any) -> None:
    if most != "auto":
        axis.set_major_locator(LogLocator(numticks=most))
        axis.set_minor_locator(NullLocator())
    low, high = sorted(axis.get_view_interval())
    if 0.7 < decades < 2.5 and low > 1e-3 and high < 1e5 and most == "auto":
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def printed_length(text: str) -> int:
    """Roughly how many characters wide some mathtext is."""
    pieces = re.split(r"(?<!\\)\$", text)
    # The lower end of a range stands under the upper one, and a command prints a sign at most.
    formulas = re.sub(r"_\{-[^}]*\}|\\mathrm|[{}^_]", "", "".join(pieces[1::2]))
    return len("".join(pieces[::2])) + len(re.sub(r"\\([a-zA-Z]+|.)", "x", formulas))


def widen(limits: Sequence[float], share: float) -> tuple[float, float]:
    """With a margin on each side; around a single value, with some room at all."""
    low, high = float(limits[0]), float(limits[-1])
    room = share * (high - low) if high - low > 1e-14 * abs(high) else 0.1 * abs(high) or 1.0
    return low - room, high + room


def set_range(axis: Axis, limits: Sequence[float], log: bool, *, keep: bool = False) -> None:
    """``limits`` are in the spacing of the axis. With ``keep``, what it shows now stays in view."""
    ax: Any = axis.axes
    name = "x" if axis is ax.xaxis else "y"
    low, high = 10.0 ** np.array(limits) if log else limits
    if keep:
        first, last = sorted(axis.get_view_interval())
        low, high = min(low, first), max(high, last)
    if log != (axis.get_scale() == "log"):
        getattr(ax, f"set_{name}scale")("log" if log else "linear")
    getattr(ax, f"set_{name}lim")((high, low) if axis.get_inverted() else (low, high))
