"""What it takes to write up any kind of result."""

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from credfit.notation import tex_text
from credfit.plots.records import Variable
from credfit.report.content import Picture, Report, Summary, Table
from credfit.report.page import write_page
from credfit.results.reportable import LEVEL
from credfit.results.showing.options import Labels, Names

if TYPE_CHECKING:
    from credfit.results.origin import Origin

MOST_SHOWN = 12  # parameters in one of a report's pictures
UNCONVERGED = "Not converged: do not use these numbers."
_DPI, _CSS_DPI, _MOST_PIXELS = 144, 96, 2200


class Writer(ABC):
    title: str

    @abstractmethod
    def summary(self) -> Summary:
        """What printing shows."""

    def explained(self) -> Summary:
        """The summary, for a reader who did not run the fit."""
        return self.summary()

    @abstractmethod
    def latex(self, names: Names, level: float, labels: Labels) -> str: ...

    def appendix(self) -> list[Table]:
        """Tables that are too long to stand before the pictures."""
        return []

    def short_latex(self) -> str:
        return self.latex(None, LEVEL, None)

    @abstractmethod
    def pictures(self, labels: Mapping[str, str]) -> Iterator[Picture]: ...

    @abstractmethod
    def recipe(self) -> list[tuple[str, str]]: ...

    def write(
        self,
        path: str | os.PathLike[str],
        title: str | None,
        command: str | None,
        labels: Mapping[str, str],
    ) -> Path:
        recipe = [("Command", command)] if command else []
        report = Report(
            title or self.title,
            self.explained(),
            list(self.pictures(labels)),
            self.appendix(),
            recipe + self.recipe(),
            self.short_latex(),
        )
        return write_page(report, path)


def picture(
    heading: str, caption: str, plot: Callable[..., Any], *names: Any, **more: Any
) -> Picture:
    """Drawn apart from pyplot, so that it opens no window and needs no display."""
    from credfit.plots.canvas import Offscreen

    figure, png = Offscreen(), io.BytesIO()
    plot(*names, fig=figure, **more)
    dpi = min(_DPI, _MOST_PIXELS / figure.get_figwidth())
    figure.savefig(png, format="png", dpi=dpi, metadata={"Software": None})
    return Picture(heading, caption, png.getvalue(), round(_CSS_DPI * figure.get_figwidth()))


def axis_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """The options of ``plot.fit`` for a report's plain names of x and y."""
    from credfit.plots.canvas import literal

    return {f"{axis}label": literal(labels[axis]) for axis in "xy" if axis in labels}


def first_of(names: tuple[str, ...], most: int = MOST_SHOWN) -> tuple[tuple[str, ...], str]:
    """As many as a picture has room for, and a sentence if there are more."""
    return names[:most], f" These are the first {most} of {len(names)}." * (len(names) > most)


def name_cell(variable: Variable) -> str:
    return tex_text(variable.name) if variable.label is None else variable.label


def as_percent(level: float) -> str:
    return rf"{100 * level:.5g}\,\%"


def origin_recipe(origin: "Origin", *settings: str) -> list[tuple[str, str]]:
    def listed(texts: Mapping[str, str], between: str = ": ") -> str:
        return "\n".join(between.join(filter(None, pair)) for pair in texts.items())

    entries = [
        ("Model", listed(origin.models, ":\n")),
        ("Priors", listed(origin.priors)),
        ("Noise", listed(origin.noise)),
        ("Run", "\n".join(settings)),
        ("Versions", listed(origin.versions, " ")),
    ]
    return [entry for entry in entries if entry[1]]
