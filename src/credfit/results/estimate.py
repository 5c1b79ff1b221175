"""The result of a maximum-likelihood fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.checks.frequentist.maximum import Maximum
from credfit.errors import InputError
from credfit.problem.parameters import Parameters
from credfit.problem.signature import check_names
from credfit.results.draws import checked_level
from credfit.results.formatting import table, to_precision
from credfit.results.frequentist import Bootstrap, Interval, Profile, Significance, labelled
from credfit.results.printed import Printed
from credfit.units import in_unit, with_unit

if TYPE_CHECKING:
    import pandas as pd

_INTERVALS = "auto", "profile", "simulation", "percentile"
_SIMULATES = {"auto": None, "theory": False, "simulation": True}
_SIDES = {"two-sided": 0, "greater": 1, "less": -1}
_SIMULATIONS = 2000
_IN_TAIL = 50  # simulations that should lie beyond a threshold
_MOST_SIMULATIONS = 10_000_000
_PROFILE_VALUES, _PROFILE_RISE = 41, 9.0


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Printed):
    """The best fit, its errors, and what repeating the experiment would give.

    ``problems`` says why it is not converged; ``notes`` are things worth knowing. Methods that
    simulate use ``seed`` unless they are given another, so they give the same answer twice.
    """

    problems: tuple[str, ...]
    notes: tuple[str, ...]
    seed: int
    _maximum: Maximum

    @property
    def _parameters(self) -> Parameters:
        return self._maximum.target.parameters

    @property
    def names(self) -> tuple[str, ...]:
        return self._parameters.names

    @property
    def units(self) -> dict[str, Any]:
        return dict(self._parameters.units)

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def points(self) -> int:
        return self._maximum.target.points

    @property
    def values(self) -> dict[str, Any]:
        return self._by_name(self._best.tolist())

    @property
    def errors(self) -> dict[str, Any]:
        """Standard errors. They describe the curvature at the peak; ``interval`` says more."""
        return self._by_name((self._maximum.errors * self._stretch).tolist())

    @property
    def covariance(self) -> Floats:
        """(parameters, parameters), in the order of ``names``; plain numbers."""
        factor = self._maximum.factor * self._stretch[:, None]
        covariance: Floats = factor @ factor.T
        rows = np.flatnonzero(self._maximum.undetermined)
        covariance[rows, rows] = np.inf
        return covariance

    @property
    def on_bounds(self) -> dict[str, str]:
        """The parameters whose best fit is on their ``"lower"`` or ``"upper"`` bound."""
        sides = zip(self.names, self._maximum.sides, strict=True)
        return {name: "lower" if side < 0 else "upper" for name, side in sides if side}

    @property
    def log_likelihood(self) -> float:
        """At its maximum, with all its constants."""
        return self._maximum.value - self._maximum.target.offset

    @property
    def chi2(self) -> float:
        """The sum of the squared whitened residuals; for counts, the deviance."""
        return self._maximum.chi2 / self._maximum.correction**2

    @property
    def dof(self) -> int:
        return self._maximum.target.dof

    @cached_property
    def p_value(self) -> float | None:
        """How often a right model has a larger ``chi2``; None if the noise's size was fitted."""
        from credfit.checks.frequentist.significance import fit_p_value

        return fit_p_value(self._maximum, self.chi2, self.seed)

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """A row per parameter: ``value``, ``error``, and the interval ``low`` to ``high``."""
        import pandas as pd

        return pd.DataFrame(self.statistics(level), index=pd.Index(self.names, name="parameter"))

    def statistics(self, level: float = 0.95) -> dict[str, Floats]:
        """The columns of ``summary``, without pandas."""
        ends = [[getattr(e, "value", e) for e in self.interval(n, level)] for n in self.names]
        low, high = np.transpose(ends)
        errors = self._maximum.errors * self._stretch
        return {"value": self._best.copy(), "error": errors, "low": low, "high": high}

    def bootstrap(self, n: int = 3000, *, seed: Any = None) -> Bootstrap:
        """Draw ``n`` data sets from the noise around the best fit, and refit them all."""
        from credfit.checks.frequentist.bootstrap import refits

        maximum, n, seed = self._maximum, _checked_count(n), self._seed(seed)
        blocks = maximum.run(lambda: [ends for _, ends in refits(maximum, n, seed)])
        points, value, converged = (
            np.concatenate([getattr(ends, field) for ends in blocks])
            for field in ("point", "value", "converged")
        )
        usable = value > -np.inf
        return Bootstrap(
            self.names,
            np.ascontiguousarray(maximum.values(points[usable]).T),
            self._parameters.slots,
            int((usable & ~converged).sum()),
            int((~usable).sum()),
            units=self.units,
        )

    def profile(self, name: str, values: Any = None) -> Profile:
        """The best fit at each of ``values`` of one parameter; by default, out to 3 σ."""
        from credfit.checks.frequentist.profile import Profiler

        maximum, row = self._maximum, self._row(name)

        def walk() -> tuple[Floats, Floats]:
            profiler = Profiler(maximum, row)
            if values is None:
                reach = 10 * maximum.strides[row]
                ends = [profiler.end(side, _PROFILE_RISE) for side in (-1, 1)]
                ends = [
                    e if math.isfinite(e) else profiler.origin + np.sign(e) * reach for e in ends
                ]
                grid = np.linspace(*ends, _PROFILE_VALUES)  # type: ignore[call-overload]
            else:
                grid = self._coordinates(name, values)
            for coordinate in sorted(grid.tolist(), key=lambda at: abs(at - profiler.origin)):
                profiler.at(coordinate)
            points, falls = zip(*map(profiler.at, grid.tolist()), strict=True)
            return np.where(profiler.held, grid[:, None], points), np.array(falls)

        points, falls = maximum.run(walk)
        others = self._by_name(self._parameters.values(points.T))
        return Profile(
            name,
            others.pop(name),
            self.log_likelihood - falls / 2,
            falls,
            others,
            _interval=lambda level: self.interval(name, level, method="profile"),
        )

    def interval(
        self,
        name: str,
        level: float = 0.95,
        *,
        method: str = "auto",
        n: int | None = None,
        seed: Any = None,
    ) -> Interval:
        """A confidence interval: it holds the truth in a share ``level`` of experiments.

        Args:
            method: ``"profile"`` cuts the profile likelihood where Gaussian theory says.
                ``"simulation"`` finds the cut by simulating each value that it tries.
                ``"auto"`` takes the first where the problem is nearly linear and Gaussian,
                and else the second. ``"percentile"`` is the bootstrap's, which may not cover.
            n: The number of simulations at a time.
        """
        from credfit.checks.frequentist import intervals
        from credfit.checks.frequentist.profile import Profiler

        maximum, row, level = self._maximum, self._row(name), checked_level(level)
        _check_choice("method", method, _INTERVALS)
        if method == "percentile":
            return self.bootstrap(3000 if n is None else n, seed=seed).interval(name, level)

        def find() -> tuple[float, float]:
            profiler = Profiler(maximum, row)
            ends = intervals.profile_ends(profiler, level)
            if method == "profile" or maximum.is_rounding or maximum.target.measured[row]:
                return ends
            if method == "auto" and intervals.profile_covers(maximum, row, level, ends):
                return ends
            count = _checked_count(
                max(_SIMULATIONS, round(_IN_TAIL / (1 - level))) if n is None else n
            )
            if count * (1 - level) < 4:
                raise InputError(f"{count} simulations are too few for a level of {level}")
            return intervals.inverted_ends(profiler, level, ends, count, self._seed(seed))

        ends = np.array(maximum.run(find))
        if self._parameters.logarithmic[row]:
            ends = np.exp(ends).clip(*self._parameters.priors[row].support)
        return Interval(*(with_unit(end, self.units.get(name)) for end in ends.tolist()))

    def test(
        self,
        null: "Estimate | Mapping[str, Any] | None" = None,
        /,
        *,
        alternative: str = "two-sided",
        method: str = "auto",
        n: int = _SIMULATIONS,
        seed: Any = None,
        **values: Any,
    ) -> Significance:
        """The likelihood-ratio test of null values, ``test(m=0)``, or of a simpler model.

        Args:
            null: The ``Estimate`` of a special case of this model, on the same data. Or the
                null values as a dict, for a parameter that has the name of an option.
            alternative: ``"greater"`` or ``"less"`` makes the test of one value one-sided.
            method: ``"theory"`` takes the chi-square or F law, ``"simulation"`` fits ``n`` data
                sets drawn under the null, and ``"auto"`` simulates unless theory holds.
        """
        from credfit.checks.frequentist import significance

        _check_choice("alternative", alternative, _SIDES)
        _check_choice("method", method, _SIMULATES)
        maximum, side = self._maximum, _SIDES[alternative]
        options = _SIMULATES[method], _checked_count(n), self._seed(seed)
        if isinstance(null, Estimate):
            if values or side:
                raise InputError("a test of a simpler model takes no null values, and has no side")
            statistic, simple = self._gain_over(null), null._maximum
            tested = simple.run(
                lambda: maximum.run(
                    lambda: significance.nested_p_value(maximum, simple, statistic, *options)
                )
            )
            return Significance("that the simpler model is right", alternative, *tested)
        if not isinstance(null, Mapping | None) or not (given := {**(null or {}), **values}):
            raise InputError("give null values, as in test(m=0), or a simpler model's Estimate")
        if side and len(given) > 1:
            raise InputError("a one-sided test is of one parameter")
        if any(np.ndim(value) for value in given.values()):
            raise InputError("a null value is one number")
        rows = {self._row(name): float(self._coordinates(name, v)[0]) for name, v in given.items()}
        tested = maximum.run(lambda: significance.null_p_value(maximum, rows, side, *options))
        words = ", ".join(f"{name} {'=≤≥'[side]} {value:.12g}" for name, value in given.items())
        return Significance(words, alternative, *tested)

    def _gain_over(self, simpler: "Estimate") -> float:
        own, other = self._maximum.target, simpler._maximum.target
        if not np.array_equal(own.likelihood.y, other.likelihood.y):
            raise InputError("the two estimates are of different data")
        if other.dimension >= own.dimension:
            raise InputError(
                "the null must be the model with fewer parameters: write full.test(simpler)"
            )
        if (gain := self.log_likelihood - simpler.log_likelihood) < -1e-3:
            raise InputError(
                "the simpler model fits better, so it is not a special case of the other, or the "
                "other missed its maximum; credfit.compare judges models that are not nested"
            )
        return max(0.0, 2 * gain)

    @cached_property
    def _best(self) -> Floats:
        maximum = self._maximum
        best = maximum.values(maximum.point[None])[:, 0]
        for row in maximum.sides.nonzero()[0].tolist():
            best[row] = maximum.bound(row)
        return best

    @property
    def _stretch(self) -> Floats:
        """From errors of coordinates to those of values."""
        return np.where(self._parameters.logarithmic, self._best, 1.0) * self._maximum.correction

    def _by_name(self, numbers: Any) -> dict[str, Any]:
        units = self._parameters.units
        return {n: with_unit(v, units.get(n)) for n, v in zip(self.names, numbers, strict=True)}

    def _row(self, name: str) -> int:
        check_names([name], self.names, "the call")
        return self.names.index(name)

    def _coordinates(self, name: str, values: Any) -> Floats:
        prior = self._parameters.priors[self._row(name)]
        try:
            numbers = np.array(in_unit(values, self.units.get(name), repr(name)), float).ravel()
        except (TypeError, ValueError) as error:
            raise InputError(f"the values of {name!r} must be numbers: {error}") from None
        low, high = prior.support
        usable = np.isfinite(numbers) & (numbers >= low) & (numbers <= high)
        if not (numbers.size and (usable & ((numbers > 0) | (not prior.logarithmic))).all()):
            raise InputError(f"{name!r} must be a finite number between {low:g} and {high:g}")
        return np.log(numbers) if prior.logarithmic else numbers

    def _seed(self, seed: Any) -> int:
        return self.seed if seed is None else as_seed(seed)

    def __repr__(self) -> str:
        verdict = f"Maximum likelihood from {self.points} points"
        if not self.converged:
            verdict = "NOT CONVERGED: do not use these numbers."
        elif self._maximum.target.widths:
            verdict += ". The size of the noise was fitted, so χ² cannot test the fit."
        else:
            verdict += f": χ² = {self.chi2:.4g} for {self.dof} degrees of freedom"
            verdict += "." if self.p_value is None else f", p = {self.p_value:.2g}."
        rows = [["", "value", "error"]]
        errors = self._maximum.errors * self._stretch
        for name, value, error in zip(self.names, self._best, errors, strict=True):
            label = labelled(name, self.units.get(name))
            rows.append([label, to_precision(value, error), f"± {to_precision(error, error)}"])
        problems = (f"- {problem}" for problem in self.problems)
        return "\n".join([verdict, *problems, *table(rows), *(f"Note: {n}" for n in self.notes)])


def as_seed(seed: Any) -> int:
    """A number that repeats a simulation, from whatever NumPy takes as a seed."""
    if isinstance(seed, Integral) and int(seed) >= 0:
        return int(seed)
    try:
        return int(np.random.default_rng(seed).integers(2**63))
    except (TypeError, ValueError):
        raise InputError(
            f"seed must be an integer from 0 up, or a Generator, not {seed!r}"
        ) from None


def _checked_count(n: Any) -> int:
    if not (isinstance(n, Integral) and 2 <= int(n) <= _MOST_SIMULATIONS):
        raise InputError(f"the number of simulations must be 2 to {_MOST_SIMULATIONS}, not {n!r}")
    return int(n)


def _check_choice(option: str, given: Any, choices: Any) -> None:
    if not (isinstance(given, str) and given in choices):
        raise InputError(f"{option} is one of {', '.join(map(repr, choices))}, not {given!r}")
