"""The verdict on chains from any sampler."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from credfit.arrays import Floats
from credfit.results.formatting import by_parameter, problem_lines, table
from credfit.results.printed import Printed

if TYPE_CHECKING:
    import pandas as pd

_FORMATS = {"autocorrelation_time": ".1f", "ess": ".0f", "tail_ess": ".0f", "rhat": ".3f"}


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Printed):
    """What ``cf.diagnose`` found. Every figure is of the steps after the burn-in.

    Attributes:
        names: The parameters, in the order of the arrays.
        burn_in: How many steps to drop from each chain.
        autocorrelation: (lags, parameters), from lag 0, averaged over the chains.
        autocorrelation_time: Steps per independent draw.
        ess: The effective sample size of the bulk.
        tail_ess: The lower of those of the 5 % and 95 % quantiles.
        rhat: Rank-normalised split R-hat.
        problems: A sentence for each test that failed.
    """

    names: tuple[str, ...]
    burn_in: int
    autocorrelation: Floats
    autocorrelation_time: Floats
    ess: Floats
    tail_ess: Floats
    rhat: Floats
    problems: tuple[str, ...]

    @property
    def converged(self) -> bool:
        """Whether every R-hat and effective sample size passed."""
        return not self.problems

    def summary(self) -> "pd.DataFrame":
        """A row for each parameter."""
        return by_parameter(self.names, {column: getattr(self, column) for column in _FORMATS})

    def __repr__(self) -> str:
        rows = [["", *_FORMATS]] + [
            [name, *(format(getattr(self, column)[row], spec) for column, spec in _FORMATS.items())]
            for row, name in enumerate(self.names)
        ]
        verdict = "Converged" if self.converged else "NOT CONVERGED"
        steps = self.burn_in + len(self.autocorrelation)
        heading = f"{verdict}. Burn-in: {self.burn_in} of {steps} steps."
        return "\n".join([heading, *problem_lines(self.problems), *table(rows)])
