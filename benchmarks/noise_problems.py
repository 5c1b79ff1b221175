"""Fits with real error bars and priors, each beside the same log density written by hand.

A hand-written likelihood takes parameters as (rows, 1) columns and returns (rows,). It drops
its constants, and whatever does not depend on the parameters is worked out beforehand.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import special

import credfit as cf
from benchmarks import fit_problems
from benchmarks.noises import squares
from credfit import noise

LEVEL = 10  # under the models, so that they are positive


@dataclass(frozen=True)
class NoiseProblem:
    """Stands in for a ``FitProblem``.

    ``parameters`` maps each name to (truth, low, high); ``priors`` replaces ranges in it.
    """

    model: Callable
    data: dict  # the arguments of cf.Dataset
    parameters: dict
    by_hand: Callable
    priors: dict = field(default_factory=dict)
    call: Callable | None = None  # instead of cf.fit
    plain_errors: np.ndarray | None = None  # Gaussian ones that suit the same data
    batches = True

    @property
    def y(self):
        return self.data["y"]

    @property
    def truth(self):
        return {name: truth for name, (truth, _, _) in self.parameters.items()}

    @property
    def box(self):
        return np.transpose(list(self.ranges.values()))

    def coordinates(self, values, names=None):
        return np.asarray(values, dtype=float)

    @property
    def ranges(self):
        return {name: (low, high) for name, (_, low, high) in self.parameters.items()}

    def fit(self, **options):
        joined = {name for key in self.priors if isinstance(key, tuple) for name in key}
        priors = {n: ends for n, ends in self.ranges.items() if n not in joined} | self.priors
        if self.call:
            return self.call(priors=priors, **options)
        return cf.fit(self.model, cf.Dataset(**self.data), priors=priors, **options)

    def fit_plainly(self, **options):
        _, *names = inspect.signature(self.model).parameters
        priors = {name: self.ranges[name] for name in names}
        return cf.fit(
            self.model, self.data["x"], self.y, self.plain_errors, priors=priors, **options
        )

    def log_likelihood(self, xp, values):
        return self.by_hand(*values)


def base(shape):
    """A model, x, its true curve, its parameters, and errors that differ from point to point."""
    plain = fit_problems.PROBLEMS[shape]()
    parameters = {name: (plain.truth[name], *ends) for name, ends in plain.ranges.items()}
    parameters["offset"] = tuple(value + LEVEL for value in parameters["offset"])
    curve = plain.model(plain.x, *(truth for truth, _, _ in parameters.values()))
    return plain.model, plain.x, curve, parameters, plain.errors * np.linspace(0.8, 1.2, len(curve))


def independent(kind, shape="peak"):
    model, x, curve, parameters, sd = base(shape)
    weight, variance, count = 1 / sd, sd * sd, len(parameters)

    def mixture(r, fraction, width):
        wide = variance + width * width
        good = (1 - fraction) * weight * np.exp(r * r * (-0.5 / variance))
        return np.log(good + fraction / np.sqrt(wide) * np.exp(r * r * (-0.5 / wide))).sum(axis=1)

    def scattered(r, scatter):
        total = variance + scatter * scatter
        return -0.5 * (r * r / total + np.log(total)).sum(axis=1)

    def split(m):
        return -0.5 * squares((y - m) * np.where(y < m, weight, weight / 2))

    bad = noise.Outliers(sd, 0.1, 8.0)
    errors, simulator, extra, likelihood = {
        "scatter": (
            noise.Gaussian(sd, scatter="scatter"),
            noise.Gaussian(sd, scatter=1.0),
            {"scatter": (1, 0, 10)},
            lambda m, scatter: scattered(y - m, scatter),
        ),
        "split-normal": (noise.SplitNormal(sd, 2 * sd), None, {}, split),
        "asymmetric": (noise.Asymmetric(2 * sd, sd), None, {}, split),
        "student": (
            noise.StudentT(sd, 4),
            None,
            {},
            lambda m: -2.5 * np.log(1 + ((y - m) * (weight / 2)) ** 2).sum(axis=1),
        ),
        "outliers": (bad, None, {}, lambda m: mixture(y - m, 0.1, 8.0)),
        "outliers-fitted": (
            noise.Outliers(sd, "fraction", "width_of_bad"),
            bad,
            {"fraction": (0.1, 0, 0.5), "width_of_bad": (8, 2, 30)},
            lambda m, fraction, width: mixture(y - m, fraction, width),
        ),
        "log-normal": (
            noise.LogNormal(0.05),
            None,
            {},
            lambda m: -200 * squares(log_y - np.log(m)),
        ),
        "poisson": (noise.Poisson(), None, {}, lambda m: np.log(m) @ y - m.sum(axis=1)),
    }[kind]
    simulator = simulator or errors
    draws = simulator.simulate(
        np.random.default_rng(0), np.tile(curve, (200, 1)), **simulator.settings
    )
    y, log_y = draws[0], np.log(np.abs(draws[0]))
    return NoiseProblem(
        model,
        {"x": x, "y": y, "errors": errors},
        parameters | extra,
        lambda *p: likelihood(model(x, *p[:count]), *p[count:]),
        plain_errors=np.sqrt(np.mean((draws - curve) ** 2, axis=0)),
    )


def gaussian():
    model, x, curve, parameters, sd = base("peak")
    y, weight = curve + sd * np.random.default_rng(0).standard_normal(len(x)), 1 / sd
    return NoiseProblem(
        model,
        {"x": x, "y": y, "errors": sd},
        parameters,
        lambda *p: -0.5 * squares((y - model(x, *p)) * weight),
    )


def covariance():
    model, x, curve, parameters, sd = base("peak")
    matrix = np.diag(sd**2) + 0.1 * np.exp(-np.abs(np.subtract.outer(x, x)))
    factor = np.linalg.cholesky(matrix)
    y = curve + factor @ np.random.default_rng(0).standard_normal(len(x))
    whitener = np.linalg.inv(factor).T.copy()
    data = {"x": x, "y": y, "errors": noise.Gaussian(covariance=matrix)}
    return NoiseProblem(
        model, data, parameters, lambda *p: -0.5 * squares((y - model(x, *p)) @ whitener)
    )


def limits():
    problem = gaussian()
    x, measured, sd = problem.data.values()
    upper = measured < np.quantile(measured, 0.2)
    y, weight, detected = np.maximum(measured, np.quantile(measured, 0.2)), 1 / sd, ~upper

    def by_hand(*p):
        z = (y - problem.model(x, *p)) * weight
        return special.log_ndtr(z[:, upper]).sum(axis=1) - 0.5 * squares(z[:, detected])

    return replace(problem, data=problem.data | {"y": y, "upper_limits": upper}, by_hand=by_hand)


def calibration():
    problem = gaussian()
    x, y, sd = problem.data.values()
    groups, weight = np.arange(len(x)) % 3, 1 / sd
    members = np.eye(3)[groups]

    def by_hand(*p):  # with the factors integrated out, as credfit has them
        signal = problem.model(x, *p) * weight
        z = y * weight - signal
        size = 1 + 0.05**2 * (signal * signal) @ members
        gain = 0.05**2 * ((signal * z) @ members) ** 2 / size - np.log(size)
        return 0.5 * (gain.sum(axis=1) - squares(z))

    return replace(problem, data=problem.data | {"calibration": (0.05, groups)}, by_hand=by_hand)


def x_errors(is_curved):
    rng = np.random.default_rng(0)
    true = rng.normal(3, 1, 200)
    model = (lambda x, a, b: a * np.exp(-x / b)) if is_curved else (lambda x, a, b: a + b * x)
    x, y = true + rng.normal(0, 0.15, 200), model(true, 8, 2) + rng.normal(0, 0.2, 200)
    offsets = np.linspace(-5, 5, 17)[:, None]  # enough for 0.02 in the log likelihood
    nodes = x + 0.15 * offsets

    def straight(a, b, mean, sd):
        total = sd * sd + 0.15**2
        variance = 0.2**2 + (b * sd * 0.15) ** 2 / total
        r = y - a - b * (mean + (x - mean) * (sd * sd / total))
        return (
            -0.5 * (squares(r) / variance[:, 0] + squares(x - mean) / total[:, 0])
            - 100 * np.log(variance * total)[:, 0]
        )

    def curved(*columns):
        a, b, mean, sd = (column[..., None] for column in columns)
        terms = ((y - model(nodes, a, b)) * 5) ** 2 + ((nodes - mean) / sd) ** 2 + offsets**2
        return np.log(np.exp(-0.5 * terms).sum(axis=1)).sum(axis=1) - 200 * np.log(sd[:, 0, 0])

    parameters = {"a": (8, 1, 20), "b": (2, 0.5, 10), "x_mean": (3, 0, 6), "x_sd": (1, 0.3, 3)}
    data = {"x": x, "y": y, "errors": 0.2, "x_errors": 0.15}
    return NoiseProblem(model, data, parameters, curved if is_curved else straight)


def shaped_priors():
    """A table on one parameter, and a constraint that cuts into the posterior."""
    problem = gaussian()
    knots = np.linspace(0, 20, 200)
    density = np.exp(-knots / 3)

    def by_hand(height, centre, width, slope, offset):
        prior = np.log(np.interp(height, knots, density) * (height * width < 2.6))[:, 0]
        return prior + problem.by_hand(height, centre, width, slope, offset)

    priors = {
        "height": cf.priors.Tabulated(knots, density),
        "area": cf.priors.Constraint(lambda height, width: height * width < 2.6),
    }
    return replace(problem, priors=priors, by_hand=by_hand)


def joint():
    problem = gaussian()
    x, y, sd = problem.data.values()
    second = np.arange(len(x)) % 2 == 1
    y, weight = y + 2 * second, 1 / sd
    *shared, offset = problem.parameters.items()
    parameters = dict(shared) | {
        "offset_A": offset[1],
        "offset_B": (offset[1][0] + 2, *offset[1][1:]),
    }

    def by_hand(*p):
        return -0.5 * squares((y - problem.model(x, *p[:-1]) - (p[-1] - p[-2]) * second) * weight)

    def call(**options):
        halves = {"A": ~second, "B": second}
        data = {k: (problem.model, cf.Dataset(x[m], y[m], sd[m])) for k, m in halves.items()}
        return cf.fit_joint(data, separate=["offset"], **options)

    return replace(problem, parameters=parameters, by_hand=by_hand, call=call)


def units():
    """The peer has plain numbers."""
    import astropy.units as u

    problem = gaussian()
    x, y, sd = problem.data.values()
    of = {"height": u.Jy, "centre": u.um, "width": u.um, "slope": u.Jy / u.um, "offset": u.Jy}
    return replace(
        problem,
        data={"x": 1e3 * x * u.nm, "y": y * u.Jy, "errors": 1e3 * sd * u.mJy},
        priors={name: ends * of[name] for name, ends in problem.ranges.items()},
    )


NOISES = [
    "scatter",
    "split-normal",
    "asymmetric",
    "student",
    "outliers",
    "outliers-fitted",
    "log-normal",
    "poisson",
]
PROBLEMS = {
    **{kind: partial(independent, kind) for kind in NOISES},
    "covariance": covariance,
    "limits": limits,
    "calibration": calibration,
    "x-errors-line": partial(x_errors, is_curved=False),
    "x-errors-curve": partial(x_errors, is_curved=True),
    "shaped-priors": shaped_priors,
    "joint": joint,
    "units": units,
}
