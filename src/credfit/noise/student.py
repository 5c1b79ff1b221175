"""Noise with heavy tails."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from credfit.noise.base import ERROR_BAR, POSITIVE, Noise, log_product, summed
from credfit.noise.gaussian import UNKNOWN_WIDTH
from credfit.noise.slopes import MODEL, Slope, Slopes
from credfit.priors import LogNormal


class StudentT(Noise):
    """Student's t with ``dof`` degrees of freedom, stretched by ``scale``.

    A fitted ``dof`` has, unless you give another, a log-normal prior around 8.
    """

    kinds = {"scale": ERROR_BAR, "dof": POSITIVE}

    def __init__(self, scale: Any, dof: Any = 4.0) -> None:
        super().__init__(scale=scale, dof=dof)

    def spread(self, model: Any, scale: Any, dof: Any) -> Any:
        return scale

    def log_density(self, y: Any, model: Any, scale: Any, dof: Any) -> Any:
        return _log_height(scale, dof) - 0.5 * (dof + 1) * np.log1p(
            ((y - model) / scale) ** 2 / dof
        )

    def total(self, y: Any, model: Any, scale: Any, dof: Any) -> Any:
        if np.shape(dof)[-1:] not in ((), (1,)) or np.max(dof) > 1e6:
            return super().total(y, model, scale=scale, dof=dof)
        terms = (y - model) * (1 / (scale * np.sqrt(dof)))
        terms *= terms
        terms += 1
        falls = 0.5 * (dof + 1) * log_product(terms)[..., None]
        return summed(_log_height(scale, dof), terms.shape[-1]) - falls[..., 0]

    def log_cdf(self, y: Any, model: Any, scale: Any, dof: Any) -> Any:
        from scipy.special import stdtr

        return np.log(stdtr(dof, (y - model) / scale))

    def log_sf(self, y: Any, model: Any, scale: Any, dof: Any) -> Any:
        return self.log_cdf(model, y, scale, dof)

    def simulate(self, rng: np.random.Generator, model: Any, scale: Any, dof: Any) -> Any:
        return model + scale * rng.standard_t(dof, np.shape(model))

    def slopes(self, y: Any, model: Any, fitted: Collection[str], scale: Any, dof: Any) -> Slopes:
        z = (y - model) / scale
        weight = (dof + 1) / (dof + z * z)
        # Reweighted least squares, which strides in from afar, shrunk so that it averages to
        # the Fisher information at the peak.
        slopes = {
            MODEL: Slope(weight * z / scale, np.sqrt(weight * ((dof + 1) / (dof + 3))) / scale)
        }
        if "scale" in fitted:
            information = 2 * dof / (dof + 3)
            slopes["scale"] = Slope(
                (weight * z * z - 1) / scale, alone=np.sqrt(information) / scale
            )
        if "dof" in fitted:
            from scipy.special import digamma

            rise = digamma((dof + 1) / 2) - digamma(dof / 2) + (weight * z * z - 1) / dof
            # Within a fifth of the Fisher information for every dof above one.
            information = 3.5 / (dof**2 * (dof + 1) * (dof + 1.6))
            slopes["dof"] = Slope(0.5 * (rise - np.log1p(z * z / dof)), alone=np.sqrt(information))
        return slopes

    def default_prior(self, setting: str, settings: Mapping[str, Any]) -> Any:
        return LogNormal(8, 1) if setting == "dof" else UNKNOWN_WIDTH


def _log_height(scale: Any, dof: Any) -> Any:
    from scipy.special import betaln

    return -betaln(dof / 2, 0.5) - 0.5 * np.log(dof) - np.log(scale)
