"""The parametric bootstrap: each simulated data set is a source, and all are refitted at once."""

from collections.abc import Callable, Iterator

import numpy as np

from credfit.arrays import Floats
from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.refit import refit
from credfit.checks.frequentist.target import LikelihoodTarget
from credfit.engine.modes.climb import Summits
from credfit.problem.terms.least_squares import LeastSquares

_STRAIGHT = 0.1  # the model's bend over an error either way, in units of the noise


def refits(maximum: Maximum, count: int, seed: int) -> Iterator[tuple[LikelihoodTarget, Summits]]:
    """Blocks of data sets drawn around the best fit, with their own best fits."""
    target, truth = maximum.target, maximum.values(maximum.point[None])[:, 0]
    first_step = _shared_first_step(maximum)
    for replicas in target.simulations(truth, count, np.random.default_rng(seed)):
        sets = target.given(replicas)
        starts = np.tile(maximum.off_bounds(maximum.point), (sets.sources, 1))
        if first_step is not None:
            starts = maximum.off_bounds(starts + first_step(sets.likelihood.y))
        yield sets, sets.settled(refit(sets, starts))


def _shared_first_step(maximum: Maximum) -> Callable[[Floats], Floats] | None:
    """For least squares, one Jacobian serves all sets. None if the model bends too much."""
    target, point = maximum.target, maximum.point
    term, *others = target.terms
    if others or type(term) is not LeastSquares or maximum.sides.any() or target.of_noise.all():
        return None
    axes = maximum.factor.T[~target.of_noise] * ~target.of_noise
    stencil = np.vstack([point, point + axes, point - axes])
    if not (target.log_prior(stencil.T) > -np.inf).all():
        return None
    residuals = target.likelihood.residuals(target.parameters.values(stencil.T))
    ahead, behind = np.split(residuals[1:] - residuals[0], 2)
    bend = np.linalg.norm(ahead + behind, axis=1) / 2
    if not (bend < _STRAIGHT).all():
        return None
    values = target.parameters.values(point[:, None])
    sd = term.points.settings["sd"] if term.scatter is None else term.fitted["sd"](values)
    gains = np.linalg.pinv((behind - ahead) / 2) @ axes / np.reshape(sd, (-1, 1))
    curve = term.curve(values)
    return lambda y: (y - curve) @ gains
