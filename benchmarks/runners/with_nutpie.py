"""nutpie on a PyMC model compiled by Numba, so that no step passes through Python."""

import time
from types import SimpleNamespace

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from benchmarks.densities import Centred
from benchmarks.problem import build
from benchmarks.runners.chains import Chains, repeats

MAX_DRAWS = 1_000_000
# PyTensor, with the two functions of NumPy's that the models use and it lacks.
LIBRARY = SimpleNamespace(
    **vars(pt) | {"hstack": pt.stack, "sinc": lambda x: pt.sin(np.pi * x) / (np.pi * x)}
)


def compile_model(space):
    with pm.Model() as model:
        position = pm.Flat("position", shape=space.centre.size)
        pm.Potential("density", space.log_density(position, LIBRARY))
    return nutpie.compile_pymc_model(model, backend="numba", jitter_rvs=set())


def sample(compiled, space, seed, cap, warm_up, target_accept, low_rank) -> Chains:
    def launch(draws, **options):
        return nutpie.sample(
            compiled,
            draws=draws,
            tune=warm_up,
            chains=1,
            cores=1,
            seed=seed,
            target_accept=target_accept,
            low_rank_modified_mass_matrix=low_rank,
            progress_bar=False,
            blocking=False,
            **options,
        )

    # nutpie has no clock for its warm-up, so time the same one by itself first.
    sampler = launch(1, return_raw_trace=True)
    began = time.monotonic()
    sampler.wait()
    tuning = time.monotonic() - began

    sampler = launch(MAX_DRAWS)
    began = time.monotonic()
    try:
        trace = sampler.wait(timeout=2 * tuning + cap)
        elapsed = time.monotonic() - began
    except TimeoutError:
        elapsed = time.monotonic() - began
        trace = sampler.abort()
    if "posterior" not in trace or not trace.posterior.sizes["draw"]:
        raise TimeoutError("the cap ended the run during its warm-up")
    draws = space.points(np.asarray(trace.posterior.position))
    return Chains(draws, elapsed - tuning, began + tuning, tuning)


def fit(key, draws, optimum, seed, cap, **settings):
    space = Centred(build(key), draws, optimum)
    compiled = compile_model(space)
    return repeats(lambda seed: sample(compiled, space, seed, cap, **settings), seed)
