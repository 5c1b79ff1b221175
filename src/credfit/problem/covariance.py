"""A covariance matrix of y, factorised once."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.matrices import cholesky_factor, lower_inverse
from credfit.problem.points import of_sources
from credfit.units import in_unit

if TYPE_CHECKING:
    from credfit.problem.dataset import Dataset


class Whitening(NamedTuple):
    """``matrix @ (y - model)`` has independent entries, of variance 1 + growth * scatter**2.

    Each field has a source axis in front if the sources differ in covariance or in gaps.
    """

    matrix: Floats
    log_determinant: Any
    growth: Any
    factor: Floats  # the matrix's inverse
    axes: Floats | None = None  # turns the entries back, so that each belongs to its point

    def at(self, sources: Indices | None) -> "Whitening":
        pairs = zip(self, (2, 0, 1, 2, 2), strict=True)
        return Whitening(*(of_sources(field, sources, axes) for field, axes in pairs))

    def forward(self, vectors: Floats) -> Floats:
        """The matrix times each of (rows, vectors, points)."""
        return _product(vectors, self.matrix.mT)

    def backward(self, vectors: Floats) -> Floats:
        """Likewise its transpose."""
        return _product(vectors, self.matrix)

    def undo(self, vectors: Floats) -> Floats:
        """Likewise its inverse."""
        return _product(vectors, self.factor.mT)

    def turn_back(self, vectors: Floats) -> Floats:
        return vectors if self.axes is None else _product(vectors, self.axes.mT)


def factorise(dataset: "Dataset", widths: Mapping[str, Any]) -> Whitening:
    """Of the data set's matrix, with the squares of the fixed ``widths`` added to its diagonal."""
    layout, unit = dataset.layout, dataset.unit
    squared = None if unit is None else getattr(unit, "function_unit", unit) ** 2
    given = in_unit(dataset.noise.covariance, squared, "the covariance")
    matrix, identity = layout.matrix(given, "the covariance"), np.eye(layout.count)
    for width in widths.values():
        matrix = matrix + np.square(width)[..., None] * identity
    present = layout.present
    if present is not None:
        matrix = np.where(present[:, None] & present[..., None], matrix, identity)
    factor = cholesky_factor(matrix, "the covariance")
    inverse = lower_inverse(factor)
    log_determinant = -np.log(factor.diagonal(axis1=-2, axis2=-1)).sum(axis=-1)
    if not dataset.fitted:
        return Whitening(inverse, log_determinant, 0.0, factor)
    # On these axes, any scatter leaves the entries independent.
    felt = inverse if present is None else inverse * present[:, None]
    growth, axes = np.linalg.eigh(felt @ felt.mT)
    return Whitening(axes.mT @ inverse, log_determinant, growth.clip(0), factor @ axes, axes)


def _product(vectors: Floats, matrix: Floats) -> Floats:
    if matrix.ndim > 2:
        return vectors @ matrix
    return (vectors.reshape(math.prod(vectors.shape[:2]), len(matrix)) @ matrix).reshape(
        vectors.shape
    )  # one large product
