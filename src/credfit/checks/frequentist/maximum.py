"""A likelihood's maximum: where it is, how sharp, and whether it rests on a bound."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.checks.frequentist.direct import direct_maximum
from credfit.checks.frequentist.optimum import highest_summit, walls, with_wall_as_bound
from credfit.checks.frequentist.refit import FINE, full_step, newton
from credfit.checks.frequentist.target import LikelihoodTarget
from credfit.engine.algebra import column_norms
from credfit.engine.differences import Expansion
from credfit.engine.modes.climb import Summits
from credfit.engine.monitor import Monitor
from credfit.errors import InputError
from credfit.problem.function import BatchingFailed
from credfit.problem.measurements import Measurements
from credfit.problem.terms.least_squares import LeastSquares

_Result = TypeVar("_Result")
_ARRIVED = 1e-3  # the log likelihood that may be left to gain
_LEVEL = 1e-7  # a fall of the log likelihood that is none
_DEGENERATE = 1e11  # a marginal error over a conditional one
_NEAR_ROUNDING = 1e3  # times the least scatter that can be told from rounding
_CURVATURE_STEP = 2e-3  # of a standard error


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

    def run(self, task: Callable[[], _Result]) -> _Result:
        """Do something that evaluates the target on batches."""
        return _with_batches(self.target, np.random.default_rng(0), task, self.point)


def maximise(likelihood: Measurements, hint: Floats, seed: int) -> Maximum:
    """The highest point of a likelihood that has flat priors."""
    least_scatter = {}
    for term in likelihood.terms.values():
        if type(term) is LeastSquares and term.scatter is not None:
            least_scatter[term.scatter] = term.least_scatter
            if likelihood.parameters.low[term.scatter] == -np.inf:  # or exact data have no top
                likelihood.parameters.low[term.scatter] = np.log(term.least_scatter / 2)
    target = LikelihoodTarget(likelihood, hint, Monitor())
    with np.errstate(all="ignore"):
        found = _directly(target, hint) or _by_engine(target, np.random.default_rng(seed))
    if least_scatter:
        values = target.parameters.values(found.point[:, None])[:, 0]
        if any(values[row] < _NEAR_ROUNDING * least for row, least in least_scatter.items()):
            undetermined = found.undetermined & ~target.of_noise
            found = replace(found, undetermined=undetermined, converged=True, is_rounding=True)
    return found


def _directly(target: LikelihoodTarget, hint: Floats) -> Maximum | None:
    term, *others = target.terms
    if others or type(term) is not LeastSquares or not (found := direct_maximum(term, hint)):
        return None
    value, none = found.log_likelihood + target.offset, np.zeros(len(hint), dtype=bool)
    return Maximum(target, found.point, value, found.factor, np.zeros(len(hint)), none, found.chi2)


def _by_engine(target: LikelihoodTarget, rng: np.random.Generator) -> Maximum:
    if target.dof < (target.scale is not None):
        fitted = target.dimension - int(target.measured.sum())
        raise InputError(
            f"{target.points} points cannot determine {fitted} parameters"
            f"{', the scatter among them' * (target.scale is not None)}; fix some of them"
        )

    def examined() -> Maximum:
        ends = with_wall_as_bound(target, target.settled(highest_summit(target, rng), FINE))
        found = _examine(target, ends)
        is_walled = not found.sides.any() and walls(target, ends).any()
        return replace(found, converged=False) if is_walled else found

    return _with_batches(target, rng, examined, None)


def _with_batches(
    target: LikelihoodTarget,
    rng: np.random.Generator,
    task: Callable[[], _Result],
    near: Floats | None,
) -> _Result:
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


def _examine(target: LikelihoodTarget, ends: Summits) -> Maximum:
    sides = _sides(target, ends)
    held = sides != 0
    point = ends.point
    if not held.all():
        point = newton(target, point, held if held.any() else None, FINE, iterations=40).point
    here = target.expand(point, target.expand(point, None, exact=True), exact=True)
    # With an amplitude of zero, the shape that it multiplies is anything.
    reach = column_norms(here.root)[0] * target.extent(point)[0]
    idle = ~held & (reach < (1e-6 if held.any() else 1e-100))
    root, _, promise = full_step(here, held | idle)
    factor = np.linalg.inv(root[0]) * ~(held | idle)[:, None]
    undetermined = idle | ~(column_norms(factor.T) * column_norms(root[0]) < _DEGENERATE)
    found = Maximum(
        target,
        point[0],
        float(here.value[0]),
        factor,
        sides,
        undetermined,
        float(target.chi2(point)[0]),
        bool(promise[0] < _ARRIVED),
    )
    if (undetermined & ~idle).any():
        return found
    found = replace(found, undetermined=undetermined | _is_level(found))
    if not all(type(term) is LeastSquares for term in target.terms):
        found = replace(found, factor=_observed_factor(found, ~(held | idle)))
    return _with_one_sided_errors(found, here) if held.any() else found


def _sides(target: LikelihoodTarget, ends: Summits) -> Floats:
    """A parameter is on a bound if it is next to it, and moving it there loses nothing."""
    point, low, high = ends.point[0], target.low[0], target.high[0]
    sides = np.where(point - low < high - point, -1.0, 1.0)
    bound = np.where(sides < 0, low, high)
    gap = bound - point
    near = np.abs(gap) * column_norms(ends.root[0]) < 0.1
    near &= np.abs(gap) < 0.5 * np.fmin(target.width[0], np.maximum(1, np.abs(bound)))
    if not near.any():
        return 0.0 * sides
    moved = np.where(near, bound - 1e-3 * gap, point)
    moved = np.where((moved > low) & (moved < high), moved, point)
    trials = np.where(np.eye(len(point), dtype=bool), moved, point).T
    found = target.log_density(np.column_stack([point, trials])[None])[0]
    return sides * (near & (found[1:] > found[0] - _LEVEL))


def _is_level(maximum: Maximum) -> Mask:
    """The parameters that ran off onto a plateau, where a whole error further loses nothing."""
    target, errors = maximum.target, maximum.errors
    moves = np.diag(np.where(errors < np.inf, errors, 0.0))
    trials = maximum.point[:, None] + np.hstack([moves, -moves])
    level = target.log_density(trials[None])[0] > maximum.value - _LEVEL
    # The parameter moves alone, so a true peak falls by at least a half.
    mask: Mask = level.reshape(2, -1).any(axis=0) & (errors > 64 * np.spacing(abs(maximum.point)))
    return mask


def _observed_factor(maximum: Maximum, free: Mask) -> Floats:
    """From second derivatives, if they are those of a peak: the optimiser's are approximate."""
    target, point, axes = maximum.target, maximum.point, maximum.factor[:, free]
    moves = _CURVATURE_STEP * axes.T
    stencil = np.vstack([point + moves, point - moves])
    if not len(moves) or not (target.log_prior(stencil.T) > -np.inf).all():
        return maximum.factor
    rough = target.expand(stencil, None, exact=True)
    gradients = target.expand(stencil, rough, exact=True).gradient @ axes
    curvature = (gradients[len(moves) :] - gradients[: len(moves)]) / (2 * _CURVATURE_STEP)
    sizes, directions = np.linalg.eigh(np.nan_to_num(curvature + curvature.T) / 2)
    if not sizes[0] > 1e-4:
        return maximum.factor
    factor = np.zeros_like(maximum.factor)
    factor[:, free] = axes @ directions / np.sqrt(sizes)
    return factor


