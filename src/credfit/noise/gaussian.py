"""Gaussian noise."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.noise.base import (
    ADDED_WIDTH,
    ERROR_BAR,
    LOG_ROOT_TAU,
    Noise,
    log_normal_cdf,
    log_product,
    summed,
)
from credfit.noise.slopes import MODEL, Slope, Slopes
from credfit.priors import LogUniform

SCATTER = "scatter"
UNKNOWN_WIDTH = LogUniform(0, math.inf)


class Gaussian(Noise):
    """Gaussian noise, whose covariance is ``covariance + diag(sd**2 + scatter**2)``.

    ``scatter`` is the intrinsic scatter; to fit it, give its name and a proper prior. With
    neither ``sd`` nor ``covariance``, one unknown deviation is fitted. The methods describe
    independent points: a Dataset factorises the matrix and deals with it.
    """

    kinds = {"sd": ERROR_BAR, SCATTER: ADDED_WIDTH}
    log_concave = True
    additive = True
    takes_scatter = True

    def __init__(self, sd: Any = None, *, covariance: Any = None, scatter: Any = None) -> None:
        if sd is None and covariance is None:
            sd, scatter = SCATTER if scatter is None else scatter, None
        if isinstance(sd, str) and covariance is not None:
            raise InputError("beside a covariance, sd cannot be fitted; fit scatter instead")
        given = {"sd": sd, SCATTER: scatter}
        super().__init__(**{name: value for name, value in given.items() if value is not None})
        self.covariance = covariance

    def __repr__(self) -> str:
        shown = super().__repr__()
        if self.covariance is None:
            return shown
        return f"{shown[:-1]}{', ' * bool(self.settings)}covariance=[...])"

    def spread(self, model: Any, sd: Any, scatter: Any = None) -> Any:
        return sd if scatter is None else np.sqrt(sd * sd + scatter * scatter)

    def residuals(self, y: Any, model: Any, sd: Any, scatter: Any = None) -> Any:
        return (y - model) * (1 / self.spread(model, sd, scatter))

    def log_density(self, y: Any, model: Any, sd: Any, scatter: Any = None) -> Any:
        width = self.spread(model, sd, scatter)
        z = (y - model) * (math.sqrt(0.5) / width)
        return -(np.log(width) + LOG_ROOT_TAU) - z * z

    def total(self, y: Any, model: Any, sd: Any, scatter: Any = None) -> Any:
        if scatter is None:
            return super().total(y, model, sd=sd)
        offsets, variance = y - model, sd * sd + scatter * scatter
        count = offsets.shape[-1]
        is_each = np.shape(variance)[-1:] == (count,)
        log_volume = log_product(variance) if is_each else summed(np.log(variance), count)
        return -0.5 * (np.vecdot(offsets, offsets / variance) + log_volume) - count * LOG_ROOT_TAU

    def log_cdf(self, y: Any, model: Any, sd: Any, scatter: Any = None) -> Any:
        return log_normal_cdf(self.residuals(y, model, sd, scatter))

    def log_sf(self, y: Any, model: Any, sd: Any, scatter: Any = None) -> Any:
        return log_normal_cdf(-self.residuals(y, model, sd, scatter))

    def simulate(self, rng: np.random.Generator, model: Any, sd: Any, scatter: Any = None) -> Any:
        return model + self.spread(model, sd, scatter) * rng.standard_normal(np.shape(model))

    def slopes(
        self, y: Any, model: Any, fitted: Collection[str], sd: Any, scatter: Any = None
    ) -> Slopes:
        weight = 1 / self.spread(model, sd, scatter)
        z = (y - model) * weight
        slopes = {MODEL: Slope(z * weight, weight)}
        for name in fitted:
            slopes[name] = width_slope(z * z, (sd if name == "sd" else scatter) * weight * weight)
        return slopes

    def default_prior(self, setting: str, settings: Mapping[str, Any]) -> Any:
        return UNKNOWN_WIDTH if settings.keys() == {"sd"} else None


def width_slope(squares: Any, growth: Any) -> Slope:
    """A Gaussian's slope in a setting that raises the log of its width at the rate ``growth``."""
    return Slope((squares - 1) * growth, alone=math.sqrt(2) * growth)
