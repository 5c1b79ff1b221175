"""The result of a fit."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.diagnostics import mean_error, mixing
from credfit.errors import ConvergenceWarning, InputError
from credfit.problem.dataset import Dataset, as_dataset
from credfit.problem.draws import ByName, predict
from credfit.problem.likelihood import Likelihood
from credfit.problem.measurements import Measurements, in_chunks
from credfit.problem.predictors import in_units_of_data
from credfit.problem.terms.base import Term
from credfit.results.draws import Draws
from credfit.results.formatting import to_precision
from credfit.results.mode import Mode
from credfit.units import with_unit

if TYPE_CHECKING:
    import pandas as pd

    from credfit.results.fit_check import FitCheck
    from credfit.results.goodness import GoodnessOfFit
    from credfit.results.hypothesis import Hypothesis
    from credfit.results.loo import Loo

_PRINTED_MODES = 4


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Draws):
    """Equally weighted draws, the evidence and the verdict.

    ``problems`` says why the result is not converged; ``notes`` are things worth knowing
    about one that is. ``points`` is the number of data points used.
    """

    problems: tuple[str, ...]
    notes: tuple[str, ...]
    log_evidence: float | None
    log_evidence_error: float | None
    evaluations: int
    points: int | None
    seed: int | None
    acceptance: float | None  # Metropolis only
    burn_in: Floats | None  # (chains, steps, parameters); Metropolis and Gibbs only
    _chain_count: int
    _best: Floats
    _mode_of_draw: Indices
    _likelihood: Likelihood
    _summits: Floats | None = None  # (parameters, peaks): every maximum that the search kept
    _refit: "Callable[..., Posterior] | None" = None
    _derivations: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def chains(self) -> Floats:
        """The draws as (chains, steps, parameters)."""
        return self.draws.reshape(self._chain_count, -1, len(self.names))

    @property
    def best(self) -> dict[str, Any]:
        """The posterior's maximum, as a density in the user's own parameters."""
        pairs = zip(self.names, self._best.tolist(), strict=True)
        return {name: with_unit(value, self._unit(name)) for name, value in pairs}

    @property
    def datasets(self) -> dict[str, Dataset]:
        """The data that were fitted, by label. That of a single fit is the empty string."""
        return {label: term.dataset for label, term in self._measurements().terms.items()}

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        """The separate modes, heaviest first."""
        counts = np.bincount(self._mode_of_draw)
        return tuple(
            Mode(
                self.names,
                self.draws[self._mode_of_draw == label],
                self._slots,
                float(counts[label] / len(self.draws)),
                units=self.units,
                _circles=self._circles,
            )
            for label in (-counts).argsort(kind="stable")[: np.count_nonzero(counts)]
        )

    def statistics(self, level: float = 0.95, *, shortest: bool = False) -> dict[str, Floats]:
        """The columns of ``summary``, without pandas. ``ess`` is the bulk ESS."""
        series = self._series()
        mixed = mixing(series)
        precision = {"mcse": mean_error(series), "ess": mixed.bulk_ess, "rhat": mixed.rhat}
        return super().statistics(level, shortest=shortest) | precision

    def predict(self, x: Any = None, *, label: str | None = None) -> Any:
        """The model's curve for each draw, (draws, ...), at ``x`` or else at the data's x.

        In a joint fit, ``label`` says whose model.
        """
        curves = []
        for term in self._terms(label)[: None if x is None else 1]:
            dataset = term.dataset
            where = dataset.x if x is None else in_units_of_data(x, dataset.x_units)
            curve = predict(term.signature, term.parameters, where, self._fitted_values())
            curves.append(with_unit(curve, dataset.unit))
        return np.hstack([c.reshape(len(c), -1) for c in curves]) if len(curves) > 1 else curves[0]

    def outlier_probability(self, label: str | None = None) -> Floats:
        """Under Outliers noise, each point's probability of being bad; NaN if it was left out."""
        found = []
        for term in self._terms(label):
            if not hasattr(term.dataset.noise, "log_bad"):
                raise InputError("outlier probabilities need credfit.noise.Outliers as the errors")
            layout, values = term.dataset.layout, self._fitted_values()
            pieces = np.array_split(values, 1 + values.shape[1] * layout.count // 2**22, axis=1)
            total = sum(in_chunks(term, "bad_probability", v, None).sum(axis=0) for v in pieces)
            probability = np.full(layout.size, np.nan)
            probability[layout.used] = total / values.shape[1]
            found.append(probability.reshape(layout.shape))
        return np.concatenate(found, axis=None) if len(found) > 1 else found[0]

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

    def _fitted_values(self) -> Floats:
        return self.draws.T[: len(self._likelihood.parameters.names)]

    def _series(self) -> Floats:
        return self.unwrapped.reshape(self.chains.shape).transpose(2, 0, 1)

    def derive(self, **functions: Callable[..., Any]) -> "Posterior":
        """A posterior with a column added for each function of the parameters that it names."""
        from credfit.results.prior import Derivations

        result = self
        for name, function in functions.items():
            if name in result or name in self._likelihood.parameters.fixed:
                raise InputError(f"{name!r} is already a parameter")
            values = np.vstack([result.draws, result._best]).T
            derived, unit = result._apply(function, values, f"function for {name!r}")
            if undefined := np.count_nonzero(~np.isfinite(derived[:-1])):
                note = f"{name!r} is NaN or infinite in {undefined} of the draws"
                result = replace(result, notes=(*result.notes, note))
            result = replace(
                result,
                names=(*result.names, name),
                draws=np.column_stack([result.draws, derived[:-1]]),
                _slots={**result._slots, name: len(result.names)},
                units=result.units if unit is None else {**result.units, name: unit},
                _best=np.append(result._best, derived[-1]),
                _derivations=Derivations({**result._derivations, name: function}),
            )
        return result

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

        count = None if replicates is None else _counted(replicates, "replicates", 50)
        return goodness_of_fit(self, statistic, label, count, self._judging_stream())

    @cached_property
    def fit_check(self) -> "FitCheck | None":
        """The quick test that printing applies; None without data, or without convergence."""
        if not (self.converged and isinstance(self._likelihood, Measurements)):
            return None
        from credfit.results.fit_check import as_fit_check, judge_posterior

        return as_fit_check(*judge_posterior(self, self._judging_stream())[:2])

    def loo(self) -> "Loo":
        """How well each point is predicted by the others, by Pareto-smoothed weights."""
        from credfit.results.loo import loo

        self._warn_unconverged(stacklevel=3)
        return loo(self)

    def prior_draws(self, count: int = 4000) -> Draws:
        """The same columns, drawn from the priors alone."""
        from credfit.results.prior import prior_draws

        return prior_draws(self, _counted(count, "count", 1), self._stream())

    def prior_predictive(self, count: int = 100) -> Floats:
        """Data sets (count, points) that the priors and the noise alone would lead to."""
        from credfit.results.prior import prior_predictive

        return prior_predictive(self, _counted(count, "count", 1), self._stream())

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

    def __repr__(self) -> str:
        lines = [self._verdict(), *(f"- {problem}" for problem in self.problems)]
        lines += [*(self.fit_check.warnings() if self.fit_check else ()), *self._table()]
        if self.log_evidence is not None and self.log_evidence_error is not None:
            error = self.log_evidence_error
            lines.append(
                f"ln Z = {to_precision(self.log_evidence, error)} ± {to_precision(error, error)}"
            )
        lines += [f"Note: {note}" for note in self.notes]
        return "\n".join(lines + self._mode_lines())

    def _verdict(self) -> str:
        used = "" if self.points is None else f" from {self.points} point{'s' * (self.points != 1)}"
        if not self.converged:
            return f"NOT CONVERGED: do not use these numbers. {len(self.draws)} draws{used}."
        ess = np.nanmin(mixing(self._series()).bulk_ess)
        return f"Converged: {len(self.draws)} draws{used}, worth {ess:.0f} independent ones."

    def _mode_lines(self) -> list[str]:
        modes = [mode for mode in self.modes if mode.weight >= 0.005]
        if len(modes) < 2:
            return []
        lines = [f"\nThere are {len(modes)} separate modes, so a mean above may lie between them."]
        lines += [repr(mode) for mode in modes[:_PRINTED_MODES]]
        if rest := modes[_PRINTED_MODES:]:
            lines.append("The other modes' weights: " + ", ".join(f"{m.weight:.3f}" for m in rest))
        return lines


def _counted(count: Any, name: str, least: int) -> int:
    if not (isinstance(count, int | np.integer) and count >= least):
        raise InputError(f"{name} must be a whole number from {least} up, not {count!r}")
    return int(count)
