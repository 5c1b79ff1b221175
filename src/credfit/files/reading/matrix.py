"""A square matrix, such as a covariance, from a file of its own."""

import math
import warnings
from pathlib import Path

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError


def read_matrix(path: str) -> Floats:
    """From NumPy's .npy, or from text: n rows of n numbers, or a column of n and then them all."""
    file = Path(path).expanduser()
    try:
        if file.suffix.lower() == ".npy":
            matrix = np.atleast_2d(np.load(file, allow_pickle=False).astype(float))
        else:
            text = file.read_text(encoding="utf-8-sig", errors="replace")
            with warnings.catch_warnings(action="ignore"):  # of an empty file
                matrix = np.loadtxt(text.replace(",", " ").splitlines(), ndmin=2)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: this is not a matrix of numbers ({error})") from error
    size = math.isqrt(matrix.size)
    if size and matrix.shape == (size**2 + 1, 1) and matrix[0, 0] == size:
        return matrix[1:].reshape(size, size)
    if matrix.shape != (size, size):
        raise InputError(f"{path}: the matrix has shape {matrix.shape}, and must be square")
    return matrix
