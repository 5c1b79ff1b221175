"""The result of a fit."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.errors import ConvergenceWarning, InputError
from credfit.problem.dataset import Dataset, as_dataset
from credfit.problem.draws import ByName
from credfit.problem.gaps import joint_labels, split_by_gaps
from credfit.problem.likelihood import Likelihood
from credfit.problem.measurements import Measurements
from credfit.problem.terms.base import Term
from credfit.results.draws import Draws
from credfit.results.options import whole_number
from credfit.results.reportable import Reportable
from credfit.results.result import Result
from credfit.results.sampled import Sampled

if TYPE_CHECKING:
    import pandas as pd

    from credfit.results.fit_check import FitCheck
    from credfit.results.goodness import GoodnessOfFit
    from credfit.results.hypothesis import Hypothesis
    from credfit.results.loo import Loo
    from credfit.results.showing.fit_writers import PosteriorWriter
    from credfit.results.showing.plotting import PosteriorPlots


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Reportable, Sampled, Result):
    """Equally weighted draws, the evidence and the verdict, and what follows from them.

    ``post["m"]`` gives one parameter's draws, with any unit.

    Attributes:
        names: The parameters, then any derived quantities.
        draws: (draws, parameters), as plain numbers, without burn-in.
        units: By name, for the parameters that have one.
        log_evidence: ln Z; None unless every prior is proper and the method is "auto".
        log_evidence_error: Its Monte Carlo error.
        problems: Why the draws cannot be trusted; empty if they converged.
        notes: Things worth knowing, such as a prior that cuts a parameter off.
        points: How many data points were used; None for a likelihood of your own.
        evaluations: How many parameter sets were evaluated.
        seed: Repeats the run, even one that was given no seed.
        acceptance: The share of steps that moved, for Metropolis only.
        burn_in: The dropped steps (chains, steps, parameters), for Metropolis and Gibbs only.
    """

    _likelihood: Likelihood
    _summits: Floats | None = None  # (parameters, peaks): every maximum that the search kept
    _refit: "Callable[..., Posterior] | None" = None
    _derivations: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    @property
    def datasets(self) -> dict[str, Dataset]:
        """The data that were fitted, by label. That of a single fit is the empty string."""
        return {label: term.dataset for label, term in self._measurements().terms.items()}

    @property
    def plot(self) -> "PosteriorPlots":
        """Pictures, as in ``plot.fit()`` and ``plot.corner()``."""
        from credfit.results.showing.plotting import PosteriorPlots

        return PosteriorPlots(self)

    def _writer(self) -> "PosteriorWriter":
        from credfit.results.showing.fit_writers import PosteriorWriter

        return PosteriorWriter(self)

    def predict(self, x: Any = None, *, label: str | None = None) -> Any:
        """The model's curve for each draw, (draws, ...), at ``x`` or else at the data's x.

        In a joint fit, ``label`` says whose model.
        """
        from credfit.results.predictions import curves

        self._need_model("predict")
        return curves(self, x, label)

    def outlier_probability(self, label: str | None = None) -> Floats:
        """Under Outliers noise, each point's probability of being bad; NaN if it was left out."""
        from credfit.results.predictions import outlier_probability

        self._need_model("outlier_probability")
        return outlier_probability(self, label)

    def update(
        self,
        x: Any,
        y: Any = None,
        errors: Any = None,
        *,
        label: str | None = None,
        priors: Mapping[Any, Any] | None = None,
        ess: int = 2000,
        seed: Any = None,
        max_seconds: float | None = None,
        progress: bool | None = None,
        workers: int | None = None,
    ) -> "Posterior":
        """The posterior after new, independent data, with this one as the prior.

        It is exact: the old likelihood is kept, so the result and its evidence are those of
        all the data together. In a joint fit, ``label`` says whose model and parameters the new
        data have. ``priors`` is for any parameters that their noise brings.
        """
        self._need_model("update")
        parts = [term.part for term in self._measurements().terms.values()]
        like = self._terms(label)[0].part
        name = f"{like.label} update {len(parts)}".strip()
        new = like._replace(label=name, dataset=as_dataset(x, y, errors))
        assert self._refit is not None
        return self._refit(self, [*parts, new], priors, ess, seed, max_seconds, progress, workers)

    def _measurements(self) -> Measurements:
        if not isinstance(self._likelihood, Measurements):
            raise InputError("only the result of a fit has a model and data")
        return self._likelihood

    def _terms(self, label: str | None) -> list[Term]:
        """The data set with this label, and those that have updated it."""
        terms = self._measurements().terms
        labels = list(dict.fromkeys(term.part.suffix for term in terms.values()))
        label = labels[0] if label is None and len(labels) == 1 else label
        if label not in terms:
            raise InputError(f"say which data set: label is one of {', '.join(map(repr, terms))}")
        return [term for own, term in terms.items() if label in (own, term.part.suffix)]

    def _mode_labels(self) -> Indices:
        with suppress(InputError):  # a prior of the user's own class is in no saved file
            pieces = split_by_gaps(self._likelihood.parameters, self._fitted_values())
            if pieces is not None:
                return joint_labels([self._mode_of_draw, pieces])
        return self._mode_of_draw

    def _fitted_values(self) -> Floats:
        return self.draws.T[: len(self._likelihood.parameters.names)]

    def derive(self, **functions: Callable[..., Any]) -> "Posterior":
        """A posterior with a column added for each function of the parameters that it names."""
        from credfit.results.derived import derive

        return derive(self, functions)

    def probability(self, condition: Callable[..., Any]) -> float:
        """The share of the draws in which ``condition`` is true: ``lambda m: m > 2``."""
        holds, _ = self._apply(condition, self.draws.T, "condition")
        if not np.isin(holds, (0, 1)).all():
            raise InputError("the condition must be true or false, as in lambda m: m > 2")
        return float(holds.mean())

    def test(
        self,
        condition: Callable[..., Any] | None = None,
        /,
        *,
        prior_odds: float | None = None,
        **null: Any,
    ) -> "Hypothesis":
        """Weigh a statement, ``test(lambda m: m > 2)``, or a point null, ``test(m=0)``.

        ``prior_odds`` are for a statement whose priors are improper, and for a point null,
        where they are even by default.
        """
        from credfit.results.hypothesis import test

        if null:
            self._need_model("the test of a point null")
        return test(self, condition, null, prior_odds, self._judging_stream())

    def goodness_of_fit(
        self,
        statistic: Callable[..., Any] | None = None,
        *,
        label: str | None = None,
        replicates: int | None = None,
    ) -> "GoodnessOfFit":
        """Hold the data against data sets simulated from the fit.

        Args:
            statistic: ``f(y)`` or ``f(y, model)``, large where the fit is bad. By default,
                the size of the residuals is tested.
            label: One data set of a joint fit.
            replicates: How many to simulate: by default 2000, or fewer for costly models.
        """
        from credfit.results.goodness import goodness_of_fit

        self._need_model("goodness_of_fit")
        count = None if replicates is None else whole_number(replicates, "replicates", 50)
        return goodness_of_fit(self, statistic, label, count, self._judging_stream())

    @property
    def fit_check(self) -> "FitCheck | None":
        """The quick test that printing applies; None without data, or without convergence."""
        if not (self.converged and isinstance(self._likelihood, Measurements)):
            return None
        from credfit.results.fit_check import as_fit_check, judge_posterior

        return self._recall(
            "fit_check", lambda: as_fit_check(*judge_posterior(self, self._stream())[:2])
        )

    def _warnings(self) -> list[str]:
        return self.fit_check.warnings() if self.fit_check else []

    def loo(self) -> "Loo":
        """How well each point is predicted by the others, by Pareto-smoothed weights."""
        from credfit.results.loo import loo

        self._need_model("loo")
        self._warn_unconverged(stacklevel=3)
        return loo(self)

    def prior_draws(self, count: int = 4000) -> Draws:
        """The same columns, drawn from the priors alone."""
        from credfit.results.prior import prior_draws

        return prior_draws(self, whole_number(count, "count", 1), self._stream())

    def prior_predictive(self, count: int = 100) -> Floats:
        """Data sets (count, points) that the priors and the noise alone would lead to."""
        from credfit.results.prior import prior_predictive

        self._need_model("prior_predictive")
        return prior_predictive(self, whole_number(count, "count", 1), self._stream())

    def prior_shift(self) -> "pd.DataFrame":
        """How far the data moved and narrowed each parameter; NaN where its prior is improper."""
        from credfit.results.prior import prior_shift

        return prior_shift(self, self._judging_stream())

    def _stream(self) -> np.random.Generator:
        """The same at every call, and independent of the run's own."""
        return np.random.default_rng(self.seed or 0).spawn(1)[0]

    def _judging_stream(self) -> np.random.Generator:
        self._warn_unconverged(stacklevel=4)
        return self._stream()

    def _warn_unconverged(self, stacklevel: int) -> None:
        if not self.converged:
            message = "this posterior did not converge, so what follows from it may be wrong"
            warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)

    def _apply(self, function: Callable[..., Any], values: Floats, role: str) -> tuple[Floats, Any]:
        """The function's result for each column of ``values``, and its unit."""
        named = ByName(function, self._slots, self._likelihood.parameters.fixed, self.units, role)
        named.learn(values)
        return named(values), named.unit
