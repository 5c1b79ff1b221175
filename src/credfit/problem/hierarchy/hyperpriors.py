"""The priors of a population's means, spreads and correlations."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import diagonal_of
from credfit.errors import InputError
from credfit.priors import Prior
from credfit.priors.adapters import InValues
from credfit.problem.hierarchy.moments import correlation_series, sloped, summed
from credfit.problem.hierarchy.pins import Narrow, Pins
from credfit.problem.hierarchy.scales import Scale
from credfit.units import conversion

_NARROW = 0.5  # a prior's width, in errors of its moment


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

    def __init__(self, name: str, prior: Prior, unit: Any) -> None:
        if prior.logarithmic and prior.support[0] == 0 and math.isinf(prior.width):
            raise InputError(
                f"the prior of {name!r} has infinite weight near zero, which no data overcome; "
                "give it a lower end above zero"
            )
        self._prior = InValues(prior) if prior.logarithmic else prior
        self._factor = conversion(prior.unit, unit, f"the prior of {name!r}")

    def log_density(self, values: Floats) -> Floats:
        (low, high), values = self._prior.support, values / self._factor
        return np.where((values > low) & (values < high), self._prior.log_density(values), -np.inf)

    def typical(self) -> Floats:
        """A few values that it allows."""
        if math.isfinite(self._prior.width):
            draws = self._prior.draw(np.random.default_rng(0), 1000)
            return self._factor * np.quantile(draws, np.linspace(0.05, 0.95, 5))
        return np.empty(0)

    @property
    def width(self) -> float:
        return self._factor * self._prior.width

    def as_narrow(self) -> Narrow:
        values = self.typical()
        return Narrow(Scale.of(self._prior, values), self._factor, float(np.median(values)))


class Hyperprior:
    """By default, on the unbounded scale: standard normal means, half-normal spreads, and
    correlation matrices all alike. A prior in ``given``, or a number in ``fixed``, takes the
    place of one of those. ``errors`` are roughly how well the data alone would settle each moment.
    """

    def __init__(
        self,
        scales: Mapping[str, Scale],
        given: Mapping[str, Given],
        fixed: Mapping[str, float],
        freedom: float | None,
        errors: Floats,
    ) -> None:
        self._scales, self._freedom, count = list(scales.values()), freedom, len(scales)
        self._names = names = hyper_names(list(scales))
        own, narrow = [given.get(name) for name in names], {}
        for index, prior in enumerate(own):
            if prior is not None and prior.width < _NARROW * errors[index]:
                own[index], narrow[index] = None, prior.as_narrow()
        numbers = np.array([fixed.get(name, np.nan) for name in names])
        self.pins = Pins(self._scales, numbers, freedom, narrow)
        self._means, self._sds, self._pairs = own[:count], own[count : 2 * count], own[2 * count :]
        self._rows = [list(pair) for pair in combinations(range(count), 2)]
        self._stated = {*given, *fixed}

    def __call__(self, mean: Floats, factor: Floats) -> Floats:
        """The log density of the means and of the covariance's triangular factor.

        If any are pinned, it is that of ``pins.free``.
        """
        count, sd = mean.shape[1], np.sqrt(np.vecdot(factor, factor))
        total = np.log(diagonal_of(factor)) @ np.arange(count, 0.0, -1)
        if not self._stated:
            total -= (count * np.log(sd) + 0.5 * (mean * mean + sd * sd)).sum(axis=1)
            return np.fmax(total, -np.inf)
        correlations = spreads_and_correlations(factor)[1]
        if self.pins.is_pinned.any():
            total = self.pins.log_density(np.vstack([mean.T, sd.T, correlations]))
        else:
            total -= count * np.log(sd).sum(axis=1)
        for row in range(count):
            total += self._of_member(row, mean[:, row], sd[:, row])
        for pair, prior, rho in zip(self._rows, self._pairs, correlations, strict=True):
            if prior is not None:
                reported, slope = summed(self._series(pair, mean.T, sd.T), rho)
                total += prior.log_density(reported) + np.log(slope)
        return np.where(total < np.inf, total, -np.inf)

    def _series(self, pair: list[int], mean: Floats, sd: Floats) -> Floats:
        scales = [self._scales[row] for row in pair]
        return correlation_series(scales, mean[pair], sd[pair], self._freedom)

    def _of_member(self, row: int, mean: Floats, sd: Floats) -> Floats:
        priors = self._means[row], self._sds[row]
        is_fixed = self.pins.is_pinned[[row, len(self._scales) + row]]
        is_stated = is_fixed | [prior is not None for prior in priors]
        total: Floats = -0.5 * (~is_stated * 1.0) @ np.square([mean, sd])
        if not any(priors):
            return total
        found, slopes = sloped(self._scales[row], mean, sd, self._freedom)
        for prior, values in zip(priors, found, strict=True):
            total += 0.0 if prior is None else prior.log_density(values)
        # The volume of the stated moments, along the curve on which the fixed ones hold.
        for rows, sign in (is_stated, 1), (is_fixed, -1):
            total += sign * np.linalg.slogdet(np.moveaxis(slopes[np.ix_(rows, rows)], 2, 0))[1]
        return total

    def start(self, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """The means and the factor nearest to these means and spreads that the priors allow."""
        mean, sd = np.array([self._nearest(row, mean[row], sd[row]) for row in range(len(mean))]).T
        correlation = np.eye(len(mean))
        for index, (pair, prior) in enumerate(zip(self._rows, self._pairs, strict=True)):
            rho = self.pins.pair(index, mean[:, None], sd[:, None], np.zeros(1), pair)[0]
            if prior is not None:
                series = self._series(pair, mean[:, None], sd[:, None])
                tried = np.linspace(-0.999, 0.999, 1999)
                tried = np.append(
                    tried, np.interp(prior.typical(), summed(series, tried)[0], tried)
                )
                allowed = tried[prior.log_density(summed(series, tried)[0]) > -np.inf]
                rho = min(allowed, key=abs, default=np.nan)
            if not abs(rho) < 1:
                name = self._names[2 * len(mean) + index]
                raise InputError(f"the prior of {name!r} allows no possible correlation")
            correlation[pair, pair[::-1]] = rho
        if np.linalg.eigvalsh(correlation)[0] <= 0:
            raise InputError("the priors of the correlations are too tight to hold together")
        return mean, sd[:, None] * np.linalg.cholesky(correlation)

    def _nearest(self, row: int, mean: float, sd: float) -> tuple[float, float]:
        scale, of_mean, of_sd = self._scales[row], self._means[row], self._sds[row]
        means, sds = self.pins.member(row, np.array([mean]), np.array([sd]))
        if self._of_member(row, means, sds)[0] > -np.inf:
            return float(means[0]), float(sds[0])
        grid = np.meshgrid(np.append(np.linspace(-4, 4, 41), mean), sd * np.logspace(-6, 2, 49))
        tried = [np.reshape(grid, (2, -1))]
        # A narrow prior falls between the grid's points.
        typical = ([np.nan, *(prior.typical() if prior else ())] for prior in (of_mean, of_sd))
        for wanted in product(*typical):
            pins = Pins([scale], np.array(wanted), self._freedom)
            tried.append(np.array(pins.member(0, np.array([mean]), np.array([sd]))))
        means, sds = self.pins.member(row, *np.hstack(tried))
        distance = ((means - mean) / sd) ** 2 + np.log(sds / sd) ** 2
        distance = np.where(self._of_member(row, means, sds) > -np.inf, distance, np.inf)
        if not (distance < np.inf).any():
            own = self._names[row], self._names[len(self._scales) + row]
            names = " and ".join(repr(name) for name in own if name in self._stated)
            raise InputError(
                f"no population inside the parameter's range suits the prior of {names}"
            )
        return float(means[distance.argmin()]), float(sds[distance.argmin()])
