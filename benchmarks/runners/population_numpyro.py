"""NumPyro's NUTS on a population, with its warm-up timed apart from its sampling."""

import time

import jax

from benchmarks.runners import jax_chains
from validation.population_numpyro import nuts
from validation.population_truth import moments
from validation.surveys import warm_dust_is_steeper

BLOCK = 25


def sample(sources, centred, warm_up, target_accept, seed, cap):
    step, state = nuts(warm_dust_is_steeper(sources), centred, warm_up, target_accept, seed)
    block = jax_chains.compile_block(step, state, BLOCK)
    began = time.monotonic()
    for _ in range(warm_up // BLOCK):
        state, _ = jax.block_until_ready(block(state))
    seconds = time.monotonic() - began
    chains = jax_chains.run_blocks(block, state, cap)
    return chains._replace(draws=moments(chains.draws), warm_up=seconds)
