"""From a table in any format to the points of a fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import InputError
from credfit.files.delimited import read_delimited
from credfit.files.fillers import find_fillers
from credfit.files.table import Table

MOST_BYTES = 10**9


@dataclass(frozen=True)
class Measurements:
    """The complete rows of a table. ``notes`` says what was left out or assumed."""

    x: Floats | None
    y: Floats
    errors: Floats | float | None
    rows_left_out: int
    notes: list[str]


def read_measurements(
    path: Path,
    *,
    y: str,
    x: str | None = None,
    errors: str | None = None,
    missing: Sequence[str] = (),
    keep: Sequence[float] = (),
    decimal: str | None = None,
    skip_bad_errors: bool = False,
) -> Measurements:
    """Read named columns; ``errors`` may instead be one number for all rows.

    ``missing`` lists words and numbers that stand for no value, and ``keep`` numbers that look
    like fillers but are real. ``decimal`` is the decimal mark, where the file leaves it in doubt.
    ``skip_bad_errors`` takes an error of zero or less as missing.
    """
    common_error = None if errors is None else _as_number(errors)
    if common_error is not None and not 0 < common_error < math.inf:
        raise InputError(f"--errors {errors}: an error must be positive and finite")
    roles = {"x": x, "y": y, "errors": errors if common_error is None else None}
    wanted = {role: name for role, name in roles.items() if name is not None}
    fillers = [number for word in missing if (number := _as_number(word)) is not None]
    try:
        table = _read_table(path, list(wanted.values()), missing, decimal)
        if common_error is not None and errors in table.names:
            raise InputError(
                f"--errors {errors} is both a number and a column's name; write "
                f"col{table.names.index(errors) + 1} for the column, or +{errors} for the number"
            )
        used = _complete_rows(table, list(wanted.values()), fillers)
        if skip_bad_errors and "errors" in wanted:
            used &= table.columns[-1] > 0
        if not used.any():
            raise InputError(f"no row has a value in each of {', '.join(wanted.values())}")
        notes = list(table.notes)
        columns = {}
        for (role, name), column in zip(wanted.items(), table.columns, strict=True):
            checked = _Column(table, name, column if used.all() else column[used], used)
            notes += checked.check(keep, is_error=role == "errors")
            columns[role] = checked.values
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    left_out = used.size - int(np.count_nonzero(used))
    if left_out:
        notes.append(f"Left out {left_out} of {used.size} rows for a missing value.")
    return Measurements(
        columns.get("x"), columns["y"], columns.get("errors", common_error), left_out, notes
    )


def _read_table(
    path: Path, wanted: list[str], missing: Sequence[str], decimal: str | None
) -> Table:
    """The one place that knows the formats: each is a function that returns a Table."""
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("this is a folder or a pipe; give a file")
    if size > MOST_BYTES:
        raise InputError(
            f"the file has {size:,} bytes, and the limit is {MOST_BYTES:,}; "
            "save only the columns to be fitted"
        )
    return read_delimited(path, wanted, missing=missing, decimal=decimal)


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _complete_rows(table: Table, names: list[str], fillers: list[float]) -> Mask:
    used = np.ones(len(table.columns[0]), dtype=bool)
    for name, column in zip(names, table.columns, strict=True):
        absent = np.isnan(column)
        for filler in fillers:
            absent |= column == filler
        if absent.all():
            raise InputError(f"column {name!r} has no values")
        used &= ~absent
    return used


@dataclass(frozen=True)
class _Column:
    table: Table
    name: str
    values: Floats
    used: Mask

    def check(self, keep: Sequence[float], *, is_error: bool) -> list[str]:
        """Refuse values that cannot be fitted, and return notes on doubtful ones."""
        if (infinite := np.isinf(self.values)).any():
            raise self._refusal(infinite, "is not finite; correct it, or name it with --missing")
        apart, blended = find_fillers(self.values, list(keep))
        if apart:
            filler = f"{apart[0]:.15g}"
            raise self._refusal(
                self.values == apart[0],
                f"looks like a filler; leave such rows out with --missing {filler}, "
                f"or fit them with --keep {filler}",
            )
        if is_error and (bad := self.values <= 0).any():
            raise self._refusal(
                bad,
                "cannot be an error, which must be positive; correct it, or leave such rows out "
                "with --skip-bad-errors",
            )
        return [
            f"Column {self.name!r} holds {filler:.15g}, which was fitted as a measurement; "
            f"if it is a filler, add --missing {filler:.15g}."
            for filler in blended
        ]

    def _refusal(self, bad: Mask, reason: str) -> InputError:
        first, others = int(np.argmax(bad)), np.count_nonzero(bad) - 1
        place = self.table.place(int(np.flatnonzero(self.used)[first]))
        more = f" (and {others} more)" if others else ""
        return InputError(
            f"{place}{more}, column {self.name!r}: {self.values[first]:.15g} {reason}"
        )
