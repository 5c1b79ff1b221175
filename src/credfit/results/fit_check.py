"""The quick test of a fit's residuals, which printing it applies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from credfit.checks.goodness import POOR, Calibrated, Judgement, judge, verdicts
from credfit.notation import as_p

if TYPE_CHECKING:
    from credfit.results.posterior import Posterior


@dataclass(frozen=True)
class FitCheck:
    """The quick test of a fit. Its numbers are NaN where the verdict is "not testable".

    Attributes:
        verdict: "good", "poor", "overfit" or "not testable".
        calibrated_p_value: Of ``chi2``; uniform when the model is right.
        chi2: The sum of the squared whitened residuals.
        dof: Points less parameters, which count by how far the data, not the priors, settle them.
        datasets: In a joint fit, the same for each label.
    """

    verdict: str
    calibrated_p_value: float
    chi2: float
    dof: float
    datasets: Mapping[str, "FitCheck"] = field(default_factory=dict)

    def warnings(self) -> list[str]:
        """A line for the fit if it is poor, and for each data set that is plainly so."""
        lines = [f"Warning: poor fit ({self.evidence()})."] * (self.verdict == "poor")
        lines += [
            f"Warning: poor fit to {label!r} ({part.evidence()})."
            for label, part in self.datasets.items()
            # Among many data sets, one would often look poor by chance.
            if part.calibrated_p_value < POOR / len(self.datasets)
        ]
        advice = "The model or the errors are wrong, so the ranges below may mislead."
        return [*lines, advice] if lines else []

    def evidence(self) -> str:
        """The figures behind the verdict, in words."""
        chi2, dof = (f"{round(number, 1):.8g}" for number in (self.chi2, self.dof))
        return f"chi-square {chi2} for {dof} degrees of freedom, {as_p(self.calibrated_p_value)}"


def judge_posterior(
    post: "Posterior", rng: np.random.Generator, refits: int | None = None
) -> Judgement:
    draws = post._fitted_values()
    best = post._best[None, : len(draws)]
    return judge(post._measurements(), draws[None], rng, best=best, refits=refits)


def as_fit_check(whole: Calibrated, datasets: Mapping[str, Calibrated]) -> FitCheck:
    chi2, dof, p_value = (float(column[0]) for column in whole)
    parts = {label: as_fit_check(part, {}) for label, part in datasets.items()}
    return FitCheck(str(verdicts(whole.p_value)[0]), p_value, chi2, dof, parts)
