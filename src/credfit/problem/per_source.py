"""What differs from one source of a catalogue to the next."""

import copy
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.noise import Noise
from credfit.problem.predictors import arrays_in, as_floats, as_predictors, map_arrays, with_units
from credfit.units import in_unit, unit_of, with_unit

_SHARED = ("x", "calibration", "x_components")


class PerSource:
    """Marks an x, a prior or errors as having one entry for each source.

    ``PerSource(x)`` takes an array with the sources on its first axis, a list of arrays of any
    lengths, or a tuple or dict of such predictors. ``PerSource(priors)`` takes a prior for each
    source, and ``PerSource(credfit.priors.Normal, means, sds)`` makes them from arrays.
    """

    def __init__(self, given: Any, *settings: Any) -> None:
        if callable(given) != bool(settings):
            raise InputError(
                "PerSource takes an entry for each source, or a kind of prior followed by its "
                "settings, as in PerSource(credfit.priors.Normal, means, sds)"
            )
        self.given, self.settings = given, settings

    @property
    def is_numbers(self) -> bool:
        """Whether it has a single number for each source."""
        given = self.given
        if isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object):
            return all(isinstance(one, Real) or getattr(one, "shape", None) == () for one in given)
        return getattr(given, "ndim", None) == 1


def column(given: Any, count: int, what: str) -> Any:
    """A number for each source, with any unit. Integers stay so: a model may index with them."""
    values = numbers(given, what)
    if unit_of(values) is None and not np.isnan(values).any():
        values = np.array(given) if np.asarray(given).dtype.kind in "iu" else values
    if values.shape not in {(), (count,)}:
        raise InputError(
            f"{what} has shape {values.shape}, but needs one number for each of the {count} sources"
        )
    return np.broadcast_to(values, count, subok=True)


def numbers(given: Any, what: str) -> Any:
    """A copy as floats, with any unit. Rows of different lengths are filled up with NaN."""
    given = _as_rows(given)
    if hasattr(given, "colnames"):  # an astropy table, with a column for each point
        return numbers([given[name] for name in given.colnames], what).T
    unit = unit_of(given)
    given = in_unit(given, unit, what)
    is_ragged = isinstance(given, list | tuple) and len({np.shape(row) for row in given}) > 1
    axes = {np.ndim(row) for row in given} if is_ragged else set()
    if axes == {1} or (axes == {2} and what in ("x", "covariance")):
        table = np.full((len(given), *np.max([np.shape(row) for row in given], axis=0)), np.nan)
        for row, own in zip(table, given, strict=True):
            row[*map(slice, np.shape(own))] = as_floats(own, what)
        return with_unit(table, unit)
    return with_unit(as_floats(given, what), unit)


def is_only_for_catalogue(given: Mapping[str, Any]) -> bool:
    """Whether a Dataset's arguments come in a form that a single fit cannot take."""
    y, is_marked = given["y"], any(isinstance(each, PerSource) for each in given.values())
    return is_marked or hasattr(y, "colnames") or _as_rows(y) is not y


def _as_rows(given: Any) -> Any:
    """A column whose cells are arrays, as a group-by or a file gives it, becomes a list."""
    is_nested = getattr(given, "dtype", None) == np.dtype(object) and np.ndim(given) == 1
    if not (is_nested and all(np.ndim(cell) for cell in given)):
        return given
    return [with_unit(np.asanyarray(cell), unit_of(given)) for cell in given]


def _lengths(given: Any) -> list[int] | None:
    """Of each row, if it is a list of rows."""
    given = _as_rows(given)
    if isinstance(given, list | tuple) and given and all(np.ndim(row) == 1 for row in given):
        return [len(row) for row in given]
    return None


def _refuse_uneven(given: Mapping[str, Any]) -> None:
    """Filling up a short row would hide that its values no longer go with their x."""
    if (points := _lengths(given["y"])) is None:
        return
    if not isinstance(given["x"], PerSource):
        if len(set(points)) > 1 and given["x"] is not None:
            raise InputError(
                f"the rows of y have {min(points)} to {max(points)} values, but share one x. Mark "
                "a missing point with NaN, or give each source its x: credfit.PerSource(x)"
            )
        return
    x = given["x"].given
    others = list(x.values() if isinstance(x, Mapping) else x if isinstance(x, tuple) else [x])
    named = [("x", each) for each in others if len(set(points)) > 1]
    for name, other in [*named, *((k, v) for k, v in given.items() if k not in _SHARED)]:
        lengths = _lengths(other) or points
        if len(lengths) == len(points) and lengths != points and max(lengths) > 1:
            source = int(np.not_equal(lengths, points).argmax())
            raise InputError(
                f"source {source} (counting from 0) has {points[source]} values in y, "
                f"but {lengths[source]} in {name}"
            )


