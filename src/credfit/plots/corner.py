"""Every parameter's histogram, and the contours of every pair."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import NullLocator

from credfit.errors import InputError
from credfit.plots import density
from credfit.plots.axes import printed_length, set_axis, set_range
from credfit.plots.canvas import (
    COLOURS,
    GREY,
    Place,
    check_count,
    key,
    layers,
    percent,
    tint,
)
from credfit.plots.marginal import (
    Column,
    as_column,
    draw_marginal,
    headlines,
    marginals,
    named_layers,
    wants_log,
)
from credfit.plots.records import Sample, Variable

MOST_PARAMETERS = 40
_MOST_DOTS = 250
_GAP = 0.06  # between panels, as a share of one
_LEFT, _RIGHT, _BOTTOM, _TOP = 0.95, 0.2, 0.75, 0.12  # inches
_LINE, _CHARACTER = 0.26, 0.078
_Grid = dict[tuple[int, int], Axes]


def strengths(count: int) -> list[float]:
    """Of the colour inside each contour, from the outermost in."""
    return np.linspace(0.25, 0.6, count).tolist() if count > 1 else [0.4]


def draw_contours(
    ax: Axes, x: Column, y: Column, levels: Sequence[float], colour: Any, *, on_top: bool = False
) -> None:
    """``levels`` fall. What lies ``on_top`` of another result lets that show through."""
    found = density.contours(x.spread, y.spread, levels)

    def placed(points: Any) -> Any:
        across, up = density.unscaled(points[:, 0], x.log), density.unscaled(points[:, 1], y.log)
        return np.column_stack([across, up])

    dots = found.outside[:: len(found.outside) // _MOST_DOTS + 1]
    style = {"linestyle": "", "marker": "o", "markeredgewidth": 0}
    pale = tint(colour, 0.5)
    ax.add_artist(Line2D(x.values[dots], y.values[dots], color=pale, ms=1.5, zorder=0.5, **style))  # type: ignore[arg-type]
    for curves, level, strength in zip(found.curves, levels, strengths(len(levels)), strict=True):
        path = Path.make_compound_path(*(Path(placed(curve), closed=True) for curve in curves))
        face = (colour, 0.25) if on_top else tint(colour, strength)
        patch = PathPatch(path, facecolor=face, edgecolor=colour, linewidth=0.8, joinstyle="round")
        patch.set_label(f"_{percent(level)}")
        ax.add_artist(patch)  # add_patch would walk every segment, to find limits that are known
    if len(found.specks):
        ax.add_artist(Line2D(*placed(found.specks).T, color=colour, ms=3.5, **style))  # type: ignore[arg-type]


def contour_key(levels: Sequence[float], colour: Any) -> list[tuple[Any, str]]:
    shades = [Patch(facecolor=tint(colour, s), edgecolor=colour) for s in strengths(len(levels))]
    texts = [f"encloses {percent(level)}" for level in levels]
    return list(zip(shades, texts, strict=True))[::-1]


def corner(
    samples: Sequence[Sample],
    variables: Sequence[Variable],
    place: Place,
    level: float,
    levels: Sequence[float],
    log: Collection[str] | None,
) -> list[Axes]:
    count = len(variables)
    if count == 1:
        return marginals(samples, variables, place, level, log)
    if count > MOST_PARAMETERS:
        raise InputError(
            f"a corner plot shows up to {MOST_PARAMETERS} parameters, not {count}; give the names "
            "of those to show"
        )
    grid, is_ours = _grid(place, variables)
    diagonal = [grid[index, index] for index in range(count)]
    logs = [wants_log(samples, v.name, log, ax) for v, ax in zip(variables, diagonal, strict=True)]
    for sample in samples:
        earlier = len(layers(diagonal[0]))
        columns = [
            as_column(sample.columns[variable.name], is_log, sample.limits.get(variable.name))
            for variable, is_log in zip(variables, logs, strict=True)
        ]
        for (row, column), ax in grid.items():
            if row == column:
                draw_marginal(ax, columns[row], variables[row], level, sample.label)
            else:
                colour = COLOURS[earlier % len(COLOURS)]
                draw_contours(ax, columns[column], columns[row], levels, colour, on_top=earlier > 0)
    figure = diagonal[0].figure
    side = max(figure.bbox.width / figure.dpi - _LEFT - _RIGHT, 1.0) / count
    _set_axes(grid, variables, logs, side)
    overhang = [_align_headlines(ax, side) for ax in diagonal]
    if is_ours:
        _set_margins(diagonal[0], overhang[-1], place.is_ours)
    _add_key(diagonal, level, levels)
    return list(grid.values())


def _grid(place: Place, variables: Sequence[Variable]) -> tuple[_Grid, bool]:
    """The panels by (row, column), and whether their margins are ours to set."""
    count = len(variables)
    cells = [(row, column) for row in range(count) for column in range(row + 1)]
    tags = [f"corner {variables[row].name!r} {variables[column].name!r}" for row, column in cells]
    given = place.given_axes()
    if len(given) == count**2:
        for row, column in zip(*np.triu_indices(count, 1), strict=True):
            given[row * count + column].set_visible(False)
        return {(row, column): given[row * count + column] for row, column in cells}, False
    if given:
        is_ours = str(given[0].get_label()).startswith("corner ")
        if is_ours and [ax.get_label() for ax in given] != tags:
            raise InputError("this figure holds a corner plot of other parameters; name the same")
        check_count(given, len(cells))
        return dict(zip(cells, given, strict=True)), is_ours and place.ax is None
    inner = count * float(np.clip(6.0 / count, 1.25, 2.1))
    size = _LEFT + inner + _RIGHT, _BOTTOM + inner + _LINE + _TOP
    figure = place.figure(size, layout="none")  # a layout engine takes seconds for 55 panels
    spec = figure.add_gridspec(count, count)
    pairs = zip(cells, tags, strict=True)
    return {cell: figure.add_subplot(spec[cell], label=tag) for cell, tag in pairs}, True


def _set_axes(
    grid: _Grid, variables: Sequence[Variable], logs: Sequence[bool], side: float
) -> None:
    """Ticks are most of what drawing costs, so only the outer panels have any."""
    limits = [density.scaled(np.array(grid[i, i].get_xlim()), log) for i, log in enumerate(logs)]
    for (row, column), ax in grid.items():
        axes: list[tuple[Axis, int, bool]] = [(ax.xaxis, column, row == len(variables) - 1)]
        axes += [(ax.yaxis, row, column == 0)] * (row != column)
        for axis, index, is_outer in axes:
            if row != column:
                set_range(axis, limits[index].tolist(), logs[index])
            if is_outer:
                most, room = 3 + (side > 1.8), int(side / _CHARACTER)
                set_axis(axis, variables[index], most=most, margin=0.08, room=room)
                axis.set_tick_params(labelsize="small")
                if printed_length(axis.get_label_text().partition("\n")[0]) > room:
                    axis.label.set_fontsize("x-small")
            else:
                axis.set_major_locator(NullLocator())
                axis.set_minor_locator(NullLocator())
                axis.set_visible(False)
        if row and not column:
            ax.yaxis.set_label_coords(-0.48 / side, 0.5)


def _align_headlines(ax: Axes, side: float) -> float:
    """Long ones run on into the empty triangle. Returns by how many inches."""
    lines = headlines(ax)
    overhang = _CHARACTER * max(printed_length(text.get_text()) for text in lines) - side
    if overhang > 0 or len(lines) > 1:
        ax.title.set(x=0.0, horizontalalignment="left")
    return max(overhang, 0.0)


def _set_margins(first: Axes, overhang: float, may_grow: bool) -> None:
    figure = first.figure
    if not (isinstance(figure, Figure) and figure.get_layout_engine() is None):
        return
    lines = len(headlines(first))
    if may_grow:
        figure.set_size_inches(figure.get_size_inches() + (overhang, _LINE * (lines - 1)))
    width, height = figure.get_size_inches()
    margins = (
        np.divide([_LEFT, _RIGHT + overhang], width),
        np.divide([_BOTTOM, _TOP + _LINE * lines], height),
    )
    (left, right), (bottom, top) = np.clip(margins, 0, 0.4)
    figure.subplots_adjust(left, bottom, 1 - right, 1 - top, _GAP, _GAP)


def _add_key(diagonal: Sequence[Axes], level: float, levels: Sequence[float]) -> None:
    first = diagonal[0]
    colour = COLOURS[0] if len(layers(first)) == 1 else GREY
    entries = [
        *named_layers(first),
        (Line2D([], [], color=colour, linewidth=0.8), "median"),
        (Line2D([], [], color=colour, linewidth=0.8, ls="--"), f"central {percent(level)}"),
        *contour_key(levels, colour),
    ]
    # In the upper right, clear of the second parameter's titles.
    reach = len(diagonal) * (1 + _GAP) - _GAP
    size = "small" if len(diagonal) < 6 else "large"
    anchor = {"loc": "upper right", "bbox_to_anchor": (reach, 1), "borderaxespad": 0}
    key(first, entries, fontsize=size, labelspacing=0.3, **anchor)
    legend: Any = first.get_legend()
    legend.set_in_layout(False)
