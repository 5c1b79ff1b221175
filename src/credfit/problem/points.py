"""The measured values of a data set, and each one's log likelihood: a density or a tail."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.noise.base import LOG_ROOT_TAU, Noise, normal_score
from credfit.noise.slopes import Slope, Slopes, numeric_slopes

# With rows this short, NumPy is faster on tables that are stored column by column.
FEW_POINTS = 24


class Points(NamedTuple):
    """Each array is (points,), or (sources, points) where the sources differ in it.

    Models and settings may have any leading axes before these.
    """

    noise: Noise
    y: Floats
    settings: Mapping[str, Any]
    upper: Mask | None = None
    lower: Mask | None = None
    present: Mask | None = None

    def at(self, sources: Indices | None) -> "Points":
        """With a row for each of ``sources``."""
        if sources is None:
            return self
        y, upper, lower, present = (
            of_sources(array, sources) for array in (self.y, self.upper, self.lower, self.present)
        )
        settings = {name: of_sources(value, sources) for name, value in self.settings.items()}
        return Points(self.noise, y, settings, upper, lower, present)

    def only(self, chosen: Indices) -> "Points":
        """Some of the points."""
        y, upper, lower, present = (
            _some(array, chosen) for array in (self.y, self.upper, self.lower, self.present)
        )
        settings = {name: _some(value, chosen) for name, value in self.settings.items()}
        return Points(self.noise, y, settings, upper, lower, present)

    @property
    def has_limits(self) -> bool:
        return self.upper is not None or self.lower is not None

    @property
    def count(self) -> Any:
        return self.y.shape[-1] if self.present is None else self.present.sum(axis=-1)

    def masked(self, terms: Any, filler: float = 0.0) -> Any:
        return terms if self.present is None else np.where(self.present, terms, filler)

    def total(self, model: Floats) -> Any:
        if self.present is None and not self.has_limits:
            return self.noise.total(self.y, model, **self.settings)
        return self.log_terms(model).sum(axis=-1)

    def log_terms(self, model: Floats) -> Any:
        terms = self.noise.log_density(self.y, model, **self.settings)
        for marked, tail, (y, at_limits, settings) in self._limits(model):
            terms[..., marked] = tail(y, at_limits, **settings)
        return self.masked(terms)

    def slopes(self, model: Floats, fitted: Collection[str]) -> Slopes:
        slopes = self.noise.slopes(self.y, model, fitted, **self.settings)
        for marked, tail, (y, at_limits, settings) in self._limits(model):
            spread = self.noise.spread(at_limits, **settings)
            found = numeric_slopes(tail, y, at_limits, settings, fitted, spread, 0.0)
            for name, slope in slopes.items():
                pairs = zip(slope, found[name], strict=True)
                slopes[name] = Slope(*(_replaced(*pair, marked, model.shape) for pair in pairs))
        return {
            name: Slope(*(None if part is None else self.masked(part) for part in slope))
            for name, slope in slopes.items()
        }

    def residuals(self, model: Floats) -> Any:
        return self.censored(self.noise.residuals(self.y, model, **self.settings))

    def censored(self, scores: Floats) -> Any:
        """Residuals from normal scores. A limit's is the mean of those that it allows."""
        for marked, sign in ((self.upper, 1), (self.lower, -1)):
            if marked is not None:
                from scipy.special import log_ndtr

                z = sign * scores[..., marked]
                mean = -np.exp(-0.5 * z * z - LOG_ROOT_TAU - log_ndtr(z))
                scores[..., marked] = sign * np.where(z < -1e4, z, mean)
        return self.masked(scores, np.nan)

    def mixed_residuals(self, model: Floats, log_shares: Floats) -> Any:
        """Residuals under a mixture of the models on the first axis."""
        tails = (
            np.logaddexp.reduce(np.fmax(log_shares + tail(self.y, model, **self.settings), -np.inf))
            for tail in (self.noise.log_cdf, self.noise.log_sf)
        )
        return self.censored(normal_score(*tails))

    def replicated(self, y: Floats) -> "Points":
        """With replicates (sources, points). A limit stays one unless its replicate passes it."""
        upper = None if self.upper is None else self.upper & (y <= self.y)
        lower = None if self.lower is None else self.lower & (y >= self.y)
        absent = np.isnan(y)
        kept = absent
        for marked in (upper, lower):
            kept = kept if marked is None else kept | marked
        present = ~absent if absent.any() else None
        return Points(self.noise, np.where(kept, self.y, y), self.settings, upper, lower, present)

    def _limits(self, model: Floats) -> Iterator[tuple[Mask, Callable[..., Any], Any]]:
        """For each kind of limit: where they are, their tail, and its arguments there."""
        for marked, tail in ((self.upper, self.noise.log_cdf), (self.lower, self.noise.log_sf)):
            if marked is not None:
                settings = {name: _at(value, marked) for name, value in self.settings.items()}
                yield marked, tail, (_at(self.y, marked), _at(model, marked), settings)


def of_sources(array: Any, sources: Indices | None, axes: int = 1) -> Any:
    """The rows of ``sources``, if ``array`` has a source axis before its own ``axes``."""
    if sources is None or np.ndim(array) <= axes:
        return array
    if array.ndim == 2 and array.shape[1] <= FEW_POINTS and len(array) < 4 * len(sources):
        return array.T.take(sources, axis=1).T
    return array[sources]


def _some(array: Any, chosen: Indices) -> Any:
    return array[..., chosen] if np.ndim(array) else array


def _at(array: Any, marked: Mask) -> Any:
    if np.ndim(array) == 0:
        return array
    return np.broadcast_to(array, np.broadcast_shapes(array.shape, marked.shape))[..., marked]


def _replaced(old: Any, new: Any, marked: Mask, shape: tuple[int, ...]) -> Any:
    if old is None and new is None:
        return None
    result = np.full(shape, 0.0 if old is None else old)
    result[..., marked] = 0.0 if new is None else new
    return result
