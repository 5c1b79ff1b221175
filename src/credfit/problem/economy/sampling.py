"""Sample with the cheapest form of the likelihood that is shown to change nothing."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from credfit.arrays import Floats
from credfit.engine.modes.peaks import Peaks
from credfit.problem.economy.few_points import learn_few_points
from credfit.problem.economy.snapshots import Neighbourhood
from credfit.problem.economy.stand_in import StandIn
from credfit.problem.target import PosteriorTarget

# An error of this rms in ln L, over the root of the ESS, moves no mean by more than this
# share of its Monte Carlo error.
_TOLERATED_ERROR = 0.2
_CHECKED_POINTS, _RECHECKED_POINTS, _CHECKED_EXTREMES = 16, 128, 8
_ERROR_AT_EXTREMES = 10  # times the tolerance: so few draws lie there
_COSTLY_SIZE = 3000  # data values, from which a polynomial costs less than a batched model


def sample_economically(
    target: PosteriorTarget,
    peaks: Peaks,
    ess: int,
    rng: np.random.Generator,
    sample: Callable[[PosteriorTarget], Floats],
) -> Floats:
    """Run ``sample``, which returns draws (coordinates, count), on a target as good as this one.

    The cheap one must agree with it both around the peaks, beforehand, and at the draws,
    afterward. If the second check fails, the sampling is done again.
    """
    tolerance = _TOLERATED_ERROR / np.sqrt(ess)
    cheap = _Candidates(target, Neighbourhood(target, peaks, rng), tolerance, ess).first_good()
    if cheap is None:
        return sample(target)
    draws = sample(cheap)
    extremes = rng.permutation([*draws.argmin(axis=1), *draws.argmax(axis=1)])[:_CHECKED_EXTREMES]
    squares = _squared_errors(cheap, target, draws[:, extremes]) / _ERROR_AT_EXTREMES**2
    for count in (_CHECKED_POINTS, _RECHECKED_POINTS):
        chosen = rng.integers(draws.shape[1], size=count)
        squares = np.concatenate([squares, _squared_errors(cheap, target, draws[:, chosen])])
        # One rare error can rule a small sample, so a near miss gets a larger one.
        if not (excess := squares.sum() / (len(squares) - len(extremes)) / tolerance**2) < 8:
            break
        if excess < 1:
            return draws
    return sample(target)


def _squared_errors(cheap: PosteriorTarget, exact: PosteriorTarget, points: Floats) -> Floats:
    return (cheap.log_density(points[None]) - exact.log_density(points[None]))[0] ** 2


class _Candidates:
    def __init__(
        self, target: PosteriorTarget, around: Neighbourhood, tolerance: float, ess: int
    ) -> None:
        self.target, self.around, self.tolerance, self.ess = target, around, tolerance, ess

    def first_good(self) -> PosteriorTarget | None:
        for stand_in in filter(None, self._stand_ins()):
            points, exact = self._tests
            if len(exact) < _CHECKED_POINTS / 2:
                break
            stand_in.calibrate(self.tolerance, exact, self.target.dimension)
            found, is_trusted = stand_in.judged(points, self.target.parameters.values(points))
            errors = (found - exact)[is_trusted]
            if is_trusted.mean() > 0.5 and np.mean(errors**2) < (0.6 * self.tolerance) ** 2:
                cheap = copy.copy(self.target)
                cheap.stand_in = stand_in
                return cheap
        if self.target.may_use_single_precision:
            return self.target.in_single_precision(*self._tests, 0.6 * self.tolerance)
        return None

    def _stand_ins(self) -> Iterator[StandIn | None]:
        """The likely cheapest first. A few points still leave all of a noise's own arithmetic."""
        target = self.target
        if not target.has_residuals:  # the user's own density may hide anything between two points
            return
        is_costly = not target.batched or target.size >= _COSTLY_SIZE
        points_first = not is_costly or (target.batched and target.likelihood.is_quadratic)
        if points_first:
            yield learn_few_points(self.around, self.tolerance)
        if is_costly:
            from credfit.problem.economy.polynomial import learn_polynomial

            yield learn_polynomial(self.around, self.tolerance, self.ess)
        if not points_first:
            yield learn_few_points(self.around, self.tolerance)

    @cached_property
    def _tests(self) -> tuple[Floats, Floats]:
        """Points around the peaks, and their exact log likelihood."""
        return self.target.with_likelihood(self.around.draw(_CHECKED_POINTS, 1.0))
