"""Noise with a different width on each side."""

import math
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np

from credfit.noise.base import ERROR_BAR, Noise, log_normal_cdf, summed
from credfit.noise.slopes import MODEL, Slope, Slopes

_HEIGHT = math.sqrt(2 / math.pi)


class _TwoSided(Noise):
    """Two half Gaussians that meet at the model."""

    log_concave = True
    additive = True
    sides: ClassVar[tuple[str, str]]  # the widths for a measurement below and above the model

    def _widths(self, settings: Mapping[str, Any]) -> tuple[Any, Any]:
        return settings[self.sides[0]], settings[self.sides[1]]

    def spread(self, model: Any, **settings: Any) -> Any:
        return np.minimum(*self._widths(settings))

    def log_density(self, y: Any, model: Any, **settings: Any) -> Any:
        below, above = self._widths(settings)
        return np.log(_HEIGHT / (below + above)) - 0.5 * _distance(y - model, below, above) ** 2

    def total(self, y: Any, model: Any, **settings: Any) -> Any:
        below, above = self._widths(settings)
        z = _distance(y - model, below, above)
        return summed(np.log(_HEIGHT / (below + above)), z.shape[-1]) - 0.5 * np.vecdot(z, z)

    def log_cdf(self, y: Any, model: Any, **settings: Any) -> Any:
        return _log_cdf(y - model, *self._widths(settings))

    def log_sf(self, y: Any, model: Any, **settings: Any) -> Any:
        return _log_cdf(model - y, *self._widths(settings)[::-1])

    def simulate(self, rng: np.random.Generator, model: Any, **settings: Any) -> Any:
        below, above = self._widths(settings)
        is_below = rng.random(np.shape(model)) < below / (below + above)
        return model + np.where(is_below, -below, above) * abs(rng.standard_normal(is_below.shape))

    def slopes(self, y: Any, model: Any, fitted: Collection[str], **settings: Any) -> Slopes:
        below, above = self._widths(settings)
        is_below = y < model
        weight = 1 / np.where(is_below, below, above)
        z = (y - model) * weight
        slopes = {MODEL: Slope(z * weight, weight)}
        for name in fitted:
            own = weight * (is_below if name == self.sides[0] else ~is_below)
            # Widening one side does much the same as moving the model toward it. These two
            # parts add up to about the Fisher information.
            slopes[name] = Slope(
                z * z * own - 1 / (below + above),
                2 * _HEIGHT * np.sign(z) * own,
                np.sqrt(0.4 / (settings[name] * (below + above))),
            )
        return slopes


class SplitNormal(_TwoSided):
    """A measurement has its mode at the model, width ``below`` under it and ``above`` over it."""

    kinds = {"below": ERROR_BAR, "above": ERROR_BAR}
    sides = "below", "above"

    def __init__(self, below: Any, above: Any) -> None:
        super().__init__(below=below, above=above)


class Asymmetric(_TwoSided):
    """Published bars, ``value +plus -minus``: a model above the point is judged by ``plus``."""

    kinds = {"minus": ERROR_BAR, "plus": ERROR_BAR}
    sides = "plus", "minus"

    def __init__(self, minus: Any, plus: Any) -> None:
        super().__init__(minus=minus, plus=plus)


def _distance(offset: Any, below: Any, above: Any) -> Any:
    """How many widths from the mode. A maximum is several times quicker than a choice."""
    return np.maximum(offset * (1 / above), offset * (-1 / below))


def _log_cdf(offset: Any, below: Any, above: Any) -> Any:
    is_below = offset < 0
    share = 2 * np.where(is_below, below, above) / (below + above)
    beyond = np.log(share) + log_normal_cdf(-_distance(offset, below, above))
    return np.where(is_below, beyond, np.log1p(-np.exp(beyond)))
