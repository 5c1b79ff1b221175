"""Each noise's simulator and likelihood, written from the manual with none of credfit's code.

``sd`` is each point's error bar, and ``values`` holds the parameters by name. Points are on the
last axis. ``precision`` is the typical signal over the typical error bar.
"""

import numpy as np
from scipy import linalg, special

from credfit import noise
from validation.calibration.priors import BOUNDED, POSITIVE, SCALE, Range
from validation.problem import log_normal


class Gaussian:
    needs_positive = False

    def __init__(self, rng, sd, precision):
        self.typical, self.precision = float(np.median(sd)), precision

    def ranges(self):
        """Of the fitted settings."""
        return {}

    def given(self, sd):
        return sd

    def width(self, sd, values):
        return sd

    def simulate(self, rng, curve, sd, values):
        return rng.normal(curve, self.width(sd, values))

    def log_density(self, y, curve, sd, values):
        """Terms whose sum is ln L."""
        return log_normal(y, curve, self.width(sd, values))

    def log_tail(self, side, y, curve, sd, values):
        """That a measurement is at most y if ``side`` is 1, or at least y if it is -1."""
        return special.log_ndtr(side * (y - curve) / self.width(sd, values))


class Scatter(Gaussian):
    def ranges(self):
        return {"jitter": Range(0, 3 * self.typical)}

    def given(self, sd):
        return noise.Gaussian(sd, scatter="jitter")

    def width(self, sd, values):
        return np.sqrt(sd**2 + values["jitter"] ** 2)


class NoErrors(Gaussian):
    def ranges(self):
        return {"scatter": Range(self.typical / 5, 5 * self.typical, POSITIVE)}

    def given(self, sd):
        return None

    def width(self, sd, values):
        return values["scatter"]


class Covariance(Gaussian):
    def __init__(self, rng, sd, precision):
        lags = np.abs(np.subtract.outer(range(sd.size), range(sd.size)))
        self.matrix = np.outer(sd, sd) * rng.uniform(-0.5, 0.95) ** lags
        self.typical = float(np.median(sd))
        self.variances, self.axes = linalg.eigh(self.matrix)

    def given(self, sd):
        return noise.Gaussian(covariance=self.matrix)

    def simulate(self, rng, curve, sd, values):
        return curve + self.axes @ rng.normal(0, self.width(np.sqrt(self.variances), values))

    def log_density(self, y, curve, sd, values):
        return log_normal((y - curve) @ self.axes, 0, self.width(np.sqrt(self.variances), values))


class CovarianceAndScatter(Covariance, Scatter):
    def given(self, sd):
        return noise.Gaussian(covariance=self.matrix, scatter="jitter")


class SplitNormal(Gaussian):
    def __init__(self, rng, sd, precision):
        self.skew = 3 ** rng.uniform(-1, 1)

    def sides(self, sd):
        return sd / self.skew, sd * self.skew

    def given(self, sd):
        return noise.SplitNormal(*self.sides(sd))

    def simulate(self, rng, curve, sd, values):
        below, above = self.sides(sd)
        widths = np.where(rng.random(sd.size) < above / (below + above), above, -below)
        return curve + widths * np.abs(rng.standard_normal(sd.size))

    def log_density(self, y, curve, sd, values):
        below, above = self.sides(sd)
        distance = (y - curve) / np.where(y < curve, below, above)
        return log_normal(distance, 0, 1) + np.log(2 / (below + above))

    def log_tail(self, side, y, curve, sd, values):
        (near, far), gap = self.sides(sd)[::side], side * (y - curve)
        short = np.log(2 * near / (near + far)) + special.log_ndtr(gap / near)
        past = np.log1p(-2 * far / (near + far) * special.ndtr(-np.abs(gap) / far))
        return np.where(gap < 0, short, past)


class Asymmetric(SplitNormal):
    def given(self, sd):
        below, above = self.sides(sd)
        return noise.Asymmetric(minus=above, plus=below)


class Student(Gaussian):
    def __init__(self, rng, sd, precision):
        self.dof = "dof" if rng.random() < 0.5 else rng.uniform(1, 6)

    def ranges(self):
        return {"dof": Range(1, 10, SCALE)} if self.dof == "dof" else {}

    def given(self, sd):
        return noise.StudentT(sd, self.dof)

    def simulate(self, rng, curve, sd, values):
        return curve + sd * rng.standard_t(values.get("dof", self.dof), sd.size)

    def log_density(self, y, curve, sd, values):
        dof = values.get("dof", self.dof)
        height = special.gammaln((dof + 1) / 2) - special.gammaln(dof / 2) - np.log(np.pi * dof) / 2
        return height - np.log(sd) - (dof + 1) / 2 * np.log1p(((y - curve) / sd) ** 2 / dof)

    def log_tail(self, side, y, curve, sd, values):
        return np.log(special.stdtr(values.get("dof", self.dof), side * (y - curve) / sd))


class Outliers(Gaussian):
    def ranges(self):
        width = Range(3 * self.typical, 100 * self.typical, SCALE)
        return {"bad_share": Range(0, 0.4, BOUNDED), "bad_width": width}

    def given(self, sd):
        return noise.Outliers(sd, "bad_share", "bad_width")

    def simulate(self, rng, curve, sd, values):
        bad = rng.random(sd.size) < values["bad_share"]
        return rng.normal(curve, sd) + bad * rng.normal(0, values["bad_width"], sd.size)

    def _mixed(self, log_term, sd, values):
        share, wide = values["bad_share"], np.sqrt(sd**2 + values["bad_width"] ** 2)
        return np.logaddexp(np.log1p(-share) + log_term(sd), np.log(share) + log_term(wide))

    def log_density(self, y, curve, sd, values):
        return self._mixed(lambda width: log_normal(y, curve, width), sd, values)

    def log_tail(self, side, y, curve, sd, values):
        return self._mixed(lambda width: special.log_ndtr(side * (y - curve) / width), sd, values)


class LogNormal(Gaussian):
    needs_positive = True

    def ranges(self):
        typical = min(1 / self.precision, 0.7)
        return {"sd_of_log": Range(typical / 3, 2 * typical, SCALE)}

    def given(self, sd):
        return noise.LogNormal("sd_of_log")

    def simulate(self, rng, curve, sd, values):
        return rng.lognormal(np.log(curve), values["sd_of_log"])

    def log_density(self, y, curve, sd, values):
        return log_normal(np.log(y), np.log(curve), values["sd_of_log"]) - np.log(y)

    def log_tail(self, side, y, curve, sd, values):
        return special.log_ndtr(side * np.log(y / curve) / values["sd_of_log"])


class Poisson(Gaussian):
    needs_positive = True

    def __init__(self, rng, sd, precision):
        self.precision, self.fits_background = precision, rng.random() < 0.5

    def ranges(self):
        return {"background": Range(0, self.precision**2 / 2)} if self.fits_background else {}

    def given(self, sd):
        return noise.Poisson("background" if self.fits_background else 0, self.precision / sd)

    def _expected(self, curve, sd, values):
        return self.precision / sd * curve + values.get("background", 0)

    def simulate(self, rng, curve, sd, values):
        return rng.poisson(self._expected(curve, sd, values)).astype(float)

    def log_density(self, y, curve, sd, values):
        expected = self._expected(curve, sd, values)
        return special.xlogy(y, expected) - expected - special.gammaln(y + 1)

    def log_tail(self, side, y, curve, sd, values):
        expected = self._expected(curve, sd, values)
        return np.log(special.pdtr(y, expected) if side > 0 else special.gammainc(y, expected))
