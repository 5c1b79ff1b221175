"""Measured points: with bars if they are few, and as a density if they are many."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path

from credfit.arrays import Floats, Mask
from credfit.plots import density
from credfit.plots.canvas import tint
from credfit.plots.records import Measured

MOST_MARKERS = 5000
_MOST_ARROWS = 1000
_CELLS = 240, 120


def _arrow(direction: int) -> Path:
    """A marker with a bar at the limit. Its length is in points, so it suits any scale."""
    strokes = [(-0.3, 0), (0.3, 0), (0, 0), (0, 1), (-0.22, 0.62), (0, 1), (0.22, 0.62)]
    move, line = Path.MOVETO, Path.LINETO
    return Path(np.multiply(strokes, (1, direction)), [move, line, move, line, move, line, line])


class Look(NamedTuple):
    colour: Any
    marker: str = "o"


def draw_points(ax: Axes, x: Floats, points: Measured, look: Look) -> list[tuple[Any, str]]:
    """On an Axes whose limits are set. Returns a legend's entries, the data's first."""
    measured = ~(points.upper | points.lower)
    entries: list[tuple[Any, str]] = []
    if np.count_nonzero(measured) > MOST_MARKERS:
        draw_density(ax, x[measured], points.y[measured], look.colour)
        entries.append((Patch(color=tint(look.colour, 0.4)), "data"))
    elif measured.any():
        if (points.widened > points.bars)[:, measured].any():
            pale = tint(look.colour, 0.3)
            _bars(ax, x[measured], points.y[measured], pale, yerr=points.widened[:, measured])
            entries.append((Line2D([], [], color=pale, ls="", marker="|", ms=10), "scatter"))
        bars = {"yerr": points.bars[:, measured], "xerr": points.x_bars[measured]}
        shade = tint(look.colour, 1.0 if len(x) <= 100 else 0.45)
        _bars(ax, x[measured], points.y[measured], shade, **bars)
        _markers(ax, x, points.y, measured & ~points.suspect, look)
        handle = Line2D([], [], color=look.colour, ls="", marker=look.marker, ms=4)
        entries.insert(0, (handle, "data"))
        if (suspect := measured & points.suspect).any():
            entries.append((_markers(ax, x, points.y, suspect, look, hollow=True), "outlier"))
    for marked, direction, kind in ((points.upper, -1, "upper"), (points.lower, 1, "lower")):
        if len(rows := np.flatnonzero(marked)):
            rows = rows[:: len(rows) // _MOST_ARROWS + 1]
            size = 22 if len(rows) <= 100 else 12
            style: Any = {"color": look.colour, "ls": "", "mfc": "none", "mew": 0.9, "zorder": 4}
            ax.plot(x[rows], points.y[rows], marker=_arrow(direction), ms=size, **style)
            if points.x_bars[rows].any():
                _bars(ax, x[rows], points.y[rows], look.colour, xerr=points.x_bars[rows])
            centred = Path(_arrow(direction).vertices - (0, direction / 2), _arrow(1).codes)  # type: ignore[operator]
            entries.append((Line2D([], [], marker=centred, ms=9, **style), f"{kind} limit"))
    return entries


def draw_residuals(ax: Axes, x: Floats, points: Measured, look: Look) -> None:
    if len(x) > MOST_MARKERS:
        draw_density(ax, x, points.residuals, look.colour, rows=_CELLS[1] // 3)
        # Among so many, a trend far smaller than the noise matters, and only means show it.
        stretches = np.array_split(np.argsort(x), min(100, len(x) // 200))
        means = [(x[rows].mean(), points.residuals[rows].mean()) for rows in stretches]
        ax.plot(*np.transpose(means), color=look.colour, linewidth=1)
        return
    measured = ~(points.upper | points.lower)
    _markers(ax, x, points.residuals, measured & ~points.suspect, look)
    for marked, marker in (
        (measured & points.suspect, look.marker),
        (points.upper, "v"),
        (points.lower, "^"),
    ):
        if marked.any():
            _markers(ax, x, points.residuals, marked, Look(look.colour, marker), hollow=True)


def draw_density(ax: Axes, x: Floats, y: Floats, colour: Any, rows: int = _CELLS[1]) -> None:
    """An image in which a lone point still shows, and that keeps a PDF small."""
    places, edges = [], []
    for axis, values, cells in ((ax.xaxis, x, _CELLS[0]), (ax.yaxis, y, rows)):
        log = axis.get_scale() == "log"
        low, high = np.sort(density.scaled(np.array(axis.get_view_interval()), log))
        places.append(np.floor((density.scaled(values, log) - low) * (cells / (high - low))))
        edges.append(density.unscaled(np.linspace(low, high, cells + 1), log))
    column, row = places
    inside = (column >= 0) & (column < _CELLS[0]) & (row >= 0) & (row < rows)
    index = (row * _CELLS[0] + column)[inside].astype(np.intp)
    counts = np.bincount(index, minlength=rows * _CELLS[0]).reshape(rows, -1)
    shades = LinearSegmentedColormap.from_list("", [tint(colour, 0.2), tint(colour, 0.55)])
    norm = LogNorm(1, max(counts.max(), 2))
    mesh = np.ma.masked_equal(counts, 0)
    ax.pcolormesh(*edges, mesh, cmap=shades, norm=norm, rasterized=True, zorder=0.9)


def _bars(ax: Axes, x: Floats, y: Floats, colour: Any, **bars: Floats) -> None:
    if given := {name: sizes for name, sizes in bars.items() if sizes.any()}:
        style: Any = {"elinewidth": 0.8 if len(x) <= 100 else 0.5, "rasterized": len(x) > 1000}
        ax.errorbar(x, y, fmt="none", ecolor=colour, zorder=_depth(x) - 0.1, **style | given)


def _markers(
    ax: Axes, x: Floats, y: Floats, shown: Mask, look: Look, *, hollow: bool = False
) -> Line2D:
    size = float(np.clip(24 / np.sqrt(len(x)), 1.3, 4.5))
    style: Any = {"ms": max(size, 4), "mfc": tint(look.colour, 0)} if hollow else {"ms": size}
    style |= {"mew": 0.8 * hollow, "zorder": _depth(x), "rasterized": len(x) > 1000}
    return ax.plot(x[shown], y[shown], look.marker, color=look.colour, **style)[0]


def _depth(x: Floats) -> float:
    """A few points go in front of the model, and a crowd behind it."""
    return 4 if len(x) <= 100 else 0.9
