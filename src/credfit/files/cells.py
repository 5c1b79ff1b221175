"""From the text of a cell to a number, however it was typed."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from credfit.errors import InputError

MISSING_WORDS = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---", "...")
LIMIT = re.compile(r"[<>≤≥]=?\s*[-+−]?[\d.,]")

_EXPONENT = r"(?:[eEdD][-+−]?\d+)?"  # D is Fortran's
_SPACERS = " '’\u00a0\u2009\u202f"
_TO_PYTHON = str.maketrans("−dD", "-ee", _SPACERS)
_OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(mark: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}")


_WITH_POINT = _number_pattern(".")
_WITH_COMMA = re.compile(rf"(?!.*,$){_number_pattern(',').pattern}")


def _readings(cell: str) -> str:
    """The decimal marks with which ``cell`` is a number. Both fit 12, and both fit 1,234."""
    return "." * bool(_WITH_POINT.fullmatch(cell)) + "," * bool(_WITH_COMMA.fullmatch(cell))


def is_number(cell: str) -> bool:
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


def is_text(cell: str) -> bool:
    """Neither a number nor a missing value."""
    return not is_number(cell) and cell.casefold() not in MISSING_WORDS


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell shows beyond doubt."""
    marks: set[str] = set()
    for cell in cells:
        if "," in cell or ("." in cell and "." not in marks):
            reading = _readings(cell)
            if len(reading) == 1:
                marks.add(reading)
    return marks


@dataclass(frozen=True)
class Notation:
    """How one file writes numbers."""

    decimal: str | None  # None where the file leaves it in doubt
    stated: bool  # whether the user gave the mark, so that the other one groups thousands
    missing: frozenset[str]

    def value(self, cell: str) -> float:
        """The number in ``cell``, or NaN if it is missing."""
        if cell.casefold() in self.missing:
            return math.nan
        # float() also takes 1_000, which in a table is a label.
        if self.decimal == "." and "_" not in cell:
            try:
                return float(cell)
            except ValueError:
                pass
        mark = self._mark(cell)
        return float(cell.replace(_OTHER_MARK[mark], "").replace(",", ".").translate(_TO_PYTHON))

    def _mark(self, cell: str) -> str:
        readings = _readings(cell)
        if not readings:
            raise InputError(_why_not_a_number(cell))
        if len(readings) == 1 or not ("." in cell or "," in cell):
            return readings[0]
        if self.decimal and (self.stated or self.decimal in cell):
            return self.decimal
        raise InputError(
            f"{cell!r} may hold a decimal mark or a thousands separator; "
            "give the file's decimal mark with --decimal . or --decimal ,"
        )


def _why_not_a_number(cell: str) -> str:
    shown = repr(cell if len(cell) <= 40 else cell[:40] + "...")
    if LIMIT.match(cell):
        return (
            f"{shown} is a limit, and limits cannot be fitted; give the measured value, or put "
            "# before the line (leaving limits out can bias the fit)"
        )
    if "±" in cell or "+/-" in cell:
        return f"{shown} has a ± sign; put the value and its error in two columns of plain numbers"
    return (
        f"{shown} is not a number; write it like -1234.5, name it with --missing, "
        "or put # before the line"
    )
