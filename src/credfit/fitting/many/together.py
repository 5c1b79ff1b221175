"""Fit the sources of a block in one pass, and keep those for which it can be trusted."""

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.checks.goodness import judge
from credfit.engine.algebra import select
from credfit.engine.bulk.sampling import Bulk, sample_in_bulk
from credfit.engine.bulk.search import count_modes, search
from credfit.engine.modes.peaks import Peaks
from credfit.engine.monitor import Monitor
from credfit.fitting.many import block_checks
from credfit.problem.fit_target import FitTarget
from credfit.problem.gaps import split_by_gaps
from credfit.problem.prior_maps import count_humps
from credfit.problem.source_model import Differences
from credfit.problem.survey import Survey
from credfit.results.many.plan import Plan
from credfit.results.many.rows import HEAVY_MODE, Fitted, statistics_of

_IMPLAUSIBLE = 1e-3  # a p-value


def fit_together(
    survey: Survey, plan: Plan, rng: np.random.Generator, monitor: Monitor, may_batch: bool
) -> Fitted | None:
    if (stated := survey.together(may_warp=True)) is None:
        return None
    likelihood, differences = stated
    parameters = likelihood.parameters
    target = FitTarget(likelihood, parameters.hint({}), monitor)
    peaks, bulk = _sample(target, differences, plan.ess, rng, may_batch)
    if not len(done := np.flatnonzero(bulk.done)):
        return None
    bulk, peaks = select(bulk, done), select(peaks, done)
    values = parameters.values(bulk.chains.reshape(*bulk.chains.shape[:2], -1))
    best = parameters.values(peaks.point[:, 0].T).T
    judged = judge(likelihood, values, rng, best=best, owners=done).whole
    if not survey.ignores_gaps(likelihood, differences, done, values):
        return None
    correction = np.zeros(len(done))
    for name, warp in differences.warps.items():
        correction += warp.correction(values[:, parameters.slots[name]], done)
        correction[judged.p_value < _IMPLAUSIBLE] = np.nan  # its mode may lie past the table
    if not len(sound := np.flatnonzero(~np.isnan(correction))):
        return None
    if len(sound) < len(done):
        bulk, peaks, judged = select(bulk, sound), select(peaks, sound), select(judged, sound)
        done, values, correction = done[sound], values[sound], correction[sound]
    own = differences.own_values(parameters, values, done)
    figures = judged._asdict() | {"modes": _modes(target, differences, done, peaks, own)}
    figures["evaluations"] = target.tally.evaluations // len(survey)
    if target.has_evidence:
        error = np.hypot(bulk.log_evidence_error, parameters.walls.log_share_error)
        figures |= {"log_evidence": bulk.log_evidence + correction, "log_evidence_error": error}
    mixed = None if differences.maps or parameters.logarithmic.any() else bulk.mixed
    return Fitted(
        done, own, statistics_of(own.reshape(bulk.chains.shape), plan.circles, mixed), figures
    )


def _sample(
    target: FitTarget, differences: Differences, ess: int, rng: np.random.Generator, may_batch: bool
) -> tuple[Peaks, Bulk]:
    if differences.any:
        block_checks.screen(target, rng)
    target.prepare(rng, may_batch=may_batch)
    if differences.any and not block_checks.is_linear_for_all(target, rng):
        target.linear, target.single_peaked = np.zeros_like(target.linear), False
    peaks, hard = search(target, rng, thorough=bool(target.parameters.periodic))
    bulk = sample_in_bulk(target, peaks, ~hard, ess, rng)
    if bulk.done.any():
        block_checks.recheck(target, peaks, bulk)
    return peaks, bulk


def _modes(
    target: FitTarget, differences: Differences, sources: Indices, peaks: Peaks, values: Floats
) -> Indices:
    """``values`` are (sources, parameters, draws), under each source's own priors."""
    counts = [count_modes(target.take(sources), block_checks.off_seams(target, peaks), HEAVY_MODE)]
    # A warp closes the valleys of a prior.
    counts += [count_humps(values[:, target.parameters.slots[name]]) for name in differences.warps]
    if (labels := split_by_gaps(target.parameters, values)) is not None:
        least = HEAVY_MODE * labels.shape[1]
        counts.append(np.array([np.count_nonzero(np.bincount(each) >= least) for each in labels]))
    return np.max(counts, axis=0)
