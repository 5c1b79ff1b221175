"""Histograms of single parameters, with the range that their titles quote."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, StepPatch
from matplotlib.text import Text
from matplotlib.ticker import NullLocator

from credfit.arrays import Floats
from credfit.notation import tex_number, tex_range
from credfit.plots import density
from credfit.plots.axes import name_text, printed_length, set_axis, set_range, unit_text, widen
from credfit.plots.canvas import Place, key, layers, mark_layer, next_colour, percent, tint
from credfit.plots.records import Sample, Variable

HEADROOM = 1.08
_TITLE_ROOM = 42  # characters


class Column(NamedTuple):
    """One parameter's draws, ready to be drawn."""

    values: Floats
    log: bool
    spread: density.Spread  # in the spacing of the axis
    side: int | None


def as_column(values: Floats, log: bool, side: int | None = None) -> Column:
    return Column(values, log, density.spread_of(density.scaled(values, log)), side)


def wants_log(
    samples: Sequence[Sample], name: str, log: Collection[str] | None, ax: Axes | None = None
) -> bool:
    """As the user says, or as ``ax`` already has it, or else as suits the draws."""
    if log is not None:
        return name in log
    if ax is not None and (layers(ax) or ax.get_xscale() == "log"):
        return ax.get_xscale() == "log"
    columns = [sample.columns[name] for sample in samples if name in sample.columns]
    return all(map(density.is_logarithmic, columns))


def draw_histogram(ax: Axes, column: Column, colour: Any, label: str = "") -> StepPatch:
    """Scaled to a peak of 1, so that a wide distribution stays visible beside a narrow one."""
    counts, edges = density.histogram(column.spread)
    heights, edges = counts / max(counts.max(), 1), density.unscaled(edges, column.log)
    keep = bool(layers(ax))
    outline = StepPatch(heights, edges, fill=False, edgecolor=colour, linewidth=1.2, zorder=3)
    outline.set_label(label)
    mark_layer(ax.add_artist(outline))
    set_range(ax.xaxis, widen((column.spread.low, column.spread.high), 0.04), column.log, keep=keep)
    ax.set_ylim(0, HEADROOM)
    ax.yaxis.set_major_locator(NullLocator())
    return outline


def draw_marginal(ax: Axes, column: Column, variable: Variable, level: float, label: str) -> Text:
    """The histogram, its median and central range or else its limit, and their numbers above."""
    colour, earlier = next_colour(ax), len(layers(ax))
    outline = draw_histogram(ax, column, colour, label)
    values = column.values[np.isfinite(column.values)]
    if not values.size:
        return _headline(ax, f"{name_text(variable)} is undefined", colour, earlier)
    low, median, high = np.quantile(values, (0.5 - level / 2, 0.5, 0.5 + level / 2)).tolist()
    if column.side is None:
        lines, text = [low, median, high], f"= ${tex_range(low, median, high)}$"
    else:  # limits are quoted at 95 % in print too
        limit = float(np.quantile(values, (0.05, 0.95)[column.side]))
        lines, text = [limit], f"{'><'[column.side]} ${tex_number(limit, (high - low) / 2)}$"
        low, high = (limit, np.inf) if column.side == 0 else (-np.inf, limit)
    heights, edges, _ = outline.get_data()
    shade = {"facecolor": colour, "alpha": 0.18} if earlier else {"facecolor": tint(colour, 0.25)}
    ax.add_artist(StepPatch(heights, edges.clip(low, high), linewidth=0, **shade))
    for line in lines:
        ax.axvline(line, color=colour, linewidth=0.8, linestyle="-" if line == median else "--")
    parts = name_text(variable), text, unit_text(variable.unit), "(95 %)" * (len(lines) == 1)
    return _headline(ax, " ".join(filter(None, parts)), colour, earlier)


def headlines(ax: Axes) -> list[Text]:
    return [ax.title, *(text for text in ax.texts if text.get_gid() == "headline")]


def _headline(ax: Axes, text: str, colour: str, earlier: int) -> Text:
    """The title or, if there is one, a line above it. Several take their results' colours."""
    if not earlier:
        # A given y spares matplotlib a costly search for the title's place.
        return ax.set_title(text, fontsize="medium", y=1.0)
    ax.title.set_color(layers(ax)[0].get_edgecolor())
    below = headlines(ax)[-1]
    style: Any = {"color": colour, "size": below.get_fontsize(), "gid": "headline", "va": "bottom"}
    return ax.annotate(text, (0, 1), (0, 4), below, "offset points", **style)


def named_layers(ax: Axes) -> list[tuple[Any, str]]:
    """A legend's entries for the results on ``ax`` that have a label."""
    return [
        (Patch(color=layer.get_edgecolor()), str(layer.get_label()))
        for layer in layers(ax)
        if layer.get_label()
    ]


def marginals(
    samples: Sequence[Sample],
    variables: Sequence[Variable],
    place: Place,
    level: float,
    log: Collection[str] | None,
) -> list[Axes]:
    axes = place.panels(len(variables))
    for ax, variable in zip(axes, variables, strict=True):
        is_log = wants_log(samples, variable.name, log, ax)
        for sample in samples:
            if (values := sample.columns.get(variable.name)) is None:
                mark_layer(ax.add_artist(StepPatch([0], [0, 0], visible=False)))
                continue
            column = as_column(values, is_log, sample.limits.get(variable.name))
            text = draw_marginal(ax, column, variable, level, sample.label)
            if printed_length(text.get_text()) > _TITLE_ROOM:
                text.set_text(text.get_text().replace(" = $", "\n= $", 1))
        set_axis(ax.xaxis, variable, most=6)
    for ax in axes:
        spec = ax.get_subplotspec()
        if spec is None or spec.is_first_col():
            ax.set_ylabel("relative probability")
    first, entries = axes[0], named_layers(axes[0])
    if any(name.name not in sample.limits for sample in samples for name in variables):
        first_colour = layers(first)[0].get_edgecolor()
        shade = Patch(color=tint(first_colour if len(layers(first)) == 1 else "grey", 0.25))
        entries.append((shade, f"central {percent(level)}"))
    rows = (len(entries) + 1) // 2
    for ax in axes:
        ax.set_ylim(0, 1.1 + 0.13 * rows)
    box = {"frameon": True, "edgecolor": "none", "framealpha": 1.0, "borderaxespad": 0.2}
    key(first, entries, loc="upper right", ncols=2, handlelength=1.0, columnspacing=1.0, **box)
    return axes
