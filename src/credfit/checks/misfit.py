"""Chi-square and its effective degrees of freedom, from the residuals at a few draws.

The residuals' mean over the posterior is what the fit leaves. Their summed variance is the
effective number of parameters: the trace of the hat matrix, if the model is linear.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from credfit.arrays import Floats, Indices, Mask, evenly
from credfit.checks.resume import is_batched
from credfit.problem.measurements import Measurements

Columns: TypeAlias = "Indices | slice"

HELD_VALUES = 2**21  # in one table of (rows, points)
_MOST_DRAWS, _SLOW_DRAWS, _FEWEST_DRAWS = 128, 32, 8
_TRUSTED_DRAWS = 2000  # more than this may only mean that they are correlated
_HUGE = 1e100


class Misfit(NamedTuple):
    """Each is (sources, groups), but for ``residuals``, which is (sources, points)."""

    chi2: Floats
    dof: Floats
    regular: Mask  # the priors play no part and the model is straight, so dof is a whole number
    residuals: Floats


def misfit(
    likelihood: Measurements,
    draws: Floats,
    best: Floats,
    owners: Indices | None,
    groups: Sequence[Columns],
) -> Misfit:
    """``draws`` is (sources, parameters, draws) and ``best`` is (sources, parameters)."""
    points = likelihood.y.shape[-1]
    most = _MOST_DRAWS if is_batched(likelihood) else _SLOW_DRAWS
    count = min(max(HELD_VALUES // points, _FEWEST_DRAWS), most, draws.shape[2])
    size = max(1, HELD_VALUES // (8 * count * points))
    blocks = [
        _of_block(
            likelihood,
            draws[rows],
            best[rows],
            None if owners is None else owners[rows],
            groups,
            count,
        )
        for rows in (slice(first, first + size) for first in range(0, len(draws), size))
    ]
    return Misfit(*map(np.concatenate, zip(*blocks, strict=True)))


def limited(likelihood: Measurements) -> tuple[Mask, Mask]:
    """Which points are upper limits, and which are lower limits, in the shape of its ``y``."""
    points = [term.points for term in likelihood.terms.values()]
    upper = np.concatenate([_whole(each.upper, each.y) for each in points], axis=-1)
    lower = np.concatenate([_whole(each.lower, each.y) for each in points], axis=-1)
    return upper, lower


def _whole(marked: Mask | None, y: Floats) -> Mask:
    return np.broadcast_to(False if marked is None else marked, y.shape)


def _of_block(
    likelihood: Measurements,
    draws: Floats,
    best: Floats,
    owners: Indices | None,
    groups: Sequence[Columns],
    count: int,
) -> Misfit:
    sources, dimension, total = draws.shape
    chosen = evenly(total, count)
    values = np.concatenate([best[..., None], draws[..., chosen]], axis=2)
    rows = values.transpose(1, 0, 2).reshape(dimension, -1)
    table = likelihood.residuals(rows, None if owners is None else owners.repeat(count + 1))
    table = table.clip(-_HUGE, _HUGE, out=table).reshape(sources, count + 1, -1)
    absent = np.isnan(likelihood.y if owners is None else likelihood.y[owners])
    if absent.any():
        np.copyto(table, 0.0, where=absent[:, None])
    is_limit = np.logical_or(*limited(likelihood))
    measured = np.atleast_2d(~absent & ~(is_limit if owners is None else is_limit[owners]))
    at_best, offsets = table[:, 0], table[:, 1:]
    mean = offsets.mean(axis=1)
    offsets -= mean[:, None]
    distances = _distances(draws, chosen)
    found = []
    for columns in groups:
        own = offsets[..., columns]
        squares = np.vecdot(own, own) * (count / (count - 1))
        used = _controlled_mean(squares, distances, dimension).clip(0)
        # The mean of a few draws carries a share of their scatter.
        chi2 = ((mean[:, columns] ** 2).sum(axis=1) - squares.mean(axis=1) / count).clip(0)
        least = (at_best[:, columns] ** 2).sum(axis=1)
        regular = abs(used - dimension) < 3.6 * np.sqrt(2 * dimension / min(total, _TRUSTED_DRAWS))
        regular &= abs(chi2 - least) < 0.1 + 3 * dimension / count
        dof = measured[:, columns].sum(axis=1) - np.where(regular, dimension, used)
        found.append((np.where(regular, least, chi2), dof.clip(0), regular))
    chi2, dof, regular = (np.stack(field, axis=1) for field in zip(*found, strict=True))
    return Misfit(
        chi2, dof, regular, np.where(absent, np.nan, np.where(regular[:, :1], at_best, mean))
    )


def _distances(draws: Floats, chosen: Indices) -> Floats:
    """The squared Mahalanobis distances among the chosen draws. Their mean is the dimension."""
    offsets = draws - draws.mean(axis=2, keepdims=True)
    offsets /= np.sqrt(np.vecdot(offsets, offsets) / draws.shape[2])[..., None] + 1e-300
    correlation = offsets @ offsets.mT / draws.shape[2] + 1e-14 * np.eye(draws.shape[1])
    picked = offsets[..., chosen]
    picked -= picked.mean(axis=2, keepdims=True)
    squares: Floats = (picked * np.linalg.solve(correlation, picked)).sum(axis=1)
    return squares * (len(chosen) / (len(chosen) - 1))


def _controlled_mean(values: Floats, control: Floats, expected: float) -> Floats:
    """A mean over the last axis, corrected by how far a like quantity fell from its own."""
    level = control.mean(axis=1)
    swings = control - level[:, None]
    slope = np.vecdot(values, swings) / (np.vecdot(swings, swings) + 1e-300)
    mean: Floats = values.mean(axis=1) - slope * (level - expected)
    return mean
