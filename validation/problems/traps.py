"""Everyday fits with much of their mass where a proposal built at the peak does not look."""

from functools import partial

import numpy as np

from validation.problem import FitProblem
from validation.reference import adaptive_truth, log_prior, tabulated_sample, weighted_truth
from validation.separable import Separable
from validation.symmetry import Symmetry


def peak(x, height, centre, width, baseline):
    return baseline + height * np.exp(-0.5 * ((x - centre) / width) ** 2)


def two_peaks(x, height1, centre1, width1, height2, centre2, width2):
    return peak(x, height1, centre1, width1, 0) + peak(x, height2, centre2, width2, 0)


def two_decays(x, amplitude1, rate1, amplitude2, rate2):
    return amplitude1 * np.exp(-rate1 * x) + amplitude2 * np.exp(-rate2 * x)


def kink(x, level, slope, bend, knee):
    return level + slope * x + bend * np.maximum(x - knee, 0)


def step(x, level, jump, edge):
    return level + jump * (x > edge)


def simulated(model, x, error, parameters, find_truth):
    """``parameters`` maps each name to its true value and its prior."""
    values = {name: value for name, (value, _) in parameters.items()}
    return FitProblem(
        model=model,
        x=x,
        y=np.random.default_rng(7).normal(model(x, **values), error),
        errors=error,
        priors={name: prior for name, (_, prior) in parameters.items()},
        find_truth=partial(find_truth, values),
    )


def by_table(linear, cells, modes=None):
    def find_truth(_, problem):
        edges = {name: np.linspace(*problem.priors[name], n + 1) for name, n in cells.items()}
        values, log_weights = tabulated_sample(Separable(problem, linear), edges)
        return weighted_truth(values, log_weights + log_prior(problem.priors, values), modes)

    return find_truth


def by_adapting(linear, symmetry):
    return lambda values, problem: adaptive_truth(Separable(problem, linear), values, symmetry)


def faint_peak(height):
    """Where the height nears zero, the centre and the width are free over their priors."""
    parameters = {
        "height": (height, (0, 10)),
        "centre": (62.0, (0, 100)),
        "width": (1.5, (0.5, 5)),
        "baseline": (1.0, (-5, 5)),
    }
    modes = {
        "at the peak": lambda values: np.abs(values["centre"] - 62) < 4,
        "elsewhere": lambda values: np.abs(values["centre"] - 62) >= 4,
    }
    find_truth = by_table(("height", "baseline"), {"centre": 500, "width": 20}, modes)
    return simulated(peak, np.linspace(0, 100, 150), 1.0, parameters, find_truth)


def interchangeable_peaks():
    height, centre, width = (0, 20), (0, 20), (0.2, 5)
    parameters = {
        "height1": (5.0, height),
        "centre1": (7.0, centre),
        "width1": (1.0, width),
        "height2": (3.0, height),
        "centre2": (11.0, centre),
        "width2": (1.4, width),
    }
    symmetry = Symmetry((("centre1", "height1", "width1"), ("centre2", "height2", "width2")))
    find_truth = by_adapting(("height1", "height2"), symmetry)
    return simulated(two_peaks, np.linspace(0, 20, 100), 0.4, parameters, find_truth)


def noisy_decays(error):
    amplitude, rate = (0, 10), (0, 10)
    parameters = {
        "amplitude1": (2.0, amplitude),
        "rate1": (0.5, rate),
        "amplitude2": (3.0, amplitude),
        "rate2": (1.5, rate),
    }
    symmetry = Symmetry((("rate1", "amplitude1"), ("rate2", "amplitude2")))
    find_truth = by_adapting(("amplitude1", "amplitude2"), symmetry)
    return simulated(two_decays, np.linspace(0, 6, 40), error, parameters, find_truth)


def broken_line():
    wide = (-10, 10)
    parameters = {
        "level": (1.0, wide),
        "slope": (0.2, wide),
        "bend": (0.5, wide),
        "knee": (6.0, (0.5, 9.5)),
    }
    find_truth = by_table(("level", "slope", "bend"), {"knee": 2000})
    return simulated(kink, np.linspace(0, 10, 30), 0.5, parameters, find_truth)


def change_point():
    parameters = {"level": (1.0, (-10, 10)), "jump": (1.2, (-10, 10)), "edge": (37.3, (0, 99))}
    find_truth = by_table(("level", "jump"), {"edge": 99})
    return simulated(step, np.arange(100.0), 1.0, parameters, find_truth)


BUILDERS = {
    "faint-peak-absent": partial(faint_peak, 0.0),
    "faint-peak-marginal": partial(faint_peak, 1.1),
    "faint-peak-likely": partial(faint_peak, 1.6),
    "interchangeable-peaks": interchangeable_peaks,
    "two-decays-clear": partial(noisy_decays, 0.03),
    "two-decays-noisy": partial(noisy_decays, 0.2),
    "kink": broken_line,
    "step": change_point,
}
