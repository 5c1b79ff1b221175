"""A table of any format as columns of numbers, with refusals that say where and why."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.errors import InputError
from credfit.files.reading.column_units import checked_unit
from credfit.files.reading.conditions import ORDERINGS, Condition, as_number, parse_condition
from credfit.files.reading.fillers import find_fillers
from credfit.files.tables.cells import MISSING_WORDS, Cell, Notation, shows_grouping
from credfit.files.tables.formats import open_table
from credfit.files.tables.table import Table, bare_name, find_column, matching_columns


class ReadOptions(NamedTuple):
    """What ``cf.read`` is told about the file, as against what its columns mean."""

    missing: Sequence[str] = ()
    keep: Sequence[float] = ()
    skip_bad_errors: bool = False
    decimal: str | None = None
    sheet: str | None = None
    where: Sequence[str] = ()
    units: Mapping[str, Any] = {}


class Column(NamedTuple):
    """The fields of ``Cell`` as arrays. Those after ``values`` are None if all cells are plain."""

    name: str
    unit: Any
    values: Floats
    minus: Floats | None = None
    plus: Floats | None = None
    side: Floats | None = None
    percent: Floats | None = None

    @property
    def has_errors(self) -> bool:
        return self.plus is not None and not np.isnan(self.plus).all()


@contextmanager
def open_columns(
    path: str | os.PathLike[str], wanted: Sequence[str], options: ReadOptions
) -> Iterator["Columns"]:
    """The table that has the ``wanted`` columns. Refusals inside gain the file's name."""
    conditions = [parse_condition(text) for text in options.where]
    wanted = [*wanted, *(condition.column for condition in conditions)]
    words = frozenset(word.casefold() for word in (*MISSING_WORDS, *options.missing))
    try:
        with ExitStack() as cleanup:
            file, sheet, decimal = Path(path).expanduser(), options.sheet, options.decimal
            table = open_table(file, wanted, cleanup, sheet=sheet, missing=words, decimal=decimal)
            yield Columns(table, options, words, conditions)
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from error.__cause__
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: {error.strerror or error}") from error


