"""Errors in x, and the distribution of the true x that goes with them."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.priors import LogNormal, Normal, Prior
from credfit.units import with_unit

if TYPE_CHECKING:
    from credfit.problem.dataset import Dataset

_MOST_COMPONENTS = 4


class XErrors:
    """``x``, ``sd`` and ``correlation`` at the points in use, and default priors.

    The true x are drawn from a mixture of Gaussians. ``components`` names each one's mean, its
    deviation, and the log of its weight over the first one's.
    """

    def __init__(self, dataset: "Dataset", sd: Any, correlation: Any, components: int) -> None:
        layout, x = dataset.layout, dataset.x
        if not (isinstance(x, np.ndarray) and x.dtype.kind in "fi" and x.size == layout.size):
            raise InputError("x_errors need one predictor: x must have a number for each y")
        if not (isinstance(components, Integral) and 1 <= components <= _MOST_COMPONENTS):
            raise InputError(f"x_components is 1 to {_MOST_COMPONENTS}, not {components!r}")
        self.unit = dataset.x_units[0]
        self.x = layout.numbers(x, "x")
        layout.refuse(np.isinf(self.x), self.x, "x", "with x_errors it must be finite")
        self.sd = layout.numbers(sd, "x_errors", self.unit)
        if self.sd.ndim > 1 or (layout.leading and np.ndim(correlation) > len(layout.shape)):
            raise InputError("x_errors must be the same for all sources, as x is")
        usable = (self.sd >= 0) & (self.sd < np.inf)
        layout.refuse(~usable, self.sd, "the x error", "it must be finite and not negative")
        if not self.sd.any():
            raise InputError("x_errors are all zero; leave them out")
        self.correlation = None if correlation is None else self._checked(dataset, correlation)
        self.priors: dict[str, Prior] = {}
        self.components = [
            self._component("" if components == 1 else f"_{index + 1}", members, components)
            for index, members in enumerate(self._split(components))
        ]

    def _checked(self, dataset: "Dataset", given: Any) -> Floats:
        if not dataset.noise.takes_scatter or "sd" in dataset.fitted:
            raise InputError(
                "xy_correlation is that of two Gaussian errors of known size, so it cannot be "
                f"combined with {dataset.noise!r}"
            )
        correlation = dataset.layout.numbers(given, "xy_correlation")
        dataset.layout.refuse(
            ~(np.abs(correlation) < 1), correlation, "xy_correlation", "it must be inside -1 to 1"
        )
        return np.where(self.sd > 0, correlation, 0.0)

    def _split(self, components: int) -> list[Floats]:
        if len(self.x) < 3 * components > 3:
            raise InputError(f"{len(self.x)} points are too few for {components} x_components")
        return np.array_split(np.sort(self.x), components)

    def _component(self, suffix: str, members: Floats, count: int) -> tuple[str, str, str | None]:
        spread = float(np.sqrt(self.x.var() + np.mean(self.sd**2)))
        mean, sd = f"x_mean{suffix}", f"x_sd{suffix}"
        weight = f"x_log_weight{suffix}" if self.priors else None
        # Several components each start from their own share of x, which tells them apart.
        reach = 3 * spread if count == 1 else spread / count
        self.priors[mean] = Normal(*(with_unit(v, self.unit) for v in (members.mean(), reach)))
        self.priors[sd] = LogNormal(
            with_unit(spread / count, self.unit), 1.0 if count == 1 else 0.7
        )
        if weight:
            self.priors[weight] = Normal(0.0, 1.0)
        return mean, sd, weight
