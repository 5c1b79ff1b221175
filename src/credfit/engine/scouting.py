"""Starts that are likely to lead to a peak that is not yet known."""

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import categories, column_norms, gather
from credfit.engine.peaks import MOST_PEAKS, Peaks
from credfit.engine.target import Target

_KNOWN_PEAKS = 32  # the heaviest, against which a candidate is held
_SYMMETRIC = 0.05  # in log density: rounding can reach this where the errors are tiny


def scout(
    target: Target, peaks: Peaks, rng: np.random.Generator, evaluations: int, count: int
) -> Floats:
    """The most promising ``count`` of many candidates, as (sources, coordinates, count).

    A climb costs hundreds of evaluations and a candidate one, so this reaches basins far
    smaller than random starts do. Half are chosen for being higher than the known peaks
    predict, and half for being high yet beyond a valley.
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
    surprising = ((top - found + slack) / (expected_drop + slack)).argsort(axis=1)[:, : count // 2]

    # What sits on a known peak's own slopes is high too, so leave that out.
    rank = np.where(expected_drop > slack, -found, np.inf)
    high = rank.argsort(axis=1)[:, : max(count, evaluations // 8)]
    points, values = gather(candidates, high), gather(found, high)
    toward = gather(peaks.point.mT, gather(nearest, high)) - points
    beyond_valley = (
        target.log_density(points + rng.uniform(0.05, 0.6, high.shape[1]) * toward) < values
    )
    separate = (~beyond_valley).argsort(axis=1, kind="stable")[:, : count - count // 2]
    return np.concatenate([gather(candidates, surprising), gather(points, separate)], axis=2)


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
    blur = 2 * np.clip(widest[:, None, None] / 2, 2, 1e4) ** rng.random(count)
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


def mirror_images(target: Target, peaks: Peaks, wanted: Mask) -> tuple[Floats, Mask]:
    """The heaviest peaks' images under the target's symmetries, NaN-padded, and overflow.

    Interchangeable terms and signs that do not matter multiply the modes faster than random
    starts can find them.
    """
    orders, signs = target.mirrors()
    top = peaks.point[:, 0]
    images = (top[:, orders] * signs).mT
    offsets = peaks.root[:, 0] @ (images - top[..., None])
    distinct = np.einsum("sdn,sdn->sn", offsets, offsets) > 4
    tried = wanted[:, None] & distinct & (target.log_prior(images) > -np.inf)
    orbits: list[list[Floats]] = [[] for _ in top]
    if tried.any():
        found = target.log_likelihood(
            np.concatenate([top[..., None], images], axis=2), np.insert(tried, 0, wanted, axis=1)
        )
        symmetric = np.abs(found[:, 1:] - found[:, :1]) < _SYMMETRIC
        if symmetric.any():  # an image on the same hill is no new mode
            between = 0.53 * top[..., None] + 0.47 * images
            level = target.log_likelihood(
                between, symmetric & (target.log_prior(between) > -np.inf)
            )
            symmetric &= level < found[:, :1] - 1
        for source in np.flatnonzero(symmetric.any(axis=1)).tolist():
            holds = symmetric[source]
            one = target.take(np.array([source]))
            orbits[source] = _orbit(one, top[source], orders[holds], signs[holds])
    padded = np.full((*top.shape, max(map(len, orbits))), np.nan)
    for source, orbit in enumerate(orbits):
        padded[source, :, : len(orbit)] = np.transpose(orbit)
    return padded[..., :MOST_PEAKS], np.array([len(orbit) > MOST_PEAKS for orbit in orbits])


def _orbit(target: Target, point: Floats, orders: Indices, signs: Floats) -> list[Floats]:
    known = {point.tobytes(): point}
    newest = [point]
    while newest and len(known) <= MOST_PEAKS:
        images = (np.array(newest)[:, orders] * signs).reshape(-1, len(point))
        images = images[target.log_prior(images.T[None])[0] > -np.inf]
        fresh = {key: image for image in images if (key := image.tobytes()) not in known}
        known |= fresh
        newest = list(fresh.values())
    return list(known.values())
