"""BlackJAX's NUTS, with the ideal dense mass and a tuned step size."""

import blackjax
import jax
import jax.numpy as jnp

from benchmarks.fit_problems import PROBLEMS
from benchmarks.runners import jax_chains
from benchmarks.runners.fit_densities import Whitened


def fit(name, draws, seed, cap, step_size):
    problem = PROBLEMS[name]()
    space = Whitened(problem, draws)
    size = draws.shape[1]
    nuts = blackjax.nuts(lambda point: space.log_density(point, jnp), step_size, jnp.ones(size))

    def step(carried):
        key, state = carried
        key, step_key = jax.random.split(key)
        state, _ = nuts.step(step_key, state)
        return (key, state), state.position[None]

    start = jax.random.key(seed), jax.jit(nuts.init)(jnp.zeros(size))
    # Long blocks hide the cost of a call; short ones keep a slow model near its cap.
    chains = jax_chains.sample(step, start, cap, block=10**6 // problem.y.size // 10 + 10)
    return chains._replace(draws=space.parameters(chains.draws))
