"""From a target and its peaks to an outcome for each source."""

from collections.abc import Callable
from functools import partial

import numpy as np

from credfit.engine.adaptation import Pool
from credfit.engine.algebra import select
from credfit.engine.fallback import Fallback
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

    Returns the revised peaks of the sources that needed the fallback.
    """
    hard: dict[int, Pool] = {}
    fast_path = FastPath(rng, ess, monitor, keep, hard.__setitem__)
    fast_path.run(target, laplace_proposal(target, peaks), group_peaks(target, peaks))
    revised = {}
    for source, pool in hard.items():
        one = np.array([source])
        fallback = Fallback(target.take(one), rng, ess, monitor, partial(keep, source))
        revised[source] = fallback.run(select(peaks, one), pool)
    return revised
