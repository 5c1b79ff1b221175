"""Priors that tie several parameters together."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.matrices import cholesky_factor, lower_inverse
from credfit.priors.base import Relation
from credfit.priors.standard import Normal
from credfit.units import in_unit, unit_of, with_unit


class JointNormal(Relation):
    """A multivariate Gaussian: ``priors={("a", "b"): JointNormal(mean, covariance)}``.

    If the means have units, ``covariance`` is in those.
    """

    def __init__(self, mean: Any, covariance: Any) -> None:
        try:
            self._units = [unit_of(part) for part in mean]
            self.mean = np.array([getattr(part, "value", part) for part in mean], dtype=float)
            if unit_of(covariance) is not None:
                if len(set(self._units)) > 1:
                    raise ValueError("with means in several units, the covariance takes none")
                squared = None if self._units[0] is None else self._units[0] ** 2
                covariance = in_unit(covariance, squared, "the covariance")
            self.covariance = np.array(covariance, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"JointNormal needs a vector and a matrix: {error}") from None
        if self.covariance.shape != self.mean.shape * 2 or not np.isfinite(self.mean).all():
            raise InputError(
                "JointNormal needs n finite means and an n by n covariance, not shapes "
                f"{self.mean.shape} and {self.covariance.shape}"
            )
        self._factor = cholesky_factor(self.covariance, "JointNormal's covariance")
        self.whitener = lower_inverse(self._factor)
        log_volume = np.log(self._factor.diagonal()).sum()
        self._log_height = -log_volume - 0.5 * len(self.mean) * math.log(math.tau)

    def marginals(self) -> list[Normal]:
        sd = np.sqrt(self.covariance.diagonal())
        return [
            Normal(with_unit(centre, unit), with_unit(width, unit))
            for centre, width, unit in zip(self.mean, sd, self._units, strict=True)
        ]

    def log_density(self, values: Floats) -> Floats:
        """For values of shape (..., parameters, count)."""
        z = self.whitener @ (values - self.mean[:, None])
        result: Floats = self._log_height - 0.5 * (z * z).sum(axis=-2)
        return result

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        values: Floats = self._factor @ rng.standard_normal((len(self.mean), count))
        values += self.mean[:, None]
        return values


class Ordered(Relation):
    """Parameters that increase in the order named: ``priors={("c1", "c2"): Ordered((0, 10))}``.

    All have the given ``prior``. Without one, each has its own entry in ``priors``.
    """

    def __init__(self, prior: Any = None) -> None:
        self.prior = prior


class Constraint(Relation):
    """The prior is zero wherever ``condition``, a function of the parameters it names, is false.

    Enter it under any label: ``priors={"stable": Constraint(lambda a, b: a + b < 1)}``.
    """

    def __init__(self, condition: Callable[..., Any]) -> None:
        if not callable(condition):
            raise InputError("Constraint takes a function, as in lambda a, b: a + b < 1")
        self.condition = condition
