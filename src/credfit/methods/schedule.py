"""Run a kernel in rounds: tune it, freeze it, and sample until the draws can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics import burn_in, mixing
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Fault, Finding, Outcome
from credfit.engine.target import Target
from credfit.methods.modes import scatter
from credfit.methods.shape import Shape
from credfit.methods.state import Kernel, State, share_moved
from credfit.methods.verdict import judge

_FIRST_ROUND = 32
_MOST_VALUES = 30_000_000  # stored numbers, at an ESS of up to 2000
_TUNING_GROWTH = 1.3


class Trace:
    """Every step so far, with the log density as one more coordinate."""

    def __init__(self, target: Target, state: State, rng: np.random.Generator) -> None:
        self._target, self._state, self._rng = target, state, rng
        self.values: Floats = np.vstack(state)[..., np.newaxis]

    def __len__(self) -> int:
        return int(self.values.shape[-1])

    def extend(self, kernel: Kernel, steps: int) -> Floats:
        """Take more steps; return them after the point they left from."""
        added = np.empty((steps, *self.values.shape[:2]))
        for row in added:
            self._state = kernel.step(self._target, self._state, self._rng)
            row[:-1], row[-1] = self._state
        self.values = np.concatenate([self.values, np.moveaxis(added, 0, -1)], axis=-1)
        return self.values[:-1, :, -steps - 1 :]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """One run of a textbook sampler."""

    target: Target
    modes: list[Shape]
    chains: int
    steps: int | None
    ess: int
    longest_time: int  # give up on a kernel that needs more steps per independent draw
    evaluations_per_step: int
    reports_acceptance: bool
    monitor: Monitor
    keep: Callable[[Outcome], None]

    def run(self, kernel: Kernel, rng: np.random.Generator) -> Outcome:
        trace = Trace(self.target, scatter(self.target, self.modes, self.chains, rng), rng)
        frozen_at = 0
        if kernel.tuning_steps:
            kernel = self._tune(kernel, trace)
            frozen_at = len(trace)
        goal = min(self._limit, len(trace) + max(_FIRST_ROUND, self.ess // self.chains))
        self._announce("sampling", self._limit - len(trace) if self.steps else None)
        while True:
            trace.extend(kernel, goal - len(trace))
            dropped = frozen_at + int(burn_in(trace.values[..., frozen_at:]))
            kept = trace.values[:-1, :, dropped:]
            findings, shortfall = judge(kept, self.modes, self.ess)
            if findings and self.steps:
                findings = (Finding(Fault.CUT_SHORT), *findings)
            outcome = self._outcome(trace, dropped, findings)
            self.keep(outcome)
            needed = dropped + shortfall * kept.shape[-1]
            hopeless = len(trace) - frozen_at > self._limit / 10 and needed > 2 * self._limit
            if len(trace) == self._limit or (not self.steps and (hopeless or not findings)):
                return outcome
            growth = 2 if self.steps else np.clip(1.1 * needed / len(trace), 1.3, 2)
            goal = min(self._limit, int(growth * len(trace)))
            if not self.steps:
                self._announce("sampling", goal - len(trace))

    @property
    def _limit(self) -> int:
        """The most steps that a chain may take."""
        if self.steps:
            return self.steps
        draws = min(2000 * self.longest_time, _MOST_VALUES // (self.target.dimension + 1))
        return max(8 * _FIRST_ROUND, int(draws * max(1, self.ess / 2000) / self.chains))

    def _tune(self, kernel: Kernel, trace: Trace) -> Kernel:
        """Tune on ever longer windows, until one mixes or the time for it is used up."""
        self._announce("tuning", None)
        window = _FIRST_ROUND
        last_step = min(kernel.tuning_steps, self._limit // (2 if self.steps else 5))
        while len(trace) + window <= last_step:
            steps = trace.extend(kernel, window)
            kernel = kernel.tuned(steps)
            self.keep(self._outcome(trace, len(trace) - window, (Finding(Fault.FEW_DRAWS),)))
            bulk, _, rhat = mixing(steps)
            if bulk.min() > max(200, 5 * len(steps)) and rhat.max() < 1.1:
                break
            window = int(window * _TUNING_GROWTH)
        return kernel

    def _announce(self, stage: str, steps: int | None) -> None:
        self.monitor.stage(stage, steps and steps * self.chains * self.evaluations_per_step)

    def _outcome(self, trace: Trace, dropped: int, findings: tuple[Finding, ...]) -> Outcome:
        early, kept = np.split(trace.values[:-1], [dropped], axis=-1)
        acceptance = share_moved(kept) if self.reports_acceptance else None
        return Outcome(kept, findings, burn_in=early, acceptance=acceptance)
