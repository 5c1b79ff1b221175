"""Targets for a likelihood that a finished run has already bound and tested."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.monitor import Monitor
from credfit.problem.fit_target import FitTarget
from credfit.problem.likelihood import Likelihood
from credfit.problem.measurements import Measurements
from credfit.problem.target import PosteriorTarget


class _Resumed(PosteriorTarget):
    def prepare(self, rng: np.random.Generator, *, may_batch: bool) -> None:
        """Binding again would change a likelihood that results share, and forget a bad batch."""
        self.batched, self.size = is_batched(self.likelihood), self.likelihood.size


class _ResumedFit(FitTarget, _Resumed):
    pass


def resume(likelihood: Likelihood, hint: Floats, rng: np.random.Generator) -> PosteriorTarget:
    """``hint`` is the coordinates of a good point."""
    kind = _ResumedFit if isinstance(likelihood, Measurements) else _Resumed
    target = kind(likelihood, hint, Monitor())
    target.prepare(rng, may_batch=True)
    return target


def is_batched(likelihood: Likelihood) -> bool:
    return all(function.layout is not None for function in likelihood.functions)
