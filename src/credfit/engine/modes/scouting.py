"""Starts that are likely to lead to a peak that is not yet known."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import categories, column_norms, gather
from credfit.engine.modes.peaks import Peaks
from credfit.engine.target import Target

_PATH = np.array([0.08, 0.19, 0.32, 0.47, 0.63, 0.8])
_KNOWN_PEAKS = 32  # the heaviest, against which a candidate is held


def scout(
    target: Target, peaks: Peaks, rng: np.random.Generator, evaluations: int, count: int
) -> Floats:
    """The most promising ``count`` of many candidates, as (sources, coordinates, count).

    A climb costs hundreds of evaluations and a candidate one, so this reaches basins far
    smaller than random starts do. A candidate must be high, or higher than the known peaks
    predict, and the way to the nearest of them must lead downhill. Unused places are NaN.
    """
    candidates = _candidates(target, peaks, rng, evaluations // 3)
    found = target.log_density(candidates)
    top = peaks.value.max(axis=1, keepdims=True)
    expected_drop = np.full(found.shape, np.inf)
    nearest = np.zeros(found.shape, dtype=np.intp)
    for index in range(min(_KNOWN_PEAKS, peaks.value.shape[1])):
        offsets = peaks.root[:, index] @ (candidates - peaks.point[:, index, :, None])
        drop = top - peaks.value[:, index, None] + 0.5 * np.einsum("sdn,sdn->sn", offsets, offsets)
        nearest = np.where(drop < expected_drop, index, nearest)
        expected_drop = np.minimum(drop, expected_drop)
    slack = 3.0 * target.dimension
    shortlist = max(count, evaluations // 120)
    surprising = ((top - found + slack) / (expected_drop + slack)).argsort(axis=1)
    # What sits on a known peak's own slopes is high too, so leave that out.
    high = np.where(expected_drop > slack, -found, np.inf).argsort(axis=1)
    listed = np.stack([surprising[:, :shortlist], high[:, :shortlist]], axis=2).reshape(
        len(top), -1
    )
    points = gather(candidates, listed)
    toward = gather(peaks.point.mT, gather(nearest, listed)) - points
    path = (points[..., None] + toward[..., None] * _PATH).reshape(*points.shape[:2], -1)
    heights = target.log_density(path).reshape(*listed.shape, -1)
    heights = np.concatenate([gather(found, listed)[..., None], heights], axis=2)
    beyond_valley = (np.maximum.accumulate(heights, axis=2) > heights + 0.5).sum(axis=2) > 0
    chosen = (~beyond_valley).argsort(axis=1, kind="stable")[:, :count]
    return np.where(gather(beyond_valley, chosen)[:, None], gather(points, chosen), np.nan)


def _candidates(target: Target, peaks: Peaks, rng: np.random.Generator, count: int) -> Floats:
    """Prior draws; peaks with a few coordinates drawn anew; and peaks blurred on all scales."""
    sources, _, dimension = peaks.point.shape
    drawn = target.draw(rng, 2 * count)
    drawn = _favour_small(target, np.broadcast_to(drawn, (sources, *drawn.shape[1:])), rng)
    weights = np.exp(0.3 * (peaks.log_mass - peaks.log_mass[:, :1]))
    centres = gather(peaks.point.mT, categories(weights, rng.random((sources, count))))
    redrawn = rng.random((dimension, count)) < rng.uniform(0, min(0.7, 2.5 / dimension), count)
    redrawn[
        rng.choice(np.flatnonzero(~target.linear | target.linear.all()), count), range(count)
    ] = True
    factor = np.linalg.inv(peaks.root[:, 0])
    widest = (0.3 * target.extent(peaks.point[:, 0]) / column_norms(factor.mT)).max(axis=1)
    least = 100 if target.unranged.any() else 2  # a value near zero says nothing of the range
    blur = 2 * np.clip(widest[:, None, None] / 2, least, 1e4) ** rng.random(count)
    blurred = centres + blur * (factor @ rng.standard_normal((dimension, count)))
    mixed = np.where(redrawn, drawn[..., count:], centres)
    return np.concatenate([drawn[..., :count], mixed, blurred], axis=2)


def _favour_small(target: Target, drawn: Floats, rng: np.random.Generator) -> Floats:
    """In a positive range of many decades, make some draws even in the log or the inverse.

    Periods have their aliases, and widths their narrow basins, at the small end.
    """
    low, high = target.low[..., None], target.high[..., None]
    spans_decades = (low > 0) & (high > 8 * low) & (high < np.inf)
    if not spans_decades.any():
        return drawn
    share, kind = rng.random((2, *drawn.shape[1:]))
    small = np.where(
        kind < 0.4, 1 / (share / low + (1 - share) / high), low * (high / low) ** share
    )
    return np.where(spans_decades & (kind < 0.7), small, drawn)
