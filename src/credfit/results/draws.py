"""Named draws, and what can be read off them."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.problem.signature import check_names
from credfit.results.formatting import table, to_precision

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    """``draws`` has shape (draws, parameters). All have equal weight."""

    names: tuple[str, ...]
    draws: Floats
    _slots: Mapping[str, int | slice]

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __getitem__(self, name: str) -> Floats:
        """The draws of a parameter: (draws,), or (draws, size) for a vector."""
        slots = {**dict(zip(self.names, range(len(self.names)), strict=True)), **self._slots}
        try:
            check_names([name], slots, "the index")
        except InputError as error:
            raise KeyError(str(error)) from None
        return self.draws[:, slots[name]].copy()

    def __contains__(self, name: str) -> bool:
        return name in self.names or name in self._slots

    def statistics(self, level: float = 0.95, *, shortest: bool = False) -> dict[str, Floats]:
        """The columns of ``summary``, without pandas."""
        if not 0 < level < 1:
            raise InputError(f"level is a probability between 0 and 1, such as 0.68, not {level}")
        ordered = np.sort(self.draws, axis=0)
        count = len(ordered)
        columns = np.arange(len(self.names))
        position = (count - 1) * np.array([0.5, 0.5 - level / 2, 0.5 + level / 2])
        median, low, high = np.array([np.interp(position, range(count), c) for c in ordered.T]).T
        if shortest:
            span = int(level * (count - 1))
            first = (ordered[span:] - ordered[: count - span]).argmin(axis=0)
            low, high = ordered[first, columns], ordered[first + span, columns]
        offsets = self.draws - median
        return {
            "mean": median + offsets.mean(axis=0),
            "sd": offsets.std(axis=0, ddof=min(1, count - 1)),
            "median": median,
            "low": low,
            "high": high,
        }

    def summary(self, level: float = 0.95, *, shortest: bool = False) -> "pd.DataFrame":
        """A row per parameter. ``low`` to ``high`` is the central or shortest credible range."""
        import pandas as pd

        index = pd.Index(self.names, name="parameter")
        return pd.DataFrame(self.statistics(level, shortest=shortest), index=index)

    def correlation(self) -> "pd.DataFrame":
        import pandas as pd

        matrix = np.atleast_2d(np.corrcoef(self.draws, rowvar=False))
        return pd.DataFrame(matrix, index=list(self.names), columns=list(self.names))

    def _table(self) -> list[str]:
        columns = Draws.statistics(self)
        rows = [["", "mean", "sd", "median", "95 % credible range"]]
        for name, (mean, sd, median, low, high) in zip(
            self.names, np.transpose(list(columns.values())), strict=True
        ):
            # In a heavy tail the sd is far coarser than what is known.
            precision = min(sd, (high - low) / 2)
            *centre, lower, upper = (to_precision(v, precision) for v in (mean, median, low, high))
            rows.append(
                [name, centre[0], f"± {to_precision(sd, sd)}", centre[1], f"{lower} to {upper}"]
            )
        return table(rows)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
