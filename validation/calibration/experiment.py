"""A model measured with a noise, and perhaps limits, a calibration and errors in x."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import credfit as cf
from validation.calibration import noises
from validation.calibration.models import Family
from validation.problem import log_normal

GROUPS = "a", "b"  # of the calibration; points alternate between them
X_NODES = np.linspace(-6, 6, 49)[:, None]  # in x errors
STEEPEST = 3  # slope x (x error) / (y error); those nodes are good to twice that
CHUNK = 30_000  # values at a time, which stay in the cache


@dataclass(frozen=True)
class Experiment:
    """Nothing here but ``x`` and ``y`` may depend on the truth, or it would tell of the truth."""

    family: Family
    noise: noises.Gaussian
    x: np.ndarray
    sd: np.ndarray
    y: np.ndarray | None = None
    floor: np.ndarray | float = -np.inf  # a measurement at or beyond these is reported as a limit
    ceiling: np.ndarray | float = np.inf
    limit_sigma: float | None = None  # if the floor is stated in place of the error
    calibration: float = 0.0
    x_error: float = 0.0
    xy_correlation: float = 0.0

    @cached_property
    def groups(self):
        return np.arange(self.x.size) % len(GROUPS)

    @property
    def factor_names(self):
        """Of the calibration factors, where they are parameters and not integrated out."""
        plain = type(self.noise) in (noises.Gaussian, noises.Scatter, noises.NoErrors)
        is_exact = plain and not self.x_error and (self.y is None or not self.has_limits)
        return [f"calibration_{group}" for group in GROUPS if self.calibration and not is_exact]

    @cached_property
    def limits(self):
        """Masks of the upper and the lower limits."""
        return self.y <= self.floor, self.y >= self.ceiling

    @property
    def has_limits(self):
        return bool(np.any(self.limits))

    def curve(self, x, values):
        return self.family.model(x, *(values[name] for name in self.family.ranges))

    def measured(self, rng, truth):
        """With simulated data. ``truth`` has the calibration factors, if there are any."""
        true_x, x, shift = self.x, self.x, 0.0
        if self.x_error:
            true_x = rng.normal(truth["x_mean"], truth["x_sd"], self.x.size)
            x = rng.normal(true_x, self.x_error)
            shift = self.xy_correlation * self.sd * (x - true_x) / self.x_error
        curve = self.curve(true_x, truth) * (self._factors(truth) if self.calibration else 1)
        y = self.noise.simulate(rng, curve + shift, self._sd_given_x, truth)
        return replace(self, x=x, y=np.clip(y, self.floor, self.ceiling))

    def dataset(self):
        (upper, lower), sd, options = self.limits, self.sd, {}
        if self.has_limits:
            options |= {"upper_limits": upper, "lower_limits": lower}
        if self.limit_sigma and upper.any():
            sd, options["limit_sigma"] = np.where(upper, np.nan, sd), self.limit_sigma
        if self.calibration:
            options["calibration"] = self.calibration, np.array(GROUPS)[self.groups]
        if self.x_error:
            options |= {"x_errors": self.x_error, "xy_correlation": self.xy_correlation or None}
        return cf.Dataset(self.x, self.y, self.noise.given(sd), **options)

    @np.errstate(all="ignore")
    def log_likelihood(self, values):
        """For a dict of equally long arrays."""
        count = len(next(iter(values.values())))
        step = 1 + CHUNK // (self.x.size * (X_NODES.size if self.x_error else 1))
        chunks = (
            {name: value[first : first + step, None] for name, value in values.items()}
            for first in range(0, count, step)
        )
        terms = self._over_true_x if self.x_error else self._at_known_x
        total = np.concatenate([terms(chunk).sum(axis=-1) for chunk in chunks])
        return np.where(np.isnan(total), -np.inf, total)

    @property
    def _sd_given_x(self):
        return self.sd * np.sqrt(1 - self.xy_correlation**2)

    def _factors(self, values):
        first, second = (values[f"calibration_{group}"] for group in GROUPS)
        return np.where(self.groups, second, first)

    def _terms(self, curve, values, shift=0.0):
        if self.factor_names:
            curve = curve * self._factors(values)
        curve, sd = curve + shift, self._sd_given_x
        terms = self.noise.log_density(self.y, curve, sd, values)
        for side, at in zip((1, -1), self.limits, strict=True):
            if at.any():
                terms[..., at] = self.noise.log_tail(
                    side, self.y[at], curve[..., at], sd[at], values
                )
        return terms

    def _at_known_x(self, values):
        curve = self.curve(self.x, values)
        if not self.calibration or self.factor_names:
            return self._terms(curve, values)
        # The integrand is normal in each factor, so Laplace's formula is exact.
        members = np.equal.outer(self.groups, range(len(GROUPS))).astype(float)
        weighted = curve / self.noise.width(self.sd, values) ** 2
        precision = (weighted * curve) @ members + self.calibration**-2
        excess = (weighted * (self.y - curve)) @ members / precision
        of_factors = log_normal(excess, 0, self.calibration) + np.log(2 * np.pi / precision) / 2
        return np.hstack([self._terms(curve * (1 + excess[:, self.groups]), values), of_factors])

    def _over_true_x(self, values):
        values = {name: value[..., None] for name, value in values.items()}
        true_x = self.x + self.x_error * X_NODES
        shift = -self.xy_correlation * self.sd * X_NODES
        terms = self._terms(self.curve(true_x, values), values, shift)
        terms += log_normal(true_x, values["x_mean"], values["x_sd"])
        terms += log_normal(X_NODES, 0, 1) + np.log(X_NODES[1] - X_NODES[0])
        highest = terms.max(axis=1)
        return highest + np.log(np.exp(terms - highest[:, None]).sum(axis=1))
