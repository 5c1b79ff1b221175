"""Hyperparameters that are fixed at a number.

A fixed moment is a curve among the means, spreads and correlations of the unbounded scale. So the
chains move only the others, and the one that stands behind that moment is solved for.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import EPSILON
from credfit.problem.hierarchy.moments import correlation_series, mean_and_sd, sloped, summed
from credfit.problem.hierarchy.scales import Scale

_NEWTON_STEPS, _LONGEST_STEP = 25, 0.7
_TOLERANCE = 1e-7  # of a spread


class Pins:
    """``wanted`` has each reported moment, or NaN where it is free. What none can meet is NaN."""

    def __init__(self, scales: Sequence[Scale], wanted: Floats, freedom: float | None) -> None:
        self._scales, self._wanted, self._freedom = scales, wanted, freedom
        self.is_free = np.isnan(wanted)
        self._cuts = len(scales), 2 * len(scales)

    def free(self, unbounded: Floats) -> Floats:
        """Of (names, chains), the free ones, carried onto the real line."""
        mean, sd, rho = np.split(unbounded, self._cuts)
        return np.vstack([mean, np.log(sd), np.arctanh(rho)])[self.is_free]

    def log_slope(self, sd: Floats, rho: Floats) -> Floats:
        """Of the free spreads and correlations, by what ``free`` makes of them."""
        slopes = np.vstack([sd, 1 - rho * rho])[self.is_free[len(sd) :]]
        total: Floats = np.log(slopes).sum(axis=0)
        return total

    def population(self, free: Floats) -> tuple[Floats, Floats]:
        """The means (chains, members), and the triangular factor."""
        whole = np.zeros((len(self.is_free), free.shape[1]))
        whole[self.is_free] = free
        mean, sd, rho = np.split(whole, self._cuts)
        count = len(mean)
        for row in range(count):
            mean[row], sd[row] = self.member(row, mean[row], np.exp(sd[row]))
        matrix = np.tile(np.eye(count), (free.shape[1], 1, 1))
        for index, (i, j) in enumerate(combinations(range(count), 2)):
            matrix[:, i, j] = matrix[:, j, i] = self.pair(
                index, mean, sd, np.tanh(rho[index]), [i, j]
            )
        is_met = np.isfinite(matrix.sum(axis=(1, 2)) + (mean + np.log(sd)).sum(axis=0))
        is_met[is_met] = np.linalg.eigvalsh(matrix[is_met])[:, 0] > 1e-12
        matrix[~is_met], sd[:, ~is_met], mean[:, ~is_met] = np.eye(count), 1.0, np.nan
        return mean.T, sd.T[..., None] * np.linalg.cholesky(matrix)

    def member(self, row: int, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """The same, but for those that must change to give the wanted moments."""
        scale, wanted = self._scales[row], self._wanted[[row, len(self._scales) + row], None]
        if not (is_fixed := ~np.isnan(wanted)).any():
            return mean, sd
        if is_fixed[0]:
            mean = scale.unbounded(wanted[0]).repeat(len(mean))
        if is_fixed[1]:
            narrow = np.full(len(mean), 1e-3)
            sd = wanted[1] * narrow / mean_and_sd(scale, mean, narrow, self._freedom)[1]
            sd = sd if scale.is_straight else np.minimum(sd, 1.0)
        for _ in range(_NEWTON_STEPS):
            found, slopes = sloped(scale, mean, sd, self._freedom)
            miss = np.where(is_fixed, wanted - found, 0.0)
            is_off = (np.abs(miss) > _TOLERANCE * found[1] + 8 * EPSILON * abs(found)).any(axis=0)
            if not is_off.any():
                return mean, sd
            (a, b), (c, d) = np.where(is_fixed[..., None], slopes, np.eye(2)[..., None])
            step = np.array([d * miss[0] - b * miss[1], (a * miss[1] - c * miss[0]) / sd])
            step /= a * d - b * c
            step /= np.maximum(np.abs(step).max(axis=0) / _LONGEST_STEP, 1)
            mean, sd = mean + step[0], sd * np.exp(step[1])
        return np.where(is_off, np.nan, mean), sd

    def pair(self, index: int, mean: Floats, sd: Floats, rho: Floats, rows: list[int]) -> Floats:
        """Likewise for the correlation of two members."""
        if np.isnan(wanted := self._wanted[self._cuts[1] + index]):
            return rho
        scales, rho = [self._scales[row] for row in rows], np.full(len(rho), wanted)
        series = correlation_series(scales, mean[rows], sd[rows], self._freedom)
        for _ in range(_NEWTON_STEPS):
            found, slope = summed(series, rho)
            if not (is_off := np.abs(wanted - found) > _TOLERANCE).any():
                break
            rho = (rho + (wanted - found) / slope).clip(-1, 1)
        return np.where(is_off, np.nan, rho)
