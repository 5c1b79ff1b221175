"""A mixture of Student-t distributions for each source, in very few array operations.

Every component's quadratic form is one matrix product with the points' monomials, and so is
every moment that fitting needs. The freedom is chosen so that squaring replaces exp and log.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import diagonal_of, select

_LEAST_FREEDOM = 8
_CACHED_VALUES = 60_000


class Frame(NamedTuple):
    """Axes on which a source's posterior is about unit size: ``root @ (point - centre)``."""

    centre: Floats  # (sources, coordinates)
    root: Floats
    factor: Floats  # the root's inverse

    def monomials(self, points: Floats, dtype: type = np.float64) -> NDArray[np.floating]:
        """1, each axis, and each product of two: (sources, monomials, count)."""
        sources, dimension, count = points.shape
        table = np.empty((sources, (dimension + 1) * (dimension + 2) // 2, count), dtype)
        table[:, 0] = 1
        axes = table[:, 1 : dimension + 1]
        axes[...] = self.root @ (points - self.centre[..., None])
        row = dimension + 1
        for first in range(dimension):
            end = row + dimension - first
            np.multiply(axes[:, first, None], axes[:, first:], out=table[:, row:end])
            row = end
        return table


class Cloud(NamedTuple):
    """In its source's frame. What ``weight`` leaves of one belongs to a broad component."""

    weight: Floats  # (sources, components)
    mean: Floats  # (sources, components, coordinates)
    factor: Floats  # lower triangular; factor @ factor.T is the scale matrix

    def coefficients(self) -> Floats:
        """Of the monomials, such that ``heights`` of their sums are the weighted densities."""
        dimension = self.mean.shape[2]
        power, freedom = _shape(dimension)
        whitener = lower_inverse(self.factor)
        rows = np.concatenate([-whitener @ self.mean[..., None], whitener], axis=3)
        form = rows.mT @ rows / freedom
        form[..., 0, 0] += 1
        first, second = np.triu_indices(dimension + 1)
        constant = math.exp(math.lgamma(power) - math.lgamma(freedom / 2))
        constant /= (math.pi * freedom) ** (dimension / 2)
        top = constant * (self.weight + 1e-30) / diagonal_of(self.factor).prod(axis=2)
        scale = top[..., None] ** (-1 / power) * (2 - (first == second))
        return form[..., first, second] * scale

    def density(self, frame: Frame, points: Floats) -> Floats:
        """(sources, count), on the frame's axes."""
        coefficients, result = self.coefficients(), np.empty(points[:, 0].shape)
        for rows in cached_runs(len(points), coefficients.shape[1] * points.shape[2]):
            monomials = select(frame, rows).monomials(points[rows])
            heights(coefficients[rows] @ monomials, points.shape[1]).sum(axis=1, out=result[rows])
        return result

    def draw(self, frame: Frame, slots: Indices, each: int, rng: np.random.Generator) -> Floats:
        """``each`` points from every component in ``slots``: (sources, coordinates, slots, each)."""
        sources, dimension = frame.centre.shape
        own = np.arange(sources)[:, None], slots
        factors = (frame.factor[:, None] @ self.factor)[own]
        centres = (frame.centre[:, None] + self.mean @ frame.factor.mT)[own]
        points = np.empty((sources, dimension, slots.shape[1], each))
        freedom = _shape(dimension)[1]
        for rows in cached_runs(sources, points[0].size):
            shape = (len(factors[rows]), slots.shape[1], dimension, each)
            noise = rng.standard_normal(shape)
            noise *= np.sqrt(freedom / rng.chisquare(freedom, (*shape[:2], 1, each)))
            np.add(factors[rows] @ noise, centres[rows, ..., None], out=points[rows].swapaxes(1, 2))
        return points


def heights(forms: NDArray[np.floating], dimension: int) -> NDArray[np.floating]:
    """Turn the quadratic forms into densities, in place."""
    np.reciprocal(forms, out=forms)
    for _ in range(_shape(dimension)[0].bit_length() - 1):
        forms *= forms
    return forms


def cached_runs(sources: int, size: int) -> list[slice]:
    """Runs of sources whose arrays, of this size each, stay in cache together."""
    step = max(1, _CACHED_VALUES // size)
    return [slice(first, first + step) for first in range(0, sources, step)]


def lower_inverse(factor: Floats) -> Floats:
    """By substitution, which for thousands of small matrices is far quicker than LAPACK."""
    inverse = np.zeros_like(factor)
    for row in range(factor.shape[-1]):
        inverse[..., row, row] = 1 / factor[..., row, row]
        for column in range(row):
            inner = range(column, row)
            total = sum(factor[..., row, k] * inverse[..., k, column] for k in inner)
            inverse[..., row, column] = -total * inverse[..., row, row]
    return inverse


def _shape(dimension: int) -> tuple[int, int]:
    """The power of the density's denominator, a power of two, and the degrees of freedom."""
    power = 1 << math.ceil(math.log2((dimension + _LEAST_FREEDOM) / 2))
    return power, 2 * power - dimension
