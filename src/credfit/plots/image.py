"""An image, its model and their residuals, side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from credfit.arrays import Floats
from credfit.plots.axes import set_axis, widen
from credfit.plots.canvas import GREY, literal, tint
from credfit.plots.records import DataView, Variable

_MOST_PIXELS = 600  # along a side; more are averaged in blocks


def draw_images(
    axes: Sequence[Axes], view: DataView, xlabel: str | None, ylabel: str | None
) -> None:
    points, (columns, rows) = view.points, view.predictors
    blocks = tuple(-(-length // _MOST_PIXELS) for length in points.y.shape)
    y, model, residuals = (_binned(a, blocks) for a in (points.y, points.model, points.residuals))
    residuals = residuals * np.sqrt(np.prod(blocks))
    across, up = _binned(columns.values, blocks[1:]), _binned(rows.values, blocks[:1])
    # A hot pixel must not set the colours, but the model's peak should.
    ends = np.concatenate([np.nanquantile(y, (0.001, 0.999)), model[np.isfinite(model)]])
    low, high = widen((ends.min(), ends.max()), 0.0)
    reach = max(3.0, float(np.nanquantile(np.abs(np.nan_to_num(residuals)), 0.999)))
    values: Any = {"cmap": "viridis", "vmin": low, "vmax": high}
    panels = [
        ("data", y, values, Variable(view.name, view.unit)),
        ("best fit", model, values, Variable(view.name, view.unit)),
        ("residuals", residuals, {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}, Variable("σ")),
    ]
    spans = np.ptp(across), np.ptp(up)
    is_map = columns.unit == rows.unit and max(spans) < 3 * min(spans)
    for ax, (title, image, colours, variable) in zip(axes, panels, strict=True):
        ax.set_facecolor(tint(GREY, 0.5))  # what shows where points were left out
        mesh = ax.pcolormesh(across, up, image, shading="nearest", rasterized=True, **colours)
        ax.set_aspect("equal" if is_map else "auto")
        ax.set_title(literal(f"{view.label} {title}".strip()), fontsize="medium")
        bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.05, 1)))
        set_axis(bar.ax.yaxis, variable, most=6)
        set_axis(ax.xaxis, Variable(columns.name, columns.unit, xlabel), most=5)
        set_axis(ax.yaxis, Variable(rows.name, rows.unit, ylabel), most=5)
        if ax is not axes[0]:
            ax.yaxis.label.set_visible(False)
            ax.tick_params(labelleft=False)


def _binned(array: Floats, blocks: Sequence[int]) -> Floats:
    """The mean of each block's finite values."""
    sums, counts = np.where(np.isfinite(array), array, 0.0), np.isfinite(array).astype(float)
    for axis, size in enumerate(blocks):
        starts = np.arange(0, array.shape[axis], size)
        sums, counts = (np.add.reduceat(each, starts, axis) for each in (sums, counts))
    return sums / np.where(counts > 0, counts, np.nan)
