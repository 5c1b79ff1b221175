"""The result of a maximum-likelihood fit."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.checks.frequentist.maximum import Maximum
from credfit.errors import InputError
from credfit.problem.measurements import Measurements
from credfit.problem.parameters import Parameters
from credfit.problem.signature import check_names
from credfit.results.formatting import (
    by_parameter,
    labelled,
    note_lines,
    plus_minus,
    problem_lines,
    table,
    to_precision,
)
from credfit.results.frequentist import Bootstrap, Interval, Profile, Significance
from credfit.results.options import SIMULATIONS, as_seed, checked_count, checked_level
from credfit.results.printed import Printed
from credfit.results.reportable import Reportable
from credfit.results.result import Result
from credfit.units import in_unit, with_unit

if TYPE_CHECKING:
    import pandas as pd

    from credfit.results.showing.fit_writers import EstimateWriter
    from credfit.results.showing.plotting import EstimatePlots

_UNSIMULATED = (
    "simulating every confidence interval would take long, so some are from the profile "
    "likelihood alone and may cover less often; interval(name) simulates one in full"
)


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Reportable, Printed, Result):
    """The best fit, its errors, and what repeating the experiment would give.

    Attributes:
        problems: Why there is no one maximum; empty if the fit converged.
        notes: Things worth knowing, such as a best fit on a bound.
        seed: Methods that simulate use it unless given another, so they answer alike twice.
    """

    problems: tuple[str, ...]
    notes: tuple[str, ...]
    seed: int
    _maximum: Maximum

    @property
    def _likelihood(self) -> Measurements:
        return self._maximum.target.likelihood

    @property
    def _parameters(self) -> Parameters:
        return self._maximum.target.parameters

    @property
    def names(self) -> tuple[str, ...]:
        """The free parameters, in the order of ``covariance``."""
        return self._parameters.names

    @property
    def units(self) -> dict[str, Any]:
        """By name, for the parameters that have one."""
        return dict(self._parameters.units)

    @property
    def converged(self) -> bool:
        """Whether one maximum was found. If not, ``problems`` says why."""
        return not self.problems

    @property
    def points(self) -> int:
        """How many data points were used."""
        return self._maximum.target.points

    @property
    def values(self) -> dict[str, Any]:
        """The best fit, by name, with any units."""
        return self._by_name(self._best.tolist())

    @property
    def errors(self) -> dict[str, Any]:
        """Standard errors. They describe the curvature at the peak; ``interval`` says more."""
        return self._by_name(self._errors.tolist())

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
        """Points less free parameters, which are the degrees of freedom."""
        return self._maximum.target.dof

    @property
    def p_value(self) -> float | None:
        """How often a right model has a larger ``chi2``; None if the noise's size was fitted."""
        from credfit.checks.frequentist.significance import fit_p_value

        return self._recall("p_value", lambda: fit_p_value(self._maximum, self.chi2, self.seed))

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """A row per parameter: ``value``, ``error``, and the interval ``low`` to ``high``."""
        for note in self._interval_notes(level):
            warnings.warn(note, stacklevel=2)
        return by_parameter(self.names, self.statistics(level))

    def statistics(self, level: float = 0.95) -> dict[str, Floats]:
        """The columns of ``summary``, without pandas."""
        low, high = self._intervals(level)[0].copy()
        return {"value": self._best.copy(), "error": self._errors, "low": low, "high": high}

    @property
    def plot(self) -> "EstimatePlots":
        """Pictures, as in ``plot.fit()`` and ``plot.profile()``."""
        from credfit.results.showing.plotting import EstimatePlots

        return EstimatePlots(self)

    def _writer(self) -> "EstimateWriter":
        from credfit.results.showing.fit_writers import EstimateWriter

        return EstimateWriter(self)

    def bootstrap(self, n: int = 3000, *, seed: Any = None) -> Bootstrap:
        """Draw ``n`` data sets from the noise around the best fit, and refit them all."""
        from credfit.results.confidence import bootstrap

        self._need_model("bootstrap")
        return bootstrap(self, checked_count(n), self._seed(seed))

    def profile(self, name: str, values: Any = None) -> Profile:
        """The best fit at each of ``values`` of one parameter; by default, out to 3 σ."""
        from credfit.results.confidence import profile

        self._need_model("profile")
        return profile(self, name, values)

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
        from credfit.results.confidence import interval

        self._need_model("interval")
        return interval(self, name, checked_level(level), method, n, seed)

    def test(
        self,
        null: "Estimate | Mapping[str, Any] | None" = None,
        /,
        *,
        alternative: str = "two-sided",
        method: str = "auto",
        n: int = SIMULATIONS,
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
        from credfit.results.significance import test

        self._need_model("test")
        return test(self, null, values, alternative, method, n, seed)

    @cached_property
    def _best(self) -> Floats:
        maximum = self._maximum
        best = maximum.values(maximum.point[None])[:, 0]
        for row in maximum.sides.nonzero()[0].tolist():
            best[row] = maximum.bound(row)
        return best

    @property
    def _errors(self) -> Floats:
        return self._maximum.errors * self._stretch

    @property
    def _stretch(self) -> Floats:
        """From errors of coordinates to those of values."""
        return np.where(self._parameters.logarithmic, self._best, 1.0) * self._maximum.correction

    def _intervals(self, level: float) -> tuple[Floats, bool]:
        """(2, parameters) plain numbers, and whether all that need it were simulated."""
        from credfit.results.confidence import table_intervals

        keys = {True: f"auto intervals at {level}", False: f"profile intervals at {level}"}
        for is_simulated, key in keys.items():
            if key in self._recalled:
                return self._recalled[key], is_simulated
        self._need_model(f"an interval at the level {checked_level(level)}")
        ends, is_simulated = table_intervals(self, level)
        self._recalled[keys[is_simulated]] = ends
        return ends, is_simulated

    def _interval_notes(self, level: float = 0.95) -> list[str]:
        return [] if self._intervals(level)[1] else [_UNSIMULATED]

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
        lines = [self._verdict(), *problem_lines(self.problems)]
        return "\n".join([*lines, *table(self._rows()), *note_lines(self.notes)])

    def _verdict(self) -> str:
        verdict = f"Maximum likelihood from {self.points} points"
        if not self.converged:
            verdict = "NOT CONVERGED: do not use these numbers."
        elif self._maximum.target.widths:
            verdict += ". The size of the noise was fitted, so χ² cannot test the fit."
        else:
            verdict += f": χ² = {self.chi2:.4g} for {self.dof} degrees of freedom"
            verdict += "." if self.p_value is None else f", p = {self.p_value:.2g}."
        return verdict

    def _rows(self) -> list[list[str]]:
        rows = [["", "value", "error"]]
        for name, value, error in zip(self.names, self._best, self._errors, strict=True):
            label = labelled(name, self.units.get(name))
            rows.append([label, to_precision(value, error), plus_minus(error)])
        return rows
