"""Fit one block of a catalogue: together where that works, and each hard source alone."""

from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Indices
from credfit.engine.bulk.sampling import MOST_COORDINATES
from credfit.engine.monitor import CutShort
from credfit.errors import InputError
from credfit.fitting.many import block_checks
from credfit.fitting.many.alone import fit_alone
from credfit.fitting.many.together import fit_together
from credfit.problem.function import BatchingFailed
from credfit.problem.survey import Survey
from credfit.results.many.plan import Plan
from credfit.results.many.rows import CUT_SHORT, Fitted, Rows, shelved
from credfit.running.watch import Watch

RAISED = "fitting it raised"
_FEWEST_TO_HALVE = 4
_LONGEST_REASON = 400  # characters


class BlockJob(NamedTuple):
    """Its random stream follows from the seed and its place alone."""

    survey: Survey  # of this block's sources
    plan: Plan
    block: int
    part: range | None = None  # the only sources to fit, if not all

    def run(self, watch: Watch) -> dict[str, Any]:
        """The arrays of ``Rows``, and the ``shelved`` draws."""
        block = _Block(self, watch)
        with np.errstate(all="ignore"):
            block.run()
        return block.rows.arrays() | shelved(block.draws)


class _Block:
    def __init__(self, job: BlockJob, watch: Watch) -> None:
        self.job, self.watch = job, watch
        key = (job.block,) if job.part is None else (job.block, job.part.start, job.part.stop)
        seeds = np.random.SeedSequence(job.plan.seed, spawn_key=key)
        self.rng = np.random.Generator(np.random.SFC64(seeds))  # the fastest of NumPy's
        count, dimension = len(job.survey), len(job.plan.names)
        self.rows = Rows(count, dimension)
        self.draws = np.full((dimension, count, job.plan.draws), np.nan)

    def run(self) -> None:
        survey = self.job.survey
        for source, reason in (survey.prior_faults() | survey.obstacles()).items():
            self.rows.problems[source] = reason
        try:
            if len(self.job.plan.names) <= MOST_COORDINATES:
                self._try_together(self._unfinished(), may_batch=True)
            for source in self._unfinished().tolist():
                self._alone(source)
        except CutShort:
            pass
        except KeyboardInterrupt:
            self.watch.stop()

    def _unfinished(self) -> Indices:
        sources = np.flatnonzero(self.rows.problems == CUT_SHORT)
        return sources if self.job.part is None else sources[np.isin(sources, self.job.part)]

    def _try_together(self, sources: Indices, *, may_batch: bool) -> None:
        """An exception may be one source's doing, so the others go on without it."""
        while len(sources):
            try:
                survey = self.job.survey.take(sources)
                fitted = fit_together(survey, self.job.plan, self.rng, self.watch, may_batch)
                self._keep(sources, fitted)
            except CutShort:
                raise
            except block_checks.Unusable as found:
                sources = np.delete(sources, found.args[0])
                continue
            except Exception as error:
                if isinstance(error, BatchingFailed) and error.__cause__ is None:
                    self._try_together(sources, may_batch=False)
                elif len(sources) > _FEWEST_TO_HALVE:
                    for half in np.array_split(sources, 2):
                        self._try_together(half, may_batch=may_batch)
            return

    def _alone(self, source: int) -> None:
        try:
            fitted = fit_alone(self.job.survey, source, self.job.plan, self.rng, self.watch)
        except CutShort:
            raise
        except Exception as error:
            self.rows.problems[source] = _reason(error)
        else:
            self._keep(np.array([source]), fitted)

    def _keep(self, sources: Indices, fitted: Fitted | None) -> None:
        if fitted is None:
            return
        own = sources[fitted.sources]
        self.draws[:, own] = fitted.draws.swapaxes(0, 1)
        self.rows.statistics[own], self.rows.problems[own] = fitted.statistics, ""
        for figure, values in fitted.figures.items():
            self.rows[figure][own] = values


def _reason(error: Exception) -> str:
    text = str(error)
    if not isinstance(error, InputError):
        notes = "".join(f". {note}" for note in getattr(error, "__notes__", ()))
        text = f"{RAISED} {type(error).__name__}: {text}{notes}"
    return " ".join(text.split())[:_LONGEST_REASON]
