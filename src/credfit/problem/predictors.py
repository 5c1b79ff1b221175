"""Bring what users give as x, and as columns of numbers, to plain arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import InputError
from credfit.units import in_unit, unit_of, with_unit


class Unshared(np.ndarray):
    """Marks float64 numbers that nobody else holds, so that a Dataset need not copy them."""

    def __copy__(self) -> Any:
        return self.view(np.ndarray)


def as_predictors(x: Any) -> tuple[Any, list[Any]]:
    """A copy of x whose lists and columns of numbers are plain arrays, and each one's unit."""
    if type(x) is np.ndarray:
        return _plain(x), [None]
    x = _as_arrays(x)
    return map_arrays(x, _plain), [unit_of(array) for array in arrays_in(x)]


def in_units_of_data(x: Any, units: Sequence[Any]) -> Any:
    """Another x as plain arrays, in the ``units`` that the data's x had."""
    wanted = iter(units)
    return map_arrays(_as_arrays(x), lambda a: _plain(in_unit(a, next(wanted, None), "x")))


def with_units(x: Any, units: Sequence[Any]) -> Any:
    """The inverse of ``as_predictors``."""
    each = iter(units)
    return map_arrays(x, lambda array: with_unit(array, next(each)))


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


def gaps_in(predictor: Any, shape: tuple[int, ...]) -> Mask | bool:
    """The points of a y of this shape at which an array of one or several predictors is NaN."""
    if predictor.dtype.kind != "f" or not (gaps := np.isnan(predictor)).any():
        return False
    own, wanted = squeezed(predictor.shape), squeezed(shape)
    if own == wanted:
        return gaps.reshape(shape)
    # Where either end may count the predictors, nothing says which one does.
    axes = [axis for axis, rest in ((0, own[1:]), (-1, own[:-1])) if rest == wanted]
    return gaps.reshape(own).any(axis=axes[0]).reshape(shape) if len(axes) == 1 else False


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)


def _as_arrays(x: Any) -> Any:
    """Turn lists and columns of numbers into arrays, and keep the containers around them."""
    if isinstance(x, Mapping):
        return {key: _as_arrays(part) for key, part in x.items()}
    if isinstance(x, tuple | list):
        is_named = hasattr(x, "_make")
        if not is_named and all(np.isscalar(part) or part is None for part in x):
            return np.array([np.nan if part is None else part for part in x])
        parts = [_as_arrays(part) for part in x]
        if units := [unit for part in parts if (unit := unit_of(part)) is not None]:
            if isinstance(x, list) and not any(np.ndim(part) for part in parts):
                return np.array(in_unit(parts, units[0], "one value of x")) << units[0]
            return getattr(type(x), "_make", type(x))(parts)
        shapes = {getattr(part, "shape", None) for part in parts}
        if isinstance(x, list) and len(shapes) == 1 and None not in shapes:
            return np.ma.stack(parts)
        return getattr(type(x), "_make", type(x))(parts)
    if isinstance(x, range) or (hasattr(x, "__array__") and not hasattr(x, "columns")):
        return np.asanyarray(x)
    return x


def _plain(array: Any) -> Any:
    """A native, unmasked copy. Integers stay so for now: a model may index with them."""
    array = np.asanyarray(array)
    has_gaps = hasattr(array, "mask") and bool(np.any(array.mask))
    if array.dtype.kind == "f" or (array.dtype.kind in "iu" and has_gaps):
        return as_floats(array, "x")
    return np.array(array, dtype=np.int64 if array.dtype.kind in "iu" else None)


def as_floats(given: Any, name: str) -> Floats:
    """A float64 copy, with NaN for whatever is masked."""
    if type(given) is Unshared:
        return given.view(np.ndarray)
    if type(given) is np.ndarray and given.dtype.kind == "f":
        return given.astype(float, order="C")
    try:
        if hasattr(given, "isna"):
            given = given.to_numpy(na_value=np.nan)
        if isinstance(given, list | tuple) and any(getattr(p, "ndim", 0) for p in given[:1]):
            given = [as_floats(part, name) for part in given]  # stacking would drop their masks
        if np.iscomplexobj(given):
            raise TypeError("they are complex; fit the real and imaginary parts as rows of y")
        array = np.array(given, dtype=float, order="C")
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers: {error}") from None
    array[np.asarray(getattr(given, "mask", False), dtype=bool)] = np.nan
    return array
