"""What the engine needs to know about a posterior.

Points have shape (sources, coordinates, count): with the count last, every operation
runs over long contiguous rows, however few the coordinates.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.differences import Expansion, expand_by_differences, felt_reach


class Target(ABC):
    """A batch of posteriors, one per source, over coordinates that lie in a box.

    A source axis of length one is shared by all sources.
    """

    sources: int = 1
    low: Floats  # (sources, coordinates); may be infinite
    high: Floats
    width: Floats  # the prior's rough extent; infinite where nothing sets a scale
    hint: Floats  # where the user expects the mode; NaN where they did not say
    improper: Mask  # (coordinates,): the prior cannot be normalised
    unranged: Mask  # improper, and the data may fail to confine it
    linear: Mask  # the residuals are jointly linear in these
    has_residuals: bool = False  # so that every expansion has a sound curvature
    _floor: float | None = None
    _region: Callable[[Floats], Mask] | None = None
    single_peaked: bool = False  # known in advance
    expands_coarsely: bool = False  # a coarse likeness has sound expansions too
    batched: bool  # whether many points cost far less than as many calls
    size: int = 1  # data values per evaluation: a measure of cost that needs no clock

    @property
    def dimension(self) -> int:
        return int(self.low.shape[-1])

    @property
    def cost(self) -> int:
        """Of one evaluation, in data values."""
        return self.size if self.batched else max(self.size, 2000)

    @property
    def shaping(self) -> Mask:
        """The coordinates that place or shape a feature, and so may have rival values."""
        return ~self.linear

    @property
    def has_evidence(self) -> bool:
        return not self.improper.any()

    @abstractmethod
    def log_prior(self, points: Floats) -> Floats:
        """The log prior density, (sources, count); -inf outside the prior."""

    @abstractmethod
    def log_likelihood(self, points: Floats, wanted: Mask) -> Floats:
        """The log likelihood where ``wanted`` and -inf elsewhere; never NaN or +inf."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws from the prior; where that is improper, guesses over many scales."""

    def log_density(self, points: Floats, log_prior: Floats | None = None) -> Floats:
        """The unnormalised log posterior, (sources, count). ``log_prior`` saves working it out."""
        log_prior = self.log_prior(points) if log_prior is None else log_prior
        wanted = log_prior > -np.inf
        if self._region is not None:
            wanted &= self._region(points)
        found = log_prior + self.log_likelihood(points, wanted)
        return found if self._floor is None else np.where(found > self._floor, found, -np.inf)

    @contextmanager
    def restricted(
        self, *, floor: float | None = None, region: Callable[[Floats], Mask] | None = None
    ) -> Iterator[None]:
        """For a while, ``log_density`` is -inf under ``floor`` and outside ``region``."""
        before = self._floor, self._region
        self._floor, self._region = floor, region or self._region
        try:
            yield
        finally:
            self._floor, self._region = before

    def extent(self, points: Floats) -> Floats:
        """How far each coordinate of (sources, coordinates) might plausibly have to move."""
        if not self.improper.any():
            return self.width
        return np.where(self.width < np.inf, self.width, 3 * np.abs(points) + (points == 0))

    def expand(self, points: Floats, previous: Expansion | None, *, exact: bool) -> Expansion:
        """The log density's expansion at one point per source, given one from nearby.

        Unless ``exact``, the curvature may be an update of the previous one, and the point
        may be moved to one that is plainly better.
        """
        room = np.minimum(points - self.low, self.high - points)
        reach = np.minimum(room, 0.1 * self.extent(points))
        # A value near zero says nothing of its scale, so it must not shrink the steps.
        widest = np.where(np.isinf(self.width), np.minimum(room, reach + 0.1), reach)
        return expand_by_differences(
            self.log_density,
            points,
            widest if previous is not None else felt_reach(self.log_density, points, reach, widest),
            previous,
            exact=exact,
            thrifty=not self.batched,
        )

    def adequacy(self, points: Floats, log_density: Floats) -> Floats:
        """For each source, 1 if the point explains the data, -1 if not, and 0 if unknown."""
        return np.zeros(len(points))

    def leaves_no_pattern(self, points: Floats) -> Mask:
        """For each source: the point explains most of the data, and what is left looks random."""
        return np.zeros(len(points), dtype=bool)

    def clues(self, point: Floats) -> Floats:
        """For one source: starts (coordinates, count) that might explain what a peak does not."""
        return np.empty((self.dimension, 0))

    def thinned(self, size: int, rng: np.random.Generator) -> "Target | None":
        """The posterior given only about that many of the data values, if there is such a thing."""
        return None

    def coarse(self, peak: Floats, root: Floats, rng: np.random.Generator) -> "Target":
        """A quicker likeness that is good enough to search on, as tested around a peak."""
        return self

    def mirrors(self) -> tuple[Indices, Floats]:
        """Orders and signs, each (candidates, coordinates), that may leave the density as it is."""
        return np.empty((0, self.dimension), np.intp), np.empty((0, self.dimension))

    def present(self, points: Floats) -> Floats:
        """Chains (sources, coordinates, chains, steps) as the caller of the engine knows them."""
        return points

    def take(self, sources: Indices) -> Self:
        """The target of the given sources, which may repeat."""
        return self
