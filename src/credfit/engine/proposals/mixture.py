"""A mixture of transformed Student-t distributions, one mixture for each source."""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import gather, log_add, select
from credfit.engine.proposals.bend import Bend
from credfit.engine.proposals.unbounding import bounded_rows, rebound, unbound

# Every component has a wide, heavy-tailed share, which keeps the importance weights bounded.
_WIDE_SHARE = 0.06
_WIDE_FREEDOM = 3.0
_WIDE_VARIANCE = 1.8
_STRIDE_SHARE = 0.5
_CHUNK_VALUES = 24_000


class Mixture(NamedTuple):
    """Arrays have leading axes (sources, components).

    A component is a spherical distribution in its own *latent* space. Points get there by
    unbounding, whitening and an optional bend.
    """

    log_weight: Floats
    low: Floats
    high: Floats
    # Draws further than this from the centre are lost, and the density there is zero. The
    # exponential of a heavy tail would hand the user's function absurd numbers.
    reach: Floats
    centre: Floats
    whitener: Floats
    factor: Floats  # the whitener's inverse
    log_height: Floats  # the log determinant of the whitener
    freedom: Floats  # of the core Student-t, which has unit variance
    bend: Bend | None

    def to_latent(self, points: Floats) -> tuple[Floats, Floats]:
        """For points (sources, 1 or components, coordinates, count), with the log Jacobian."""
        offsets = points - self.centre[..., None]
        log_jacobian = self.log_height[..., None]
        if rows := bounded_rows(self.low, self.high):
            unbounded, slopes = unbound(
                points[:, :, rows], self.low[..., rows], self.high[..., rows]
            )
            unbounded = unbounded - self.centre[:, :, rows, None]
            offsets[:, :, rows] = unbounded
            slopes[~(np.abs(unbounded) < self.reach[:, :, rows, None])] = -np.inf
            log_jacobian = log_jacobian + slopes.sum(axis=2)
        latent: Floats = self.whitener @ offsets
        if self.bend is not None:
            latent, log_slope = self.bend.to_latent(latent)
            log_jacobian = log_jacobian + log_slope
        return latent, log_jacobian

    def _from_latent(self, latent: Floats) -> Floats:
        whitened = latent if self.bend is None else self.bend.from_latent(latent)
        offsets = self.factor @ whitened
        points = offsets + self.centre[..., None]
        if rows := bounded_rows(self.low, self.high):
            bounded = rebound(points[:, :, rows], self.low[..., rows], self.high[..., rows])
            within = np.abs(offsets[:, :, rows]) < self.reach[:, :, rows, None]
            points[:, :, rows] = np.where(within, bounded, np.nan)
        return points

    def log_terms(self, points: Floats) -> Floats:
        """Each component's weighted log density at (sources, coordinates, count)."""
        sources, components, dimension = self.centre.shape
        size = max(32, _CHUNK_VALUES // (sources * components * dimension))
        terms = np.empty((sources, components, points.shape[-1]))
        heights = self._log_heights()
        for first in range(0, points.shape[-1], size):
            latent, log_jacobian = self.to_latent(points[:, None, :, first : first + size])
            radius = np.einsum("smdn,smdn->smn", latent, latent)
            core, wide = self._log_radial(radius, self.freedom[..., None], heights)
            terms[..., first : first + size] = log_add(core, wide) + log_jacobian
        return np.fmax(terms + self.log_weight[..., None], -np.inf)

    def _log_heights(self) -> tuple[Floats, float]:
        dimension = self.centre.shape[-1]
        core = [_log_t_height(each, each - 2, dimension) for each in self.freedom.ravel().tolist()]
        wide = _log_t_height(_WIDE_FREEDOM, _WIDE_FREEDOM * _WIDE_VARIANCE, dimension)
        heights = np.array(core).reshape(*self.freedom.shape, 1)
        return heights + math.log(1 - _WIDE_SHARE), wide + math.log(_WIDE_SHARE)

    def _log_radial(
        self, radius: Floats, freedom: Floats, heights: tuple[Floats, float]
    ) -> tuple[Floats, Floats]:
        """The core's and the wide share's log densities at a squared latent radius."""
        dimension = self.centre.shape[-1]
        core = np.log(1 + radius / (freedom - 2)) * (-0.5 * (freedom + dimension))
        wide = np.log(1 + radius / (_WIDE_FREEDOM * _WIDE_VARIANCE))
        return heights[0] + core, heights[1] - 0.5 * (_WIDE_FREEDOM + dimension) * wide

    def draw(self, rng: np.random.Generator, components: Indices) -> Floats:
        """A point from each of the components (sources, count)."""
        wide = rng.random(components.shape) < _WIDE_SHARE
        freedom = gather(self.freedom, components)
        latent = rng.standard_normal((len(components), self.centre.shape[-1], components.shape[1]))
        latent *= _draw_scale(rng, freedom, wide, 0, 0.0)[:, None]
        return self._by_component(latent, components, forward=False)

    def nudge(
        self, rng: np.random.Generator, points: Floats, components: Indices
    ) -> tuple[Floats, Floats]:
        """A short step in each point's latent space, and how far it is from being reversible.

        Most are Crank-Nicolson steps, which are reversible for the component. The rest are
        strides along one latent axis, which can carry a point far down a funnel or valley.
        """
        latent = self._by_component(points, components, forward=True)
        freedom = gather(self.freedom, components)
        core_height, wide_height = self._log_heights()
        heights = gather(core_height[..., 0], components), wide_height
        radius = np.vecdot(latent.mT, latent.mT)
        core, wide = self._log_radial(radius, freedom, heights)
        is_wide = rng.logistic(size=radius.shape) < wide - core
        scale = _draw_scale(rng, freedom, is_wide, latent.shape[1], radius)
        stride = 0.8 * 0.1 ** rng.random(radius.shape)  # short ones free a chain that is stuck
        noise = rng.standard_normal(latent.shape)
        mixed = np.sqrt(1 - stride**2)[:, None] * latent + (stride * scale)[:, None] * noise
        # The first axis shapes all the others, so it gets half of the strides.
        axis = rng.integers(-latent.shape[1], latent.shape[1], radius.shape).clip(0)
        along = np.arange(latent.shape[1])[:, None] == axis[:, None]
        is_stride = rng.random(radius.shape) < _STRIDE_SHARE
        moved = np.where(is_stride[:, None], latent + along * noise * 5 * stride[:, None], mixed)
        after = self._log_radial(np.vecdot(moved.mT, moved.mT), freedom, heights)
        log_ratio = np.where(is_stride, log_add(*after) - log_add(core, wide), 0.0)
        return self._by_component(moved, components, forward=False), log_ratio

    def _by_component(self, points: Floats, components: Indices, *, forward: bool) -> Floats:
        """Map each point by its own component, in tiles that each belong to just one."""
        sources, count = self.log_weight.shape

        def apply(part: Mixture, tiles: Floats) -> Floats:
            return (
                part.to_latent(tiles[:, None])[0] if forward else part._from_latent(tiles[:, None])
            )[:, 0]

        if count == 1:
            return apply(self, points)
        keys = (components + count * np.arange(sources)[:, None]).ravel()
        members = np.bincount(keys, minlength=sources * count)
        size = -(-components.shape[1] // (2 * count))
        tiles_of = -(-members // size)
        rank = np.empty_like(keys)
        rank[keys.argsort(kind="stable")] = np.arange(len(keys))
        rank -= (members.cumsum() - members)[keys]
        tile, slot = (tiles_of.cumsum() - tiles_of)[keys] + rank // size, rank % size
        owners = np.repeat(np.arange(sources * count), tiles_of)[:, None]
        tiles = np.zeros((len(owners), points.shape[1], size))
        tiles[tile, :, slot] = points.mT.reshape(len(keys), -1)
        mapped = apply(select(self, np.divmod(owners, count)), tiles)[tile, :, slot]
        return np.ascontiguousarray(mapped.reshape(sources, -1, points.shape[1]).mT)


def _log_t_height(freedom: float, spread: float, dimension: int) -> float:
    gammas = math.lgamma((freedom + dimension) / 2) - math.lgamma(freedom / 2)
    return gammas - 0.5 * dimension * math.log(math.pi * spread)


def _draw_scale(
    rng: np.random.Generator, freedom: Floats, wide: Mask, dimension: int, radius: Floats | float
) -> Floats:
    """The Gaussian scale behind a Student-t, given a point of this squared radius, if any."""
    spread = np.where(wide, _WIDE_FREEDOM * _WIDE_VARIANCE, freedom - 2) + radius
    shape = np.where(wide, _WIDE_FREEDOM, freedom) + dimension
    return np.sqrt(spread / rng.chisquare(shape))
