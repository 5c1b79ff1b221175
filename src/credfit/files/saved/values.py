"""Plain values to JSON and back. Arrays go elsewhere, and leave a reference.

What JSON lacks becomes an object whose ``"$"`` says what it is. Reading can only ever build
the types that are listed here.
"""

import dataclasses
import hashlib
import json
import math
from collections import namedtuple
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib import format as npy

from credfit.files.saved import tables
from credfit.files.saved.unsaved import UnsavedObject, name_of, unsaved_in

_TAG = "$"
_EXACT = 2**53  # other readers of JSON round larger integers
_MOST_INLINE = 16  # numbers; a variable of its own would take kilobytes


@dataclasses.dataclass(frozen=True)
class Placed:
    """Stands for an array that is already in the file, and that its reader takes piece by piece."""

    variable: str


def encode(value: Any, store: Callable[[Any], str]) -> Any:
    """``store`` takes an array of numbers, and returns the name by which it can be found."""

    def walk(part: Any) -> Any:
        if part is None or isinstance(part, str | bool):
            return part
        if isinstance(part, int) and abs(part) < _EXACT:
            return int(part)
        if isinstance(part, float) and math.isfinite(part):
            return float(part)
        if isinstance(part, list):
            return [walk(item) for item in part]
        if isinstance(part, Mapping) and all(isinstance(k, str) and k != _TAG for k in part):
            return {key: walk(item) for key, item in part.items()}
        tag, fields = _tagged(part, store)
        return {_TAG: tag, **walk(fields)}

    return walk(value)


def decode(encoded: Any, fetch: Callable[[str], Any], leave: Callable[[str], Any] = Placed) -> Any:
    """``fetch`` finds an array that was stored; ``leave`` makes what stands for a placed one."""
    if isinstance(encoded, list):
        return [decode(item, fetch, leave) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    fields = {key: decode(item, fetch, leave) for key, item in encoded.items()}
    if (tag := fields.pop(_TAG, None)) is None:
        return fields
    if tag == "placed":
        return leave(fields["variable"])
    if tag == "array" and "variable" in fields:
        fields["values"] = fetch(fields.pop("variable"))
    if tag not in tables.BUILDERS:
        return _BUILDERS[tag](**fields)
    if lost := unsaved_in(fields):
        return lost
    try:
        return tables.BUILDERS[tag](**fields)
    except (TypeError, ValueError):  # an x that its library cannot take back must not cost the fit
        return UnsavedObject(tag)


def fingerprint(value: Any) -> str:
    """A hash of a plain value, which is the same in every process."""

    def digest(array: Any) -> str:
        return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()

    return hashlib.sha256(json.dumps(encode(value, digest)).encode()).hexdigest()


def _tagged(value: Any, store: Callable[[Any], str]) -> tuple[str, dict[str, Any]]:
    if isinstance(value, int):
        return "integer", {"hex": hex(value)}
    if isinstance(value, float | Fraction | Decimal):
        return "float", {"text": str(float(value))}
    if isinstance(value, Mapping):
        return "dict", {"items": [list(pair) for pair in value.items()]}
    if isinstance(value, tuple):
        names = getattr(value, "_fields", None)
        return "tuple", {"items": list(value)} | ({"names": list(names)} if names else {})
    if isinstance(value, set | frozenset):
        return "set", {"items": sorted(value, key=repr)}
    if isinstance(value, slice):
        return "slice", {"ends": [value.start, value.stop, value.step]}
    if hasattr(value, "is_equivalent"):
        from credfit.files.saved.units import describe_unit

        return "unit", describe_unit(value)
    if isinstance(value, np.ndarray):
        return _tagged_array(value, store)
    if isinstance(value, np.generic | complex | bytes):
        return "scalar", {"array": np.array(value)}
    if isinstance(value, Placed):
        return "placed", {"variable": value.variable}
    if isinstance(value, UnsavedObject):
        return "unsaved", {"name": value.name}
    if tagged := tables.describe(value):
        return tagged
    if dataclasses.is_dataclass(type(value)):
        return "object", {"fields": fields_of(value)}
    if isinstance(value, SimpleNamespace):
        return "object", {"fields": vars(value)}
    return "unsaved", {"name": name_of(value)}


def fields_of(record: Any) -> dict[str, Any]:
    """Those of a dataclass or a named tuple."""
    names = getattr(record, "_fields", None) or [f.name for f in dataclasses.fields(record)]
    return {name: getattr(record, name) for name in names}


def _tagged_array(array: Any, store: Callable[[Any], str]) -> tuple[str, dict[str, Any]]:
    if np.ma.isMaskedArray(array):
        return "masked", {"values": np.asarray(array), "mask": np.ma.getmaskarray(array)}
    if (unit := getattr(array, "unit", None)) is not None:
        return "quantity", {"values": np.asarray(array), "unit": unit}
    array = np.asarray(array)
    if array.dtype.hasobject:
        return "array", {"dtype": "O", "shape": list(array.shape), "values": array.ravel().tolist()}
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    fields: dict[str, Any] = {"dtype": npy.dtype_to_descr(array.dtype), "shape": list(array.shape)}
    if not _is_native_to_netcdf(array.dtype):
        array = np.frombuffer(array.tobytes(), np.uint8)
    if array.size > _MOST_INLINE:
        return "array", fields | {"variable": store(array)}
    return "array", fields | {"values": array.ravel().tolist()}


def _is_native_to_netcdf(dtype: Any) -> bool:
    return dtype.kind in "iub" or dtype in (np.float32, np.float64)


def _array(dtype: Any, shape: list[int], values: Any) -> Any:
    if dtype == "O":
        return np.fromiter(values, object, len(values)).reshape(shape)
    dtype = npy.descr_to_dtype(dtype)
    if _is_native_to_netcdf(dtype):
        return np.asarray(values, dtype).reshape(shape)
    # frombuffer refuses to make objects of bytes.
    return np.frombuffer(np.asarray(values, np.uint8), dtype).reshape(shape)


def _tuple(items: list[Any], names: list[str] | None = None) -> tuple[Any, ...]:
    return tuple(items) if names is None else namedtuple("Named", names, rename=True)(*items)


def _unit(**described: Any) -> Any:
    from credfit.files.saved.units import rebuild_unit

    return rebuild_unit(described)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "integer": lambda hex: int(hex, 16),
    "float": lambda text: float(text),
    "dict": lambda items: dict(items),
    "tuple": _tuple,
    "set": lambda items: set(items),
    "slice": lambda ends: slice(*ends),
    "unit": _unit,
    "array": _array,
    "masked": lambda values, mask: np.ma.array(values, mask=mask),
    "quantity": lambda values, unit: values << unit,
    "scalar": lambda array: array[()],
    "object": lambda fields: SimpleNamespace(**fields),
    "unsaved": UnsavedObject,
}
