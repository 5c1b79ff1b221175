"""The Bayes factor and the p-value of one statement, as data accumulate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.plots.axes import set_axis, set_range, widen
from credfit.plots.canvas import BLUE, GREY, RED, Place, finished, key_above, tint
from credfit.plots.density import scaled
from credfit.plots.records import Variable

_GRADES = "substantial", "strong", "very strong", "decisive"  # from each half decade on
_EXTREME = 1e-100, 1e100


def accumulation(
    counts: Sequence[float],
    bayes_factors: Sequence[Any],
    p_values: Sequence[Any] | None = None,
    *,
    ax: Any = None,
    fig: Any = None,
) -> Figure:
    """Plot how the evidence for a statement changes with the amount of data.

    Args:
        counts: How many measurements each test had.
        bayes_factors: For each count, a number or the result of ``Posterior.test``.
        p_values: For each count, a number or the result of ``Estimate.test``.
        ax: An Axes for each of the two.
    """
    x = _numbers(counts, "counts", "counts", None)
    factors = _numbers(bayes_factors, "bayes_factor", "bayes_factors", len(x))
    axes = Place(ax, fig).panels(1 if p_values is None else 2, (5.4, 2.5), columns=1)
    bounds = [getattr(test, "bound", None) for test in bayes_factors]
    _draw(axes[0], x, factors, bounds, BLUE, (0.3, 3.0))
    _grade(axes[0])
    set_axis(axes[0].yaxis, Variable("Bayes factor"))
    if p_values is not None:
        bounds = ["upper" if getattr(test, "is_bound", False) else None for test in p_values]
        _draw(axes[1], x, _numbers(p_values, "p_value", "p_values", len(x)), bounds, RED, (0.01, 1))
        axes[1].axhline(0.05, color=GREY, linewidth=0.8, linestyle="--")
        _margin_note(axes[1], 0.05, "5 %")
        set_axis(axes[1].yaxis, Variable("p-value"))
    for each in axes:
        set_axis(each.xaxis, Variable("measurements" if each is axes[-1] else ""))
    return finished(axes)


def _numbers(given: Any, member: str, name: str, count: int | None) -> Floats:
    try:
        values = np.array([getattr(entry, member, entry) for entry in given], dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a list of numbers, or of the results of tests") from None
    if values.ndim != 1 or not values.size or len(values) != (count or len(values)):
        raise InputError(f"{name} needs one entry for each count")
    if not (values >= 0).all():
        raise InputError(f"{name} must not be negative or missing; an improper prior has no factor")
    return values


def _draw(
    ax: Axes, x: Floats, y: Floats, bounds: Sequence[Any], colour: str, in_view: Sequence[float]
) -> None:
    """Values that are only bounds get a triangle that points to where the truth lies."""
    sides = np.select([y < _EXTREME[0], y > _EXTREME[1]], ["upper", "lower"], np.array(bounds, str))
    y, order = y.clip(*_EXTREME), x.argsort()
    ax.plot(x[order], y[order], color=colour, linewidth=1.2)
    entries = []
    for side, marker, text in (
        ("None", "o", ""),
        ("lower", "^", "at least"),
        ("upper", "v", "at most"),
    ):
        if (shown := sides == side).any():
            (dots,) = ax.plot(x[shown], y[shown], marker, color=colour, ms=7 if text else 4)
            entries += [(dots, text)] * bool(text)
    key_above(ax, entries)
    log = bool(x.min() > 0 and x.max() > 20 * x.min() and np.median(x) < x.max() / 4)
    set_range(ax.xaxis, widen(np.sort(scaled(x, log)).tolist(), 0.04), log)
    set_range(ax.yaxis, widen(np.sort(np.log10([*y, *in_view])).tolist(), 0.08), True)


def _grade(ax: Axes) -> None:
    """Jeffreys' scale, for the statement above 1 and against it below."""
    low, high = np.log10(ax.get_ylim())
    ax.axhline(1, color=GREY, linewidth=0.8)
    for sign, reach in ((1, high), (-1, -low)):
        for index, grade in enumerate(_GRADES, 1):
            first, last = index / 2, min((index + 1) / 2 if index < 4 else reach, reach)
            if first < last:
                ends = 10 ** (sign * first), 10 ** (sign * last)
                ax.axhspan(*ends, color=tint(GREY, 0.07 * index), linewidth=0, zorder=0)
            if last - first > 0.06 * (high - low):
                side = "for" if sign > 0 else "against"
                _margin_note(ax, 10 ** (sign * (first + last) / 2), f"{grade} {side}")


def _margin_note(ax: Axes, y: float, text: str) -> None:
    place = (1, y), (4, 0), ("axes fraction", "data"), "offset points"
    ax.annotate(text, *place, va="center", fontsize="x-small")
