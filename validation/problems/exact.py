"""One flux measured three times, and linear models with closed forms."""

from functools import partial

import numpy as np
from scipy import stats

from validation.problem import FitProblem
from validation.reference import grid_truth, linear_truth


def constant(x, flux):
    return flux


def line(x, m, b):
    return m * x + b


def quadratic(x, q, m, b):
    return q * x**2 + m * x + b


def one_flux(prior):
    return FitProblem(
        model=constant,
        x=np.arange(3.0),
        y=np.array([48.0, 51.7, 62.0]),
        errors=14.0,
        priors={"flux": prior},
        find_truth=partial(grid_truth, window={"flux": (0, 200)}, counts=4000),
    )


def parabola(priors, *, known_errors=True, points=30):
    rng = np.random.default_rng(1)
    x = np.linspace(5, 15, points)
    errors = rng.uniform(0.5, 2, points) if known_errors else 1.0
    return FitProblem(
        model=quadratic,
        x=x,
        y=rng.normal(quadratic(x, 0.3, -2, 5), errors),
        errors=errors if known_errors else None,
        priors=priors,
        find_truth=partial(linear_truth, names="qmb"),
    )


NORMAL_PRIORS = {"q": stats.norm(0, 1), "m": stats.norm(-1, 0.5), "b": stats.norm(0, 3)}
BUILDERS = {
    "flux-uniform": partial(one_flux, (0, 200)),
    "flux-lognormal": partial(one_flux, stats.lognorm(0.4, scale=35)),
    "linear-flat": partial(parabola, {}),
    "linear-normal": partial(parabola, NORMAL_PRIORS),
    "linear-normal-two-points": partial(parabola, NORMAL_PRIORS, points=2),
    "linear-wide-uniform": partial(parabola, dict.fromkeys("qmb", (-1e6, 1e6))),
    "linear-unknown-scatter": partial(parabola, {}, known_errors=False),
    "linear-unknown-scatter-six-points": partial(parabola, {}, known_errors=False, points=6),
}
