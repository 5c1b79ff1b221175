"""Maximise from starts that are already near the top, for many sources at once."""

from typing import TYPE_CHECKING

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import (
    EPSILON,
    choose,
    column_norms,
    diagonal,
    join,
    select,
    times,
    triangular_root,
)
from credfit.engine.differences import Expansion
from credfit.engine.modes.climb import Ascent, Summits, climb

if TYPE_CHECKING:
    from credfit.checks.frequentist.target import LikelihoodTarget

ROUGH = 1e-5  # in the log likelihood: under a hundredth of a standard error
FINE = 1e-15
ROUNDING = 1e-7  # a gain this small may not show in the log likelihood, but does in its gradient
_SHORTEST = 1e-6  # of a full step
_AT_BOUND = 1e-10  # what may be left to gain between a point and the bound that stops it


def refit(
    target: "LikelihoodTarget", starts: Floats, held: Mask | None = None, tolerance: float = ROUGH
) -> Summits:
    """Row i of ``starts`` is for source i, if there are several. ``held`` coordinates stay.

    Newton's steps settle most rows at a fraction of the cost of a climb, which gets the rest.
    """
    if held is not None and held.all():
        value = target.log_density(starts[..., None])[:, 0]
        return Summits(starts, value, 0 * starts, diagonal(1 + 0 * starts), value > -np.inf)
    ends = newton(target, starts, held, tolerance, iterations=25)
    if len(rows := np.flatnonzero(~ends.converged)):
        ascent = Ascent(
            tolerance=max(tolerance, 1e-10),
            iterations=200,
            barrier=False,
            exact=held is not None,
            margin=np.inf,
        )
        owners = rows * (target.sources > 1)
        kept = None if held is None else np.tile(held, (len(rows), 1))
        climbed = climb(target, ends.point[rows], owners, ascent, held=kept)
        for field, better in zip(ends, climbed, strict=True):
            field[rows] = better
    return ends


def newton(
    target: "LikelihoodTarget", starts: Floats, held: Mask | None, tolerance: float, iterations: int
) -> Summits:
    """Newton's steps, cut short at a bound, and after one that gains less than it promised.

    Once converged, the last step is taken on trust, and its promise added to the value.
    """
    exact = held is not None  # or the expansion might move a held scatter
    here = target.expand(starts, None, exact=exact)
    rows, reach, earlier = np.arange(len(starts)), np.ones(len(starts)), np.zeros(len(starts))
    finished, finished_rows = [], []
    for iteration in range(iterations + 1):
        root, step, promise, room = _bounded_step(target, here, held, max(tolerance, _AT_BOUND))
        reach = np.minimum(reach, room)
        ahead = here.point + reach[:, None] * step
        usable = ((ahead > target.low) & (ahead < target.high)).all(axis=1) & (promise < np.inf)
        # What will be left after this step, if the promises go on shrinking as they have.
        left = promise * np.fmax(np.fmin(promise / earlier, 1), 1e-3)
        stalled = (promise < ROUNDING) & (promise >= earlier) & (earlier > 0)
        done = usable & ((left < tolerance) & (reach == 1) | stalled | (promise < tolerance))
        going = usable & ~done & (reach > _SHORTEST) & (iteration < iterations)
        if not going.all():
            point = np.where(done[:, None], ahead, here.point)
            value = np.fmax(np.where(done, here.value + promise, here.value), -np.inf)
            ends = Summits(point, value, here.gradient, root, done & (value > -np.inf))
            if not going.any():
                finished.append(ends)
                finished_rows.append(rows)
                break
            finished.append(select(ends, ~going))
            finished_rows.append(rows[~going])
            here, target = select(here, going), target.take(np.flatnonzero(going))
            rows, reach, ahead, promise = rows[going], reach[going], ahead[going], promise[going]
        there = target.expand(ahead, here, exact=exact)
        gained = there.value - here.value > 0.25 * reach * promise - ROUNDING
        earlier = promise * (gained & (reach == 1))
        reach = np.where(gained, 1.0, 1.0 if gained.all() else reach * _retreat(here, there))
        here = choose(gained, there, here)
    if len(finished) == 1:
        return finished[0]
    return select(join(finished, axis=0), np.concatenate(finished_rows).argsort())


def _retreat(here: Expansion, there: Expansion) -> Floats:
    """The share of a failed step to try next: to the top of the parabola seen from its end.

    That lands at once on the steep side of skewed noise, which halving would only creep up to.
    """
    move = there.point - here.point
    image = times(there.root, move)
    share = 1 + np.vecdot(there.gradient, move) / np.vecdot(image, image)
    return np.where((share > 0) & (share < 0.9999) & (there.value > -np.inf), share, 0.3)


def _bounded_step(
    target: "LikelihoodTarget", here: Expansion, held: Mask | None, tolerance: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """``full_step`` of the coordinates that no bound stops, and the share of it that fits."""
    root, step, promise = full_step(here, held)
    ahead = here.point + step
    if ((ahead > target.low) & (ahead < target.high)).all():
        return root, step, promise, np.ones(len(step))
    below, above = here.point - target.low, target.high - here.point
    gap, inward = np.minimum(below, above), np.where(below < above, 1, -1)
    touches = gap * np.abs(here.gradient) < tolerance
    touches &= gap * column_norms(here.root) < 0.01
    touches |= gap < 1e5 * EPSILON * np.abs(here.point)
    stopped = np.zeros_like(touches) | (False if held is None else held)
    for direction in (here.gradient, None):
        more = touches & ~stopped & (inward * (step if direction is None else direction) < 0)
        if more.any():
            stopped = stopped | more
            root, step, promise = full_step(here, stopped)
    # A width that has been all the way to zero has no slope by which to come back.
    share = np.where(np.isin(np.arange(step.shape[1]), target.widths), 0.8, 0.9999)
    room = np.where(step < 0, below, above) / np.abs(step)
    return root, step, promise, np.where(room > 1, 1.0, share * room).min(axis=1)


def full_step(here: Expansion, held: Mask | None) -> tuple[Floats, Floats, Floats]:
    """The triangular root of the curvature, the step to the top, and the gain on the way."""
    root, gradient = here.root, here.gradient
    size = gradient.shape[1]
    if held is not None:
        pins = np.broadcast_to(diagonal(1.0 * held), (len(root), size, size))
        root, gradient = (
            np.concatenate([root * ~held[..., None, :], pins], axis=1),
            gradient * ~held,
        )
    if root.shape[1] < size:
        root = np.pad(root, ((0, 0), (0, size - root.shape[1]), (0, 0)))
    elif root.shape[1] > size:
        root = triangular_root(root)
    try:
        inverse = np.linalg.inv(root)
    except np.linalg.LinAlgError:
        pivots = np.abs(root.diagonal(axis1=1, axis2=2))
        root = np.where((pivots > 1e-150)[..., None], root, 1e-150 * np.eye(size))
        root = np.triu(np.nan_to_num(root, nan=0.0, posinf=0.0, neginf=0.0))
        inverse = np.linalg.inv(root + diagonal(1.0 * (pivots == np.inf)))
    pull = times(inverse.mT, gradient)
    return root, times(inverse, pull), 0.5 * np.vecdot(pull, pull)
