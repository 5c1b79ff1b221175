"""A Gaussian picture of the posterior, which guides the steps but never decides them."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats

_LARGEST_CHANGE = 1e3


class Shape(NamedTuple):
    mean: Floats  # (coordinates,)
    factor: Floats  # covariance = factor @ factor.T

    @property
    def spread(self) -> Floats:
        spread: Floats = np.hypot.reduce(np.abs(self.factor), axis=1)
        return spread

    @property
    def whitener(self) -> Floats:
        """The inverse of the factor, found in units that make its rows alike."""
        spread = self.spread
        inverse: Floats = np.linalg.pinv(self.factor / spread[:, np.newaxis]) / spread
        return inverse

    def whiten(self, points: Floats) -> Floats:
        """(coordinates, count) in units in which this Gaussian is a standard normal."""
        return self.whitener @ (points - self.mean[:, np.newaxis])

    def toward(self, window: Floats, time: float) -> "Shape":
        """Move toward the draws in ``window``, as far as their number warrants.

        ``time`` is a guess of the steps per independent draw. Widths are blended as
        logarithms, so that one which is wrong by orders of magnitude is soon forgotten.
        """
        draws = window.reshape(len(window), -1)
        white = self.whiten(draws)
        white -= white.mean(axis=1, keepdims=True)
        variances, axes = np.linalg.eigh(white @ white.T / white.shape[1])
        independent = white.shape[1] / time
        trust = independent / (independent + 2 * len(window))
        change = np.sqrt(variances.clip(_LARGEST_CHANGE**-2, _LARGEST_CHANGE**2)) ** trust
        return Shape(draws.mean(axis=1), self.factor @ (axes * change))
