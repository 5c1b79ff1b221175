"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari et al. 2017)."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, evenly
from credfit.checks.misfit import HELD_VALUES
from credfit.diagnostics.pareto import fit_tail, tail_length
from credfit.engine.algebra import log_sum
from credfit.problem.measurements import Measurements

_SMOOTHED_VALUES = 2**24
_LARGEST_LOG = 300.0  # a point whose weights reach this is among those that are smoothed
_WORK, _FEWEST_DRAWS = 1e8, 400


class LeftOut(NamedTuple):
    """Each is (points,)."""

    elpd: Floats  # the log density of each point, as the others predict it
    in_sample: Floats  # as all predict it
    pareto_k: Floats  # NaN where the weights were too even to need smoothing
    draws: int


@np.errstate(all="ignore")
def leave_one_out(likelihood: Measurements, draws: Floats, efficiency: float) -> LeftOut:
    """``draws`` is (parameters, draws), and ``efficiency`` is what one of them is worth.

    If the table of all draws and points is too large, each point has little influence. Then
    plain importance sampling serves, and only the points with the most uneven weights are
    smoothed.
    """
    points, total = likelihood.y.size, draws.shape[1]
    count = min(total, max(int(_WORK / points), _FEWEST_DRAWS))
    if count < total:
        draws, efficiency = draws[:, evenly(total, count)], min(1.0, efficiency * total / count)
    room = max(1, _SMOOTHED_VALUES // count)
    elpd, in_sample, shape = np.full((3, points), np.nan)
    smoothed = np.arange(points)
    if points > room:
        elpd, in_sample, evenness = _unsmoothed(likelihood, draws)
        smoothed = np.sort(np.argsort(evenness)[:room])
    kept, filled = np.empty((len(smoothed), count)), 0
    for table in _tables(likelihood, draws):
        kept[:, filled : filled + len(table)] = table[:, smoothed].T
        filled += len(table)
    size = max(1, HELD_VALUES // (16 * count))
    for first in range(0, len(kept), size):
        rows, terms = smoothed[first : first + size], kept[first : first + size]
        in_sample[rows] = log_sum(terms) - math.log(count)
        elpd[rows], shape[rows] = _smoothed(terms, efficiency)
    return LeftOut(elpd, in_sample, shape, count)


def _tables(likelihood: Measurements, draws: Floats) -> Iterator[Floats]:
    size = max(1, HELD_VALUES // likelihood.y.size)
    for first in range(0, draws.shape[1], size):
        yield likelihood.pointwise(draws[:, first : first + size])


def _unsmoothed(likelihood: Measurements, draws: Floats) -> tuple[Floats, Floats, Floats]:
    """Each point's elpd, its density in the sample, and the effective number of its weights."""
    origin, count = likelihood.pointwise(draws[:, :1])[0], draws.shape[1]
    densities, weights, squares = np.zeros((3, len(origin)))
    for table in _tables(likelihood, draws):
        table -= origin
        np.exp(table.clip(-_LARGEST_LOG, _LARGEST_LOG, out=table), out=table)
        densities += table.sum(axis=0)
        weights += np.reciprocal(table, out=table).sum(axis=0)
        squares += np.einsum("ij,ij->j", table, table)
    elpd, in_sample = origin - np.log(weights / count), origin + np.log(densities / count)
    return elpd, in_sample, weights**2 / squares


def _smoothed(terms: Floats, efficiency: float) -> tuple[Floats, Floats]:
    """From log likelihoods (points, draws), each point's elpd and Pareto shape."""
    length = tail_length(terms.shape[1], efficiency)
    terms = np.partition(terms, length, axis=1)
    terms[:, : length + 1].sort(axis=1)
    log_weights = terms[:, :1] - terms
    top = log_weights[:, length::-1]  # a view, rising from the cutoff to the largest
    shape, quantiles = fit_tail(top)
    top[:, 1:] = np.where(np.isfinite(shape)[:, None], np.minimum(quantiles, 0.0), top[:, 1:])
    # A point that the parameters do not touch has equal weights, and no tail to fear.
    shape[log_weights.min(axis=1) > -1e-3] = np.nan
    return log_sum(log_weights + terms) - log_sum(log_weights), shape
