"""Check and factorise the covariance matrices that users give."""

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError

_ASYMMETRY = 1e-5  # as a correlation: room for a matrix that was printed or kept in float32
_DIRECT = 64


def check_symmetric(matrix: Floats, what: str) -> None:
    """Refuse (..., n, n) unless it is finite and symmetric, with no negative variance."""
    if not np.isfinite(matrix).all():
        raise InputError(f"{what} holds NaN or infinity")
    variances = matrix.diagonal(axis1=-2, axis2=-1)
    if (variances < 0).any():
        raise InputError(f"{what} is not positive definite: its diagonal has {variances.min():g}")
    sd = np.sqrt(variances)
    uneven = np.abs(matrix - matrix.mT) > _ASYMMETRY * sd[..., None] * sd[..., None, :]
    if uneven.any():
        *source, row, column = np.argwhere(uneven)[0]
        raise InputError(
            f"{what} is not symmetric: it has {matrix[*source, row, column]:g} on one side of "
            f"the diagonal and {matrix[*source, column, row]:g} on the other"
        )


def cholesky_factor(matrix: Floats, what: str) -> Floats:
    """The lower triangular L with L @ L.T equal to (..., n, n)."""
    check_symmetric(matrix, what)
    try:
        factor = np.asarray(np.linalg.cholesky(matrix), dtype=float)
        # A singular matrix may get through by rounding.
        kept = factor.diagonal(axis1=-2, axis2=-1) ** 2 / matrix.diagonal(axis1=-2, axis2=-1)
        if kept.min() > 4e-16 * matrix.shape[-1]:
            return factor
    except np.linalg.LinAlgError:
        pass
    raise InputError(
        f"{what} is not positive definite: its smallest eigenvalue is "
        f"{np.linalg.eigvalsh(matrix).min():.3g}"
    )


def lower_inverse(factor: Floats) -> Floats:
    """By halves, which takes a quarter of a general inverse's work."""
    if factor.shape[-1] <= _DIRECT:
        # An upper triangle needs no pivoting.
        return np.asarray(np.linalg.inv(factor.mT).mT, dtype=float)
    half = factor.shape[-1] // 2
    inverse = np.zeros_like(factor)
    first = inverse[..., :half, :half] = lower_inverse(factor[..., :half, :half])
    second = inverse[..., half:, half:] = lower_inverse(factor[..., half:, half:])
    inverse[..., half:, :half] = -second @ factor[..., half:, :half] @ first
    return inverse
