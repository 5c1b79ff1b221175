"""Random priors, each stated twice: for credfit, and as a map from a standard normal score."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import credfit as cf


class Prior(NamedTuple):
    given: Any  # None where credfit adds the prior by itself
    value: Callable[[np.ndarray], np.ndarray]  # increasing

    def score(self, values):
        """The inverse of ``value``, by bisection."""
        scores = np.zeros(np.shape(values))
        for step in 4.0 / 2 ** np.arange(50):
            scores += np.where(self.value(scores) < values, step, -step)
        return scores


def uniform(low, high):
    return Prior((low, high), lambda z: low + (high - low) * special.ndtr(z))


def periodic(low, high):
    return uniform(low, high)._replace(given=cf.priors.Periodic(low, high))


def log_uniform(low, high):
    return Prior(cf.priors.LogUniform(low, high), lambda z: low * (high / low) ** special.ndtr(z))


def normal(low, high):
    mean, sd = (low + high) / 2, (high - low) / 4
    return Prior(cf.priors.Normal(mean, sd), lambda z: mean + sd * z)


def log_normal(low, high):
    median, sd = np.sqrt(low * high), np.log(high / low) / 4
    return Prior(cf.priors.LogNormal(median, sd), lambda z: median * np.exp(sd * z))


def half_normal(low, high):
    """Cut at its mode, and two deviations above."""
    sd, mass = (high - low) / 2, special.ndtr(2) - 0.5
    given = cf.priors.Truncated(cf.priors.Normal(low, sd), low, high)
    return Prior(given, lambda z: low + sd * special.ndtri(0.5 + mass * special.ndtr(z)))


def triangle(low, high):
    given = cf.priors.Tabulated([low, (low + high) / 2, high], [0, 1, 0])

    def value(z):
        inward = (high - low) * np.sqrt(special.ndtr(-np.abs(z)) / 2)
        return np.where(z < 0, low + inward, high - inward)

    return Prior(given, value)


def logistic(low, high):
    middle, scale = (low + high) / 2, (high - low) / 8
    given = stats.logistic(middle, scale)
    return Prior(given, lambda z: middle + scale * (special.log_ndtr(z) - special.log_ndtr(-z)))


def rayleigh(low, high):
    scale = (high - low) / 3
    given = stats.rayleigh(low, scale)
    return Prior(given, lambda z: low + scale * np.sqrt(-2 * special.log_ndtr(-z)))


# The priors that suit each kind of parameter. Repeats make the usual ones likelier.
BOUNDED = (uniform,) * 6 + (half_normal, triangle)
REAL = BOUNDED + (normal,) * 4 + (logistic,)
SCALE = BOUNDED + (log_uniform,) * 5
POSITIVE = SCALE + (log_normal,) * 3 + (rayleigh,)
ANGLE = (periodic, periodic, uniform)
UNBOUNDED = normal, logistic, log_normal, rayleigh


class Range(NamedTuple):
    """Where a parameter mostly lies, and the powers of the units of x and y that it carries."""

    low: float
    high: float
    kinds: tuple = BOUNDED
    x_power: int = 0
    y_power: int = 0

    def prior(self, rng, x_unit=1.0, y_unit=1.0, bounded=False):
        kinds = [kind for kind in self.kinds if not (bounded and kind in UNBOUNDED)]
        unit = x_unit**self.x_power * y_unit**self.y_power
        return pick(rng, kinds)(self.low * unit, self.high * unit)


def pick(rng, options):
    return options[rng.integers(len(options))]


def spread_over_decades(rng, low, high):
    return low * (high / low) ** rng.random()
