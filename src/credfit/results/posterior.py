"""The result of a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.diagnostics import mean_error, mixing
from credfit.errors import InputError
from credfit.problem.draws import apply_by_name, predict
from credfit.problem.likelihood import Likelihood
from credfit.problem.measurements import Measurements
from credfit.results.draws import Draws
from credfit.results.formatting import to_precision
from credfit.results.mode import Mode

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

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def chains(self) -> Floats:
        """The draws as (chains, steps, parameters)."""
        return self.draws.reshape(self._chain_count, -1, len(self.names))

    @property
    def best(self) -> dict[str, float]:
        """The posterior's maximum, as a density in the user's own parameters."""
        return dict(zip(self.names, self._best.tolist(), strict=True))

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
            )
            for label in (-counts).argsort(kind="stable")[: np.count_nonzero(counts)]
        )

    def statistics(self, level: float = 0.95, *, shortest: bool = False) -> dict[str, Floats]:
        """The columns of ``summary``, without pandas. ``ess`` is the bulk ESS."""
        series = self.chains.transpose(2, 0, 1)
        mixed = mixing(series)
        precision = {"mcse": mean_error(series), "ess": mixed.bulk_ess, "rhat": mixed.rhat}
        return super().statistics(level, shortest=shortest) | precision

    def predict(self, x: Any = None) -> Floats:
        """The model's curve for each draw, (draws, ...), at ``x`` or else at the data's x."""
        if not isinstance(self._likelihood, Measurements):
            raise InputError("only the result of a fit has a model to predict with")
        x = self._likelihood.dataset.x if x is None else x
        fitted = len(self._likelihood.parameters.names)
        return predict(self._likelihood, x, self.draws.T[:fitted])

    def derive(self, **functions: Callable[..., Any]) -> "Posterior":
        """A posterior with a column added for each function of the parameters that it names."""
        result = self
        for name, function in functions.items():
            if name in result or name in self._likelihood.parameters.fixed:
                raise InputError(f"{name!r} is already a parameter")
            values = np.vstack([result.draws, result._best]).T
            derived = result._apply(function, values, f"function for {name!r}")
            result = replace(
                result,
                names=(*result.names, name),
                draws=np.column_stack([result.draws, derived[:-1]]),
                _slots={**result._slots, name: len(result.names)},
                _best=np.append(result._best, derived[-1]),
            )
        return result

    def probability(self, condition: Callable[..., Any]) -> float:
        """The share of the draws in which ``condition`` is true: ``lambda m: m > 2``."""
        holds = self._apply(condition, self.draws.T, "condition")
        if not np.isin(holds, (0, 1)).all():
            raise InputError("the condition must be true or false, as in lambda m: m > 2")
        return float(holds.mean())

    def _apply(self, function: Callable[..., Any], values: Floats, role: str) -> Floats:
        fixed: Mapping[str, float] = self._likelihood.parameters.fixed
        return apply_by_name(function, self._slots, fixed, values, role)

    def __repr__(self) -> str:
        lines = [self._verdict(), *(f"- {problem}" for problem in self.problems), *self._table()]
        if self.log_evidence is not None and self.log_evidence_error is not None:
            error = self.log_evidence_error
            lines.append(
                f"ln Z = {to_precision(self.log_evidence, error)} ± {to_precision(error, error)}"
            )
        lines += [f"Note: {note}" for note in self.notes]
        return "\n".join(lines + self._mode_lines())

    def _verdict(self) -> str:
        used = "" if self.points is None else f" from {self.points} points"
        if not self.converged:
            return f"NOT CONVERGED: do not use these numbers. {len(self.draws)} draws{used}."
        ess = np.nanmin(mixing(self.chains.transpose(2, 0, 1)).bulk_ess)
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
