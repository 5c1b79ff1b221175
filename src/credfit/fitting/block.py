"""Fit one block of a catalogue: together where that works, and each hard source alone."""

from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Indices
from credfit.checks.goodness import judge
from credfit.checks.misfit import evenly
from credfit.diagnostics.summaries import Circles
from credfit.engine.algebra import select
from credfit.engine.bulk.dealing import CHAINS, steps_for
from credfit.engine.bulk.sampling import MOST_COORDINATES, Bulk, sample_in_bulk
from credfit.engine.bulk.search import count_modes, search
from credfit.engine.modes.peaks import Peaks
from credfit.engine.monitor import CutShort
from credfit.engine.outcome import Fault
from credfit.errors import InputError
from credfit.fitting.options import Options
from credfit.fitting.run import attempt
from credfit.problem.fit_target import FitTarget
from credfit.problem.function import BatchingFailed, probe_rows
from credfit.problem.measurements import in_chunks
from credfit.problem.prior_maps import count_humps
from credfit.problem.survey import Survey
from credfit.results.rows import CUT_SHORT, STATISTICS, Rows, statistics_of
from credfit.running.watch import Watch

RAISED = "fitting it raised"
_FEWEST_TO_HALVE = 4
_HEAVY_MODE = 0.01
_SAME_MODE = 4.0  # deviations between two peaks, each of which keeps clear of the seam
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

    def __call__(self, watch: Watch) -> dict[str, Any]:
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
        if not len(sources):
            return
        try:
            self._together(sources, may_batch)
        except CutShort:
            raise
        except Exception as error:
            if isinstance(error, BatchingFailed) and error.__cause__ is None:
                self._try_together(sources, may_batch=False)
            elif len(sources) > _FEWEST_TO_HALVE:
                for half in np.array_split(sources, 2):
                    self._try_together(half, may_batch=may_batch)

    def _together(self, sources: Indices, may_batch: bool) -> None:
        survey, rng, rows = self.job.survey.take(sources), self.rng, self.rows
        if (stated := survey.together(may_warp=True)) is None:
            return
        likelihood, differences = stated
        parameters = likelihood.parameters
        target = FitTarget(likelihood, parameters.hint({}), self.watch)
        target.prepare(rng, may_batch=may_batch)
        if differences.any and not _is_linear_for_all(target, rng):
            target.linear, target.single_peaked = np.zeros_like(target.linear), False
        peaks, hard = search(target, rng, thorough=bool(parameters.periodic))
        bulk = sample_in_bulk(target, peaks, ~hard, self.job.ess, rng)
        if not len(done := np.flatnonzero(bulk.done)):
            return
        _recheck(target, peaks, bulk)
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
        rows["modes"][own] = count_modes(target.take(done), _off_seams(target, peaks), _HEAVY_MODE)
        for name in differences.warps:  # which closes the valleys of a prior
            parted = count_humps(values[:, parameters.slots[name]])
            rows["modes"][own] = np.maximum(rows["modes"][own], parted)
        rows["evaluations"][own] = target.tally.evaluations // len(sources)
        rows.problems[own] = ""

    def _alone(self, source: int) -> None:
        """As ``fit`` would, with all its effort and within its budget."""
        job, rows, count = self.job, self.rows, self.draws.shape[2]
        try:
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


def _is_linear_for_all(target: FitTarget, rng: np.random.Generator) -> bool:
    """The first source's model may be straight only by its own constants, x or priors."""
    here, there = target.draw_inside(rng, 2).T
    line = here[:, None] + np.outer(target.linear * (there - here), (0, 0.375, 1))
    values, count = target.parameters.values(line), target.sources
    (term,) = target.likelihood.terms.values()
    curves = in_chunks(term, "predict", np.tile(values, count), np.arange(count).repeat(3))
    start, between, end = np.nan_to_num(curves).reshape(count, 3, -1).swapaxes(0, 1)
    size = np.maximum(np.abs(start), np.abs(end)).max(axis=1, keepdims=True)
    return bool((np.abs(between - 0.625 * start - 0.375 * end) <= 1e-9 * size).all())


def _recheck(target: FitTarget, peaks: Peaks, bulk: Bulk) -> None:
    """Hold a batch of every source against single calls: one alone may turn an ``if z.any()``."""
    (term,) = target.likelihood.terms.values()
    points = np.where(bulk.done[:, None], bulk.chains[:, :, 0, 0], peaks.point[:, 0])
    sources = np.flatnonzero(bulk.done | (peaks.log_mass[:, 0] > -np.inf))
    sources = np.resize(sources, probe_rows(term.dataset.shape, max(len(sources), 7)))
    values = target.parameters.values(points[sources].T)
    term.function.recheck(term.function.tagged(values, sources))


def _off_seams(target: FitTarget, peaks: Peaks) -> Peaks:
    """Without the lighter part of each mode that the seam of a circle cuts in two."""
    if not (rows := target.parameters.periodic):
        return peaks
    steps = peaks.point[:, :, None] - peaks.point[:, None]
    turns = np.round(steps[..., rows] / target.width[0, rows])
    steps[..., rows] -= turns * target.width[0, rows]
    is_near = ((steps @ peaks.root.mT) ** 2).sum(axis=-1) < _SAME_MODE**2
    is_part = np.tril(is_near & turns.any(axis=-1)).any(axis=-1)
    return peaks._replace(log_mass=np.where(is_part, -np.inf, peaks.log_mass))


def _reason(error: Exception) -> str:
    text = str(error)
    if not isinstance(error, InputError):
        notes = "".join(f". {note}" for note in getattr(error, "__notes__", ()))
        text = f"{RAISED} {type(error).__name__}: {text}{notes}"
    return " ".join(text.split())[:_LONGEST_REASON]
