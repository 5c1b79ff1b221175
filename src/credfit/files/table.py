"""What every file format provides: named columns of numbers, and where each row came from."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from credfit.arrays import Floats
from credfit.errors import InputError

_POSITION = re.compile(r"col([1-9]\d{0,5})", re.IGNORECASE)
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")


@dataclass(frozen=True)
class Table:
    """The columns that were asked for, in that order, with NaN where a value is missing."""

    columns: Sequence[Floats]
    names: Sequence[str]  # of all the file's columns
    place: Callable[[int], str]  # a row's position, as the user would look for it: "line 12"
    notes: Sequence[str]


def _fold(name: str) -> str:
    return "".join(name.split()).casefold()


def matching_columns(names: Sequence[str], wanted: str) -> list[int]:
    """The columns called ``wanted``: exactly, or but for case and spaces, or but for a unit."""
    folded = _fold(wanted)
    return (
        [i for i, name in enumerate(names) if name and name == wanted]
        or [i for i, name in enumerate(names) if name and _fold(name) == folded]
        or [i for i, name in enumerate(names) if name and _fold(_UNIT.sub("", name)) == folded]
    )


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
    listed = ", ".join(name or f"col{i + 1}" for i, name in enumerate(names))
    remark = f" ({remark})" if remark else ""
    raise InputError(f"there is no column {wanted!r}; the columns are {listed}{remark}")
