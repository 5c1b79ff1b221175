"""What the engine needs to know about a hierarchy.

Every coordinate is unbounded, and about standard normal under its prior. The sources' points
are (coordinates, chains, sources), those of the population first.
"""

from abc import ABC, abstractmethod
from functools import cache
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices

_triangle = cache(np.tril_indices)


class Hyper(NamedTuple):
    """All that the sources have in common, for each chain."""

    mean: Floats  # (chains, members)
    factor: Floats  # lower triangular; factor @ factor.T is the covariance
    shared: Floats  # (chains, shared coordinates)

    @classmethod
    def of(cls, vectors: Floats, members: int) -> "Hyper":
        rows, columns = _triangle(members)
        factor = np.zeros((len(vectors), members, members))
        factor[:, rows, columns] = vectors[:, members : members + len(rows)]
        return cls(vectors[:, :members], factor, vectors[:, members + len(rows) :])

    @property
    def vectors(self) -> Floats:
        """(chains, coordinates). Unlike spreads and correlations, a factor has no funnel."""
        rows, columns = _triangle(self.mean.shape[1])
        return np.hstack([self.mean, self.factor[:, rows, columns], self.shared])


class Hierarchy(ABC):
    sources: int
    dimension: int  # of one source
    members: int  # how many of those follow the population
    shared: int
    is_cheap: bool  # a call on a few sources costs little more than its overhead
    freedom: float | None  # of a Student-t population
    is_pinned = False  # some hyperparameters are fixed, so only ``free`` may be moved

    def free(self, hyper: Hyper) -> Floats:
        """The coordinates (chains, count) in which the hyperparameters move. Pinned, no bounds."""
        return hyper.vectors

    def hyper(self, free: Floats) -> Hyper:
        return Hyper.of(free, self.members)

    @abstractmethod
    def log_local(self, points: Floats, shared: Floats, sources: Indices) -> Floats:
        """Each source's log likelihood, and log prior of what is outside the population.

        It is (chains, sources), and never NaN.
        """

    @abstractmethod
    def expand(self, points: Floats, sources: Indices) -> tuple[Floats, Floats, Floats]:
        """The value, gradient and curvature root of ``log_local``, with the sources first.

        ``points`` is (coordinates, sources), and the shared coordinates follow a source's own.
        """

    @abstractmethod
    def start(self, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """A mean and a factor that the hyperprior allows, near these means and spreads."""

    @abstractmethod
    def log_hyperprior(self, hyper: Hyper) -> Floats:
        """As a density of ``free(hyper)``."""

    @abstractmethod
    def present(self, hyper: Hyper) -> Floats:
        """The hyperparameters (chains, names) as the caller of the engine knows them."""
