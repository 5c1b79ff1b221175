"""Where a climb ended: how sharp the peak is, and whether it rests on a bound or a plateau."""

from dataclasses import replace

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.profile import Profiler
from credfit.checks.frequentist.refit import FINE, full_step, newton
from credfit.checks.frequentist.target import LikelihoodTarget
from credfit.engine.algebra import column_norms
from credfit.engine.differences import Expansion
from credfit.engine.modes.climb import Summits
from credfit.problem.terms.base import Term
from credfit.problem.terms.least_squares import LeastSquares

_ARRIVED = 1e-3  # the log likelihood that may be left to gain
_LEVEL = 1e-7  # a fall of the log likelihood that is none
_DEGENERATE = 1e11  # a marginal error over a conditional one
_CURVATURE_STEP = 2e-3  # of a standard error


def examine(target: LikelihoodTarget, ends: Summits) -> Maximum:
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
    if not all(map(_is_least_squares, target.terms)):
        found = replace(found, factor=_observed_factor(found, ~(held | idle)))
    return _with_one_sided_errors(found, here) if held.any() else found


def _is_least_squares(term: Term) -> bool:
    """Plain, or with a covariance matrix that the parameters do not change."""
    is_fixed = not term.fitted and term.dataset.calibration is None
    return type(term) is LeastSquares or (term.dataset.whitening is not None and is_fixed)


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
