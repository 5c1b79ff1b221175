"""Exact posteriors of a few parameters, by brute force on a grid."""

import numpy as np
from checks import assert_moments
from scipy.special import logsumexp


def on_grid(log_density, box, count=400):
    """The mean and sd of each parameter, and the log of the density's integral over ``box``."""
    steps = [(high - low) / count for low, high in box]
    axes = [
        low + step * (np.arange(count) + 0.5) for (low, _), step in zip(box, steps, strict=True)
    ]
    grid = np.meshgrid(*axes, indexing="ij")
    with np.errstate(all="ignore"):
        values = np.nan_to_num(log_density(*(axis[..., None] for axis in grid)), nan=-np.inf)
    values = values.reshape(grid[0].shape)
    weights = np.exp(values - logsumexp(values))
    mean = np.array([(weights * axis).sum() for axis in grid])
    sd = np.sqrt([(weights * (axis - m) ** 2).sum() for axis, m in zip(grid, mean, strict=True)])
    return mean, sd, logsumexp(values) + np.log(steps).sum()


def assert_matches(post, mean, sd, log_evidence=None, *, slack=0.0):
    """The leading parameters, and ln Z, within five Monte Carlo errors."""
    assert post.converged
    assert_moments(post.chains[..., : len(np.atleast_1d(mean))], mean, sd)
    if log_evidence is not None:
        assert abs(post.log_evidence - log_evidence) < 5 * post.log_evidence_error + slack


def assert_share_below(post, name, value, share):
    error = np.sqrt(share * (1 - share) / post.statistics()["ess"].min())
    assert abs(np.mean(post[name] < value) - share) < 5 * error
