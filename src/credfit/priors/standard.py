"""Uniform and normal priors, on a parameter or on its logarithm."""

import math
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics.normal import normal_quantile
from credfit.errors import InputError
from credfit.priors.base import Prior, Tail
from credfit.units import in_one_unit


def _take_unit(prior: Any, count: int) -> None:
    """Leave plain numbers in the first ``count`` fields, and their unit in ``unit``."""
    names = [field.name for field in fields(prior)[:count]]
    unit, numbers = in_one_unit("the prior", *(getattr(prior, name) for name in names))
    if unit is not None:
        vars(prior).update(zip(names, map(float, numbers), strict=True), unit=unit)


@dataclass(frozen=True)
class Uniform(Prior):
    """Constant from ``low`` to ``high``. With an infinite end there is no evidence."""

    low: float
    high: float

    flat = True
    log_concave = True

    def __post_init__(self) -> None:
        _take_unit(self, 2)
        if not self.low < self.high:
            raise InputError(
                f"the range ({self.low}, {self.high}) is empty: low must be below high"
            )

    @property
    def support(self) -> tuple[float, float]:
        return float(self.low), float(self.high)

    @property
    def width(self) -> float:
        low, high = self.bounds
        return high - low

    def log_density(self, coordinate: Floats) -> Floats:
        width = self.width
        return np.full_like(coordinate, -math.log(width) if width < math.inf else 0.0)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.uniform(*self.bounds, count)

    def between(self, low: float, high: float) -> Prior:
        return type(self)(low, high)


class Periodic(Uniform):
    """Uniform on a circle, on which ``high`` is ``low`` again: a phase or an angle."""

    periodic = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if math.isinf(self.width):
            raise InputError(f"Periodic needs a finite range, not ({self.low}, {self.high})")


class LogUniform(Uniform):
    """Equal probability for each decade from ``low`` to ``high``."""

    logarithmic = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low < 0:
            raise InputError(f"LogUniform needs a positive range, not ({self.low}, {self.high})")


class _Gaussian(Prior):
    """Normal in the coordinate."""

    log_concave = True

    def __init__(self, centre: float, sd: float) -> None:
        if not (math.isfinite(centre) and 0 < sd < math.inf):
            raise InputError(f"{self!r} needs a finite centre and a positive, finite width")
        self._centre, self._sd = float(centre), float(sd)

    @property
    def width(self) -> float:
        return 4 * self._sd

    def log_density(self, coordinate: Floats) -> Floats:
        distance = (coordinate - self._centre) / self._sd
        return -0.5 * distance**2 - math.log(self._sd * math.sqrt(math.tau))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.normal(self._centre, self._sd, count)

    def tails(self) -> tuple[Tail, Tail]:
        lower, upper = (
            Tail(partial(self._share, scale), partial(self._quantile, scale))
            for scale in (self._sd, -self._sd)
        )
        return lower, upper

    def _share(self, scale: float, edge: float) -> float:
        return math.erfc((self._centre - edge) / (scale * math.sqrt(2))) / 2

    def _quantile(self, scale: float, share: Floats) -> Floats:
        return self._centre + scale * normal_quantile(share)

    def slope(self, coordinate: Floats) -> tuple[Floats, Floats]:
        curvature = np.full_like(coordinate, self._sd**-2)
        return (self._centre - coordinate) * curvature, curvature


@dataclass(unsafe_hash=True)
class Normal(_Gaussian):
    """A Gaussian with the given mean and standard deviation."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        _take_unit(self, 2)
        super().__init__(self.mean, self.sd)

    @property
    def support(self) -> tuple[float, float]:
        return -math.inf, math.inf


@dataclass(unsafe_hash=True)
class LogNormal(_Gaussian):
    """A positive parameter whose natural logarithm is Gaussian."""

    median: float
    sd_of_log: float

    logarithmic = True

    def __post_init__(self) -> None:
        _take_unit(self, 1)
        if not self.median > 0:
            raise InputError(f"LogNormal needs a positive median, not {self.median}")
        super().__init__(math.log(self.median), self.sd_of_log)

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf
