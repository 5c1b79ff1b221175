"""The standard hard shapes: valleys, funnels, rings, several modes, many dimensions."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import optimize, special, stats

from validation.problem import FLAT, DensityProblem, Vector, element_names, log_normal
from validation.truth import (
    QUANTILE_LEVELS,
    Marginal,
    Region,
    Truth,
    from_normals,
    from_weights,
    midpoints,
    normalise,
    on_grid,
)


def rosenbrock(size):
    def log_likelihood(x):
        head, tail = x[..., :-1], x[..., 1:]
        return -np.sum(100 * (tail - head**2) ** 2 + (1 - head) ** 2, axis=-1)

    def find_truth():
        # Each term couples two neighbours, so the integral is a product of transfer matrices.
        grid = midpoints(-5, 5, 2000)
        pairs = np.stack(np.meshgrid(grid, grid, indexing="ij"), axis=-1)
        transfer = np.exp(log_likelihood(pairs)) / grid.size
        before, after = [np.ones(grid.size)], [np.ones(grid.size)]
        for _ in range(size - 1):
            before.append(before[-1] @ transfer)
            after.insert(0, transfer @ after[0])
        weights = np.multiply(before, after)
        names = element_names("x", size)
        negative = weights[0, grid < 0].sum() / weights[0].sum()
        return Truth(
            {name: from_weights(grid, w) for name, w in zip(names, weights, strict=True)},
            np.log(weights[0].mean()),
            regions={"x[0] < 0": Region(negative, lambda values: values["x[0]"] < 0)},
        )

    priors = {"x": Vector((-5, 5), size)}
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def funnel(bounded):
    """Neal's funnel: v is N(0, 3) and nine x are N(0, exp(v/2)), in a box or with flat priors."""
    size, v_limit, x_limit = 9, 15.0, 100.0

    def log_likelihood(v, x):
        spread = np.sum(x**2, axis=-1) * np.exp(-v) + size * (v + np.log(2 * np.pi))
        return log_normal(v, 0, 3) - 0.5 * spread

    def find_truth():
        v = midpoints(-v_limit, v_limit, 3000) if bounded else midpoints(-45, 45, 9000)
        sd = np.exp(v / 2)
        reach = x_limit / sd if bounded else np.inf
        # The share of a normal's zeroth, second and fourth moments that lies inside the box.
        inside, second, fourth = (special.gammainc(k + 0.5, reach**2 / 2) for k in range(3))
        weights, log_sum = normalise(log_normal(v, 0, 3) + size * np.log(inside))
        variance = weights @ (sd**2 * second / inside)
        kurtosis = weights @ (3 * sd**4 * fourth / inside) / variance**2

        def excess_below(value, level):
            return 0.5 + weights @ ((special.ndtr(value / sd) - 0.5) / inside) - level

        # The tails are so heavy that the sd says little; the quantiles pin the shape.
        quantiles = {p: optimize.brentq(excess_below, -50, 50, args=p) for p in QUANTILE_LEVELS}
        x = Marginal(0.0, np.sqrt(variance), kurtosis, quantiles)
        marginals = {"v": from_weights(v, weights)} | dict.fromkeys(element_names("x", size), x)
        log_evidence = log_sum - np.log(v.size) - size * np.log(2 * x_limit)
        neck = Region(weights[v < -6].sum(), lambda values: values["v"] < -6)
        return Truth(marginals, log_evidence if bounded else None, regions={"neck": neck})

    priors = {
        "v": (-v_limit, v_limit) if bounded else FLAT,
        "x": Vector((-x_limit, x_limit) if bounded else FLAT, size),
    }
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def two_gaussians(heavy_sd, light_sd, *, light_weight=0.1, size=8, **truth_options):
    """Round modes at -3 and +3 on every axis, at least seven sds inside the prior."""
    weights = np.array([1 - light_weight, light_weight])
    centres, sds = np.array([-3.0, 3.0]), np.array([heavy_sd, light_sd])
    names = element_names("x", size)

    def log_likelihood(x):
        heavy = np.sum(log_normal(x, centres[0], heavy_sd), axis=-1) + np.log(weights[0])
        light = np.sum(log_normal(x, centres[1], light_sd), axis=-1) + np.log(weights[1])
        return np.logaddexp(heavy, light)

    def find_truth():
        regions = {
            "heavy": Region(weights[0], lambda values: sum(values[n] for n in names) < 0),
            "light": Region(weights[1], lambda values: sum(values[n] for n in names) >= 0),
        }
        marginals = dict.fromkeys(names, from_normals(weights, centres, sds**2))
        options = {"weight_limit": 0.03} | truth_options
        return Truth(marginals, -size * np.log(20), regions=regions, **options)

    priors = {"x": Vector((-10, 10), size)}
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def eggbox():
    def log_likelihood(x, y):
        return (2 + np.cos(x / 2) * np.cos(y / 2)) ** 5

    def near_peak(i, j, values):
        near_x = np.abs(values["x"] - 2 * np.pi * i) < np.pi
        return near_x & (np.abs(values["y"] - 2 * np.pi * j) < np.pi)

    box = dict.fromkeys("xy", (0, 10 * np.pi))
    modes = {
        f"peak {i},{j}": partial(near_peak, i, j) for i in range(6) for j in range(i % 2, 6, 2)
    }
    find_truth = partial(on_grid, log_likelihood, box, 1500, modes)
    return DensityProblem(log_likelihood=log_likelihood, priors=box, find_truth=find_truth)


