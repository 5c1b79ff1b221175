"""Tell whether the data confine the coordinates that have no prior range."""

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import column_norms
from credfit.engine.modes.climb import Ascent, climb
from credfit.engine.modes.peaks import PLATEAU_DEPTH, Peaks
from credfit.engine.target import Target

_DEGENERATE = 1e11  # marginal over conditional deviation
_FIRST_STRIDE = 8.0  # deviations: a Gaussian has dropped by 32 there
_GROWTH = 3.0
_FAR = 500.0  # deviations, beyond which a level profile counts as a plateau
_FARTHEST = 1e7
_TESTED_PEAKS = 8


def plateau_floor(peaks: Peaks) -> float:
    """The level under which one source's flat-prior posterior is ignored.

    Chains that roam long enough would otherwise find a plateau, whose volume is infinite.
    """
    half = peaks.point.shape[2] / 2
    return float(peaks.value.max() - max(PLATEAU_DEPTH, half + 4 * np.sqrt(half) + 8))


def unconfined(target: Target, peaks: Peaks) -> Mask:
    """Which coordinates (sources, coordinates) can run off without the fit getting much worse.

    Each is pushed out both ways while the others follow. It is free if the profile stays
    within ``PLATEAU_DEPTH`` of the peak, and falls no faster than 1 / distance.
    """
    free = np.zeros((target.sources, target.dimension), dtype=bool)
    top = peaks.value.max(axis=1)
    tested = (peaks.value >= top[:, None] - PLATEAU_DEPTH) & (peaks.log_mass > -np.inf)
    tested &= ~peaks.mirrored | (peaks.mirrored.cumsum(axis=1) == 1)
    tested &= tested.cumsum(axis=1) <= _TESTED_PEAKS
    source, peak, coordinate = np.nonzero(tested[..., None] & target.unranged)
    if not len(source):
        return free
    rows = np.arange(len(source))
    factor = peaks.factor[source, peak]
    sd = column_norms(factor.mT)[rows, coordinate]
    degenerate = sd * column_norms(peaks.root)[source, peak, coordinate] > _DEGENERATE
    free[source[degenerate], coordinate[degenerate]] = True
    # No proper density is this high; a climb has simply not ended.
    is_far = np.abs(peaks.point[:, 0]) > 1e6 * (1 + np.abs(np.nan_to_num(target.hint)))
    free |= is_far & target.unranged & (top[:, None] > 1e15)
    if not target.single_peaked:
        free |= _repeats(target, peaks)
    # A linear model's curvature is the same everywhere, so it has told all.
    if (target.single_peaked and target.linear[target.unranged].all()) or free.any(axis=1).all():
        return free
    along = (factor @ factor[rows, coordinate, :, None])[..., 0] / sd[:, None]
    origin = peaks.point[source, peak]
    source, coordinate = np.tile(source, 2), np.tile(coordinate, 2)
    runs_off = _walk(
        target, top, source, coordinate, np.tile(origin, (2, 1)), np.vstack([along, -along])
    )
    free[source[runs_off], coordinate[runs_off]] = True
    return free


def _repeats(target: Target, peaks: Peaks) -> Mask:
    """The coordinates along which the highest peak recurs for ever, as a phase does."""
    sources, _, dimension = peaks.point.shape
    rows, highest = np.arange(sources), peaks.value.argmax(axis=1)
    top, value = peaks.point[rows, highest], peaks.value[rows, highest]
    sd = column_norms(peaks.factor[rows, highest].mT)
    # Whole turns, and the nearest offset of an equal peak that differs in just one coordinate.
    offsets = np.abs(peaks.point - top[:, None])
    apart = offsets > 6 * sd[:, None]
    alone = (
        apart
        & (apart.sum(axis=2) == 1)[..., None]
        & (peaks.value > value[:, None] - 0.1)[..., None]
    )
    nearest = np.where(alone, offsets, np.inf).min(axis=1)
    periods = np.stack(np.broadcast_arrays(nearest, 1.0, 2 * np.pi, 360.0), axis=2)
    tried = (periods > 6 * sd[..., None]) & (periods < np.inf) & target.unranged[:, None]
    outward = np.where(np.isinf(target.high), 1.0, -1.0)[..., None]
    for turns in (1, 2, 5):
        if not tried.any():
            break
        shifts = (
            np.eye(dimension)[:, :, None] * np.where(tried, turns * outward * periods, 0.0)[:, None]
        )
        points = top[..., None] + shifts.reshape(sources, dimension, -1)
        log_prior = np.where(tried.reshape(sources, -1), target.log_prior(points), -np.inf)
        tried &= (target.log_density(points, log_prior) > value[:, None] - 1).reshape(tried.shape)
    return np.asarray(tried.any(axis=2))


def _walk(
    target: Target, top: Floats, source: Indices, coordinate: Indices, origin: Floats, along: Floats
) -> Mask:
    """Follow each profile outward in growing strides; ``along`` is one deviation's move."""
    ascent = Ascent(tolerance=0.05, iterations=60, barrier=False, margin=PLATEAU_DEPTH + 5)
    held = np.arange(target.dimension) == coordinate[:, None]
    far = np.full(len(origin), _FAR)
    if not target.has_residuals:
        # A density's maximum may be a funnel's neck, whose deviation says little about its size.
        sd, size = np.abs(along[held]), np.abs(origin[held])
        far = np.maximum(_FARTHEST, np.minimum(1e3 * (1 + size) / sd, 1e30))
    runs_off = np.zeros(len(origin), dtype=bool)
    # With residuals it is cheap to send a second copy that leaps straight out, in case
    # a valley lies before the plateau.
    strides = [_FIRST_STRIDE, _FAR] if target.has_residuals else [_FIRST_STRIDE]
    walk = np.tile(np.arange(len(origin)), len(strides))
    distance = np.repeat(strides, len(origin))
    points, heading = origin[walk], along[walk] * distance[:, None]
    last = np.full(len(walk), np.inf)
    while len(walk):
        part = target.take(source[walk])
        tries = np.stack([points + heading, points + heading * held[walk]], axis=2)
        inside = (tries > part.low[..., None]) & (tries < part.high[..., None])
        possible = (inside[..., 1] | ~held[walk]).all(axis=1)
        tries = np.where(inside, tries, points[..., None])
        starts = tries[np.arange(len(walk)), :, part.log_density(tries).argmax(axis=1)]
        ends = climb(target, starts, source[walk], ascent, best=top, held=held[walk])
        near_top = possible & (ends.value > top[source[walk]] - PLATEAU_DEPTH)
        level = (distance >= far[walk]) & (last - ends.value < np.log(_GROWTH) + 0.1)
        runs_off[walk[near_top & level]] = True
        going = near_top & ~runs_off[walk] & (distance < np.maximum(far[walk], _FARTHEST))
        heading = (ends.point - points) * np.where(np.isinf(last), _GROWTH - 1, _GROWTH)[:, None]
        walk, points, heading = walk[going], ends.point[going], heading[going]
        last, distance = ends.value[going], distance[going] * _GROWTH
    return runs_off
