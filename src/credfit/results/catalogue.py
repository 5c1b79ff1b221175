"""The result of fitting many sources."""

import os
import pickle
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.checks.goodness import POOR, verdicts
from credfit.diagnostics.summaries import summarise
from credfit.errors import ConvergenceWarning, InputError, NotConverged
from credfit.files.blocks import Shelf
from credfit.files.saved.unsaved import UnsavedFunction
from credfit.problem.signature import check_names
from credfit.problem.survey import Survey
from credfit.results.draws import checked_level
from credfit.results.formatting import table, to_precision
from credfit.results.plan import Plan
from credfit.results.reportable import Reportable
from credfit.results.result import Result
from credfit.results.rows import CUT_SHORT, FIGURES, STATISTICS, Rows
from credfit.units import unit_of, with_unit

if TYPE_CHECKING:
    import pandas as pd

    from credfit.results.origin import Origin
    from credfit.results.posterior import Posterior
    from credfit.results.showing.catalogue_plots import CataloguePlots
    from credfit.results.showing.catalogue_writer import CatalogueWriter

_PRINTED_PROBLEMS = 3
_IN_UNITS = "mean", "sd", "median", "low", "high", "mcse"


class Column(NamedTuple):
    """Where the draws (sources, draws) of one parameter are kept, for each block."""

    shelf: Shelf
    key: str
    statistics: Floats  # (sources, STATISTICS)
    unit: Any
    function: Callable[..., Any] | None = None  # of a derived quantity

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _column, (cloudpickle.dumps(self.function), *self[:-1])  # it may be a lambda


