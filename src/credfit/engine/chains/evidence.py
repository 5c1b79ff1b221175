"""The evidence, by bridge sampling between the chains and their own proposals."""

import math

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import log_sum

_BLOCKS = 32  # at least; each a stretch of one chain
_UNSEEN_WASTE = 5  # offers


def bridge(offered: Floats, visited: Floats, efficiency: float) -> tuple[float, float]:
    """ln Z and its standard error (Meng & Wong 1996).

    ``offered`` and ``visited`` are the log weights (chains, steps) of each chain's independent
    offers and of its states. ``efficiency`` is what a state is worth, relative to an offer. A
    chain's states are made of its offers, so the error comes from blocks that hold both;
    treating them as independent would understate it.
    """
    log_evidence = log_sum(offered.ravel()) - math.log(offered.size)
    if not math.isfinite(log_evidence):
        log_evidence = visited.mean()
    balance = efficiency * visited.size / offered.size
    offered, visited = (
        np.exp((part - log_evidence).clip(-200, 200)) for part in (offered, visited)
    )
    ratio = np.float64(1)
    for _ in range(100):
        upper, lower = offered / (balance * offered + ratio), 1 / (balance * visited + ratio)
        means = upper.sum() / upper.size, lower.sum() / lower.size
        previous, ratio = ratio, means[0] / means[1]
        if not abs(ratio / previous - 1) > 1e-3:
            break
    pieces = -(-_BLOCKS // len(visited))
    influence = _block_means(upper, pieces) / means[0] - _block_means(lower, pieces) / means[1]
    # The few wasted offers rule this variance, and a run that had too few would understate it.
    error = np.sqrt(influence.var() / (influence.size - 1) + _UNSEEN_WASTE / offered.size**2)
    return float(log_evidence + np.log(ratio)), float(error)


def _block_means(values: Floats, pieces: int) -> Floats:
    edges = np.arange(pieces + 1) * values.shape[1] // pieces
    means: Floats = np.add.reduceat(values, edges[:-1], axis=1) / (edges[1:] - edges[:-1])
    return means
