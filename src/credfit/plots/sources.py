"""Many sources: their error ellipses, their ranges, and their p-values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from credfit.arrays import Floats
from credfit.plots import density
from credfit.plots.axes import set_axis, set_range, widen
from credfit.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    Place,
    ink,
    key_above,
    percent,
    shortened,
    tint,
)
from credfit.plots.marginal import as_column, draw_histogram
from credfit.plots.points import MOST_MARKERS, draw_density
from credfit.plots.records import Variable

MOST_LISTED = 40  # sources that get a row, or an ellipse, each
_MOST_NAMED = 12
_LONGEST_ID = 24


class Cloud(NamedTuple):
    """``centres`` (2, sources) of all, and the ``draws`` (2, few, draws) and ``ids`` of a few."""

    title: str
    centres: Floats
    draws: Floats
    ids: Sequence[str]
    pooled: Floats | None = None  # (2, draws) from many sources, for an ellipse of the whole


class Ranges(NamedTuple):
    """``values`` are (parameters, 3, sources): each one's low end, median and high end."""

    label: str
    values: Floats


def ellipses(
    clouds: Sequence[Cloud],
    variables: Sequence[Variable],
    logs: Sequence[bool],
    place: Place,
    level: float,
) -> list[Axes]:
    """A panel for each cloud, all with the same axes."""
    axes = place.panels(len(clouds), (4.8, 4.2))
    outlines = [_outlines(cloud.draws, logs, level) for cloud in clouds]
    limits = []
    for index, log in enumerate(logs):
        centres = np.concatenate([density.scaled(each.centres[index], log) for each in clouds])
        # Among many, a few wild sources must not set the scale.
        bulk = density.extent(centres, 0.001 * (len(centres) > MOST_MARKERS))
        ends = np.concatenate([bulk, *(each[..., index].ravel() for each in outlines)])
        limits.append(widen(density.extent(ends), 0.04))
    if len(clouds[0].ids) < clouds[0].centres.shape[1]:
        outlines = [each[:: _crowding(outlines[0], limits)] for each in outlines]
    for ax, cloud, outline in zip(axes, clouds, outlines, strict=True):
        for axis, variable, extent, log in zip(
            (ax.xaxis, ax.yaxis), variables, limits, logs, strict=True
        ):
            set_range(axis, extent, log)
            set_axis(axis, variable, most=7)
        _draw_cloud(ax, cloud, outline, logs, level)
    return axes


def _crowding(outlines: Floats, limits: Sequence[Sequence[float]]) -> int:
    """One in how many of these ellipses can be drawn without burying the sources."""
    boxes = (np.ptp(outlines, axis=1) / np.ptp(limits, axis=1)).prod(axis=1)
    return int(np.clip(np.nansum(boxes), 1, 8))


def _outlines(draws: Floats, logs: Sequence[bool], level: float) -> Floats:
    """(sources, vertices, 2): where a Gaussian with the draws' moments encloses ``level``."""
    spaced = np.array([density.scaled(own, log) for own, log in zip(draws, logs, strict=True)])
    centre, sd = spaced.mean(axis=2, keepdims=True), spaced.std(axis=2, keepdims=True)
    scores = (spaced - centre) / np.where(sd > 0, sd, 1.0)
    shift = np.arccos((scores[0] * scores[1]).mean(axis=1, keepdims=True).clip(-1, 1))
    turn = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    curve = np.array([np.cos(turn + shift / 2), np.cos(turn - shift / 2)])
    return np.moveaxis(centre + np.sqrt(-2 * np.log1p(-level)) * sd * curve, 0, -1)


def _draw_cloud(
    ax: Axes, cloud: Cloud, outlines: Floats, logs: Sequence[bool], level: float
) -> None:
    count, shown = cloud.centres.shape[1], len(outlines)
    entries: list[tuple[Any, str]] = []
    if count > MOST_MARKERS:
        draw_density(ax, cloud.centres[0], cloud.centres[1], ink())
        entries.append((Patch(color=tint(ink(), 0.4)), f"{count} sources"))
    elif count > shown:
        size = float(np.clip(50 / np.sqrt(count), 1.5, 4))
        (dots,) = ax.plot(
            *cloud.centres, "o", color=tint(ink(), 0.65), ms=size, mew=0, rasterized=count > 1000
        )
        entries.append((dots, f"{count} sources"))
    vertices = np.stack([density.unscaled(outlines[..., i], log) for i, log in enumerate(logs)], -1)
    face = (BLUE, 0.15 if count == shown else 0.04)
    shapes = PolyCollection(list(vertices), facecolors=face, edgecolors=BLUE, linewidths=0.7)
    ax.add_collection(shapes, autolim=False).set_zorder(3)
    x, y = (density.unscaled(outlines[..., i].mean(axis=1), log) for i, log in enumerate(logs))
    ax.plot(x, y, "o", color=BLUE, ms=3.5, mew=0, zorder=4)
    for text, *point in zip(cloud.ids, x, y, strict=True) if count <= _MOST_NAMED else ():
        offset: Any = {"xytext": (3, 3), "textcoords": "offset points"}
        ax.annotate(
            shortened(text, _LONGEST_ID), (point[0], point[1]), fontsize="x-small", **offset
        )
    if cloud.pooled is not None:
        whole = _outlines(cloud.pooled[:, None], logs, level)[0].T
        x, y = (
            density.unscaled(np.append(v, v[0]), log) for v, log in zip(whole, logs, strict=True)
        )
        entries.append((ax.plot(x, y, "--", color=RED, zorder=5)[0], "whole sample"))
    text = f"{percent(level)} ellipses" + f" of {shown}" * (count > shown)
    key_above(ax, [*entries, (Patch(facecolor=face, edgecolor=BLUE), text)], cloud.title)


