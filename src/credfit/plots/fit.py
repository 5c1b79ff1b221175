"""The data with the model over them, and the residuals beneath."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.plots import density
from credfit.plots.axes import name_text, set_axis, set_range, widen
from credfit.plots.canvas import (
    GREY,
    Place,
    check_count,
    grid_shape,
    ink,
    key_above,
    layers,
    literal,
    mark_layer,
    next_colour,
    percent,
    tint,
)
from credfit.plots.image import draw_images
from credfit.plots.points import Look, draw_points, draw_residuals
from credfit.plots.records import BAND_LEVELS, Curves, DataView, Predictor, Variable

_MARKERS = "osD^vP"
_MOST_MARKS = 40  # points at which the model gets a mark each, and not a line through them all


class Choices(NamedTuple):
    """The options of ``plot.fit``."""

    show: str = "bands"
    residuals: bool = True
    against: Any = None
    xlabel: str | None = None
    ylabel: str | None = None
    xscale: str | None = None
    yscale: str | None = None


class Layer(NamedTuple):
    """A view and the name of the result that it belongs to, if there are several."""

    name: str
    view: DataView


def fits(panels: Sequence[Sequence[Layer]], place: Place, choices: Choices) -> list[Axes]:
    """A panel for each series of points, with a layer for each result."""
    given = place.given_axes()
    is_image = [panel[0].view.points.y.ndim == 2 for panel in panels]
    if len(given) == 1 and not any(is_image):
        merged = [layer for panel in panels for layer in panel]
        _draw(given[0], None, merged, choices)
        return given
    counts = [3 if image else 1 + choices.residuals for image in is_image]
    if given:
        check_count(given, sum(counts))
    axes = given or _new_axes(place, is_image, choices.residuals)
    for panel, image, end, count in zip(panels, is_image, np.cumsum(counts), counts, strict=True):
        own = axes[end - count : end]
        if image:
            if len(panel) > 1:
                raise InputError("images cannot be overlaid; plot each fit by itself")
            draw_images(own, panel[0].view, choices.xlabel, choices.ylabel)
        else:
            _draw(own[0], own[1] if choices.residuals else None, panel, choices)
    return axes


def _title(view: DataView) -> str:
    return f"{view.label} {view.series}".strip()


def _new_axes(place: Place, is_image: Sequence[bool], residuals: bool) -> list[Axes]:
    count = len(is_image)
    rows, columns = grid_shape(count, 1 if any(is_image) else min(count, 2 + (count > 8)))
    width, height = (6.0, 4.4) if count == 1 else (4.8, 3.8)
    size = (10.0, 3.2) if any(is_image) else (width, height - 0.8 * (not residuals))
    figure = place.figure((size[0] * columns, size[1] * rows))
    grid, axes = figure.add_gridspec(rows, columns), []
    for index, image in enumerate(is_image):
        cell = grid[divmod(index, columns)]
        if image:
            axes += cell.subgridspec(1, 3, wspace=0.1).subplots(squeeze=False)[0].tolist()
        elif residuals:
            pair = cell.subgridspec(2, 1, height_ratios=(3, 1), hspace=0)
            axes += pair.subplots(sharex=True, squeeze=False)[:, 0].tolist()
        else:
            axes.append(figure.add_subplot(cell))
    return axes


def _abscissa(view: DataView, against: Any) -> Predictor | None:
    """The predictor to plot along; None for the model's own prediction."""
    names = [predictor.name for predictor in view.predictors]
    if against is None:
        return view.predictors[0] if len(names) == 1 else None
    if against == "model" and against not in names:
        return None
    index = names.index(against) if against in names else against
    if not (isinstance(index, int) and 0 <= index < len(names)):
        listed = ", ".join(map(repr, names))
        raise InputError(f"against is 'model', {listed} or a predictor's index, not {against!r}")
    return view.predictors[index]


