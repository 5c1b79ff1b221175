"""A fit with simulated data. Importing this module loads NumPy only."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import credfit as cf
from benchmarks.noises import Gaussian

LOG, PERIODIC = "LogUniform", "Periodic"  # as named in cf.priors


@dataclass(frozen=True)
class FitProblem:
    """The arguments of ``cf.fit``, and the parameters that made the data."""

    model: Callable
    x: Any
    y: np.ndarray
    noise: Any  # of benchmarks.noises
    ranges: dict[str, tuple[float, float]]
    truth: dict[str, float]
    kinds: dict[str, str] = field(default_factory=dict)  # of the priors that are not uniform

    @property
    def errors(self):
        return self.noise.errors

    @property
    def priors(self):
        shaped = {n: getattr(cf.priors, kind)(*self.ranges[n]) for n, kind in self.kinds.items()}
        return self.ranges | shaped

    def fit(self, **options):
        return cf.fit(self.model, self.x, self.y, self.errors, priors=self.priors, **options)


def simulate(model, x, noise, parameters) -> FitProblem:
    """Add seeded noise to ``model``. Numbers in the place of a noise are Gaussian errors.

    ``parameters`` maps each name to (truth, low, high), and then LOG or PERIODIC if it is either.
    """
    truth = {name: float(value) for name, (value, *_) in parameters.items()}
    ranges = {name: (float(low), float(high)) for name, (_, low, high, *_) in parameters.items()}
    kinds = {name: entry[3] for name, entry in parameters.items() if entry[3:]}
    count = len(truth) - getattr(noise, "fitted", 0)
    curve = model(x, **dict(list(truth.items())[:count]))
    if not hasattr(noise, "simulate"):
        noise = Gaussian(np.full(curve.shape, noise, dtype=float))
    y = noise.simulate(np.random.default_rng(0), curve, *list(truth.values())[count:])
    return FitProblem(model, x, y, noise, ranges, truth, kinds)
