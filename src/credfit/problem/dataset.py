"""Measurements, checked and brought to float64."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.errors import InputError


class Dataset:
    """Predictors, measured values and their errors. Nothing shares memory with the caller.

    ``y`` and ``errors`` hold the points in use, flattened. ``x`` stays whole, since a model
    may need its full grid.
    """

    def __init__(self, x: Any, y: Any, errors: Any = None) -> None:
        measured = _floats(y, "y")
        self.shape = measured.shape
        self.x = as_predictors(x)
        missing = np.isnan(measured)
        for predictor in arrays_in(self.x):
            if predictor.dtype.kind == "f" and _squeezed(predictor.shape) == _squeezed(self.shape):
                missing = missing | np.isnan(predictor).reshape(self.shape)
        if missing.all():
            raise InputError("there are no data: y is empty, or every point is NaN or masked")
        self.left_out = int(missing.sum())
        self.used: Indices | slice = np.flatnonzero(~missing) if self.left_out else slice(None)
        self.y: Floats = measured.ravel()[self.used]
        self._refuse(np.isinf(self.y), self.y, "y", "mark a missing value with NaN")
        self.errors = None if errors is None else self._checked_errors(errors, y)

    def conform(self, array: Floats, what: str) -> Floats:
        """``array`` in the shape of y, without ever forming an n by n table."""
        if _squeezed(array.shape) == _squeezed(self.shape):
            return array.reshape(self.shape)
        try:
            return np.broadcast_to(array, self.shape)
        except ValueError:
            raise InputError(
                f"{what} has shape {array.shape}, which does not match y's shape {self.shape}"
            ) from None

    def _checked_errors(self, errors: Any, y: Any) -> Floats:
        sd = self.conform(_floats(errors, "errors"), "errors").ravel()[self.used]
        unit, wanted = getattr(errors, "unit", None), getattr(y, "unit", None)
        if unit is not None and wanted is not None and unit != wanted:
            if not unit.is_equivalent(wanted):
                raise InputError(f"errors are in {unit}, which cannot be converted to y's {wanted}")
            sd = sd * unit.to(wanted)
        self._refuse(
            ~((sd > 0) & (sd < np.inf)), sd, "the error", "errors must be positive and finite"
        )
        return sd

    def _refuse(self, bad: Any, values: Floats, what: str, advice: str) -> None:
        if bad.any():
            first = int(bad.argmax())
            flat = np.arange(int(np.prod(self.shape)))[self.used][first]
            where = ", ".join(str(i) for i in np.unravel_index(flat, _squeezed(self.shape) or 1))
            more = f" ({bad.sum()} points in all)" if bad.sum() > 1 else ""
            raise InputError(
                f"{what} in row {where} (counting from 0) is {values[first]:g}{more}: {advice}"
            )


def as_predictors(x: Any) -> Any:
    """A copy of x whose lists and columns of numbers are plain arrays."""
    return map_arrays(_as_arrays(x), _plain)


def map_arrays(x: Any, change: Callable[[Any], Any]) -> Any:
    """Apply ``change`` to each array in an x that may be a tuple, list or dict of them."""
    if isinstance(x, np.ndarray):
        return change(x)
    if isinstance(x, Mapping):
        return {key: map_arrays(part, change) for key, part in x.items()}
    if isinstance(x, tuple | list):
        parts = [map_arrays(part, change) for part in x]
        return getattr(type(x), "_make", type(x))(parts)
    return x.copy() if hasattr(x, "columns") else x


def arrays_in(x: Any) -> list[Any]:
    found: list[Any] = []
    map_arrays(x, found.append)
    return found


def _as_arrays(x: Any) -> Any:
    """Turn lists and columns of numbers into arrays, and keep the containers around them."""
    if isinstance(x, Mapping):
        return {key: _as_arrays(part) for key, part in x.items()}
    if isinstance(x, tuple | list):
        is_named = hasattr(x, "_make")
        if not is_named and all(np.isscalar(part) or part is None for part in x):
            return np.array([np.nan if part is None else part for part in x])
        parts = [_as_arrays(part) for part in x]
        shapes = {getattr(part, "shape", None) for part in parts}
        if isinstance(x, list) and len(shapes) == 1 and None not in shapes:
            return np.ma.stack(parts)
        return getattr(type(x), "_make", type(x))(parts)
    if isinstance(x, range) or (hasattr(x, "__array__") and not hasattr(x, "columns")):
        return np.asanyarray(x)
    return x


def _plain(array: Any) -> Any:
    """A native, unmasked copy. Integers stay so for now: a model may index with them."""
    has_gaps = bool(np.any(getattr(array, "mask", False)))
    if array.dtype.kind == "f" or (array.dtype.kind in "iu" and has_gaps):
        return _floats(array, "x")
    return np.array(array, dtype=np.int64 if array.dtype.kind in "iu" else None)


def _floats(given: Any, name: str) -> Floats:
    """A float64 copy, with NaN for whatever is masked."""
    try:
        if hasattr(given, "isna"):
            given = given.to_numpy(na_value=np.nan)
        if np.iscomplexobj(given):
            raise TypeError("they are complex; fit the real and imaginary parts as rows of y")
        array = np.array(given, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers: {error}") from None
    array[np.asarray(getattr(given, "mask", False), dtype=bool)] = np.nan
    return array


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)
