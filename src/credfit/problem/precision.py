"""Sample with the model in single precision, where that is shown to change nothing.

NumPy's ``exp`` is four times as fast in float32. Only the model's own arithmetic changes:
residuals, sums, the search and the best fit stay in double precision.
"""

from collections.abc import Callable

import numpy as np

from credfit.arrays import Floats
from credfit.engine.modes.peaks import Peaks
from credfit.problem.target import PosteriorTarget

_LEAST_SIZE = 80  # data values; with fewer, the checks cost more than is saved
_CHECKED_POINTS = 16
# An error of this rms in ln L, over the root of the ESS, moves no mean by more than this
# share of its Monte Carlo error.
_TOLERATED_ERROR = 0.1


def sample_economically(
    target: PosteriorTarget,
    peaks: Peaks,
    ess: int,
    rng: np.random.Generator,
    sample: Callable[[], Floats],
) -> Floats:
    """Run ``sample``, which returns draws (coordinates, count), in the least precision needed.

    Single precision must agree with double both around the peaks, beforehand, and at the
    draws, afterward. If the second check fails, the sampling is done again.
    """
    functions = target.likelihood.functions
    # A function that takes dual numbers is plain NumPy arithmetic, so any float type suits it.
    if target.size < _LEAST_SIZE or not all(function.differentiable for function in functions):
        return sample()
    tolerance = _TOLERATED_ERROR / np.sqrt(ess)
    own = np.arange(_CHECKED_POINTS) % np.count_nonzero(peaks.log_mass[0] > -np.inf)
    noise = rng.standard_normal((_CHECKED_POINTS, target.dimension, 1))
    errors = _errors(target, (peaks.point[0, own] + (peaks.factor[0, own] @ noise)[..., 0]).T)
    if len(errors) < 4 or not errors.std() < 0.6 * tolerance:
        return sample()
    # Rounding x shifts ln L by a constant, which would pass into the evidence.
    target.single_offset = offset = float(errors.mean())
    try:
        draws = sample()
    finally:
        target.single_offset = None
    extremes = rng.permutation([*draws.argmin(axis=1), *draws.argmax(axis=1)])[:8]
    chosen = [*extremes, *rng.integers(draws.shape[1], size=_CHECKED_POINTS)]
    is_close = np.mean((_errors(target, draws[:, chosen]) - offset) ** 2) < tolerance**2
    return draws if is_close else sample()


def _errors(target: PosteriorTarget, points: Floats) -> Floats:
    """Single minus double precision in ln L, at the points that have a density."""
    exact = target.log_density(points[None])[0]
    target.single_offset = 0.0
    try:
        errors: Floats = (target.log_density(points[None])[0] - exact)[exact > -np.inf]
    finally:
        target.single_offset = None
    return errors
