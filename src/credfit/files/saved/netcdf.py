"""Groups of named arrays, written as netCDF-4 or handed to xarray."""

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from credfit.files.atomic import atomic_write

if TYPE_CHECKING:
    import xarray as xr

_CHUNK_BYTES = 2**20


class Pieces(NamedTuple):
    """Floats that need never be in memory at once: ``each`` gives ``step`` of the last axis."""

    shape: tuple[int, ...]
    step: int
    each: Callable[[], Iterable[Any]]


class Variable(NamedTuple):
    dims: Sequence[str]
    values: Any  # an array, or Pieces
    attributes: Mapping[str, str] = {}


class Group(NamedTuple):
    variables: Mapping[str, Variable]
    attributes: Mapping[str, Any]


def as_datatree(groups: Mapping[str, Group]) -> "xr.DataTree":
    """It shares no memory with the groups. The root is called ``"/"``."""
    import xarray as xr

    def whole(values: Any) -> Any:
        return np.concatenate([*values.each()], -1) if isinstance(values, Pieces) else values.copy()

    datasets = {}
    for name, (variables, attributes) in groups.items():
        held = {key: (dims, whole(values), own) for key, (dims, values, own) in variables.items()}
        datasets[name] = xr.Dataset(held, attrs=attributes)
    return xr.DataTree.from_dict(datasets)


def write_netcdf(path: str | os.PathLike[str], groups: Mapping[str, Group]) -> None:
    """Not through xarray, which takes longer to import than most files take to write."""
    import h5netcdf

    with (
        atomic_write(path) as temporary,
        _PatientFile(temporary, "w+") as raw,
        h5netcdf.File(raw, "w") as file,
    ):
        for name, (variables, attributes) in groups.items():
            group = file if name == "/" else file.create_group(name)
            group.attrs.update(attributes)
            group.dimensions = {
                dim: length
                for dims, values, _ in variables.values()
                for dim, length in zip(dims, values.shape, strict=True)
            }
            for key, (dims, values, own) in variables.items():
                _write_variable(group, key, dims, values).attrs.update(own)


def _write_variable(group: Any, name: str, dims: Sequence[str], values: Any) -> Any:
    import h5py

    if isinstance(values, Pieces):
        # Not compressed: these are draws, which hardly shrink, and there may be gigabytes.
        chunks = (1, *values.shape[1:-1], min(values.step, values.shape[-1]))
        variable = group.create_variable(name, dims, float, chunks=chunks, fletcher32=True)
        for index, piece in enumerate(values.each()):
            variable[..., index * values.step : index * values.step + piece.shape[-1]] = piece
        return variable
    if not values.ndim:
        return group.create_variable(name, dims, data=values)
    if values.dtype.kind in "OU":
        return group.create_variable(name, dims, h5py.string_dtype(), values.astype(object))
    values = values.view(np.int8) if values.dtype == bool else values  # netCDF has no booleans
    lengths, room = [], _CHUNK_BYTES // values.itemsize
    for length in reversed(values.shape):
        lengths.append(min(length, room))
        room = max(1, room // length)
    packing = {"compression": "gzip", "compression_opts": 1, "shuffle": True, "fletcher32": True}
    return group.create_variable(name, dims, data=values, chunks=tuple(lengths[::-1]), **packing)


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
