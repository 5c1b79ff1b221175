"""NIST's nonlinear regression problems, with an unknown scatter: flat priors, and wide boxes."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import stats

from validation.problem import FitProblem, data_file
from validation.problems.nist_models import MODELS, SYMMETRIES
from validation.problems.nist_plateaus import PLATEAUS
from validation.reference import adaptive_truth
from validation.separable import Separable
from validation.symmetry import Symmetry
from validation.truth import Marginal, Truth

# A plateau less than about 20 below the peak must be refused. In between, either will do.
MUST_REFUSE_DEPTH, MAY_REFUSE_DEPTH = 17, 23
# With flat priors the tails are Student's t, whose sample sd is too wild to test below this.
LEAST_FREEDOM_FOR_MOMENTS = 10

SCATTER_RANGE = (1e-6, 1e4)
AMPLITUDE, PEAK = (-10, 10), [(0, 500), (0, 250), (1, 100)]
BOXES = {
    "ENSO": [(0, 20), *[AMPLITUDE] * 2, (33, 100), *[AMPLITUDE] * 2, (13, 33), *[AMPLITUDE] * 2],
    "Gauss3": [(0, 500), (0, 0.1), *PEAK, *PEAK],
    "Lanczos3": [(0, 10), (0, 20)] * 3,
    "MGH17": [(-10, 10), (0, 20), (-20, 0), (0, 1), (0, 1)],
    "Bennett5": [(-10_000, 0), (0, 200), (0.1, 5)],
    "BoxBOD": [(0, 1000), (0, 10)],
    "Eckerle4": [(0, 10), (0.1, 50), (300, 600)],
    "MGH09": [(0, 10), (-10, 10), (0, 10), (0, 10)],
    "MGH10": [(0, 1), (0, 20_000), (0, 1000)],
    "Rat42": [(0, 500), (-10, 10), (0, 1)],
    "Rat43": [(0, 2000), (-10, 30), (0, 5), (0.1, 10)],
    "Thurber": [(0, 5000), (0, 5000), (0, 5000), (-1000, 1000), (0, 5), (0, 2), (-1, 1)],
}
# What is left of the models' symmetries inside those boxes.
BOX_SYMMETRIES = {
    name: Symmetry(swaps=SYMMETRIES[MODELS[name][0]].swaps) for name in ("Gauss3", "Lanczos3")
}


@dataclass(frozen=True)
class Certified:
    x: np.ndarray
    y: np.ndarray
    first_start: dict[str, float]
    values: dict[str, float]
    sds: dict[str, float]
    least_squares: float


def read(name):
    text = data_file(f"nist/{name}.dat").read_text()
    rows = dict(re.findall(r"^\s*(b\d+) =(.*)$", text, re.MULTILINE))
    start, _, values, sds = (
        dict(zip(rows, column.tolist(), strict=True)) for column in np.loadtxt(rows.values()).T
    )
    y, *x = np.loadtxt(text.splitlines()[60:]).T
    least_squares = float(re.search(r"Residual Sum of Squares:(.*)", text)[1])
    y = np.log(y) if name == "Nelson" else y
    return Certified(np.squeeze(x), y, start, values, sds, least_squares)


def plateau_depth(name):
    if name not in PLATEAUS:
        return np.inf
    data = read(name)
    return PLATEAUS[name].depth(data.x, data.y, data.least_squares)


def certified_maximum(data):
    """A hundredth of an sd, plus the rounding of values that are certified to eleven digits."""
    return {
        name: (value, 0.01 * data.sds[name] + 2e-10 * abs(value))
        for name, value in data.values.items()
    }


def integrate(problem, name, symmetry):
    separable = Separable(problem, tuple(MODELS[name][1].split()))
    return adaptive_truth(separable, read(name).values, symmetry)


def flat(name):
    data, model = read(name), MODELS[name][0]
    symmetry = SYMMETRIES.get(model, Symmetry())

    def find_truth(problem):
        depth, best = plateau_depth(name), certified_maximum(data)
        if depth < MAY_REFUSE_DEPTH:
            must = depth < MUST_REFUSE_DEPTH and not PLATEAUS[name].finite_mass
            canonical = enso_canonical if name == "ENSO" else symmetry.canonical
            return Truth(best=best, canonical=canonical, must_refuse=must, may_refuse=True)
        truth = replace(integrate(problem, name, symmetry), log_evidence=None, best=best)
        if data.y.size - len(best) >= LEAST_FREEDOM_FOR_MOMENTS:
            return truth
        marginals = {
            n: Marginal(quantiles=m.quantiles, ess=m.ess) for n, m in truth.marginals.items()
        }
        return replace(truth, marginals=marginals)

    return FitProblem(
        model=model,
        x=data.x,
        y=data.y,
        errors=None,
        priors={},
        start=data.first_start,
        find_truth=find_truth,
    )


def enso_canonical(values):
    """The data are monthly, so each cycle has aliases, as well as a sign and a twin."""
    values = dict(values)
    for period in ("b4", "b7"):
        frequency = 1 / values[period]
        values[period] = 1 / (frequency - np.round(frequency))
    cycles = Symmetry(
        swaps=(("b7", "b8", "b9"), ("b4", "b5", "b6")), flips=(("b4", "b6"), ("b7", "b9"))
    )
    return cycles.canonical(values)


def boxed(name):
    data = read(name)
    priors = dict(zip(data.values, BOXES[name], strict=True))
    priors["scatter"] = stats.loguniform(*SCATTER_RANGE)

    def find_truth(problem):
        truth = integrate(problem, name, BOX_SYMMETRIES.get(name, Symmetry()))
        return replace(truth, best=certified_maximum(data))

    return FitProblem(
        model=MODELS[name][0], x=data.x, y=data.y, errors=None, priors=priors, find_truth=find_truth
    )


BUILDERS = {f"nist-flat-{name}": partial(flat, name) for name in MODELS} | {
    f"nist-box-{name}": partial(boxed, name) for name in BOXES
}
