"""From a line of text to its cells."""

import csv
import re
from collections.abc import Iterable
from itertools import chain

WHITESPACE = " "
# In order of preference: a comma may be a decimal mark, and a space part of a cell.
SEPARATORS = (";", "|", "&", "\t", ",", WHITESPACE)

# A spreadsheet's #N/A or #DIV/0! is a cell, not a comment.
_HASH = r"#(?!N/A|[A-Z/0]+[!?])"
COMMENT = re.compile(rf"\s*(?:{_HASH}|%|//|\\|```)[#%]*")
_TRAILING_COMMENT = re.compile(rf'^([^"#]*(?:\d\s*|\s(?=#\s))){_HASH}.*', re.DOTALL)
SUMMARY = re.compile(r"(?:totals?|sum|mean|average):?", re.IGNORECASE)
_LOOSE_SIGN = re.compile(r"(?<![ \t])[ \t]+(±|\+/-)[ \t]+|(?<!\S)([<>≤≥]=?) +(?=[-+−.\d])")
_RULE = re.compile(r"[\s|+:]*[-=_]{3}[-=_\s|+:]*")


def split(line: str, separator: str, following: Iterable[str] = ()) -> list[str]:
    """The cells of ``line``. A quoted cell may go on into the ``following`` lines."""
    line = without_comment(line)
    if separator == WHITESPACE:
        line = _LOOSE_SIGN.sub(r"\1\2", line)  # "2.1 ± 0.3" and "< 6" are one cell each
    if '"' in line:
        if separator == WHITESPACE:
            line = line.replace("\t", " ").strip()
        lines = chain([line], following)
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    elif separator == WHITESPACE:
        # A no-break space joins the thousands of one number.
        return line.replace("\u00a0", "").replace("\u202f", "").split()
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def without_comment(line: str) -> str:
    return _TRAILING_COMMENT.sub(r"\1", line) if "#" in line else line


def is_decoration(line: str) -> bool:
    """A comment, or a rule drawn across the table."""
    return bool(COMMENT.match(line) or _RULE.fullmatch(line))


def filled_width(cells: list[str]) -> int:
    """The number of cells, not counting blank ones at the end."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width
