"""The report, the LaTeX table and the notebook display of a result."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from credfit.errors import InputError

if TYPE_CHECKING:
    from credfit.results.showing.writer import Writer

LEVEL = 0.68  # of the ranges in titles and in LaTeX, as papers quote them


def report_destination(path: str | os.PathLike[str]) -> Path:
    """Call it early to fail before long work."""
    from credfit.files.atomic import destination

    # This also keeps a slip of the hand from writing over the data.
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is an HTML page, so its name must end in .html: {path}")
    return destination(path)


class Reportable(ABC):
    @abstractmethod
    def _writer(self) -> "Writer":
        """What writes up this kind of result."""

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str | None = None,
        command: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Path:
        """Write one HTML page: the verdict, the table, the plots, and how to repeat the fit.

        Args:
            command: The command line that made the result, to be shown.
            labels: Plain text for the axes of the data, as ``{"x": "time", "y": "flux"}``.
        """
        report_destination(path)
        return self._writer().write(path, title, command, labels or {})

    def to_latex(
        self,
        names: str | Iterable[str] | None = None,
        *,
        level: float = LEVEL,
        labels: Mapping[str, str] | None = None,
    ) -> str:
        """A ``tabular`` with ranges at ``level``. ``labels`` are LaTeX, by parameter name."""
        return self._writer().latex(names, level, labels)

    def _repr_html_(self) -> str:
        from credfit.report.page import fragment

        return fragment(self._writer().summary())
