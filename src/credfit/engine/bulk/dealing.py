"""Turn weighted, independent offers into chains of equal weight."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats

CHAINS = 4
_DRAWS_PER_ESS = 2


class Deal(NamedTuple):
    chains: Floats  # (sources, coordinates, chains, steps)
    worth: Floats  # (sources,): the least ESS of a mean, by the offers' multiplicities


def steps_for(ess: int) -> int:
    """The length of each chain, the same for all the sources of a catalogue."""
    return 2 * -(-_DRAWS_PER_ESS * ess // (2 * CHAINS))


def deal(points: Floats, weights: Floats, steps: int, rng: np.random.Generator) -> Deal:
    """Take the offers in a random order, each as often as its weight says.

    Copies stay side by side, so the chains' own autocorrelation shows what they are worth
    (the importance Markov chain of Andral et al. 2024).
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
    squares = np.square(draws - draws.mean(axis=2, keepdims=True))
    shared = squares @ copies.repeat(copies).reshape(sources, total, 1).astype(float)
    worth = (total * squares.sum(axis=2) / shared[..., 0]).min(axis=1)
    return Deal(draws.reshape(sources, dimension, CHAINS, steps), worth)
