"""One source's posterior on the whole real line, and random walks on it."""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import join
from credfit.engine.chains.moves import accepted
from credfit.engine.proposals.proposal import Broad
from credfit.engine.proposals.unbounding import rebound, unbound, used_bounds
from credfit.engine.target import Target

_NEAR_BOUND = 20.0  # times the broad scale, which covers every peak


class Walked(NamedTuple):
    places: Floats  # (coordinates, crowds, count)
    log_density: Floats  # (crowds, count)


class OpenSpace:
    """Points are (coordinates, count): logits near a bound, and of about unit size elsewhere."""

    def __init__(self, target: Target, broad: Broad) -> None:
        self._target, self._broad = target, broad
        centre, scale = broad.centre[0], broad.scale[0]
        # The ridges of linear coordinates are straight, and a logit would bend them.
        reach = np.where(target.linear, -np.inf, _NEAR_BOUND * scale)
        low, high = self._box = used_bounds(target.low[0], target.high[0], centre, reach)
        is_open = np.isinf(low) & np.isinf(high)
        self._origin = np.where(is_open, centre, 0.0)[:, None]
        self._unit = np.where(is_open, scale, 1.0)[:, None]

    def opened(self, coordinates: Floats) -> Floats:
        """Not finite for a point on a bound or beyond it."""
        return (unbound(coordinates, *self._box)[0] - self._origin) / self._unit

    def coordinates(self, points: Floats) -> Floats:
        return rebound(self._origin + self._unit * points, *self._box)

    def log_volume(self, points: Floats) -> Floats:
        """Added to a log density over the coordinates, it gives that over this space."""
        log_slopes = unbound(self.coordinates(points), *self._box)[1]
        volume: Floats = np.log(self._unit).sum() - log_slopes.sum(axis=0)
        return volume

    def draw_broadly(self, rng: np.random.Generator, count: int) -> Floats:
        return self.opened(self._broad.draw(self._target, rng, count)[0])

    def log_broad(self, points: Floats) -> Floats:
        inside, log_prior, log_volume = self._closed(points)
        return np.fmax(
            self._broad.log_density(self._target, inside, log_prior)[0] + log_volume, -np.inf
        )

    def log_density(self, points: Floats) -> Floats:
        inside, log_prior, log_volume = self._closed(points)
        return np.fmax(self._target.log_density(inside, log_prior)[0] + log_volume, -np.inf)

    def _closed(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        inside, log_volume = self.coordinates(points), self.log_volume(points)
        log_prior = self._target.log_prior(inside[None])
        return inside[None], np.where(np.isfinite(log_volume), log_prior, -np.inf), log_volume

    def walk(self, places: Floats, steps: int, rng: np.random.Generator) -> Walked:
        """Differential evolution within each crowd.

        ``places`` is (coordinates, crowds, walkers). The result is from the later steps.
        """
        dimension, *shape = places.shape

        def heights_at(points: Floats) -> Floats:
            return self.log_density(points.reshape(dimension, -1)).reshape(shape)

        heights, trail = heights_at(places), []
        for _ in range(steps):
            gaps = places[..., rng.permutation(shape[1])] - places[..., rng.permutation(shape[1])]
            offers = places + gaps * rng.lognormal(-math.log(dimension) / 2, 0.8, shape)
            offered = heights_at(offers)
            taken = accepted(offered - heights, rng)
            places, heights = np.where(taken, offers, places), np.where(taken, offered, heights)
            trail.append(Walked(places, heights))
        return join(trail[steps // 2 - 1 :: 2], axis=-1)
