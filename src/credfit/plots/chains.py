"""How the chains moved. ``series`` are (parameters, chains, steps)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from credfit import diagnostics
from credfit.arrays import Floats, Indices
from credfit.plots import density
from credfit.plots.axes import name_text, set_axis, set_range, widen
from credfit.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    Place,
    grid_shape,
    ink,
    key_above,
    note,
    tint,
)
from credfit.plots.corner import contour_key, draw_contours
from credfit.plots.marginal import as_column
from credfit.plots.records import Variable

_MOST_VERTICES = 2000  # of one chain's trace
_MOST_DOTS = 3000


def _range_of(values: Floats, log: bool) -> tuple[float, float]:
    return widen(density.extent(density.scaled(values, log)), 0.05)


def _thinned(chain: Floats) -> Indices:
    """The steps to draw: each stretch's lowest and highest, so that no excursion is lost."""
    size = 2 * len(chain) // _MOST_VERTICES
    if size < 3:
        return np.arange(len(chain))
    stretches = np.pad(chain, (0, -len(chain) % size), "edge").reshape(-1, size)
    ends = np.array([stretches.argmin(axis=1), stretches.argmax(axis=1)])
    return np.unique(ends + size * np.arange(len(stretches)))


def traces(
    series: Floats, burn_in: int, variables: Sequence[Variable], place: Place, shown: int
) -> list[Axes]:
    """The first ``burn_in`` steps are shaded."""
    columns = 1 + (len(variables) > 6) + (len(variables) > 20)
    size = (6.4, 2.4) if len(variables) == 1 else (6.4 if columns == 1 else 4.8, 1.4)
    axes = place.panels(len(variables), size, columns)
    _, chains, steps = series.shape
    for index, (ax, own, variable) in enumerate(zip(axes, series, variables, strict=True)):
        for number, chain in enumerate(own[:shown]):
            kept, colour = _thinned(chain), COLOURS[number % len(COLOURS)]
            ax.plot(kept, chain[kept], color=colour, linewidth=0.9 if steps < 200 else 0.5)
        if burn_in:
            ax.axvspan(0, burn_in, color=tint(GREY, 0.25), linewidth=0, zorder=0)
            ax.axvline(burn_in, color=ink(), linewidth=0.8, linestyle="--")
        log = density.is_logarithmic(own[:, burn_in:])
        ax.set_xlim(0, max(steps - 1, 1))
        set_range(ax.yaxis, _view(own[:shown], burn_in, log), log)
        set_axis(ax.yaxis, variable, most=4, room=16)
        if index >= len(axes) - columns or place.ax is not None:
            ax.set_xlabel("step")
        else:
            ax.tick_params(labelbottom=False)
    entries = [(Line2D([], [], color=BLUE), f"{min(shown, chains)} of {chains} chains")]
    key_above(axes[0], [*entries, *[(Patch(color=tint(GREY, 0.25)), "burn-in")] * bool(burn_in)])
    if place.ax is None:
        axes[0].figure.align_ylabels(axes)
    return axes


def _view(chains: Floats, burn_in: int, log: bool) -> tuple[float, float]:
    """The chains' approach, but not from so far that the posterior becomes a line."""
    (low, high), (first, last) = _range_of(chains[:, burn_in:], log), _range_of(chains, log)
    return max(first, low - 2 * (high - low)), min(last, high + 2 * (high - low))


def autocorrelations(
    series: Floats, variables: Sequence[Variable], place: Place, lags: int | None
) -> list[Axes]:
    axes = place.panels(len(variables))
    times, steps = diagnostics.integrated_time(series), series.shape[-1]
    if lags is None:
        lags = min(int(max(10, 4 * np.nan_to_num(times).max())), steps // 2)
    columns = grid_shape(len(axes))[1]
    for index, (ax, own, time) in enumerate(zip(axes, series, times, strict=True)):
        curve = diagnostics.autocorrelation(own)[: lags + 1]
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot(curve, color=BLUE, marker="o" if lags <= 40 else "", markersize=3)
        if np.isfinite(time):
            ax.axvline(time, color=RED, linewidth=1, linestyle="--")
            note(ax, f"integrated time {time:.{int(time < 100)}f}", color=RED)
        else:
            note(ax, "too few steps, or no movement")
        ax.set(xlim=(0, max(lags, 1)), ylim=(min(-0.1, np.nan_to_num(curve).min() - 0.05), 1.05))
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        ax.set_title(name_text(variables[index]), fontsize="medium")
        ax.set_xlabel("lag [steps]")
        if not index % columns:
            ax.set_ylabel("autocorrelation")
    return axes


def lag_plots(series: Floats, variables: Sequence[Variable], place: Place, lag: int) -> list[Axes]:
    """Each draw against the one ``lag`` steps later in its chain."""
    axes = place.panels(len(variables), (3.8, 3.5) if len(variables) == 1 else (3.0, 2.8))
    for ax, own, variable in zip(axes, series, variables, strict=True):
        log = density.is_logarithmic(own)
        now, later = own[:, :-lag].ravel(), own[:, lag:].ravel()
        shown = slice(None, None, len(now) // _MOST_DOTS + 1)
        dots = {"markersize": 2.5, "markeredgewidth": 0, "alpha": 0.5, "rasterized": True}
        ax.plot(now[shown], later[shown], "o", color=BLUE, **dots)  # type: ignore[arg-type]
        limits = _range_of(own, log)
        ax.plot(*[density.unscaled(np.array(limits), log)] * 2, color=GREY, linewidth=0.6)
        for axis, when in ((ax.xaxis, ""), (ax.yaxis, "later ")):
            set_range(axis, limits, log)
            set_axis(axis, variable._replace(label=when + name_text(variable)), most=5, room=30)
        title = f"lag {lag}"
        if np.isfinite(correlation := diagnostics.autocorrelation(own)[lag]):
            title += f", correlation {round(correlation, 2) + 0.0:.2f}"
        ax.set_title(title, fontsize="medium")
    return axes


def path(
    series: Floats,
    burn_in: int,
    variables: Sequence[Variable],
    place: Place,
    walk: tuple[int, int],
    levels: Sequence[float],
) -> list[Axes]:
    """``walk`` is a chain, and how many of its first steps to draw over the contours."""
    (ax,) = place.panels(1, (4.8, 4.0))
    kept = series[..., burn_in:].reshape(2, -1)
    x, y = (as_column(values, density.is_logarithmic(values)) for values in kept)
    draw_contours(ax, x, y, levels, BLUE)
    steps = series[:, walk[0], : walk[1] + 1]
    (line,) = ax.plot(*steps, color=RED, linewidth=0.7, marker="o", markersize=2)
    (start,) = ax.plot(*steps[:, 0], "s", color=ink(), markersize=5)
    for axis, column, own, variable in zip(
        (ax.xaxis, ax.yaxis), (x, y), steps, variables, strict=True
    ):
        low, high = _range_of(own, column.log)
        set_range(axis, (min(low, column.spread.low), max(high, column.spread.high)), column.log)
        set_axis(axis, variable, most=6)
    entries = [(start, "start"), (line, f"{steps.shape[1] - 1} steps of chain {walk[0]}")]
    key_above(ax, [*entries, *contour_key(levels, BLUE)])
    return [ax]
