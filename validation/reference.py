"""Reference posteriors of fits: closed forms, grids, and long importance samples."""

import math
from dataclasses import replace

import numpy as np
from scipy import linalg, special, stats

from validation.importance import importance_sample
from validation.problem import log_normal
from validation.symmetry import Symmetry
from validation.truth import (
    QUANTILE_LEVELS,
    Marginal,
    Region,
    Truth,
    from_distribution,
    from_weights,
    normalise,
    on_grid,
)

# With flat priors, sampling stays this many sds from the peak, short of any distant plateau.
FLAT_REACH = 50


def log_prior(priors, values):
    """A parameter without an entry is flat, but for the scatter, whose prior is 1 / scatter."""
    total = 0.0
    for name, value in values.items():
        prior = priors.get(name)
        if isinstance(prior, tuple):
            total = total + stats.uniform.logpdf(value, prior[0], prior[1] - prior[0])
        elif prior is not None:
            total = total + prior.logpdf(value)
        elif name == "scatter":
            total = total - np.log(value)
    return total


def weighted_truth(values, log_weights, modes=None):
    """The truth from an importance sample whose mean weight is the evidence."""
    weights, log_sum = normalise(np.where(np.isnan(log_weights), -np.inf, log_weights))
    count, ess, kept = weights.size, 1 / np.sum(weights**2), weights > 0
    values, weights = {name: value[kept] for name, value in values.items()}, weights[kept]
    marginals = {}
    for name, value in values.items():
        points = np.quantile(value, QUANTILE_LEVELS, weights=weights, method="inverted_cdf")
        quantiles = dict(zip(QUANTILE_LEVELS, points, strict=True))
        marginals[name] = replace(from_weights(value, weights, ess), quantiles=quantiles)
    regions = {
        label: Region(float(weights[contains(values)].sum()), contains, ess)
        for label, contains in (modes or {}).items()
    }
    error = math.sqrt(max(1 / ess - 1 / count, 0))
    return Truth(marginals, log_sum - math.log(count), error, regions)


def grid_truth(problem, window, counts):
    """The midpoint rule over a ``window`` that holds all of the posterior; errors are known."""

    def log_integrand(**values):
        curves = problem.model(problem.x, **{n: v[..., None] for n, v in values.items()})
        log_likelihood = log_normal(problem.y, curves, problem.errors).sum(axis=-1)
        log_volume = np.sum(np.log(np.diff(list(window.values()))))
        return log_likelihood + log_prior(problem.priors, values) + log_volume

    return on_grid(log_integrand, window, counts)


def linear_truth(problem, names):
    """Closed forms for a linear model whose priors are normal, flat or too wide to matter."""
    design = np.transpose([problem.model(problem.x, *unit) for unit in np.eye(len(names))])
    errors = np.broadcast_to(1.0 if problem.errors is None else problem.errors, problem.y.shape)
    rows, sides = list(design / errors[:, None]), list(problem.y / errors)
    for unit, name in zip(np.eye(len(names)), names, strict=True):
        if hasattr(prior := problem.priors.get(name), "std"):
            # A normal prior is one more measurement.
            rows.append(unit / prior.std())
            sides.append(prior.mean() / prior.std())
    sizes = np.linalg.norm(rows, axis=0)  # or columns in far different units would seem singular
    means, chi2, *_ = linalg.lstsq(rows / sizes, sides)
    means /= sizes
    root = np.linalg.inv(np.linalg.qr(rows, mode="r"))
    sds, best = np.linalg.norm(root, axis=1), dict(zip(names, means, strict=True))
    if problem.errors is None:
        freedom = problem.y.size - len(names)
        sds *= np.sqrt(chi2 / freedom)
        marginals = {
            name: from_distribution(stats.t(freedom, best[name], sd))
            for name, sd in zip(names, sds, strict=True)
        }
        scatter = stats.gengamma(freedom / 2, -2, scale=np.sqrt(chi2 / 2))
        marginals["scatter"] = from_distribution(scatter)
    else:
        marginals = {n: Marginal(best[n], sd, 3.0) for n, sd in zip(names, sds, strict=True)}
    log_evidence = None
    if problem.errors is not None and set(problem.priors) == set(names):
        # The posterior is normal, so Laplace's formula is exact.
        peak = log_normal(problem.y, design @ means, errors).sum() + log_prior(problem.priors, best)
        log_evidence = peak + np.linalg.slogdet(np.sqrt(2 * np.pi) * root)[1]
    maximum = {name: (best[name], 0.01 * sd) for name, sd in zip(names, sds, strict=True)}
    return Truth(marginals, log_evidence, best=maximum)


