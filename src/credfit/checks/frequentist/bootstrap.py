"""The parametric bootstrap: each simulated data set is a source, and all are refitted at once."""

from collections.abc import Iterator

import numpy as np

from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.refit import refit
from credfit.checks.frequentist.target import LikelihoodTarget
from credfit.engine.climb import Summits


def refits(maximum: Maximum, count: int, seed: int) -> Iterator[tuple[LikelihoodTarget, Summits]]:
    """Blocks of data sets drawn around the best fit, with their own best fits."""
    target, truth = maximum.target, maximum.values(maximum.point[None])[:, 0]
    for replicas in target.simulations(truth, count, np.random.default_rng(seed)):
        sets = target.given(replicas)
        starts = np.tile(maximum.off_bounds(maximum.point), (sets.sources, 1))
        yield sets, sets.settled(refit(sets, starts))
