"""Named draws, and what can be read off them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics.summaries import summarise, unwrap
from credfit.errors import InputError
from credfit.problem.signature import check_names
from credfit.results.formatting import table, to_precision
from credfit.units import with_unit

if TYPE_CHECKING:
    import pandas as pd

    from credfit.results.showing.overlay import DrawPlots


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    """Named draws of equal weight. ``draws["m"]`` gives one parameter's, with any unit.

    Attributes:
        names: The parameters, in the order of the columns.
        draws: (draws, parameters), as plain numbers.
        units: By name, for the parameters that have one.
    """

    names: tuple[str, ...]
    draws: Floats
    _slots: Mapping[str, int | slice]
    units: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    # By column: the range of a periodic parameter, and the side (0 or 1) of one that is a limit.
    _circles: Mapping[int, tuple[float, float]] = field(default_factory=dict, kw_only=True)
    _limits: Mapping[int, int] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __getitem__(self, name: str) -> Any:
        """The draws of a parameter, with any unit: (draws,), or (draws, size) for a vector."""
        slots = {**dict(zip(self.names, range(len(self.names)), strict=True)), **self._slots}
        try:
            check_names([name], slots, "the index")
        except InputError as error:
            raise KeyError(str(error)) from None
        return with_unit(self.draws[:, slots[name]].copy(), self._unit(name))

    def _unit(self, name: str) -> Any:
        return self.units.get(name, self.units.get(name.partition("[")[0]))

    def _unit_label(self, name: str) -> str:
        return "" if (unit := self._unit(name)) is None else str(unit)

    @property
    def unwrapped(self) -> Floats:
        """``draws``, with periodic parameters within half a turn of their circular means."""
        return unwrap(self.draws.T, self._circles).T

    def upper_limit(self, name: str, level: float = 0.95) -> Any:
        """The value that a parameter is below, with probability ``level``."""
        return np.quantile(self[name], checked_level(level), axis=0)

    def lower_limit(self, name: str, level: float = 0.95) -> Any:
        """The value that a parameter is above, with probability ``level``."""
        return np.quantile(self[name], 1 - checked_level(level), axis=0)

    def __contains__(self, name: str) -> bool:
        return name in self.names or name in self._slots

    def statistics(self, level: float = 0.95, *, shortest: bool = False) -> dict[str, Floats]:
        """The columns of ``summary``, without pandas."""
        return summarise(self.draws.T, self._circles, checked_level(level), shortest=shortest)

    def summary(self, level: float = 0.95, *, shortest: bool = False) -> "pd.DataFrame":
        """A row per parameter. ``low`` to ``high`` is the central or shortest credible range."""
        import pandas as pd

        index = pd.Index(self.names, name="parameter")
        summary = pd.DataFrame(self.statistics(level, shortest=shortest), index=index)
        if self.units:
            summary["unit"] = [self._unit_label(name) for name in self.names]
        return summary

    def correlation(self) -> "pd.DataFrame":
        """The correlation of each pair of parameters, as a table."""
        import pandas as pd

        matrix = np.atleast_2d(np.corrcoef(self.unwrapped, rowvar=False))
        return pd.DataFrame(matrix, index=list(self.names), columns=list(self.names))

    @property
    def plot(self) -> "DrawPlots":
        """Pictures, as in ``plot.corner()``."""
        from credfit.results.showing.overlay import DrawPlots

        return DrawPlots({"": self})

    def _table(self) -> list[str]:
        return table(self._rows())

    def _rows(self) -> list[list[str]]:
        columns = Draws.statistics(self)
        rows = [["", "mean", "sd", "median", "95 % credible range"]]
        for column, (mean, sd, median, low, high) in enumerate(
            np.transpose(list(columns.values()))
        ):
            name = self.names[column]
            # In a heavy tail the sd is far coarser than what is known.
            precision = min(sd, (high - low) / 2)
            *centre, lower, upper = (to_precision(v, precision) for v in (mean, median, low, high))
            extent = f"{lower} to {upper}"
            if (side := self._limits.get(column)) is not None:
                limit = to_precision(
                    float(np.quantile(self.draws[:, column], (0.05, 0.95)[side])), precision
                )
                extent = f"> {limit} (lower limit)" if side == 0 else f"< {limit} (upper limit)"
            label = f"{name} [{unit}]" if (unit := self._unit_label(name)) else name
            rows.append([label, centre[0], f"± {to_precision(sd, sd)}", centre[1], extent])
        return rows

    def __repr__(self) -> str:
        return "\n".join(self._table())

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(repr(self))}</pre>"


def checked_level(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"level is a probability between 0 and 1, such as 0.68, not {level}")
    return level
