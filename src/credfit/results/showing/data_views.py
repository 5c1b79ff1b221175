"""From a fit's data sets to the series and images that its picture shows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices, at_most
from credfit.errors import InputError
from credfit.plots.records import DataView, Measured, Predictor
from credfit.problem.measurements import Measurements
from credfit.problem.predictors import as_floats
from credfit.problem.terms.base import Term
from credfit.results.showing.curves import along_x, smooth_curves, summarised
from credfit.results.showing.measured import (
    drawn_shape,
    has_one_axis,
    measured,
    model_at_points,
    predictors,
)
from credfit.units import in_unit, unit_name

_DRAWS, _SLOW_DRAWS = 1000, 200
_MOST_SERIES = 12  # y with more rows than this, and more columns, is an image
_MOST_PREDICTED = 2000  # points at which the model's spread is kept


@np.errstate(all="ignore")
def data_views(
    likelihood: Measurements, best: Floats, draws: Floats | None, grid: Any = None
) -> tuple[DataView, ...]:
    """Without ``draws`` (parameters, draws), the only curve is that of the ``best`` fit."""
    best = best[:, None]
    groups: dict[Any, list[Term]] = {}
    for label, term in likelihood.terms.items():
        dataset = term.dataset
        # Updates join the data that they updated, where they have the same axes.
        kind = str(dataset.unit), str(dataset.x_units), len(predictors(dataset))
        is_flat = len(drawn_shape(dataset.shape)) == 1
        groups.setdefault((term.part.suffix, kind) if is_flat else label, []).append(term)
    views: list[DataView] = []
    for terms in groups.values():
        values = best
        if draws is not None:
            most = _DRAWS if terms[0].function.layout is not None else _SLOW_DRAWS
            values = draws[:, at_most(draws.shape[1], most)]
        views += _views(terms, best, values, grid)
    return tuple(views)


def _views(terms: Sequence[Term], best: Floats, draws: Floats, grid: Any) -> Iterator[DataView]:
    first, dataset = terms[0], terms[0].dataset
    shape, label = drawn_shape(dataset.shape), first.part.label
    each = [measured(term, best, draws) for term in terms]
    points = Measured(*(np.concatenate(field, axis=-1) for field in zip(*each, strict=True)))
    whole = predictors(dataset)
    labels = dataset.labels
    if len(whole) == 1 and "x" in labels:
        whole = [whole[0]._replace(name=labels["x"])]
    view = DataView(label, labels.get("y", "y"), unit_name(dataset.unit), points, (), None)
    counted = _series_axis(shape, whole)
    if len(shape) == 2 and counted is None:
        yield _image(view, whole, shape, dataset.layout.used)
        return
    along = _at_points(terms, whole)
    for series, rows in _series(shape, counted, dataset.layout.used):
        own = Measured._make(field[..., rows] for field in points)
        xs = tuple(predictor._replace(values=predictor.values[rows]) for predictor in along)
        curves, x = None, xs[0].values
        if has_one_axis(dataset) and whole:
            model = along_x(first, series)
            if grid is not None:
                given = np.unique(as_floats(in_unit(grid, dataset.x_units[0], "x"), "x"))
                curves = summarised(given, model(given, draws))
            elif (ends := ((x - own.x_bars).min(), (x + own.x_bars).max()))[0] < ends[1] < np.inf:
                curves = smooth_curves(model, x, own.model, ends, best, draws)
        elif grid is not None:
            raise InputError("x= is for a model of one predictor, given as one array")
        if curves is None and len(points.y) <= _MOST_PREDICTED:
            at_points = np.hstack([model_at_points(term, draws) for term in terms])
            curves = summarised(None, at_points[:, rows])
        name = "" if series is None else f"y[{':, ' * series[0]}{series[1]}]"
        yield view._replace(points=own, predictors=xs, curves=curves, series=name)


def _at_points(terms: Sequence[Term], first: Sequence[Predictor]) -> list[Predictor]:
    """The predictors at the points in use; without any, the points' own numbers."""
    layouts = [term.dataset.layout for term in terms]
    found = []
    for same in zip(first, *(predictors(term.dataset) for term in terms[1:]), strict=True):
        ticks = tuple(dict.fromkeys(tick for each in same for tick in each.ticks))
        values = []
        for each, layout in zip(same, layouts, strict=True):
            own = each.values.ravel()[layout.used]
            if each.ticks:
                own = np.array(list(map(ticks.index, each.ticks)), dtype=float)[own.astype(int)]
            values.append(own)
        found.append(same[0]._replace(values=np.concatenate(values), ticks=ticks))
    used = np.concatenate([np.isin(np.arange(a.size), np.arange(a.size)[a.used]) for a in layouts])
    return found or [Predictor("point", "", np.flatnonzero(used).astype(float))]


def _series_axis(shape: tuple[int, ...], found: Sequence[Predictor]) -> int | None:
    """The axis of y that counts a few series over one x, as an ODE's solution has."""
    if len(shape) == 2 and len(found) == 1:
        for axis, length in enumerate(shape):
            if length <= _MOST_SERIES and _is_constant(found[0].values, axis):
                return axis
    return None


def _is_constant(values: Floats, axis: int) -> bool:
    first = np.broadcast_to(values.take([0], axis=axis), values.shape)
    return np.array_equal(values, first, equal_nan=True)


def _series(
    shape: tuple[int, ...], axis: int | None, used: Indices | slice
) -> Iterator[tuple[tuple[int, int] | None, Indices | slice]]:
    """Each series, and which of the points in use are its own."""
    if axis is None:
        yield None, slice(None)
        return
    owner = np.indices(shape)[axis].ravel()[used]
    for index in np.unique(owner).tolist():
        yield (axis, index), np.flatnonzero(owner == index)


def _image(
    view: DataView, found: Sequence[Predictor], shape: tuple[int, ...], used: Indices | slice
) -> DataView:
    """With the predictors as its axes where they form a grid, and else the pixels' numbers."""
    axes = [
        Predictor(name, "", np.arange(length, dtype=float))
        for name, length in zip(("row", "column"), shape, strict=True)
    ]
    is_turned = False
    for index, predictor in reversed(list(enumerate(found))):
        for axis in (0, 1):
            line = predictor.values[0] if axis else predictor.values[:, 0]
            is_ordered = (np.diff(line) > 0).all() or (np.diff(line) < 0).all()
            if is_ordered and _is_constant(predictor.values, 1 - axis):
                axes[axis] = predictor._replace(values=line)
                is_turned = index == axis == 0 and len(found) > 1  # the first goes across

    def as_image(values: Floats) -> Floats:
        image = np.full(shape[0] * shape[1], np.nan)
        image[used] = values
        return image.reshape(shape).T.copy() if is_turned else image.reshape(shape)

    shown = {name: as_image(getattr(view.points, name)) for name in ("y", "model", "residuals")}
    points = Measured(*(field[..., :0] for field in view.points))._replace(**shown)  # type: ignore[arg-type]
    return view._replace(points=points, predictors=tuple(axes if is_turned else axes[::-1]))
