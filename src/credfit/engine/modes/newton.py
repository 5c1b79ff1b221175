"""Damped Newton steps that stay inside a box."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import (
    definite_inverse,
    diagonal,
    diagonal_of,
    select,
    times,
    triangular_root,
)
from credfit.engine.differences import Expansion
from credfit.engine.target import Target

FIRST_DAMPING = 0.05
_CAUTION = 4.0
_RIDGE = 1e-24  # of the curvature: what an exactly degenerate direction is left with
_PINNED = 1e12  # of the curvature: enough to dictate that coordinate's step
_MOST_WALLS = 4
_WELL_CONDITIONED = 1e10  # a variance inflation at which the normal equations still serve


class Local(NamedTuple):
    """An expansion of the objective, which may include a barrier and a tilt."""

    point: Floats
    value: Floats
    gradient: Floats
    root: Floats
    objective: Floats
    slope: Floats
    curvature: Floats  # root.T @ root
    added: Floats  # to its diagonal: the barrier's, and a trace that keeps it invertible

    @property
    def expansion(self) -> Expansion:
        return Expansion(*self[:4])

    def whole_root(self, added: Floats) -> Floats:
        return triangular_root(np.concatenate([self.root, diagonal(np.sqrt(added))], axis=1))


def bonus(target: Target, points: Floats, barrier: bool, tilt: Floats | None) -> Floats:
    """What the objective adds to the log density at (..., sources, coordinates)."""
    total = np.zeros(points.shape[:-1]) if tilt is None else points @ tilt
    if barrier:
        gaps = np.array([points - target.low, target.high - points])
        total += np.add.reduce(np.log(gaps), axis=(0, -1), where=gaps < np.inf)
    return total


def barrier_slope(target: Target, points: Floats) -> Floats:
    """What the barrier adds to the gradient at (sources, count, coordinates)."""
    return 1 / (points - target.low[:, None]) - 1 / (target.high[:, None] - points)


def localise(target: Target, expansion: Expansion, barrier: bool, tilt: Floats | None) -> Local:
    points, value, gradient, root = expansion
    curvature = root.mT @ root
    stiffness = diagonal_of(curvature)
    usable = np.isfinite(value + np.add.reduce(gradient + stiffness, axis=1))
    if not usable.all():
        value = np.where(usable, value, -np.inf)
        gradient[~usable], root[~usable] = 0.0, np.eye(*root.shape[1:])
        curvature[~usable] = np.eye(points.shape[1])
    objective = value + bonus(target, points, barrier, tilt)
    slope = gradient if tilt is None else gradient + tilt
    span = target.width
    if target.improper.any():
        # Only a linear coordinate's width can be trusted to be as large as it seems.
        size = np.where(target.linear & (stiffness > 0), np.inf, 3 * np.abs(points) + 1)
        span = np.where(span < np.inf, span, size)
    added = _RIDGE * stiffness + (1e-6 / (span * span) + 1e-300)
    if barrier:
        below, above = 1 / (points - target.low), 1 / (target.high - points)
        slope, added = slope + (below - above), added + (below * below + above * above)
    return Local(points, value, gradient, root, objective, slope, curvature, added)


def newton_step(
    target: Target, here: Local, share: float, damping: Floats | None, held: Mask | None
) -> tuple[Floats, Floats]:
    """A step of at most ``share`` of the way to any bound, and the gain promised for it."""
    added, slope = here.added, here.slope
    stiffness = diagonal_of(here.curvature) + added
    lowest, highest = share * (target.low - here.point), share * (target.high - here.point)
    if held is not None:
        slope, lowest, highest = (np.where(held, 0.0, each) for each in (slope, lowest, highest))
    if damping is not None:
        # The second term keeps a step within the prior's extent, so that a parameter that
        # hardly matters yet is not thrown away. It fades near the peak, and as steps succeed.
        scale = damping[:, None]
        available = np.vecdot(slope, slope / stiffness)[:, None]
        caution = np.minimum(scale * (_CAUTION / FIRST_DAMPING), _CAUTION) / target.extent(
            here.point
        )
        restraint = scale * stiffness + caution * np.sqrt(available * stiffness)
        added = added + np.where(target.linear, np.maximum(scale - 1, 0) * stiffness, restraint)
    stiff = _PINNED * (stiffness + added)
    pinned, goal = held, slope
    for _ in range(3):
        free = _solve(here, added if pinned is None else added + pinned * stiff, goal)
        step = np.minimum(np.maximum(free, lowest), highest)
        crossed = step != free if pinned is None else (step != free) & ~pinned
        if not crossed.any():
            break
        pinned = crossed if pinned is None else pinned | crossed
        goal = slope + pinned * stiff * step
    promise = _promise(here, slope, step)
    if pinned is not held and len(rows := np.flatnonzero(~(promise > 0))):
        own = select(here, rows)
        step[rows] = _wall_by_wall(own, *(part[rows] for part in (slope, added, lowest, highest)))
        promise[rows] = _promise(own, slope[rows], step[rows])
    return step, np.abs(promise)


def _wall_by_wall(
    here: Local, slope: Floats, added: Floats, lowest: Floats, highest: Floats
) -> Floats:
    """Where pinning them all at once goes astray, take the walls in the order they are met."""
    stiff = _PINNED * (diagonal_of(here.curvature) + here.added + added)
    step, pinned = np.zeros_like(slope), lowest == highest
    for _ in range(min(slope.shape[1], _MOST_WALLS)):
        onward = _solve(here, added + pinned * stiff, slope + pinned * stiff * step) - step
        room = (np.where(onward > 0, highest, lowest) - step) / onward
        room = np.where(pinned | ~(room >= 0), np.inf, room)
        share = np.minimum(room.min(axis=1, keepdims=True), 1)
        step = np.clip(step + share * onward, lowest, highest)
        pinned = pinned | (room == share)
        if (share == 1).all():
            break
    return step


def _promise(here: Local, slope: Floats, step: Floats) -> Floats:
    image = times(here.root, step)
    gain: Floats = np.vecdot(step, slope - 0.5 * here.added * step) - 0.5 * np.vecdot(image, image)
    return gain


def _solve(here: Local, added: Floats, goal: Floats) -> Floats:
    system = here.curvature + diagonal(added)
    scale = diagonal_of(system) ** -0.5
    with suppress(np.linalg.LinAlgError):
        inverse = definite_inverse(system * scale[:, None] * scale[..., None])
        if np.abs(inverse).max() < _WELL_CONDITIONED:
            return scale * times(inverse, scale * goal)
    inverse = np.linalg.inv(here.whole_root(added))
    return times(inverse, times(inverse.mT, goal))
