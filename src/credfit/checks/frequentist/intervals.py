"""Confidence intervals: the values that a likelihood-ratio test does not reject."""

import math

import numpy as np

from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.profile import Profiler
from credfit.checks.frequentist.ratios import (
    MANY_POINTS,
    PARABOLA,
    held_ratios,
    sigmas,
    simulated_tail,
    theoretical_rise,
)

_SIDES = -1.0, 1.0


def profile_ends(profiler: Profiler, level: float) -> tuple[float, float]:
    rise = theoretical_rise(profiler.maximum.target, level)
    return profiler.end(-1, rise), profiler.end(1, rise)


def profile_covers(maximum: Maximum, row: int, level: float, ends: tuple[float, float]) -> bool:
    """Whether the problem is so nearly linear and Gaussian that theory gives the ratio's law."""
    target = maximum.target
    if maximum.sides.any() or not (
        target.points >= MANY_POINTS or (target.is_normal and row != target.scale)
    ):
        return False
    rise = theoretical_rise(target, level)
    if target.scale is not None and row != target.scale:
        rise = target.points * math.expm1(rise / target.points)
    if not maximum.is_clear_of_bounds(maximum.point, 2 * math.sqrt(rise)):
        return False
    reach = math.sqrt(rise) * maximum.errors[row]
    return all(abs(abs(end - maximum.point[row]) / reach - 1) < PARABOLA for end in ends)


def inverted_ends(
    profiler: Profiler, level: float, guesses: tuple[float, float], count: int, seed: int
) -> tuple[float, float]:
    """Neyman's construction, with the other parameters at their best for each value tried.

    Every value gets the same random numbers, so that the p-value changes smoothly with it.
    """
    maximum, row, has_counts = profiler.maximum, profiler.row, profiler.maximum.target.has_counts

    def score(coordinate: float) -> float:
        null, observed = profiler.at(coordinate)
        if observed == math.inf:
            return math.inf
        found = held_ratios(maximum, null, profiler.held, count, np.random.default_rng(seed))
        if not has_counts:
            return sigmas(simulated_tail(found.statistics, observed))
        # The two-sided p-value of counts jumps up and down, while each tail's is monotonic.
        same_side = (found.points[:, row] - coordinate) * (profiler.origin - coordinate) > 0
        tail = simulated_tail(np.where(same_side, 1, -1) * found.statistics, observed)
        return min(sigmas(min(1.0, 2 * tail)), math.sqrt(observed))

    goal = sigmas(1 - level)
    # A third of the Monte Carlo error of a score.
    tolerance = math.sqrt(level * (1 - level) / count * math.tau) * math.exp(goal**2 / 2) / 6
    ends = []
    for side, guess in zip(_SIDES, guesses, strict=True):
        first = abs(guess - profiler.origin)
        first = first if 0 < first < math.inf else goal * maximum.strides[row]
        ends.append(profiler.crossing(side, score, goal, first, tolerance))
    return ends[0], ends[1]
