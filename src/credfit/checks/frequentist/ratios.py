"""The law of the likelihood ratio under a null hypothesis: from theory, or by simulation."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.refit import refit
from credfit.checks.frequentist.target import LikelihoodTarget
from credfit.checks.tails import chi_square_tail
from credfit.diagnostics.normal import normal_quantile
from credfit.engine.algebra import column_norms
from credfit.engine.modes.climb import Ascent, climb

MANY_POINTS = 1000  # with these, a regular problem's ratio follows chi-square under any noise
PARABOLA = 0.1  # a profile whose width is within this share of a parabola's counts as one
_TIED = 1e-3  # ratios this close are equal, as those of equal counts are
_RESTARTS = 24  # in a round
_MOST_ROUNDS = 40
_LEAST_HITS = 3
_SAME_BUMP = 0.02  # in log likelihood
_RESTARTED = Ascent(tolerance=1e-3, iterations=30, barrier=False, merge=True)
_CLIMBS_AT_ONCE = 4000


class Ratios(NamedTuple):
    """Twice the log likelihood ratio of each simulated data set, and its free fit."""

    statistics: Floats
    points: Floats


def theoretical_tail(target: LikelihoodTarget, statistic: float, dof: int) -> float:
    """By Wilks's theorem; or by the F law, where the residuals also have to give the errors."""
    if target.scale is None:
        return float(chi_square_tail(statistic, dof))
    from scipy.special import betainc

    return float(betainc(target.dof / 2, dof / 2, math.exp(-statistic / target.points)))


def theoretical_rise(target: LikelihoodTarget, level: float) -> float:
    """The statistic of one parameter whose ``theoretical_tail`` is one less ``level``."""
    if target.scale is None:
        return sigmas(1 - level) ** 2
    from scipy.special import betaincinv

    return -target.points * math.log(betaincinv(target.dof / 2, 0.5, 1 - level))


def sigmas(two_sided: float) -> float:
    """How far out a Gaussian's two tails hold this probability."""
    return -float(normal_quantile(two_sided / 2)) + 0.0 if two_sided > 0 else math.inf


def simulated_tail(simulated: Floats, observed: float) -> float:
    """The data count among the simulations, so the p-value is valid however few these are."""
    usable = simulated[~np.isnan(simulated)]
    return float((np.count_nonzero(usable >= observed - _TIED) + 1) / (len(usable) + 1))


def idle_at(maximum: Maximum, null: Floats, held: Mask) -> Mask:
    """The parameters that mean nothing under the null, as a peak's place does without a peak."""
    root = maximum.target.expand(null[None], None, exact=True).root[0]
    mask: Mask = ~held & (column_norms(root) * maximum.strides < 1e-5)
    mask[maximum.target.of_noise] = False
    return mask


def held_ratios(
    maximum: Maximum, null: Floats, held: Mask, count: int, rng: np.random.Generator
) -> Ratios:
    """Simulate from ``null``, and fit each set with its ``held`` coordinates and without."""
    target, idle = maximum.target, idle_at(maximum, null, held)
    truth = target.parameters.values(null[:, None])[:, 0]
    start, found = maximum.off_bounds(null, held)[0], []
    for replicas in target.simulations(truth, count, rng):
        sets = target.given(replicas)
        under = refit(sets, np.tile(start, (sets.sources, 1)), held | idle, _TIED / 10)
        starts = maximum.off_bounds(under.point)
        if idle.any():
            points, values = best_of_restarts(sets, starts, idle, rng)
        else:
            points, values = refit(sets, starts, None, _TIED / 10)[:2]
        found.append((np.maximum(2 * (values - under.value), 0.0), points))
    return Ratios(*(np.concatenate(field) for field in zip(*found, strict=True)))


def nested_ratios(
    full: Maximum, simple: Maximum, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Simulate from the simpler model, and fit both."""
    is_extra = full.beyond(simple) & ~full.target.linear
    truth = simple.values(simple.point[None])[:, 0]
    for replicas in simple.target.simulations(truth, count, rng):
        sets, own_sets = simple.target.given(replicas), full.target.given(replicas)
        under = refit(sets, np.tile(simple.off_bounds(simple.point), (sets.sources, 1)))
        starts = np.tile(full.off_bounds(full.point), (sets.sources, 1))
        if is_extra.any():
            values = best_of_restarts(own_sets, starts, is_extra, rng)[1]
        else:
            values = refit(own_sets, starts).value
        gain = values - full.target.offset - (under.value - simple.target.offset)
        yield np.maximum(2 * gain, 0.0)


def best_of_restarts(
    sets: LikelihoodTarget, starts: Floats, scattered: Mask, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each source's best point and value, from starts whose ``scattered`` coordinates are drawn.

    Noise has a bump somewhere, and the fit to the data was free to find it. Starts are added
    until the best has been reached several times. A set whose best never is gets an infinite
    value, so that it counts against the data rather than for them.
    """
    points, values = starts.copy(), np.full(len(starts), -np.inf)
    hits = np.zeros(len(starts))
    for done in range(_MOST_ROUNDS):
        going = np.flatnonzero(hits < _LEAST_HITS)
        if not len(going):
            break
        for rows in np.array_split(going, 1 + len(going) * _RESTARTS // _CLIMBS_AT_ONCE):
            owners = np.repeat(rows, _RESTARTS)
            tries = np.where(scattered, sets.draw_inside(rng, len(owners)).T, starts[owners])
            if not done:
                tries[::_RESTARTS] = starts[rows]
            ends = climb(sets, tries, owners, _RESTARTED)
            found = ends.value.reshape(len(rows), -1)
            top = np.maximum(values[rows], found.max(axis=1))
            hits[rows] *= values[rows] >= top - _SAME_BUMP
            hits[rows] += np.count_nonzero(found >= top[:, None] - _SAME_BUMP, axis=1)
            best = found.argmax(axis=1) + _RESTARTS * np.arange(len(rows))
            points[rows] = np.where((top > values[rows])[:, None], ends.point[best], points[rows])
            values[rows] = top
    return points, np.where(hits > 1, values, np.inf)
