"""A weight that raises a posterior's tails, so that they get more than their share of care."""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats

_LARGEST_BOOST = 5.0  # in log weight; unbounded, it would chase plateaus and funnels
_EXTREMITY = 0.45


class TailBoost(NamedTuple):
    """Arrays have leading axes (sources, parts)."""

    typical: Floats  # the log density
    centre: Floats  # (coordinates,)
    sd: Floats

    @classmethod
    def of(cls, points: Floats, log_density: Floats, shares: Floats) -> "TailBoost":
        """From draws, and each part's weights on them (sources, parts, count)."""
        shares = shares / shares.sum(axis=2, keepdims=True)
        counts = (shares > 1e-100).any(axis=1)
        anchor = np.take_along_axis(points, shares[:, :1].argmax(axis=2)[..., None], axis=2)
        offsets = np.where(counts[:, None], points - anchor, 0.0)
        mean = shares @ offsets.mT
        variance = np.abs(shares @ (offsets * offsets).mT - mean * mean)
        typical = np.vecdot(shares, np.where(counts, log_density, 0.0)[:, None])
        return cls(typical, anchor.mT + mean, np.sqrt(variance) + 1e-300)

    def distance(self, points: Floats) -> Floats:
        """How many deviations out the most extreme coordinate is."""
        standard = (points[:, None] - self.centre[..., None]) / self.sd[..., None]
        distance: Floats = np.abs(standard).max(axis=2)
        return distance

    def __call__(self, points: Floats, log_density: Floats) -> Floats:
        """The log weight (sources, parts, count).

        A tail is where the density is low; where it is higher than any Gaussian would reach,
        as in a funnel's neck; or where some coordinate is extreme, as at a thin ridge's end.
        """
        dimension = points.shape[1]
        excess = log_density[:, None] - self.typical[..., None]
        loss = 1 - 1 / (1 + 2 / math.sqrt(dimension))
        by_density = loss * np.maximum(-excess, excess - dimension - 2)
        by_distance = _EXTREMITY * (self.distance(points) ** 2 - 2 * math.log(2 * dimension))
        return np.fmin(np.maximum(by_density, by_distance), _LARGEST_BOOST)
