"""Named draws, and what can be read off them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics.summaries import summarise, unwrap
from credfit.errors import InputError
from credfit.problem.signature import check_names
from credfit.results.formatting import by_parameter, labelled, plus_minus, table, to_precision
from credfit.results.options import checked_level
from credfit.results.printed import Printed
from credfit.units import unit_in, unit_name, with_unit

if TYPE_CHECKING:
    import pandas as pd

    from credfit.results.showing.overlay import DrawPlots


@dataclass(frozen=True, eq=False, repr=False)
class Draws(Printed):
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

    def __getitem__(self, name: str) -> Any:
        """The draws of a parameter, with any unit: (draws,), or (draws, size) for a vector."""
        slots = {**dict(zip(self.names, range(len(self.names)), strict=True)), **self._slots}
        try:
            check_names([name], slots, "the index")
        except InputError as error:
            raise KeyError(str(error)) from None
        return with_unit(self.draws[:, slots[name]].copy(), self._unit(name))

    def _unit(self, name: str) -> Any:
        return unit_in(self.units, name)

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
        summary = by_parameter(self.names, self.statistics(level, shortest=shortest))
        if self.units:
            summary["unit"] = [unit_name(self._unit(name)) for name in self.names]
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
        numbers = np.transpose(list(Draws.statistics(self).values()))
        rows = [["", "mean", "sd", "median", "95 % credible range"]]
        for column, (mean, sd, median, low, high) in enumerate(numbers):
            # In a heavy tail the sd is far coarser than what is known.
            shown = partial(to_precision, error=min(sd, (high - low) / 2))
            extent = f"{shown(low)} to {shown(high)}"
            if (side := self._limits.get(column)) is not None:
                limit = shown(self._limit(column))
                extent = f"> {limit} (lower limit)" if side == 0 else f"< {limit} (upper limit)"
            label = labelled(name := self.names[column], self._unit(name))
            rows.append([label, shown(mean), plus_minus(sd), shown(median), extent])
        return rows

    def _limit(self, column: int) -> float:
        """At 95 %, of a parameter that is confined on one side only."""
        return float(np.quantile(self.draws[:, column], (0.05, 0.95)[self._limits[column]]))

    def __repr__(self) -> str:
        return "\n".join(self._table())
