"""The right answer to a ``FitProblem``, by importance sampling that involves no contestant."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from benchmarks.runners.fit_densities import batched_density, bounds
from validation.truth import Truth, from_weights, normalise

PRIOR_SHARE = 0.1  # of the proposal, which keeps every weight bounded
START_DRAWS = 2000


@dataclass(frozen=True)
class Reference:
    truth: Truth
    draws: np.ndarray  # equal-weight, to start the peers from
    optimum: np.ndarray


def laplace(problem):
    """The least-squares optimum nearest to the parameters that made the data, and its spread."""
    fit = optimize.least_squares(
        lambda point: (problem.model(problem.x, *point) - problem.y) / problem.errors,
        list(problem.truth.values()),
        bounds=bounds(problem),
    )
    return fit.x, np.linalg.inv(fit.jac.T @ fit.jac)


def weighted_sample(problem, mean, covariance, size, rng):
    low, high = bounds(problem)
    core = stats.multivariate_t(mean, covariance, df=max(4, mean.size), seed=rng)
    from_prior = round(PRIOR_SHARE * size)
    uniform = rng.uniform(low, high, (from_prior, mean.size))
    points = np.vstack([core.rvs(size - from_prior), uniform])
    log_proposal = np.logaddexp(
        np.log(1 - PRIOR_SHARE) + core.logpdf(points),
        np.log(PRIOR_SHARE) - np.log(high - low).sum(),
    )
    weights, _ = normalise(batched_density(problem)(points) - log_proposal)
    return points, weights


def find_reference(problem) -> Reference:
    rng = np.random.default_rng(0)
    # Little data make a cheap model and a posterior far from normal: both ask for more draws.
    size = int(np.clip(30_000_000 // problem.y.size, 4000, 1_000_000))
    optimum, covariance = laplace(problem)
    points, weights = weighted_sample(problem, optimum, covariance, size, rng)
    if 1 / (weights @ weights) < 0.2 * size:
        moments = weights @ points, np.cov(points.T, aweights=weights)
        points, weights = weighted_sample(problem, *moments, size, rng)
    ess = 1 / (weights @ weights)
    marginals = {
        name: from_weights(values, weights, ess)
        for name, values in zip(problem.priors, points.T, strict=True)
    }
    return Reference(Truth(marginals), rng.choice(points, START_DRAWS, p=weights), optimum)
