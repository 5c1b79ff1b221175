"""emcee on any density, and on the fits."""

import time

import emcee
import numpy as np

from benchmarks.fit_problems import PROBLEMS
from benchmarks.runners.chains import Chains
from benchmarks.runners.fit_densities import batched_density, scalar_density

MAX_DRAWS = 400_000
MOVES = {"stretch": emcee.moves.StretchMove, "de": emcee.moves.DEMove, "kde": emcee.moves.KDEMove}


def sample(log_density, start, seed, cap, *, moves, vectorize=True, warm_up=0) -> Chains:
    """Step an ensemble from ``start``, after ``warm_up`` steps that are not timed."""
    sampler = emcee.EnsembleSampler(
        *start.shape, log_density, moves=MOVES[moves](), vectorize=vectorize
    )
    state = emcee.State(start, random_state=np.random.RandomState(seed).get_state())
    iterations = warm_up + MAX_DRAWS // len(start)
    states = sampler.sample(
        state, iterations=iterations, store=False, skip_initial_state_check=True
    )
    for _ in range(warm_up):
        next(states)
    steps = []
    ready = time.monotonic()
    for state in states:
        steps.append(state.coords.copy())
        if time.monotonic() - ready > cap:
            break
    seconds = time.monotonic() - ready
    return Chains(np.stack(steps, axis=1), seconds, ready)


def fit_tuned(name, draws, seed, cap, walkers, moves):
    return sample(batched_density(PROBLEMS[name]()), draws[:walkers], seed, cap, moves=moves)


def fit_default(name, draws, seed, cap):
    """One call per walker with the stretch move, and the 32 walkers of emcee's tutorials."""
    start = draws[: max(32, 2 * draws.shape[1] + 2)]
    log_density = scalar_density(PROBLEMS[name]())
    return sample(log_density, start, seed, cap, moves="stretch", vectorize=False)


def unbatched(name, draws, seed, cap, walkers, moves):
    from benchmarks.unbatched_problems import PROBLEMS  # loads SciPy's integrators

    return sample(batched_density(PROBLEMS[name]().fast), draws[:walkers], seed, cap, moves=moves)
