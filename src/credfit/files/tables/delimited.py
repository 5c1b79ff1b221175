"""Text tables whose cells are set apart by commas, semicolons, tabs, bars or spaces."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from credfit.errors import InputError
from credfit.files.tables.cells import is_number
from credfit.files.tables.layout import find_layout
from credfit.files.tables.lines import SEPARATORS, SUMMARY, filled_width, is_decoration, split
from credfit.files.tables.table import Table, find_column


class Delimited(Table):
    """A table read line by line. The ``wanted`` names help to find its header."""

    def __init__(
        self,
        lines: Callable[[], Iterator[str]],
        wanted: Sequence[str],
        separators: Sequence[str] = SEPARATORS,
        row_word: str = "line",
    ) -> None:
        self.lines, self._wanted, self.row_word = lines, wanted, row_word
        self.layout = layout = find_layout(lines(), wanted, separators)
        self.names, self.notes, self.remark = layout.names, layout.notes, layout.remark
        self.marks = layout.marks
        # Semicolons come from places where 1.234 may well mean 1234.
        self.usual_mark = None if layout.separator == ";" else "."
        self._read: dict[int, Sequence[str]] = {}

    def cells(self, column: int) -> NDArray[Any] | Sequence[str]:
        return self.texts(column)

    def texts(self, column: int) -> Sequence[str]:
        if column not in self._read:
            columns = list(
                {column, *(self._expected if self._wanted else self.layout.numeric)}
                - self._read.keys()
            )
            rows = [[cells[i] for i in columns] for _, cells in self.records()]
            self._read |= {i: [row[k] for row in rows] for k, i in enumerate(columns)}
        return self._read[column]

    def place(self, row: int) -> str:
        return f"{self.row_word} {next(islice(self.records(), row, None))[0]}"

    def unit(self, column: int) -> Any:
        return super().unit(column) or self.layout.units.get(column)

    @cached_property
    def _expected(self) -> list[int]:
        """The columns that will be asked for, so that one pass reads them all."""
        found = []
        for name in self._wanted:
            with suppress(InputError):
                found.append(find_column(self.names, name))
        return found

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and its cells."""
        layout = self.layout
        lines = islice(enumerate(self.lines(), 1), layout.first_line - 1, None)
        following = (self._inside_quotes(*numbered) for numbered in lines)
        labels: list[tuple[int, str]] = []
        for number, line in lines:
            try:
                cells = [] if is_decoration(line) else split(line, layout.separator, following)
            except csv.Error as error:
                raise InputError(f"line {number} opens a quote that is never closed") from error
            if not any(cells) or cells == layout.header:
                continue
            if len(cells) != layout.width:
                self._check_width(number, cells)
                cells += [""] * (layout.width - len(cells))
            labels[1:] = [(number, cells[0] or next(filter(None, cells)))]
            yield number, cells
        summaries = [SUMMARY.fullmatch(label) for _, label in labels]
        if summaries and summaries[-1] and not summaries[0]:
            number, label = labels[-1]
            raise InputError(
                f"{self.row_word} {number}: {label!r} looks like a summary of the rows above; put "
                "# before it, or rename it if it is a measurement"
            )

    def _inside_quotes(self, number: int, line: str) -> str:
        """Pass on a line that continues a quoted cell, unless it is plainly a row of its own."""
        cells, numeric = split(line.partition('"')[0], self.layout.separator), self.layout.numeric
        if len(cells) >= self.layout.needed and all(is_number(cells[i]) for i in numeric):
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
