"""Rank-normalised ESS and split R-hat (Vehtari et al. 2021), all from one sort."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics.effective import FEWEST_STEPS, centre, effective_size, split
from credfit.diagnostics.normal import normal_quantile

LARGEST_RHAT = 1.01  # the limit that those authors advise
_TAILS = (0.05, 0.95)
_DRAWS_IN_CACHE = 48_000


class Mixing(NamedTuple):
    """How well chains have mixed, for each series.

    Attributes:
        bulk_ess: The effective sample size of the bulk.
        tail_ess: The lower of those of the 5 % and 95 % quantiles.
        rhat: The higher of the values for location and for spread.
    """

    bulk_ess: Floats
    tail_ess: Floats
    rhat: Floats


def mixing(chains: Floats, *, tails: bool = True) -> Mixing:
    """Bulk ESS, tail ESS and R-hat of (..., chains, steps), each of shape (...).

    Without ``tails`` it is quicker, and the tail ESS is the number of draws.
    """
    *batch, count, steps = chains.shape
    measures = np.full((3, *batch), np.nan)
    if count and steps >= FEWEST_STEPS:
        series, flat = chains.reshape(-1, count, steps), measures.reshape(3, -1)
        block = max(1, _DRAWS_IN_CACHE // (count * steps))
        with np.errstate(all="ignore"):
            for first in range(0, len(series), block):
                flat[:, first : first + block] = _measure(
                    series[first : first + block], _TAILS if tails else ()
                )
    return Mixing(*measures)


def _measure(chains: Floats, tails: tuple[float, ...]) -> Floats:
    """The fields of ``Mixing`` for (series, chains, steps), stacked."""
    halves = split(chains)
    series, count, steps = halves.shape
    size = count * steps
    draws = halves.reshape(series, size)
    row_start = np.arange(0, series * size, size)[:, np.newaxis]
    order = draws.argsort(axis=-1)
    order += row_start
    ordered = draws.take(order)

    # Distances from the median are two sorted runs, which a stable sort merely merges.
    middle = size // 2
    outward = np.concatenate([order[:, middle - 1 :: -1], order[:, middle:]], axis=-1)
    median = (ordered[:, middle - 1] + ordered[:, middle]) / 2
    distance = np.abs(draws.take(outward) - median[:, np.newaxis])
    merged = distance.argsort(axis=-1, kind="stable")
    merged += row_start

    if halves.size < chains.size:  # quantiles count the middle steps too
        complete = np.sort(chains.reshape(series, -1), axis=-1)
    else:
        complete = ordered
    views = np.empty((2 + len(tails), series, size))
    views[0].reshape(-1)[outward.take(merged)] = _normal_scores(distance.take(merged))
    views[1].reshape(-1)[order] = _normal_scores(ordered)
    for view, tail in zip(views[2:], tails, strict=True):
        view[...] = draws <= _quantile(complete, tail)[:, np.newaxis]

    stacked = views.reshape(-1, count, steps)
    variances = centre(stacked)
    rhat = variances.rhat.reshape(-1, series)
    unfolded = slice(series, None)
    ess = effective_size(stacked[unfolded], variances.of(unfolded)).reshape(-1, series)
    # Ties can put every draw on one side of a quantile, which is then known exactly.
    tail_ess = np.where(np.isnan(ess[1:]), size, ess[1:]).min(
        axis=0, initial=np.inf if tails else size
    )
    measures = np.array([ess[0], tail_ess, np.fmax(rhat[0], rhat[1])])
    usable = np.isfinite(complete[:, -1] - complete[:, 0]) & (ordered[:, -1] > ordered[:, 0])
    return np.where(usable, measures, np.nan)


def _quantile(ordered: Floats, probability: float) -> Floats:
    # Rounding decides on which side tied draws fall, so the arithmetic is SciPy's mquantiles'.
    index, fraction = divmod(ordered.shape[-1] * probability + (1 - probability), 1)
    value: Floats = (1 - fraction) * ordered[:, int(index) - 1] + fraction * ordered[:, int(index)]
    return value


def _normal_scores(ordered: Floats) -> Floats:
    """The normal quantile of each sorted value's rank; ties share their mean rank."""
    series, size = ordered.shape
    flat = ordered.reshape(-1)
    is_edge = np.empty(flat.size + 1, dtype=bool)
    np.not_equal(flat[1:], flat[:-1], out=is_edge[1:-1])
    is_edge[::size] = True
    edges = is_edge.nonzero()[0]
    run = is_edge[:-1].cumsum()
    run -= 1
    twice_rank = (edges[:-1] + edges[1:]).take(run).reshape(series, size)
    twice_rank -= np.arange(1, 2 * flat.size, 2 * size)[:, np.newaxis]
    return _score_table(size).take(twice_rank)


@lru_cache(maxsize=4)
def _score_table(size: int) -> Floats:
    """Blom's scores for the ranks 1, 1.5, 2, ..., size."""
    lower = normal_quantile((np.arange(size) / 2 + 0.625) / (size + 0.25))
    return np.concatenate([lower, -lower[-2::-1]])
