"""A square matrix, such as a covariance, from a file of its own."""

import math
from pathlib import Path

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.files.reading.columns import Columns, ReadOptions, open_columns
from credfit.files.tables.delimited import Delimited


def read_matrix(path: str, decimal: str | None = None) -> Floats:
    """From NumPy's .npy, or a table: n rows of n numbers, or a column of n and then them all."""
    if Path(path).suffix.lower() == ".npy":
        matrix = _from_npy(path)
    else:
        with open_columns(path, [], ReadOptions(decimal=decimal)) as columns:
            matrix = _from_table(columns)
    size = math.isqrt(matrix.size)
    if size and matrix.shape == (size**2 + 1, 1) and matrix[0, 0] == size:
        return matrix[1:].reshape(size, size)
    if matrix.shape != (size, size):
        raise InputError(f"{path}: the matrix has shape {matrix.shape}, and must be square")
    # As pandas writes it, the rows and columns are numbered, and the corner is blank.
    is_numbered = size > 1 and np.isnan(matrix[0, 0]) and (matrix[0, 1:] == matrix[1:, 0]).all()
    return matrix[1:, 1:] if is_numbered and (np.diff(matrix[0, 1:]) == 1).all() else matrix


def _from_npy(path: str) -> Floats:
    try:
        return np.atleast_2d(np.load(Path(path).expanduser(), allow_pickle=False).astype(float))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: this is not a matrix of numbers ({error})") from error


def _from_table(columns: Columns) -> Floats:
    """Columns of labels before and after the numbers are left out."""
    if not isinstance(table := columns.table, Delimited):
        raise InputError("give a matrix as text, as .xlsx or as .npy")
    indices = range(min(table.layout.numeric, default=0), table.layout.needed)
    found = [columns.column_at(index, f"col{index + 1}") for index in indices]
    if compound := [own.name for own in found if own.has_errors or np.any(own.side)]:
        raise InputError(f"column {compound[0]!r} holds limits or errors, which a matrix cannot")
    return np.column_stack([column.values for column in found])
