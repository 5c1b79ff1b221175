"""Learn by trial how a model depends on its parameters: their sizes, and which are linear."""

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import EPSILON
from credfit.problem.target import PosteriorTarget

_SIZES = 10.0 ** np.arange(-45, 46, 1.5)
_DRAWS_FOR_CORNERS = 500


def find_sizes(target: PosteriorTarget, rng: np.random.Generator, unknown: Mask) -> None:
    """Rescale the guesses of a parameter that does nothing at ordinary sizes."""
    if target.parameters.walls.rows:
        return
    bases = target.draw_inside(rng, 4)
    for row in np.flatnonzero(unknown):
        varied = np.repeat(bases[:, :2], 2, axis=1)
        varied[row] = np.abs(bases[row]) * np.sign(bases[row, 0])
        if (_changes(target, varied)[::2] > 1e-6).any():
            continue
        varied = np.repeat(bases[:, :1], len(_SIZES), axis=1)
        varied[row] = _SIZES
        if len(moves := np.flatnonzero(_changes(target, varied) > 1e-3)):
            target.guess_scale[row] = _SIZES[moves[np.abs(np.log(_SIZES[moves])).argmin()]]


def _changes(target: PosteriorTarget, points: Floats) -> Floats:
    """The relative change of the model from each point to the next; 0 outside the prior."""
    changes = np.zeros(points.shape[1] - 1)
    inside = target.log_prior(points[None])[0] > -np.inf
    for index in np.flatnonzero(inside[1:] & inside[:-1]):
        values = target.parameters.values(points[:, index : index + 2])
        (pair,) = target.evaluate("curves", [(values,)], 2)
        changes[index] = np.abs(pair[1] - pair[0]).max() / (np.abs(pair).max() + 1e-30)
    return np.nan_to_num(changes)


def find_linear(target: PosteriorTarget, rng: np.random.Generator, of_models: Mask) -> Mask:
    """The parameters in which the model is jointly linear: amplitudes and offsets."""
    possible = of_models & ~target.parameters.logarithmic
    for row in (*target.parameters.walls.rows, *target.parameters.periodic):
        possible[row] = False
    candidates = np.flatnonzero(possible)
    ends = target.draw_inside(rng, 4 if target.improper.any() else 2)
    single = np.eye(target.dimension, dtype=bool)[candidates]
    linear = np.zeros(target.dimension, dtype=bool)
    linear[candidates] = _are_linear(target, ends, single)
    if linear[of_models].all() and not target.parameters.walls.rows:
        # No other mode will be sought, so look for a kink near an end too, as abs(a) has.
        draws = target.draw_inside(rng, _DRAWS_FOR_CORNERS)
        corners = np.stack([draws.min(axis=1), draws.max(axis=1)], axis=1)
        if linear.any() and not _are_linear(target, corners, linear[None])[0]:
            linear[candidates] &= _are_linear(target, corners, single)
    if linear.sum() < 2 or _are_linear(target, ends, linear[None])[0]:
        return linear
    # Some multiply each other, so keep those that go together.
    kept = np.zeros_like(linear)
    for one in np.eye(target.dimension, dtype=bool)[linear]:
        if _are_linear(target, ends, (kept | one)[None])[0]:
            kept |= one
    return kept


def _are_linear(target: PosteriorTarget, ends: Floats, sets: Mask) -> Mask:
    """Whether the model is straight along each set of parameters, between pairs of draws."""
    bent, moved = np.zeros((2, len(sets)), dtype=bool)
    for here, there in zip(ends.T[::2], ends.T[1::2], strict=True):
        for rows in target.chunks(len(sets), 2):
            move = sets[rows] * (there - here)
            points = np.concatenate([here[None], here + 0.375 * move, here + move])
            (found,) = target.evaluate(
                "curves", [(target.parameters.values(points.T),)], len(points)
            )
            between, far = (found[1:] - found[0]).reshape(2, len(move), -1)
            change = np.abs(far).max(axis=1)
            rounding = 64 * EPSILON * np.abs(found[0]).max()
            bent[rows] |= np.abs(between - 0.375 * far).max(axis=1) > 1e-9 * change + rounding
            moved[rows] |= (change > 1e4 * rounding) & (change < np.inf)
    return moved & ~bent
