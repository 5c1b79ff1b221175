"""The distribution from which the chains take their independent proposals."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import (
    categories,
    column_norms,
    diagonal_of,
    gather,
    log_add,
    log_sum,
    normalised,
    times,
)
from credfit.engine.modes.newton import barrier_slope
from credfit.engine.modes.peaks import Peaks
from credfit.engine.proposals.mixture import Mixture
from credfit.engine.proposals.unbounding import bounded_rows, reach_of, unbound, used_bounds
from credfit.engine.target import Target

_BROAD_SHARE = 0.015
_BROAD_DEVIATIONS = 5.0
_NEAR_BOUND = 2.5  # deviations
_LAPLACE_FREEDOM = 200.0


class Batch(NamedTuple):
    """Points (sources, coordinates, count) and their densities (sources, count)."""

    points: Floats
    log_density: Floats
    log_proposal: Floats

    @property
    def log_weight(self) -> Floats:
        return np.where(self.log_density > -np.inf, self.log_density - self.log_proposal, -np.inf)

    def pick(self, indices: Indices) -> "Batch":
        return Batch(*(gather(field, indices) for field in self))


class Broad(NamedTuple):
    """The prior, made proper: where it is not, a Student-t that covers every peak."""

    centre: Floats  # (sources, coordinates)
    scale: Floats

    def draw(self, target: Target, rng: np.random.Generator, count: int) -> Floats:
        shape = (*self.centre.shape, count)
        points = np.broadcast_to(target.draw(rng, count), shape)
        if not target.improper.any():
            return points
        spread = self.centre[..., None] + self.scale[..., None] * rng.standard_t(2, shape)
        return np.where(target.improper[:, None], spread, points)

    def log_density(self, target: Target, points: Floats, log_prior: Floats) -> Floats:
        """Only inside the prior: the share that falls outside it is simply lost."""
        rows = target.improper
        if not rows.any():
            return log_prior
        scale = self.scale[:, rows, None]
        distance = (points[:, rows] - self.centre[:, rows, None]) / scale
        terms = -1.5 * np.log(2 + distance * distance) - np.log(scale)
        result: Floats = log_prior + terms.sum(axis=1)
        return result


class Proposal(NamedTuple):
    """Laplace's approximation of each peak, a mixture learned from draws, and the prior.

    The weights of the mixtures together sum to one.
    """

    laplace: Mixture
    broad: Broad
    learned: Mixture | None = None
    wide: Mixture | None = None  # a twin of each learned component, fitted to the tails

    @property
    def mixtures(self) -> list[Mixture]:
        return [part for part in (self.learned, self.wide, self.laplace) if part is not None]

    def log_terms(self, points: Floats) -> Floats:
        """The weighted log density of each component of the mixtures."""
        return np.concatenate([mixture.log_terms(points) for mixture in self.mixtures], axis=1)

    def log_density(self, target: Target, points: Floats, log_prior: Floats) -> Floats:
        return log_add(
            log_sum(self.log_terms(points), axis=1) + np.log1p(-_BROAD_SHARE),
            self.broad.log_density(target, points, log_prior) + np.log(_BROAD_SHARE),
        )

    def evaluate(self, target: Target, points: Floats) -> Batch:
        log_prior = target.log_prior(points)
        log_density = target.log_density(points, log_prior)
        return Batch(points, log_density, self.log_density(target, points, log_prior))

    def draw(self, target: Target, rng: np.random.Generator, count: int) -> Batch:
        first, *others = self.mixtures
        sources = len(first.log_weight)
        points = _draw_from(first, rng, count)
        kind = rng.random((sources, count))
        for other in others:
            share = np.exp(log_sum(other.log_weight))[:, None]
            taken, kind = (kind >= 0) & (kind < share), kind - share
            _overwrite(points, taken, _draw_from(other, rng, max(1, taken.sum(axis=1).max())))
        taken = rng.random((sources, count)) < _BROAD_SHARE
        _overwrite(points, taken, self.broad.draw(target, rng, max(1, taken.sum(axis=1).max())))
        return self.evaluate(target, points)


def _draw_from(mixture: Mixture, rng: np.random.Generator, count: int) -> Floats:
    sources, components = mixture.log_weight.shape
    if components == 1:
        return mixture.draw(rng, np.zeros((sources, count), np.intp))
    return mixture.draw(
        rng, categories(normalised(mixture.log_weight), rng.random((sources, count)))
    )


def _overwrite(points: Floats, taken: Mask, others: Floats) -> None:
    source, index = taken.nonzero()
    points[source, :, index] = others[source, :, taken.cumsum(axis=1)[source, index] - 1]


def laplace_proposal(target: Target, peaks: Peaks) -> Proposal:
    """A Gaussian on each peak, with the light ones drawn more often than their mass deserves."""
    factor, whitener = peaks.factor, peaks.root
    sd = column_norms(factor.mT)
    box_low, box_high = target.low[:, None], target.high[:, None]
    low, high = used_bounds(box_low, box_high, peaks.point, _NEAR_BOUND * sd)
    # Take the last Newton step, without the barrier of the bounds that are not in use.
    unused = np.isinf(low) & np.isinf(high)
    pull = times(factor.mT, peaks.gradient - unused * barrier_slope(target, peaks.point))
    shift = times(factor, pull / np.maximum(1, np.linalg.norm(pull, axis=2, keepdims=True)))
    centre = peaks.point + shift
    if bounded_rows(low, high):
        centre, log_slope = (part[..., 0] for part in unbound(peaks.point[..., None], low, high))
        slope = np.exp(log_slope)
        centre = centre + slope * shift
        factor, whitener = factor * slope[..., None], whitener / slope[..., None, :]
    shares = normalised(peaks.log_mass)
    weights = 0.9 * shares + 0.1 * normalised(0.3 * peaks.log_mass)
    laplace = Mixture(
        np.where(peaks.log_mass > -np.inf, np.log(weights), -np.inf),
        low,
        high,
        reach_of(low, high, column_norms(factor.mT)),
        centre,
        whitener,
        factor,
        np.log(np.abs(diagonal_of(whitener))).sum(axis=2),
        np.full(weights.shape, _LAPLACE_FREEDOM * max(1, target.dimension / 10)),
        None,
    )
    weights = np.where(peaks.log_mass > -np.inf, weights, 0.0)[..., None]
    middle = (weights * peaks.point).sum(axis=1)
    squares = (peaks.point - middle[:, None]) ** 2 + (_BROAD_DEVIATIONS * sd) ** 2
    scale = np.sqrt((weights * squares).sum(axis=1))
    if not target.has_residuals:  # a funnel's maximum is far from its mass: reach to the start
        scale = np.maximum(scale, np.abs(np.nan_to_num(target.hint, nan=1.0) - middle))
    return Proposal(laplace, Broad(middle, scale))
