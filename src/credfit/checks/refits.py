"""Calibrate a statistic by refitting simulated data sets."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, evenly
from credfit.checks.misfit import HELD_VALUES
from credfit.checks.resume import resume
from credfit.checks.tails import student_tail
from credfit.engine.modes.climb import Ascent, climb
from credfit.problem.measurements import Measurements

# From a likelihood, values (parameters, rows) and the rows' sources, to (rows, groups).
Statistic = Callable[[Measurements, Floats, Indices | None], Floats]

_ASCENT = Ascent(tolerance=1e-3, iterations=40, margin=np.inf)
_ROUGH = Ascent(tolerance=0.03, iterations=6, margin=np.inf)
_ALL_EXPLAINED = 1e-3  # of a statistic's variance


class Refits(NamedTuple):
    """Statistics at the best fits of the data and of the replicates."""

    observed: Floats  # (sources, groups)
    simulated: Floats  # (sources, replicates, groups); NaN where a refit failed
    moves: Floats  # (sources, replicates, parameters): each best fit, less that of the data


def refit(
    likelihood: Measurements,
    draws: Floats,
    best: Floats,
    owners: Indices | None,
    statistic: Statistic,
    count: int,
    rng: np.random.Generator,
    *,
    rough: bool = False,
) -> Refits:
    """Simulate ``count`` data sets from each source's draws, and refit each from its own draw."""
    coordinates = likelihood.parameters.coordinates
    summit = coordinates(best.T).T
    target = resume(likelihood, summit[0], rng)
    chosen = evenly(draws.shape[2], count)
    ascent = _ROUGH if rough else _ASCENT

    def fitted(data: Measurements, starts: Floats, rows: Indices) -> tuple[Floats, Floats]:
        own = copy.copy(target)
        own.likelihood, own.owners, own.sources = data, rows, len(rows)
        ends = climb(own, starts, np.arange(len(starts)), ascent)
        found = statistic(data, data.parameters.values(ends.point.T), rows)
        return ends.point, np.where(ends.value[:, None] > -np.inf, found, np.nan)

    # The best fit may lie on a bound, where no climb can start.
    inner = np.where(
        (summit > target.low) & (summit < target.high), summit, coordinates(draws[..., 0].T).T
    )
    # The data go first, and are fitted just as their replicates are.
    starts = np.concatenate([inner[..., None], coordinates(draws[..., chosen])], axis=2)
    y, found = likelihood.y, []
    if owners is None:  # the replicates take the place of sources
        size = max(2, HELD_VALUES // y.size)
        for first in range(0, count + 1, size):
            points = starts[0, :, first : first + size]
            drawn = likelihood.simulate(rng, likelihood.parameters.values(points))
            drawn[0] = drawn[0] if first else y
            ends, results = fitted(likelihood.replicated(drawn), points.T, np.arange(len(drawn)))
            found.append((ends[None], results[None]))
    else:
        for index, points in enumerate(starts.T):
            if index:
                y[owners] = likelihood.simulate(rng, likelihood.parameters.values(points), owners)
            ends, results = fitted(likelihood.replicated(y), points.T, owners)
            found.append((ends[:, None], results[:, None]))
    ends, results = (np.concatenate(field, axis=1) for field in zip(*found, strict=True))
    return Refits(results[:, 0], results[:, 1:], ends[:, 1:] - ends[:, :1])


def tail_share(refits: Refits, *, adjust: bool, smooth: bool) -> Floats:
    """The share of the replicates with a statistic above that of the data, (sources, groups).

    A statistic that depends on the parameters, as a deviance of few counts does, varies more
    among replicates than it could at the data's own best fit. ``adjust`` regresses that out;
    the result is NaN if nothing else is left. ``smooth`` takes the statistic to be Gaussian,
    so that a few replicates serve.
    """
    observed, simulated, moves = refits
    usable = np.isfinite(simulated).all(axis=2, keepdims=True)
    count = usable.sum(axis=1)
    excess = np.where(usable, simulated - observed[:, None], 0.0)
    design = np.where(usable, moves[..., : moves.shape[2] * adjust], 0.0)
    design /= np.sqrt((design**2).sum(axis=1, keepdims=True)) + 1e-300
    design = np.concatenate([usable, design], axis=2)
    inverse = np.linalg.inv(design.mT @ design + 1e-10 * np.eye(design.shape[2]))
    finite = np.nan_to_num(excess, posinf=0.0, neginf=0.0)
    slopes = inverse @ (design.mT @ finite)
    left = ((finite - design @ slopes) ** 2).sum(axis=1)
    if smooth:
        dof = count - design.shape[2]
        spread = np.sqrt(left / dof * (1 + inverse[:, :1, 0]))
        share = student_tail(-slopes[:, 0] / (spread + 1e-100), dof)
    else:
        excess = np.sign(excess - design[..., 1:] @ slopes[:, 1:]) * usable
        share = 0.5 + 0.5 * excess.sum(axis=1) / (count + 1)  # ties count half
    mean = finite.sum(axis=1, keepdims=True) / count[:, None]
    whole = (usable * (finite - mean) ** 2).sum(axis=1)
    is_told = (left >= _ALL_EXPLAINED * whole) & (count > design.shape[2] + 2)
    return np.where(is_told & ~np.isnan(observed), share, np.nan)
