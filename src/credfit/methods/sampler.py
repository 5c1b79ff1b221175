"""What Metropolis and Gibbs have in common: their length, and how they are run."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np

from credfit.engine.modes.peaks import Peaks
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Outcome
from credfit.engine.target import Target
from credfit.errors import InputError
from credfit.methods.modes import modes_that_matter
from credfit.methods.schedule import Schedule
from credfit.methods.shape import Shape
from credfit.methods.state import Kernel


@dataclass(frozen=True, kw_only=True)
class Sampler(ABC):
    steps: int | None = None
    chains: int = 16

    _longest_time: ClassVar[int]
    _reports_acceptance: ClassVar[bool]

    def __post_init__(self) -> None:
        steps, chains = self.steps, self.chains
        if steps is not None and not (isinstance(steps, Integral) and steps >= 2):
            raise InputError(f"steps must be a whole number of at least 2, or None, not {steps!r}")
        if not (isinstance(chains, Integral) and chains >= 1):
            raise InputError(f"chains must be a whole number of at least 1, not {chains!r}")

    def run(
        self,
        target: Target,
        names: tuple[str, ...],
        peaks: Peaks,
        rng: np.random.Generator,
        ess: int,
        monitor: Monitor,
        keep: Callable[[Outcome], None],
    ) -> Outcome:
        """Sample a one-source target. ``keep`` hears the outcome so far after every round."""
        modes = modes_that_matter(peaks)
        return Schedule(
            target=target,
            modes=modes,
            chains=self.chains,
            steps=self.steps,
            ess=ess,
            longest_time=self._longest_time,
            evaluations_per_step=self._evaluations_per_step(len(names)),
            reports_acceptance=self._reports_acceptance,
            monitor=monitor,
            keep=keep,
        ).run(self._kernel(names, modes), rng)

    @abstractmethod
    def _kernel(self, names: tuple[str, ...], modes: list[Shape]) -> Kernel: ...

    def _evaluations_per_step(self, dimension: int) -> int:
        return 1
