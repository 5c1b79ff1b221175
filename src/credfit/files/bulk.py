"""Large text tables through pandas, as long as they are regular enough to trust it with."""

import mmap
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from credfit.arrays import Floats
from credfit.files.layout import Layout
from credfit.files.lines import SUMMARY, WHITESPACE

if TYPE_CHECKING:
    from pandas import DataFrame

_COMMENT_STARTS = ("#", "%", "\\", "//")


def read_in_bulk(
    path: Path,
    layout: Layout,
    above: str,
    used: Sequence[int],
    decimal: str,
    missing: Iterable[str],
) -> list[Floats] | None:
    """The ``used`` columns, or None for an irregular file. ``above`` is the text before row 1."""
    import pandas as pd

    spellings = {"NaN"}.union(*((word, word.upper(), word.title()) for word in missing))
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                path,
                sep=r"\s+" if layout.separator == WHITESPACE else layout.separator,
                header=None,
                skiprows=layout.first_line - 1,
                skipinitialspace=True,
                decimal=decimal,
                dtype=dict.fromkeys(used, np.float64),
                na_values=list(spellings),
                keep_default_na=False,
                compression=None,
            )
    except ValueError:
        return None
    if not max(layout.needed, max(used) + 1) <= frame.shape[1] <= layout.width:
        return None
    with path.open("rb") as stream:
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    with content:
        if _text_hides_rows(frame, content, above) or _has_gaps(frame, content, above, layout):
            return None
    return [frame[i].to_numpy(np.float64) for i in used]


def _text_hides_rows(frame: "DataFrame", content: mmap.mmap, above: str) -> bool:
    """Whether a column of text holds a comment, a summary row or a quote that runs over lines."""
    texts = frame.select_dtypes(exclude="number")
    if texts.empty:
        return False

    # Searching the file's bytes is far quicker than searching its cells, so it comes first.
    def holds(text: str) -> bool:
        return content.find(text[0].encode(), len(above)) >= 0

    if 0 in texts:
        if SUMMARY.fullmatch(str(texts[0].iloc[-1]).strip()):
            return True
        starts = tuple(filter(holds, _COMMENT_STARTS))
        if starts and texts[0].astype("str").str.startswith(starts).any():
            return True
    if not holds('"'):
        return False
    line_ends = np.count_nonzero(np.frombuffer(content, np.uint8)[:-1] == ord("\n"))
    if line_ends + 1 == above.count("\n") + len(frame):
        return False
    return any(cells.astype("str").str.contains("[\r\n]").any() for _, cells in texts.items())


def _has_gaps(frame: "DataFrame", content: mmap.mmap, above: str, layout: Layout) -> bool:
    """Whether pandas has padded a short row with NaN, or kept a row of bare separators."""
    suspects = np.flatnonzero(frame[layout.needed - 1].isna())
    if suspects.size == 0:
        return False
    rows, width = frame.shape
    codes = np.frombuffer(content, np.uint8)
    if layout.separator == WHITESPACE:
        ink = codes > ord(" ")
        words = np.count_nonzero(ink[1:] > ink[:-1]) + ink[0]
        return bool(words - len(above.split()) != rows * width)
    separators = np.count_nonzero(codes == ord(layout.separator)) - above.count(layout.separator)
    return bool(separators != rows * (width - 1) or frame.iloc[suspects].isna().all(axis=1).any())
