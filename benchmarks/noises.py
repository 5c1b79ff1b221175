"""Each noise three ways: as credfit is told it, as it makes data, and by hand for the peers.

A log likelihood takes the array library, sums over the last axis and drops its constants. A fitted
setting comes last among a problem's parameters, as a number or a column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import credfit as cf


def squares(z, xp=np):
    return np.vecdot(z, z) if xp is np else (z * z).sum(axis=-1)


@dataclass(frozen=True)
class Gaussian:
    sd: np.ndarray
    fitted = 0

    @property
    def errors(self):
        return self.sd

    @cached_property
    def weights(self):
        return 1 / self.sd.ravel()

    def simulate(self, rng, curve):
        return curve + self.sd * rng.standard_normal(curve.shape)

    def log_likelihood(self, xp, y, curve):
        residuals = curve - y
        residuals *= self.weights
        return -0.5 * squares(residuals, xp)


@dataclass(frozen=True)
class Jitter:
    sd: np.ndarray
    fitted = 1

    @property
    def errors(self):
        return cf.noise.Gaussian(self.sd, scatter="jitter")

    def simulate(self, rng, curve, jitter):
        return rng.normal(curve, np.hypot(self.sd, jitter))

    def log_likelihood(self, xp, y, curve, jitter):
        variance = self.sd**2 + jitter**2
        return -0.5 * ((curve - y) ** 2 / variance + xp.log(variance)).sum(axis=-1)


class UnknownScatter:
    errors = None
    fitted = 1

    def simulate(self, rng, curve, scatter):
        return rng.normal(curve, scatter)

    def log_likelihood(self, xp, y, curve, scatter):
        scatter = xp.squeeze(scatter)
        return -0.5 * squares(curve - y, xp) / scatter**2 - y.size * xp.log(scatter)


@dataclass(frozen=True)
class StudentT:
    scale: float
    dof: float
    fitted = 0

    @property
    def errors(self):
        return cf.noise.StudentT(self.scale, self.dof)

    def simulate(self, rng, curve):
        return curve + self.scale * rng.standard_t(self.dof, curve.shape)

    def log_likelihood(self, xp, y, curve):
        terms = xp.log((curve - y) ** 2 + self.dof * self.scale**2)
        return -0.5 * (self.dof + 1) * terms.sum(axis=-1)


@dataclass(frozen=True)
class LogNormal:
    sd_of_log: float
    fitted = 0

    @property
    def errors(self):
        return cf.noise.LogNormal(self.sd_of_log)

    def simulate(self, rng, curve):
        return rng.lognormal(np.log(curve), self.sd_of_log)

    def log_likelihood(self, xp, y, curve):
        return squares(xp.log(curve / y), xp) * (-0.5 / self.sd_of_log**2)


class Poisson:
    fitted = 0

    @property
    def errors(self):
        return cf.noise.Poisson()

    def simulate(self, rng, curve):
        return rng.poisson(curve).astype(float)

    def log_likelihood(self, xp, y, curve):
        return xp.log(curve) @ y - curve.sum(axis=-1)
