"""P-values: of a null value, of a simpler model, and of the fit itself."""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.checks.frequentist.bootstrap import refits
from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.ratios import (
    MANY_POINTS,
    PARABOLA,
    held_ratios,
    idle_at,
    nested_ratios,
    simulated_tail,
    theoretical_tail,
)
from credfit.checks.frequentist.refit import refit
from credfit.checks.tails import chi_square_tail

_FIT_CHECKS = 200, 2000  # the fewest and the most simulations
_FIT_CHECK_VALUES = 400_000


class Tested(NamedTuple):
    """``simulations`` is 0 if the p-value comes from theory."""

    statistic: float
    dof: int
    p_value: float
    theoretical_p_value: float
    simulations: int


def null_p_value(
    maximum: Maximum,
    null: dict[int, float],
    side: int,
    simulate: bool | None,
    count: int,
    seed: int,
) -> Tested:
    """``null`` has coordinates by row. ``side`` is where the alternative lies; 0 for both."""
    target, rows = maximum.target, list(null)
    held = np.isin(np.arange(target.dimension), rows)
    start = maximum.point.copy()
    start[rows] = list(null.values())
    start = maximum.just_inside(start)
    offsets = (start - maximum.point)[rows]
    shift = np.linalg.lstsq(maximum.factor[rows], offsets)[0]
    predicted = np.where(held, start, maximum.point + maximum.factor @ shift)
    starts = maximum.off_bounds(np.array([start, predicted]), held)
    idle = idle_at(maximum, start, held)
    ends = refit(target, starts, held | idle, 1e-9)
    best = ends.value.argmax()
    statistic = max(0.0, 2 * (maximum.value - float(ends.value[best])))
    toward = 1.0 if not side else math.copysign(1, -side * offsets[0])
    p_value = theoretical_tail(target, statistic, len(rows))
    if side:
        p_value = p_value / 2 if toward > 0 else 1 - p_value / 2
    if simulate is None:
        parabola = float(shift @ shift)
        if target.scale is not None and not held[target.scale]:
            parabola = target.points * math.log1p(parabola / target.points)
        is_parabola = abs(math.sqrt(statistic) - math.sqrt(parabola)) < PARABOLA * max(
            1, math.sqrt(parabola)
        )
        is_normal = target.is_normal and (target.scale is None or not held[target.scale])
        is_inner = maximum.is_clear_of_bounds(ends.point[best], math.sqrt(statistic))
        is_regular = is_inner and is_parabola and not (idle.any() or maximum.sides.any())
        simulate = not (is_regular and (is_normal or target.points >= MANY_POINTS))
    # Simulations draw their own calibration factors, so they cannot test one.
    if not simulate or statistic == math.inf or target.measured[rows].any():
        return Tested(statistic, len(rows), p_value, p_value, 0)
    found = held_ratios(maximum, ends.point[best], held, count, np.random.default_rng(seed))
    signs = np.sign(side * (found.points[:, rows[0]] - start[rows[0]])) if side else 1.0
    simulated = simulated_tail(signs * found.statistics, toward * statistic)
    return Tested(statistic, len(rows), simulated, p_value, count)


def nested_p_value(
    full: Maximum, simple: Maximum, statistic: float, simulate: bool | None, count: int, seed: int
) -> Tested:
    target, dof = full.target, full.target.dimension - simple.target.dimension
    p_value = theoretical_tail(target, statistic, dof)
    if simulate is None:
        # Other extra parameters may be on a bound, or mean nothing, in the simpler model.
        is_open = np.isinf(target.low[0]) & np.isinf(target.high[0])
        is_alike = (target.scale is None) == (simple.target.scale is None)
        is_regular = is_alike and (target.linear & is_open)[full.beyond(simple)].all()
        simulate = not (is_regular and (target.is_normal or target.points >= MANY_POINTS))
    if not simulate:
        return Tested(statistic, dof, p_value, p_value, 0)
    found = np.concatenate([*nested_ratios(full, simple, count, np.random.default_rng(seed))])
    return Tested(statistic, dof, simulated_tail(found, statistic), p_value, count)


def fit_p_value(maximum: Maximum, chi2: float, seed: int) -> float | None:
    """How often a right model has this chi-square or more; None if the fit set its size."""
    target = maximum.target
    if target.widths or target.dof < 1:
        return None
    has_limits = any(term.points.has_limits for term in target.terms)
    is_continuous = not (target.has_counts or has_limits)
    has_scores = all(t.dataset.noise.has_cdf and t.dataset.x_errors is None for t in target.terms)
    if target.is_normal or (is_continuous and has_scores and target.points >= MANY_POINTS):
        return float(chi_square_tail(chi2, target.dof))
    count = int(np.clip(_FIT_CHECK_VALUES // target.points, *_FIT_CHECKS))

    def simulated() -> Floats:
        return np.concatenate(
            [
                np.where(ends.value > -np.inf, sets.chi2(ends.point, sets.owners), np.nan)
                for sets, ends in refits(maximum, count, seed)
            ]
        )

    return simulated_tail(maximum.run(simulated), chi2)
