"""One netCDF file: groups for other programs to read, and a description that ties them together."""

import io
import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import h5py
import numpy as np
import xarray as xr

from credfit.errors import InputError
from credfit.files.atomic import atomic_write
from credfit.files.saved.values import decode, encode
from credfit.units import unit_of

FORMAT = 1

_FORMAT_KEY, _KIND_KEY = "credfit_format_version", "credfit_result"
_OWN_GROUP, _DESCRIPTION = "credfit", "description"
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# ArviZ makes dimensions of these names, and fails on a variable that has one.
_RESERVED = {"chain", "draw", "sample", "metric", "summary", "hdi", "ci_bound", "quantile"}
_LONGEST_NAME = 200  # bytes; netCDF allows 256, and a suffix may follow
_CHUNK_BYTES = 2**20


class _PatientFile(io.FileIO):
    """Raises the error of a full disk only at the end, since HDF5 cannot close after one."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self._failure else super().truncate(size)

    def __exit__(self, *raised: Any) -> None:
        self.close()
        if self._failure:
            raise self._failure


class Archive:
    """Collects the arrays of a file. One that is placed in a group is not stored again."""

    def __init__(self) -> None:
        self.attributes: dict[str, Any] = {}
        self._groups: dict[str, dict[str, xr.Variable]] = defaultdict(dict)
        self._names: dict[str, set[str]] = defaultdict(_RESERVED.copy)
        self._stored: dict[Any, list[tuple[Any, str]]] = defaultdict(list)

    def name(self, group: str, wanted: str) -> str:
        """The nearest name that netCDF allows, and that the group has not yet given out."""
        name = "".join(c if c.isprintable() else "_" for c in unicodedata.normalize("NFC", wanted))
        name = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
        name = re.sub(r"^(?=\W|$)|/|\s$", "_", name)
        while name in self._names[group]:
            name += "_"
        self._names[group].add(name)
        return name

    def place(self, group: str, name: str, dims: Sequence[str], array: Any) -> None:
        """Put an array where other programs look for it. A coordinate is its own one dimension."""
        attributes = {} if (unit := unit_of(array)) is None else {"units": str(unit)}
        array = np.asarray(array)
        if list(dims) != [name] and (wanted := name) != (name := self.name(group, name)):
            attributes["long_name"] = wanted if wanted.isprintable() else ascii(wanted)
        self._groups[group][name] = xr.Variable(dims, array, attributes)
        if array.dtype.kind in "fiub":
            self._stored[_key(array)].append((array, f"{group}/{name}"))

    def tree(self) -> xr.DataTree:
        library = {"inference_library": "credfit", "inference_library_version": version("credfit")}
        library["created_at"] = datetime.now(UTC).isoformat(timespec="seconds")
        groups = {name: xr.Dataset(held, attrs=library) for name, held in self._groups.items()}
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=library | self.attributes), **groups})

    def write(self, path: str | os.PathLike[str], kind: str, content: Any) -> None:
        """Save the groups, and beside them ``content``, which is any plain value."""
        text = json.dumps(encode(content, self._store), separators=(",", ":"), allow_nan=False)
        letters = np.frombuffer(text.encode(), np.uint8)
        self._groups[_OWN_GROUP][_DESCRIPTION] = xr.Variable("byte", letters)
        self.attributes |= {_FORMAT_KEY: FORMAT, _KIND_KEY: kind}
        encoding = {
            f"/{group}": {name: _encoding(group, held) for name, held in variables.items()}
            for group, variables in self._groups.items()
        }
        with atomic_write(path) as temporary, _PatientFile(temporary, "w+") as file:
            self.tree().to_netcdf(file, engine="h5netcdf", encoding=encoding)

    def _store(self, array: Any) -> str:
        for other, path in (alike := self._stored[_key(array)]):
            if other is array or np.array_equal(other.ravel(), array.ravel(), equal_nan=True):
                return path
        name = f"array_{len(self._groups[_OWN_GROUP])}"
        self._groups[_OWN_GROUP][name] = xr.Variable(f"length_{array.size}", array.ravel())
        alike.append((array, f"{_OWN_GROUP}/{name}"))
        return alike[-1][1]


def _key(array: Any) -> tuple[Any, ...]:
    """The same for equal arrays, and quick to find."""
    return array.dtype, array.size, array.flat[:: array.size // 64 + 1].tobytes()


def _encoding(group: str, variable: xr.Variable) -> dict[str, Any]:
    if variable.dtype.kind not in "fiub" or not (variable.ndim and variable.size):
        return {}
    # Draws hardly compress, and a catalogue has gigabytes of them.
    compress = group != "posterior" or variable.nbytes < _CHUNK_BYTES
    packing = {"zlib": True, "complevel": 1, "shuffle": True} if compress else {}
    chunks, room = [], _CHUNK_BYTES // variable.dtype.itemsize
    for length in reversed(variable.shape):
        chunks.append(min(length, room))
        room = max(1, room // length)
    return {
        "fletcher32": True,
        "chunksizes": tuple(reversed(chunks)),
        "_FillValue": None,
        **packing,
    }


def read(path: str | os.PathLike[str]) -> tuple[str, Any]:
    """The ``kind`` and ``content`` that were written."""
    shown = os.fspath(path)
    try:
        with open(os.path.expanduser(path), "rb") as file:
            if not _SIGNATURE.startswith(start := file.read(len(_SIGNATURE))):
                raise InputError(f"{shown} is not a result that credfit saved: it is not netCDF-4")
            if not start:
                raise InputError(f"{shown} is empty")
            return _read(file, shown)
    except OSError as error:
        raise InputError(f"cannot read {shown}: {error.strerror}") from None


def _read(file: Any, shown: str) -> tuple[str, Any]:
    try:
        # h5py opens a file of many variables far sooner than xarray, which indexes them all.
        with h5py.File(file, "r") as opened:
            _check_format(opened.attrs, shown)
            described = json.loads(opened[_OWN_GROUP][_DESCRIPTION][:].tobytes())
            kind = opened.attrs[_KIND_KEY]
            kind = kind.decode() if isinstance(kind, bytes) else str(kind)
            return kind, decode(described, lambda name: opened[name][...])
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise damaged(shown, error) from error


def damaged(path: str | os.PathLike[str], error: Exception) -> InputError:
    if "truncated" in str(error):
        return InputError(f"{os.fspath(path)} is truncated: its copy or download did not finish")
    return InputError(
        f"{os.fspath(path)} is damaged or incomplete ({type(error).__name__}: {error})"
    )


def _check_format(attributes: Mapping[str, Any], shown: str) -> None:
    if _FORMAT_KEY not in attributes:
        raise InputError(
            f"{shown} is not a result that credfit saved; if another program wrote it, open it "
            "with xarray or ArviZ"
        )
    if (found := float(np.ravel(attributes[_FORMAT_KEY])[0])) > FORMAT:
        raise InputError(
            f"{shown} is in format version {found:g}, which is newer than this credfit reads "
            f"(up to {FORMAT}); upgrade credfit"
        )
