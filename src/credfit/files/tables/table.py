"""What every file format provides: named columns of cells, and where each row came from."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from credfit.errors import InputError
from credfit.files.tables.cells import PLUS_MINUS, marks_shown

_POSITION = re.compile(r"col([1-9]\d{0,5})", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[](.{0,100})[)\]]$")
_MOST_LISTED = 500
_IGNORED = re.compile(r"[\s$\\{}]")  # spaces, and what LaTeX puts around a name


class Table(ABC):
    """Columns are read when asked for, so that only those in use need make sense."""

    names: Sequence[str]  # blank where a column has none
    notes: Sequence[str] = ()  # what was skipped or assumed
    remark = ""  # why the columns have no names, if they have none
    marks: frozenset[str] = frozenset()  # the decimal marks at the top of the file
    usual_mark: str | None = "."  # where it shows none

    @abstractmethod
    def cells(self, column: int) -> NDArray[Any] | Sequence[str]:
        """An array, with NaN for no value, where all are plain numbers; or else the texts."""

    @abstractmethod
    def texts(self, column: int) -> Sequence[str]:
        """The cells as they were written, blank for no value."""

    @abstractmethod
    def place(self, row: int) -> str:
        """A row's position, as the user would look for it: "line 12"."""

    def decimal(self, cells: Sequence[str] = ()) -> str | None:
        """The decimal mark that the file and ``cells`` show, or None if that is in doubt."""
        marks = self.marks | marks_shown(cells)
        return None if len(marks) > 1 else next(iter(marks), self.usual_mark)

    def unit(self, column: int) -> Any:
        """An astropy unit, the text that may be one, or None."""
        brackets = _BRACKETS.search(self.names[column])
        return brackets[1].strip() if brackets else None


def bare_name(name: str) -> str:
    """A column's name without its unit or its "± error"."""
    return PLUS_MINUS.split(_BRACKETS.sub("", name))[0].rstrip()


def _error_name(name: str) -> str:
    """In a column called "y ± dy", the cells hold their own errors, which dy stands for."""
    return PLUS_MINUS.split(_BRACKETS.sub("", name))[-1].strip()


def _fold(name: str) -> str:
    return _IGNORED.sub("", name).casefold()


def _words(name: str) -> list[str]:
    return re.split(r"[\s_]+", name.strip().casefold())


def matching_columns(names: Sequence[str], wanted: str) -> list[int]:
    """The columns called ``wanted``: exactly, or but for a unit, for case and spaces, or both."""
    for spelling in (str, _fold, _words):
        target = spelling(wanted)
        for part in (str, bare_name, _error_name):
            if found := [
                i for i, name in enumerate(names) if name and spelling(part(name)) == target
            ]:
                return found
    return []


def find_column(names: Sequence[str], wanted: str, remark: str = "") -> int:
    """The index of a column given by name, or by position as ``col3``."""
    found = matching_columns(names, wanted)
    if len(found) == 1:
        return found[0]
    if found:
        choices = " or ".join(f"col{i + 1}" for i in found)
        raise InputError(f"{len(found)} columns are called {wanted!r}; choose {choices}")
    position = _POSITION.fullmatch(wanted)
    if position and int(position[1]) <= len(names):
        return int(position[1]) - 1
    listed = ", ".join(name or f"col{i + 1}" for i, name in enumerate(names[:_MOST_LISTED]))
    listed += ", ..." * (len(names) > _MOST_LISTED)
    remark = f" ({remark})" if remark else ""
    raise InputError(f"there is no column {wanted!r}; the columns are {listed}{remark}")


def choose_sheet(
    sheets: Mapping[str, Callable[[], Table]], wanted: Sequence[str], sheet: str | None
) -> Table:
    """Of a file's tables, the one that ``sheet`` names or numbers, or that alone has ``wanted``."""
    titles = list(sheets)
    if not titles:
        raise InputError("the file holds no table")
    if sheet is not None:
        numbered = [i for i in range(len(titles)) if sheet == str(i + 1)]
        if not (found := matching_columns(titles, sheet) or numbered):
            raise InputError(f"there is no sheet {sheet!r}; the sheets are {', '.join(titles)}")
        return sheets[titles[found[0]]]()
    if len(titles) == 1:
        return sheets[titles[0]]()
    suitable, reasons = {}, []
    for title in titles:
        try:
            table = sheets[title]()
            for name in wanted:
                find_column(table.names, name, table.remark)
            suitable[title] = table
        except InputError as error:
            reasons.append(f"in sheet {title!r}, {error}")
    if not suitable:
        raise InputError("; ".join(reasons[:5]))
    if len(suitable) > 1:
        raise InputError(
            f"the sheets {', '.join(suitable)} all have these columns; "
            f'choose one, as in --sheet "{next(iter(suitable))}"'
        )
    return suitable.popitem()[1]
