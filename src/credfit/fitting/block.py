"""Fit one block of a catalogue: together where that works, and each hard source alone."""

from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Indices
from credfit.checks.goodness import judge
from credfit.checks.misfit import evenly
from credfit.diagnostics.summaries import Circles
from credfit.engine.algebra import select
from credfit.engine.bulk.dealing import CHAINS, steps_for
from credfit.engine.bulk.sampling import MOST_COORDINATES, sample_in_bulk
from credfit.engine.bulk.search import count_modes, search
from credfit.engine.monitor import CutShort
from credfit.engine.outcome import Fault
from credfit.errors import InputError
from credfit.fitting import block_checks
from credfit.fitting.options import Options
from credfit.fitting.run import attempt
from credfit.problem.fit_target import FitTarget
from credfit.problem.function import BatchingFailed
from credfit.problem.prior_maps import count_humps
from credfit.problem.survey import Survey
from credfit.results.rows import CUT_SHORT, STATISTICS, Rows, statistics_of
from credfit.running.watch import Watch

RAISED = "fitting it raised"
_FEWEST_TO_HALVE = 4
_HEAVY_MODE = 0.01
_IMPLAUSIBLE = 1e-3  # a p-value
_LONGEST_REASON = 400  # characters


class BlockJob(NamedTuple):
    """Its random stream follows from the seed and its place alone."""

    survey: Survey  # of this block's sources
    names: tuple[str, ...]
    circles: Circles
    ess: int
    seed: int
    block: int
    part: range | None = None  # the only sources to fit, if not all

    def run(self, watch: Watch) -> dict[str, Any]:
        """The arrays of ``Rows``, and ``draws_0``, ``draws_1``... of shape (sources, draws)."""
        block = _Block(self, watch)
        with np.errstate(all="ignore"):
            block.run()
        draws = {f"draws_{row}": each for row, each in enumerate(block.draws)}
        return block.rows.arrays() | draws


