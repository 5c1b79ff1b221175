"""Gradients and curvatures of a log density that has no residuals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import EPSILON, diagonal, times, triangular_root

_FIRST_STEP = 1e-2  # of the reach
_STENCIL_VALUES = 2_000_000  # bounds the memory of one call


class Expansion(NamedTuple):
    """A quadratic approximation of a log density around one point per source."""

    point: Floats  # (sources, coordinates)
    value: Floats  # (sources,)
    gradient: Floats  # (sources, coordinates)
    # (sources, rows, coordinates); root.T @ root is the curvature. The product itself
    # would lose a line whose x is a Julian date to rounding.
    root: Floats


def expand_by_differences(
    log_density: Callable[[Floats], Floats],
    points: Floats,
    reach: Floats,
    previous: Expansion | None,
    *,
    exact: bool,
    thrifty: bool,
) -> Expansion:
    """Difference along the previous expansion's own axes, going no further than ``reach``.

    On those axes the curvature is near the identity, so rounding harms no direction more
    than another. Unless ``exact``, a BFGS update stands in for the second differences.
    """
    dimension = points.shape[1]
    if previous is None:
        root, step = diagonal(1 / reach), np.full(points.shape, _FIRST_STEP)
        axes = diagonal(reach)
    else:
        root, axes = previous.root, np.linalg.inv(previous.root)
        # Far from the peak the density is huge, and its rounding with it.
        wanted = np.maximum(0.02, 3e2 * np.sqrt(EPSILON * np.abs(previous.value)))
        step = np.minimum(wanted[:, None], 0.1 * (reach[..., None] / np.abs(axes)).min(axis=1))
    moves = axes * step[:, None, :]
    one_sided = thrifty and not exact and previous is not None
    offsets = [np.zeros((*points.shape, 1)), moves] + ([] if one_sided else [-moves])
    found = log_density(points[..., None] + np.concatenate(offsets, axis=2))
    value = found[:, 0]
    rise = found[:, 1 : dimension + 1] - value[:, None]
    fall = -rise - step**2 if one_sided else found[:, dimension + 1 :] - value[:, None]
    # Beside a wall that the bounds do not show, only one side has a density.
    walled = np.isinf(rise) | np.isinf(fall)
    into_wall = (np.isinf(rise) & (fall < 0)) | (np.isinf(fall) & (rise < 0))
    rise = np.where(np.isinf(rise), -fall - step**2, rise)
    fall = np.where(np.isinf(fall), -rise - step**2, fall)
    gradient = _finite((rise - fall) / (2 * step))
    if previous is not None and not exact:
        moved = times(root, points - previous.point)
        curvature = _bfgs(moved, times(axes.mT, previous.gradient) - gradient)
    else:
        curvature = diagonal(-(rise + fall) / step**2)
        if exact:
            first, second = np.triu_indices(dimension, 1)
            corners = _corners(log_density, points, moves) - value[:, None]
            crossed = (
                (rise[:, first] + rise[:, second] - corners) / step[:, first] / step[:, second]
            )
            curvature[:, first, second] = curvature[:, second, first] = _finite(crossed)
    # A slope that ends at a wall is an exponential, whose width is the slope's inverse.
    curvature = curvature + diagonal(walled * (1 + into_wall * gradient**2))
    gradient = np.where(into_wall, 0.0, gradient)
    sizes, directions = np.linalg.eigh(_finite(curvature))
    sizes = np.maximum(np.abs(sizes), np.maximum(1e-4, 1e-13 * np.abs(sizes).max(1, keepdims=True)))
    updated = np.sqrt(sizes)[..., None] * directions.mT @ root
    widest = diagonal(1e-4 / np.maximum(reach, np.abs(points)))
    return Expansion(
        points,
        value,
        times(root.mT, gradient),
        triangular_root(np.concatenate([updated, widest], axis=1)),
    )


def felt_reach(
    log_density: Callable[[Floats], Floats], points: Floats, reach: Floats, widest: Floats
) -> Floats:
    """``reach``, grown toward ``widest`` until first steps feel the curvature through rounding."""
    while (growing := reach < 0.05 * widest).any():
        moves = diagonal(_FIRST_STEP * reach)
        found = log_density(
            points[..., None] + np.concatenate([0 * moves[..., :1], moves, -moves], 2)
        )
        bend = np.abs(np.add(*np.split(found[:, 1:], 2, axis=1)) - 2 * found[:, :1])
        growing &= bend < 1e8 * EPSILON * (1 + np.abs(found[:, :1]))
        if not growing.any():
            break
        reach = np.where(growing, np.minimum(100 * reach, widest), reach)
    return reach


def _corners(log_density: Callable[[Floats], Floats], points: Floats, moves: Floats) -> Floats:
    """The density after each pair of moves."""
    first, second = np.triu_indices(points.shape[1], 1)
    size = max(1, _STENCIL_VALUES // points.size)
    found = [
        log_density(
            points[..., None]
            + moves[..., first[at : at + size]]
            + moves[..., second[at : at + size]]
        )
        for at in range(0, len(first), size)
    ]
    return np.concatenate([np.empty((len(points), 0)), *found], axis=1)


def _bfgs(moved: Floats, change: Floats) -> Floats:
    """The identity, updated so that it explains a change of gradient (Powell's damped form)."""
    length = np.vecdot(moved, moved)[:, None]
    along = np.vecdot(moved, change)[:, None]
    blend = np.where(along < 0.2 * length, 0.8 * length / (length - along), 1.0)
    change = blend * change + (1 - blend) * moved
    added = change[:, :, None] * (change / np.vecdot(moved, change)[:, None])[:, None, :]
    removed = moved[:, :, None] * (moved / length)[:, None, :]
    updated: Floats = np.eye(moved.shape[1]) + _finite(added - removed)
    return updated


def _finite(array: Floats) -> Floats:
    return np.where(np.abs(array) < 1e150, array, 0.0)
