"""Finding a text table's separator, header and first row from the top of the file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from credfit.errors import InputError
from credfit.files.tables.cells import PLUS_MINUS, is_number, is_text, marks_shown
from credfit.files.tables.lines import COMMENT, WHITESPACE, filled_width, is_decoration, split
from credfit.files.tables.table import matching_columns

_SAMPLE_ROWS = 20
_SAMPLE_CHARACTERS = 10_000
_MOST_UNIT_ROWS = 2
_WIDE_TABLE = 10
# What a wrong separator leaves of a row of numbers, such as "5;2" or "1.5,".
_LEFTOVER = re.compile(r"(?=.*[,;|&\t])[-+\d.eE ,;|&\t]+")
_WORD_WITH_UNIT = re.compile(r"\S+(?:\s+(?:\([^)]*\)|\[[^\]]*\]))?")
_LABEL = re.compile(r"^\w+:\s")  # as in "# columns: x y"


class Layout(NamedTuple):
    separator: str
    names: list[str]  # one per column, blank where it has none
    first_line: int  # of the data, counted from 1
    width: int  # the most cells that a row may have
    numeric: set[int]  # the columns that hold numbers
    header: list[str]  # its line's cells, which recur where files were joined
    units: dict[int, str]  # from a row below the header
    marks: frozenset[str]  # the decimal marks seen
    notes: list[str]
    remark: str  # why the columns have no names, if they have none

    @property
    def needed(self) -> int:
        """The fewest cells that a row may have: only columns of text may be left off the end."""
        return max(self.numeric, default=0) + 1


class _Row(NamedTuple):
    line: int
    text: str
    cells: list[str]
    numbers: list[int]  # the cells that are numbers


class _Body(NamedTuple):
    """The rows of the commonest width that hold numbers."""

    rows: list[_Row]
    width: int
    filled: int
    numeric: set[int]  # the columns that hold numbers


class _Header(NamedTuple):
    line: int
    text: str
    names: list[str]
    commented: bool

    def fits(self, body: _Body) -> bool:
        return body.filled <= len(self.names) and filled_width(self.names) <= body.width

    def over(self, body: _Body, separator: str) -> "_Header":
        """With a name for each cell, where the file shows how they pair up."""
        if self._lacks_row_labels(body):
            return self._replace(names=["", *self.names])
        # Between spaces, "2.1 ± 0.3" is one cell, but it may stand under two names.
        if separator != WHITESPACE or len(self.names) <= body.width:
            return self
        pairs = {i for row in body.rows for i in row.numbers if PLUS_MINUS.search(row.cells[i], 1)}
        if len(self.names) != body.width + len(pairs):
            return self
        names = iter(self.names)
        joined = ["±".join(islice(names, 1 + (i in pairs))) for i in range(body.width)]
        return self._replace(names=joined)

    def _lacks_row_labels(self, body: _Body) -> bool:
        """R writes them in quotes, and pandas to the left of the names. Neither names them."""
        if self.commented or len(self.names) != body.width - 1 or body.filled < body.width:
            return False
        labels = [row.cells[0] for row in body.rows]
        if len(set(labels)) < len(labels):
            return False
        if self.text.startswith('"'):
            # Where every cell has quotes, they say nothing of the first.
            quotes = body.rows[0].text.count('"')
            return body.rows[0].text.startswith('"') and quotes < 2 * body.width
        blank = len(self.text) - len(self.text.lstrip(" "))
        ends = [match.end() for match in re.finditer(r"\S+", self.text)]
        first, *others = (match.end() for match in re.finditer(r"\S+", body.rows[0].text))
        return first < blank and others == ends


def find_layout(lines: Iterable[str], wanted: Sequence[str], separators: Sequence[str]) -> Layout:
    """The most regular reading of the file's top. The ``wanted`` names help to find the header."""
    sample = _top(lines)
    text = "".join(sample.values())
    if text.count("\0") > len(text) // 20:
        raise InputError("this is not UTF-8 text; save the table as CSV (UTF-8)")
    if not sample:
        raise InputError("the file is empty")
    # A reading with a header and every other line regular cannot be bettered.
    perfect = 2 * (sum(not is_decoration(line) for line in sample.values()) - 1)
    readings = []
    for separator in separators:
        possible = separator in text or separator == separators[-1]
        if possible and (reading := _read_with(separator, sample, wanted)):
            readings.append(reading)
            if reading[0][0] >= max(perfect, 2 * _SAMPLE_ROWS):
                break
    if not readings:
        raise InputError("there are no rows of numbers at the top of the file")
    return max(readings, key=lambda reading: reading[0])[1]


