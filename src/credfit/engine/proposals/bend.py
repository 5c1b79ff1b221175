"""A triangular map that straightens curved valleys, funnels and skewed marginals.

Each whitened coordinate has a polynomial in the earlier ones taken from it, is divided by
the exponential of a linear function of them, and is then made symmetric.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.proposals.regression import SparseRegression

MOST_COORDINATES = 60  # above this, no affordable sample pins the coefficients down
_MOST_FOR_PRODUCTS = 14
_MOST_FOR_MIXED_CUBES = 5
_REACH = 1.5  # times the sample's range: how far the polynomials are trusted
_MEAN_LOG_NORMAL = 0.635  # minus the mean of ln |z| for a standard normal z
_FARTHEST = 7.0  # deviations; beyond, an exponential of an outlier would run wild
_MOST_PASSES = 5
_SETTLED_STRETCH = 0.3
_LARGEST_SKEW = 0.75


class _Terms(NamedTuple):
    """What each feature may do, in the order in which ``_add_features`` writes them."""

    ends: list[int]  # coordinate j may use the first ends[j] features
    in_shift: Mask
    in_stretch: Mask
    optional: Mask  # kept only if the sample shows that it is needed


@cache
def _terms(dimension: int) -> _Terms:
    constant, plain, clipped = (True, True, False), (True, False, False), (False, True, True)
    curved = (True, False, True)
    rows, ends = [constant], [1]
    for j in range(dimension - 1):
        products = (dimension <= _MOST_FOR_PRODUCTS) + 2 * (dimension <= _MOST_FOR_MIXED_CUBES)
        rows += [plain, clipped, *[curved] * (2 + products * j)]
        ends.append(len(rows))
    return _Terms(ends, *(np.array(column) for column in zip(*rows, strict=True)))


def _add_features(features: Floats, clipped: Floats, plain: Floats, j: int) -> None:
    """Write the monomials in which coordinate ``j`` is the last to appear."""
    first, end = _terms(clipped.shape[2]).ends[j : j + 2]
    block, own = features[:, :, first:end], clipped[:, :, j]
    block[:, :, 0] = plain
    np.minimum(np.maximum(plain, -_FARTHEST), _FARTHEST, out=block[:, :, 1])
    np.multiply(np.multiply(own, own, out=block[:, :, 2]), own, out=block[:, :, 3])
    if end - first > 4:
        products = np.multiply(clipped[:, :, :j], own[:, :, None], out=block[:, :, 4 : 4 + j])
        if end - first > 4 + j:
            np.multiply(products, own[:, :, None], out=block[:, :, 4 + j : 4 + 2 * j])
            np.multiply(products, clipped[:, :, :j], out=block[:, :, 4 + 2 * j :])


def _blank_features(points: Floats) -> Floats:
    sources, components, dimension, count = points.shape
    features = np.empty((sources, components, _terms(dimension).ends[-1], count))
    features[:, :, 0] = 1
    return features


def _features(whitened: Floats, limits: Floats) -> Floats:
    clipped = np.minimum(np.maximum(whitened, limits[..., 0, :, None]), limits[..., 1, :, None])
    features = _blank_features(whitened)
    for j in range(whitened.shape[2] - 1):
        _add_features(features, clipped, whitened[:, :, j], j)
    return features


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
        log_stretch = _limited(both[..., 1::2, :])
        skew = self.skew[..., None]
        straight = (whitened - both[..., ::2, :]) * np.exp(-log_stretch) - self.offset[..., None]
        radical = np.sqrt(straight * straight + (1 - skew * skew))
        latent = (straight - skew * radical) / (1 - skew * skew)
        slopes = (1 - skew * straight / radical) / (1 - skew * skew)
        return latent, np.log(slopes.prod(axis=-2)) - log_stretch.sum(axis=-2)

    def from_latent(self, latent: Floats) -> Floats:
        ends = _terms(latent.shape[2]).ends
        points = latent + self.skew[..., None] * np.sqrt(latent * latent + 1)
        points += self.offset[..., None]
        features, clipped = _blank_features(latent), np.empty_like(latent)
        for j, end in enumerate(ends):
            both = self.coefficients[:, :, j, :, :end] @ features[:, :, :end]
            whitened = points[:, :, j]
            whitened *= np.exp(_limited(both[:, :, 1]))
            whitened += both[:, :, 0]
            if j + 1 < len(ends):
                low, high = self.limits[:, :, 0, j, None], self.limits[:, :, 1, j, None]
                np.minimum(np.maximum(whitened, low), high, out=clipped[:, :, j])
                _add_features(features, clipped, whitened, j)
        return points


def _limited(log_stretch: Floats) -> Floats:
    return np.minimum(np.maximum(log_stretch, -30.0), 30.0)


def fit_bend(whitened: Floats, effective: Floats, keep_linear: bool) -> Bend:
    """Fit to equally weighted points (sources, components, coordinates, count).

    ``effective`` is how many independent points they are worth. Unless ``keep_linear``, even
    linear terms must earn their place.
    """
    terms = _terms(whitened.shape[-2])
    limits = _REACH * np.stack([whitened.min(axis=-1), whitened.max(axis=-1)], axis=-2)
    features = _features(whitened, limits)
    for_shift, for_stretch = features[:, :, terms.in_shift], features[:, :, terms.in_stretch]
    optional = terms.optional if keep_linear else np.arange(features.shape[2]) > 0
    shifts, stretches = (
        SparseRegression(usable, kind.cumsum()[np.array(terms.ends) - 1], optional[kind], effective)
        for usable, kind in ((for_shift, terms.in_shift), (for_stretch, terms.in_stretch))
    )
    weights, log_stretch = None, np.zeros_like(whitened)
    for _ in range(_MOST_PASSES):
        shift = shifts.fit(whitened, weights)
        residuals = whitened - shift @ for_shift
        stretch = stretches.fit(np.log(np.abs(residuals) + 1e-12) + _MEAN_LOG_NORMAL)
        earlier, log_stretch = log_stretch, _limited(stretch @ for_stretch)
        # The narrow end of a funnel needs the most exact centre.
        weights = 1 / (np.exp(2 * log_stretch) + 0.1 * residuals * residuals)
        if (log_stretch - earlier).std(axis=-1).max() < _SETTLED_STRETCH:
            break
    # One scoring step toward the maximum likelihood, which sees twice as much.
    squares = residuals * residuals * np.exp(-2 * log_stretch)
    level = squares.mean(axis=-1, keepdims=True) + 1e-300
    stretch = stretches.fit(log_stretch + 0.5 * (np.minimum(squares / level, 16.0) - 1))
    straight = residuals * np.exp(-_limited(stretch @ for_stretch))
    coefficients = np.zeros((*shift.shape[:-1], 2, features.shape[2]))
    coefficients[..., 0, terms.in_shift], coefficients[..., 1, terms.in_stretch] = shift, stretch
    return _with_skew(limits, coefficients, straight, effective)


def _with_skew(limits: Floats, coefficients: Floats, straight: Floats, effective: Floats) -> Bend:
    """Match the first three moments of z + skew * sqrt(z**2 + 1), z being standard normal."""
    centre = straight.mean(axis=-1)
    deviations = straight - centre[..., None]
    squares = deviations * deviations
    variance = squares.mean(axis=-1) + 1e-300
    skewness = np.vecdot(squares, deviations) / (straight.shape[-1] * variance**1.5)
    skewness *= np.maximum(0, 1 - 12 / (effective[..., None] * skewness**2 + 1e-300))
    skew = np.clip(skewness / 1.65, -_LARGEST_SKEW, _LARGEST_SKEW)
    scale = np.sqrt(variance / (1 + 0.165 * skew**2))
    coefficients[..., 1, 0] += np.log(scale)
    return Bend(limits, coefficients, skew, centre / scale - 1.3545 * skew)
