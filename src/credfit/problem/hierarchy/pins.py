"""Hyperparameters that are fixed at a number, or held to a narrow range by their prior.

A fixed moment is a curve among the means, spreads and correlations of the unbounded scale, and a
narrow prior is a thin, bent layer. So the chains move only the other settings and any such narrow
moment itself, and the setting that stands behind a pinned moment is solved for.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import EPSILON
from credfit.problem.hierarchy.moments import (
    correlation_series,
    mean_and_sd,
    moments,
    sloped,
    summed,
)
from credfit.problem.hierarchy.scales import Scale

_NEWTON_STEPS, _LONGEST_STEP = 25, 0.7
_TOLERANCE = 1e-7  # of a spread
_NARROW_TOLERANCE = 1e-5  # of a narrow prior's width


class Narrow(NamedTuple):
    """A moment's narrow prior. The prior's numbers times ``factor`` are in the moment's unit."""

    scale: Scale
    factor: float
    middle: float

    @property
    def tolerance(self) -> float:
        return _NARROW_TOLERANCE * self.factor * self.scale.prior.width


class Pins:
    """``fixed`` has each reported moment, or NaN, and ``narrow`` is by index among them.

    What no population can meet is NaN.
    """

    def __init__(
        self,
        scales: Sequence[Scale],
        fixed: Floats,
        freedom: float | None,
        narrow: Mapping[int, Narrow] = {},
    ) -> None:
        self._scales, self._freedom, self._narrow = scales, freedom, narrow
        self._cuts = len(scales), 2 * len(scales)
        self.is_free = np.isnan(fixed)
        self._usual, self._tolerance = fixed[:, None].copy(), np.full((len(fixed), 1), np.inf)
        for index, own in narrow.items():
            self._usual[index], self._tolerance[index] = own.middle, own.tolerance
        self.is_pinned = ~np.isnan(self._usual[:, 0])

    def free(self, unbounded: Floats) -> Floats:
        """Of (names, chains), the free ones, carried onto the real line."""
        mean, sd, rho = np.split(unbounded, self._cuts)
        whole = np.vstack([mean, np.log(sd), np.arctanh(rho)])
        for index, scale, values in self._narrow_values(unbounded):
            whole[index] = scale.unbounded(values)
        return whole[self.is_free]

    def log_density(self, unbounded: Floats) -> Floats:
        """The slope of the settings that are not pinned by ``free``, and the narrow priors."""
        _, sd, rho = np.split(unbounded, self._cuts)
        total = np.log(np.vstack([sd, 1 - rho * rho])[~self.is_pinned[len(sd) :]]).sum(axis=0)
        for _, scale, values in self._narrow_values(unbounded):
            total += scale.log_prior(scale.unbounded(values), values)
        return total

    def _narrow_values(self, unbounded: Floats) -> Iterator[tuple[int, Scale, Floats]]:
        if self._narrow:
            found = moments(self._scales, unbounded, self._freedom)
            for index, own in self._narrow.items():
                yield index, own.scale, found[index] / own.factor

    def population(self, free: Floats) -> tuple[Floats, Floats]:
        """The means (chains, members), and the triangular factor."""
        whole = np.zeros((len(self.is_free), free.shape[1]))
        whole[self.is_free] = free
        wanted = self._usual.repeat(free.shape[1], axis=1)
        for index, own in self._narrow.items():
            wanted[index] = own.factor * own.scale.values(whole[index])
        mean, sd, rho = np.split(whole, self._cuts)
        count = len(mean)
        for row in range(count):
            mean[row], sd[row] = self.member(row, mean[row], np.exp(sd[row]), wanted)
        matrix = np.tile(np.eye(count), (free.shape[1], 1, 1))
        for index, (i, j) in enumerate(combinations(range(count), 2)):
            found = self.pair(index, mean, sd, np.tanh(rho[index]), [i, j], wanted)
            matrix[:, i, j] = matrix[:, j, i] = found
        is_met = np.isfinite(matrix.sum(axis=(1, 2)) + (mean + np.log(sd)).sum(axis=0))
        is_met[is_met] = np.linalg.eigvalsh(matrix[is_met])[:, 0] > 1e-12
        matrix[~is_met], sd[:, ~is_met], mean[:, ~is_met] = np.eye(count), 1.0, np.nan
        return mean.T, sd.T[..., None] * np.linalg.cholesky(matrix)

    def member(
        self, row: int, mean: Floats, sd: Floats, wanted: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The same, but for those that must change to give the ``wanted`` moments.

        Those are (names, chains). By default, a narrow one is in the middle of its prior.
        """
        scale, rows = self._scales[row], [row, len(self._scales) + row]
        if not (is_fixed := self.is_pinned[rows, None]).any():
            return mean, sd
        wanted = np.broadcast_to((self._usual if wanted is None else wanted)[rows], (2, len(mean)))
        if is_fixed[0]:
            mean = scale.unbounded(wanted[0])
        if is_fixed[1]:
            small = np.full(len(mean), 1e-3)
            sd = wanted[1] * small / mean_and_sd(scale, mean, small, self._freedom)[1]
            sd = sd if scale.is_straight else np.minimum(sd, 1.0)
        for _ in range(_NEWTON_STEPS):
            found, slopes = sloped(scale, mean, sd, self._freedom)
            miss = np.where(is_fixed, wanted - found, 0.0)
            allowed = np.minimum(_TOLERANCE * found[1], self._tolerance[rows])
            is_off = (np.abs(miss) > allowed + 8 * EPSILON * abs(found)).any(axis=0)
            if not is_off.any():
                return mean, sd
            (a, b), (c, d) = np.where(is_fixed[..., None], slopes, np.eye(2)[..., None])
            step = np.array([d * miss[0] - b * miss[1], (a * miss[1] - c * miss[0]) / sd])
            step /= a * d - b * c
            step /= np.maximum(np.abs(step).max(axis=0) / _LONGEST_STEP, 1)
            mean, sd = mean + step[0], sd * np.exp(step[1])
        return np.where(is_off, np.nan, mean), sd

    def pair(
        self,
        index: int,
        mean: Floats,
        sd: Floats,
        rho: Floats,
        rows: list[int],
        wanted: Floats | None = None,
    ) -> Floats:
        """Likewise for the correlation of two members."""
        if not self.is_pinned[index := self._cuts[1] + index]:
            return rho
        wanted = (self._usual if wanted is None else wanted)[index]
        allowed = np.minimum(_TOLERANCE, self._tolerance[index]) + 8 * EPSILON
        scales, rho = [self._scales[row] for row in rows], np.broadcast_to(wanted, rho.shape)
        series = correlation_series(scales, mean[rows], sd[rows], self._freedom)
        for _ in range(_NEWTON_STEPS):
            found, slope = summed(series, rho)
            if not (is_off := np.abs(wanted - found) > allowed).any():
                break
            rho = (rho + (wanted - found) / slope).clip(-1, 1)
        return np.where(is_off, np.nan, rho)
