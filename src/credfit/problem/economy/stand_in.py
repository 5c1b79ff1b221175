"""An estimate of the log likelihood that knows where it is good enough."""

from abc import ABC, abstractmethod

import numpy as np

from credfit.arrays import Floats, Mask

_AT_A_POINT = 2.0  # times the tolerated rms error
_DEPTH_SCALE = 4.0  # the tolerance grows as a small power of the posterior's rarity


class StandIn(ABC):
    calls_model = False
    _tolerance: float
    _typical: float  # the log likelihood under which a point is rare

    @abstractmethod
    def __call__(self, points: Floats, values: Floats) -> tuple[Floats, Floats]:
        """The log likelihood at (coordinates, count), and how far off that may be."""

    def calibrate(self, tolerance: float, exact: Floats, dimension: int) -> None:
        """``exact`` is the log likelihood at some points around the peak."""
        self._tolerance = _AT_A_POINT * tolerance
        self._typical = float(exact.max()) - dimension / 2

    def judged(self, points: Floats, values: Floats) -> tuple[Floats, Mask]:
        """The log likelihood, and where it may be used."""
        found, error = self(points, values)
        depth = np.maximum(self._typical - found, 0.0)
        allowed = np.minimum(self._tolerance * np.exp(depth / _DEPTH_SCALE), 0.1 * depth + 0.1)
        return found, (error < allowed) & np.isfinite(found)
