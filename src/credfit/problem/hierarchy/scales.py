"""Carry a parameter's range onto the real line, where its prior is about standard normal."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from credfit.arrays import Floats, Indices
from credfit.diagnostics.summaries import unwrap
from credfit.noise.base import LOG_ROOT_TAU
from credfit.priors import Prior
from credfit.priors.base import ONE_SIGMA

_WEAKNESS = 5.0  # an improper prior's unit, in spreads of the sources' own fits
_EDGE = 1e-15  # of a range


class Scale(NamedTuple):
    """By a probit between two bounds, by a logarithm beside one, and else as it is.

    ``centre`` and ``size`` standardise the last two. A periodic range is first moved on by
    ``turn``, which may be each source's own, so that its ends lie opposite the posterior.
    """

    prior: Prior
    centre: float = 0.0
    size: float = 1.0
    turn: Any = 0.0

    @classmethod
    def of(cls, prior: Prior, fitted: Floats) -> "Scale":
        """``fitted`` are values that the data allow, for an improper or a periodic prior.

        They are (draws,) of a shared parameter, or else (draws, sources).
        """
        plain = cls(prior)
        if prior.periodic:
            middle = unwrap(fitted.T[..., None, :], {0: prior.support}).mean(axis=(-2, -1))
            return cls(prior, turn=middle - np.mean(prior.support))
        if plain.is_bounded:
            return plain
        shares = np.array(ONE_SIGMA)
        if math.isinf(prior.width):
            low, middle, high = np.quantile(plain.unbounded(fitted), shares)
            return cls(prior, middle, _WEAKNESS * (high - low) / 2)
        if tails := prior.tails():
            points = tails[0].quantile(shares)
        else:
            points = np.quantile(prior.draw(np.random.default_rng(0), 100_000), shares)
        low, middle, high = plain.unbounded(np.exp(points) if prior.logarithmic else points)
        return cls(prior, middle, (high - low) / 2)

    @property
    def is_bounded(self) -> bool:
        return all(map(math.isfinite, self.prior.bounds))

    @property
    def is_straight(self) -> bool:
        return not any(map(math.isfinite, self.prior.support))

    @property
    def _wall(self) -> tuple[float, float]:
        """The one bound, and the side of it on which the values lie."""
        low, high = self.prior.support
        return (low, 1.0) if math.isfinite(low) else (high, -1.0)

    def at(self, sources: Indices) -> "Scale":
        return self._replace(turn=self.turn[sources]) if np.ndim(self.turn) else self

    def _wrapped(self, values: Floats) -> Floats:
        low, high = self.prior.support
        return low + (values - low) % (high - low)

    def values(self, points: Floats) -> Floats:
        if self.is_bounded:
            low, high = self.prior.bounds
            inset = _EDGE * max(high - low, abs(low), abs(high))
            coordinates: Floats = (low + (high - low) * ndtr(points)).clip(
                low + inset, high - inset
            )
            if self.prior.periodic:
                return self._wrapped(coordinates + self.turn)
            return np.exp(coordinates) if self.prior.logarithmic else coordinates
        line = self.centre + self.size * points
        if self.is_straight:
            return line
        wall, side = self._wall
        return wall + side * np.exp(side * line)

    def unbounded(self, values: Floats) -> Floats:
        """A value beyond the range is taken to be just inside it."""
        if self.is_bounded:
            low, high = self.prior.bounds
            values = self._wrapped(values - self.turn) if self.prior.periodic else values
            coordinates = np.log(np.fmax(values, 1e-300)) if self.prior.logarithmic else values
            points: Floats = ndtri(((coordinates - low) / (high - low)).clip(_EDGE, 1 - _EDGE))
            return points
        if not self.is_straight:
            wall, side = self._wall
            values = side * np.log(np.maximum(side * (values - wall), 1e-300))
        return (values - self.centre) / self.size

    def log_slope(self, points: Floats) -> Floats:
        """Of the prior's coordinate, which is the value or its logarithm."""
        if self.is_bounded:
            low, high = self.prior.bounds
            return -0.5 * points * points + (math.log(high - low) - LOG_ROOT_TAU)
        if self.is_straight:
            return np.full_like(points, math.log(self.size))
        log_slope = math.log(self.size) + self._wall[1] * (self.centre + self.size * points)
        return log_slope - np.log(self.values(points)) if self.prior.logarithmic else log_slope

    def log_prior(self, points: Floats, values: Floats) -> Floats:
        """Up to a constant."""
        if self.prior.flat:
            return self.log_slope(points)
        coordinates = np.log(values) if self.prior.logarithmic else values
        return self.log_slope(points) + self.prior.log_density(coordinates)

    def prior_slopes(self, points: Floats) -> tuple[Floats, Floats]:
        """The gradient of ``log_prior``, and a curvature that is never negative."""
        stencil = points + np.array([[-0.01], [0.0], [0.01]])
        below, here, above = self.log_prior(stencil, self.values(stencil))
        return (above - below) / 0.02, np.maximum(2 * here - above - below, 0) / 1e-4