def laplace_covariance(problem, peak):
    """From the model's Jacobian, by complex steps, which lose no digits."""
    slopes = [
        problem.model(problem.x, **peak | {name: value + 1e-30j}).imag / 1e-30
        for name, value in peak.items()
    ]
    errors = problem.errors
    if errors is None:
        # Leave out the part of the residuals that comes from the rounding of ``peak``.
        columns = np.transpose([*slopes, problem.y - problem.model(problem.x, **peak)])
        errors = abs(np.linalg.qr(columns, mode="r")[-1, -1]) / np.sqrt(problem.y.size - len(peak))
    root = np.linalg.inv(np.linalg.qr(np.transpose(np.divide(slopes, errors)), mode="r"))
    return root @ root.T


def adaptive_truth(separable, peak, symmetry=None, *, seed=0, effort=1):
    """Importance sampling over the nonlinear parameters, from a point near the maximum."""
    problem, symmetry, rng = separable.problem, symmetry or Symmetry(), np.random.default_rng(seed)
    nonlinear = [name for name in peak if name not in separable.linear]
    chosen = np.isin(list(peak), nonlinear)
    centre = np.array([peak[name] for name in nonlinear])
    covariance = laplace_covariance(problem, peak)[np.ix_(chosen, chosen)]
    box = np.array([problem.priors[name] for name in nonlinear], float) if problem.priors else None

    @np.errstate(invalid="ignore")
    def weigh(points):
        values, log_weights = separable.complete(dict(zip(nonlinear, points.T, strict=True)), rng)
        counted = symmetry.is_canonical(values)
        if box is None:
            counted &= np.all((points - centre) ** 2 < FLAT_REACH**2 * np.diag(covariance), axis=1)
        return values, np.where(counted, log_weights + log_prior(problem.priors, values), -np.inf)

    count = effort * int(np.clip(4e6 / problem.y.size, 30_000, 150_000))
    sample = importance_sample(weigh, centre, covariance, box, count, rng)
    return symmetry.unfold(weighted_truth(*sample))


def tabulated_sample(separable, edges, count=100_000, seed=0):
    """Tabulate the nonlinear parameters on cells, and draw from that table.

    Every mode is seen, however many there are. Returns values and log weights, without priors.
    """
    rng = np.random.default_rng(seed)

    def cells(function):
        mesh = np.meshgrid(*map(function, edges.values()), indexing="ij")
        return np.reshape(mesh, (len(edges), -1))

    lows, widths = cells(lambda axis: axis[:-1]), cells(np.diff)
    log_volumes = np.log(widths).sum(axis=0)
    middles = dict(zip(edges, lows + widths / 2, strict=True))
    log_masses = separable.log_marginal(separable.triangles(middles)) + log_volumes
    # The flattened part reaches faint modes, which can dominate the higher moments.
    shares = 0.7 * special.softmax(log_masses) + 0.3 * special.softmax(0.3 * log_masses)
    chosen = rng.choice(shares.size, count, p=shares)
    points = lows[:, chosen] + widths[:, chosen] * rng.random((len(edges), count))
    values, log_weights = separable.complete(dict(zip(edges, points, strict=True)), rng)
    return values, log_weights + log_volumes[chosen] - np.log(shares[chosen])
