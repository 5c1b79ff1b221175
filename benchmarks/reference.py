"""The right answer to a ``FitProblem``, by importance sampling that involves no contestant.

All of it works on the logits of the coordinates, where the posterior has no edge.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats
from scipy.cluster.vq import kmeans2

from benchmarks.densities import batched_density, from_logits, logits
from benchmarks.problem import build
from validation.truth import Truth, from_weights, normalise

START_DRAWS = 2000
NEWTON_STEPS, DIFFERENCE = 20, 0.02  # the latter in sds
PILOT_DRAWS, NORMAL_DRAWS = 200, 200_000
MOST_ROUNDS, CLUSTERS, GOOD_EFFICIENCY = 3, 10, 0.5
PRIOR_SHARE = 0.05  # of the proposal, which keeps every weight bounded


@dataclass(frozen=True)
class Reference:
    """In the problem's coordinates."""

    truth: Truth
    draws: np.ndarray  # equal-weight, to start the peers from
    optimum: np.ndarray


def laplace(log_density, centre):
    """The peak nearest to ``centre``, and a factor that maps standard normals onto its shape."""
    size = centre.size
    first, second = np.triu_indices(size)
    offsets = DIFFERENCE * (np.eye(size)[first] + np.eye(size)[second])
    factor = 1e-2 * np.eye(size)
    for _ in range(NEWTON_STEPS):
        above, below = (log_density(centre + sign * offsets @ factor) for sign in (1, -1))
        bends = np.zeros((size, size))
        bends[first, second] = (2 * log_density(centre[None]) - above - below) / DIFFERENCE**2
        if not np.isfinite(bends).all():  # against a constraint
            break
        own = bends.diagonal() / 4
        curvatures, axes = np.linalg.eigh((bends - own - own[:, None]) / 2, UPLO="U")
        root = (axes / np.sqrt(np.abs(curvatures))).T
        step = root @ (above - below)[first == second] / (4 * DIFFERENCE)
        factor = root @ factor
        trials = centre + np.outer([1, 0.5, 0.2, 0.05, 0], step @ factor)
        centre = trials[log_density(trials).argmax()]
        if step @ step < 1e-4:
            break
    return centre, factor


def weighted_sample(log_density, shapes, size, rng):
    """Points, and their log densities in the posterior and in the proposal.

    That is Student-t distributions, each a (share, mean, covariance), and the prior.
    """
    dimensions = shapes[0][1].size
    from_prior = round(PRIOR_SHARE * size)
    parts = [
        (math.ceil(share * size), stats.multivariate_t(*moments, df=max(4, dimensions), seed=rng))
        for share, *moments in shapes
    ]
    drawn = [part.rvs(count).reshape(count, dimensions) for count, part in parts]
    points = np.vstack([*drawn, rng.logistic(size=(from_prior, dimensions))])
    terms = [np.log(count) + part.logpdf(points) for count, part in parts]
    terms.append(np.log(from_prior) + stats.logistic.logpdf(points).sum(axis=1))
    return points, log_density(points), special.logsumexp(terms, axis=0)


def shapes_of(points, log_weights, rng):
    """The whole sample's shape and, to follow a curved ridge, those of its clusters."""
    size = points.shape[1]
    weights, _ = normalise(log_weights)
    while 1 / (weights @ weights) < 20 * size:  # a few draws give no covariance
        log_weights = log_weights / 2
        weights, _ = normalise(log_weights)
    mean, covariance = weights @ points, np.atleast_2d(np.cov(points.T, aweights=weights))
    clusters = int(min(CLUSTERS, 1 / (weights @ weights) / size**2 / 4))
    if clusters < 2:
        return [(1, mean, covariance)]
    draws = rng.choice(points, 5000, p=weights)
    _, labels = kmeans2(draws, clusters, minit="++", rng=rng)
    groups = [draws[labels == label] for label in np.unique(labels)]
    shapes = [(0.2, mean, covariance)]
    for group in filter(lambda group: len(group) > 1, groups):
        share = 0.4 * len(group) / len(draws) + 0.4 / len(groups)
        shapes.append((share, group.mean(axis=0), 1.2 * np.cov(group.T) + 1e-3 * covariance))
    return shapes


def posterior_sample(log_density, centre, factor, size, rng):
    """Points, their weights, and the most that they are worth in independent draws."""
    normals = rng.standard_normal((PILOT_DRAWS, centre.size))
    weights, _ = normalise(log_density(centre + normals @ factor) + 0.5 * (normals**2).sum(axis=1))
    # Weights of this variance about one can move no mean by more than its root, in sds.
    worth = 1 / (np.var(PILOT_DRAWS * weights) + 1 / NORMAL_DRAWS)
    if worth > size:
        points = centre + rng.standard_normal((NORMAL_DRAWS, centre.size)) @ factor
        return points, np.full(NORMAL_DRAWS, 1 / NORMAL_DRAWS), worth
    shapes = [(1, centre, factor.T @ factor)]
    power = max(0.5, 1 - 2 / centre.size)  # under one, so that the tails are covered
    for _ in range(MOST_ROUNDS):
        points, posterior, proposal = weighted_sample(log_density, shapes, max(size // 5, 500), rng)
        if 1 / np.sum(normalise(posterior - proposal)[0] ** 2) > GOOD_EFFICIENCY * len(points):
            break
        shapes = shapes_of(points, power * posterior - proposal, rng)
    points, posterior, proposal = weighted_sample(log_density, shapes, size, rng)
    return points, normalise(posterior - proposal)[0], math.inf


def marginal(values, weights, most_worth):
    """Its ESS is that of the mean or of the variance, whichever the weights leave less sure."""
    offsets = values - weights @ values
    errors = offsets, offsets**2 - weights @ offsets**2
    worths = [weights @ error**2 / np.sum((weights * error) ** 2) for error in errors]
    return from_weights(values, weights, min(*worths, most_worth))


@np.errstate(all="ignore")
def find_reference(problem) -> Reference:
    rng, in_box = np.random.default_rng(0), batched_density(problem)

    def log_density(unbounded):
        points, log_jacobian = from_logits(problem, unbounded)
        return in_box(points) + log_jacobian

    start = logits(problem, problem.coordinates(list(problem.truth.values())))
    centre, factor = laplace(log_density, start)
    # Little data make a cheap model and a posterior far from normal: both ask for more draws.
    size = int(np.clip(20_000_000 // problem.y.size, 2000, 100_000 if problem.batches else 4000))
    unbounded, weights, worth = posterior_sample(log_density, centre, factor, size, rng)
    points, _ = from_logits(problem, unbounded)
    marginals = {
        name: marginal(values, weights, worth)
        for name, values in zip(problem.ranges, points.T, strict=True)
    }
    draws = rng.choice(points, START_DRAWS, p=weights)
    return Reference(Truth(marginals), draws, from_logits(problem, centre)[0])


@cache
def reference(key) -> Reference:
    return find_reference(build(key))
