"""What a sampler leaves behind, which needs no model: chains, modes, evidence and verdict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.diagnostics import mean_error, mixing
from credfit.results.draws import Draws
from credfit.results.formatting import note_lines, problem_lines, with_error
from credfit.results.mode import Mode
from credfit.units import with_unit

_PRINTED_MODES = 4


@dataclass(frozen=True, eq=False, repr=False)
class Sampled(Draws):
    """The fields are described on ``Posterior``."""

    problems: tuple[str, ...]
    notes: tuple[str, ...]
    log_evidence: float | None
    log_evidence_error: float | None
    evaluations: int
    points: int | None
    seed: int | None
    acceptance: float | None
    burn_in: Floats | None
    _chain_count: int
    _best: Floats
    _mode_of_draw: Indices

    @property
    def converged(self) -> bool:
        """Whether the run passed every check. If not, ``problems`` says why."""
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

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        """The separate modes, heaviest first."""
        counts = np.bincount(labels := self._mode_labels())
        return tuple(
            Mode(
                self.names,
                self.draws[labels == label],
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

    def _mode_labels(self) -> Indices:
        return self._mode_of_draw

    def _series(self) -> Floats:
        return self.unwrapped.reshape(self.chains.shape).transpose(2, 0, 1)

    def __repr__(self) -> str:
        lines = [self._verdict(), *problem_lines(self.problems)]
        lines += [*self._warnings(), *self._table()]
        lines += [*self._evidence_lines(), *note_lines(self.notes)]
        return "\n".join(lines + self._mode_lines())

    def _evidence_lines(self) -> list[str]:
        if self.log_evidence is None or (error := self.log_evidence_error) is None:
            return []
        return [f"ln Z = {with_error(self.log_evidence, error)}"]

    def _verdict(self) -> str:
        used = "" if self.points is None else f" from {self.points} point{'s' * (self.points != 1)}"
        if not self.converged:
            return f"NOT CONVERGED: do not use these numbers. {len(self.draws)} draws{used}."
        ess = np.nanmin(mixing(self._series()).bulk_ess)
        return f"Converged: {len(self.draws)} draws{used}, worth {ess:.0f} independent ones."

    def _warnings(self) -> list[str]:
        return []

    def _separate_modes(self) -> list[Mode]:
        return [mode for mode in self.modes if mode.weight >= 0.005]

    def _mode_lines(self) -> list[str]:
        modes = self._separate_modes()
        if len(modes) < 2:
            return []
        lines = [f"\nThere are {len(modes)} separate modes, so a mean above may lie between them."]
        lines += [repr(mode) for mode in modes[:_PRINTED_MODES]]
        if rest := modes[_PRINTED_MODES:]:
            lines.append("The other modes' weights: " + ", ".join(f"{m.weight:.3f}" for m in rest))
        return lines
