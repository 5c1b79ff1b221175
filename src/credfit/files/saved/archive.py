"""One saved file: groups for other programs to read, and a description that ties them together."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from credfit.errors import InputError
from credfit.files.saved.netcdf import Group, Pieces, Variable, write_netcdf
from credfit.files.saved.values import Placed, decode, encode
from credfit.units import unit_of

FORMAT = 1

_FORMAT_KEY, _KIND_KEY = "credfit_format_version", "credfit_result"
_OWN_GROUP, _DESCRIPTION = "credfit", "description"
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# ArviZ makes dimensions of these names, and fails on a variable that has one.
_RESERVED = {"chain", "draw", "sample", "metric", "summary", "hdi", "ci_bound", "quantile"}
_LONGEST_NAME = 200  # bytes; netCDF allows 256, and a suffix may follow


class Unreadable(InputError):
    """A file is not a saved result that this version can read."""


class Archive:
    """Collects the arrays of a file. One that is placed in a group is not stored again."""

    def __init__(self) -> None:
        self.attributes: dict[str, Any] = {}
        self._groups: dict[str, dict[str, Variable]] = defaultdict(dict)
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

    def place(
        self, group: str, name: str, dims: Sequence[str], values: Any, unit: Any = None
    ) -> Placed:
        """Put an array where other programs look for it. A coordinate is its own one dimension."""
        unit = unit_of(values) if unit is None else unit
        attributes = {} if unit is None else {"units": str(unit)}
        if list(dims) != [name] and (wanted := name) != (name := self.name(group, name)):
            attributes["long_name"] = printable(wanted)
        if not isinstance(values, Pieces) and (values := np.asarray(values)).dtype.kind in "fiub":
            self._stored[_key(values)].append((values, f"{group}/{name}"))
        self._groups[group][name] = Variable(dims, values, attributes)
        return Placed(f"{group}/{name}")

    def groups(self) -> dict[str, Group]:
        shared = {
            "inference_library": "credfit",
            "inference_library_version": version("credfit"),
            "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        groups = {name: Group(variables, shared) for name, variables in self._groups.items()}
        return {"/": Group({}, shared | self.attributes), **groups}

    def write(self, path: str | os.PathLike[str], kind: str, content: Any) -> None:
        """Save the groups, and beside them ``content``, which is any plain value."""
        text = json.dumps(encode(content, self._store), separators=(",", ":"), allow_nan=False)
        letters = np.frombuffer(text.encode(), np.uint8)
        self._groups[_OWN_GROUP][_DESCRIPTION] = Variable(["byte"], letters)
        self.attributes |= {_FORMAT_KEY: FORMAT, _KIND_KEY: kind}
        write_netcdf(path, self.groups())

    def _store(self, array: Any) -> str:
        for other, path in (alike := self._stored[_key(array)]):
            if other is array or np.array_equal(other.ravel(), array.ravel(), equal_nan=True):
                return path
        name = f"array_{len(self._groups[_OWN_GROUP])}"
        self._groups[_OWN_GROUP][name] = Variable([f"length_{array.size}"], array.ravel())
        alike.append((array, f"{_OWN_GROUP}/{name}"))
        return alike[-1][1]


def _key(array: Any) -> tuple[Any, ...]:
    """The same for equal arrays, and quick to find."""
    return array.dtype, array.size, array.flat[:: array.size // 64 + 1].tobytes()


def printable(text: str) -> str:
    """HDF5 cannot hold every string."""
    return text if text.isprintable() else ascii(text)


def read(path: str | os.PathLike[str]) -> tuple[str, Any]:
    """The ``kind`` and ``content`` that were written. Each ``Placed`` comes back as ``OnDisk``."""
    with _opened(path) as (file, stamp):
        _check_format(file.attrs, os.fspath(path))
        described = json.loads(file[_OWN_GROUP][_DESCRIPTION][:].tobytes())
        leave = partial(OnDisk, os.path.abspath(os.path.expanduser(path)), stamp)
        content = decode(described, lambda name: file[name][...], leave)
        return np.array(file.attrs[_KIND_KEY], str).item(), content


class OnDisk(NamedTuple):
    """An array that is read when it is wanted. No file is held open meanwhile."""

    path: str
    stamp: tuple[int, int]
    variable: str

    def read(self, last_axis: slice = slice(None)) -> Any:
        with _opened(self.path) as (file, stamp):
            if stamp != self.stamp:
                raise Unreadable(f"{self.path} has changed since it was loaded; load it again")
            return file[self.variable][..., last_axis]


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Any, tuple[int, int]]]:
    """The file, and what tells it from a later one of that name."""
    import h5py

    shown = os.fspath(path)
    try:
        raw = open(os.path.expanduser(path), "rb")  # noqa: SIM115
    except OSError as error:
        raise Unreadable(f"cannot read {shown}: {error.strerror}") from None
    with raw:
        if not (start := raw.read(len(_SIGNATURE))):
            raise Unreadable(f"{shown} is empty")
        if not _SIGNATURE.startswith(start):
            raise Unreadable(f"{shown} is not a result that credfit saved: it is not netCDF-4")
        status = os.fstat(raw.fileno())
        try:
            with h5py.File(raw, "r") as file:
                yield file, (status.st_mtime_ns, status.st_size)
        except (Unreadable, MemoryError):
            raise
        except Exception as error:
            raise damaged(path, error) from error


def damaged(path: str | os.PathLike[str], error: Exception) -> Unreadable:
    if "truncated" in str(error):
        return Unreadable(f"{os.fspath(path)} is truncated: its copy or download did not finish")
    cause = f"{type(error).__name__}: {error}"
    return Unreadable(f"{os.fspath(path)} is damaged or incomplete ({cause})")


def _check_format(attributes: Mapping[str, Any], shown: str) -> None:
    if _FORMAT_KEY not in attributes:
        raise Unreadable(
            f"{shown} is not a result that credfit saved; if another program wrote it, open it "
            "with xarray or ArviZ"
        )
    if (found := float(np.ravel(attributes[_FORMAT_KEY])[0])) > FORMAT:
        raise Unreadable(
            f"{shown} is in format version {found:g}, which is newer than this credfit reads "
            f"(up to {FORMAT}); upgrade credfit"
        )
