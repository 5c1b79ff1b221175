"""emcee on the NumPy log likelihood that credfit gets, with priors far cheaper than SciPy's."""

import numpy as np

from benchmarks.runners import with_emcee
from validation.problems import PROBLEMS

# Log densities up to a constant, of the standardised value and the distribution's shapes.
KERNELS = {
    "norm": lambda z: -0.5 * z * z,
    "halfnorm": lambda z: -0.5 * z * z,
    "truncnorm": lambda z, low, high: -0.5 * z * z,
    "halfcauchy": lambda z: -np.log1p(z * z),
    "lognorm": lambda z, shape: -np.log(z) - 0.5 * (np.log(z) / shape) ** 2,
    "gamma": lambda z, shape: (shape - 1) * np.log(z) - z,
}


def fast_log_prior(prior):
    """The log density of a frozen SciPy distribution inside its support, up to a constant."""
    kernel, count = KERNELS[prior.dist.name], prior.dist.numargs
    shapes = prior.args[:count]
    placement = dict(zip(("loc", "scale"), prior.args[count:], strict=False)) | prior.kwds
    loc, scale = placement.get("loc", 0), placement.get("scale", 1)
    return lambda values: kernel((values - loc) / scale, *shapes)


def batched_density(problem):
    priors = list(problem.scalar_priors.values())
    low, high = np.transpose([p if isinstance(p, tuple) else p.support() for p in priors])
    terms = [
        (fast_log_prior(prior), [index for index, other in enumerate(priors) if other is prior])
        for prior in dict.fromkeys(priors)
        if not isinstance(prior, tuple)
    ]

    def log_density(points):
        values = np.full(len(points), -np.inf)
        inside = ((points > low) & (points < high)).all(axis=1)
        points = points[inside]
        log_prior = sum(term(points[:, columns]).sum(axis=1) for term, columns in terms)
        values[inside] = problem.log_likelihood_at(points) + log_prior
        return values

    return log_density


def sample(name, centre, spread, seed, cap, walkers, moves, warm_up):
    """Sample after a long burn-in off the clock, and charge the least one that works."""
    log_density = batched_density(PROBLEMS[name])
    ball = np.random.default_rng(seed).normal(centre, 0.01 * spread, (walkers, centre.size))
    spread_out = with_emcee.sample(log_density, ball, seed, 0, moves="de", warm_up=warm_up)
    chains = with_emcee.sample(log_density, spread_out.draws[:, -1], seed + 1000, cap, moves=moves)
    return with_emcee.with_burn_in(chains, log_density, centre, seed, cap)