def listed(
    layers: Sequence[Ranges], ids: Sequence[str], variables: Sequence[Variable], place: Place
) -> list[Axes]:
    """A row for each source, with its median and 95 % range in each of the ``layers``."""
    height = 1.2 + 0.16 * len(ids) * (1 + 0.3 * (len(layers) - 1))
    axes = place.panels(len(variables), (4.8 if len(variables) == 1 else 3.4, max(height, 2.2)))
    rows = np.arange(len(ids))
    for index, (ax, variable) in enumerate(zip(axes, variables, strict=True)):
        values = np.array([layer.values[index] for layer in layers])
        log = density.is_logarithmic(values)
        for number, (low, median, high) in enumerate(values):
            places = rows + 0.3 * (number - (len(layers) - 1) / 2)
            ax.hlines(places, low, high, color=COLOURS[number], linewidth=1)
            ax.plot(median, places, "os"[number], color=COLOURS[number], ms=3.5)
        set_range(ax.xaxis, widen(density.extent(density.scaled(values, log)), 0.05), log)
        set_axis(ax.xaxis, variable, most=6)
        ax.set_ylim(len(ids) - 0.4, -0.6)
        ax.set_yticks(rows, [shortened(text, _LONGEST_ID) for text in ids], fontsize="small")
        if (spec := ax.get_subplotspec()) is not None and not spec.is_first_col():
            ax.tick_params(labelleft=False)
    entries = [
        (Line2D([], [], color=colour, marker=marker, ms=3.5, lw=1), layer.label)
        for layer, colour, marker in zip(layers, COLOURS, "os", strict=False)
    ]
    key_above(axes[0], entries)
    return axes


def counted(layers: Sequence[Ranges], variables: Sequence[Variable], place: Place) -> list[Axes]:
    """Histograms of the medians, each under a bar as long as a typical source's range."""
    axes = place.panels(len(variables))
    for index, (ax, variable) in enumerate(zip(axes, variables, strict=True)):
        log = density.is_logarithmic(layers[0].values[index, 1])
        entries: list[tuple[Any, str]] = []
        for number, (layer, colour) in enumerate(zip(layers, COLOURS, strict=False)):
            outline = draw_histogram(ax, as_column(layer.values[index, 1], log), colour)
            outline.set(fill=True, facecolor=(colour, 0.2))
            entries.append((outline, layer.label))
            spaced = density.scaled(layer.values[index], log)
            low, median, high = spaced[:, np.isfinite(spaced).all(axis=0)]
            if median.size:
                ends = np.median(median) + np.median([low - median, high - median], axis=1)
                height = [1.1 + 0.08 * number] * 2
                ax.plot(density.unscaled(ends, log), height, color=colour, marker="|", linewidth=1)
                set_range(ax.xaxis, widen(ends.tolist(), 0.04), log, keep=True)
        ax.set_ylim(0, 1.12 + 0.08 * len(layers))
        set_axis(ax.xaxis, variable, most=6)
        if not index:
            bar = Line2D([], [], color=BLUE if len(layers) == 1 else GREY, linewidth=1)
            key_above(ax, [*entries, (bar, "typical 95 % range")])
            ax.set_ylabel("relative number")
    return axes


def p_values(values: Floats, place: Place) -> list[Axes]:
    """They are uniform if the model and the errors are right for every source."""
    (ax,) = place.panels(1)
    bins = int(np.clip(len(values) // 20, 5, 40))
    counts, edges = np.histogram(values, bins, (0, 1))
    expected = len(values) / bins
    spread = 2 * np.sqrt(expected * (1 - 1 / bins))
    band = ax.axhspan(max(expected - spread, 0), expected + spread, color=tint(GREY, 0.25), lw=0)
    line = ax.axhline(expected, color=RED, linewidth=1, linestyle="--")
    outline = ax.stairs(counts, edges, color=BLUE, linewidth=1.4, zorder=3)
    ax.set(xlim=(-0.02, 1.02), ylim=(0, 1.1 * max(counts.max(), expected + spread)))
    ax.set(xlabel="p-value (low: poor fit)", ylabel="sources")
    key_above(ax, [(outline, "fits"), (line, "if the model is right"), (band, "± 2 sd")])
    return [ax]
