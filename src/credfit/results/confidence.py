"""How sure an Estimate is: its bootstrap, profiles and intervals."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.checks.frequentist import intervals
from credfit.checks.frequentist.bootstrap import refits
from credfit.checks.frequentist.profile import Profiler
from credfit.errors import InputError
from credfit.results.frequentist import Bootstrap, Interval, Profile
from credfit.results.options import SIMULATIONS, check_choice, checked_count
from credfit.units import with_unit

if TYPE_CHECKING:
    from credfit.results.estimate import Estimate

_INTERVALS = "auto", "profile", "simulation", "percentile"
_IN_TAIL = 50  # simulations that should lie beyond a threshold
_PROFILE_VALUES, _PROFILE_RISE = 41, 9.0


def bootstrap(estimate: "Estimate", n: int, seed: int) -> Bootstrap:
    maximum = estimate._maximum
    blocks = maximum.run(lambda: [ends for _, ends in refits(maximum, n, seed)])
    points, value, converged = (
        np.concatenate([getattr(ends, field) for ends in blocks])
        for field in ("point", "value", "converged")
    )
    usable = value > -np.inf
    return Bootstrap(
        estimate.names,
        np.ascontiguousarray(maximum.values(points[usable]).T),
        estimate._parameters.slots,
        int((usable & ~converged).sum()),
        int((~usable).sum()),
        units=estimate.units,
    )


def profile(estimate: "Estimate", name: str, values: Any) -> Profile:
    maximum, row = estimate._maximum, estimate._row(name)

    def walk() -> tuple[Floats, Floats]:
        profiler = Profiler(maximum, row)
        if values is None:
            reach = 10 * maximum.strides[row]
            ends = [profiler.end(side, _PROFILE_RISE) for side in (-1, 1)]
            ends = [e if math.isfinite(e) else profiler.origin + np.sign(e) * reach for e in ends]
            grid = np.linspace(*ends, _PROFILE_VALUES)  # type: ignore[call-overload]
        else:
            grid = estimate._coordinates(name, values)
        for coordinate in sorted(grid.tolist(), key=lambda at: abs(at - profiler.origin)):
            profiler.at(coordinate)
        points, falls = zip(*map(profiler.at, grid.tolist()), strict=True)
        return np.where(profiler.held, grid[:, None], points), np.array(falls)

    points, falls = maximum.run(walk)
    others = estimate._by_name(estimate._parameters.values(points.T))
    return Profile(
        name,
        others.pop(name),
        estimate.log_likelihood - falls / 2,
        falls,
        others,
        _interval=lambda level: estimate.interval(name, level, method="profile"),
    )


def interval(
    estimate: "Estimate", name: str, level: float, method: str, n: int | None, seed: Any
) -> Interval:
    maximum, row = estimate._maximum, estimate._row(name)
    check_choice("method", method, _INTERVALS)
    if method == "percentile":
        return estimate.bootstrap(3000 if n is None else n, seed=seed).interval(name, level)

    def find() -> tuple[float, float]:
        profiler = Profiler(maximum, row)
        ends = intervals.profile_ends(profiler, level)
        if method == "profile" or maximum.is_rounding or maximum.target.measured[row]:
            return ends
        if method == "auto" and intervals.profile_covers(maximum, row, level, ends):
            return ends
        count = checked_count(max(SIMULATIONS, round(_IN_TAIL / (1 - level))) if n is None else n)
        if count * (1 - level) < 4:
            raise InputError(f"{count} simulations are too few for a level of {level}")
        return intervals.inverted_ends(profiler, level, ends, count, estimate._seed(seed))

    ends = np.array(maximum.run(find))
    if estimate._parameters.logarithmic[row]:
        ends = np.exp(ends).clip(*estimate._parameters.priors[row].support)
    return Interval(*(with_unit(end, estimate.units.get(name)) for end in ends.tolist()))
