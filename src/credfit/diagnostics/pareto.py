"""The tail shape of importance weights (Vehtari et al. 2024; Zhang and Stephens 2009)."""

import math

import numpy as np

from credfit.arrays import Floats

_LOG_TINY = math.log(np.finfo(np.float64).tiny)
_SHORTEST_TAIL = 5
_PRIOR_SHAPE, _PRIOR_DRAWS = 0.5, 10


def tail_length(draws: int, efficiency: float = 1.0) -> int:
    """How many of the largest weights make the tail, if a draw is worth ``efficiency``."""
    return math.ceil(min(draws / 5, 3 * math.sqrt(draws / efficiency)))


def pareto_k(log_weights: Floats) -> Floats:
    """The generalised Pareto shape of the largest weights in (..., draws), of shape (...).

    Above 0.7, the weights cannot be trusted. It is infinite where fewer than five weights
    stand above the rest, as when nearly all are zero or all are exactly equal.
    """
    *batch, draws = log_weights.shape
    length = tail_length(draws)
    if length < _SHORTEST_TAIL:
        return np.full(batch, np.inf)
    top = np.partition(log_weights.reshape(-1, draws), -length - 1, axis=-1)[:, -length - 1 :]
    top.sort(axis=-1)
    return _fit(top)[0].reshape(batch)


@np.errstate(all="ignore")
def fit_tail(top: Floats) -> tuple[Floats, Floats]:
    """The shape, and the fitted tail's quantiles to stand in for all but the first of ``top``.

    That holds log weights (series, cutoff and tail), rising to zero.
    """
    shape, scale, count = (column[:, np.newaxis] for column in _fit(top))
    below = np.arange(1 - top.shape[1], 0) + count + 0.5
    excess = scale * np.expm1(-shape * np.log1p(-below / count)) / shape
    cutoff = np.exp(np.maximum(top[:, :1], _LOG_TINY))
    return shape[:, 0], np.where(below > 0, np.log(cutoff + excess * (1 - cutoff)), top[:, 1:])


@np.errstate(all="ignore")
def _fit(top: Floats) -> tuple[Floats, Floats, Floats]:
    """The shape, the scale in units of the largest excess, and the number above the cutoff."""
    length = top.shape[1] - 1
    top = np.maximum(top - top[:, -1:], _LOG_TINY)
    # Weights tied with the cutoff have no excess, so they drop out of every sum below.
    excess = np.expm1(top[:, 1:] - top[:, :1])
    excess /= excess[:, -1:]
    count = (excess > 0).sum(axis=-1, keepdims=True)

    # Average the rate (minus shape over scale) on a grid, weighted by its profile likelihood.
    quartile = excess[np.arange(len(excess))[:, np.newaxis], length - count + (count - 2) // 4]
    nodes = 30 + np.floor(np.sqrt(count))
    node = np.arange(30 + math.isqrt(length)) + 0.5
    rates = 1 + (1 - np.sqrt(nodes / node)) / (3 * quartile)
    terms = -rates[..., np.newaxis] * excess[:, np.newaxis]
    terms += 1
    shapes = np.log(terms, out=terms).sum(axis=-1) / count
    profile = count * (np.log(-rates / shapes) - shapes)
    profile = np.where((node < nodes) & np.isfinite(profile), profile, -np.inf)
    weights = np.exp(profile - profile.max(axis=-1, keepdims=True))
    rate = np.vecdot(rates, weights) / weights.sum(axis=-1)

    total = np.log1p(-rate[:, np.newaxis] * excess).sum(axis=-1)
    shape = (total + _PRIOR_DRAWS * _PRIOR_SHAPE) / (count[:, 0] + _PRIOR_DRAWS)
    fitted = (count[:, 0] >= _SHORTEST_TAIL) & np.isfinite(shape)
    return np.where(fitted, shape, np.inf), -total / (count[:, 0] * rate), count[:, 0]
