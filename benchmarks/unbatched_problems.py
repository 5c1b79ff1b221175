"""Models that take one parameter set at a time, each with a closed form that takes many."""

import math
from dataclasses import replace

import numpy as np
from scipy import integrate, special

from benchmarks.problem import simulate

CLOSED_FORM = "-closed-form"


def twins(slow_model, fast_model, x, errors, parameters):
    """The same posterior twice. Counting a peer's evaluations on the fast one saves hours."""
    fast = simulate(fast_model, x, errors, parameters)
    return replace(fast, model=slow_model, batches=False), fast


def logistic_growth():
    def solved(t, initial, rate, capacity):
        def growth(_, size):
            return rate * size * (1 - size / capacity)

        span = (0, t[-1])
        return integrate.solve_ivp(growth, span, [initial], "DOP853", t, rtol=1e-5).y[0]

    def closed_form(t, initial, rate, capacity):
        return capacity / (1 + (capacity / initial - 1) * np.exp(-rate * t))

    parameters = {"initial": (1, 0.1, 5), "rate": (0.6, 0.05, 2), "capacity": (10, 5, 20)}
    return twins(solved, closed_form, np.linspace(0, 10, 25), 0.3, parameters)


def binned_line():
    def integrated(edges, flux, centre, width, background):
        def profile(x):
            return math.exp(-0.5 * ((x - centre) / width) ** 2) / (width * math.sqrt(2 * math.pi))

        shares = [integrate.quad(profile, edge, edge + 1)[0] for edge in edges]
        return flux * np.array(shares) + background

    def closed_form(edges, flux, centre, width, background):
        below, above = (special.ndtr((edge - centre) / width) for edge in (edges, edges + 1))
        return flux * (above - below) + background

    parameters = {
        "flux": (40, 0, 200),
        "centre": (6.3, 0, 12),
        "width": (1.2, 0.3, 4),
        "background": (2, -10, 10),
    }
    return twins(integrated, closed_form, np.arange(12.0), 0.5, parameters)


def broken_line():
    def branching(xs, level, knee, before, after):
        return np.array([level + (before if x < knee else after) * (x - knee) for x in xs])

    def closed_form(xs, level, knee, before, after):
        return level + np.where(xs < knee, before, after) * (xs - knee)

    parameters = {
        "level": (5, -20, 20),
        "knee": (4, 1, 9),
        "before": (1.5, -5, 5),
        "after": (-0.5, -5, 5),
    }
    return twins(branching, closed_form, np.linspace(0, 10, 40), 0.4, parameters)


TWINS = {"solve_ivp": logistic_growth, "quad": binned_line, "if": broken_line}
PROBLEMS = {
    name + suffix: lambda both=both, index=index: both()[index]
    for name, both in TWINS.items()
    for index, suffix in enumerate(["", CLOSED_FORM])
}
