"""One measured column with its error bars and limits, all in one unit."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.diagnostics.normal import normal_quantile
from credfit.errors import InputError
from credfit.files.reading.column_units import factor_between
from credfit.files.reading.columns import Column, Columns
from credfit.files.reading.limits import limit_sides
from credfit.files.reading.row_units import row_units
from credfit.files.tables.cells import LOWER, UPPER

_MAGNITUDES_PER_LN = 2.5 / math.log(10)


class Limits(NamedTuple):
    """Where the limits are flagged, as for ``limit_sides``, and how many sigma they are."""

    upper: Any = None
    lower: Any = None
    sigma: Any = None

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> "Limits":
        """From the keywords of a Dataset."""
        sigma, confidence = keywords.get("limit_sigma"), keywords.get("limit_confidence")
        if sigma is None and confidence is not None:
            sigma = normal_quantile(np.asarray(confidence, dtype=float))
        return cls(keywords.get("upper_limits"), keywords.get("lower_limits"), sigma)


class Measured(NamedTuple):
    values: Floats  # NaN in the rows that are left out
    bars: list[Floats]  # none, one, or one for each side
    upper: Mask
    lower: Mask
    unit: Any
    left_out: int  # the rows that had a value
    settings: Mapping[str, Floats] = {}  # of the noise, but for its bars


def read_measured(
    columns: Columns, name: str, errors: Sequence[str] | None, limits: Limits, usable: Mask | bool
) -> Measured:
    """The column ``name`` in its ``usable`` rows.

    ``errors`` names the columns of its bars. With none, they are those in its own cells, if any;
    with None, the caller has them from elsewhere.
    """
    y = columns.column(name)
    columns.refuse_bare_errors(y)
    sources = [columns.errors_of(y, source) for source in errors or ()]
    for source in sources:
        y = _with_limits_from(columns, y, source)
    sides = limit_sides(columns, y, limits.upper, limits.lower)
    used = usable & ~np.isnan(y.values)
    columns.screen(name, y.values, used)
    if y.has_errors and errors is not None and not sources:
        sources = [y]
        if not columns.options.skip_bad_errors:
            reason = "has no error, unlike other cells; add it, or --skip-bad-errors"
            columns.refuse(used & (sides == 0) & np.isnan(np.asarray(y.plus)), name, reason)
    elif y.has_errors and all(not _is_same(columns, s, y) for s in sources):
        columns.notes.append(f"the errors in the cells of {name!r} gave way to those given")
    bars = [bar for source in sources for bar in _bars(columns, y, source, sources, used)]
    for source, bar in zip(sources * 2, bars, strict=False):
        used &= _has_error(columns, source.name, bar, used, sides != 0, limits.sigma is not None)
    if sources and sources[0] is not y:
        _note_errors_alone(columns, y, sources[0], usable)
    unit, factors = row_units(columns, y, used)
    bars = [scaled(bar, factors) for bar in bars]
    if limits.sigma is not None and np.all(limits.sigma) and str(unit).startswith("mag"):
        # limit / n is the noise of a flux. In magnitudes, that is this much at the limit.
        implied = _MAGNITUDES_PER_LN / limits.sigma
        bars = [np.where((sides != 0) & ~(bar > 0), implied, bar) for bar in bars]
    values = scaled(y.values, factors)
    if (dropped := ~(used | np.isnan(values))).any():
        values = np.where(dropped, np.nan, values)
    upper, lower = used & (sides == UPPER), used & (sides == LOWER)
    return Measured(values, bars, upper, lower, unit, int(np.count_nonzero(dropped)))


def scaled(values: Floats, factor: Any) -> Floats:
    """Without a copy if the factor is 1, as it nearly always is."""
    return values if np.ndim(factor) == 0 and factor == 1 else values.astype(float) * factor


def _with_limits_from(columns: Columns, y: Column, errors: Column) -> Column:
    """Some archives leave the value blank, and put a limit where its error would be."""
    if errors.side is None or not errors.side.any() or _is_same(columns, y, errors):
        return y
    marked = errors.side != 0
    limits = errors.values * factor_into(columns, errors, y)
    reason = f"is a limit, but {y.name!r} has another value there; give the error as a number"
    columns.refuse(marked & ~np.isnan(y.values) & (y.values != limits), errors.name, reason)
    sides = np.where(marked, errors.side, 0 if y.side is None else y.side)
    return y._replace(values=np.where(marked, limits, y.values), side=sides)


def _is_same(columns: Columns, one: Column, other: Column) -> bool:
    return columns.find(one.name) == columns.find(other.name)


def factor_into(columns: Columns, column: Column, target: Column) -> float:
    """What takes ``column`` to the unit of ``target``."""
    factor = factor_between(column.unit, target.unit, f"column {column.name!r}")
    if factor is None:
        columns.notes.append(
            f"{column.name!r} ({column.unit}) was taken to be in the unit of {target.name!r} "
            f"({target.unit}); if it is not, state both with --units"
        )
    return factor or 1.0


def error_bars(columns: Columns, of: Column, source: Column, used: Mask) -> list[Floats]:
    """The sizes in ``source``, in the unit of ``of``: one array, or minus and plus."""
    sides = [source.values]
    if source.minus is not None and source.plus is not None and source.side is not None:
        own = _is_same(columns, of, source)
        is_size = ~np.isnan(source.values) & (source.side == 0) & (not own)
        sides = [np.where(is_size, source.values, bar) for bar in (source.minus, source.plus)]
        sides = sides[: 1 if np.array_equal(sides[0], sides[1], equal_nan=True) else 2]
    skipping = columns.options.skip_bad_errors
    for bar in sides:
        columns.screen(source.name, bar, used & (bar > 0 if skipping else ~np.isnan(bar)))
    in_percent = [str(column.unit) == "%" for column in (source, of)]
    if in_percent == [True, False]:
        return [bar * np.abs(of.values) / 100 for bar in sides]
    factor: Any = factor_into(columns, source, of)
    if source.percent is not None and not in_percent[1]:
        factor = np.where(source.percent, np.abs(of.values) / 100, factor)
    return [scaled(bar, factor) for bar in sides]


def _bars(
    columns: Columns, y: Column, source: Column, sources: list[Column], used: Mask
) -> list[Floats]:
    if len(sources) == 1:
        return error_bars(columns, y, source, used)
    bars = error_bars(columns, y, source, used)
    if source is not sources[0]:
        return bars[-1:]
    # The lower bars are often written with their sign.
    return [bars[0] if (bars[0][used] > 0).any() else -bars[0]]


def _has_error(
    columns: Columns, name: str, bar: Floats, used: Mask, is_limit: Mask, has_level: bool
) -> Mask:
    """The rows that can be fitted with this bar. A limit needs none, if its level is known."""
    positive = bar > 0
    if not (used & ~positive).any():
        return positive
    absent = np.isnan(bar)
    implied = is_limit & (absent | (bar == 0))
    if not has_level:
        columns.refuse(
            used & implied & (absent | (not columns.options.skip_bad_errors)),
            name,
            "has no error; give its level, as in --limit-sigma 3 or --limit-confidence 0.95",
            "the limit in this row",
        )
    if not columns.options.skip_bad_errors:
        columns.refuse(
            used & ~positive & ~absent & ~implied,
            name,
            "cannot be an error, which must be positive; correct it, leave such values out with "
            "--skip-bad-errors, or name a column that marks limits with --upper-limits",
        )
    if used.any() and (absent & ~implied)[used].all():
        raise InputError(f"column {name!r} has no errors in the rows that have a value")
    return positive | (implied & has_level)


def _note_errors_alone(columns: Columns, y: Column, errors: Column, usable: Mask | bool) -> None:
    if count := np.count_nonzero(errors.values[usable & np.isnan(y.values)] > 0):
        columns.notes.append(
            f"{y.name!r} has no value in {count} of the rows where {errors.name!r} has one; "
            "if those are upper limits, write < before them"
        )
