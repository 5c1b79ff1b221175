"""Which rows of a column are limits, as its cells or a column of flags say."""

import re
from typing import Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import InputError
from credfit.files.reading.columns import Column, Columns
from credfit.files.tables.cells import LOWER, MISSING_WORDS, UPPER

_YES = {"1", "1.0", "true", "t", "yes", "y", "x"}
_NO = {"0", "0.0", "false", "f", "no", "n", "=", *MISSING_WORDS}
_SIGNS = {
    **dict.fromkeys(("<", "<=", "≤", "ul", "upper"), UPPER),
    **dict.fromkeys((">", ">=", "≥", "ll", "lower"), LOWER),
}
_USUAL_NAMES = {
    UPPER: r"(?:is_?)?(?:ul|up_?lims?|upper_?limits?)",
    LOWER: r"(?:is_?)?(?:lo_?lims?|lower_?limits?)",
}


def limit_sides(columns: Columns, y: Column, upper: Any, lower: Any) -> Floats:
    """UPPER, LOWER or 0 for each row.

    ``upper`` and ``lower`` are a column's name, a mask, or None to look for the usual columns.
    """
    sides: Any = np.zeros(len(y.values), np.int8) if y.side is None else y.side
    flags = columns.limit_flags(y.name)
    if flags and (found := _flags(columns, flags, None)) is not None:
        sides = _joined(columns, y, sides, found)
    for side, given in ((UPPER, upper), (LOWER, lower)):
        if isinstance(given, str):
            found = _flags(columns, given, side, required=True)
        elif given is None:
            found = _usual_flags(columns, y, side)
        else:
            if np.shape(given) not in ((), sides.shape) or not np.isin(given, (0, 1)).all():
                raise InputError(
                    f"mark limits by a column, or by true or false for {len(sides)} rows"
                )
            found = side * np.broadcast_to(given, sides.shape)
        if found is not None:
            sides = _joined(columns, y, sides, found)
    return sides


def _joined(columns: Columns, y: Column, sides: Floats, more: Floats) -> Floats:
    columns.refuse(sides * more < 0, y.name, "is marked as both an upper and a lower limit")
    return np.where(more != 0, more, sides)


def _usual_flags(columns: Columns, y: Column, side: int) -> Floats | None:
    pattern = rf"(?:{re.escape(columns.title(y.name))}_)?{_USUAL_NAMES[side]}"
    for name in columns.table.names:
        found = _flags(columns, name, side) if re.fullmatch(pattern, name, re.I) else None
        if found is not None and found.any():
            kind = "upper" if side == UPPER else "lower"
            columns.notes.append(f"column {name!r} was taken to mark the {kind} limits")
            return found
    return None


def _flags(columns: Columns, name: str, yes: int | None, required: bool = False) -> Floats | None:
    """The side of each row, where true means ``yes``; None if the column holds something else."""
    meanings = dict.fromkeys(_NO, 0) | _SIGNS | (dict.fromkeys(_YES, yes) if yes else {})
    sides = np.array([meanings.get(cell.casefold(), np.nan) for cell in columns.texts(name)])
    unknown: Mask = np.isnan(sides)
    if required or (yes is None and np.nan_to_num(sides).any()):
        columns.refuse(unknown, name, "is not a flag; write true or false, 1 or 0, < or >")
    return None if unknown.any() else sides
