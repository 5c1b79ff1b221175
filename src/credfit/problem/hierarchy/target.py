"""The likelihood of every source, under the priors that a population gives them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.hierarchy.target import Hierarchy, Hyper
from credfit.errors import InputError
from credfit.priors.base import ONE_SIGMA
from credfit.problem.fit_target import FitTarget
from credfit.problem.hierarchy.hyperpriors import Hyperprior, spreads_and_correlations
from credfit.problem.hierarchy.moments import moments
from credfit.problem.hierarchy.roles import Property, Roles
from credfit.problem.hierarchy.scales import Scale

_CHEAP_VALUES = 20_000
_PRESENTED_AT_ONCE = 256
_LEAST_CURVATURE = 1e-3


class PopulationTarget(Hierarchy):
    """``fitted`` has, by name, values (draws, sources) that each source's own data allow."""

    def __init__(
        self,
        fit: FitTarget,
        roles: Roles,
        properties: Mapping[str, Property],
        fitted: Mapping[str, Floats],
    ) -> None:
        self.fit, self.freedom, parameters = fit, roles.freedom, fit.parameters
        self.names = [*roles.members, *roles.own, *roles.shared]
        self.sources, self.members, self.shared = fit.sources, len(roles.members), len(roles.shared)
        self.is_cheap = fit.batched and fit.size * fit.sources < _CHEAP_VALUES
        self.dimension = len(self.names) - self.shared
        priors = dict(zip(parameters.names, parameters.priors, strict=True))
        priors |= {name: own.prior for name, own in properties.items()}
        self.scales = [
            Scale.of(priors[name], fitted[name].ravel() if name in roles.shared else fitted[name])
            for name in self.names
        ]
        self._rows = [self.names.index(name) for name in parameters.names]
        self._measured = {
            self.names.index(name): (np.nan_to_num(own.values), _weights(own))
            for name, own in properties.items()
        }
        of_members = dict(zip(roles.members, self.scales, strict=False))
        for name, scale in of_members.items():
            if self.freedom and not (scale.is_bounded or scale.is_straight):
                raise InputError(
                    f"a Student-t in the logarithm of {name!r} has no mean or spread; give it a "
                    "range with two ends"
                )
        errors = _moment_errors([fitted[name] for name in roles.members])
        self._hyperprior = Hyperprior(
            of_members, roles.hyperpriors, roles.fixed, self.freedom, errors
        )
        self._pins = self._hyperprior.pins
        self.is_pinned = bool(self._pins.is_pinned.any())

    def values(self, points: Floats, shared: Floats, sources: Indices) -> list[Floats]:
        """The user's values, in the order of ``names``. The arguments must broadcast."""
        rows = zip(self.scales, (*points, *shared), strict=True)
        return [scale.at(sources).values(row) for scale, row in rows]

    def arguments(self, values: list[Floats]) -> Floats:
        """Those that the likelihood takes, in its order."""
        table = np.empty((len(self._rows), *values[0].shape))
        for row, own in zip(table, self._rows, strict=True):
            row[...] = values[own]
        return table

    def log_local(self, points: Floats, shared: Floats, sources: Indices) -> Floats:
        values = self.values(points, shared.T[..., None], sources)
        table = self.arguments(values).reshape(len(self._rows), -1)
        owners, usable = np.tile(sources, len(shared)), np.isfinite(table).all(axis=0)
        if usable.all():
            total = self.fit.at_values(table, owners)
        else:
            total = np.full(len(owners), -np.inf)
            if usable.any():
                total[usable] = self.fit.at_values(table[:, usable], owners[usable])
        return self._with_others(total.reshape(points.shape[1:]), points, values, sources)

    def _with_others(
        self, total: Floats, points: Floats, values: list[Floats], sources: Indices
    ) -> Floats:
        """Add the priors of the sources' own parameters, and the measured properties."""
        for row in range(self.members, self.dimension):
            total += self.scales[row].log_prior(points[row], values[row])
        for row, (measured, weights) in self._measured.items():
            total -= 0.5 * weights[sources] * (values[row] - measured[sources]) ** 2
        return np.where(total < np.inf, total, -np.inf)

    def expand(self, points: Floats, sources: Indices) -> tuple[Floats, Floats, Floats]:
        values = self.values(points[: self.dimension], points[self.dimension :], sources)
        slopes = np.exp([s.log_slope(row) for s, row in zip(self.scales, points, strict=True)]).T
        coordinates = self.fit.parameters.coordinates(self.arguments(values)).T
        found = self.fit.take(sources).expand_likelihood(coordinates)
        gradient = np.zeros(slopes.shape)
        root = np.zeros((len(sources), self.dimension + found.root.shape[1], len(points)))
        root[:, self.dimension :, self._rows] = found.root * slopes[:, None, self._rows]
        gradient[:, self._rows] = found.gradient * slopes[:, self._rows]
        for row in range(self.members, self.dimension):
            pull, stiffness = self.scales[row].at(sources).prior_slopes(points[row])
            gradient[:, row] += pull
            root[:, row, row] = np.sqrt(stiffness + _LEAST_CURVATURE)
        for row, (measured, weights) in self._measured.items():
            slope = slopes[:, row] * (values[row] if self.scales[row].prior.logarithmic else 1)
            gradient[:, row] = weights[sources] * (measured[sources] - values[row]) * slope
            root[:, row, row] = np.sqrt(weights[sources]) * slope
        return self._with_others(found.value, points, values, sources), gradient, root

    def start(self, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        return self._hyperprior.start(mean, sd)

    def free(self, hyper: Hyper) -> Floats:
        if not self.is_pinned:
            return super().free(hyper)
        return np.hstack([self._pins.free(self.unbounded(hyper)).T, hyper.shared])

    def hyper(self, free: Floats) -> Hyper:
        if not self.is_pinned:
            return super().hyper(free)
        own, shared = np.hsplit(free, [free.shape[1] - self.shared])
        return Hyper(*self._pins.population(own.T), shared)

    def log_hyperprior(self, hyper: Hyper) -> Floats:
        total = self._hyperprior(hyper.mean, hyper.factor)
        for scale, points in zip(self.scales[self.dimension :], hyper.shared.T, strict=True):
            total += scale.log_prior(points, scale.values(points))
        return np.fmax(total, -np.inf)

    def present(self, hyper: Hyper) -> Floats:
        described, scales = self.unbounded(hyper), self.scales[: self.members]
        pieces = np.array_split(described, 1 + described.shape[1] // _PRESENTED_AT_ONCE, axis=1)
        found = [moments(scales, piece, self.freedom)[self._pins.is_free] for piece in pieces]
        shared = zip(self.scales[self.dimension :], hyper.shared.T, strict=True)
        return np.vstack([np.hstack(found), *(scale.values(row) for scale, row in shared)]).T

    def unbounded(self, hyper: Hyper) -> Floats:
        """The means, scales and correlations of the normal or Student-t itself, (names, chains)."""
        return np.vstack([hyper.mean.T, *spreads_and_correlations(hyper.factor)])


def _moment_errors(fitted: Sequence[Floats]) -> Floats:
    """Roughly, of the means, the spreads and the correlations, from the sources' own fits."""
    low, _, high = np.quantile(fitted, ONE_SIGMA, axis=(1, 2))
    spreads, pairs = (high - low) / 2, np.ones(math.comb(len(fitted), 2))
    return np.concatenate([spreads, spreads / 2**0.5, pairs]) / fitted[0].shape[1] ** 0.5


def _weights(own: Property) -> Floats:
    return np.where(np.isnan(own.values), 0.0, own.errors**-2.0)
