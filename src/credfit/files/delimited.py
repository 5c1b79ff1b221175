"""Text tables whose cells are set apart by commas, semicolons, tabs, bars or spaces."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.files.bulk import read_in_bulk
from credfit.files.cells import MISSING_WORDS, Notation, is_number, marks_shown
from credfit.files.layout import find_layout
from credfit.files.lines import SUMMARY, filled_width, is_decoration, split
from credfit.files.table import Table, find_column

# Below this size, importing pandas takes longer than reading the file cell by cell.
BULK_BYTES = 2_000_000
_CHECKED_ROWS = 100

_Record = tuple[int, list[str]]


def read_delimited(
    path: Path, wanted: Sequence[str], *, missing: Sequence[str], decimal: str | None
) -> Table:
    """The ``wanted`` columns. Cells that read as one of ``missing`` become NaN."""
    try:
        return _Reader(path, wanted, missing, decimal).read()
    except csv.Error as error:
        raise InputError(f"a quoted cell is never closed, or is too long ({error})") from error


def _lines(path: Path) -> Iterator[str]:
    # A byte that is not UTF-8 can only spoil a label: no number contains one.
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        yield from stream


class _Reader:
    def __init__(
        self, path: Path, wanted: Sequence[str], missing: Sequence[str], decimal: str | None
    ) -> None:
        self.path = path
        self.wanted = wanted
        self.decimal = decimal
        self.missing = frozenset(word.casefold() for word in (*MISSING_WORDS, *missing))
        self.layout = find_layout(_lines(path), wanted)
        self.used = [find_column(self.layout.names, name, self.layout.remark) for name in wanted]

    def read(self) -> Table:
        columns = self._in_bulk() if self.path.stat().st_size > BULK_BYTES else None
        if columns is None:
            columns = self._cell_by_cell(self._records())
        return Table(columns, self.layout.names, self._place, self.layout.notes)

    def _place(self, row: int) -> str:
        return f"line {next(islice(self._records(), row, None))[0]}"

    def _records(self) -> Iterator[_Record]:
        """Each row's line number and its cells in the used columns."""
        layout = self.layout
        lines = islice(enumerate(_lines(self.path), 1), layout.first_line - 1, None)
        following = (self._inside_quotes(*numbered) for numbered in lines)
        labels: list[tuple[int, str]] = []
        for number, line in lines:
            if is_decoration(line) or not any(cells := split(line, layout.separator, following)):
                continue
            if len(cells) != layout.width:
                self._check_width(number, cells)
                cells += [""] * (layout.width - len(cells))
            labels[1:] = [(number, cells[0])]
            yield number, [cells[i] for i in self.used]
        summaries = [SUMMARY.fullmatch(label) for _, label in labels]
        if summaries and summaries[-1] and not summaries[0]:
            raise InputError(
                "line {}: {!r} looks like a summary of the rows above; put # before the line, "
                "or rename it if it is a measurement".format(*labels[-1])
            )

    def _inside_quotes(self, number: int, line: str) -> str:
        """Pass on a line that continues a quoted cell, unless it is plainly a row of its own."""
        cells = split(line.replace('"', ""), self.layout.separator)
        if len(cells) > max(self.used) and all(is_number(cells[i]) for i in self.used):
            raise InputError(f"line {number} lies inside a quote that opens above it; close that")
        return line

    def _check_width(self, number: int, cells: list[str]) -> None:
        layout = self.layout
        if filled_width(cells) > layout.width:
            fix = "quote any cell that holds the separator"
        elif len(cells) < layout.needed:
            fix = "write nan for a missing value"
        else:
            return
        raise InputError(
            f"line {number} has {len(cells)} cells where the table has {layout.width} "
            f"({layout.separator.join(cells)[:60]!r}); {fix}, or put # before the line"
        )

    def _notation(self, cells: Iterable[str] = ()) -> Notation:
        if self.decimal:
            return Notation(self.decimal, True, self.missing)
        marks = self.layout.marks | marks_shown(cells)
        # Semicolons come from places where 1.234 may well mean 1234.
        if not marks and self.layout.separator != ";":
            marks = {"."}
        return Notation(marks.pop() if len(marks) == 1 else None, False, self.missing)

    def _cell_by_cell(self, records: Iterable[_Record]) -> list[Floats]:
        rows = list(records)
        notation = self._notation(cell for _, cells in rows for cell in cells)
        values = []
        for number, cells in rows:
            for name, cell in zip(self.wanted, cells, strict=True):
                try:
                    values.append(notation.value(cell))
                except InputError as error:
                    raise InputError(f"line {number}, column {name!r}: {error}") from None
        return list(np.array(values).reshape(len(rows), len(self.used)).T.copy())

    def _in_bulk(self) -> list[Floats] | None:
        """The columns as pandas reads them, or None if it may have read them differently."""
        decimal = self._notation().decimal
        if decimal is None or decimal == self.layout.separator:
            return None
        above = "".join(islice(_lines(self.path), self.layout.first_line - 1))
        columns = read_in_bulk(self.path, self.layout, above, self.used, decimal, self.missing)
        if columns is None:
            return None
        top = self._cell_by_cell(islice(self._records(), _CHECKED_ROWS))
        agree = np.array_equal(top, [column[:_CHECKED_ROWS] for column in columns], equal_nan=True)
        return columns if agree else None