class SourceData:
    """The arguments of a Dataset, whose ``y`` has the sources on its first axis."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        marked = {name for name in given.keys() - _SHARED if isinstance(given[name], PerSource)}
        given = {name: each.given if name in marked else each for name, each in given.items()}
        _refuse_uneven(given)
        self.y = numbers(given["y"], "y")
        if not self.y.ndim or not self.y.size:
            raise InputError("y needs a first axis for the sources, and at least one point")
        self.own_x = isinstance(given["x"], PerSource)
        self._axes = self.y.ndim
        self.arguments = {
            name: value if name in _SHARED else _converted(value, name, numbers)
            for name, value in given.items()
            if name != "y"
        }
        for name in marked - {"y"}:
            own = self.arguments[name]
            self.arguments[name] = own.reshape(own.shape + (1,) * (self._axes - own.ndim))
        if self._axes == 1:  # a single point each
            self.y, self._axes = self.y[:, None], 2
            self._change(lambda array, _: array[:, None] if array.ndim == 1 else array)
        if self.own_x:
            self.arguments["x"] = self._own_x(given["x"].given)
        else:
            x, units = as_predictors(given["x"])
            self.arguments["x"] = with_units(x, units)
            self._refuse_unmarked(x)
        self._change(self._checked)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def counts(self) -> Any:
        """How many points each source has."""
        return np.count_nonzero(~np.isnan(np.asarray(self.y)).reshape(len(self), -1), axis=1)

    def take(self, rows: Any) -> "SourceData":
        """Of the sources in an array of ``rows``; with one index, the source axis is gone."""
        part = copy.copy(self)
        part.y = self.y[rows]
        part._change(lambda array, axes: array[rows] if array.ndim == axes else array)
        if self.own_x:
            part.arguments["x"] = map_arrays(self.arguments["x"], lambda array: array[rows])
        return part

    def one(self, source: int) -> dict[str, Any]:
        """The arguments of that source's own Dataset, without what filled up a short row."""
        part = self.take(source)
        x, calibration = part.arguments["x"], part.arguments.get("calibration")
        if self.own_x and part.y.ndim == 1 and calibration is None:
            kept = np.ones(part.y.shape, dtype=bool)
            for array in arrays_in(x):
                if array.shape[-1:] == kept.shape:
                    kept &= ~np.isnan(np.asarray(array)).reshape(-1, len(kept)).any(axis=0)
            part.y = part.y[kept]
            part.arguments["x"] = map_arrays(
                x, lambda array: array[..., kept] if array.shape[-1:] == kept.shape else array
            )
            part._change(lambda array, axes: _cut(array, kept, axes - 1))
        return part.arguments | {"y": part.y}

    def _change(self, change: Callable[[Any, int], Any]) -> None:
        """Apply it to each array, with the number of axes that one for each source would have."""
        self.arguments = {
            name: value
            if name in _SHARED
            else _converted(
                value, name, lambda a, what: change(a, 3 if what == "covariance" else self._axes)
            )
            for name, value in self.arguments.items()
        }

    def _checked(self, array: Any, axes: int) -> Any:
        if array.ndim != axes or len(array) == len(self):
            return array
        if len(array) == 1:
            return array[0]
        raise InputError(
            f"errors or limits of shape {array.shape} do not match y's shape {self.y.shape}, "
            "whose first axis is the sources"
        )

    def _own_x(self, given: Any) -> Any:
        if isinstance(given, Mapping):
            return {key: self._own_x(part) for key, part in given.items()}
        if isinstance(given, tuple):
            return getattr(type(given), "_make", tuple)(self._own_x(part) for part in given)
        x = numbers(given, "x")
        if x.shape[:1] != self.y.shape[:1]:
            raise InputError(
                f"x has shape {x.shape}, but y has {len(self)} sources. In PerSource, a list has "
                "an entry for each source, and a tuple has one for each predictor"
            )
        if x.shape == self.y.shape:
            self.y[np.isnan(x)] = np.nan
        elif self.y.ndim == 2 and x.ndim == 3 and x.shape[2] == self.y.shape[1]:
            self.y[np.isnan(x).any(axis=1)] = np.nan
        return x[:, None] if x.ndim == 1 else x

    def _refuse_unmarked(self, x: Any) -> None:
        parts = x.values() if isinstance(x, Mapping) else x if isinstance(x, tuple) else ()
        if any(isinstance(part, PerSource) for part in parts):
            raise InputError("PerSource goes around the whole of x, not around one predictor")
        shapes = {array.shape for array in arrays_in(x)}
        if shapes == {self.y.shape} and len(self) > 3:  # fewer rows may be predictors
            raise InputError(
                f"x has y's shape {self.y.shape}. If each source has its own x, write "
                "credfit.PerSource(x); if these are shared predictors, give them as a tuple"
            )


def _converted(value: Any, name: str, convert: Callable[[Any, str], Any]) -> Any:
    """``convert`` applied to an argument's array, or to each array in a noise."""
    if isinstance(value, Noise):
        noise = copy.copy(value)
        noise.settings = {k: _converted(v, k, convert) for k, v in value.settings.items()}
        noise.covariance = _converted(value.covariance, "covariance", convert)
        return noise
    if value is None or isinstance(value, str | type) or np.isscalar(value):
        return value
    return convert(value, name)


def _cut(array: Any, kept: Any, axes: int) -> Any:
    return array[np.ix_(*[kept] * axes)] if array.shape == kept.shape * axes else array


def own_copy(value: Any) -> Any:
    """An argument of a Dataset, safe from what the caller does to it later."""
    if isinstance(value, Noise):
        return _converted(value, "", lambda array, _: copy.copy(array))
    if isinstance(value, PerSource):
        return PerSource(map_arrays(value.given, copy.copy))
    is_nested = isinstance(value, tuple | Mapping) or (
        isinstance(value, list) and isinstance(next(iter(value), None), list | np.ndarray)
    )
    return map_arrays(value, copy.copy) if is_nested else copy.copy(value)
