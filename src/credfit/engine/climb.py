"""Levenberg-Marquardt ascent inside a box, from many starts at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import choose, diagonal, join, select, times, triangular_root
from credfit.engine.differences import Expansion
from credfit.engine.target import Target

_RIDGE = 1e-12  # of a column's norm: what an exactly degenerate direction is left with
_PINNED = 1e6  # of a column's norm: enough to dictate that coordinate's step
_FIRST_DAMPING = 0.05
_CAUTION = 4.0
_PATIENCE = 3  # iterations between looks at whether a start is going anywhere


@dataclass(frozen=True)
class Ascent:
    """What to maximise, and how hard to try.

    With ``barrier``, the objective is the density on a scale where the bounds are infinitely
    far. Its maximum lies inside the box even if the posterior is piled against a wall.
    """

    tolerance: float = 0.01  # on the gain that a Newton step promises
    iterations: int = 100
    barrier: bool = True
    exact: bool = False  # take second differences at every step
    tilt: Floats | float = 0.0  # tilt @ point is added to the objective
    margin: float = 25.0  # a start that cannot come this near its source's best is given up


class Summits(NamedTuple):
    """Where each start ended."""

    point: Floats  # (starts, coordinates)
    value: Floats  # the log density
    gradient: Floats  # of the objective
    root: Floats  # triangular; of the objective's curvature
    converged: Mask


class _Local(NamedTuple):
    """An expansion, with the barrier's part in it."""

    point: Floats
    value: Floats
    gradient: Floats
    root: Floats
    objective: Floats
    slope: Floats
    wall: Floats  # the barrier's curvature, which is diagonal
    stiffness: Floats  # the diagonal of the whole curvature

    @property
    def expansion(self) -> Expansion:
        return Expansion(*self[:4])


def climb(
    target: Target,
    starts: Floats,
    owners: Indices,
    ascent: Ascent,
    *,
    best: Floats | None = None,
    held: Mask | None = None,
) -> Summits:
    """Climb from ``starts`` (starts, coordinates), each on the source that owns it.

    ``best`` is each source's highest known log density. ``held`` coordinates do not move.
    """
    best = np.full(target.sources, -np.inf) if best is None else best.copy()
    held = np.zeros(starts.shape, dtype=bool) if held is None else held
    rows = np.arange(len(starts))
    part = target.take(owners)
    here = _look(part, starts, None, ascent, exact=ascent.exact or _is_due(target, 0))
    if target.linear.any():
        here = _solve_linear(part, here, held, ascent, here.objective)
    damping = np.full(len(rows), _FIRST_DAMPING)
    earlier, earlier_gain = here.objective, np.full(len(rows), 0.0)
    finished, finished_rows = [], []
    for iteration in range(1, ascent.iterations + 2):
        step, promise = _step(part, here, held, ascent, damping)
        converged = promise < ascent.tolerance
        if converged.any():
            converged &= _step(part, here, held, ascent, None)[1] < ascent.tolerance
        done = converged | ~(damping < 1e5) | ~(promise > 1e-9 * ascent.tolerance)
        done |= np.isinf(here.value) | (iteration > ascent.iterations)
        if iteration % _PATIENCE == 0:
            np.maximum.at(best, owners[rows], here.value)
            gain = here.objective - earlier
            slowing = (gain <= 1.5 * earlier_gain) | (iteration > 4 * _PATIENCE)
            done |= slowing & (here.value + 10 * gain < best[owners[rows]] - ascent.margin)
            earlier, earlier_gain = here.objective, gain
        if done.all():
            finished.append((here, converged))
            finished_rows.append(rows)
            break
        if done.any():
            np.maximum.at(best, owners[rows], here.value)
            finished.append((select(here, done), converged[done]))
            finished_rows.append(rows[done])
            going = np.flatnonzero(~done)
            here, part = select(here, going), part.take(going)
            rows, held, step, promise, damping, earlier, earlier_gain = (
                array[going]
                for array in (rows, held, step, promise, damping, earlier, earlier_gain)
            )
        exact = ascent.exact or _is_due(target, iteration)
        there = _look(part, here.point + step, here, ascent, exact=exact)
        agreement = (there.objective - here.objective) / promise
        if target.linear.any() and not (agreement > 0.25).all():
            there = _solve_linear(part, there, held, ascent, here.objective + 0.25 * promise)
            agreement = (there.objective - here.objective) / promise
        here = choose(agreement > 0, there, here)
        damping = _next_damping(damping, agreement)
    order = np.concatenate(finished_rows).argsort()
    ends = select(join([local for local, _ in finished], axis=0), order)
    root = _root(ends, ends.wall + _ridge(target.take(owners), ends))
    converged = np.concatenate([flags for _, flags in finished])[order]
    return Summits(ends.point, ends.value, ends.slope, root, converged & (ends.value > -np.inf))