def _column(function: bytes, *fields: Any) -> Column:
    return Column._make([*fields, pickle.loads(function)])


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue(Reportable, Result):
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
            name: Column(shelf, f"draws_{row}", rows.statistics[:, row], plan.units.get(name))
            for row, name in enumerate(plan.names)
        }
        rows.problems.flags.writeable = rows.figures.flags.writeable = False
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
        draws, size = np.empty((len(self), self._plan.draws)), self._plan.block_size
        for first in range(0, len(self), size):
            draws[first : first + size] = self._block(name, first // size)
        return with_unit(draws, self._unit(name))

    def summary(self, level: float = 0.95, *, shortest: bool = False) -> "pd.DataFrame":
        """A row per source. ``T_low`` to ``T_high`` is the central or shortest credible range."""
        import pandas as pd

        columns: dict[str, Any] = {}
        for row, (name, own) in enumerate(self._columns.items()):
            found = dict(zip(STATISTICS, own.statistics.T, strict=True))
            if checked_level(level) != 0.95 or shortest:
                ends = self._ranges(row, name, level, shortest)
                found |= dict(zip(("low", "high"), ends, strict=True))
            columns |= {f"{name}_{statistic}": values for statistic, values in found.items()}
        columns["points"] = self._survey.data.counts
        columns |= {figure: self._figure(figure) for figure in FIGURES if figure != "evaluations"}
        columns["verdict"] = np.where(self.converged, verdicts(self.p_value), "not converged")
        ess = [own.statistics[:, STATISTICS.index("ess")] for own in self._columns.values()]
        columns["ess"] = np.min(ess[: len(self._plan.names)], axis=0)
        columns |= {"converged": self.converged, "problem": self.problems}
        return pd.DataFrame(columns, index=pd.Index(self.ids, name="source"))

    def _ranges(self, row: int, name: str, level: float, shortest: bool) -> Floats:
        """(2, sources). A periodic parameter's circle may be each source's own."""
        own, circles = self._survey.own_priors.get(name), self._plan.circles
        ends, first = np.full((2, len(self)), np.nan), 0
        for piece in self._pieces(name, np.ones(len(self), dtype=bool)):
            by_source = own is not None and row in circles
            for draws in piece[:, None] if by_source else [piece]:
                circle = {0: circles[row]} if row in circles else {}
                if own is not None and circle and not self.problems[first]:
                    circle = {0: own[first].support}
                found = summarise(draws[:, None], circle, level, shortest=shortest)
                ends[:, first : first + len(draws)] = found["low"][:, 0], found["high"][:, 0]
                first += len(draws)
        return ends

    def write(self, path: str | os.PathLike[str], level: float = 0.95) -> Path:
        """The summary, as CSV, ECSV, FITS or Parquet according to the file's ending."""
        from credfit.files.writing import write_table

        units = {f"{name}_{end}": unit for name, unit in self.units.items() for end in _IN_UNITS}
        write_table(self.summary(level), path, units)
        return Path(path)

    def source(self, which: int | str) -> "Posterior":
        """One source's posterior, by its position or by its id if that is text."""
        index = self._position(which)
        if problem := self.problems[index]:
            raise NotConverged(f"source {which!r} has no result: {problem}")
        return self._source(index)

    def _source(self, index: int) -> "Posterior":
        from credfit.results.bare_source import bare_source
        from credfit.results.derived import with_column

        block, row = divmod(index, self._plan.block_size)
        draws = np.array([self._block(name, block)[row] for name in self._plan.names])
        figures = dict(zip(FIGURES, self._figures[index].tolist(), strict=True))
        has_evidence = not np.isnan(figures["log_evidence"])
        if self._has_model:
            post = self._replay(self._survey, index, draws, self.seed)
        else:
            post = bare_source(self, index, draws, figures)
        post = replace(
            post,
            log_evidence=figures["log_evidence"] if has_evidence else None,
            log_evidence_error=figures["log_evidence_error"] if has_evidence else None,
            evaluations=int(figures["evaluations"]),
        )
        for name, own in self._columns.items():
            if isinstance(own.function, UnsavedFunction):
                post = with_column(
                    post, name, own.function, self._block(name, block)[row], own.unit
                )
            elif own.function:
                post = post.derive(**{name: own.function})
        return post

    def derive(self, **functions: Callable[..., Any]) -> Self:
        """With a column added for each function of the parameters and constants that it names."""
        from credfit.results.derived_columns import derived_column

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
        from credfit.results.across import across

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
        rows = slice(block * self._plan.block_size, (block + 1) * self._plan.block_size)
        shape = len(self.problems[rows]), self._plan.draws
        if name not in self._columns:
            return np.broadcast_to(np.array(self._survey.constants[name][rows, None], float), shape)
        draws = self._columns[name].shelf.get(block, self._columns[name].key)
        if draws is None and (self.problems[rows] == "").any():
            raise InputError("the draws are no longer in the store; was it moved or deleted?")
        return np.full(shape, np.nan) if draws is None else draws

    def _pieces(self, name: str, chosen: Mask) -> Iterator[Floats]:
        size = self._plan.block_size
        for first in range(0, len(self), size):
            if (own := chosen[first : first + size]).any():
                yield self._block(name, first // size)[own]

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
        return "\n".join([*self._verdict(), *self._table(), *(f"Note: {n}" for n in self.notes)])

    def _verdict(self) -> list[str]:
        good = int(self.converged.sum())
        lines = [f"{good} of {len(self)} sources converged, with {self._plan.draws} draws each."]
        common = Counter(self.problems[~self.converged]).most_common()
        lines += [f"- {count}: {problem}" for problem, count in common[:_PRINTED_PROBLEMS]]
        if rest := sum(count for _, count in common[_PRINTED_PROBLEMS:]):
            lines.append(f"- {rest} with other problems, which the summary lists")
        if tested := np.count_nonzero(self.p_value >= 0):
            poor = np.count_nonzero(self.p_value < POOR)
            lines.append(
                f"Poor fits: {poor}, where chance alone gives {round(POOR * tested, 2):.8g}."
            )
        if split := np.count_nonzero(self._figure("modes") > 1):
            lines.append(f"{split} have separate modes, so a mean may lie between them.")
        return lines

    def _table(self) -> list[str]:
        return table(self._rows()) if self.converged.any() else []

    def _rows(self) -> list[list[str]]:
        rows = [["", "typical median", "typical sd", "95 % of the medians"]]
        for name, own in self._columns.items():
            sd, median = own.statistics[self.converged, 1:3].T
            typical = float(np.median(sd))
            ends = np.quantile(median, (0.5, 0.025, 0.975), method="nearest")
            middle, low, high = (to_precision(end, typical) for end in ends)
            label = name if own.unit is None else f"{name} [{own.unit}]"
            rows.append([label, middle, f"± {to_precision(typical, typical)}", f"{low} to {high}"])
        return rows
