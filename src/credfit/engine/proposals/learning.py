"""Fit a mixture to weighted draws from the posterior."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import (
    diagonal,
    diagonal_of,
    effective_count,
    gather,
    normalised,
    resample,
    select,
    triangular_root,
)
from credfit.engine.proposals import bend
from credfit.engine.proposals.mixture import Mixture
from credfit.engine.proposals.proposal import Proposal
from credfit.engine.proposals.tail_boost import TailBoost
from credfit.engine.proposals.unbounding import bounded_rows, reach_of, unbound, used_bounds
from credfit.engine.target import Target

# Deviations from a bound at which a component, and its wide twin, transform a coordinate. That
# suits a pile against the bound but kinks a ridge that runs into it, so the two differ.
_NEAR_BOUND = (1.5, 2.8)
_LEAST_LAPLACE_SHARE = 0.02
_MILD_PIVOT = 0.35
_MOST_COMPONENTS = 32
_LIGHT_SHARE = 0.25
_WIDE_SHARE = 0.35
_MOST_UNGUIDED = 12  # coordinates; with more, Laplace's covariance guides the learned one
_GUIDED = 0.3


class Lesson(NamedTuple):
    """Weighted draws to learn from."""

    points: Floats  # (sources, coordinates, count)
    log_density: Floats
    weights: Floats  # (sources, count), summing to one
    independence: float = 1.0  # what a draw is worth, if it comes from a chain


def learn(
    target: Target,
    proposal: Proposal,
    modes: Indices,
    lesson: Lesson,
    rng: np.random.Generator,
    *,
    split: bool = False,
) -> Proposal:
    """One step of expectation-maximisation, after halving each component if ``split``.

    The first time, each mode that the draws can describe gets a component. Other modes keep
    their Laplace approximation. ``modes`` labels the peaks.
    """
    least = 3 * target.dimension + 15
    if modes.shape[1] == 1:
        by_peak, by_mode = np.ones_like(lesson.weights[:, None]), lesson.weights[:, None]
    else:
        by_peak = normalised(proposal.laplace.log_terms(lesson.points), axis=1)
        by_mode = np.eye(modes.shape[1])[modes].mT @ by_peak * lesson.weights[:, None]
    described = _is_supported(by_mode, least / lesson.independence)
    by_mode = by_mode * described[..., None]
    if proposal.learned is None:
        shares = by_mode
    else:
        shares = by_mode.sum(axis=1, keepdims=True)
        if proposal.learned.log_weight.shape[1] > 1 or modes.shape[1] > 1:
            shares = _reassign(proposal.learned, by_mode, lesson.points)
        if split:
            shares = _halve(proposal.learned, shares, lesson.points)
    shares = shares * _is_supported(shares, least / lesson.independence)[..., None]
    mass = shares.sum(axis=2)
    order = (-mass).argsort(axis=1)[:, : (mass > 0).sum(axis=1).max()]
    rows = np.arange(len(order))[:, None]
    mass = mass[rows, order]
    # A source with fewer components than the others repeats its first, without weight.
    shares = shares[rows, np.where(mass > 0, order, order[:, :1])]
    # A twin fitted to raised tails follows a curved one further than the draws have yet been.
    boost = TailBoost.of(lesson.points, lesson.log_density, shares)
    widened = shares * np.exp(boost(lesson.points, lesson.log_density))
    has_guide = target.dimension > _MOST_UNGUIDED and modes.shape[1] == mass.shape[1] == 1
    guide = proposal.laplace if has_guide else None
    both = _fit(target, lesson, np.concatenate([shares, widened], axis=1), rng, guide)
    learned, wide = select(both, np.s_[:, : mass.shape[1]]), select(both, np.s_[:, mass.shape[1] :])

    left_over = (by_peak @ lesson.weights[..., None])[..., 0] * ~described[rows, modes]
    left_over = left_over + _LEAST_LAPLACE_SHARE * normalised(0.5 * proposal.laplace.log_weight)
    # A light mode gets more than its share of offers, so that its shape is learned too.
    mass = np.where(mass > 0, np.maximum(mass, _LIGHT_SHARE / mass.shape[1]), 0.0)
    total = np.log(left_over.sum(axis=1) + mass.sum(axis=1))[:, None]
    return Proposal(
        proposal.laplace._replace(log_weight=np.log(left_over) - total),
        proposal.broad,
        learned._replace(log_weight=np.log((1 - _WIDE_SHARE) * mass) - total),
        wide._replace(log_weight=np.log(_WIDE_SHARE * mass) - total),
    )


def _is_supported(shares: Floats, least: float) -> Mask:
    """Which of (sources, components) have draws enough to be fitted. The heaviest always has."""
    mass = shares.sum(axis=2)
    rank = (-mass).argsort(axis=1).argsort(axis=1)
    enough = (effective_count(shares) >= least) & (mass > 2e-4) & (rank < _MOST_COMPONENTS)
    return enough | (rank == 0)


def _reassign(learned: Mixture, by_mode: Floats, points: Floats) -> Floats:
    """Share the draws among the components, adding one for each mode that has none of its own."""
    by_component = normalised(learned.log_terms(points), axis=1)
    if by_mode.shape[1] == 1:
        return by_component * by_mode
    by_mode = by_mode[:, by_mode.any(axis=(0, 2))]
    home = (by_component @ by_mode.mT).argmax(axis=2)
    homeless = ~(home[:, :, None] == np.arange(by_mode.shape[1])).any(axis=1)[..., None]
    housed = (by_mode * ~homeless).sum(axis=1, keepdims=True)
    return np.concatenate([by_component * housed, by_mode * homeless], axis=1)


def _halve(learned: Mixture, shares: Floats, points: Floats) -> Floats:
    """Cut each component across the coordinate that shapes the others most."""
    count = learned.log_weight.shape[1]
    leading = learned._replace(bend=None).to_latent(points[:, None])[0][:, :, 0]
    upper = 1 / (1 + np.exp(-4 * np.nan_to_num(leading).clip(-10, 10)))
    return np.concatenate(
        [shares[:, :count] * upper, shares[:, :count] * (1 - upper), shares[:, count:]], axis=1
    )


def _fit(
    target: Target, lesson: Lesson, shares: Floats, rng: np.random.Generator, guide: Mixture | None
) -> Mixture:
    """Fit one component to each row of ``shares`` (sources, components and twins, count)."""
    dimension = target.dimension
    effective = effective_count(shares)
    count = int(np.clip(2 * effective.mean(), 8 * dimension + 64, max(1500, 250 * dimension)))
    effective = np.minimum(effective * lesson.independence, count)
    points = gather(lesson.points, resample(shares, count, rng)).transpose(0, 2, 1, 3)
    reach = np.repeat(_NEAR_BOUND, shares.shape[1] // 2)[:, None] * points.std(axis=3)
    low, high = used_bounds(target.low[:, None], target.high[:, None], points.mean(axis=3), reach)
    unbounded = np.ascontiguousarray(points)
    if rows := bounded_rows(low, high):
        unbounded[:, :, rows] = unbound(points[:, :, rows], low[..., rows], high[..., rows])[0]
    centre = unbounded.mean(axis=3)
    offsets = unbounded - centre[..., None]
    sd = np.sqrt(np.vecdot(offsets, offsets) / count) + 1e-15 * np.abs(centre) + 1e-150
    standard = offsets / sd[..., None]
    root, is_guided = _covariance_root(standard, count), False
    if guide is not None:
        middle = points.mean(axis=3, keepdims=True)
        slope = np.exp(unbound(middle, low, high)[1] - unbound(middle, guide.low, guide.high)[1])
        root, trust = _shrunk(root, guide.factor * slope / sd[..., None], effective)
        is_guided = bool(trust.mean() > _GUIDED)
    order = np.eye(dimension)
    is_bent = dimension <= bend.MOST_COORDINATES
    # Whitening mixes a little of each coordinate into the next, which ruins a funnel's neck.
    # So mild correlations are left to the bend, which keeps only those that are real.
    is_whitened = is_guided or not is_bent or bool((np.abs(diagonal_of(root)) < _MILD_PIVOT).any())
    if is_bent and dimension > 1:
        order = order[_order(standard, root, target)]
        root = triangular_root(root @ order.mT)
    if not is_whitened:
        root = diagonal(np.ones_like(sd))
    whitener = np.linalg.inv(root).mT @ order / sd[..., None, :]
    latent = whitener @ offsets
    fitted = bend.fit_bend(latent, effective, is_whitened and not is_guided) if is_bent else None
    if fitted is not None:
        latent = fitted.to_latent(latent)[0]
    radius = np.einsum("smdn,smdn->smn", latent, latent)
    kurtosis = np.vecdot(radius, radius) / count / radius.mean(axis=2) ** 2 / (1 + 2 / dimension)
    steadiness = effective / 4 * max(1, dimension / _MOST_UNGUIDED)
    return Mixture(
        np.zeros(effective.shape),
        low,
        high,
        reach_of(low, high, sd),
        centre,
        whitener,
        sd[..., None] * (order.mT @ root.mT),
        -np.log(np.abs(diagonal_of(root)) * sd).sum(axis=2),
        np.fmin(4 + 2 / np.maximum(kurtosis - 1, 1e-9), np.clip(steadiness, 5, 30 + 5 * dimension)),
        fitted,
    )


def _covariance_root(standard: Floats, count: int) -> Floats:
    # The ridge keeps a sample that has collapsed onto a few points usable.
    ridge = diagonal(np.full(standard.shape[:3], 1e-11))
    return triangular_root(np.concatenate([standard.mT / np.sqrt(count), ridge], axis=2))


def _shrunk(root: Floats, factor: Floats, effective: Floats) -> tuple[Floats, Floats]:
    """A covariance's root, drawn toward ``factor @ factor.T`` as far as noise explains their gap.

    With many coordinates, the noise of a sample's covariance ruins a proposal (Ledoit & Wolf 2004).
    """
    dimension = root.shape[-1]
    relative = np.linalg.solve(factor, root.mT)
    covariance = relative @ relative.mT
    size = diagonal_of(covariance).mean(axis=-1)[..., None, None]
    gap = ((covariance / size - np.eye(dimension)) ** 2).sum(axis=(-2, -1))
    trust = np.fmin(1.3 * dimension**2 / effective / gap, 0.98)[..., None, None]
    rows = np.concatenate([np.sqrt(1 - trust) * root, np.sqrt(trust * size) * factor.mT], axis=-2)
    return triangular_root(rows), trust


def _order(standard: Floats, root: Floats, target: Target) -> Indices:
    """Put first the coordinates that bend or widen the others."""
    inverse = np.linalg.inv(root)
    residuals = inverse @ (inverse.mT @ standard)
    widens = _squared_correlation(standard, np.log(np.abs(residuals) + 1e-100))
    # What the square of one coordinate explains of another, beyond the straight line.
    count = standard.shape[3]
    squares = standard * standard - 1
    squares -= np.vecdot(squares, standard)[..., None] / count * standard
    bends = _squared_correlation(squares, standard) / np.maximum(1 - (root.mT @ root) ** 2, 1e-10)
    influence = -np.log(np.maximum(1 - bends, 1e-6)) + 2.5 * widens
    score = influence.sum(axis=3) - influence.sum(axis=2) - 0.3 * target.linear
    return (-score).argsort(axis=2)


def _squared_correlation(first: Floats, second: Floats) -> Floats:
    first, second = (part - part.mean(axis=3, keepdims=True) for part in (first, second))
    sizes = np.vecdot(first, first)[..., None] * np.vecdot(second, second)[..., None, :]
    return (first @ second.mT) ** 2 / (sizes + 1e-300)
