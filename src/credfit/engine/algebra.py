"""Small batched array operations that the engine needs in many places."""

from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from credfit.arrays import Floats, Indices, Mask

EPSILON = float(np.finfo(float).eps)
_Arrays = TypeVar("_Arrays", bound=tuple[Any, ...])


def triangular_root(rows: Floats) -> Floats:
    """An upper triangular R with R.T @ R equal to rows.T @ rows, for (..., rows, columns).

    Cholesky is quicker, but squares the condition number, so QR takes over when that shows.
    """
    if rows.shape[-2] >= rows.shape[-1]:
        gram = rows.mT @ rows
        squares = np.einsum("...ii->...i", gram)
        empty = squares == 0
        squares += empty
        with suppress(np.linalg.LinAlgError):
            root = np.linalg.cholesky(gram).mT
            if not (diagonal_of(root) ** 2 < 1e-10 * squares).any():
                return root * ~empty[..., None]
    return np.asarray(np.linalg.qr(rows, mode="r"))


def small_inverse(factor: Floats) -> Floats:
    """Of lower triangular matrices. For thousands of small ones this is far quicker than LAPACK."""
    inverse = np.zeros_like(factor)
    for row in range(factor.shape[-1]):
        inverse[..., row, row] = 1 / factor[..., row, row]
        for column in range(row):
            inner = range(column, row)
            total = sum(factor[..., row, k] * inverse[..., k, column] for k in inner)
            inverse[..., row, column] = -total * inverse[..., row, row]
    return inverse


def definite_inverse(matrices: Floats) -> Floats:
    """Of a stack of positive definite matrices. May raise ``LinAlgError``."""
    if len(matrices) < 8 * matrices.shape[-1] ** 3:
        return np.linalg.inv(matrices)
    root = small_inverse(np.linalg.cholesky(matrices))
    return root.mT.copy() @ root


def diagonal(vectors: Floats) -> Floats:
    """Diagonal matrices, one for each vector on the last axis."""
    return vectors[..., None] * np.eye(vectors.shape[-1])


def diagonal_of(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=-2, axis2=-1)


def column_norms(matrices: Floats) -> Floats:
    norms: Floats = np.sqrt(np.einsum("...ij,...ij->...j", matrices, matrices))
    return norms


def times(matrices: NDArray[Any], vectors: NDArray[Any]) -> NDArray[Any]:
    """Each matrix times its vector."""
    return (matrices @ vectors[..., None])[..., 0]


def log_sum(terms: Floats, axis: int = -1) -> Floats:
    """The logarithm of a sum, from the logarithms of its terms."""
    if terms.shape[axis] == 1:
        return terms.squeeze(axis)
    top = np.maximum(terms.max(axis=axis, keepdims=True), -1e300)
    # exp is three times slower where it underflows.
    total = np.exp(np.maximum(terms - top, -700.0)).sum(axis=axis)
    result: Floats = np.log(total) + terms.max(axis=axis)
    return result


def log_add(first: Floats, second: Floats) -> Floats:
    """``np.logaddexp`` to 1e-16 absolute, in a third of the time."""
    gap = np.fmax(-np.abs(first - second), -40.0)
    result: Floats = np.maximum(first, second) + np.log(1 + np.exp(gap))
    return result


def normalised(log_weights: Floats, axis: int = -1) -> Floats:
    """Weights that sum to one; equal ones if all are zero."""
    top = log_weights.max(axis=axis, keepdims=True)
    weights: Floats = np.exp(np.fmax(log_weights - top, -700.0))
    return weights / weights.sum(axis=axis, keepdims=True)


def effective_count(weights: Floats) -> Floats:
    """Kish's effective number of draws, over the last axis."""
    count: Floats = weights.sum(axis=-1) ** 2 / np.maximum(np.vecdot(weights, weights), 1e-300)
    return count


def categories(weights: Floats, uniform: Floats) -> Indices:
    """For each uniform number (..., count), the index whose share of (..., options) holds it."""
    edges = weights.cumsum(axis=-1).reshape(-1, weights.shape[-1])
    offset = np.arange(len(edges))[:, None]
    edges = np.nan_to_num(edges / edges[:, -1:]) + offset
    found = edges.ravel().searchsorted(uniform.reshape(len(edges), -1) + offset, side="right")
    last = weights.shape[-1] - 1
    return np.minimum(found - offset * (last + 1), last).reshape(uniform.shape)


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling along the last axis."""
    return categories(weights, (np.arange(count) + rng.random((*weights.shape[:-1], 1))) / count)


def gather(array: NDArray[Any], indices: Indices) -> NDArray[Any]:
    """From (sources, ..., count), each source's entries at its (sources, *shape) indices."""
    if len(array) == 1:
        return array.take(indices[0], axis=-1)
    flat = indices.reshape(len(indices), *(1,) * (array.ndim - 2), -1)
    return np.take_along_axis(array, flat, axis=-1).reshape(array.shape[:-1] + indices.shape[1:])


def select(arrays: _Arrays, index: Any) -> _Arrays:
    """Index every array in a named tuple, and in the named tuples inside it."""
    fields: list[Any] = [
        part if part is None else select(part, index) if isinstance(part, tuple) else part[index]
        for part in arrays
    ]
    return type(arrays)(*fields)


def join(parts: list[_Arrays], axis: int) -> _Arrays:
    """Concatenate named tuples of arrays, field by field."""
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*(np.concatenate(field, axis) for field in zip(*parts, strict=True)))


def choose(mask: Mask, yes: _Arrays, no: _Arrays) -> _Arrays:
    """For each leading row, the fields of ``yes`` where ``mask`` and of ``no`` elsewhere."""
    if mask.all():
        return yes
    return type(yes)(
        *(np.where(mask, first.T, second.T).T for first, second in zip(yes, no, strict=True))
    )
