"""Large text tables through pandas, as long as they are regular enough to trust it with."""

import mmap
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
from credfit.files.cells import Notation
from credfit.files.delimited import Delimited
from credfit.files.layout import Layout
from credfit.files.lines import SUMMARY, WHITESPACE, split

_COMMENT_STARTS = ("#", "%", "\\", "//")
_CHECKED_ROWS = 100
_CACHED_BYTES = 2**18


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
        self._path = path
        self._notation = Notation(decimal or self.decimal(), bool(decimal), frozenset(missing))

    def cells(self, column: int) -> NDArray[Any] | Sequence[str]:
        frame = self._frame
        if frame is not None and column in frame and frame[column].dtype.kind in "iuf":
            numbers = frame[column].to_numpy(np.float64)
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
        layout, separator = self.layout, self.layout.separator
        top = list(islice(self.lines(), layout.first_line + _CHECKED_ROWS))
        names = split(top[0], separator)
        is_plain = layout.first_line == 2 and names == layout.header and len(names) == layout.width
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame: pd.DataFrame = pd.read_csv(
                self._path,
                sep=r"\s+" if separator == WHITESPACE else separator,
                header=0 if is_plain else None,
                skiprows=None if is_plain else layout.first_line - 1,
                skipinitialspace=separator != WHITESPACE and f"{separator} " in "".join(top[1:]),
                encoding_errors="replace" if "\ufffd" in "".join(top) else "strict",
                compression=None,
                **options,
            )
        return frame.set_axis(options.get("usecols", range(frame.shape[1])), axis=1)

    @cached_property
    def _frame(self) -> pd.DataFrame | None:
        """The whole table, or None if its rows may not be those of ``records``."""
        layout, notation = self.layout, self._notation
        if notation.decimal is None or notation.decimal == layout.separator:
            return None
        spellings = {"NaN"}.union(*((w, w.upper(), w.title()) for w in notation.missing))
        try:
            frame = self._parse(
                decimal=notation.decimal, na_values=list(spellings), keep_default_na=False
            )
        except ValueError:
            return None
        if not layout.needed <= frame.shape[1] <= layout.width:
            return None
        above = "".join(islice(self.lines(), layout.first_line - 1))
        with self._path.open("rb") as stream:
            content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        with content:
            irregular = _text_hides_rows(frame, content, above, layout)
            return None if irregular or _has_gaps(frame, content, above, layout) else frame


def _text_hides_rows(frame: pd.DataFrame, content: mmap.mmap, above: str, layout: Layout) -> bool:
    """Whether text holds a comment, a rule, the header again, a summary or a runaway quote."""
    texts = frame.select_dtypes(exclude="number")
    if texts.empty:
        return False
    if any(SUMMARY.fullmatch(str(label).strip()) for label in texts.iloc[-1]):
        return True

    # Searching the file's bytes is far quicker than searching its cells, so it comes first.
    def holds(text: str) -> bool:
        return content.find(text.encode(), len(above.encode())) >= 0

    if 0 in texts:
        starts = [start for start in _COMMENT_STARTS if holds(start[0])]
        if layout.numeric <= set(texts):  # a row of words leaves no column of numbers
            starts += ["---", "===", "___", *filter(None, layout.header[:1])]
        if starts and texts[0].astype("str").str.startswith(tuple(starts)).any():
            return True
    if layout.separator == WHITESPACE and any(map(holds, ("±", "/", "<", ">", "#"))):
        return True  # such cells may have spaces in them
    if not holds('"'):
        return False
    lines = _count("\n", content) + (content[-1:] != b"\n")
    if lines == above.count("\n") + len(frame):
        return False
    return any(cells.astype("str").str.contains("[\r\n]").any() for _, cells in texts.items())


def _has_gaps(frame: pd.DataFrame, content: mmap.mmap, above: str, layout: Layout) -> bool:
    """Whether pandas has padded a short row with NaN, or kept a row of bare separators."""
    suspects = np.flatnonzero(frame[layout.needed - 1].isna())
    if suspects.size == 0:
        return False
    rows, width = frame.shape
    if layout.separator == WHITESPACE:
        ink = np.frombuffer(content, np.uint8) > ord(" ")
        words = np.count_nonzero(ink[1:] > ink[:-1]) + ink[0]
        return bool(words - len(above.split()) != rows * width)
    separators = _count(layout.separator, content) - above.count(layout.separator)
    return bool(separators != rows * (width - 1) or frame.iloc[suspects].isna().all(axis=1).any())


def _count(character: str, content: mmap.mmap) -> int:
    codes = np.frombuffer(content, np.uint8)
    pieces = np.array_split(codes, len(codes) // _CACHED_BYTES + 1)
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)
