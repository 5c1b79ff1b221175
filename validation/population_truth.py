"""A population of T and beta under ``cf.fit_population``'s default hyperpriors, without MCMC.

Each parameter's probit within its range is normal. Hyperparameters on that scale are arrays
(..., 5): two means, two sds and the correlation.
"""

import numpy as np
from scipy import optimize, special

from validation.importance import importance_sample
from validation.survey_truth import over_flux
from validation.surveys import HIGH, LOW
from validation.truth import Truth, from_weights, normalise

POPULATION = ["T", "beta"]
NAMES = ["mean_T", "mean_beta", "sd_T", "sd_beta", "corr_T_beta"]
NODES, WEIGHTS = special.roots_hermitenorm(40)
WEIGHTS /= WEIGHTS.sum()


def to_probits(values):
    """Of T and beta, along the last axis."""
    return special.ndtri((values - LOW[1:]) / (HIGH - LOW)[1:])


def from_probits(probits):
    return LOW[1:] + (HIGH - LOW)[1:] * special.ndtr(probits)


def members(hyper, first, second):
    """T and beta along the last axis, from two standard normals."""
    mean, sd, correlation = hyper[..., :2], hyper[..., 2:4], hyper[..., 4]
    mixed = correlation * first + np.sqrt(1 - correlation**2) * second
    return from_probits(mean + sd * np.stack(np.broadcast_arrays(first, mixed), axis=-1))


def moments(hyper):
    """The population's moments in T and beta themselves, in the order of ``NAMES``."""
    if hyper.ndim > 1:
        return np.array([moments(each) for each in hyper])
    values = members(hyper, NODES[:, None], NODES).reshape(-1, 2)
    weights = np.outer(WEIGHTS, WEIGHTS).ravel()
    covariance = np.cov(values.T, aweights=weights, ddof=0)
    sd = np.sqrt(covariance.diagonal())
    return np.array([*weights @ values, *sd, covariance[0, 1] / sd.prod()])


def with_moments(wanted, correlation):
    """The hyperparameters that have these two means and two sds."""

    def hyper(free):
        return np.array([*free[:2], *np.exp(free[2:]), correlation])

    start = [*to_probits(wanted[:2]), *np.log(3 * wanted[2:] / (HIGH - LOW)[1:])]
    found = optimize.root(lambda free: np.log(moments(hyper(free))[:4] / wanted), start)
    assert abs(found.fun).max() < 1e-6, found.message
    return hyper(found.x)


def of_the_truths(survey):
    """The sample's own moments on the probit scale."""
    probits = to_probits(survey.truth[:, 1:])
    return np.array([*probits.mean(axis=0), *probits.std(axis=0), np.corrcoef(probits.T)[0, 1]])


def hyper_truth(survey):
    """The posterior of ``NAMES``, for a population that is resolved by a grid around its truths.

    Every source is integrated out on that grid, and the five that remain are importance sampled.
    """
    side, count = (96, 10_000) if len(survey) < 1000 else (56, 5000)
    guess = of_the_truths(survey)
    axes = guess[:2] + guess[2:4] * np.linspace(-6.5, 6.5, side)[:, None]
    grid = np.stack(np.meshgrid(*axes.T), axis=-1).reshape(-1, 2)
    likelihoods = np.empty((len(survey), len(grid)), np.float32)
    for row, y, errors in zip(likelihoods, survey.y, survey.errors, strict=True):
        terms = over_flux(y, errors, *from_probits(grid).T, count=16)[1]
        # The floor keeps products clear of subnormal numbers, which are very slow.
        row[:] = np.exp(terms - terms.max()).sum(axis=-1) + 1e-15

    def log_likelihood(hyper):
        first, second = ((grid[:, None] - hyper[:, :2]) / hyper[:, 2:4]).transpose(2, 0, 1)
        left = (second - hyper[:, 4] * first) ** 2 / (1 - hyper[:, 4] ** 2)
        density = special.softmax(-(first**2 + left) / 2, axis=0) + 1e-20
        return np.log(likelihoods @ density.astype(np.float32), dtype=float).sum(axis=0)

    def weigh(free):
        free = free.clip(-8, 8)
        hyper = np.column_stack([free[:, :2], np.exp(free[:, 2:4]), np.tanh(free[:, 4])])
        jacobian = free[:, 2:4].sum(axis=1) + np.log1p(-(hyper[:, 4] ** 2))
        log_prior = jacobian - (hyper[:, :4] ** 2).sum(axis=1) / 2
        pieces = np.array_split(hyper, 1 + len(hyper) // 250)
        return hyper, log_prior + np.hstack([log_likelihood(piece) for piece in pieces])

    centre = np.array([*guess[:2], *np.log(guess[2:4]), np.arctanh(guess[4])])
    covariance = np.diag([0.4, 0.7, 2, 4, 9]) ** 2 / len(survey)
    hyper, log_weights = importance_sample(
        weigh, centre, covariance, None, count, np.random.default_rng(0)
    )
    weights, _ = normalise(log_weights)
    hyper, weights = hyper[weights > 1e-12], weights[weights > 1e-12]
    columns = zip(NAMES, moments(hyper).T, strict=True)
    return Truth({name: from_weights(v, weights, 1 / (weights @ weights)) for name, v in columns})
