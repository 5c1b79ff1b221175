"""From the text of a cell to a number, a limit or a value with its error, however it was typed."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from credfit.errors import InputError

MISSING_WORDS = (
    *("", "nan", "-nan", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "none"),
    *("-", "--", "---", "–", "—", "...", "…", r"\nodata", r"\ldots", r"\dots", r"\cdots"),
)
PLUS_MINUS = re.compile(r"±|\+/-")
UPPER, LOWER = -1, 1  # the side of a limit on which the measurement lies

_LONGEST_CELL = 200
_EXPONENT = r"(?:[eEdD][-+−]?\d+)?"  # D is Fortran's
_SPACERS = " '’\u00a0\u2009\u202f"
_TO_PYTHON = str.maketrans("−dD", "-ee", _SPACERS)
_OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(mark: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}")


_WITH_POINT = _number_pattern(".")
_WITH_COMMA = re.compile(rf"(?!.*,$){_number_pattern(',').pattern}")

# Few files need these patterns, so they are compiled on first use.
_PLAIN_SIGNS = str.maketrans("−–⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹≤≥≲≳．－＋", "---+0123456789<><>.-+", "${}")
_PLAIN_SPELLINGS = {
    r"\\pm|\+/?-": "±",
    r"\\leq?|\\lesssim|<=": "<",
    r"\\geq?|\\gtrsim|>=": ">",
    r"\s*(?:\\times|\\cdot|[×x*·])\s*10\^": "e",
    r"\\[,; ]|\\(?=%)|(?<!\d) +| +(?!\d)": "",
}
_SIGN = r"[<>%$(^+\\{]|^- "  # in ASCII, only a plain number can do without these
_SUPERSCRIPT = "[⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹]+"
# In 1.2 ± 0.1 × 10^3, nothing says whether the power belongs to the value too.
_UNBRACKETED = r"[^(^]*(?:±|\\pm|\+/?-)[^^]*10\^.*"
_SIZE = rf"[.,]?\d[\d.,{_SPACERS}]*{_EXPONENT}"
_VALUE = rf"(?P<value>[-+]?{_SIZE})"
_SCALED = r"\((.+)\)e([-+]?\d{1,3})"
_FORMS = [
    rf"(?P<side>[<>])?{_VALUE}",
    rf"{_VALUE}?±(?P<both>{_SIZE})(?P<percent>%)?",
    rf"(?P<both>{_SIZE})(?P<percent>%)",
    rf"{_VALUE}?\^?\+(?P<plus>{_SIZE})[/_]?-(?P<minus>{_SIZE})",
    rf"{_VALUE}_-(?P<minus>{_SIZE})\^\+(?P<plus>{_SIZE})",
    rf"{_VALUE}-(?P<minus>{_SIZE})/?\+(?P<plus>{_SIZE})",
]
# 1.234(56) is 1.234 ± 0.056. After a space, the bracket might hold a count instead.
_CONCISE = r"(?P<value>[-+]?\d+(?:[.,]\d+)?)\((?P<digits>\d{1,3})\)(?:[eE]([-+]?\d+))?"
_DATE = r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b|\d\d?:\d\d"


class Cell(NamedTuple):
    value: float = math.nan
    minus: float = math.nan
    plus: float = math.nan
    side: int = 0  # UPPER or LOWER, for a limit
    percent: bool = False  # of an error whose value stands in another column


def _readings(cell: str) -> str:
    """The decimal marks with which ``cell`` is a number. Both fit 12, and both fit 1,234."""
    return "." * bool(_WITH_POINT.fullmatch(cell)) + "," * bool(_WITH_COMMA.fullmatch(cell))


def _is_plain(cell: str) -> bool:
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


def _parts(cell: str) -> dict[str, str] | None:
    """The pieces of a cell that holds more than a plain number, or None if it is text."""
    if len(cell) > _LONGEST_CELL or cell[:1].isalpha():
        return None
    if cell.isascii() and not re.search(_SIGN, cell):
        return None
    text = re.sub(_SUPERSCRIPT, r"^\g<0>", cell).translate(_PLAIN_SIGNS)
    if re.fullmatch(_UNBRACKETED, text):
        return None
    if concise := re.fullmatch(_CONCISE, text):
        return {"value": concise["value"], "digits": concise["digits"], "power": concise[3] or "0"}
    for pattern, plain in _PLAIN_SPELLINGS.items():
        text = re.sub(pattern, plain, text)
    scaled = re.fullmatch(_SCALED, text)
    text, power = scaled.groups() if scaled else (text, "0")
    for form in _FORMS:
        if match := re.fullmatch(form, text):
            parts = {name: part for name, part in match.groupdict().items() if part}
            return parts | {"power": power} if all(map(_is_plain, _numbers_in(parts))) else None
    return None


def _numbers_in(parts: dict[str, str]) -> list[str]:
    return [parts[name] for name in ("value", "both", "minus", "plus") if name in parts]


def is_number(cell: str) -> bool:
    """Whether it is a plain number, a limit, or has an error."""
    return cell.isdecimal() or _is_plain(cell) or _parts(cell) is not None


def is_text(cell: str) -> bool:
    """Neither a number nor a missing value."""
    return not is_number(cell) and cell.casefold() not in MISSING_WORDS


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell shows beyond doubt."""
    marks: set[str] = set()
    for cell in cells:
        if "," in cell or ("." in cell and "." not in marks):
            numbers = [cell] if _is_plain(cell) else _numbers_in(_parts(cell) or {})
            marks.update(reading for n in numbers if len(reading := _readings(n)) == 1)
    return marks


