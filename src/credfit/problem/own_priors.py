"""A parameter's prior, where each source of a catalogue has its own."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.priors import Tabulated
from credfit.priors.adapters import as_prior
from credfit.problem.per_source import PerSource, column, numbers
from credfit.units import unit_name, unit_of


class OwnPriors:
    """One parameter's prior for each of ``count`` sources, in any form that a fit takes."""

    def __init__(self, marked: PerSource, count: int, name: str) -> None:
        self.name, what = name, f"the prior of {name!r}"
        self.kind: Callable[..., Any] | None = marked.given if marked.settings else None
        self._made: list[Any] | None = None
        if self.kind is not None:
            spread = _rows if self.kind is Tabulated else column
            self.columns = [spread(setting, count, what) for setting in marked.settings]
            return
        entries = marked.given
        if unit_of(entries) is None and hasattr(entries, "__array__"):
            entries = np.array(entries)
        if isinstance(entries, Mapping) or not hasattr(entries, "__len__") or len(entries) != count:
            raise InputError(
                f"{what} needs a list with an entry for each of the {count} sources, or a kind "
                "and its settings, as in PerSource(credfit.priors.Uniform, lows, highs)"
            )
        if len(units := {unit_of(entry) for entry in entries if entry is not None}) > 1:
            names = " and ".join(sorted(unit_name(unit) or "no unit" for unit in units))
            raise InputError(f"{what} needs one unit for all sources, not {names}")
        self.columns = [copy.copy(entries)]

    def __getitem__(self, source: int) -> Any:
        entries = [each[source] for each in self.columns]
        return entries[0] if self.kind is None else self.kind(*entries)

    def take(self, rows: Any) -> "OwnPriors":
        part = copy.copy(self)
        part.columns = [
            [each[row] for row in rows] if isinstance(each, list | tuple) else each[rows]
            for each in self.columns
        ]
        part._made = self._made and [self._made[row] for row in rows]
        return part

    def made(self) -> list[Any]:
        """For each source a Prior, a fixed number, or the exception that making it raised."""
        if self._made is None:
            self._made = [self._make(source) for source in range(len(self.columns[0]))]
        return self._made

    def faults(self) -> Iterator[tuple[int, str]]:
        for source, made in enumerate(self.made()):
            if isinstance(made, Exception):
                yield source, str(made)

    def undefined(self) -> list[int]:
        """The sources with NaN in a column of settings."""
        columns = [np.asarray(each) for each in self.columns if isinstance(each, np.ndarray)]
        gaps = [np.isnan(c).reshape(len(c), -1).any(axis=1) for c in columns if c.dtype.kind == "f"]
        return np.flatnonzero(np.any(gaps, axis=0)).tolist()

    def _make(self, source: int) -> Any:
        try:
            given = self[source]
        except Exception as error:
            return InputError(f"the prior of {self.name!r}: {error}")
        try:
            return as_prior(self.name, given) if isinstance(self.name, str) else given
        except InputError as error:
            return error


def refuse_unmarked(priors: Mapping[Any, Any], count: int) -> None:
    for name, given in priors.items():
        parts = given if isinstance(given, tuple) and len(given) == 2 else [given]
        if count > 2 and any(
            (isinstance(part, list | tuple) or getattr(part, "ndim", 0)) and len(part) == count
            for part in parts
        ):
            raise InputError(
                f"the prior of {name!r} has an entry for each source, so mark it: "
                "credfit.PerSource(priors), or PerSource(credfit.priors.Uniform, lows, highs)"
            )


def _rows(given: Any, count: int, what: str) -> Any:
    """A row of numbers for each source, which may be one that they share."""
    values = numbers(given, what)
    if values.shape[:-1] not in {(), (count,)} or not values.ndim:
        raise InputError(
            f"{what} has shape {values.shape}, but needs a row for each of the {count} sources, "
            "or one for all"
        )
    return np.broadcast_to(values, (count, values.shape[-1]), subok=True)
