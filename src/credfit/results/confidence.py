"""How sure an Estimate is: its bootstrap, profiles and intervals."""

import math
import sys
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.checks.frequentist import intervals
from credfit.checks.frequentist.bootstrap import refits
from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.profile import Profiler
from credfit.engine.monitor import CutShort
from credfit.errors import InputError
from credfit.results.frequentist import Bootstrap, Interval, Profile
from credfit.results.options import SIMULATIONS, check_choice, checked_count
from credfit.running.watch import Watch
from credfit.units import with_unit

if TYPE_CHECKING:
    from credfit.results.estimate import Estimate

_Ends = tuple[float, float]
_INTERVALS = "auto", "profile", "simulation", "percentile"
_IN_TAIL = 50  # simulations that should lie beyond a threshold
_PROFILE_VALUES, _PROFILE_RISE = 41, 9.0
# What the simulations of a table may cost, in values of the model: some seconds for a cheap one.
_TABLE_VALUES = 100_000_000
_VALUES_PER_CALL = 1000  # that a call of a model which takes no batches counts as, at least
_FEWER = 8  # times fewer simulations than usual are tried first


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

    def find() -> _Ends:
        profiler = Profiler(maximum, row)
        ends = intervals.profile_ends(profiler, level)
        if not _takes_simulation(maximum, row, level, ends, method):
            return ends
        count = checked_count(_usual_count(level) if n is None else n)
        if count * (1 - level) < 4:
            raise InputError(f"{count} simulations are too few for a level of {level}")
        return intervals.inverted_ends(profiler, level, ends, count, estimate._seed(seed))

    ends = _as_values(estimate, row, maximum.run(find))
    return Interval(*(with_unit(end, estimate.units.get(name)) for end in ends.tolist()))


def table_intervals(estimate: "Estimate", level: float) -> tuple[Floats, bool]:
    """Every parameter's interval, (2, parameters), and whether all that need it were simulated.

    They are those of ``interval`` if the budget allows. Otherwise they come from fewer
    simulations or, failing that, from the profile.
    """
    maximum, rows = estimate._maximum, range(len(estimate.names))

    def find() -> tuple[list[_Ends], bool]:
        ends = [intervals.profile_ends(Profiler(maximum, row), level) for row in rows]
        wanting = [r for r in rows if _takes_simulation(maximum, r, level, ends[r], "auto")]
        target, count, is_simulated = maximum.target, _usual_count(level), False
        budget = _Budget(target.size if target.batched else max(target.size, _VALUES_PER_CALL))

        def simulate(count: int) -> None:
            for row in wanting:
                profiler = Profiler(maximum, row)
                guess = intervals.profile_ends(profiler, level)
                ends[row] = intervals.inverted_ends(profiler, level, guess, count, estimate.seed)

        monitor, target.monitor = target.monitor, budget
        try:
            with closing(budget), suppress(CutShort):
                simulate(count // _FEWER)
                is_simulated = True
                if budget.spent * (_FEWER + 1) <= _TABLE_VALUES:
                    simulate(count)
        finally:
            target.monitor = monitor
        return ends, is_simulated

    ends, is_simulated = maximum.run(find)
    return np.transpose([_as_values(estimate, row, ends[row]) for row in rows]), is_simulated


class _Budget(Watch):
    """Stops by a count and not by the clock, so that a table is the same on any machine."""

    def __init__(self, values_per_evaluation: int) -> None:
        # No option turns this bar off, so it keeps out of logs.
        super().__init__(None, progress=sys.stderr.isatty() or "ipykernel" in sys.modules)
        self.stage("simulating intervals")
        self._cost, self.spent = values_per_evaluation, 0

    def advance(self, evaluations: int) -> None:
        self.spent += evaluations * self._cost
        if self.spent > _TABLE_VALUES:
            raise CutShort
        super().advance(evaluations)


def _takes_simulation(maximum: Maximum, row: int, level: float, ends: _Ends, method: str) -> bool:
    if method == "profile" or maximum.is_rounding or maximum.target.measured[row]:
        return False
    return method != "auto" or not intervals.profile_covers(maximum, row, level, ends)


def _usual_count(level: float) -> int:
    return max(SIMULATIONS, round(_IN_TAIL / (1 - level)))


def _as_values(estimate: "Estimate", row: int, ends: _Ends) -> Floats:
    prior = estimate._parameters.priors[row]
    return np.exp(ends).clip(*prior.support) if prior.logarithmic else np.array(ends)
