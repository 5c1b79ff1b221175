"""Formats that state their own columns, units and masks: astropy's, and Parquet."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from credfit.errors import InputError
from credfit.files.tables.table import Table, choose_sheet, find_column, matching_columns

_ELEMENT = re.compile(r"(.+)\[(\d{1,6})\]")


class Described(Table):
    """``fetch`` gives a column by name, as any kind of array.

    Where a ``wanted`` column holds a vector in each cell, its elements become the rows. A name
    such as ``flux[2]`` is one element of each.
    """

    def __init__(
        self, names: Sequence[str], fetch: Callable[[str], Any], wanted: Sequence[str]
    ) -> None:
        self._own, self._fetch = list(names), cache(fetch)
        elements = [name for name in wanted if name not in names and _ELEMENT.fullmatch(name)]
        self.names = [*names, *dict.fromkeys(elements)]
        shapes = [self._column(i).shape for n in wanted for i in matching_columns(self.names, n)]
        rows, *vector = max(shapes, key=len, default=(0,))
        self._vector = tuple(vector)
        if vector and rows > 1:
            self.notes = [f"the vectors in the table's {rows} rows were joined end to end"]

    def cells(self, column: int) -> NDArray[Any] | Sequence[str]:
        values = self._flat(column)
        if values.dtype.kind not in "iuf":
            return self.texts(column)
        # float32 is kept, since a filler such as -99.9 is another number in float64.
        kind = np.float32 if values.dtype.kind == "f" and values.itemsize == 4 else np.float64
        return values.astype(kind).filled(np.nan)

    def texts(self, column: int) -> Sequence[str]:
        values = self._flat(column)
        if values.dtype.kind in "Mm":  # times in nanoseconds would come out as plain integers
            values = values.astype(f"{values.dtype.kind}8[us]")
        return [_as_text(cell) for cell in values.tolist()]

    def place(self, row: int) -> str:
        row, element = divmod(row, int(np.prod(self._vector)))
        return f"row {row + 1}" + f", element {element + 1}" * bool(self._vector)

    def unit(self, column: int) -> Any:
        name, element = self._source(column)
        unit = getattr(self._fetch(name), "unit", None)
        if type(unit).__name__ == "UnrecognizedUnit":
            return str(unit)
        return super().unit(column) if unit is None and element is None else unit

    def _source(self, column: int) -> tuple[str, int | None]:
        if column < len(self._own):
            return self._own[column], None
        name, element = _ELEMENT.findall(self.names[column])[0]
        return self._own[find_column(self._own, name)], int(element)

    def _column(self, column: int) -> Any:
        name, element = self._source(column)
        given = self._fetch(name)
        plain = np.asarray(getattr(given, "value", given))  # of a Quantity or a Time
        values = np.ma.array(plain, mask=np.asarray(getattr(given, "mask", False)))
        if values.dtype.kind == "O" and len(values) and np.ndim(values[0]):
            if len({np.shape(cell) for cell in values}) > 1:
                raise InputError(f"the vectors in column {name!r} differ in length")
            values = np.ma.stack(list(values))
        if element is None:
            return values
        if values.ndim != 2 or element >= values.shape[1]:
            raise InputError(f"column {name!r} has no element {element} (counting from 0)")
        return values[:, element]

    def _flat(self, column: int) -> Any:
        values = self._column(column)
        if values.ndim == 1:
            return values.repeat(int(np.prod(self._vector))) if self._vector else values
        if values.shape[1:] != self._vector:
            raise InputError(
                f"the vectors in column {self.names[column]!r} have shape {values.shape[1:]}, "
                f"unlike the other columns; name one element, as in {self.names[column]}[0]"
            )
        return values.ravel()


def _as_text(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    return (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip()


def _from_astropy(table: Any, wanted: Sequence[str]) -> Table:
    return Described(table.colnames, table.__getitem__, wanted)


def read_ascii(kind: str, path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    """One of the text formats that astropy knows as ``kind``."""
    from astropy.io import ascii

    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return _from_astropy(ascii.read(lines, format=kind, guess=False), wanted)


def read_fits(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    from astropy.io import fits
    from astropy.table import Column
    from astropy.table import Table as AstropyTable
    from astropy.time import TIME_SCALES

    def read(part: Any) -> Table:
        table = AstropyTable.read(part, unit_parse_strict="silent")
        for column in part.columns:
            # For precision, a time may be stored as two numbers that add up to it.
            if column.format == "2D" and str(column.coord_type).lower() in (*TIME_SCALES, "time"):
                unit = column.unit or column.coord_unit
                table[column.name] = Column(np.sum(table[column.name].data, axis=1), unit=unit)
        return _from_astropy(table, wanted)

    with fits.open(path) as parts:
        tables = [part for part in parts if isinstance(part, fits.BinTableHDU | fits.TableHDU)]
        return choose_sheet(_by_title(tables, read), wanted, sheet)


def read_votable(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    from astropy.io import votable

    def read(part: Any) -> Table:
        return _from_astropy(part.to_table(use_names_over_ids=True), wanted)

    with path.open("rb") as stream:
        tables = list(votable.parse(stream, verify="ignore").iter_tables())
    return choose_sheet(_by_title(tables, read), wanted, sheet)


def read_parquet(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    from pyarrow import parquet

    schema = parquet.read_schema(path)
    if b"table_meta_yaml" in (schema.metadata or {}):  # where astropy keeps units and masks
        from astropy.table import Table as AstropyTable

        return _from_astropy(AstropyTable.read(path, format="parquet"), wanted)

    def fetch(name: str) -> Any:
        return parquet.read_table(path, columns=[name]).column(0).to_numpy()

    return Described(schema.names, fetch, wanted)


def _by_title(parts: Sequence[Any], read: Callable[[Any], Table]) -> dict[str, Callable[[], Table]]:
    """By each part's name, or by its number where that does not tell it from the others."""
    names = [part.name for part in parts]
    return {
        part.name if part.name and names.count(part.name) == 1 else str(number): partial(read, part)
        for number, part in enumerate(parts, 1)
    }
