"""Likelihoods that break samplers: plateaus, walls, huge values, heavy tails, false peaks."""

from functools import partial

import numpy as np
from scipy import stats

from validation.problem import FLAT, POSITIVE, DensityProblem, Vector, element_names, log_normal
from validation.problems.shapes import two_gaussians
from validation.truth import Marginal, Truth, from_distribution, from_weights


def independent(log_likelihood, priors, posteriors, log_evidence, log_evidence_error=0.0):
    """A problem whose marginals are the SciPy distributions ``posteriors``."""

    def find_truth():
        marginals = dict(zip(priors, map(from_distribution, posteriors), strict=True))
        return Truth(marginals, log_evidence, log_evidence_error)

    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def terraces():
    """A stepped pyramid in three dimensions: the gradient is zero wherever it exists."""
    size, levels = 3, 10

    def log_likelihood(x):
        return -2 * np.floor(np.max(np.abs(x), axis=-1))

    def find_truth():
        # It is a sum of uniform cubes.
        halves = np.arange(1.0, levels + 1)
        masses = -np.diff(np.exp(-2 * (halves - 1)), append=0) * (halves / levels) ** size
        nodes, node_weights = np.polynomial.legendre.leggauss(3)
        marginal = from_weights(np.outer(halves, nodes), np.outer(masses, node_weights))
        return Truth(dict.fromkeys(element_names("x", size), marginal), np.log(masses.sum()))

    priors = {"x": Vector((-levels, levels), size)}
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def constant():
    priors = {"a": (2, 5), "b": stats.norm(1, 3)}
    return independent(lambda a, b: 0 * a - 7.0, priors, [stats.uniform(2, 3), priors["b"]], -7.0)


def island(outside, sd):
    """ln L is ``outside`` but for a cube that holds 0.1 % of the prior."""
    low, high, centre = 0.7, 0.8, 0.73

    def log_likelihood(a, b, c):
        points = np.array([a, b, c])
        inside = np.all((low < points) & (points < high), axis=0)
        return np.where(inside, -0.5 * np.sum(((points - centre) / sd) ** 2, axis=0), outside)

    if np.isinf(sd):
        posterior, length = stats.uniform(low, high - low), high - low
    else:
        posterior = stats.truncnorm((low - centre) / sd, (high - centre) / sd, centre, sd)
        length = 1 / posterior.pdf(centre)
    priors = dict.fromkeys("abc", (0, 1))
    return independent(log_likelihood, priors, [posterior] * 3, 3 * np.log(length))


def huge_offset():
    offset = -1e12

    def log_likelihood(a, b):
        return offset + (log_normal(a, 1, 0.1) + log_normal(b, -2, 0.5))

    priors, posteriors = dict.fromkeys("ab", (-10, 10)), [stats.norm(1, 0.1), stats.norm(-2, 0.5)]
    return independent(log_likelihood, priors, posteriors, offset - np.log(400), np.spacing(1e12))


def cauchy(prior):
    """Two independent Cauchy laws. A bound at a million widths moves no tested quantile."""

    def log_likelihood(a, b):
        return -np.log1p((a - 3) ** 2) - np.log1p((b / 0.1) ** 2) - np.log(0.1 * np.pi**2)

    log_evidence = None if prior == FLAT else -2 * np.log(prior[1] - prior[0])
    posteriors = [stats.cauchy(3, 1), stats.cauchy(0, 0.1)]
    return independent(log_likelihood, dict.fromkeys("ab", prior), posteriors, log_evidence)


def piled():
    """One parameter decays from its lower bound; the other peaks five sds past its upper one."""

    def log_likelihood(a, b):
        return -a / 1e-4 + log_normal(b, 1.05, 0.01)

    posteriors = [stats.expon(scale=1e-4), stats.truncnorm(-105, -5, 1.05, 0.01)]
    log_evidence = np.log(1e-4) + stats.norm.logcdf(-5)
    return independent(log_likelihood, dict.fromkeys("ab", (0, 1)), posteriors, log_evidence)


def spike_on_bound():
    """The density is infinite at the bound of a flat prior, so it has no maximum."""

    def log_likelihood(a, b):
        return -0.5 * np.log(a) - a + log_normal(b, a, 1)

    def find_truth():
        a = from_distribution(stats.gamma(0.5))
        # b is a plus a unit normal, so their cumulants add.
        return Truth({"a": a, "b": Marginal(0.5, np.sqrt(1.5), 3 + 3 / 1.5**2)})

    priors = {"a": POSITIVE, "b": FLAT}
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


BUILDERS = {
    # Most of the prior drains into a maximum that holds 1e-12 of the mass.
    "stuck-walkers": partial(two_gaussians, 0.5, 1, light_weight=1e-12, size=4, weight_limit=1e-6),
    "plateau-terraces": terraces,
    "plateau-everywhere": constant,
    "plateau-island": partial(island, -np.inf, np.inf),
    "island-minus-inf": partial(island, -np.inf, 0.03),
    "island-minus-1e300": partial(island, -1e300, 0.03),
    "huge-offset": huge_offset,
    "cauchy-box": partial(cauchy, (-1e6, 1e6)),
    "cauchy-flat": partial(cauchy, FLAT),
    "piled-on-bounds": piled,
    "spike-on-bound": spike_on_bound,
}
