"""nutpie on a PyMC model compiled by Numba, so that no step passes through Python."""

import time

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from benchmarks.fit_problems import PROBLEMS
from benchmarks.runners.chains import Chains
from benchmarks.runners.fit_densities import Whitened

MAX_DRAWS = 1_000_000
WARM_UP = 200


def compile_model(space):
    with pm.Model() as model:
        position = pm.Flat("position", shape=space.centre.size)
        pm.Potential("density", space.log_density(position, pt))
    return nutpie.compile_pymc_model(model, backend="numba", jitter_rvs=set())


def sample(compiled, space, seed, cap, target_accept) -> Chains:
    sampler = nutpie.sample(
        compiled,
        draws=MAX_DRAWS,
        tune=WARM_UP,
        chains=1,
        cores=1,
        seed=seed,
        target_accept=target_accept,
        progress_bar=False,
        blocking=False,
    )
    began = time.monotonic()
    try:
        trace = sampler.wait(timeout=cap)
        elapsed = time.monotonic() - began
    except TimeoutError:
        elapsed = time.monotonic() - began
        trace = sampler.abort()
    if "posterior" not in trace or not trace.posterior.sizes["draw"]:
        raise TimeoutError("the cap ended the run during its warm-up")
    # nutpie has no clock for its warm-up, so share the time by the count of gradients.
    kept, warm_up = (
        float(stats.n_steps.sum()) for stats in (trace.sample_stats, trace.warmup_sample_stats)
    )
    seconds = elapsed * kept / (kept + warm_up)
    draws = space.parameters(np.asarray(trace.posterior.position))
    return Chains(draws, seconds, began + elapsed - seconds)


def fit(name, draws, seed, cap, target_accept):
    space = Whitened(PROBLEMS[name](), draws)
    return sample(compile_model(space), space, seed, cap, target_accept)
