"""A likelihood's maximum, which every interval, test and bootstrap starts from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.checks.frequentist.target import LikelihoodTarget
from credfit.engine.algebra import column_norms
from credfit.problem.function import BatchingFailed

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Maximum:
    """Everything is in the target's coordinates."""

    target: LikelihoodTarget
    point: Floats
    value: float  # the target's log density
    factor: Floats  # factor @ factor.T is the covariance
    sides: Floats  # -1 on a lower bound, 1 on an upper one, else 0
    undetermined: Mask
    chi2: float
    converged: bool = True
    is_rounding: bool = False  # the residuals are hardly more than rounding errors

    @property
    def errors(self) -> Floats:
        return np.where(self.undetermined, np.inf, column_norms(self.factor.T))

    @property
    def strides(self) -> Floats:
        """The errors, where they are of use as a length; else the parameter's extent."""
        extent = self.target.extent(self.point[None])[0]
        errors = np.minimum(self.errors, (self.target.high - self.target.low)[0])
        return np.where((errors > 0) & ~self.undetermined & (errors < np.inf), errors, extent)

    @property
    def correction(self) -> float:
        """By how much a scatter that is the whole noise, and the errors with it, are too small."""
        scale = self.target.scale
        if scale is None or self.sides[scale]:
            return 1.0
        return float(np.sqrt(self.target.points / self.target.dof))

    def bound(self, row: int) -> float:
        """The value of a parameter that is on a bound."""
        parameters, side = self.target.parameters, int(self.sides[row] > 0)
        given = parameters.priors[row]
        if given.bounds[side] == (parameters.low, parameters.high)[side][row]:
            return given.support[side]
        return float(parameters.values(self.point[:, None])[row, 0])

    def values(self, points: Floats) -> Floats:
        """The user's values, (parameters, rows), of (rows, coordinates), scatter corrected."""
        values = self.target.parameters.values(points.T)
        if (scale := self.target.scale) is not None:
            values[scale] *= self.correction
        return values

    def is_clear_of_bounds(self, point: Floats, sigmas: float) -> bool:
        """Whether no bound is within that many errors of a point, where it would cut a tail."""
        reach, target = sigmas * self.errors, self.target
        return bool(((point - reach > target.low) & (point + reach < target.high)).all())

    def off_bounds(self, points: Floats, held: Mask | None = None) -> Floats:
        """Starts for a refit. A width of zero, for one, has no slope by which to leave."""
        inset = 0.1 * self.strides
        moved: Floats = np.clip(points, self.target.low + inset, self.target.high - inset)
        return moved if held is None else np.where(held, points, moved)

    def just_inside(self, points: Floats) -> Floats:
        """A target has no density on its bounds, so this stands in for points that are there."""
        low, high = self.target.low[0], self.target.high[0]
        gap = np.maximum(1e-9 * self.strides, 2 * np.spacing(np.abs(points)))
        return np.where(points <= low, low + gap, np.where(points >= high, high - gap, points))

    def beyond(self, simple: "Maximum") -> Mask:
        """The parameters that a simpler model lacks."""
        shared = simple.target.parameters.names
        return np.array([name not in shared for name in self.target.parameters.names])

    def run(self, task: Callable[[], _Result]) -> _Result:
        """Do something that evaluates the target on batches."""
        return with_batches(self.target, np.random.default_rng(0), task, self.point)


def with_batches(
    target: LikelihoodTarget,
    rng: np.random.Generator,
    task: Callable[[], _Result],
    near: Floats | None,
) -> _Result:
    """Run ``task`` once batching is settled, and again in a loop if the model gives itself away."""
    with np.errstate(all="ignore"):
        try:
            if not target.is_prepared:
                if near is not None:
                    target.hint = near[None]
                target.prepare(rng, may_batch=True)
                if near is not None:
                    around = near[:, None] * (1 + 1e-3 * rng.standard_normal((len(near), 8)))
                    is_inside = target.log_prior(around) > -np.inf
                    around = np.where(is_inside, around, near[:, None])
                    target.likelihood.recheck(target.probes(rng, near=around))
            return task()
        except BatchingFailed:
            target.prepare(rng, may_batch=False)
            return task()
