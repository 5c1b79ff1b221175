"""From a target and its peaks to an outcome for each source."""

from collections.abc import Callable
from functools import partial

import numpy as np

from credfit.engine.adaptation import Pool
from credfit.engine.algebra import select
from credfit.engine.confinement import plateau_floor
from credfit.engine.fast_path import FastPath
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Outcome
from credfit.engine.peaks import Peaks, group_peaks
from credfit.engine.proposal import laplace_proposal
from credfit.engine.target import Target


def sample(
    target: Target,
    peaks: Peaks,
    rng: np.random.Generator,
    ess: int,
    monitor: Monitor,
    keep: Callable[[int, Outcome], None],
) -> dict[int, Peaks]:
    """Sample every source, calling ``keep(source, outcome)`` whenever there is a better one.

    Returns the peaks of the sources for which the fallback may have found more.
    """
    hard: dict[int, Pool] = {}
    fast_path = FastPath(rng, ess, monitor, keep, hard.__setitem__)
    fast_path.run(target, laplace_proposal(target, peaks), group_peaks(target, peaks))
    revised = {}
    for source, pool in hard.items():
        # Most programs never get here, so they need not load these.
        from credfit.engine.fallback import Fallback
        from credfit.engine.projection import Projected, has_thin_valley

        part, own = target.take(np.array([source])), select(peaks, [source])
        keep_own = partial(keep, source)
        if part.has_residuals and part.unranged.any():
            part.floor = plateau_floor(own)
        if has_thin_valley(part, own):
            projected = Projected(part, own.point[0, 0])
            sample(projected, projected.project(own), rng, ess, monitor, _of_any(keep_own))
        else:
            revised[source] = Fallback(part, rng, ess, monitor, keep_own).run(own, pool)
    return revised


def _of_any(keep: Callable[[Outcome], None]) -> Callable[[int, Outcome], None]:
    return lambda _, outcome: keep(outcome)