def _is_due(target: Target, iteration: int) -> bool:
    """Second differences pay when calls are batched, and less often as their number grows."""
    return target.batched and iteration % max(1, target.dimension // 6) == 0


def _look(
    target: Target, points: Floats, near: _Local | None, ascent: Ascent, *, exact: bool
) -> _Local:
    points, value, gradient, root = target.expand(points, near and near.expansion, exact=exact)
    stiffness = np.einsum("kij,kij->kj", root, root)
    broken = ~np.isfinite(value + (gradient + stiffness).sum(axis=1))
    if broken.any():
        value = np.where(broken, -np.inf, value)
        gradient[broken], stiffness[broken] = 0.0, 1.0
        root[broken] = np.eye(*root.shape[1:])
    objective, slope = value + (ascent.tilt * points).sum(axis=1), gradient + ascent.tilt
    wall = np.zeros_like(points)
    if ascent.barrier:
        gaps = np.array([points - target.low, target.high - points])
        objective = objective + np.log(gaps).sum(axis=(0, 2), where=gaps < np.inf)
        below, above = 1 / gaps
        slope, wall = slope + below - above, below * below + above * above
    return _Local(points, value, gradient, root, objective, slope, wall, stiffness + wall)


def _span(target: Target, points: Floats) -> Floats:
    """The extent, without the collapse that comes of a value passing near zero."""
    return np.where(target.width < np.inf, target.width, 3 * np.abs(points) + 1)


def _ridge(target: Target, here: _Local) -> Floats:
    """Curvature too slight to matter, which keeps a direction without any finite."""
    widest = np.where(target.linear & (here.stiffness > 0), 0.0, 1e-3 / _span(target, here.point))
    return _RIDGE**2 * here.stiffness + widest**2 + 1e-300


def _root(here: _Local, extra: Floats) -> Floats:
    return triangular_root(np.concatenate([here.root, diagonal(np.sqrt(extra))], axis=1))


def _step(
    target: Target, here: _Local, held: Mask, ascent: Ascent, damping: Floats | None
) -> tuple[Floats, Floats]:
    """A step that stays inside the box, and the gain that the expansion promises for it."""
    extra = here.wall + _ridge(target, here)
    stiffness = here.stiffness + extra
    slope = np.where(held, 0.0, here.slope)
    if damping is not None:
        # The second term keeps a step within the prior's extent, so that a parameter that
        # hardly matters yet is not thrown away. It fades near the peak, and as steps succeed.
        scale = damping[:, None]
        available = (slope * slope / stiffness).sum(axis=1, keepdims=True)
        caution = _CAUTION * np.minimum(1, scale / _FIRST_DAMPING) / target.extent(here.point)
        restraint = scale * stiffness + caution * np.sqrt(available * stiffness)
        extra = extra + np.where(target.linear, np.maximum(scale - 1, 0) * stiffness, restraint)
    share = 0.9 if ascent.barrier else 0.999
    lowest = np.where(held, 0.0, share * (target.low - here.point))
    highest = np.where(held, 0.0, share * (target.high - here.point))
    pinned, pin, step = held, _PINNED**2 * (stiffness + extra), np.zeros_like(slope)
    for _ in range(3):
        inverse = np.linalg.inv(_root(here, extra + pinned * pin))
        free = times(inverse, times(inverse.mT, slope + pinned * pin * step))
        step = np.minimum(np.maximum(free, lowest), highest)
        crossed = (step != free) & ~pinned
        if not crossed.any():
            break
        pinned = pinned | crossed
    image = times(here.root, step)
    promise = np.vecdot(step, slope - 0.5 * here.wall * step) - 0.5 * np.vecdot(image, image)
    if damping is not None and not (promise > 0).all():
        # Pinning went astray: fall back on a cautious step along the slope.
        cautious = np.clip(slope / (slope.shape[1] * (stiffness + extra)), lowest, highest)
        step = np.where((promise > 0)[:, None], step, cautious)
        promise = np.where(promise > 0, promise, 0.5 * np.vecdot(cautious, slope))
    return step, np.abs(promise)


def _solve_linear(target: Target, here: _Local, held: Mask, ascent: Ascent, goal: Floats) -> _Local:
    """Move the linear coordinates alone to their optimum, where that would pass ``goal``.

    This brings a step that left a curved valley back to its floor.
    """
    step, promise = _step(target, here, held | ~target.linear, ascent, None)
    rows = np.flatnonzero((here.objective <= goal) & (here.objective + promise > goal))
    if not len(rows):
        return here
    near = select(here, rows)
    moved = _look(target.take(rows), near.point + step[rows], near, ascent, exact=False)
    for field, better in zip(
        here, choose(moved.objective > near.objective, moved, near), strict=True
    ):
        field[rows] = better
    return here


def _next_damping(damping: Floats, agreement: Floats) -> Floats:
    """Less damping where the gain was as promised, and more where the step failed."""
    factor = np.interp(agreement, (0.0, 0.5, 0.9, 1.0, 1.1), (3.0, 1.0, 0.15, 0.02, 0.15))
    return np.where(agreement > 0, damping * factor, np.maximum(8 * damping, damping**0.8))
