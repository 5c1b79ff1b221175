"""``Gibbs`` and its options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Outcome
from credfit.engine.peaks import Peaks
from credfit.engine.target import Target
from credfit.errors import InputError
from credfit.methods.modes import modes_that_matter
from credfit.methods.options import check_lengths, check_names
from credfit.methods.schedule import Schedule
from credfit.methods.sweep import CORE_NODES, Conditional, Sweep


@dataclass(frozen=True, kw_only=True)
class Gibbs:
    """The Gibbs sampler: each step draws every parameter in turn, given the others.

    ``conditionals`` maps a name to ``function(values, rng)``, which takes a dict of the
    current values and returns a draw. Any other parameter is drawn by inverting the CDF of
    its conditional, tabulated on an adaptive grid.

    ``steps`` is the length of each chain, burn-in included. Without it, the chains run until
    they reach the ESS asked for.
    """

    conditionals: Mapping[str, Conditional] | None = None
    steps: int | None = None
    chains: int = 16

    def __post_init__(self) -> None:
        check_lengths(self.steps, self.chains)
        given = {} if self.conditionals is None else self.conditionals
        if not (isinstance(given, Mapping) and all(map(callable, given.values()))):
            raise InputError(
                f"conditionals must be a dict of functions (values, rng) by name, not {given!r}"
            )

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
        own = self.conditionals or {}
        check_names("conditionals", own, names)
        modes = modes_that_matter(peaks)
        return Schedule(
            target=target,
            modes=modes,
            chains=self.chains,
            steps=self.steps,
            ess=ess,
            longest_time=200,
            evaluations_per_step=len(names) + CORE_NODES * (len(names) - len(own)),
            reports_acceptance=False,
            monitor=monitor,
            keep=keep,
        ).run(Sweep(names, own, modes, modes[0]), rng)