def _draw(main: Axes, under: Axes | None, panel: Sequence[Layer], choices: Choices) -> None:
    views = [layer.view for layer in panel]
    along = [_abscissa(view, choices.against) for view in views]
    if len({(view.unit, x and x.unit) for view, x in zip(views, along, strict=True)}) > 1:
        raise InputError("data in different units cannot share one Axes; choose one by label=")
    xs = [v.points.model if x is None else x.values for v, x in zip(views, along, strict=True)]
    curves = [view.curves if x is not None else None for view, x in zip(views, along, strict=True)]
    _frame(main, views, xs, curves, choices, along[0] is None)
    same_data = all(np.array_equal(view.points.y, views[0].points.y) for view in views)
    entries: dict[str, Any] = {}
    if under is not None:
        _frame_residuals(main, under, views)
    for index, (layer, x, own) in enumerate(zip(panel, xs, curves, strict=True)):
        colour, view = next_colour(main), layer.view
        is_alone = len(panel) == 1 and not layers(main)
        look = Look(ink() if same_data else colour, _MARKERS[0 if same_data else index % 6])
        found = draw_points(main, x, view.points, look) if not (same_data and index) else []
        if along[0] is None:
            ends = np.unique(np.nanquantile(x, np.linspace(0, 1, 50)))
            model = [(main.plot(ends, ends, color=colour, zorder=3)[0], "best fit")]
        else:
            several = len(view.predictors) > 1
            model = _draw_model(main, x, view, own, colour, choices.show, several, is_alone)
        mark_layer(model[0][0])
        name = layer.name or _title(view)
        if len(panel) > 1:
            model[0] = (model[0][0], name)
            found = found if same_data else [entry for entry in found if entry[1] != "data"]
        for handle, text in (*found, *model):
            entries[text] = entries.pop(text, handle)  # what all layers share comes last
        if under is not None:
            draw_residuals(
                under, x, view.points, look._replace(colour=ink() if is_alone else colour)
            )
    title = _title(views[0]) if len(set(map(_title, views))) == 1 else ""
    key_above(main, [(handle, text) for text, handle in entries.items()], title)
    _label(main, under, views[0], along[0], choices)


