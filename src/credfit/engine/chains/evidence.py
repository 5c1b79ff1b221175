"""The evidence, by bridge sampling between the chains and their own proposals."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import log_sum

_BLOCKS = 32  # at least; each a stretch of one chain


def bridge(offered: Floats, visited: Floats, efficiency: Floats) -> tuple[Floats, Floats]:
    """ln Z and its standard error for each source (Meng & Wong 1996).

    ``offered`` and ``visited`` are the log weights (sources, chains, steps) of each chain's
    independent offers and of its states. ``efficiency`` is what a state is worth, relative
    to an offer. A chain's states are made of its offers, so the error comes from blocks that
    hold both; treating them as independent would understate it.
    """
    sources, chains, _ = visited.shape
    flat = offered.reshape(sources, -1)
    log_evidence = log_sum(flat) - np.log(flat.shape[1])
    log_evidence = np.where(np.isfinite(log_evidence), log_evidence, visited.mean(axis=(1, 2)))
    balance = (efficiency * visited.shape[2] / offered.shape[2])[:, None, None]
    offered, visited = (
        np.exp((part - log_evidence[:, None, None]).clip(-200, 200)) for part in (offered, visited)
    )
    ratio = np.ones((sources, 1, 1))
    for _ in range(100):
        upper, lower = offered / (balance * offered + ratio), 1 / (balance * visited + ratio)
        means = upper.mean(axis=(1, 2), keepdims=True), lower.mean(axis=(1, 2), keepdims=True)
        previous, ratio = ratio, means[0] / means[1]
        if not (np.abs(ratio / previous - 1) > 1e-3).any():
            break
    pieces = -(-_BLOCKS // chains)
    influence = _block_means(upper / means[0], pieces) - _block_means(lower / means[1], pieces)
    error = influence.std(axis=1, ddof=1) / np.sqrt(influence.shape[1])
    return log_evidence + np.log(ratio[:, 0, 0]), error


def _block_means(values: Floats, pieces: int) -> Floats:
    edges = np.arange(pieces + 1) * values.shape[2] // pieces
    means: Floats = np.add.reduceat(values, edges[:-1], axis=2) / np.diff(edges)
    return means.reshape(len(values), -1)
