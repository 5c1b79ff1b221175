"""What holds for one source of a block need not hold for all, so these look at each."""

from contextlib import suppress

import numpy as np

from credfit.engine.bulk.sampling import Bulk
from credfit.engine.modes.peaks import Peaks
from credfit.engine.monitor import Monitor
from credfit.errors import InputError
from credfit.problem.fit_target import FitTarget
from credfit.problem.function import BatchingFailed, probe_rows
from credfit.problem.measurements import Measurements, in_chunks

_SCREENED = 32  # draws from the prior
_SAME_MODE = 4.0  # deviations between two peaks, each of which keeps clear of the seam
_MOST_VALUES, _MOST_CALLS = 2**20, 4096  # spent on a source that has no density so far


class Unusable(Exception):
    """Carries the sources for which the model fails wherever it was tried."""


def screen(target: FitTarget, rng: np.random.Generator) -> None:
    """Sources whose own constants or x defeat the model would hold up all the others."""
    values = target.parameters.values(target.draw_inside(rng, _SCREENED))
    try:
        target.likelihood.bind(values)
    except Exception:
        raise Unusable([0]) from None  # binding tries the first source

    def is_usable(source: int) -> bool:
        with suppress(Exception):
            own = np.array([source])
            return any(np.isfinite(target.likelihood(one[:, None], own)[0]) for one in values.T)
        return False

    if unusable := [source for source in range(target.sources) if not is_usable(source)]:
        raise Unusable(unusable)


def refuse_undefined(likelihood: Measurements, monitor: Monitor) -> None:
    """A fit would hunt for any density much longer, and a survey may hold thousands of these."""
    rng = np.random.default_rng(0)
    target = FitTarget(likelihood, likelihood.parameters.hint({}), monitor)
    try:
        target.prepare(rng, may_batch=True)
        for count in _SCREENED, max(_MOST_VALUES // target.size * target.batched, _MOST_CALLS):
            values = target.parameters.values(target.draw_inside(rng, count))
            if np.isfinite(target.at_values(values, None)).any():
                return
    except BatchingFailed:
        return  # the fit itself goes on in a loop
    raise InputError("the model is NaN or infinite at every parameter set tried")


def is_linear_for_all(target: FitTarget, rng: np.random.Generator) -> bool:
    """The first source's model may be straight only by its own constants, x or priors."""
    here, there = target.draw_inside(rng, 2).T
    line = here[:, None] + np.outer(target.linear * (there - here), (0, 0.375, 1))
    values, count = target.parameters.values(line), target.sources
    (term,) = target.likelihood.terms.values()
    curves = in_chunks(term, "predict", np.tile(values, count), np.arange(count).repeat(3))
    start, between, end = np.nan_to_num(curves).reshape(count, 3, -1).swapaxes(0, 1)
    size = np.maximum(np.abs(start), np.abs(end)).max(axis=1, keepdims=True)
    return bool((np.abs(between - 0.625 * start - 0.375 * end) <= 1e-9 * size).all())


def recheck(target: FitTarget, peaks: Peaks, bulk: Bulk) -> None:
    """Hold a batch of every source against single calls: one alone may turn an ``if z.any()``."""
    (term,) = target.likelihood.terms.values()
    points = np.where(bulk.done[:, None], bulk.chains[:, :, 0, 0], peaks.point[:, 0])
    sources = np.flatnonzero(bulk.done | (peaks.log_mass[:, 0] > -np.inf))
    sources = np.resize(sources, probe_rows(term.dataset.shape, max(len(sources), 7)))
    values = target.parameters.values(points[sources].T)
    term.function.recheck(term.function.tagged(values, sources))


def off_seams(target: FitTarget, peaks: Peaks) -> Peaks:
    """Without the lighter part of each mode that the seam of a circle cuts in two."""
    if not (rows := target.parameters.periodic):
        return peaks
    steps = peaks.point[:, :, None] - peaks.point[:, None]
    turns = np.round(steps[..., rows] / target.width[0, rows])
    steps[..., rows] -= turns * target.width[0, rows]
    is_near = ((steps @ peaks.root.mT) ** 2).sum(axis=-1) < _SAME_MODE**2
    is_part = np.tril(is_near & turns.any(axis=-1)).any(axis=-1)
    return peaks._replace(log_mass=np.where(is_part, -np.inf, peaks.log_mass))
