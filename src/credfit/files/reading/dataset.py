"""From named columns of a table to a Dataset."""

import os
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import InputError
from credfit.files.reading import noise_columns
from credfit.files.reading.column_units import as_unit
from credfit.files.reading.columns import Column, Columns, ReadOptions, open_columns
from credfit.files.reading.conditions import as_number
from credfit.files.reading.measured import Limits, error_bars, scaled
from credfit.files.reading.row_units import row_units
from credfit.noise import Noise
from credfit.problem.dataset import Dataset
from credfit.problem.predictors import Unshared
from credfit.units import with_unit


class Roles(NamedTuple):
    """The arguments of a Dataset, where the name of a column may stand for an array."""

    x: str | Sequence[str] | None
    y: str
    noise: Noise
    more: Mapping[str, Any]  # by the Dataset's keywords

    @property
    def predictors(self) -> list[str]:
        return [self.x] if isinstance(self.x, str) else list(self.x or ())


def read_dataset(
    path: str | os.PathLike[str], roles: Roles, options: ReadOptions, *, with_units: bool = True
) -> Dataset:
    """Rows that have an x but lack another value stay in it as NaN.

    Without ``with_units`` its numbers are plain, and its labels name the units.
    """
    bars = [
        name for name in noise_columns.bar_columns(roles.noise) or () if as_number(name) is None
    ]
    with open_columns(path, [*roles.predictors, roles.y, *bars], options) as columns:
        return _Reading(columns, roles, with_units).dataset()


class _Reading:
    def __init__(self, columns: Columns, roles: Roles, with_units: bool) -> None:
        self.columns, self.roles, self.with_units = columns, roles, with_units
        self.read: list[Column] = []  # without a value in each of these, a row is left out

    def dataset(self) -> Dataset:
        columns, roles = self.columns, self.roles
        noise = noise_columns.with_numbers(roles.noise, columns)
        x = [self._required(name) for name in roles.predictors]
        more = {key: self._per_row(key, given) for key, given in roles.more.items()}
        more["x_errors"] = self._x_errors(x)
        bars = noise_columns.bar_columns(noise)
        y = noise_columns.read_with_noise(
            columns, roles.y, noise, bars, Limits.among(roles.more), _complete(self.read)
        )
        if not (used := ~np.isnan(y.values)).any():
            raise InputError(
                f"no row has a value in {roles.y!r} and in the columns that go with it"
            )
        for column in self.read:
            columns.screen(column.name, column.values, used)
        for place, column in enumerate(x):
            unit, factors = row_units(columns, column, used)
            x[place] = Column(column.name, unit, scaled(column.values, factors))
            if isinstance(more["x_errors"], np.ndarray):
                more["x_errors"] = scaled(more["x_errors"], factors)
        target = Column(roles.y, y.unit, y.values)
        noise = noise_columns.with_settings(noise, y.settings)
        errors = noise_columns.with_bars(noise, [_unshared(bar) for bar in y.bars])
        limits = {"upper_limits": y.upper, "lower_limits": y.lower}
        more |= {key: mask if mask.any() else None for key, mask in limits.items()}
        dataset = self._from_rows_with_x(x, target, errors, more)
        dataset.notes = tuple(dict.fromkeys(columns.notes))
        dataset.labels = {"y": self._label(target)}
        if len(x) == 1:
            dataset.labels = {"x": self._label(x[0]), **dataset.labels}
        return dataset

    def _from_rows_with_x(
        self, x: list[Column], y: Column, errors: Noise | None, more: Mapping[str, Any]
    ) -> Dataset:
        """A NaN in x would spoil a model that looks at all of x, so such rows are only counted."""
        has_x = _complete(x)
        if lacking := np.size(has_x) - np.count_nonzero(has_x):
            y, *x = (column._replace(values=column.values[has_x]) for column in (y, *x))
            errors = _in_rows(errors, has_x)
            more = {key: _in_rows(given, has_x) for key, given in more.items()}
        dataset = Dataset(self._predictors(x), self._numbers(y), errors, **more)
        dataset.layout.left_out += int(lacking)
        return dataset

    def _required(self, name: str) -> Column:
        column = self.columns.plain(name)
        if np.isnan(column.values).all():
            raise InputError(f"column {name!r} has no values")
        self.read.append(column)
        return column

    def _per_row(self, key: str, given: Any) -> Any:
        """A keyword's value, with columns in place of their names."""
        if key == "calibration" and isinstance(given, tuple) and len(given) == 2:
            deviations, groups = given
            if isinstance(groups, str):
                groups = self.columns.texts(groups)
            return self._per_row("deviations", deviations), groups
        if isinstance(given, str) and key in ("xy_correlation", "deviations"):
            column = self._required(given)
            return column.values / (100 if str(column.unit) == "%" else 1)
        if isinstance(given, str) and key == "calibration":
            raise InputError(
                f"with the column {given!r} as calibration, name the one that says which rows "
                "share a factor too"
            )
        return given

    def _x_errors(self, x: list[Column]) -> Any:
        given = self.roles.more.get("x_errors")
        if given is None and len(x) == 1 and x[0].has_errors:
            given = x[0].name
        if not isinstance(given, str):
            return given
        if len(x) != 1:
            raise InputError("errors in x need one column as x")
        used = ~np.isnan(x[0].values)
        sides = error_bars(self.columns, x[0], self.columns.errors_of(x[0], given), used)
        if len(sides) > 1:
            raise InputError(f"column {given!r} has asymmetric errors, which x cannot have")
        self.columns.refuse(used & (sides[0] < 0), given, "cannot be an error, being negative")
        # A plain x among others with errors is exact.
        errors = np.nan_to_num(sides[0]) if given == x[0].name else sides[0]
        self.read.append(Column(given, None, errors))
        return errors

    def _predictors(self, x: list[Column]) -> Any:
        arrays = tuple(map(self._numbers, x))
        return arrays[0] if isinstance(self.roles.x, str) else arrays or None

    def _numbers(self, column: Column) -> Any:
        unit = as_unit(column.unit) if self.with_units else None
        return _unshared(column.values) if unit is None else with_unit(column.values, unit)

    def _label(self, column: Column) -> str:
        title = self.columns.title(column.name)
        is_carried = not column.unit or (self.with_units and as_unit(column.unit) is not None)
        return title if is_carried else f"{title} [{column.unit}]"


def _unshared(values: Floats) -> Floats:
    return values.astype(float, copy=False).view(Unshared)


def _complete(columns: Sequence[Column]) -> Any:
    """Whether each row has a value in all of them."""
    return ~reduce(or_, (np.isnan(column.values) for column in columns)) if columns else True


def _in_rows(given: Any, rows: Mask) -> Any:
    """An argument of a Dataset, with its arrays and matrices cut to these rows."""
    if isinstance(given, Noise):
        settings = {key: _in_rows(value, rows) for key, value in given.settings.items()}
        noise = noise_columns.with_settings(given, settings)
        noise.covariance = _in_rows(given.covariance, rows)
        return noise
    if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[1]):  # a calibration's groups
        return tuple(_in_rows(part, rows) for part in given)
    if (shape := np.shape(given)) in (rows.shape, rows.shape * 2):
        return np.asanyarray(given)[np.ix_(*[rows] * len(shape))]
    return given
