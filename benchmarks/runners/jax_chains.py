"""Time a JAX sampler's step, compiled once as a loop over a block of steps."""

import jax
import numpy as np

from benchmarks.runners.chains import Chains, sample_in_blocks

MAX_DRAWS = 40_000


def compile_block(step, state, block):
    """``step`` maps a state to the next state and its draws, shaped (chains, parameters)."""

    def run_block(state):
        return jax.lax.scan(lambda state, _: step(state), state, length=block)

    return jax.jit(run_block).lower(state).compile()


def sample(step, state, cap, *, block, warm_up=0) -> Chains:
    return run_blocks(compile_block(step, state, block), state, cap, skipped=warm_up // block)


def run_blocks(compiled, state, cap, skipped=0) -> Chains:
    def next_block():
        nonlocal state
        state, draws = compiled(state)
        return np.asarray(draws).swapaxes(0, 1)

    for _ in range(skipped):
        next_block()
    return sample_in_blocks(next_block, cap, MAX_DRAWS)
