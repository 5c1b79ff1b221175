"""A line whose posterior is known in closed form, and Monte Carlo comparisons."""

import numpy as np

from credfit.diagnostics import mean_error, sd_error

X = np.linspace(0, 10, 20)
ERRORS = np.full(20, 0.5)
Y = 2 * X + 1 + ERRORS * np.random.default_rng(0).standard_normal(20)
BOX = {"m": (-10, 10), "b": (-50, 50)}


def line(x, m, b):
    return m * x + b


def least_squares(columns, y, errors):
    """The mean and sd of a linear model's parameters under a flat prior."""
    design = np.column_stack(columns) / np.reshape(errors, (-1, 1))
    covariance = np.linalg.inv(design.T @ design)
    return covariance @ design.T @ (y / errors), np.sqrt(np.diag(covariance))


def exact_line(x=X, y=Y, errors=ERRORS):
    return least_squares([x, np.ones_like(x)], y, errors)


def assert_moments(chains, mean, sd):
    """Chains (chains, steps, parameters) agree with these within five Monte Carlo errors."""
    standard = np.moveaxis((chains - mean) / sd, 2, 0)
    assert np.all(np.abs(standard.mean(axis=(1, 2))) < 5 * mean_error(standard))
    assert np.all(np.abs(standard.std(axis=(1, 2)) - 1) < 5 * sd_error(standard))


def assert_same_posterior(first, second):
    one, other = (np.moveaxis(post.chains, 2, 0) for post in (first, second))
    for statistic, error in ((np.mean, mean_error), (np.std, sd_error)):
        gap = statistic(one, axis=(1, 2)) - statistic(other, axis=(1, 2))
        assert np.all(np.abs(gap) < 5 * np.hypot(error(one), error(other)))
