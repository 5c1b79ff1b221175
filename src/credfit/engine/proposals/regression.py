"""Sparse weighted least squares, for many responses at once."""

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import diagonal

_MOST_ADDED = 14


class SparseRegression:
    """Regress response j on the first ``ends[j]`` features, of shape (..., features, count).

    Optional features join one at a time, and only while each is clearly significant: a
    spurious term costs more than noise, because it runs wild outside the sample.
    """

    def __init__(self, features: Floats, ends: Indices, optional: Mask, effective: Floats) -> None:
        self._features, self._ends = features, ends
        allowed = np.arange(len(optional)) < ends[:, None]
        self._required, self._optional = allowed & ~optional, allowed & optional
        self._freedom = np.maximum(effective[..., None] - self._required.sum(axis=1), 4)
        self._threshold = 3 + 2 * np.log(1 + self._optional.sum(axis=1))
        self._always = np.flatnonzero(~optional)
        self._plain_gram = (features @ features.mT)[..., None, :, :]

    def fit(self, responses: Floats, weights: Floats | None = None) -> Floats:
        """The coefficients (..., responses, features), given weights shaped like the responses."""
        features = self._features
        if weights is None:
            gram, weighted = self._plain_gram, responses
        else:
            gram = np.zeros(responses.shape[:-1] + 2 * features.shape[-2:-1])
            for j, end in enumerate(self._ends):
                usable = features[..., :end, :]
                gram[..., j, :end, :end] = (usable * weights[..., j, None, :]) @ usable.mT
            weighted = responses * weights
        moments = weighted @ features.mT
        gram = np.broadcast_to(gram, (*moments.shape, moments.shape[-1]))
        chosen = self._required | self._select(gram, moments, np.vecdot(weighted, responses))
        used = np.flatnonzero(chosen.reshape(-1, chosen.shape[-1]).any(axis=0))
        chosen = chosen[..., used]
        system = _restricted(gram[..., used[:, None], used], chosen)
        coefficients = np.zeros(moments.shape)
        wanted = (moments[..., used] * chosen)[..., None]
        coefficients[..., used] = np.linalg.solve(system, wanted)[..., 0]
        return coefficients

    def _select(self, gram: Floats, moments: Floats, total: Floats) -> Mask:
        """Forward selection, by a Cholesky factorisation that picks its own pivots."""
        shape, always = moments.shape, self._always
        required = self._required[:, always]
        rows = gram[..., always, :] * required[..., None]
        lower = np.linalg.cholesky(_restricted(rows[..., always], required))
        inverse = np.linalg.inv(lower)
        known = len(always)
        factor = np.zeros((moments[..., 0].size, known + _MOST_ADDED, shape[-1]))
        factor[:, :known] = (inverse @ rows).reshape(len(factor), known, -1)
        explained = (inverse @ (moments[..., always] * required)[..., None]).reshape(-1, 1, known)
        sizes = np.einsum("...ii->...i", gram).reshape(len(factor), -1)
        gram = gram.reshape(len(factor), shape[-1], -1)
        left = sizes - np.einsum("bkf,bkf->bf", factor, factor)
        moments = moments.reshape(left.shape) - (explained @ factor[:, :known])[:, 0]
        misfit = total.ravel() - np.vecdot(explained, explained)[:, 0]
        bar = np.broadcast_to(
            self._threshold / (self._freedom + self._threshold), shape[:-1]
        ).ravel()
        floor = np.where(
            np.broadcast_to(self._optional, shape).reshape(left.shape), 1e-9 * sizes, np.inf
        )
        chosen = np.zeros(left.shape, dtype=bool)
        index = np.arange(len(left))
        for row in range(known, known + _MOST_ADDED):
            gains = np.where(left > floor, moments * moments / left, 0.0)
            best = gains.argmax(axis=1)
            gain = gains[index, best]
            joins = gain > bar * np.abs(misfit)
            if not joins.any():
                break
            chosen[index, best] |= joins
            scale = np.where(joins, left[index, best], np.inf)[:, None] ** -0.5
            column = (gram[index, best] - (factor[index, None, :, best] @ factor)[:, 0]) * scale
            factor[:, row] = column
            moments = moments - column * (moments[index, best, None] * scale)
            left, misfit = left - column * column, misfit - gain * joins
        return chosen.reshape(shape)


def _restricted(gram: Floats, kept: Mask) -> Floats:
    """The normal equations of the ``kept`` features, and the identity for the others."""
    sizes = np.einsum("...ii->...i", gram)
    ridge = diagonal(np.where(kept, 1e-11 * sizes + 1e-200, 1.0))
    return np.where(kept[..., None] & kept[..., None, :], gram, 0.0) + ridge