def _top(lines: Iterable[str]) -> dict[int, str]:
    """The first lines that are not blank, by number, reaching past any block of comments."""
    sample = {}
    rows = characters = 0
    for number, line in enumerate(lines, 1):
        if line.strip():
            sample[number] = line
            if not is_decoration(line):
                rows += 1
                characters += len(line)
        if rows >= _SAMPLE_ROWS and characters >= _SAMPLE_CHARACTERS:
            break
    return sample


def _read_with(
    separator: str, sample: dict[int, str], wanted: Sequence[str]
) -> tuple[tuple[float, int], Layout] | None:
    """The layout if ``separator`` is the right one, and a score for how likely that is."""
    rows = [
        _Row(number, line, cells, [i for i, cell in enumerate(cells) if is_number(cell)])
        for number, line in sample.items()
        if not is_decoration(line) and any(cells := split(line, separator))
    ]
    header = _header_by_name(sample, rows, separator, wanted)
    body = _body(rows, below=header.line if header else 0)
    if body is None:
        return None
    header = header or _header_by_shape(sample, rows, separator, body)
    first_line, units, notes = _first_line(rows, header, body)
    names, remark, naming_notes = _names(header, body, separator)
    layout = Layout(
        separator=separator,
        names=names,
        first_line=first_line,
        width=max(body.width, len(names)),
        numeric=body.numeric,
        header=header.names if header and any(map(is_text, header.names)) else [],
        units={i: unit for i, cell in enumerate(units) if (unit := cell.strip("()[]-"))},
        marks=frozenset(marks_shown(cell for row in body.rows for cell in row.cells)),
        notes=notes + naming_notes,
        remark=remark,
    )
    regular = sum(0.25 if _has_leftovers(row) else 1.0 for row in body.rows)
    # Between equals, take the reading that leaves less text: "1,5 2,5" is two numbers.
    texts = 0 if header else sum(is_text(cell) for cell in body.rows[0].cells)
    return (regular * (2 if header and header.fits(body) else 1), -texts), layout


def _has_leftovers(row: _Row) -> bool:
    if len(row.numbers) == len(row.cells):
        return False
    return any(_LEFTOVER.fullmatch(cell) and is_text(cell) for cell in row.cells)


def _body(rows: list[_Row], below: int) -> _Body | None:
    rows = [row for row in rows if row.line > below and row.numbers]
    if not rows:
        return None
    # Weigh by the numbers held, so that "Exposure,30" lines above the table count for little.
    width = Counter(len(row.cells) for row in rows for _ in row.numbers).most_common(1)[0][0]
    rows = [row for row in rows if len(row.cells) == width]
    numeric = {
        column
        for column, count in Counter(i for row in rows for i in row.numbers).items()
        if count == len(rows) or count >= sum(is_text(row.cells[column]) for row in rows)
    }
    return _Body(rows, width, max(filled_width(row.cells) for row in rows), numeric)


def _as_headers(number: int, text: str, separator: str) -> Iterator[_Header]:
    """Each way to read a line as column names, the plainest first."""
    comment = COMMENT.match(text)
    line = _LABEL.sub("", text[comment.end() if comment else 0 :].lstrip(" "))
    ways = [split(line, separator)]
    if separator == WHITESPACE:
        ways.append(_WORD_WITH_UNIT.findall(line))
        ways.append(re.split(r"\s{2,}|\t", line.strip()))
    if comment:
        ways += [split(line, ","), line.split()]
    for names in ways:
        prose = comment and any(name == "=" or name.endswith((",", ":")) for name in names)
        if any(names) and not prose:
            yield _Header(number, text, names, bool(comment))


