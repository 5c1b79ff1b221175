"""Time a JAX sampler's step, compiled once as a loop over a block of steps."""

import jax
import numpy as np

from benchmarks.runners.chains import Chains, sample_in_blocks

MAX_DRAWS = 40_000


def sample(step, state, cap, *, block, warm_up=0) -> Chains:
    """``step`` maps a state to the next state and its draws, shaped (chains, parameters)."""

    def run_block(state):
        return jax.lax.scan(lambda state, _: step(state), state, length=block)

    compiled = jax.jit(run_block).lower(state).compile()

    def next_block():
        nonlocal state
        state, draws = compiled(state)
        return np.asarray(draws).swapaxes(0, 1)

    for _ in range(warm_up // block):
        next_block()
    return sample_in_blocks(next_block, cap, MAX_DRAWS)
