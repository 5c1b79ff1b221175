"""Units that a column of their own gives row by row."""

import re
from typing import Any

import numpy as np

from credfit.arrays import Mask
from credfit.errors import InputError
from credfit.files.reading.column_units import as_unit
from credfit.files.reading.columns import Column, Columns
from credfit.files.tables.table import bare_name

_UNIT_COLUMN = re.compile(r"(?:(.*)[ _])?units?", re.IGNORECASE)
_ERROR_COLUMN = re.compile(r"err|unc|sigma|std|±|\+/-|^(?:sd|e|e_.*)$", re.IGNORECASE)


def row_units(columns: Columns, column: Column, used: Mask) -> tuple[Any, Any]:
    """The unit of ``column``, and the factors that take its ``used`` rows to it."""
    name = _unit_column(columns, column)
    labels = np.array(columns.texts(name) if name else [], dtype=object)
    stated = list(dict.fromkeys(filter(None, labels[used]))) if name else []
    if len(stated) < 2:
        return (stated[0] if stated and column.unit is None else column.unit), 1.0
    units = [as_unit(label) for label in stated]
    if all(unit is None for unit in units):  # perhaps the units are devices, or hospital wards
        return column.unit, 1.0
    if not all(unit is not None and unit.is_equivalent(units[0]) for unit in units):
        raise InputError(
            f"column {name!r} gives the rows units that do not convert ({', '.join(stated[:6])}); "
            f'choose rows, as in --where "{name}={stated[0]}", or state one unit with --units'
        )
    factors = np.ones(len(labels))
    for label, unit in zip(stated, units, strict=True):
        factors[labels == label] = unit.to(units[0])
    if (factors != 1).any():
        columns.notes.append(f"{column.name!r} was converted to {units[0]}, going by {name!r}")
    return units[0], factors


def _unit_column(columns: Columns, column: Column) -> str | None:
    """One such as "Unit" or "flux_unit" that follows ``column``, with only errors between."""
    if columns.states_unit(column.name):
        return None
    title = columns.title(column.name).casefold()
    for index in range(columns.find(column.name) + 1, len(names := columns.table.names)):
        match = _UNIT_COLUMN.fullmatch(bare_name(names[index]))
        if match and title.startswith((match[1] or "").casefold()):
            return names[index] if names.count(names[index]) == 1 else f"col{index + 1}"
        if not _ERROR_COLUMN.search(names[index]):
            break
    return None
