"""Moves that carry a point from one mode to the matching place in another.

A light mode gets too few draws for its own tails to be learned. But it often has the shape of
the heavy one, shifted or mirrored, and these moves lend it that shape.
"""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.modes.peaks import Peaks
from credfit.engine.modes.symmetry import Mirrors
from credfit.engine.target import Target

_MOST_MODES = 4
_NEARLY_SYMMETRIC = 10.0  # in log density


class Jumps(NamedTuple):
    """Each is ``signs * point[order] + shift``, and its inverse is in the list as often."""

    orders: Indices
    signs: Floats
    shifts: Floats

    def offers(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Symmetric offers for points (1, coordinates, count)."""
        chosen = rng.integers(len(self.orders), size=points.shape[2])
        moved = np.take_along_axis(points[0], self.orders[chosen].T, axis=0)
        return (moved * self.signs[chosen].T + self.shifts[chosen].T)[None]


def find_jumps(target: Target, peaks: Peaks, modes: Indices) -> Jumps | None:
    """For one source; None if it has a single mode."""
    leaders = np.unique(modes[0, peaks.log_mass[0] > -np.inf])[1:_MOST_MODES]
    if not len(leaders):
        return None
    top = peaks.point[0, 0]
    shifts = peaks.point[0, leaders] - top
    shifts = np.vstack([shifts, -shifts])
    mirrors = Mirrors(*target.mirrors())
    images = mirrors.images(top[:, None])[..., 0]
    is_high = target.log_density(images.T[None])[0] > peaks.value[0, 0] - _NEARLY_SYMMETRIC
    misses = np.einsum(
        "pij,mpj->mpi", peaks.root[0, leaders], images[:, None] - peaks.point[0, leaders]
    )
    lands = (np.vecdot(misses, misses) < 4 * target.dimension).any(axis=1)
    # A mirror keeps more of the shape than a shift does, so it gets as many turns as they all do.
    useful = np.repeat(np.flatnonzero(is_high & lands)[:_MOST_MODES], len(shifts))
    return Jumps(
        np.vstack([np.tile(np.arange(len(top)), (len(shifts), 1)), mirrors.orders[useful]]),
        np.vstack([np.ones_like(shifts), mirrors.signs[useful]]),
        np.vstack([shifts, np.zeros((len(useful), len(top)))]),
    )