def shows_grouping(cells: Iterable[str]) -> bool:
    """Whether some number has both marks, so that one of them must group its thousands."""
    return any("," in cell and "." in cell and _is_plain(cell) for cell in cells)


class Notation(NamedTuple):
    """How one file writes numbers."""

    decimal: str | None  # None where the file leaves it in doubt
    grouped: bool  # whether the other mark is known to group thousands
    missing: frozenset[str]

    def read(self, cell: str) -> float | Cell:
        """A plain number as a float, NaN if it is missing, and anything more as a Cell."""
        if cell.casefold() in self.missing:
            return math.nan
        # float() also takes 1_000, which in a table is a label.
        if self.decimal == "." and "_" not in cell:
            try:
                return float(cell)
            except ValueError:
                pass
        if _is_plain(cell):
            return self._number(cell)
        if (parts := _parts(cell)) is None:
            raise InputError(_why_not_a_number(cell))
        return self._compound(parts)

    def _compound(self, parts: dict[str, str]) -> Cell:
        scale = float(f"1e{parts['power']}")
        value, both, minus, plus = (
            scale * self._number(parts[name]) if name in parts else math.nan
            for name in ("value", "both", "minus", "plus")
        )
        if "digits" in parts:
            places = len(parts["value"].partition(self.decimal or ".")[2])
            both = scale * float(f"{parts['digits']}e-{places}")
        if "percent" in parts and "value" in parts:
            both *= abs(value) / 100
        if not math.isnan(both):
            minus = plus = both
        side = {"<": UPPER, ">": LOWER}.get(parts.get("side", ""), 0)
        return Cell(value, minus, plus, side, "percent" in parts and "value" not in parts)

    def _number(self, text: str) -> float:
        mark = self._mark(text)
        return float(text.replace(_OTHER_MARK[mark], "").replace(",", ".").translate(_TO_PYTHON))

    def _mark(self, text: str) -> str:
        readings = _readings(text)
        if len(readings) == 1 or not ("." in text or "," in text):
            return readings[0]
        if self.decimal and (self.grouped or self.decimal in text):
            return self.decimal
        raise InputError(
            f"{text!r} may hold a decimal mark or a thousands separator; "
            'give the file\'s decimal mark with --decimal "." or --decimal ","'
        )


def _why_not_a_number(cell: str) -> str:
    shown = repr(cell if len(cell) <= 40 else cell[:40] + "...")
    if "\ufffd" in cell:
        return f"{shown} has a sign that is not UTF-8; save the table as CSV (UTF-8)"
    if cell.startswith("="):
        return (
            f"{shown} is a formula without its result; open the file in a spreadsheet and save it"
        )
    if re.match(_DATE, cell):
        return f"{shown} is a date or a time; add a column of plain numbers, such as days"
    return f'{shown} is not a number; write it like -1234.5, or add --missing "{cell[:40]}"'
