"""What the engine needs to know about a posterior.

Points have shape (sources, coordinates, count): with the count last, every operation
runs over long contiguous rows, however few the coordinates.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from credfit.arrays import Floats, Indices, Mask


class Expansion(NamedTuple):
    """A quadratic approximation of a log density around one point per source."""

    point: Floats  # (sources, coordinates)
    value: Floats  # (sources,)
    gradient: Floats  # (sources, coordinates)
    # (sources, rows, coordinates); root.T @ root is the curvature. The product itself
    # would lose a line whose x is a Julian date to rounding.
    root: Floats


class Target(ABC):
    """A batch of posteriors, one per source, over coordinates that lie in a box.

    A source axis of length one is shared by all sources.
    """

    sources: int = 1
    low: Floats  # (sources, coordinates); may be infinite
    high: Floats
    improper: Mask  # (coordinates,): true where the prior cannot be normalised
    batched: bool  # whether many points cost far less than as many calls
    size: int = 1  # data values per evaluation: a measure of cost that needs no clock

    @property
    def dimension(self) -> int:
        return int(self.low.shape[-1])

    @abstractmethod
    def log_prior(self, points: Floats) -> Floats:
        """The log prior density, (sources, count); -inf outside the prior."""

    @abstractmethod
    def log_likelihood(self, points: Floats, wanted: Mask) -> Floats:
        """The log likelihood where ``wanted`` and -inf elsewhere; never NaN or +inf."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws from the prior; where that is improper, guesses over many scales."""

    def log_density(self, points: Floats) -> Floats:
        """The unnormalised log posterior, (sources, count)."""
        log_prior = self.log_prior(points)
        return log_prior + self.log_likelihood(points, log_prior > -np.inf)

    def take(self, sources: Indices) -> Self:
        """The target of the given sources, which may repeat."""
        return self