def _draw_model(
    ax: Axes,
    x: Floats,
    view: DataView,
    curves: Curves | None,
    colour: str,
    show: str,
    several_predictors: bool,
    is_alone: bool,
) -> list[tuple[Any, str]]:
    """Returns a legend's entries, the central curve's first."""
    is_smooth = curves is not None and curves.x is not None
    x = curves.x if curves is not None and curves.x is not None else x
    order = np.argsort(x, kind="stable")[:: len(x) // 20_000 + 1]
    joined = is_smooth or (len(x) > _MOST_MARKS and not several_predictors)
    style: Any = {"linewidth": 1.3} if joined else {"ls": "", "marker": "_", "mew": 1.3, "ms": 12}
    if len(x) > _MOST_MARKS and not joined:
        style |= {"ms": 4, "rasterized": True}
    x, style = x[order], style | {"color": colour, "zorder": 3}
    if curves is None or len(curves.drawn) == 1:
        centre = view.points.model if curves is None else curves.median
        return [(ax.plot(x, centre[order], **style)[0], "best fit")]
    centre, name = (curves.mean, "mean") if show == "sd" else (curves.median, "median")
    entries: list[tuple[Any, str]] = [(ax.plot(x, centre[order], **style)[0], name)]
    if show == "curves":
        drawn = curves.drawn[:, order]
        if joined:
            lines = [np.column_stack([x, curve]) for curve in drawn]
            bundle = LineCollection(lines, colors=colour, linewidths=0.5, alpha=0.3, zorder=1.5)
            ax.add_collection(bundle, autolim=False)
        else:
            ax.plot(x, drawn.T, **style | {"alpha": 0.3, "mew": 0.5, "zorder": 1.5})
        return [*entries, (Line2D([], [], color=colour, lw=0.5), f"{len(drawn)} draws")]
    bands = dict(zip(map(percent, BAND_LEVELS), curves.bands, strict=True))
    if show == "sd":
        bands = {"± 1 sd": curves.mean + np.multiply.outer((-1, 1), curves.sd)}
    for (text, ends), strength in zip(bands.items(), (0.2, 0.45)[-len(bands) :], strict=True):
        is_opaque = is_alone and len(view.points.y) <= 100
        shade: Any = tint(colour, strength) if is_opaque else (colour, 0.22)
        if joined:
            ax.fill_between(x, *ends[:, order], color=shade, linewidth=0, zorder=1)
        else:
            ax.vlines(x, *ends[:, order], color=shade, linewidth=style["ms"], zorder=1)
        entries.insert(1, (Patch(color=tint(colour if is_alone else GREY, strength)), text))
    return entries


def _frame(
    ax: Axes,
    views: Sequence[DataView],
    xs: Sequence[Floats],
    curves: Sequence[Curves | None],
    choices: Choices,
    against_model: bool,
) -> None:
    """Scales and limits come from the data, so that a wild curve cannot flatten them."""
    keep = bool(layers(ax))
    points = [view.points for view in views]
    y = np.concatenate([each.y for each in points])
    bars = [each.widened * ~(each.upper | each.lower) for each in points]
    below, above = np.concatenate(bars, axis=1)
    x, x_bars = np.concatenate(xs), np.concatenate([each.x_bars for each in points])
    is_precise = bool(np.mean(below < 0.7 * y) > 0.9)
    x_log = _is_log(ax.xaxis, choices.xscale, keep, _spans_decades(x, 20) and not against_model)
    suits_y = is_precise and _spans_decades(y, 10 if x_log else 100)
    y_log = _is_log(ax.yaxis, choices.yscale, keep, suits_y)
    if against_model:
        x_log = _is_log(ax.xaxis, choices.xscale, keep, y_log and x.min() > 0)

    grids = [each.x for each in curves if each is not None and each.x is not None]
    across = _ends([x - x_bars, x + x_bars, x, *grids], x_log)
    low, high = _ends([y - below, y + above, y], y_log)
    models = [each.bands[-1].ravel() for each in curves if each is not None]
    first, last = _ends([y, *models, *(each.model for each in points)], y_log)
    reach = 3 * (high - low) or np.inf
    floor = low - (0.5 if y_log else reach)  # a spectrum may fall through any number of decades
    up = min(low, max(first, floor)), max(high, min(last, high + reach))
    has_arrows = any(each.upper.any() or each.lower.any() for each in points)
    set_range(ax.xaxis, widen(across, 0.04 if grids else 0.07), x_log, keep=keep)
    set_range(ax.yaxis, widen(up, 0.1 if has_arrows else 0.05), y_log, keep=keep)


def _spans_decades(values: Floats, ratio: float) -> bool:
    """Whether they are positive, far apart, and more evenly spread in their logarithms."""
    low, median, high = values.min(), np.median(values), values.max()
    if not (low > 0 and high > ratio * low):
        return False
    in_logs = np.log(median / low) / np.log(high / low)
    return bool(abs(in_logs - 0.5) < abs((median - low) / (high - low) - 0.5) - 0.05)


def _is_log(axis: Axis, given: str | None, keep: bool, suits: bool) -> bool:
    if given is not None:
        return given == "log"
    return axis.get_scale() == "log" or (suits and not keep)


def _ends(arrays: Iterable[Floats], log: bool) -> tuple[float, float]:
    spaced = [density.scaled(array, log) for array in arrays]
    finite = [kept for array in spaced if (kept := array[np.isfinite(array)]).size]
    if not finite:
        raise InputError("a logarithmic axis needs positive values, and there are none")
    return min(array.min() for array in finite), max(array.max() for array in finite)


def _frame_residuals(main: Axes, under: Axes, views: Sequence[DataView]) -> None:
    sizes = np.abs(np.concatenate([view.points.residuals for view in views]))
    reach = 1.15 * max(sizes[np.isfinite(sizes)].max(initial=0), 2.5)
    set_range(under.yaxis, (-reach, reach), False, keep=under.has_data())
    under.set(xscale=main.get_xscale(), xlim=main.get_xlim())
    under.axhspan(-1, 1, color=tint(GREY, 0.18), linewidth=0, zorder=0)
    under.axhline(0, color=GREY, linewidth=0.7, zorder=1)
    set_axis(under.yaxis, Variable("residual / σ"), most=4, margin=0.02)


def _label(
    main: Axes, under: Axes | None, view: DataView, along: Predictor | None, choices: Choices
) -> None:
    y = Variable(view.name, view.unit, choices.ylabel)
    if along is None:
        x = Variable("", view.unit, choices.xlabel or f"predicted {name_text(y)}")
    else:
        x = Variable(along.name, along.unit, choices.xlabel)
    set_axis(main.yaxis, y, may_become_log=True)
    bottom = under or main
    set_axis(bottom.xaxis, x, may_become_log=True)
    if along is not None and along.ticks:
        slant: Any = {"rotation": 45, "ha": "right"} if len("".join(along.ticks)) > 40 else {}
        bottom.set_xticks(range(len(along.ticks)), list(map(literal, along.ticks)), **slant)
    if under is not None:
        main.tick_params(which="both", labelbottom=False)
        main.xaxis.offsetText.set_visible(False)
        main.figure.align_ylabels([main, under])
