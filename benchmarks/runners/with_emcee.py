"""emcee on any density, and on the fits."""

import time
from itertools import islice

import emcee
import numpy as np

from benchmarks.densities import batched_density, scalar_density
from benchmarks.problem import build
from benchmarks.runners.chains import Chains

MAX_DRAWS = 400_000
BALL = 0.1  # the radius of the starting ball, in posterior sds
MOVES = {"stretch": emcee.moves.StretchMove, "de": emcee.moves.DEMove, "kde": emcee.moves.KDEMove}


def ensembles(log_density, start, seed, moves, vectorize):
    sampler = emcee.EnsembleSampler(
        *start.shape, log_density, moves=MOVES[moves](), vectorize=vectorize
    )
    state = emcee.State(start, random_state=np.random.RandomState(seed).get_state())
    return sampler.sample(state, iterations=None, store=False, skip_initial_state_check=True)


def sample(log_density, start, seed, cap, *, moves, vectorize=True, warm_up=0) -> Chains:
    """Step an ensemble from ``start``, after ``warm_up`` steps that are not timed."""
    states = ensembles(log_density, start, seed, moves, vectorize)
    for _ in range(warm_up):
        next(states)
    steps = []
    ready = time.monotonic()
    for state in islice(states, MAX_DRAWS // len(start)):
        steps.append(state.coords.copy())
        if time.monotonic() - ready > cap:
            break
    seconds = time.monotonic() - ready
    return Chains(np.stack(steps, axis=1), seconds, ready)


def with_burn_in(chains, log_density, centre, seed, cap, *, moves="de", vectorize=True) -> Chains:
    """Charge ``chains`` the least burn-in that works, or ``cap`` seconds if that is less.

    It runs from a ball at ``centre`` until no spread is two standard errors short of the final one.
    DEMove spreads a ball far faster than KDEMove does, so it serves for both.
    """
    walkers, _, size = chains.draws.shape
    spread = chains.draws.std(axis=(0, 1))
    least = (1 - np.sqrt(2 / walkers)) * spread
    ball = np.random.default_rng(seed).normal(centre, BALL * spread, (walkers, size))
    states = ensembles(log_density, ball, seed, moves, vectorize)
    seconds, draws = 0.0, walkers
    while seconds < cap and (ball.std(axis=0) < least).any():
        began = time.monotonic()
        ball = next(states).coords
        seconds, draws = seconds + time.monotonic() - began, draws + walkers
    return chains._replace(ready=chains.ready + seconds, warm_up=seconds, warm_up_draws=draws)


def fit_tuned(key, draws, optimum, seed, cap, walkers, moves):
    log_density = batched_density(build(key))
    chains = sample(log_density, draws[:walkers], seed, cap, moves=moves)
    return [with_burn_in(chains, log_density, optimum, seed, cap)]


def fit_default(key, draws, optimum, seed, cap):
    """One call per walker with the stretch move, and the 32 walkers of emcee's tutorials."""
    start = draws[: max(32, 2 * draws.shape[1] + 2)]
    log_density = scalar_density(build(key))
    defaults = {"moves": "stretch", "vectorize": False}
    chains = sample(log_density, start, seed, cap, **defaults)
    return [with_burn_in(chains, log_density, optimum, seed, cap, **defaults)]
