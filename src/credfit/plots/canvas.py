"""Where a picture goes, and what all pictures share: colours, keys and plain text."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure, FigureBase
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from credfit.errors import InputError

# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
BLUE, RED = COLOURS[:2]
GREY = "#8c8c8c"
PANEL = 3.4, 2.6  # inches: one column of a journal
SINGLE = 4.8, 3.4
MOST_PANELS = 120
_UNCONVERGED = "NOT CONVERGED"
_LAYER = "credfit layer"


class Offscreen(Figure):
    """A figure that pyplot does not know of, and that takes the size of the plot drawn on it."""


class Place(NamedTuple):
    """The caller's ``ax=`` (one Axes or several) and ``fig=``; with neither, a new figure."""

    ax: Any = None
    fig: Any = None

    @property
    def is_ours(self) -> bool:
        """Whether the figure's size is ours to choose."""
        return self.ax is None and isinstance(self.fig, Offscreen | None)

    def given_axes(self) -> list[Axes]:
        if self.ax is not None and self.fig is not None:
            raise InputError("give ax or fig, not both")
        if not isinstance(self.fig, FigureBase | None):
            raise InputError(f"fig must be a matplotlib Figure, not {type(self.fig).__name__}")
        if self.ax is None:
            return list(getattr(self.fig, "axes", ()))
        axes = list(np.ravel(np.array(self.ax, dtype=object)))
        if not (axes and all(isinstance(ax, Axes) for ax in axes)):
            raise InputError("ax must be a matplotlib Axes, or a list of them")
        return axes

    def figure(self, size: tuple[float, float], layout: Any = "constrained") -> Figure:
        """An empty figure. The caller's own keeps its size."""
        if self.fig is None:
            from matplotlib import pyplot

            return pyplot.figure(figsize=size, layout=layout)
        if isinstance(self.fig, Offscreen):
            self.fig.set_size_inches(size)
        if isinstance(self.fig, Figure) and self.fig.get_layout_engine() is None:
            self.fig.set_layout_engine(layout)
        return self.fig

    def panels(
        self, count: int, size: tuple[float, float] | None = None, columns: int | None = None
    ) -> list[Axes]:
        """``count`` Axes: those that were given, or new ones of ``size`` each, in a grid."""
        if given := self.given_axes():
            check_count(given, count)
            return given
        rows, columns = grid_shape(count, columns)
        width, height = size or (SINGLE if count == 1 else PANEL)
        figure = self.figure((width * columns, height * rows + 0.3))
        grid = figure.add_gridspec(rows, columns)
        return [figure.add_subplot(grid[divmod(index, columns)]) for index in range(count)]


def grid_shape(count: int, columns: int | None = None) -> tuple[int, int]:
    if count > MOST_PANELS:
        raise InputError(f"a plot has up to {MOST_PANELS} panels, not {count}; choose what to show")
    columns = columns or (2 if count == 4 else min(count, 3 if count < 16 else 4))
    return math.ceil(count / columns), columns


def check_count(axes: Sequence[Axes], count: int) -> None:
    if len(axes) != count:
        raise InputError(
            f"this plot has {count} panel{'s' * (count > 1)}, but was given {len(axes)} Axes; "
            "give as many as ax=, or an empty figure as fig=, or choose what to show"
        )


def ink() -> Any:
    """Black, or whatever the user's style has in its place."""
    return matplotlib.rcParams["text.color"]


def tint(colour: Any, strength: float) -> Any:
    """Paler, without transparency, which EPS files lack."""
    face = matplotlib.rcParams["axes.facecolor"]
    paper = np.array(to_rgb("white" if face == "none" else face))
    return tuple(paper + strength * (np.array(to_rgb(colour)) - paper))


def mark_layer(artist: Artist) -> None:
    """One artist stands for each result on an Axes, so that the next takes another colour."""
    artist.set_gid(f"{_LAYER} {len(layers(artist.axes))}")


def layers(ax: Any) -> list[Any]:
    return [each for each in ax.get_children() if str(each.get_gid()).startswith(_LAYER)]


def next_colour(ax: Axes) -> str:
    return COLOURS[len(layers(ax)) % len(COLOURS)]


def literal(text: str) -> str:
    """Text that matplotlib will not take for a formula."""
    return text.replace("$", r"\$")


def shortened(name: str, most: int = 60) -> str:
    """As plain text, and cut where it would run off the figure."""
    return literal(name if len(name) <= most else name[: most - 1] + "…")


def percent(level: float) -> str:
    return f"{100 * level:.5g} %"


def key(ax: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """A legend of (handle, plain text)."""
    if entries:
        handles, texts = zip(*entries, strict=True)
        style: Any = {"frameon": False, "fontsize": "small"} | options
        ax.legend(handles, list(map(literal, texts)), **style)


def key_above(ax: Axes, entries: Sequence[tuple[Any, str]], title: str = "") -> None:
    """A legend between the Axes and its title, clear of the power of ten on the left."""
    # A layout engine will widen the Axes a little.
    inches = 1.15 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    widths = [0.38 + 0.055 * len(text) for _, text in entries]
    columns = len(widths) if sum(widths) < inches else int(inches / max(widths)) or 1
    if entries:
        # Titles, the user's too, move clear of an inset but not of a legend.
        top = ScaledTranslation(0, 1, ax.transAxes)  # type: ignore[arg-type]
        upward = ax.figure.dpi_scale_trans + top
        room = 0, 0, 1, 0.02 + 0.18 * math.ceil(len(entries) / columns)
        ax.inset_axes(room, transform=blended_transform_factory(ax.transAxes, upward)).axis("off")
    if title:
        ax.set_title(literal(title), fontsize="medium", loc="left")
    spacing = {"borderaxespad": 0.1, "columnspacing": 1.2, "handlelength": 1.4}
    key(ax, entries, loc="lower right", bbox_to_anchor=(1, 1), ncols=columns or 1, **spacing)


def note(ax: Axes, text: str, **options: Any) -> None:
    """Plain text in the upper right corner."""
    options = {"ha": "right", "va": "top", "fontsize": "small"} | options
    ax.annotate(literal(text), (1, 1), (-5, -5), "axes fraction", "offset points", **options)


def finished(axes: Sequence[Axes], converged: bool = True) -> Figure:
    """The whole figure, marked if its numbers cannot be trusted."""
    if not converged:
        box = {"facecolor": tint(RED, 0.0), "edgecolor": RED, "pad": 2.0}
        style: Any = {"color": RED, "weight": "bold", "size": "x-small", "bbox": box, "zorder": 10}
        corner = (0, 1), (5, -5), "axes fraction", "offset points"
        axes[0].annotate(_UNCONVERGED, *corner, va="top", **style)
    if matplotlib.rcParams["text.usetex"]:  # LaTeX would stumble over names, and run them as code
        for ax in axes:
            for text in ax.findobj(Text):
                text.set_usetex(False)
    figure: Any = axes[0].figure.figure
    if "inline" in (matplotlib.get_backend(auto_select=False) or ""):
        figure._repr_mimebundle_ = partial(_leave_pyplot, figure)
    return figure


def _leave_pyplot(figure: Figure, **_: Any) -> None:
    """A notebook is displaying this as a cell's value, and would do so again as an open figure."""
    from matplotlib import pyplot

    pyplot.close(figure)