class _Block:
    def __init__(self, job: BlockJob, watch: Watch) -> None:
        self.job, self.watch = job, watch
        key = (job.block,) if job.part is None else (job.block, job.part.start, job.part.stop)
        stream = np.random.SFC64(np.random.SeedSequence(job.seed, spawn_key=key))  # the fastest
        self.rng = np.random.Generator(stream)
        count, dimension = len(job.survey), len(job.names)
        self.rows = Rows(count, dimension)
        self.draws = np.full((dimension, count, CHAINS * steps_for(job.ess)), np.nan)

    def run(self) -> None:
        survey = self.job.survey
        for source, reason in (survey.prior_faults() | survey.obstacles()).items():
            self.rows.problems[source] = reason
        try:
            if len(self.job.names) <= MOST_COORDINATES:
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
                self._together(sources, may_batch)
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

    def _together(self, sources: Indices, may_batch: bool) -> None:
        survey, rng, rows = self.job.survey.take(sources), self.rng, self.rows
        if (stated := survey.together(may_warp=True)) is None:
            return
        likelihood, differences = stated
        parameters = likelihood.parameters
        target = FitTarget(likelihood, parameters.hint({}), self.watch)
        if differences.any:
            block_checks.screen(target, rng)
        target.prepare(rng, may_batch=may_batch)
        if differences.any and not block_checks.is_linear_for_all(target, rng):
            target.linear, target.single_peaked = np.zeros_like(target.linear), False
        peaks, hard = search(target, rng, thorough=bool(parameters.periodic))
        bulk = sample_in_bulk(target, peaks, ~hard, self.job.ess, rng)
        if not len(done := np.flatnonzero(bulk.done)):
            return
        block_checks.recheck(target, peaks, bulk)
        bulk, peaks = select(bulk, done), select(peaks, done)
        values = parameters.values(bulk.chains.reshape(*bulk.chains.shape[:2], -1))
        best = parameters.values(peaks.point[:, 0].T).T
        judged = judge(likelihood, values, rng, best=best, owners=done).whole
        if not survey.ignores_gaps(likelihood, differences, done, values):
            return
        correction = np.zeros(len(done))
        for name, warp in differences.warps.items():
            correction += warp.correction(values[:, parameters.slots[name]], done)
            correction[judged.p_value < _IMPLAUSIBLE] = np.nan  # its mode may lie past the table
        if not len(sound := np.flatnonzero(~np.isnan(correction))):
            return
        if len(sound) < len(done):
            bulk, peaks, judged = select(bulk, sound), select(peaks, sound), select(judged, sound)
            done, values, correction = done[sound], values[sound], correction[sound]
        values = differences.own_values(parameters, values, done)
        mixed = None if differences.maps or parameters.logarithmic.any() else bulk.mixed
        own = sources[done]
        self.draws[:, own] = values.swapaxes(0, 1)
        rows.statistics[own] = statistics_of(
            values.reshape(bulk.chains.shape), self.job.circles, mixed
        )
        if target.has_evidence:
            rows["log_evidence"][own] = bulk.log_evidence + correction
            error = np.hypot(bulk.log_evidence_error, parameters.walls.log_share_error)
            rows["log_evidence_error"][own] = error
        rows["chi2"][own], rows["dof"][own], rows["p_value"][own] = judged
        rows["modes"][own] = count_modes(
            target.take(done), block_checks.off_seams(target, peaks), _HEAVY_MODE
        )
        for name in differences.warps:  # which closes the valleys of a prior
            parted = count_humps(values[:, parameters.slots[name]])
            rows["modes"][own] = np.maximum(rows["modes"][own], parted)
        rows["evaluations"][own] = target.tally.evaluations // len(sources)
        rows.problems[own] = ""

    def _alone(self, source: int) -> None:
        """As ``fit`` would, with all its effort and within its budget."""
        job, rows, count = self.job, self.rows, self.draws.shape[2]
        try:
            block_checks.refuse_undefined(job.survey.likelihood_of(source), self.watch)
            for ess in (count, 4 * count):
                likelihood = job.survey.likelihood_of(source)
                options = Options(None, ess, int(self.rng.integers(2**63)), None, False, 1)
                hint = likelihood.parameters.hint({})
                post, faults = attempt(FitTarget, likelihood, hint, options, self.watch)
                if Fault.CUT_SHORT in faults:
                    raise CutShort
                if faults:
                    raise InputError("; ".join(post.problems))
                if post.names != job.names:
                    raise InputError("its priors fix a parameter that others fit, or the reverse")
                if post._circles.keys() != job.circles.keys():
                    raise InputError("a prior is periodic for some of the sources only")
                draws = post.draws[evenly(len(post.draws), count)].T
                found = statistics_of(draws.reshape(1, len(draws), CHAINS, -1), post._circles)[0]
                if found[:, STATISTICS.index("ess")].min() >= job.ess:
                    break
            check = post.fit_check
        except CutShort:
            raise
        except Exception as error:
            rows.problems[source] = _reason(error)
            return
        assert check is not None
        self.draws[:, source], rows.statistics[source] = draws, found
        for figure, value in {
            "log_evidence": post.log_evidence,
            "log_evidence_error": post.log_evidence_error,
            "chi2": check.chi2,
            "dof": check.dof,
            "p_value": check.calibrated_p_value,
            "modes": sum(mode.weight >= _HEAVY_MODE for mode in post.modes),
            "evaluations": post.evaluations,
        }.items():
            rows[figure][source] = value
        rows.problems[source] = ""


def _reason(error: Exception) -> str:
    text = str(error)
    if not isinstance(error, InputError):
        notes = "".join(f". {note}" for note in getattr(error, "__notes__", ()))
        text = f"{RAISED} {type(error).__name__}: {text}{notes}"
    return " ".join(text.split())[:_LONGEST_REASON]
