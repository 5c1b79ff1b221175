"""Peers that fit a survey a source at a time. Each gets the optimum and the posterior's scale."""

import time

import numpy as np

from benchmarks.densities import Centred, from_logits, scalar_density
from benchmarks.noises import Gaussian
from benchmarks.problem import FitProblem
from benchmarks.runners.chains import Chains
from validation.surveys import PRIORS, WAVELENGTHS, dust

NUTS_DRAWS = 3000
WALKERS = 32  # as in emcee's tutorials


def _problems(survey):
    pairs = zip(survey.y, survey.errors, strict=True)
    return [FitProblem(dust, WAVELENGTHS, y, Gaussian(errors), PRIORS, {}) for y, errors in pairs]


def emcee(survey, draws, optima, cap):
    from benchmarks.runners.with_emcee import sample, with_burn_in

    defaults, runs = {"moves": "stretch", "vectorize": False}, []
    for seed, problem in enumerate(_problems(survey)):
        density = scalar_density(problem)
        chains = sample(density, draws[seed][:WALKERS], seed, cap, **defaults)
        runs.append(with_burn_in(chains, density, optima[seed], seed, cap, **defaults))
    return runs


def _nuts_programs(problem, warm_up, target_accept, dense):
    """Adaptation and sampling, as functions of a source's data, so that each compiles once."""
    import blackjax
    import jax
    import jax.numpy as jnp

    from benchmarks.runners.with_blackjax import window_adaptation

    def density_of(y, weights, centre, scale):
        def log_density(position):
            point, log_jacobian = from_logits(problem, centre + scale * position, jnp)
            residuals = (dust(WAVELENGTHS, *point, xp=jnp) - y) * weights
            return log_jacobian - 0.5 * (residuals * residuals).sum()

        return log_density

    def adapt(seed, source):
        adaptation = window_adaptation(density_of(*source), target_accept, dense)
        return tuple(adaptation.run(jax.random.key(2 * seed), jnp.zeros(len(PRIORS)), warm_up)[0])

    def sample(seed, source, adapted):
        state, settings = adapted
        nuts = blackjax.nuts(density_of(*source), **settings)

        def step(state, key):
            state, _ = nuts.step(key, state)
            return state, state.position

        keys = jax.random.split(jax.random.key(2 * seed + 1), NUTS_DRAWS)
        return jax.lax.scan(step, state, keys)[1]

    return adapt, sample


def nuts(survey, draws, optima, warm_up, target_accept, dense=True, vmapped=False):
    """With ``vmapped``, all sources run as one program, and share its time equally."""
    import jax

    spaces = [Centred(*each) for each in zip(_problems(survey), draws, optima, strict=True)]
    centres, scales = (
        np.array([getattr(s, name) for s in spaces]) for name in ("centre", "factor")
    )
    everything = np.arange(len(survey)), (survey.y, 1 / survey.errors, centres, scales)
    programs = _nuts_programs(spaces[0].problem, warm_up, target_accept, dense)
    if vmapped:
        programs, jobs = map(jax.vmap, programs), [everything]
    else:
        jobs = [jax.tree.map(lambda a, i=i: a[i], everything) for i in range(len(survey))]
    adapt, sample = map(jax.jit, programs)
    adapt = adapt.lower(*jobs[0]).compile()
    sample = sample.lower(*jobs[0], adapt.out_info).compile()
    runs = []
    for job in jobs:
        began = time.monotonic()
        adapted = jax.block_until_ready(adapt(*job))
        ready = time.monotonic()
        positions = np.asarray(sample(*job, adapted)).reshape(-1, 1, NUTS_DRAWS, len(PRIORS))
        seconds, warming = np.array([time.monotonic() - ready, ready - began]) / len(positions)
        runs += [Chains(each, seconds, ready, warming) for each in positions]
    return [run._replace(draws=s.points(run.draws)) for run, s in zip(runs, spaces, strict=True)]
