"""Fit each source's cloud to weighted draws, by expectation and maximisation."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import diagonal, diagonal_of, effective_count, select
from credfit.engine.bulk.cloud import Cloud, Frame, cached_runs, root_heights, steady_factor

_STEPS = 4
_DOUBT = 1.5  # effective draws for each coordinate, by which a component keeps its old shape
_FLOOR = 1e-9


def fitted(cloud: Cloud, frame: Frame, points: Floats, weights: Floats, broad: Floats) -> Cloud:
    """``weights`` sum to one, and ``broad`` is that component's density at the points."""
    sources, dimension, count = points.shape
    monomials = np.empty((sources, (dimension + 1) * (dimension + 2) // 2, count), np.float32)
    runs = cached_runs(sources, monomials[0].size // 2)
    for rows in runs:
        monomials[rows] = select(frame, rows).monomials(points[rows], np.float32)
    effective = effective_count(weights)
    weights, broad = weights.astype(np.float32), broad.astype(np.float32)
    first, second = np.triu_indices(dimension + 1)
    for _ in range(_STEPS):
        coefficients = cloud.coefficients()[0].astype(np.float32)
        rest = np.maximum(1 - cloud.weight.sum(axis=1, keepdims=True), 0.02).astype(np.float32)
        sums = np.empty(coefficients.shape)
        for rows in runs:
            forms = coefficients[rows] @ monomials[rows]
            parts = np.square(root_heights(forms, dimension), out=forms)
            parts *= (weights[rows] / (parts.sum(axis=1) + rest[rows] * broad[rows]))[:, None]
            sums[rows] = parts @ monomials[rows].mT
        moments = np.empty((*sums.shape[:2], dimension + 1, dimension + 1))
        moments[..., first, second] = moments[..., second, first] = sums
        cloud = _maximised(cloud, moments, effective)
    return cloud


def _maximised(cloud: Cloud, moments: Floats, effective: Floats) -> Cloud:
    mass = moments[..., 0, 0] + _FLOOR
    support = mass * effective[:, None]
    trust = (support / (support + _DOUBT * (cloud.mean.shape[2] + 1)))[..., None]
    mean = moments[..., 0, 1:] / mass[..., None]
    spread = moments[..., 1:, 1:] / mass[..., None, None] - mean[..., None] * mean[..., None, :]
    trust = trust[..., None]
    scale = trust * spread + (1 - trust) * (cloud.factor @ cloud.factor.mT)
    scale += diagonal(1e-5 * (diagonal_of(scale) + mean * mean))
    mean = np.where(support[..., None] > 0.01, mean, cloud.mean)
    return Cloud(mass, mean, steady_factor(scale))
