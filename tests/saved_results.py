"""The results in tests/saved/, which earlier versions wrote and every later one must read.

Run this file once for each new format. Never write over the files of an old one.
"""

from pathlib import Path

import astropy.units as u
import numpy as np
from scipy import stats

import credfit as cf
from credfit.files.saved.archive import FORMAT

FOLDER = Path(__file__).parent / "saved"
X = np.linspace(-1, 1, 8)
# No generator promises the same numbers for ever, so a sine stands in for the noise.
Y = np.linspace(1, 3, 6)[:, None] * X + 1 + 0.4 * np.sin(np.arange(48.0) ** 2).reshape(6, 8)
SD = 0.3
RANGES = {"m": (-20, 20), "b": (-20, 20)}


def line(x, m, b):
    return m * x + b


def log_likelihood(m, b, extra):
    return -0.5 * (np.sum(((Y[0] - line(X, m, b)) / SD) ** 2) + np.sum(extra**2))


def write(folder):
    folder.mkdir(parents=True)
    options = {"ess": 400, "seed": 1, "progress": False}
    in_units = {"m": (-20, 20) * u.Jy / u.s, "b": cf.priors.Normal(0 * u.Jy, 100 * u.Jy)}
    own = {"m": stats.t(3, scale=100), "b": (-20, 20), "extra": cf.priors.Vector((-9, 9), 2)}
    results = {
        "posterior": cf.fit(line, X * u.s, Y[0] * u.Jy, SD, priors=in_units, **options),
        "sample": cf.sample(log_likelihood, own, **options).derive(sum=lambda m, b: m + b),
        "estimate": cf.maximum_likelihood(line, X, Y[0], SD),
        "catalogue": cf.fit_many(line, X, Y, SD, priors=RANGES, store=folder / "store", **options),
        "population": cf.fit_population(line, X, Y, SD, priors=RANGES, population=["m"], **options),
    }
    for name, result in results.items():
        result.save(folder / f"{name}.nc")


if __name__ == "__main__":
    write(FOLDER / f"format-{FORMAT}")
