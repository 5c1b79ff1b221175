"""A likelihood as a target, and the targets of data sets simulated from it."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from credfit import noise
from credfit.arrays import Floats, Indices, Mask
from credfit.checks.frequentist.refit import ROUGH, refit
from credfit.engine.modes.climb import Summits
from credfit.noise import Gaussian
from credfit.noise.base import ANY
from credfit.problem.fit_target import FitTarget
from credfit.problem.measurements import Measurements
from credfit.problem.terms.base import Term
from credfit.problem.terms.least_squares import LeastSquares
from credfit.running.workers import keep_temporaries_in_memory

_BLOCK_VALUES = 1_000_000  # simulated measurements held at once
_SETTLING_ROUNDS = 3


class Replica(NamedTuple):
    """One data set's simulated measurements, (sources, points). Without errors, x stays."""

    y: Floats
    x: Floats | None = None


class LikelihoodTarget(FitTarget):
    """Its log density is the log likelihood plus ``offset``."""

    is_prepared = False

    def prepare(self, rng: np.random.Generator, *, may_batch: bool) -> None:
        super().prepare(rng, may_batch=may_batch)
        self.is_prepared = True

    @property
    def terms(self) -> list[Term]:
        return list(self.likelihood.terms.values())

    @cached_property
    def measured(self) -> Mask:
        """The calibration factors, which come with a measurement of their own."""
        return np.array([not prior.flat for prior in self.parameters.priors])

    @property
    def offset(self) -> float:
        widths = (prior.width for prior in self.parameters.priors if prior.flat)
        return -sum(math.log(width) for width in widths if width < math.inf)

    @cached_property
    def widths(self) -> list[int]:
        """The fitted parameters that stretch the noise."""
        return sorted(
            {
                found.slot
                for term in self.terms
                for name, found in term.fitted.items()
                if term.dataset.noise.kinds.get(name, ANY).is_width and found.slot is not None
            }
        )

    @cached_property
    def is_normal(self) -> bool:
        """Whether the residuals are Gaussian, with a size that is known or is one parameter."""
        terms = self.terms
        if any(term.points.has_limits or term.dataset.x_errors is not None for term in terms):
            return False
        if not all(type(t.dataset.noise) is Gaussian or _is_log_normal(t) for t in terms):
            return False
        return not any(term.fitted for term in terms) or (
            len(self.widths) == 1
            and all(len(term.fitted) == len(term.dataset.noise.settings) == 1 for term in terms)
            and all(t.dataset.whitening is None and t.dataset.calibration is None for t in terms)
        )

    @property
    def scale(self) -> int | None:
        """The parameter that is the whole size of Gaussian noise, if there is one."""
        return self.widths[0] if self.widths and self.is_normal else None

    @property
    def has_counts(self) -> bool:
        return any(type(term.dataset.noise) is noise.Poisson for term in self.terms)

    @property
    def points(self) -> int:
        return sum(term.dataset.layout.count for term in self.terms)

    @property
    def dof(self) -> int:
        return self.points + int(self.measured.sum()) - self.dimension + (self.scale is not None)

    def settled(self, ends: Summits, tolerance: float = ROUGH) -> Summits:
        """With errors in x and a fitted width: refit until the adjustment suits the slopes."""
        adjusted: list[Any] = [term for term in self.terms if getattr(term, "widths", None)]
        for _ in range(_SETTLING_ROUNDS * bool(adjusted)):
            values = self.parameters.values(ends.point.T)
            for term in adjusted:
                values = term.settle(values, self.owners)
            starts = self.parameters.coordinates(values).T
            ends = refit(self, np.where(starts < self.high, starts, ends.point), None, tolerance)
        return ends

    def simulations(
        self, values: Floats, count: int, rng: np.random.Generator
    ) -> Iterator[list[Replica]]:
        """``count`` repeats of the experiment with these true values, a block at a time."""
        keep_temporaries_in_memory()
        size = max(2, _BLOCK_VALUES // self.size)
        for first in range(0, count, size):
            rows = min(size, count - first)
            truths = np.repeat(values[:, None], rows, axis=1)
            for row in np.flatnonzero(self.measured):
                truths[row] = self.parameters.priors[row].draw(rng, rows)
            yield [_replica(term, values, truths, rng) for term in self.terms]

    def given(self, replicas: list[Replica]) -> Self:
        """The target whose sources are these simulated experiments."""
        other = copy.copy(self)
        other.likelihood = self.likelihood.replicated(np.hstack([each.y for each in replicas]))
        for term, replica in zip(other.terms, replicas, strict=True):
            if replica.x is not None:
                vars(term).update(x=replica.x)
        other.sources = len(replicas[0].y)
        other.owners = np.arange(other.sources)
        return other

    def chi2(self, points: Floats, sources: Indices | None = None) -> Floats:
        """The sum of the squared residuals for each of (rows, coordinates)."""
        likelihood: Measurements = self.likelihood
        values = self.parameters.values(points.T)
        total: Floats = np.nansum(likelihood.residuals(values, sources) ** 2, axis=1)
        for row in np.flatnonzero(self.measured):
            factor: Any = self.parameters.priors[row]
            total += ((values[row] - factor.mean) / factor.sd) ** 2
        return total


def _replica(term: Any, values: Floats, truths: Floats, rng: np.random.Generator) -> Replica:
    if type(term) is LeastSquares:  # one curve serves all rows
        sd = term.points.settings["sd"] if term.scatter is None else term.fitted["sd"](values)
        y = rng.standard_normal((truths.shape[1], term.dataset.layout.count))
        y *= sd
        return Replica(np.add(y, term.curve(values[:, None]), out=y))
    if term.dataset.x_errors is None:
        return Replica(term.simulate(truths, None, rng))
    return Replica(*term.replica(values[:, None], truths, rng))


def _is_log_normal(term: Term) -> bool:
    return type(term.dataset.noise) is noise.LogNormal
