"""Simulation-based calibration: ``python -m validation.calibration [NAME ...] [--runs N]``.

Draw the parameters from their priors, simulate data, fit, and see what share of the posterior
lies below each truth. Those ranks are uniform only if the likelihood and the sampler are right.
The simulators here share no code with credfit's.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import stats

import credfit as cf
from credfit import noise

LEVEL = 1e-3  # the chance that a right case fails, over all its tests
POINTS = 24
X = np.linspace(0.5, 5, POINTS)
SD = np.linspace(0.3, 0.6, POINTS)
GROUPS = np.arange(POINTS) % 2
COVARIANCE = np.outer(SD, SD) * 0.7 ** np.abs(np.subtract.outer(range(POINTS), range(POINTS)))
X_SD = 0.35
POPULATION = {"x_mean": (2.5, 3.5), "x_sd": (0.6, 1.3)}


def decay(x, height, scale):
    return height * np.exp(-x / scale)


def line(x, height, scale):
    return height - scale * x


@dataclass(frozen=True)
class Case:
    """``measure(rng, model, truth)`` makes a Dataset; the model has its true parameters bound."""

    measure: Callable
    ranges: dict = field(default_factory=dict)  # beside the model's
    model: Callable = decay


def at_x(errors, simulate, ranges=None, **options):
    def measure(rng, model, truth):
        return cf.Dataset(X, simulate(rng, model(X), truth), errors, **options)

    return Case(measure, ranges or {})


def two_sided(rng, curve, below, above):
    sizes = np.abs(rng.standard_normal(POINTS))
    return curve + np.where(rng.random(POINTS) < above / (below + above), above, -below) * sizes


def contaminated(rng, curve, truth):
    bad = rng.random(POINTS) < truth["fraction"]
    return rng.normal(curve, SD) + bad * rng.normal(0, truth["width"], POINTS)


def calibrated(rng, curve, _):
    return rng.normal(curve * rng.normal(1, 0.1, 2)[GROUPS], SD)


def censored(rng, model, _):
    y = rng.normal(model(X), SD)
    upper, lower = y < 3 * SD, y > 6
    y = np.where(upper, 3 * SD, np.minimum(y, 6))
    errors = np.where(upper, np.nan, SD)
    return cf.Dataset(X, y, errors, upper_limits=upper, lower_limits=lower, limit_sigma=3)


def uncertain_x(rng, model, truth):
    true = rng.normal(truth["x_mean"], truth["x_sd"], POINTS)
    first, second = rng.standard_normal((2, POINTS))
    y = model(true) + SD * (0.6 * first + 0.8 * second) + rng.normal(0, truth["s"], POINTS)
    errors = noise.Gaussian(SD, scatter="s")
    return cf.Dataset(true + X_SD * first, y, errors, x_errors=X_SD, xy_correlation=0.6)


def everything(rng, model, truth):
    true = rng.normal(truth["x_mean"], truth["x_sd"], POINTS)
    y = calibrated(rng, model(true), truth)
    options = {"x_errors": X_SD, "upper_limits": y < 2 * SD, "calibration": (0.1, GROUPS)}
    return cf.Dataset(rng.normal(true, X_SD), np.maximum(y, 2 * SD), SD, **options)


CASES = {
    "gaussian": at_x(SD, lambda rng, curve, _: rng.normal(curve, SD)),
    "scatter": at_x(
        noise.Gaussian(SD, scatter="s"),
        lambda rng, curve, truth: rng.normal(curve, np.hypot(SD, truth["s"])),
        {"s": (0, 1)},
    ),
    "covariance": at_x(
        noise.Gaussian(covariance=COVARIANCE),
        lambda rng, curve, _: rng.multivariate_normal(curve, COVARIANCE),
    ),
    "split-normal": at_x(
        noise.SplitNormal(SD / 3, 2 * SD),
        lambda rng, curve, _: two_sided(rng, curve, SD / 3, 2 * SD),
    ),
    "asymmetric": at_x(
        noise.Asymmetric(SD / 2, 2 * SD),
        lambda rng, curve, _: two_sided(rng, curve, 2 * SD, SD / 2),
    ),
    "student": at_x(
        noise.StudentT(SD, "dof"),
        lambda rng, curve, truth: curve + SD * rng.standard_t(truth["dof"], POINTS),
        {"dof": (1, 10)},
    ),
    "outliers": at_x(
        noise.Outliers(SD, "fraction", "width"),
        contaminated,
        {"fraction": (0, 0.4), "width": (2, 10)},
    ),
    "log-normal": at_x(
        noise.LogNormal("s"),
        lambda rng, curve, truth: rng.lognormal(np.log(curve), truth["s"]),
        {"s": (0.05, 0.8)},
    ),
    "poisson": at_x(
        noise.Poisson("background", exposure=0.3),
        lambda rng, curve, truth: rng.poisson(0.3 * curve + truth["background"]),
        {"background": (0, 0.5)},
    ),
    "limits": Case(censored),
    "calibration": at_x(SD, calibrated, calibration=(0.1, GROUPS)),
    "x-errors-line": Case(uncertain_x, {"s": (0, 1)} | POPULATION, line),
    "x-errors-curve": Case(uncertain_x, {"s": (0, 1)} | POPULATION),
    "together": Case(everything, POPULATION),
}


def ranks(case, runs, seed=0):
    """The ranks (runs that converged, parameters), and how many runs were refused."""
    ranges = {"height": (2, 10), "scale": (1, 4)} | case.ranges
    found = []
    for run in range(runs):
        rng = np.random.default_rng([seed, run])
        truth = {name: rng.uniform(*ends) for name, ends in ranges.items()}
        curve = partial(case.model, height=truth["height"], scale=truth["scale"])
        data = case.measure(rng, curve, truth)
        try:
            post = cf.fit(
                case.model, data, priors=ranges, ess=400, seed=rng, progress=False, workers=1
            )
        except cf.NotConverged:
            continue
        found.append([np.mean(post[name] < value) for name, value in truth.items()])
    return np.array(found), runs - len(found)


def p_value(found):
    """That the ranks are uniform, by a test of their place and one of their spread."""
    tests = [stats.kstest(column, "uniform").pvalue for column in (*found.T, *abs(2 * found.T - 1))]
    return min(1.0, min(tests) * len(tests))


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m validation.calibration", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(CASES)} (default: all)")
    parser.add_argument("--runs", type=int, default=500, help="simulated data sets for each")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args(argv)
    if unknown := set(given.names) - CASES.keys():
        parser.error(f"no case {min(unknown)!r}")
    if given.runs < 10:
        parser.error("--runs must be at least 10")
    print("| Case | Refused | Within 68 % | Within 95 % | p of uniform ranks |")
    print("|---|---|---|---|---|")
    failed = False
    for name in given.names or CASES:
        found, refused = ranks(CASES[name], given.runs, given.seed)
        within = (f"{100 * np.mean(abs(2 * found - 1) < level):.1f} %" for level in (0.68, 0.95))
        p = p_value(found)
        failed |= p < LEVEL or refused > 0.01 * given.runs
        print(
            f"| {name} | {refused} of {given.runs} | {' | '.join(within)} | {p:.2g} |", flush=True
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
