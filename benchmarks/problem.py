"""A fit with simulated data, as credfit and as its peers take it. This loads NumPy only."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

import credfit as cf
from benchmarks.noises import Gaussian

LOG, PERIODIC = "LogUniform", "Periodic"  # as named in cf.priors


@dataclass(frozen=True)
class FitProblem:
    """The arguments of ``cf.fit``, and the parameters that made the data.

    The peers work in coordinates where the prior is uniform: a parameter, or its logarithm.
    """

    model: Callable
    x: Any
    y: np.ndarray
    noise: Any  # of benchmarks.noises
    ranges: dict[str, tuple[float, float]]
    truth: dict[str, float]
    kinds: dict[str, str] = field(default_factory=dict)  # of the priors that are not uniform
    batches: bool = True

    @property
    def errors(self):
        return self.noise.errors

    @property
    def priors(self):
        shaped = {n: getattr(cf.priors, kind)(*self.ranges[n]) for n, kind in self.kinds.items()}
        return self.ranges | shaped

    def fit(self, **options):
        return cf.fit(self.model, self.x, self.y, self.errors, priors=self.priors, **options)

    def coordinates(self, values, names=None):
        """Of values whose last axis holds ``names``, by default those of the ranges."""
        logged = [self.kinds.get(name) == LOG for name in names or self.ranges]
        return np.log(values, out=np.array(values, dtype=float), where=logged)

    @cached_property
    def box(self):
        return self.coordinates(np.transpose(list(self.ranges.values())))

    @cached_property
    def log_likelihood(self):
        """A function of the array library and a list of coordinates, each a number or a column."""
        model, x, y, by_hand = self.model, self.x, self.y.ravel(), self.noise.log_likelihood
        logged = [index for index, name in enumerate(self.ranges) if self.kinds.get(name) == LOG]
        count, axes = len(self.ranges) - self.noise.fitted, self.y.ndim
        if inspect.getfullargspec(model).varkw:

            def model(x, *values):
                return self.model(x, **dict(zip(self.ranges, values, strict=False)))

        def log_likelihood(xp, values):
            for index in logged:
                values[index] = xp.exp(values[index])
            curve = model(x, *values[:count])
            if axes > 1:
                curve = curve.ravel() if curve.ndim == axes else curve.reshape(len(curve), -1)
            return by_hand(xp, y, curve, *values[count:])

        return log_likelihood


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


def build(key):
    """The problem called ``family/name``. Only that family's imports are paid for."""
    family, name = key.split("/")
    return importlib.import_module(f"benchmarks.{family}_problems").PROBLEMS[name]()
