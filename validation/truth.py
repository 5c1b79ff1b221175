"""What is known about a posterior, and ways to work it out that do not involve credfit."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

Values = Mapping[str, np.ndarray]
QUANTILE_LEVELS = (0.025, 0.16, 0.5, 0.84, 0.975)


@dataclass(frozen=True)
class Marginal:
    """One quantity's posterior. A moment is None where it is unknown or does not exist."""

    mean: float | None = None
    sd: float | None = None
    kurtosis: float | None = None  # 3 for a normal
    quantiles: Mapping[float, float] = field(default_factory=dict)
    ess: float = math.inf  # of the reference, where that is itself a sample


@dataclass(frozen=True)
class Region:
    """A part of parameter space, usually one mode, and its share of the posterior."""

    weight: float
    contains: Callable[[Values], np.ndarray]
    ess: float = math.inf


@dataclass(frozen=True)
class Truth:
    """Everything a run is compared with. The limits apply on top of the Monte Carlo test."""

    marginals: Mapping[str, Marginal] = field(default_factory=dict)
    log_evidence: float | None = None
    log_evidence_error: float = 0.0
    regions: Mapping[str, Region] = field(default_factory=dict)
    derived: Mapping[str, Callable[[Values], np.ndarray]] = field(default_factory=dict)
    mean_limit: float = math.inf  # in sds
    sd_limit: float = math.inf  # relative
    weight_limit: float = math.inf
    best: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # value, tolerance
    # Where a model has exact symmetries, marginals and best describe the image this maps to.
    canonical: Callable[[Values], Values] = dict
    may_refuse: bool = False  # refusing the posterior as improper is a right answer
    must_refuse: bool = False  # and the only one
    may_miss_mode: bool = False  # a mode is too narrow for any search to promise


def midpoints(low, high, count):
    return low + (np.arange(count) + 0.5) * (high - low) / count


def from_weights(values, weights, ess=math.inf):
    """Moments of weighted values: a quadrature rule or an importance sample."""
    mean = np.average(values, weights=weights)
    squares = (values - mean) ** 2
    variance = np.average(squares, weights=weights)
    kurtosis = np.average(squares**2, weights=weights) / variance**2
    return Marginal(float(mean), math.sqrt(variance), float(kurtosis), ess=ess)


def from_distribution(distribution):
    """Moments of a frozen SciPy distribution, or its quantiles where it has no fourth moment."""
    mean, variance, excess = map(float, distribution.stats("mvk"))
    if math.isfinite(excess):
        return Marginal(mean, math.sqrt(variance), excess + 3)
    return Marginal(quantiles={p: float(distribution.ppf(p)) for p in QUANTILE_LEVELS})


def from_normals(weights, means, variances, ess=math.inf):
    """Moments of a mixture of normals."""
    weights, means, variances = np.broadcast_arrays(weights, means, variances)
    mean = np.average(means, weights=weights)
    squares = (means - mean) ** 2
    variance = np.average(squares + variances, weights=weights)
    fourth = np.average(squares**2 + 6 * squares * variances + 3 * variances**2, weights=weights)
    return Marginal(float(mean), math.sqrt(variance), float(fourth / variance**2), ess=ess)


def normalise(log_weights):
    """Return weights that sum to one, and the log of their former sum."""
    peak = np.max(log_weights)
    weights = np.exp(log_weights - peak)
    total = weights.sum()
    return weights / total, float(peak + np.log(total))


def on_grid(log_likelihood, box, counts, modes=None):
    """The truth by the midpoint rule, for a uniform prior on ``box`` (name to range).

    ``modes`` maps a label to a function that says which values lie in that mode.
    """
    counts = np.broadcast_to(counts, len(box))
    axes = [midpoints(*ends, count) for ends, count in zip(box.values(), counts, strict=True)]
    grid = dict(zip(box, np.meshgrid(*axes, indexing="ij", sparse=True), strict=True))
    weights, log_sum = normalise(log_likelihood(**grid))
    marginals = {
        name: from_weights(axis, np.einsum(weights, range(len(box)), [index]))
        for index, (name, axis) in enumerate(zip(box, axes, strict=True))
    }
    regions = {
        label: Region(float(np.sum(weights, where=contains(grid))), contains)
        for label, contains in (modes or {}).items()
    }
    return Truth(marginals, log_sum - math.log(weights.size), regions=regions)
