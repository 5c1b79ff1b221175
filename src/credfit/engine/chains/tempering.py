"""Carry particles from the prior to the posterior, to learn where the chains belong."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import effective_count, normalised, resample
from credfit.engine.chains.moves import accepted, differential_offers, retuned
from credfit.engine.monitor import Monitor
from credfit.engine.proposals.proposal import Broad
from credfit.engine.target import Target

_MOST_STAGES = 400
_SURVIVING_SHARE = 0.5  # effective, after each rise in the likelihood's power


def temper(
    target: Target, broad: Broad, rng: np.random.Generator, monitor: Monitor
) -> Floats | None:
    """Particles (1, coordinates, count) for one source; None if the prior yields too few.

    Their spread is a guide and no more: this can lose a mode, and its evidence is poor.
    """
    dimension = target.dimension
    count = max(1000, 30 * dimension) if target.batched else max(120, 16 * dimension)

    def evaluate(points: Floats) -> Floats:
        """Rows: the log of the starting density, and of the posterior's ratio to it."""
        log_prior = target.log_prior(points)
        start = broad.log_density(target, points, log_prior)
        log_density = target.log_density(points, log_prior)
        return np.fmax(np.concatenate([start, log_density - start]), -np.inf)

    monitor.stage("tempering")
    points, levels = np.empty((1, dimension, 0)), np.empty((2, 0))
    for doubling in range(10 if target.batched else 5):
        drawn = broad.draw(target, rng, count << doubling)
        found = evaluate(drawn)
        points = np.concatenate([points, drawn[..., found[1] > -np.inf]], axis=2)
        levels = np.concatenate([levels, found[:, found[1] > -np.inf]], axis=1)
        if levels.shape[1] >= count / 2:
            break
    if levels.shape[1] < 2 * dimension + 4:
        return None
    power, scale = 0.0, 1.0
    for _ in range(_MOST_STAGES):
        rise = _next_rise(levels[1], 1 - power)
        power += rise
        survivors = resample(normalised(rise * levels[1]), count, rng)
        points, levels = points[..., survivors], levels[:, survivors]
        moved = 0.0
        for _ in range(10 + 4 * dimension):
            offers = differential_offers(points, points, scale, rng)
            found = evaluate(offers)
            taken = accepted((found - levels).T @ (1, power), rng)
            points, levels = np.where(taken, offers, points), np.where(taken, found, levels)
            scale = min(3.0, retuned(scale, taken, 0.25))
            moved += taken.mean()
            if moved > 1.5 + dimension / 2:
                break
        if power > 1 - 1e-12:
            break
    return points


def _next_rise(log_ratio: Floats, remaining: float) -> float:
    """The largest rise in power, on a geometric grid, that leaves enough particles."""
    spread = np.max(log_ratio) - np.median(log_ratio)
    rises = np.minimum(remaining, 2 ** np.arange(-3, 10, 0.5) / max(spread, 1e-3))
    counts = effective_count(normalised(rises[:, None] * log_ratio))
    return float(
        rises[max(0, int(np.count_nonzero(counts >= _SURVIVING_SHARE * len(log_ratio))) - 1)]
    )
