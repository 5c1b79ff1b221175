"""How often default confidence intervals hold the truth: ``python -m validation.coverage``."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

import credfit as cf
from validation.ranks import FALSE_ALARM, LEVELS

X = np.linspace(0, 10, 12)


def constant(x, flux):
    return flux


def line(x, m, b):
    return m * x + b


def decay(x, height, time):
    return height * np.exp(-x / time)


@dataclass(frozen=True)
class Case:
    """``measure(rng, curve)`` makes a Dataset with NumPy alone, not with credfit's simulators."""

    model: Callable
    x: np.ndarray
    truth: dict
    measure: Callable
    bounds: dict = field(default_factory=dict)
    name: str | None = None  # of the parameter to judge, if not the first
    noise_truth: dict = field(default_factory=dict)
    at_least: bool = False


def skewed(rng, curve):
    widths = np.where(rng.random(3) < 0.3 / 15.3, -0.3, 15)
    y = curve + widths * np.abs(rng.standard_normal(3))
    return cf.Dataset(X[:3], y, cf.noise.SplitNormal(0.3, 15))


def gaussian(sd, errors):
    return lambda rng, curve: cf.Dataset(X[: len(curve)], rng.normal(curve, sd), errors)


def counts(background):
    noise = cf.noise.Poisson(background)
    return lambda rng, curve: cf.Dataset(X[: len(curve)], rng.poisson(curve + background), noise)


def heavy_tailed(rng, curve):
    return cf.Dataset(X, curve + rng.standard_t(3, len(X)), cf.noise.StudentT(1, 3))


def uncertain_x(rng, curve):
    return cf.Dataset(rng.normal(X, 0.7), rng.normal(curve, 1), 1, x_errors=0.7)


def censored(rng, curve):
    y = rng.normal(curve, 1)
    return cf.Dataset(X, np.maximum(y, 3), 1, upper_limits=y < 3)


LINE, POSITIVE = {"m": 2, "b": 1}, {"flux": (0, None)}
JITTER = gaussian(np.hypot(1, 0.7), cf.noise.Gaussian(1, scatter="jitter"))
CASES = {
    "line": Case(line, X, LINE, gaussian(1, 1)),
    "five-points-no-errors": Case(line, X[:5], LINE, gaussian(1, None)),
    "skewed-detector": Case(constant, X[:3], {"flux": 45}, skewed),
    "few-counts": Case(constant, X[:4], {"flux": 0.6}, counts(0.5), POSITIVE, at_least=True),
    "near-a-bound": Case(constant, X[:3], {"flux": 0.3}, gaussian(1, 1), POSITIVE),
    "noisy-decay": Case(
        decay, X, {"height": 5, "time": 3}, gaussian(1, 1), {"time": (0.1, 100)}, "time"
    ),
    "heavy-tails": Case(line, X, LINE, heavy_tailed),
    "fitted-scatter": Case(line, X, LINE, JITTER, name="jitter", noise_truth={"jitter": 0.7}),
    "limits": Case(line, X, {"m": 1, "b": 0}, censored),
    "x-errors": Case(line, X, LINE, uncertain_x),
}


def coverage(case, sets, level, seed=0, **options):
    """The share of ``sets`` simulated experiments whose interval holds the truth."""
    name = case.name or next(iter(case.truth))
    truth, rng, held = (case.truth | case.noise_truth)[name], np.random.default_rng(seed), 0
    curve = case.model(case.x, **case.truth) + np.zeros(len(case.x))
    for run in range(sets):
        estimate = cf.maximum_likelihood(
            case.model, case.measure(rng, curve), start=case.truth, bounds=case.bounds, seed=run
        )
        low, high = estimate.interval(name, level, **options)
        held += low <= truth <= high
    return held / sets


def allowed(case, sets, level):
    """The coverages that binomial scatter can explain, in any row of the whole table."""
    low, high = stats.binom.interval(1 - FALSE_ALARM / (len(CASES) * len(LEVELS)), sets, level)
    return low / sets, 1.0 if case.at_least else high / sets


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)} (default: all)")
    parser.add_argument("--sets", type=int, default=1000)
    parser.add_argument("--levels", type=float, nargs="+", default=LEVELS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--simulations", type=int, help="at a time (default: the interval's own)")
    given = parser.parse_args()
    if unknown := set(given.cases) - CASES.keys():
        parser.error(f"no case {min(unknown)!r}")
    missed = False
    for name in given.cases or CASES:
        for level in given.levels:
            options = {"seed": given.seed, "method": given.method, "n": given.simulations}
            found = coverage(CASES[name], given.sets, level, **options)
            low, high = allowed(CASES[name], given.sets, level)
            missed |= (is_off := not low <= found <= high)
            verdict = f"allowed {low:.3f} to {high:.3f}{'  MISSED' * is_off}"
            print(f"{name:22} at {level:.2f}: {found:.3f}, {verdict}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
