"""A population's means, spreads and correlations in the user's own parameters, by quadrature."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial import hermite_e

from credfit.arrays import Floats
from credfit.problem.hierarchy.scales import Scale

_NODES, _TERMS, _WIDTHS = 48, 32, 48


@cache
def _rule() -> tuple[Floats, Floats]:
    """Gauss-Hermite nodes, and the matrix that gives orthonormal Hermite coefficients."""
    nodes, weights = hermite_e.hermegauss(_NODES)
    norms = np.sqrt([float(math.factorial(order)) for order in range(_TERMS)])
    return nodes, hermite_e.hermevander(nodes, _TERMS - 1) * (weights / weights.sum())[
        :, None
    ] / norms


@cache
def _widths(freedom: float | None) -> tuple[Floats, Floats]:
    """A Student-t is a mixture of normals: their relative widths, and their weights."""
    if freedom is None:
        return np.ones(1), np.ones(1)
    reach = 6 * math.sqrt(2 / freedom)
    lowest = -max(reach, min(24 / (freedom - 2), 40))
    log_precision = np.linspace(lowest, math.log1p(reach + 20 / freedom), _WIDTHS)
    weights = np.exp(freedom / 2 * (1 + log_precision - np.exp(log_precision)))
    return np.exp(-log_precision / 2), weights / weights.sum()


def _expanded(
    scale: Scale, mean: Floats, sd: Floats, freedom: float | None
) -> tuple[Floats, Floats]:
    """The mean, and coefficients (draws, widths, terms) whose squares sum to the variance."""
    (nodes, projection), (widths, weights) = _rule(), _widths(freedom)
    median = scale.values(mean)
    values = scale.values(mean[:, None, None] + sd[:, None, None] * (widths[:, None] * nodes))
    terms = (values - median[:, None, None]) @ projection
    shift = terms[..., 0] @ weights
    terms[..., 0] -= shift[:, None]
    return median + shift, terms * np.sqrt(weights)[:, None]


def mean_and_sd(scale: Scale, mean: Floats, sd: Floats, freedom: float | None) -> Floats:
    centre, terms = _expanded(scale, mean, sd, freedom)
    return np.array([centre, np.sqrt(np.square(terms).sum(axis=(1, 2)))])


def moments(
    scales: Sequence[Scale], mean: Floats, sd: Floats, correlation: Floats, freedom: float | None
) -> Floats:
    """The means, the spreads and the correlation of each pair, from the like when unbounded.

    All have the draws on their last axis. By Mehler's formula, a covariance is a power series in
    the correlation of the two normals.
    """
    means, terms = zip(*map(_expanded, scales, mean, sd, [freedom] * len(scales)), strict=True)
    spreads = [np.sqrt(np.square(each).sum(axis=(1, 2))) for each in terms]
    pairs = zip(*np.triu_indices(len(scales), 1), correlation, strict=True)
    correlations = [
        np.vecdot((terms[i] * terms[j]).sum(axis=1), np.vander(rho, _TERMS, increasing=True))
        / (spreads[i] * spreads[j])
        for i, j, rho in pairs
    ]
    return np.array([*means, *spreads, *correlations])