def ring():
    radius, width = 2.0, 0.02

    def log_likelihood(x, y):
        return log_normal(np.hypot(x, y), radius, width)

    def in_octant(index, values):
        return np.floor(np.arctan2(values["y"], values["x"]) / (np.pi / 4)) % 8 == index

    def find_truth():
        r = midpoints(radius - 10 * width, radius + 10 * width, 200)
        weights = r * stats.norm.pdf(r, radius, width)
        x = np.outer(r, np.cos(midpoints(0, 2 * np.pi, 64)))
        side = from_weights(x, np.broadcast_to(weights[:, None], x.shape))
        return Truth(
            {"x": side, "y": side, "radius": from_weights(r, weights)},
            np.log(2 * np.pi * radius / 12**2),
            regions={f"octant {i}": Region(1 / 8, partial(in_octant, i)) for i in range(8)},
            derived={"radius": lambda values: np.hypot(values["x"], values["y"])},
        )

    priors = dict.fromkeys("xy", (-6, 6))
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def correlated_gaussian(size):
    """Sds from 0.1 to 1, and a correlation of 0.9 between neighbours."""
    index = np.arange(size)
    means, sds = np.linspace(-1, 1, size), np.geomspace(0.1, 1, size)
    covariance = np.outer(sds, sds) * 0.9 ** np.abs(index[:, None] - index)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    constant = np.sum(np.log(np.diag(whitening))) - size / 2 * np.log(2 * np.pi)
    names = element_names("x", size)

    def log_likelihood(x):
        return constant - 0.5 * np.sum(((x - means) @ whitening) ** 2, axis=-1)

    def stacked_log_likelihood(values):
        return log_likelihood(np.stack([values[name] for name in names], axis=-1))

    def find_truth():
        marginals = {n: Marginal(m, s, 3.0) for n, m, s in zip(names, means, sds, strict=True)}
        # ln L follows a chi-square law, and tests every direction at once.
        marginals["ln L"] = Marginal(constant - size / 2, np.sqrt(size / 2), 3 + 12 / size)
        return Truth(marginals, -size * np.log(20), derived={"ln L": stacked_log_likelihood})

    priors = {"x": Vector((-10, 10), size)}
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def two_bananas(pairs):
    """Modes of weight 0.7 and 0.3 that bend away from each other in every pair (x[i], y[i])."""
    box = {"x": (-10, 10), "y": (-30, 30)}

    def log_likelihood(x, y):
        upper = log_normal(x, -2, 1) + log_normal(y, 2 + 0.5 * (x + 2) ** 2, 0.15)
        lower = log_normal(x, 2, 0.7) + log_normal(y, -2 - (x - 2) ** 2, 0.15)
        return np.logaddexp(np.log(0.7) + upper.sum(axis=-1), np.log(0.3) + lower.sum(axis=-1))

    def find_truth():
        # Every pair has the marginal of the problem with one pair.
        pair = on_grid(lambda x, y: log_likelihood(x[..., None], y[..., None]), box, (1500, 1000))
        return replace(
            pair,
            marginals={n: pair.marginals[axis] for axis in box for n in element_names(axis, pairs)},
            log_evidence=pairs * pair.log_evidence,
            regions={
                "upper": Region(0.7, lambda values: values["y[0]"] > 0),
                "lower": Region(0.3, lambda values: values["y[0]"] <= 0),
            },
        )

    priors = {axis: Vector(ends, pairs) for axis, ends in box.items()}
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


BUILDERS = {
    "rosenbrock-2": partial(rosenbrock, 2),
    "rosenbrock-10": partial(rosenbrock, 10),
    "funnel-10": partial(funnel, bounded=True),
    "funnel-10-flat": partial(funnel, bounded=False),
    "two-gaussians-heavy-wide": partial(two_gaussians, 1.0, 0.5),
    "two-gaussians-heavy-narrow": partial(two_gaussians, 0.5, 1.0),
    **{
        f"narrowing-{ratio}": partial(two_gaussians, 1 / ratio, 1.0, may_miss_mode=True)
        for ratio in (2.5, 3, 4, 6, 10)
    },
    "eggbox": eggbox,
    "ring": ring,
    "gaussian-50": partial(correlated_gaussian, 50),
    "gaussian-100": partial(correlated_gaussian, 100),
    "two-bananas-2": partial(two_bananas, 1),
    "two-bananas-6": partial(two_bananas, 3),
}
