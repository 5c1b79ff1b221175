"""The priors of a population's means, spreads and correlations."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import diagonal_of
from credfit.errors import InputError
from credfit.priors import Prior
from credfit.priors.adapters import InValues, as_prior
from credfit.problem.hierarchy.moments import correlation_series, mean_and_sd, summed
from credfit.problem.hierarchy.scales import Scale
from credfit.units import conversion

_STEP = 1e-4  # of a spread


def hyper_names(members: Sequence[str]) -> list[str]:
    pairs = [f"corr_{first}_{second}" for first, second in combinations(members, 2)]
    return [*(f"mean_{name}" for name in members), *(f"sd_{name}" for name in members), *pairs]


def spreads_and_correlations(factor: Floats) -> tuple[Floats, Floats]:
    """Each is (members or pairs, chains)."""
    sd = np.sqrt(np.vecdot(factor, factor))
    rows = factor / sd[..., None]
    return sd.T, (rows @ rows.mT)[:, *np.triu_indices(factor.shape[1], 1)].T


class Given:
    """A hyperprior of the user's, as a density of values in ``unit``."""

    def __init__(self, name: str, given: Any, unit: Any) -> None:
        prior = as_prior(name, given)
        if not isinstance(prior, Prior):
            raise InputError(f"{name!r} cannot be fixed; give it a narrow prior instead")
        if prior.logarithmic and prior.support[0] == 0 and math.isinf(prior.width):
            raise InputError(
                f"the prior of {name!r} has infinite weight near zero, which no data overcome; "
                "give it a lower end above zero"
            )
        self.name, self._prior = name, InValues(prior) if prior.logarithmic else prior
        self._factor = conversion(prior.unit, unit, f"the prior of {name!r}")

    def log_density(self, values: Floats) -> Floats:
        (low, high), values = self._prior.support, values / self._factor
        return np.where((values > low) & (values < high), self._prior.log_density(values), -np.inf)

    def typical(self) -> Floats:
        """A few values that it allows."""
        if math.isfinite(self._prior.width):
            draws = self._prior.draw(np.random.default_rng(0), 1000)
            return self._factor * np.quantile(draws, np.linspace(0.05, 0.95, 7))
        return np.empty(0)


class Hyperprior:
    """By default, on the unbounded scale: standard normal means, half-normal spreads, and
    correlation matrices all alike. A prior in ``given`` takes the place of one of those.
    """

    def __init__(
        self, scales: Mapping[str, Scale], given: Mapping[str, Given], freedom: float | None
    ) -> None:
        self._scales, self._freedom, count = list(scales.values()), freedom, len(scales)
        own = [given.get(name) for name in hyper_names(list(scales))]
        self._means, self._sds, self._pairs = own[:count], own[count : 2 * count], own[2 * count :]
        self._rows = [list(pair) for pair in combinations(range(count), 2)]
        self._is_default = not given

    def __call__(self, mean: Floats, factor: Floats) -> Floats:
        """The log density of the means and of the covariance's triangular factor."""
        count, sd = mean.shape[1], np.sqrt(np.vecdot(factor, factor))
        total = np.log(diagonal_of(factor)) @ np.arange(count, 0.0, -1)
        if self._is_default:
            total -= (count * np.log(sd) + 0.5 * (mean * mean + sd * sd)).sum(axis=1)
            return np.fmax(total, -np.inf)
        for row in range(count):
            total += self._of_member(row, mean[:, row], sd[:, row]) - count * np.log(sd[:, row])
        correlations = spreads_and_correlations(factor)[1]
        for pair, prior, rho in zip(self._rows, self._pairs, correlations, strict=True):
            if prior is not None:
                reported, slope = summed(self._series(pair, mean.T, sd.T), rho)
                total += prior.log_density(reported) + np.log(slope)
        return np.where(total < np.inf, total, -np.inf)

    def _series(self, pair: list[int], mean: Floats, sd: Floats) -> Floats:
        scales = [self._scales[row] for row in pair]
        return correlation_series(scales, mean[pair], sd[pair], self._freedom)

    def _of_member(self, row: int, mean: Floats, sd: Floats) -> Floats:
        of_mean, of_sd = self._means[row], self._sds[row]
        total = -0.5 * (mean * mean * (of_mean is None) + sd * sd * (of_sd is None))
        if of_mean is None and of_sd is None:
            return total
        step = _STEP * np.maximum(sd, 0.01)
        means, sds = np.hstack([mean, mean + step, mean]), np.hstack([sd, sd, sd + step])
        found = mean_and_sd(self._scales[row], means, sds, self._freedom).reshape(2, 3, -1)
        rows = [index for index, prior in enumerate((of_mean, of_sd)) if prior is not None]
        slopes = ((found[:, 1:] - found[:, :1]) / step)[np.ix_(rows, rows)]
        for prior, values in zip((of_mean, of_sd), found[:, 0], strict=True):
            total += 0.0 if prior is None else prior.log_density(values)
        return total + np.log(np.abs(np.linalg.det(np.moveaxis(slopes, 2, 0))))

    def start(self, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """The means and the factor nearest to these means and spreads that the priors allow."""
        mean, sd = np.array([self._nearest(row, mean[row], sd[row]) for row in range(len(mean))]).T
        correlation = np.eye(len(mean))
        for pair, prior in zip(self._rows, self._pairs, strict=True):
            if prior is not None:
                series = self._series(pair, mean[:, None], sd[:, None])
                tried = np.linspace(-0.999, 0.999, 1999)
                tried = np.append(
                    tried, np.interp(prior.typical(), summed(series, tried)[0], tried)
                )
                allowed = tried[prior.log_density(summed(series, tried)[0]) > -np.inf]
                if not len(allowed):
                    raise InputError(f"the prior of {prior.name!r} allows no possible correlation")
                correlation[pair, pair[::-1]] = allowed[abs(allowed).argmin()]
        if np.linalg.eigvalsh(correlation)[0] <= 0:
            raise InputError("the priors of the correlations are too tight to hold together")
        return mean, sd[:, None] * np.linalg.cholesky(correlation)

    def _nearest(self, row: int, mean: float, sd: float) -> tuple[float, float]:
        scale, of_mean, of_sd = self._scales[row], self._means[row], self._sds[row]
        if self._of_member(row, np.array([mean]), np.array([sd]))[0] > -np.inf:
            return mean, sd
        means = np.append(np.linspace(-4, 4, 41), mean)
        means = means if of_mean is None else np.append(means, scale.unbounded(of_mean.typical()))
        sds = np.broadcast_to(sd * np.logspace(-6, 2, 49)[:, None], (49, len(means)))
        if of_sd is not None:
            slope = mean_and_sd(scale, means, np.full(len(means), 1e-3), self._freedom)[1] / 1e-3
            sds = np.vstack([sds, np.abs(of_sd.typical())[:, None] / slope])
        means, sds = np.broadcast_to(means, sds.shape).ravel(), sds.ravel()
        distance = ((means - mean) / sd) ** 2 + np.log(sds / sd) ** 2
        distance = np.where(self._of_member(row, means, sds) > -np.inf, distance, np.inf)
        if not (distance < np.inf).any():
            names = " and ".join(repr(prior.name) for prior in (of_mean, of_sd) if prior)
            raise InputError(
                f"no population inside the parameter's range suits the prior of {names}"
            )
        return float(means[distance.argmin()]), float(sds[distance.argmin()])
