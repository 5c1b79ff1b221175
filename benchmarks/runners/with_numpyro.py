"""NumPyro's NUTS with a dense mass, started at the published posterior mean."""

from functools import partial

import jax
import jax.numpy as jnp
from numpyro import infer

from benchmarks.runners import jax_chains
from benchmarks.runners.numpyro_models import MODELS

WARM_UP = 400


def sample(folder, data, start, seed, cap):
    """``start`` maps each parameter to its value, in the order wanted for the draws."""
    kernel = infer.NUTS(
        partial(MODELS[folder.lower()], data),
        dense_mass=True,
        # The regulariser assumes unit scales, and slows the narrow posteriors badly.
        regularize_mass_matrix=False,
        init_strategy=infer.init_to_value(values=start),
    )
    state = kernel.init(jax.random.key(seed), WARM_UP, None, (), {})
    constrain = kernel.postprocess_fn((), {})

    # One compiled loop serves both phases: the kernel ends its own warm-up.
    def step(state):
        state = kernel.sample(state, (), {})
        values = constrain(state.z)
        return state, jnp.hstack([values[name] for name in start])[None]

    return jax_chains.sample(step, state, cap, block=100, warm_up=WARM_UP)
