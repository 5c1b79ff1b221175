"""``Posterior.goodness_of_fit``."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.checks.goodness import dataset_columns, scale_is_fitted, scatter_is_fitted, verdicts
from credfit.checks.misfit import Columns
from credfit.checks.own_statistic import OwnStatistic
from credfit.checks.predictive import Predictive, predictive_check
from credfit.checks.refits import refit, tail_share
from credfit.checks.resume import is_batched
from credfit.errors import InputError
from credfit.notation import as_p
from credfit.problem.measurements import Measurements
from credfit.results.fit_check import FitCheck, as_fit_check, judge_posterior
from credfit.results.formatting import note_lines
from credfit.results.places import Point, largest
from credfit.results.printed import Printed

if TYPE_CHECKING:
    from credfit.results.posterior import Posterior

_MOST_REPLICATES, _SLOW_REPLICATES, _FEWEST_REPLICATES = 2000, 200, 100
_SIMULATED_VALUES, _REFITTED_VALUES = 5e7, 2e6
_MOST_REFITS = 1000
_WORST = 5

_MEANINGS = {
    "poor": "Poor fit: the model or the errors are wrong.",
    "good": "Good fit: this test finds nothing against the model.",
    "overfit": "Overfit: the model has no freedom left, or the errors are too large. "
    "The parameters are still valid.",
    "not testable": "Not testable.",
}
_SCALE_FITTED = (
    "the size of the noise was fitted, so the size of the residuals is not testable; give "
    "errors, or a statistic of their pattern"
)
_SCATTER_FITTED = (
    "a fitted scatter takes up any excess that its prior allows, which pulls p toward 0.5; "
    "look at the scatter itself, or give a statistic of the residuals' pattern"
)
_MATCHED = "the fit matches this statistic whatever the data, so it cannot test the model"


@dataclass(frozen=True, eq=False, repr=False)
class GoodnessOfFit(Printed):
    """The data, held against data sets simulated from the fit.

    Attributes:
        verdict: "good", "poor", "overfit" or "not testable", by ``calibrated_p_value``.
        p_value: The share of ``replicate_statistics`` that reach ``statistic``.
        calibrated_p_value: Uniform when the model is right, which ``p_value`` is not.
        chi2: The sum of the squared ``residuals``.
        dof: Points less the effective number of parameters.
        statistic: The test statistic of the data.
        replicate_statistics: That of each simulated data set.
        replicates: The simulated data sets, (rows, points in use).
        residuals: Whitened, for the points in use.
        worst: The points with the largest residuals.
        notes: What limits the test.
        datasets: In a joint fit, the same for each label.
    """

    verdict: str
    p_value: float
    calibrated_p_value: float
    chi2: float
    dof: float
    statistic: float
    replicate_statistics: Floats
    replicates: Floats
    residuals: Floats
    worst: tuple[Point, ...]
    notes: tuple[str, ...]
    datasets: Mapping[str, "GoodnessOfFit"]
    _basis: str

    def __repr__(self) -> str:
        count = len(self.replicate_statistics)
        lines = [_MEANINGS[self.verdict], *[f"Calibrated: {self._basis}"] * bool(self._basis)]
        lines.append(
            f"Posterior predictive: {as_p(self.p_value, 1 / count)}, of {count} replicates"
        )
        worst = ", ".join(f"{point.name} {point.value:+.2f}" for point in self.worst)
        lines.append(f"Largest residuals, in deviations: {worst}")
        lines += [
            f"{label}: {part.verdict}" + f" ({part._basis})" * bool(part._basis)
            for label, part in self.datasets.items()
        ]
        return "\n".join(lines + note_lines(self.notes))


def goodness_of_fit(
    post: "Posterior",
    statistic: Callable[..., Any] | None,
    label: str | None,
    count: int | None,
    rng: np.random.Generator,
) -> GoodnessOfFit:
    likelihood, draws = post._measurements(), post._fitted_values()
    parts = dataset_columns(likelihood)
    if label is not None and label not in parts:
        raise InputError(f"label must be one of {', '.join(map(repr, parts))}, not {label!r}")
    groups: dict[str | None, Columns] = {None: slice(None)}
    if len(parts) > 1:
        groups |= parts.items()
    label = label if label in groups else None
    refits = count
    if count is None:
        most = _MOST_REPLICATES if is_batched(likelihood) else _SLOW_REPLICATES
        count = min(max(int(_SIMULATED_VALUES / likelihood.size), _FEWEST_REPLICATES), most)
        refits = min(int(_REFITTED_VALUES / likelihood.size), _MOST_REFITS, most)
    assert refits is not None
    judgement = judge_posterior(post, rng, refits if statistic is None else None)
    whole = as_fit_check(judgement.whole, judgement.datasets)
    own = None
    if statistic is not None:
        groups = {label: groups[label]}
        own = OwnStatistic(statistic, likelihood, groups[label], _shape(likelihood, label))
    predictive = predictive_check(likelihood, draws, list(groups.values()), count, rng, own)
    results = {
        key: _of_group(
            likelihood,
            key,
            columns,
            index,
            whole if key is None else whole.datasets[key],
            predictive,
            judgement.residuals,
        )
        for index, (key, columns) in enumerate(groups.items())
    }
    if own is not None:
        return _recalibrated(results[label], post, own, max(refits, _FEWEST_REPLICATES), rng)
    datasets = {key: result for key, result in results.items() if key is not None}
    return replace(results[None], datasets=datasets) if label is None else results[label]


def _shape(likelihood: Measurements, label: str | None) -> tuple[int, ...]:
    """That of y, if the points in use are all of one data set; else flat."""
    first, *others = (t for t in likelihood.terms.values() if label in (None, t.part.suffix))
    return (-1,) if others or first.dataset.layout.left_out else first.dataset.shape


def _of_group(
    likelihood: Measurements,
    label: str | None,
    columns: Columns,
    index: int,
    check: FitCheck,
    predictive: Predictive,
    residuals: Floats,
) -> GoodnessOfFit:
    own = np.full(residuals.shape[1], np.nan)
    own[columns] = residuals[0, columns]
    notes = [
        f"in {term.part.suffix!r}, " * bool(label is None and term.part.suffix) + note
        for term in likelihood.terms.values()
        for applies, note in (
            (scale_is_fitted, _SCALE_FITTED),
            (scatter_is_fitted, _SCATTER_FITTED),
        )
        if label in (None, term.part.suffix) and applies(term)
    ]
    return GoodnessOfFit(
        verdict=check.verdict,
        p_value=float(predictive.p_value[index]),
        calibrated_p_value=check.calibrated_p_value,
        chi2=check.chi2,
        dof=check.dof,
        statistic=float(predictive.observed[:, index].mean()),
        replicate_statistics=predictive.simulated[:, index],
        replicates=predictive.replicates[:, columns],
        residuals=own[columns],
        worst=largest(likelihood, own, _WORST),
        notes=tuple(dict.fromkeys(notes)),
        datasets={},
        _basis="" if math.isnan(check.calibrated_p_value) else check.evidence(),
    )


@np.errstate(all="ignore")
def _recalibrated(
    result: GoodnessOfFit,
    post: "Posterior",
    statistic: OwnStatistic,
    count: int,
    rng: np.random.Generator,
) -> GoodnessOfFit:
    """With the calibrated p-value and the verdict of the user's statistic."""
    draws = post._fitted_values()
    best = post._best[None, : len(draws)]
    found = refit(post._measurements(), draws[None], best, None, statistic.at_best_fit, count, rng)
    (share,) = tail_share(found, adjust=True, smooth=False)
    p_value = float(share[0])
    return replace(
        result,
        verdict=str(verdicts(share)[0]),
        calibrated_p_value=p_value,
        notes=(_MATCHED,) * math.isnan(p_value),
        _basis="" if math.isnan(p_value) else f"your statistic has {as_p(p_value)}",
    )
