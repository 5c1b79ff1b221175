"""What every prior provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats

ONE_SIGMA = 0.15865525393145707, 0.5, 0.8413447460685429  # a normal's shares below -1, 0 and 1


class Tail(NamedTuple):
    """The probability on one side of a coordinate, and the inverse of that function."""

    share: Callable[[float], Any]
    quantile: Callable[[Floats], Floats]


class Relation:
    """A prior on several parameters together."""


class Prior(ABC):
    """The prior of one parameter.

    A subclass needs ``support``, ``width``, ``log_density`` and ``draw``. The engine moves in a
    *coordinate*: the parameter's value or, for a logarithmic prior, its natural logarithm.
    Everything here but ``support`` speaks of that coordinate.
    """

    logarithmic = False
    flat = False  # constant between its bounds
    log_concave = False
    periodic = False
    unit: Any = None  # an astropy unit, which the parameter then has

    @property
    @abstractmethod
    def support(self) -> tuple[float, float]:
        """The lowest and highest value that the parameter can take."""

    @property
    def bounds(self) -> tuple[float, float]:
        if not self.logarithmic:
            return self.support
        with np.errstate(divide="ignore"):
            low, high = np.log(self.support)
        return float(low), float(high)

    @property
    @abstractmethod
    def width(self) -> float:
        """The rough extent of the prior; infinite if it is improper."""

    @abstractmethod
    def log_density(self, coordinate: Floats) -> Floats:
        """The normalised log density between the bounds."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Independent draws; only for a proper prior."""

    def between(self, low: float, high: float) -> "Prior | None":
        """This prior cut to a range of values, if that is one of its own kind."""
        return None

    def tails(self) -> tuple[Tail, Tail] | None:
        """The lower and upper tail, if they are known."""
        return None

    def slope(self, coordinate: Floats) -> tuple[Floats, Floats]:
        """The gradient of the log density, and a curvature that is never negative."""
        low, high = self.bounds
        room = np.minimum(coordinate - low, high - coordinate)
        step = 1e-3 * np.minimum(room, self.width)
        below, here, above = self.log_density(coordinate + np.multiply.outer((-1, 0, 1), step))
        gradient = (above - below) / (2 * step)
        return gradient, np.abs(above + below - 2 * here) / step**2


class Settled(Prior):
    """A prior that works out its support and width once, when it is made."""

    support: tuple[float, float] = (-np.inf, np.inf)
    width: float = np.inf