class Columns:
    """The rows that meet the conditions. ``notes`` gathers what was skipped or assumed."""

    def __init__(
        self, table: Table, options: ReadOptions, words: frozenset[str], where: Sequence[Condition]
    ) -> None:
        self.table, self.options, self._missing_words = table, options, words
        self.notes = list(table.notes)
        self._units = {self.find(name): checked_unit(unit) for name, unit in options.units.items()}
        self.rows: Indices | None = None  # of the file, unless they are all of them
        for condition in where:
            if not (rows := np.flatnonzero(self.meets(condition))).size:
                seen = list(dict.fromkeys(self.texts(condition.column)))
                raise InputError(
                    f"no row meets the condition on {condition.column!r}, which holds "
                    + ", ".join(map(repr, seen[:8]))
                    + ", ..." * (len(seen) > 8)
                )
            self.rows = rows if self.rows is None else self.rows[rows]

    def find(self, name: str) -> int:
        return find_column(self.table.names, name, self.table.remark)

    def has(self, name: str, *, exactly: bool = False) -> bool:
        found = [self.table.names[i] for i in matching_columns(self.table.names, name)]
        return any(name in (own, bare_name(own)) for own in found) if exactly else bool(found)

    def title(self, name: str) -> str:
        """The file's own name for a column, without its unit."""
        return bare_name(self.table.names[self.find(name)]) or name

    def states_unit(self, name: str) -> bool:
        return self.find(name) in self._units

    def texts(self, name: str) -> Sequence[str]:
        return self._selected(self.table.texts(self.find(name)))

    def meets(self, condition: Condition) -> Mask:
        if condition.operator in ORDERINGS:
            values = self.plain(condition.column).values
            return ORDERINGS[condition.operator](values, float(condition.values[0]))
        cells = self.texts(condition.column)
        verdicts = {cell: condition.accepts(cell) for cell in set(cells)}
        return np.array([verdicts[cell] for cell in cells], dtype=bool)

    def column(self, name: str) -> Column:
        """Numbers, limits and errors, with NaN where there is no value."""
        return self.column_at(self.find(name), name)

    def column_at(self, index: int, name: str) -> Column:
        cells = self._selected(self.table.cells(index))
        values, *more = (cells,) if isinstance(cells, np.ndarray) else self._parsed(name, cells)
        for filler in map(as_number, self.options.missing):
            if filler is not None:
                with np.errstate(over="ignore"):  # 1e99 against float32
                    absent = np.isinf(values) if np.isinf(filler) else values == filler
                values = np.where(absent, np.nan, values)
                more[:2] = [np.where(absent | (bar == filler), np.nan, bar) for bar in more[:2]]
        return Column(name, self._units.get(index, self.table.unit(index)), values, *more)

    def errors_of(self, measured: Column, name: str) -> Column:
        """If the file gave both one unit, they still share it when the user corrects one."""
        column, (own, other) = self.column(name), map(self.find, (name, measured.name))
        shared = own not in self._units and str(self.table.unit(own)) == str(self.table.unit(other))
        return column._replace(unit=measured.unit) if shared else column

    def plain(self, name: str) -> Column:
        """A column that may hold no limits, and no errors without their values."""
        column = self.column(name)
        if column.side is not None:
            self.refuse(column.side != 0, name, "is a limit, which only a measurement can be")
        if flags := self.limit_flags(name):
            flagged = np.array([cell[:1] in ("<", ">") for cell in self.texts(flags)], dtype=bool)
            reason = f'is a limit, says {flags!r}; choose the other rows with --where "{flags}="'
            self.refuse(flagged, name, reason)
        self.refuse_bare_errors(column)
        return column

    def limit_flags(self, name: str) -> str | None:
        """The column of < and > that goes with another, as MRT and VizieR name it."""
        flags = f"l_{self.title(name)}"
        return flags if flags in self.table.names else None

    def refuse_bare_errors(self, column: Column) -> None:
        if column.plus is not None:
            bare = np.isnan(column.values) & ~np.isnan(column.plus)
            self.refuse(bare, column.name, "is not a plain number; take off the % or ±")

    def screen(self, name: str, values: Floats, used: Mask) -> None:
        """Refuse infinities and fillers in the ``used`` rows, and note the doubtful ones."""
        span = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        if np.isinf(span).any():
            reason = 'is not finite; correct it, or add --missing "inf"'
            self.refuse(np.isinf(values) & used, name, reason)
        unlikely, doubtful = find_fillers(values, span, used, self.options.keep)
        for filler in unlikely:
            self.refuse(
                (values == filler) & used,
                name,
                f"looks like a filler; leave such values out with --missing {_typed(filler)}, "
                f"or fit them with --keep {_typed(filler)}",
            )
        self.notes += [
            f"column {name!r} holds {_typed(filler)}, which was fitted as a measurement; "
            f"if it is a filler, add --missing {_typed(filler)}"
            for filler in doubtful
        ]

    def refuse(self, bad: Mask, name: str, reason: str, subject: str = "") -> None:
        """Raise an error that shows the first ``bad`` cell of a column, or else ``subject``."""
        if bad.any():
            first, others = int(bad.argmax()), np.count_nonzero(bad) - 1
            more = f" (and {others} more)" if others else ""
            cell = subject or self.texts(name)[first][:40] or "a blank"
            raise InputError(f"{self._place(first)}{more}, column {name!r}: {cell} {reason}")

    def _place(self, row: int) -> str:
        return self.table.place(row if self.rows is None else int(self.rows[row]))

    def _selected(self, cells: Any) -> Any:
        if self.rows is None:
            return cells
        return cells[self.rows] if isinstance(cells, np.ndarray) else [cells[i] for i in self.rows]

    def _parsed(self, name: str, cells: Sequence[str]) -> Sequence[Floats]:
        stated = self.options.decimal
        grouped = bool(stated) or shows_grouping(cells)
        notation = Notation(stated or self.table.decimal(cells), grouped, self._missing_words)
        read: list[Any] = []
        try:
            read.extend(map(notation.read, cells))
        except InputError as error:
            raise InputError(f"{self._place(len(read))}, column {name!r}: {error}") from None
        compound = {row: cell for row, cell in enumerate(read) if type(cell) is Cell}
        if not compound:
            return [np.array(read, dtype=float)]
        fields = np.repeat(np.array(Cell(), dtype=float)[:, None], len(read), axis=1)
        fields[0] = [np.nan if type(cell) is Cell else cell for cell in read]
        fields[:, list(compound)] = np.transpose(list(compound.values()))
        return list(fields)


def _typed(number: float) -> str:
    return repr(number).removesuffix(".0")
