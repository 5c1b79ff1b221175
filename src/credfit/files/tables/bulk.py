"""Large text tables through pandas, as long as they are regular enough to trust it with."""

import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credfit.errors import InputError
from credfit.files.tables.body import SIGNS_BY_SPACES, Body
from credfit.files.tables.cells import Notation
from credfit.files.tables.delimited import Delimited
from credfit.files.tables.layout import Layout
from credfit.files.tables.lines import SUMMARY, WHITESPACE

_COMMENT_STARTS = ("#", "%", "\\", "//")
_RULES = ("---", "===", "___")
_NARROW = 6  # columns
_CHECKED_ROWS = 100
# Before 3.1, pandas' default parser can miss a float's last digits. From 3.1 it has no other.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


class Bulk(Delimited):
    """Gives what ``Delimited`` would, and falls back on it wherever pandas might not."""

    def __init__(
        self,
        path: Path,
        lines: Callable[[], Iterator[str]],
        wanted: Sequence[str],
        missing: Collection[str],
        decimal: str | None,
    ) -> None:
        super().__init__(lines, wanted)
        self._body = Body(path, self.layout)
        self._notation = Notation(decimal or self.decimal(), bool(decimal), frozenset(missing))

    def cells(self, column: int) -> NDArray[Any] | Sequence[str]:
        frame = self._frame
        if frame is not None and column in frame and frame[column].dtype.kind in "iuf":
            if frame[column].dtype.kind != "f":  # replaced, so that the next can reuse its memory
                frame[column] = frame[column].astype(float)
            # A view would keep all of a wide table in memory.
            numbers = frame[column].to_numpy(copy=frame.shape[1] > _NARROW)
            try:
                top = [self._notation.read(cells[column]) for cells in self._top]
                if np.array_equal(np.array(top, float), numbers[: len(top)], equal_nan=True):
                    return numbers
            except (InputError, ValueError):
                pass  # the texts show what is wrong, and where
        return self.texts(column)

    def texts(self, column: int) -> Sequence[str]:
        if self._frame is not None and column in self._frame and column not in self._read:
            frame = self._parse(usecols=[column], dtype="str", na_filter=False)
            texts = frame[column].str.strip().tolist()
            if texts[:_CHECKED_ROWS] == [cells[column] for cells in self._top] and not any(
                "#" in text for text in texts
            ):
                self._read[column] = texts
        return super().texts(column)

    @cached_property
    def _top(self) -> list[list[str]]:
        return [cells for _, cells in islice(self.records(), _CHECKED_ROWS)]

    def _parse(self, **options: Any) -> pd.DataFrame:
        """Columns are numbered. Options that slow pandas down are set only if needed."""
        separator, first = self.layout.separator, self.layout.first_line - 1
        top = "".join(islice(self.lines(), first, first + _CHECKED_ROWS))
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame: pd.DataFrame = pd.read_csv(
                **self._body.for_pandas(),
                sep=r"\s+" if separator == WHITESPACE else separator,
                header=None,
                skipinitialspace=separator != WHITESPACE and f"{separator} " in top,
                compression=None,
                **options,
            )
        return frame

    @cached_property
    def _frame(self) -> pd.DataFrame | None:
        """The whole table, or None if its rows may not be those of ``records``."""
        if self._notation.decimal in (None, self.layout.separator):
            return None
        # Comments are common, and quick to find unless labels have their sign too.
        if not any("#" in cell for cells in self._top for cell in cells):
            self._body = self._body.tidied(["#"])
        if (frame := self._regular_frame()) is not None:
            return frame
        before, self._body = self._body, self._body.tidied(_signs_of_other_lines(self.layout))
        return None if self._body is before else self._regular_frame()

    def _regular_frame(self) -> pd.DataFrame | None:
        layout, notation, body = self.layout, self._notation, self._body
        spellings = {"NaN"}.union(*((w, w.upper(), w.title()) for w in notation.missing))
        try:
            frame = self._parse(
                decimal=notation.decimal,
                na_values=list(spellings),
                keep_default_na=False,
                **_EXACT_FLOATS,
            )
        except ValueError:
            return None
        if not layout.needed <= frame.shape[1] <= layout.width:
            return None
        irregular = _text_hides_rows(frame, body, layout) or _has_gaps(frame, body, layout)
        return None if irregular else frame


def _signs_of_other_lines(layout: Layout) -> list[str]:
    """Of comments, rules, the header again, and rows of bare separators."""
    signs = [*_COMMENT_STARTS, *_RULES, *filter(None, layout.header[:1])]
    return signs if layout.separator == WHITESPACE else [*signs, f"{layout.separator}\n"]


def _text_hides_rows(frame: pd.DataFrame, body: Body, layout: Layout) -> bool:
    """Whether text holds a comment, a rule, the header again, a summary or a runaway quote."""
    texts = frame.select_dtypes(exclude="number")
    if texts.empty:
        return False
    if any(SUMMARY.fullmatch(str(label).strip()) for label in texts.iloc[-1]):
        return True
    signs = body.census[0]
    if 0 in texts:
        starts = [start for start in _COMMENT_STARTS if start[0] in signs]
        if layout.numeric <= set(texts):  # a row of words leaves no column of numbers
            starts += [*_RULES, *filter(None, layout.header[:1])]
        if starts and texts[0].astype("str").str.lstrip().str.startswith(tuple(starts)).any():
            return True
    if layout.separator == WHITESPACE and signs.intersection(SIGNS_BY_SPACES):
        return True
    if '"' not in signs or body.lines() == len(frame):
        return False
    return any(cells.astype("str").str.contains("[\r\n]").any() for _, cells in texts.items())


def _has_gaps(frame: pd.DataFrame, body: Body, layout: Layout) -> bool:
    """Whether pandas has padded a short row with NaN, or kept a row of bare separators."""
    blank = np.flatnonzero(frame[layout.needed - 1].isna())
    if blank.size == 0:
        return False
    rows, width = frame.shape
    if layout.separator == WHITESPACE:
        return body.words() != rows * width
    for _, cells in frame.select_dtypes("number").items():
        blank = blank[np.isnan(cells.to_numpy()[blank])]
    return body.census[1] != rows * (width - 1) or bool(frame.iloc[blank].isna().all(axis=1).any())
