"""Noise for what cannot be negative: relative errors, and counts."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.noise.base import LOG_ROOT_TAU, POSITIVE, Kind, Noise, log_normal_cdf, summed
from credfit.noise.gaussian import UNKNOWN_WIDTH, width_slope
from credfit.noise.slopes import MODEL, Slope, Slopes

_TINY = 1e-300


class LogNormal(Noise):
    """The natural logarithm of a measurement is Gaussian. The model is its median."""

    kinds = {"sd_of_log": POSITIVE._replace(is_width=True)}

    def __init__(self, sd_of_log: Any) -> None:
        super().__init__(sd_of_log=sd_of_log)

    def spread(self, model: Any, sd_of_log: Any) -> Any:
        return np.abs(model) * np.minimum(sd_of_log, 0.5)

    def residuals(self, y: Any, model: Any, sd_of_log: Any) -> Any:
        return (np.log(y) - np.log(np.maximum(model, 0.0))) * (1 / sd_of_log)

    def log_density(self, y: Any, model: Any, sd_of_log: Any) -> Any:
        return (
            -(np.log(y * sd_of_log) + LOG_ROOT_TAU) - 0.5 * self.residuals(y, model, sd_of_log) ** 2
        )

    def total(self, y: Any, model: Any, sd_of_log: Any) -> Any:
        z = self.residuals(y, model, sd_of_log)
        log_volume = np.log(y).sum(axis=-1) + summed(np.log(sd_of_log) + LOG_ROOT_TAU, z.shape[-1])
        return -0.5 * np.vecdot(z, z) - log_volume

    def log_cdf(self, y: Any, model: Any, sd_of_log: Any) -> Any:
        return np.where(model < 0, -np.inf, log_normal_cdf(self.residuals(y, model, sd_of_log)))

    def log_sf(self, y: Any, model: Any, sd_of_log: Any) -> Any:
        return log_normal_cdf(-self.residuals(y, model, sd_of_log))

    def simulate(self, rng: np.random.Generator, model: Any, sd_of_log: Any) -> Any:
        return model * np.exp(sd_of_log * rng.standard_normal(np.shape(model)))

    def slopes(self, y: Any, model: Any, fitted: Collection[str], sd_of_log: Any) -> Slopes:
        z, weight = self.residuals(y, model, sd_of_log), 1 / (sd_of_log * model)
        widths = {name: width_slope(z * z, 1 / sd_of_log) for name in fitted}
        return {MODEL: Slope(z * weight, weight), **widths}

    def impossible(self, y: Floats) -> tuple[Mask, str]:
        return y <= 0, "LogNormal noise needs positive measurements"

    def default_prior(self, setting: str, settings: Mapping[str, Any]) -> Any:
        return UNKNOWN_WIDTH


class Poisson(Noise):
    """Counts, whose expected number is ``exposure * model + background``."""

    kinds = {
        "background": Kind("it must be finite and not negative", 0, may_be_low=True),
        "exposure": POSITIVE,
    }
    log_concave = True
    mean_square = 1.16  # of a deviance residual, at 1.3 expected counts

    def __init__(self, background: Any = None, exposure: Any = None) -> None:
        given = {"background": background, "exposure": exposure}
        super().__init__(**{name: value for name, value in given.items() if value is not None})

    def spread(self, model: Any, **settings: Any) -> Any:
        return np.sqrt(np.abs(_expected(model, **settings)) + 1) / settings.get("exposure", 1.0)

    def log_density(self, y: Any, model: Any, **settings: Any) -> Any:
        expected = _expected(model, **settings)
        terms = y * np.log(np.maximum(expected, _TINY)) - expected - _log_factorial(y)
        return np.where(expected < 0, -np.inf, terms)

    def total(self, y: Any, model: Any, **settings: Any) -> Any:
        expected = _expected(model, **settings)
        sums = np.vecdot(y, np.log(np.maximum(expected, _TINY))) - expected.sum(axis=-1)
        return np.where(expected.min(axis=-1) < 0, -np.inf, sums - _log_factorial(y).sum(axis=-1))

    def log_cdf(self, y: Any, model: Any, **settings: Any) -> Any:
        from scipy.special import gammaincc

        return self._log_tail(gammaincc(y + 1, _expected(model, **settings)), y, model, settings)

    def log_sf(self, y: Any, model: Any, **settings: Any) -> Any:
        from scipy.special import gammainc

        return self._log_tail(gammainc(y, _expected(model, **settings)), y, model, settings)

    def _log_tail(self, tail: Any, y: Any, model: Any, settings: Mapping[str, Any]) -> Any:
        """Where a tail underflows, its first term is nearly all of it."""
        return np.fmax(np.log(tail), self.log_density(y, model, **settings))

    def residuals(self, y: Any, model: Any, **settings: Any) -> Any:
        """Deviance residuals, whose squares sum to Cash's statistic."""
        expected = np.maximum(_expected(model, **settings), _TINY)
        drop = y * np.log(np.maximum(y, _TINY) / expected) - (y - expected)
        return np.sign(y - expected) * np.sqrt(2 * np.maximum(drop, 0))

    def simulate(self, rng: np.random.Generator, model: Any, **settings: Any) -> Any:
        expected = _expected(model, **settings)
        possible = (expected >= 0) & (expected < 1e18)
        return np.where(possible, rng.poisson(np.where(possible, expected, 0.0)), np.nan)

    def slopes(self, y: Any, model: Any, fitted: Collection[str], **settings: Any) -> Slopes:
        expected = np.maximum(_expected(model, **settings), _TINY)
        score, root = y / expected - 1, 1 / np.sqrt(expected)
        rates = {MODEL: settings.get("exposure", 1.0), "background": 1.0, "exposure": model}
        return {name: Slope(score * rates[name], root * rates[name]) for name in (MODEL, *fitted)}

    def impossible(self, y: Floats) -> tuple[Mask, str]:
        advice = "Poisson noise needs raw counts: whole numbers from 0, with nothing subtracted"
        return (y < 0) | (y != np.round(y)), advice


def _expected(model: Any, background: Any = None, exposure: Any = None) -> Any:
    expected = model if exposure is None else model * exposure
    return expected if background is None else expected + background


def _log_factorial(y: Any) -> Any:
    from scipy.special import gammaln

    return gammaln(y + 1)
