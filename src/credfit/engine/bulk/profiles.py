"""Lay a cloud along each coordinate's profile, out into both tails.

Draws reach a thin, curved tail only by luck, so a proposal that is learned from draws misses it.
A walk that follows the ridge by its curvature gets there in a few evaluations.
"""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import definite_inverse, diagonal_of, normalised, select, times
from credfit.engine.bulk.cloud import Cloud, Frame, steady_factor
from credfit.engine.modes.peaks import Peaks
from credfit.engine.target import Target

_STRIDE = 0.6  # local deviations
_EVEN_STEPS, _MOST_STEPS = 4, 11
_GROWTH = 1.25  # of the stride, with each step after the even ones
_STILL_HEAVY = -7.0  # in log mass, against the peak
_AT_WALL = 0.15  # of a stride: a walk that cannot take more has ended
_TO_WALL = 0.4  # of the way, in one step
_LENGTH = 0.4  # of a component along its walk, in strides
_BOX = 24.0  # the curvature that a prior's width stands for
_EVENNESS = 0.45  # a power of the masses: the tails are drawn more often than they deserve
_CENTRE = 1.8  # in log mass, for a peak's own component


class _Walks(NamedTuple):
    """A row for each; means and covariances are in the source's frame."""

    place: Indices
    source: Indices
    axis: Floats  # the coordinate's own direction in the frame, pointing the way of the walk
    is_own: Floats
    point: Floats
    covariance: Floats


def traced(target: Target, peaks: Peaks, frame: Frame) -> Cloud:
    """A component on each peak, and at each step of the walks from it."""
    sources, count, dimension = peaks.point.shape
    factor: Floats = frame.root[:, None] @ peaks.factor
    covariance = factor @ factor.mT
    means = [(peaks.point - frame.centre[:, None]) @ frame.root.mT]
    factors = [steady_factor(covariance)]
    masses = [np.where(peaks.log_mass > -np.inf, peaks.value + _log_volume(factors[0]), -np.inf)]
    source, peak, way = np.nonzero(np.repeat(masses[0][..., None] > -np.inf, 2 * dimension, axis=2))
    sign = np.where(way < dimension, 1.0, -1.0)[:, None]
    walks = _Walks(
        peak * 2 * dimension + way,
        source,
        sign * frame.factor[source, way % dimension],
        np.eye(dimension)[way % dimension],
        peaks.point[source, peak],
        covariance[source, peak],
    )
    heaviest, stride = masses[0].max(axis=1), _STRIDE
    masses[0] += _CENTRE
    for step in range(1, _MOST_STEPS + 1):
        walks, mean, factor, mass = _step(target, frame, walks, stride)
        shape = sources, 2 * dimension * count
        for found, own, filler in (
            (means, mean, np.zeros(dimension)),
            (factors, factor, np.eye(dimension)),
            (masses, mass, np.array(-np.inf)),
        ):
            found.append(np.broadcast_to(filler, shape + filler.shape).copy())
            found[-1][walks.source, walks.place] = own
        going = mass > (-np.inf if step < _EVEN_STEPS else heaviest[walks.source] + _STILL_HEAVY)
        if not going.any():
            break
        walks, stride = select(walks, going), stride * _GROWTH ** (step >= _EVEN_STEPS)
    log_mass = np.concatenate(masses, axis=1)
    return Cloud(
        normalised(_EVENNESS * log_mass) * (log_mass > -np.inf),
        np.concatenate(means, axis=1),
        np.concatenate(factors, axis=1),
    )


def log_masses(cloud: Cloud) -> Floats:
    """What the components of a traced cloud hold, up to a constant."""
    log_mass: Floats = np.log(cloud.weight) / _EVENNESS
    log_mass[:, 0] -= _CENTRE
    return log_mass


def _step(
    target: Target, frame: Frame, walks: _Walks, stride: float
) -> tuple[_Walks, Floats, Floats, Floats]:
    """The walks one stride on, and the mean, factor and log mass of a component at each."""
    own, point = select(frame, walks.source), walks.point
    move = stride * times(own.factor, _along(walks.covariance, walks.axis))
    taken = move.clip(_TO_WALL * (target.low - point), _TO_WALL * (target.high - point))
    point, share = point + taken, np.vecdot(taken, walks.is_own) / np.vecdot(move, walks.is_own)
    _, value, gradient, root = target.take(walks.source).expand(point, None, exact=True)
    # The walls push the other coordinates inward, as they do the mass.
    below, above = ((1 - walks.is_own) / gap for gap in (point - target.low, target.high - point))
    stiffness = below * below + above * above + _BOX * walks.is_own / target.width**2
    rows = np.concatenate([root @ own.factor, np.sqrt(stiffness)[..., None] * own.factor], axis=1)
    curvature = rows.mT.copy() @ rows
    usable = np.isfinite(value + gradient.sum(axis=1)) & (diagonal_of(curvature).sum(axis=1) < 1e10)
    identity = np.eye(point.shape[1])
    covariance = definite_inverse(np.where(usable[:, None, None], curvature, 0.0) + 1e-3 * identity)
    along = _along(covariance, walks.axis)
    outer = along[:, :, None] * along[:, None]
    across = covariance - outer
    back = times(own.factor, times(across, times(own.factor.mT, gradient + below - above)))
    room = np.where(back > 0, target.high - point, point - target.low)
    back *= np.fmin(1, (0.8 * room / np.abs(back)).min(axis=1, keepdims=True))
    image = times(root, back)
    value = value + np.vecdot(back, gradient) - 0.5 * np.vecdot(image, image)
    point = np.where(usable[:, None], point + back, walks.point)
    factor = steady_factor(across + (_LENGTH * stride) ** 2 * outer)
    mass = np.where(
        usable & (share > _AT_WALL), value + _log_volume(factor) + np.log(share) / 2, -np.inf
    )
    walks = walks._replace(point=point, covariance=covariance)
    return walks, times(own.root, point - own.centre), factor, np.fmax(mass, -np.inf)


def _along(covariance: Floats, axis: Floats) -> Floats:
    """How all the coordinates move when one moves by its deviation."""
    pull = times(covariance, axis)
    along: Floats = pull / np.sqrt(np.vecdot(pull, axis))[:, None]
    return along


def _log_volume(factor: Floats) -> Floats:
    volume: Floats = np.log(diagonal_of(factor)).sum(axis=-1)
    return volume