def _with_one_sided_errors(maximum: Maximum, here: Expansion) -> Maximum:
    """On a bound, the error is how far inward the log likelihood falls by a half."""
    from credfit.checks.frequentist.profile import Profiler

    # The curvature of counts, for one, is endless at zero, where only the slope tells.
    steepness = np.minimum(column_norms(here.root[0]), np.abs(here.gradient[0]))
    rough = np.minimum(1 / steepness, maximum.target.width[0])
    rough = np.where(maximum.sides != 0, np.where(rough < np.inf, rough, 1.0), 0.0)
    trial, errors = replace(maximum, factor=maximum.factor + np.diag(rough)), rough.copy()
    idle = np.zeros(len(rough), dtype=bool)
    for row in np.flatnonzero(maximum.sides):
        profiler = Profiler(trial, int(row))
        end = profiler.end(-maximum.sides[row], 1.0)
        errors[row] = abs(end - maximum.point[row])
        # One that makes no difference has only drifted onto its bound.
        idle[row] = np.isinf(end) or profiler.at(end)[1] < 1e3 * _LEVEL
    return replace(
        maximum,
        factor=maximum.factor + np.diag(np.where(idle, 0.0, errors)),
        sides=maximum.sides * ~idle,
        undetermined=maximum.undetermined | idle,
    )
