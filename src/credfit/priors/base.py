"""What every prior provides."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from credfit.arrays import Floats


class Prior(ABC):
    """The prior of one parameter.

    The engine moves in a *coordinate*: the parameter's value or, for a logarithmic prior,
    its natural logarithm. Everything here but ``support`` speaks of that coordinate.
    """

    logarithmic: ClassVar[bool] = False
    flat: ClassVar[bool] = False  # constant between its bounds
    log_concave: ClassVar[bool] = False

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

    def slope(self, coordinate: Floats) -> tuple[Floats, Floats]:
        """The gradient of the log density, and a curvature that is never negative."""
        low, high = self.bounds
        room = np.minimum(coordinate - low, high - coordinate)
        step = 1e-3 * np.minimum(room, self.width)
        below, here, above = self.log_density(coordinate + np.multiply.outer((-1, 0, 1), step))
        gradient = (above - below) / (2 * step)
        return gradient, np.abs(above + below - 2 * here) / step**2
