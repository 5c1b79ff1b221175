"""``Posterior.loo``."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from credfit.arrays import Floats
from credfit.checks.loo import leave_one_out
from credfit.diagnostics import mean_error
from credfit.results.places import Point, largest
from credfit.results.printed import Printed

if TYPE_CHECKING:
    from credfit.results.posterior import Posterior

_LARGEST_SHAPE = 0.7
_NAMED = 5


@dataclass(frozen=True, eq=False, repr=False)
class Loo(Printed):
    """How well each point is predicted by all the others.

    Attributes:
        elpd: The sum of ``pointwise``; higher is better.
        error: Its standard error over data sets.
        p_loo: The effective number of parameters.
        pointwise: Each point's log density as the other points predict it.
        pareto_k: The tail shape of each point's weights.
        unreliable: The points where that is so high that the estimate is rough.
    """

    elpd: float
    error: float
    p_loo: float
    pointwise: Floats
    pareto_k: Floats
    unreliable: tuple[Point, ...]

    @property
    def caveat(self) -> str:
        """A sentence that names the ``unreliable`` points."""
        if not self.unreliable:
            return ""
        named = ", ".join(f"{p.name} ({p.value:.2f})" for p in self.unreliable[:_NAMED])
        more = f" and {rest} more" if (rest := len(self.unreliable[_NAMED:])) else ""
        return f"the estimate is unreliable, since Pareto k is high at {named}{more}"

    def __repr__(self) -> str:
        line = (
            f"Leave-one-out elpd = {self.elpd:.2f} ± {self.error:.2f} over "
            f"{len(self.pointwise)} points, with {self.p_loo:.1f} effective parameters"
        )
        return f"{line}\nNote: {self.caveat}" if self.caveat else line


def loo(post: "Posterior") -> Loo:
    likelihood, draws = post._measurements(), post._fitted_values()
    series = post._series()[: len(draws)]
    efficiency = np.mean(series.var(axis=(1, 2), ddof=1) / mean_error(series) ** 2) / series[0].size
    elpd, in_sample, shape, count = leave_one_out(likelihood, draws, float(efficiency))
    is_high = shape > min(1 - 1 / math.log10(count), _LARGEST_SHAPE)
    return Loo(
        elpd=float(elpd.sum()),
        error=standard_error(elpd),
        p_loo=float((in_sample - elpd).sum()),
        pointwise=elpd,
        pareto_k=shape,
        unreliable=largest(likelihood, np.where(is_high, shape, np.nan), max(1, is_high.sum())),
    )


def standard_error(terms: Floats) -> float:
    """Of a sum over the data points."""
    return math.sqrt(len(terms) * terms.var())
