"""What an Estimate's methods return."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.results.draws import Draws
from credfit.results.formatting import (
    by_parameter,
    labelled,
    note_lines,
    plus_minus,
    table,
    to_precision,
    with_error,
)
from credfit.results.options import checked_level
from credfit.results.printed import Printed


class Interval(NamedTuple):
    """A confidence interval. An end that the data do not set is the bound, or infinite.

    Attributes:
        low: The lower end, with any unit.
        high: The upper end.
    """

    low: Any
    high: Any

    def shown(self, error: float) -> str:
        """The interval as text, rounded to suit ``error``."""
        low, high = (float(getattr(end, "value", end)) for end in self)
        precision = (high - low) / 4 if high - low < math.inf else error
        return f"{to_precision(low, precision)} to {to_precision(high, precision)}"


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Draws):
    """The best fits of data sets simulated around the estimate: ``draws`` is (sets, parameters).

    Attributes:
        unconverged: How many were still climbing when they were stopped. They are kept.
        failed: How many more had no finite likelihood. They are not.
    """

    unconverged: int
    failed: int

    def interval(self, name: str, level: float = 0.95) -> Interval:
        """The percentile interval. It covers only if the estimate scatters symmetrically."""
        level = checked_level(level)
        return Interval(*np.quantile(self[name], (0.5 - level / 2, 0.5 + level / 2)))

    def __repr__(self) -> str:
        lines = [f"Bootstrap: the best fits of {len(self.draws)} simulated data sets."]
        columns = self.statistics()
        rows = [["", "mean", "sd", "95 % percentile interval"]]
        for row, name in enumerate(self.names):
            mean, sd, low, high = (columns[key][row] for key in ("mean", "sd", "low", "high"))
            cells = to_precision(mean, sd), plus_minus(sd)
            rows.append([labelled(name, self._unit(name)), *cells, Interval(low, high).shown(sd)])
        lines += table(rows)
        if self.unconverged:
            lines.append(f"Note: {self.unconverged} fits did not converge; bounds may help")
        if self.failed:
            lines.append(f"Note: {self.failed} more sets had no finite likelihood")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Printed):
    """The best fit with one parameter held at each of a row of values.

    Attributes:
        name: That parameter.
        values: Where it was held, with any unit.
        log_likelihood: The highest at each value.
        delta_chi2: Twice its fall from the maximum.
        others: The best values of the other parameters, by name.
    """

    name: str
    values: Any
    log_likelihood: Floats
    delta_chi2: Floats
    others: dict[str, Any]
    _interval: Callable[[float], Interval] = field(kw_only=True)

    def interval(self, level: float = 0.95) -> Interval:
        """Where the profile crosses the threshold that Gaussian theory gives for ``level``."""
        return self._interval(level)

    def __repr__(self) -> str:
        low, high = interval = self.interval()
        error = float(getattr(high - low, "value", high - low)) / 4
        return (
            f"The profile likelihood of {self.name} at {len(self.delta_chi2)} values. "
            f"Its 95 % interval is {interval.shown(error)}."
        )


@dataclass(frozen=True, repr=False)
class Significance(Printed):
    """How often data at least this far from the null arise if the null is true.

    Attributes:
        null: The null hypothesis, in words.
        alternative: "two-sided", "greater" or "less".
        statistic: Twice the log likelihood ratio.
        dof: How many parameters the null fixes.
        p_value: From the simulations if there are any, and otherwise from theory.
        theoretical_p_value: By the chi-square or F law.
        simulations: How many data sets were simulated under the null.
    """

    null: str
    alternative: str
    statistic: float
    dof: int
    p_value: float
    theoretical_p_value: float
    simulations: int

    @property
    def likelihood_ratio(self) -> float:
        """The null's best likelihood over the best of all."""
        return math.exp(-self.statistic / 2)

    @property
    def is_bound(self) -> bool:
        """No simulation was as extreme as the data, so the true p-value may be far smaller."""
        return self.simulations > 0 and self.p_value < 1.5 / (self.simulations + 1)

    @property
    def sigma(self) -> float:
        """The distance at which a Gaussian has this p-value, with the same number of tails."""
        from credfit.checks.frequentist.ratios import sigmas

        tails = 1 if self.alternative == "two-sided" else 2
        if self.p_value == 0 and self.dof == 1:  # past the smallest float
            return math.sqrt(self.statistic)
        return sigmas(tails * self.p_value)

    def __repr__(self) -> str:
        sided = "two-sided" if self.alternative == "two-sided" else "one-sided"
        size = f"p = {self.p_value:.3g} ({sided}, {self.sigma:.2f} σ)"
        if self.is_bound:
            size = f"p < {self.p_value:.1g} ({sided}, over {self.sigma:.1f} σ)"
        origin = f"from {self.simulations} simulations" if self.simulations else "from theory"
        lines = [f"Null hypothesis {self.null}: {size}, {origin}."]
        if self.is_bound:
            lines.append(f"Theory, which may not hold here, gives {self.theoretical_p_value:.2g}.")
        lines.append(
            "The data reject it at the 5 % level."
            if self.p_value < 0.05
            else "The data do not reject it at the 5 % level, which does not show that it is true."
        )
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Printed):
    """A row for each parameter: its posterior, and its maximum-likelihood estimate.

    Attributes:
        names: The parameters of either result.
        columns: Those of ``summary``, as plain numbers; NaN where a result lacks the parameter.
        level: Of the credible ranges and the confidence intervals.
        units: By name, for the parameters that have one.
        notes: What to keep in mind when comparing the two.
    """

    names: tuple[str, ...]
    columns: dict[str, Floats]
    level: float
    units: dict[str, Any]
    notes: Sequence[str]

    def summary(self) -> Any:
        """The table as a pandas DataFrame."""
        return by_parameter(self.names, self.columns)

    def __repr__(self) -> str:
        share = f"{100 * self.level:.4g} %"
        bayesian = "posterior mean", f"{share} credible range"
        rows = [["", *bayesian, "maximum likelihood", f"{share} confidence interval"]]
        each = np.transpose(list(self.columns.values()))
        for name, numbers in zip(self.names, each, strict=True):
            rows.append([labelled(name, self.units.get(name))])
            for centre, error, low, high in numbers.reshape(2, 4):
                cells = with_error(centre, error), Interval(low, high).shown(error)
                rows[-1] += ("-", "-") if math.isnan(centre) else cells
        return "\n".join([*table(rows), *note_lines(self.notes)])
