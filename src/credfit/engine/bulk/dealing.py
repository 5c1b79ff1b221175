"""Turn weighted, independent offers into chains of equal weight."""

import numpy as np

from credfit.arrays import Floats

CHAINS = 4
_DRAWS_PER_ESS = 2


def steps_for(ess: int) -> int:
    """The length of each chain, the same for all the sources of a catalogue."""
    return 2 * -(-_DRAWS_PER_ESS * ess // (2 * CHAINS))


def deal(points: Floats, weights: Floats, steps: int, rng: np.random.Generator) -> Floats:
    """Take the offers in a random order, each as often as its weight says.

    Copies stay side by side, so the chains' own autocorrelation shows what they are worth
    (the importance Markov chain of Andral et al. 2024). The result is (sources, coordinates,
    chains, steps).
    """
    sources, dimension, count = points.shape
    total = CHAINS * steps
    # One shuffle serves all, since each source enters it at a place of its own.
    order = rng.permutation(count)
    order = np.lib.stride_tricks.sliding_window_view(np.tile(order, 2), count)
    order = order[rng.integers(count, size=sources)] + count * np.arange(sources)[:, None]
    edges = weights.take(order).cumsum(axis=1)
    edges = edges * (total / edges[:, -1:]) + rng.uniform(1e-9, 1 - 1e-9, (sources, 1))
    copies = np.diff(edges.astype(np.intp), axis=1, prepend=0).ravel()
    taken = order.ravel().repeat(copies).reshape(sources, total)
    taken += (dimension - 1) * count * np.arange(sources)[:, None]
    draws = points.take(taken[:, None] + count * np.arange(dimension)[:, None])
    return draws.reshape(sources, dimension, CHAINS, steps)


def least_worth(points: Floats, weights: Floats) -> Floats:
    """How many independent draws the offers are worth for the worst mean or variance."""
    once, twice = weights[..., None], (weights * weights)[..., None]
    squares = points - points @ once
    squares *= squares
    variance = squares @ once
    squares /= variance
    worth = 1 / (squares @ twice)
    squares -= 1
    squares *= squares
    least: Floats = np.minimum(worth, (squares @ once) / (squares @ twice)).min(axis=(1, 2))
    return np.nan_to_num(least)
