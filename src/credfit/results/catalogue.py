"""The result of fitting many sources."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import ConvergenceWarning, InputError, NotConverged
from credfit.files.shelves import Shelf
from credfit.problem.signature import check_names
from credfit.problem.survey import Survey
from credfit.results.formatting import note_lines, table
from credfit.results.many.column import Column
from credfit.results.many.plan import Plan
from credfit.results.many.rows import CUT_SHORT, FIGURES, Rows, draws_key
from credfit.results.many.text import overview, verdict_lines
from credfit.results.options import checked_level
from credfit.results.printed import Printed
from credfit.results.reportable import Reportable
from credfit.results.result import Result
from credfit.units import unit_of, with_unit

if TYPE_CHECKING:
    import pandas as pd

    from credfit.results.origin import Origin
    from credfit.results.posterior import Posterior
    from credfit.results.showing.catalogue_plots import CataloguePlots
    from credfit.results.showing.catalogue_writer import CatalogueWriter


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue(Reportable, Printed, Result):
    """A posterior for each source. One that did not converge is NaN throughout.

    ``cat["T"]`` gives one parameter's draws, (sources, draws), and ``len(cat)`` counts sources.

    Attributes:
        problems: A text for each source, which is empty if it converged.
        notes: Things worth knowing about the whole catalogue.
    """

    problems: Any
    _figures: Floats  # (sources, FIGURES)
    _columns: Mapping[str, Column]
    _ids: Any
    _survey: Survey
    _plan: Plan
    _replay: "Callable[[Survey, int, Floats, int], Posterior]"
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    @classmethod
    def of(
        cls,
        survey: Survey,
        plan: Plan,
        shelf: Shelf,
        rows: Rows,
        ids: Any,
        replay: "Callable[[Survey, int, Floats, int], Posterior]",
        **more: Any,
    ) -> Self:
        """For the code that fits or loads a catalogue.

        :meta private:
        """
        columns = {
            name: Column(shelf, draws_key(row), rows.statistics[:, row], plan.units.get(name))
            for row, name in enumerate(plan.names)
        }
        more = {"notes": survey.notes} | more
        return cls(rows.problems, rows.figures, columns, ids, survey, plan, replay, **more)

    def __len__(self) -> int:
        return len(self.problems)

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters, then any derived quantities."""
        return tuple(self._columns)

    @property
    def units(self) -> dict[str, Any]:
        """By name, for the parameters that have one."""
        return {name: own.unit for name, own in self._columns.items() if own.unit is not None}

    @property
    def ids(self) -> Any:
        """Each source's name or number; its position, if none was given."""
        return np.arange(len(self)) if self._ids is None else self._ids.copy()

    @property
    def seed(self) -> int:
        """Repeats the run, even one that was given no seed."""
        return self._plan.seed

    @property
    def converged(self) -> Mask:
        """True for each source that passed every check."""
        return self.problems == ""

    @property
    def log_evidence(self) -> Floats:
        """Each source's ln Z; NaN without proper priors."""
        return self._figure("log_evidence")

    @property
    def log_evidence_error(self) -> Floats:
        """The Monte Carlo error of each ln Z."""
        return self._figure("log_evidence_error")

    @property
    def p_value(self) -> Floats:
        """Of each source's goodness of fit, and uniform if the model is right."""
        return self._figure("p_value")

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> Any:
        """The draws of a parameter, (sources, draws), with any unit."""
        try:
            check_names([name], self.names, "the index")
        except InputError as error:
            hint = "" if isinstance(name, str) else ". One source is catalogue.source(i)"
            raise KeyError(f"{error}{hint}") from None
        draws = np.empty((len(self), self._plan.draws))
        for block, rows in enumerate(self._plan.blocks(len(self))):
            draws[rows] = self._block(name, block)
        return with_unit(draws, self._unit(name))

    def summary(self, level: float = 0.95, *, shortest: bool = False) -> "pd.DataFrame":
        """A row per source. ``T_low`` to ``T_high`` is the central or shortest credible range."""
        from credfit.results.many.summary import summary

        return summary(self, checked_level(level), shortest)

    def write(self, path: str | os.PathLike[str], level: float = 0.95) -> Path:
        """The summary, as CSV, ECSV, FITS or Parquet according to the file's ending."""
        from credfit.results.many.summary import write_summary

        write_summary(self, path, level)
        return Path(path).expanduser()

    def source(self, which: int | str) -> "Posterior":
        """One source's posterior, by its position or by its id if that is text."""
        index = self._position(which)
        if problem := self.problems[index]:
            raise NotConverged(f"source {which!r} has no result: {problem}")
        return self._source(index)

    def _source(self, index: int) -> "Posterior":
        from credfit.results.many.source import source_posterior

        return source_posterior(self, index)

    def derive(self, **functions: Callable[..., Any]) -> Self:
        """With a column added for each function of the parameters and constants that it names."""
        from credfit.results.many.derived import derived_column

        result = self
        for name, function in functions.items():
            column = derived_column(result, name, function)
            result = replace(result, _columns={**result._columns, name: column})
        return result

    def across(self, statistic: str | Callable[..., Any], *names: str, where: Any = None) -> Any:
        """The posterior of a statistic across the converged sources, as an array of draws.

        Args:
            statistic: ``"mean"``, ``"sd"``, ``"median"`` or ``"correlation"``, followed by the
                names. Or a function, which gets an array over the sources for each of ``names``
                or, without those, for each parameter or constant that its arguments name.
            where: True for each source to include.
        """
        from credfit.results.many.across import across

        chosen, wanted = self._chosen(where), True if where is None else np.asarray(where)
        if lost := np.count_nonzero(wanted & ~chosen & (self._survey.data.counts > 0)):
            message = f"{lost} sources did not converge, and are left out of this statistic"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return across(self, statistic, names, chosen)

    @property
    def plot(self) -> "CataloguePlots":
        """Pictures, as in ``plot.ellipses("T", "beta")``."""
        from credfit.results.showing.catalogue_plots import CataloguePlots

        return CataloguePlots(self)

    def _writer(self) -> "CatalogueWriter":
        from credfit.results.showing.catalogue_writer import CatalogueWriter

        return CatalogueWriter(self)

    def _chosen(self, where: Any) -> Mask:
        """The converged sources among those that are wanted."""
        wanted = np.ones(len(self), dtype=bool) if where is None else np.asarray(where)
        if wanted.dtype != bool or wanted.shape != (len(self),):
            raise InputError(f"where must be true or false for each of the {len(self)} sources")
        if not (chosen := wanted & self.converged).any():
            raise InputError("no source is both converged and wanted")
        return chosen

    @property
    def _origin(self) -> "Origin":
        from credfit.results.origin import origin_of_survey

        source = int(np.argmax(self.converged * 2 + (self._survey.data.counts > 0)))
        return self._recall("origin", lambda: origin_of_survey(self._survey, source))

    @property
    def _known(self) -> list[str]:
        """The names that a function of the sources may take."""
        return [*self.names, *self._survey.constants]

    def _figure(self, name: str) -> Floats:
        return self._figures[:, FIGURES.index(name)]

    def _unit(self, name: str) -> Any:
        if name in self._columns:
            return self._columns[name].unit
        return unit_of(self._survey.constants[name])

    def _block(self, name: str, block: int) -> Floats:
        """The draws (sources, draws) of a column, or the like of a constant."""
        rows = self._plan.block(block, len(self))
        shape = len(self.problems[rows]), self._plan.draws
        if name not in self._columns:
            return np.broadcast_to(np.array(self._survey.constants[name][rows, None], float), shape)
        draws = self._columns[name].shelf.get(block, self._columns[name].key)
        if draws is None and (self.problems[rows] == "").any():
            raise InputError("the draws are no longer in the store; was it moved or deleted?")
        return np.full(shape, np.nan) if draws is None else draws

    def _draws_of(self, source: int, names: Sequence[str]) -> Floats:
        """(names, draws)."""
        block, row = divmod(source, self._plan.block_size)
        return np.array([self._block(name, block)[row] for name in names])

    def _pieces(self, name: str, chosen: Mask) -> Iterator[Floats]:
        for block, rows in enumerate(self._plan.blocks(len(self))):
            if chosen[rows].any():
                yield self._block(name, block)[chosen[rows]]

    @cached_property
    def _unfinished(self) -> Mask:
        return np.array([problem.startswith(CUT_SHORT) for problem in self.problems])

    def _position(self, which: int | str) -> int:
        if isinstance(which, str):
            found = np.flatnonzero(self.ids.astype(str) == which)
            if len(found) != 1:
                raise InputError(f"{len(found) or 'no'} sources have the id {which!r}")
            return int(found[0])
        if not (isinstance(which, int | np.integer) and -len(self) <= which < len(self)):
            raise InputError(f"a source is a position from 0 to {len(self) - 1}, not {which!r}")
        return int(which) % len(self)

    def __repr__(self) -> str:
        rows = table(overview(self)) if self.converged.any() else []
        return "\n".join([*verdict_lines(self), *rows, *note_lines(self.notes)])
