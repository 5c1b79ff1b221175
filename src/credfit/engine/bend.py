"""A triangular map that straightens curved valleys, funnels and skewed marginals.

Each whitened coordinate has a polynomial in the earlier ones taken from it, is divided by
the exponential of another, and is then made symmetric.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import diagonal

MOST_COORDINATES = 60  # above this, no affordable sample pins the coefficients down
_MOST_FOR_PRODUCTS = 14
_MOST_FOR_MIXED_CUBES = 5
_LARGEST_SKEW = 0.75


class _Terms(NamedTuple):
    """Monomials, as triples of rows of [1, clipped coordinates, plain coordinates]."""

    factors: Indices  # (3, terms)
    ends: list[int]  # coordinate j may use the first ends[j] terms
    in_shift: Mask
    in_stretch: Mask
    optional: Mask  # kept only if the sample shows that it is needed


@cache
def _terms(dimension: int) -> _Terms:
    rows = [((0, 0, 0), True, True, False)]
    ends = [1]
    for j in range(1, dimension):
        rows += [
            ((dimension + j, 0, 0), True, False, False),
            ((j, 0, 0), False, True, True),
            ((j, j, 0), True, True, True),
            ((j, j, j), True, False, True),
        ]
        for k in range(1, j if dimension <= _MOST_FOR_PRODUCTS else 0):
            rows.append(((j, k, 0), True, False, True))
            if dimension <= _MOST_FOR_MIXED_CUBES:
                rows += [((j, j, k), True, False, True), ((j, k, k), True, False, True)]
        ends.append(len(rows))
    factors, *flags = (np.array(column) for column in zip(*rows, strict=True))
    return _Terms(factors.T, ends, *flags)


class Bend(NamedTuple):
    """Arrays have leading axes (sources, components)."""

    limits: Floats  # (2, coordinates): polynomials are held constant beyond the sample's range
    coefficients: Floats  # (coordinates, 2, terms): of the shift, and of the log stretch
    skew: Floats  # (coordinates,)
    offset: Floats  # (coordinates,): what keeps a skewed residual's mean in place

    def to_latent(self, whitened: Floats) -> tuple[Floats, Floats]:
        """The latent points, and the log determinant of the map to them."""
        leading = self.coefficients.shape[:2]
        flat = self.coefficients.reshape(*leading, -1, self.coefficients.shape[-1])
        both = flat @ _features(whitened, self.limits)
        log_stretch = both[..., 1::2, :].clip(-30, 30)
        skew = self.skew[..., None]
        straight = (whitened - both[..., ::2, :]) * np.exp(-log_stretch) - self.offset[..., None]
        radical = np.sqrt(straight * straight + (1 - skew * skew))
        latent = (straight - skew * radical) / (1 - skew * skew)
        slopes = (1 - skew * straight / radical) / (1 - skew * skew)
        return latent, np.log(slopes.prod(axis=-2)) - log_stretch.sum(axis=-2)

    def from_latent(self, latent: Floats) -> Floats:
        dimension = latent.shape[-2]
        terms = _terms(dimension)
        straight = latent + self.skew[..., None] * np.sqrt(latent * latent + 1)
        straight += self.offset[..., None]
        rows = np.ones((*latent.shape[:2], 2 * dimension + 1, latent.shape[-1]))
        features = np.ones((*latent.shape[:2], terms.ends[-1], latent.shape[-1]))
        for j, end in enumerate(terms.ends):
            both = self.coefficients[:, :, j, :, :end] @ features[:, :, :end]
            whitened = both[:, :, 0] + straight[:, :, j] * np.exp(both[:, :, 1].clip(-30, 30))
            rows[:, :, dimension + 1 + j] = whitened
            if j + 1 < dimension:
                low, high = self.limits[:, :, 0, j, None], self.limits[:, :, 1, j, None]
                rows[:, :, 1 + j] = np.minimum(np.maximum(whitened, low), high)
                block = slice(end, terms.ends[j + 1])
                features[:, :, block] = _products(rows, terms.factors[:, block])
        return rows[:, :, dimension + 1 :]


def _products(rows: Floats, factors: Indices) -> Floats:
    product = rows.take(factors[0], axis=-2)
    product *= rows.take(factors[1], axis=-2)
    product *= rows.take(factors[2], axis=-2)
    return product


def _features(whitened: Floats, limits: Floats) -> Floats:
    clipped = np.minimum(np.maximum(whitened, limits[..., 0, :, None]), limits[..., 1, :, None])
    rows = np.concatenate([np.ones_like(whitened[..., :1, :]), clipped, whitened], axis=-2)
    return _products(rows, _terms(whitened.shape[-2]).factors)


def fit_bend(whitened: Floats, effective: Floats, passes: int) -> Bend:
    """Fit to equally weighted points (sources, components, coordinates, count).

    ``effective`` is how many independent points they are worth.
    """
    terms = _terms(whitened.shape[-2])
    limits = 1.15 * np.stack([whitened.min(axis=-1), whitened.max(axis=-1)], axis=-2)
    features = _features(whitened, limits)
    shift = _Regression(features, terms, terms.in_shift, effective)
    stretch = _Regression(features, terms, terms.in_stretch, effective)
    log_stretch = None
    for done in range(1, passes + 1):
        # The narrow end of a funnel needs the most exact centre.
        weights = None if log_stretch is None else np.exp(-2 * log_stretch)
        residuals = whitened - shift.fit(whitened, weights)
        if done < passes or log_stretch is None:
            log_stretch = stretch.fit(np.log(np.abs(residuals) + 1e-12) + 0.635, None)
        else:  # one scoring step toward the maximum likelihood
            excess = np.minimum(residuals * residuals * weights, 16.0) - 1
            log_stretch = stretch.fit(log_stretch + 0.5 * excess, None)
        log_stretch = log_stretch.clip(-30, 30)
    assert log_stretch is not None
    straight = residuals * np.exp(-log_stretch)
    return _with_skew(limits, shift.coefficients, stretch.coefficients, straight, effective)


def _with_skew(
    limits: Floats, shift: Floats, stretch: Floats, straight: Floats, effective: Floats
) -> Bend:
    """Match the first three moments of z + skew * sqrt(z**2 + 1), z being standard normal."""
    centre = straight.mean(axis=-1)
    deviations = straight - centre[..., None]
    squares = deviations * deviations
    variance = squares.mean(axis=-1) + 1e-300
    skewness = np.vecdot(squares, deviations) / (straight.shape[-1] * variance**1.5)
    skewness *= np.maximum(0, 1 - 12 / (effective[..., None] * skewness**2 + 1e-300))
    skew = np.clip(skewness / 1.65, -_LARGEST_SKEW, _LARGEST_SKEW)
    scale = np.sqrt(variance / (1 + 0.165 * skew**2))
    stretch[..., 0] += np.log(scale)
    return Bend(limits, np.stack([shift, stretch], axis=-2), skew, centre / scale - 1.3545 * skew)


class _Regression:
    """Sparse least squares of every coordinate on the terms that it may use."""

    def __init__(self, features: Floats, terms: _Terms, kind: Mask, effective: Floats) -> None:
        self._kind = kind
        self._features = features[..., kind, :]
        self._ends = kind.cumsum()[np.array(terms.ends) - 1]
        self._allowed = np.arange(kind.sum()) < self._ends[:, None]
        self._optional = terms.optional[kind]
        self._effective = effective[..., None, None]
        self._plain_gram = (self._features @ self._features.mT)[..., None, :, :]
        self.coefficients = np.empty(0)

    def fit(self, responses: Floats, weights: Floats | None) -> Floats:
        """The fitted values. Terms under two standard errors from zero drop out."""
        features, allowed = self._features, self._allowed
        if weights is None:
            gram, weighted = self._plain_gram * (allowed[:, None] & allowed[..., None]), responses
        else:
            gram = np.zeros(responses.shape[:-1] + 2 * features.shape[-2:-1])
            for j, end in enumerate(self._ends):
                usable = features[..., :end, :]
                gram[..., j, :end, :end] = (usable * weights[..., j, None, :]) @ usable.mT
            weighted = responses * weights
        moments = (weighted @ features.mT) * allowed
        sizes = np.einsum("...ii->...i", gram) + 1e-100
        ridge = np.where(allowed, 1e-10 * sizes, 1.0)
        penalty = self._optional * 1e-6 * sizes
        found = np.linalg.solve(gram + diagonal(ridge + penalty), moments[..., None])[..., 0]
        total = np.vecdot(weighted, responses)
        misfit = np.maximum(total - np.vecdot(found, moments), 1e-12 * total)[..., None]
        freedom = np.maximum(self._effective - self._ends[:, None], 0.2 * self._effective)
        for _ in range(3):
            penalty = self._optional * np.minimum(
                misfit / freedom / (found**2 + 1e-100), 1e8 * sizes
            )
            found = np.linalg.solve(gram + diagonal(ridge + penalty), moments[..., None])[..., 0]
        self.coefficients = np.zeros((*found.shape[:-1], len(self._kind)))
        self.coefficients[..., self._kind] = found
        return found @ features
