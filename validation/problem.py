"""The kinds of problem: a likelihood with priors, and a model with data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import credfit as cf
from validation.truth import Truth

FLAT = (-np.inf, np.inf)
POSITIVE = (0.0, np.inf)
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


class MissingData(FileNotFoundError):
    """The problem needs outside data that this machine does not have."""


def data_file(relative):
    path = DATA / relative
    if not path.exists():
        raise MissingData(f"needs ../shared/data/{relative}")
    return path


def log_normal(value, mean, sd):
    return -0.5 * ((value - mean) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi)


def element_names(name, size):
    return [f"{name}[{index}]" for index in range(size)]


@dataclass(frozen=True)
class Vector:
    """``size`` parameters under one name, each with ``prior``."""

    prior: Any
    size: int


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A prior is a tuple, a frozen SciPy distribution or a Vector, so any peer can use it."""

    priors: Mapping[str, Any]
    start: Mapping[str, float] | None = None


@dataclass(frozen=True, kw_only=True)
class DensityProblem(Problem):
    """``log_likelihood`` takes parameters by name. It broadcasts, with a vector's axis last."""

    log_likelihood: Callable[..., Any]
    find_truth: Callable[[], Truth]

    @cached_property
    def truth(self):
        return self.find_truth()

    def run(self, seed, **options):
        priors = {
            name: cf.priors.Vector(prior.prior, prior.size) if isinstance(prior, Vector) else prior
            for name, prior in self.priors.items()
        }
        return cf.sample(self.log_likelihood, priors, start=self.start, seed=seed, **options)

    @cached_property
    def scalar_priors(self):
        """One prior for each coordinate, under the name that a Posterior gives it."""
        priors = {}
        for name, prior in self.priors.items():
            if isinstance(prior, Vector):
                priors |= dict.fromkeys(element_names(name, prior.size), prior.prior)
            else:
                priors[name] = prior
        return priors

    def log_likelihood_at(self, points):
        """Evaluate at points shaped (..., coordinates), in the order of ``scalar_priors``."""
        arguments, first = {}, 0
        for name, prior in self.priors.items():
            if isinstance(prior, Vector):
                arguments[name] = points[..., first : first + prior.size]
                first += prior.size
            else:
                arguments[name] = points[..., first][()]
                first += 1
        return self.log_likelihood(**arguments)


@dataclass(frozen=True, kw_only=True)
class FitProblem(Problem):
    """A model with its data, as ``cf.fit`` takes them."""

    model: Callable[..., Any]
    x: np.ndarray
    y: np.ndarray
    errors: Any
    find_truth: Callable[["FitProblem"], Truth]

    @cached_property
    def truth(self):
        return self.find_truth(self)

    def run(self, seed, **options):
        data = (self.x, self.y, self.errors)
        return cf.fit(self.model, *data, priors=self.priors, start=self.start, seed=seed, **options)
