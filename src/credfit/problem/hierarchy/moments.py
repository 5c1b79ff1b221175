"""A population's means, spreads and correlations in the user's own parameters, by quadrature."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
from numpy.polynomial import hermite_e

from credfit.arrays import Floats
from credfit.problem.hierarchy.scales import Scale

_NODES, _TERMS, _WIDTHS = 48, 32, 48
_STEP = 1e-4  # of a spread


@cache
def _rule() -> tuple[Floats, Floats]:
    """Gauss-Hermite nodes, and the matrix that gives orthonormal Hermite coefficients."""
    nodes, weights = hermite_e.hermegauss(_NODES)
    norms = np.sqrt([float(math.factorial(order)) for order in range(_TERMS)])
    shares = weights[:, None] / weights.sum()
    return nodes, hermite_e.hermevander(nodes, _TERMS - 1) * shares / norms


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
    return np.array([centre, _spread(terms)])


def sloped(scale: Scale, mean: Floats, sd: Floats, freedom: float | None) -> tuple[Floats, Floats]:
    """``mean_and_sd``, and its derivatives (moments, arguments, draws)."""
    step = _STEP * np.maximum(sd, 0.01)
    means, sds = np.hstack([mean, mean + step, mean]), np.hstack([sd, sd, sd + step])
    found = mean_and_sd(scale, means, sds, freedom).reshape(2, 3, -1)
    return found[:, 0], (found[:, 1:] - found[:, :1]) / step


def correlation_series(
    scales: Sequence[Scale], mean: Floats, sd: Floats, freedom: float | None
) -> Floats:
    """A pair's correlation as a power series (terms, draws) in that of its normals (Mehler)."""
    first, second = (_expanded(*each, freedom)[1] for each in zip(scales, mean, sd, strict=True))
    return _series(first, second)


def _series(first: Floats, second: Floats) -> Floats:
    series: Floats = (first * second).sum(axis=1).T / _spread(first) / _spread(second)
    return series


def _spread(terms: Floats) -> Floats:
    spread: Floats = np.sqrt(np.square(terms).sum(axis=(1, 2)))
    return spread


def summed(series: Floats, at: Floats) -> tuple[Floats, Floats]:
    """The value and the slope of each power series."""
    powers = np.vander(at, _TERMS, increasing=True).T
    slopes = series[1:] * np.arange(1, _TERMS)[:, None]
    return (series * powers).sum(axis=0), (slopes * powers[:-1]).sum(axis=0)


def moments(scales: Sequence[Scale], unbounded: Floats, freedom: float | None) -> Floats:
    """The means, spreads and each pair's correlation (names, draws), from the like unbounded."""
    mean, sd, correlation = np.split(unbounded, (len(scales), 2 * len(scales)))
    means, terms = zip(*map(_expanded, scales, mean, sd, [freedom] * len(scales)), strict=True)
    pairs = zip(combinations(terms, 2), correlation, strict=True)
    correlations = [summed(_series(*pair), rho)[0] for pair, rho in pairs]
    return np.array([*means, *map(_spread, terms), *correlations])
