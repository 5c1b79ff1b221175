"""The posterior of a random problem, found without credfit, and kept on disk."""

import hashlib
import pickle
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

import credfit as cf
from credfit.files.atomic import atomic_write
from validation.calibration.integration import integrate
from validation.problem import FitProblem, log_normal
from validation.reference import linear_truth, weighted_truth
from validation.truth import Marginal, Truth, normalise

MOST_KURTOSIS = 8  # beyond which a sample's moments are far from normally distributed
THOROUGH = 3  # times the usual effort


class Reference(NamedTuple):
    truth: Truth | None  # None where the integral is in doubt
    method: str  # "exact", "quick" or "thorough"


def first_reference(problem):
    experiment = problem.experiment
    given = problem.given_priors()
    are_normal = all(isinstance(prior, cf.priors.Normal) for prior in given.values())
    if not (experiment.family.linear and problem.labels[1] == "gaussian" and are_normal):
        return Reference(integrated_truth(problem), "quick")
    ends = {name: prior.value(np.array([0, 1])) for name, prior in problem.priors.items()}
    linear = FitProblem(
        priors={name: stats.norm(mean, above - mean) for name, (mean, above) in ends.items()},
        model=experiment.family.model,
        x=experiment.x,
        y=experiment.y,
        errors=experiment.sd,
        find_truth=lambda linear: linear_truth(linear, list(given)),
    )
    return Reference(linear.truth, "exact")


def thorough_reference(problem, draws):
    """With more effort, and a proposal that also covers ``draws``, a dict by name."""
    hints = problem.scores(problem.symmetry.canonical(draws))
    return Reference(integrated_truth(problem, hints, THOROUGH), "thorough")


def integrated_truth(problem, hints=None, effort=1):
    symmetry = problem.symmetry

    @np.errstate(all="ignore")
    def log_density(scores):
        values = problem.values(scores)
        total = problem.experiment.log_likelihood(values) + log_normal(scores, 0, 1).sum(axis=1)
        return np.where(symmetry.is_canonical(values), total, -np.inf)

    rng = np.random.default_rng([problem.index, effort])
    start = problem.scores(symmetry.canonical(problem.truth))[0]
    if (sample := integrate(rng, log_density, start, hints, effort)) is None:
        return None
    with np.errstate(all="ignore"):
        values = problem.values(sample[0])
    truth, (weights, _) = weighted_truth(values, sample[1]), normalise(sample[1])
    marginals = {
        name: _guarded(marginal, values[name][weights > 0], weights[weights > 0])
        for name, marginal in truth.marginals.items()
    }
    truth = symmetry.unfold(replace(truth, marginals=marginals))
    return replace(truth, regions={}) if problem.is_ordered else truth


def _guarded(marginal, values, weights):
    """With the ESS of its worst-known statistic, and no moments if a far tail rules them."""
    statistics = [values < point for point in marginal.quantiles.values()]
    if marginal.kurtosis < MOST_KURTOSIS:
        statistics += [values, (values - marginal.mean) ** 2]
    else:
        marginal = Marginal(quantiles=marginal.quantiles)
    squares = np.square([each - weights @ each for each in statistics])
    return replace(marginal, ess=float(np.min(squares @ weights / (squares @ weights**2))))


class Cache:
    """A file for each problem, named so that a change to its data, priors or likelihood shows."""

    def __init__(self, folder, problem):
        values = problem.values(np.linspace(-1, 1, 3)[:, None] * np.ones(len(problem.priors)))
        numbers = [*problem.truth.values(), *problem.experiment.log_likelihood(values)]
        digest = hashlib.sha256(" ".join(f"{number:.6g}" for number in numbers).encode())
        self.path = folder / f"{problem.index}-{digest.hexdigest()[:12]}.pickle"

    def load(self):
        return pickle.loads(self.path.read_bytes()) if self.path.exists() else None

    def save(self, reference):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(self.path) as unfinished:
            unfinished.write_bytes(pickle.dumps(reference))
        return reference
