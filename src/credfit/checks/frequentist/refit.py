"""Maximise from starts that are already near the top, for many sources at once."""

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import choose, diagonal, join, select, times, triangular_root
from credfit.engine.climb import Ascent, Summits, climb
from credfit.engine.differences import Expansion
from credfit.engine.target import Target

ROUGH = 1e-5  # in the log likelihood: under a hundredth of a standard error
FINE = 1e-15
ROUNDING = 1e-7  # a gain this small may not show in the log likelihood, but does in its gradient
SHORTEST = 0.1  # of a full step


def refit(
    target: Target, starts: Floats, held: Mask | None = None, tolerance: float = ROUGH
) -> Summits:
    """Row i of ``starts`` is for source i, if there are several. ``held`` coordinates stay.

    Undamped steps settle most rows at a fraction of the cost of a climb, which gets the rest.
    """
    if held is not None and held.all():
        value = target.log_density(starts[..., None])[:, 0]
        return Summits(starts, value, 0 * starts, diagonal(1 + 0 * starts), value > -np.inf)
    ends = newton(target, starts, held, tolerance, iterations=12)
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
    target: Target, starts: Floats, held: Mask | None, tolerance: float, iterations: int
) -> Summits:
    """Newton's steps, for as long as they stay in the box and gain about what they promise.

    Once converged, the last step is taken on trust, and its promise added to the value.
    """
    exact = held is not None  # or the expansion might move a held scatter
    here = target.expand(starts, None, exact=exact)
    rows, reach, earlier = np.arange(len(starts)), np.ones(len(starts)), np.zeros(len(starts))
    finished, finished_rows = [], []
    for iteration in range(iterations + 1):
        root, step, promise = full_step(here, held)
        ahead = here.point + reach[:, None] * step
        inside = ((ahead > target.low) & (ahead < target.high)).all(axis=1) & (promise < np.inf)
        # What will be left after this step, if the promises go on shrinking as they have.
        shrinkage = np.fmax(np.fmin(promise / earlier, 1), 1e-4)
        stalled = (promise < ROUNDING) & (promise >= earlier) & (earlier > 0)
        done = inside & ((promise * shrinkage < tolerance) | stalled)
        going = inside & ~done & (reach > SHORTEST) & (iteration < iterations)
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
        here, earlier = choose(gained, there, here), promise * gained
        reach = np.where(gained, np.minimum(1, 2 * reach), 0.4 * reach)
    if len(finished) == 1:
        return finished[0]
    return select(join(finished, axis=0), np.concatenate(finished_rows).argsort())


def full_step(here: Expansion, held: Mask | None) -> tuple[Floats, Floats, Floats]:
    """The triangular root of the curvature, the step to the top, and the gain on the way."""
    root, gradient = here.root, here.gradient
    size = gradient.shape[1]
    if held is not None:
        pins = np.broadcast_to(diagonal(1.0 * held), (len(root), size, size))
        root, gradient = np.concatenate([root * ~held, pins], axis=1), gradient * ~held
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
