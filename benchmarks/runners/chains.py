"""What every MCMC peer returns, and the loop that times it."""

import time
from typing import NamedTuple

import numpy as np

MOST_REPEATS, REPEAT_SECONDS = 5, 3


class Chains(NamedTuple):
    draws: np.ndarray  # (chains, steps, parameters)
    seconds: float  # spent on these draws alone
    ready: float  # the monotonic clock once imports, compilation and warm-up were over
    warm_up: float = 0.0  # the seconds of warm-up or burn-in that are charged
    warm_up_draws: int = 0  # and, for an ensemble, the evaluations


def repeats(run, seed):
    """``run(seed)`` several times if it is quick, since a short warm-up is a lottery."""
    runs = []
    while (
        len(runs) < MOST_REPEATS
        and sum(done.warm_up + done.seconds for done in runs) < REPEAT_SECONDS
    ):
        runs.append(run(MOST_REPEATS * seed + len(runs)))
    return runs


def sample_in_blocks(next_block, cap, max_draws) -> Chains:
    """Collect blocks shaped (chains, steps, parameters) until either limit is passed."""
    blocks, draws = [], 0
    ready = time.monotonic()
    while draws < max_draws and (not blocks or time.monotonic() - ready < cap):
        blocks.append(next_block())
        draws += blocks[-1].shape[0] * blocks[-1].shape[1]
    seconds = time.monotonic() - ready
    return Chains(np.concatenate(blocks, axis=1), seconds, ready)
