"""BlackJAX's NUTS with a dense mass: adapting it by itself, or handed the ideal one."""

import time

import blackjax
import jax
import jax.numpy as jnp
from blackjax.adaptation.base import get_filter_adapt_info_fn

from benchmarks.densities import Centred, Whitened
from benchmarks.problem import build
from benchmarks.runners import jax_chains
from benchmarks.runners.chains import repeats


def nuts_step(space, **fixed):
    """A step of (key, state, settings), where the settings are those that are not ``fixed``."""

    def step(carried):
        key, state, settings = carried
        key, step_key = jax.random.split(key)
        nuts = blackjax.nuts(lambda point: space.log_density(point, jnp), **fixed, **settings)
        state, _ = nuts.step(step_key, state)
        return (key, state, settings), state.position[None]

    return step


def block_length(problem):
    # Long blocks hide the cost of a call; short ones keep a slow model near its cap.
    return 10**6 // problem.y.size // 10 + 10


def window_adaptation(log_density, target_accept, dense=True):
    return blackjax.window_adaptation(
        blackjax.nuts,
        log_density,
        is_mass_matrix_diagonal=not dense,
        target_acceptance_rate=target_accept,
        adaptation_info_fn=get_filter_adapt_info_fn(),
    )


def compile_warm_up(space, steps):
    """Window adaptation from the optimum as one program, of a key and the target acceptance."""

    def warm_up(key, target_accept):
        key, warm_up_key = jax.random.split(key)
        adaptation = window_adaptation(lambda point: space.log_density(point, jnp), target_accept)
        (state, settings), _ = adaptation.run(warm_up_key, jnp.zeros(space.centre.size), steps)
        return key, state, settings

    return jax.jit(warm_up).lower(jax.random.key(0), 0.8).compile()


def fit(key, draws, optimum, seed, cap, warm_up, target_accept):
    problem = build(key)
    space = Centred(problem, draws, optimum)
    adapt = compile_warm_up(space, warm_up)
    block = jax_chains.compile_block(nuts_step(space), adapt.out_info, block_length(problem))

    def run(seed):
        stream = jax.random.key(seed)
        began = time.monotonic()
        start = jax.block_until_ready(adapt(stream, target_accept))
        seconds = time.monotonic() - began
        chains = jax_chains.run_blocks(block, start, cap)
        return chains._replace(draws=space.points(chains.draws), warm_up=seconds)

    return repeats(run, seed)


def fit_pretuned(key, draws, optimum, seed, cap, step_size):
    problem = build(key)
    space, size = Whitened(problem, draws), optimum.size
    step = nuts_step(space, step_size=step_size, inverse_mass_matrix=jnp.ones(size))
    first = jax.jit(lambda point: blackjax.nuts.init(point, lambda p: space.log_density(p, jnp)))
    start = jax.random.key(seed), first(jnp.zeros(size)), {}
    chains = jax_chains.sample(step, start, cap, block=block_length(problem))
    return [chains._replace(draws=space.points(chains.draws))]