def _header_by_name(
    sample: dict[int, str], rows: list[_Row], separator: str, wanted: Sequence[str]
) -> _Header | None:
    """The line that has most of the wanted names, whatever titles and units surround it."""
    words = [word.casefold() for name in wanted for word in re.findall(r"[^\W_]+", name)[:1]]
    best, best_rank = None, None
    for number, line in sample.items():
        if not any(word in line.casefold() for word in words):
            continue
        for header in _as_headers(number, line, separator):
            found = sum(bool(matching_columns(header.names, name)) for name in wanted)
            body = _body(rows, below=number) if found else None
            if body is None:
                continue
            header = header.over(body, separator)
            if header.commented and not 0 <= len(header.names) - body.filled <= 1:
                continue
            plain = not any(map(is_number, header.names))
            # Of equals take the one above the most data, and of those the nearest to it.
            rank = (found, header.fits(body), plain, not header.commented, len(body.rows), number)
            if best_rank is None or rank > best_rank:
                best, best_rank = header, rank
    return best


def _is_data(row: _Row, body: _Body) -> bool:
    in_numeric_columns = (cell for i, cell in enumerate(row.cells) if i in body.numeric)
    return bool(row.numbers) and not any(map(is_text, in_numeric_columns))


def _header_by_shape(
    sample: dict[int, str], rows: list[_Row], separator: str, body: _Body
) -> _Header | None:
    """A line of words just above the data, one for each column."""
    start = next((row for row in body.rows if _is_data(row, body)), body.rows[0]).line
    above = [number for number in sample if number < start]
    plain = [row.line for row in rows if row.line < start]
    for number in plain[-2:] + above[::-1][:2]:
        for header in _as_headers(number, sample[number], separator):
            header = header.over(body, separator)
            named = [header.names[i] for i in body.numeric if i < len(header.names)]
            if header.fits(body) and not any(map(is_number, named)) and any(map(is_text, named)):
                return header
    return None


def _first_line(
    rows: list[_Row], header: _Header | None, body: _Body
) -> tuple[int, list[str], list[str]]:
    """Where the data begin, the units above them, and a note on all that could have been data."""
    top = header.line if header else 0
    below = [row for row in rows if row.line > top]
    units: list[str] = []
    notes: list[str] = []
    if header:
        while len(notes) < _MOST_UNIT_ROWS and _is_units(below[0], body):
            row = below.pop(0)
            is_types = set(row.cells) <= {"N", "S"} and "\t" in row.text  # of an RDB table
            units = units or (row.cells if len(row.cells) == body.width and not is_types else [])
            notes.append(f"line {row.line} has no numbers, and was taken for units")
    else:
        below = [row for row in below if row.line >= body.rows[0].line or _is_data(row, body)]
        top = below[0].line
    skipped = [row.line for row in rows if row.line < top and _is_data(row, body)]
    if skipped:
        notes.append(f"numbers above the header, from line {skipped[0]} on, were skipped")
    return below[0].line, units, notes


def _is_units(row: _Row, body: _Body) -> bool:
    if not "".join(row.cells).strip("-"):  # no column has a unit
        return True
    words = [cell for i, cell in enumerate(row.cells) if i in body.numeric and is_text(cell)]
    return not row.numbers and bool(words)


def _names(header: _Header | None, body: _Body, separator: str) -> tuple[list[str], str, list[str]]:
    """The column names, why there are none, and notes."""
    unnamed = [""] * body.filled
    if header is None:
        return unnamed, "no header line names them", []
    count = filled_width(header.names)
    if header.fits(body):
        return header.names[: max(count, body.filled)], "", []
    mismatch = f"has {count} names, but line {body.rows[0].line} has {body.width} cells"
    # Between spaces, a name of two words shifts all later ones. In a wide table, which a program
    # wrote, one spare name is more likely a last column that was never filled.
    unfilled_last = count == body.width + 1 and body.width >= _WIDE_TABLE
    if unfilled_last or (count > body.width and separator != WHITESPACE):
        names = header.names[: body.width] if separator == WHITESPACE else header.names
        outcome = f"names were matched from the left, leaving out {header.names[body.width]!r}"
        return names, "", [f"line {header.line} {mismatch}: {outcome}"]
    fix = "choose columns by position, or quote names and cells that hold the separator"
    return unnamed, f"line {header.line} {mismatch}: {fix}", []
