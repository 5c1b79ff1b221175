"""The bytes of a text table's rows. Searching them is far quicker than searching its cells."""

import csv
import io
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from credfit.files.tables.layout import Layout
from credfit.files.tables.lines import WHITESPACE, is_decoration, split, without_comment

SIGNS_BY_SPACES = "±/<>#"  # cells with these may have spaces in them
_SIGNS = '"#%\\/'  # of quotes and comments
_CACHED_BYTES = 2**18


class Body:
    """A file from its first row on or, in its place, those bytes as they were ``tidied``."""

    def __init__(self, path: Path, layout: Layout, held: bytes | None = None) -> None:
        self._path, self._layout, self._held = path, layout, held

    def for_pandas(self) -> dict[str, Any]:
        """Arguments of ``read_csv``, which shares only a path among its threads."""
        # In skipping lines, it miscounts those with an open quote, or that end in a bare \r.
        is_skippable = all(line[-1] == "\n" and not line.count('"') % 2 for line in self._above)
        if self._held is None and is_skippable:
            return {"filepath_or_buffer": self._path, "skiprows": len(self._above)}
        return {"filepath_or_buffer": io.BytesIO(self._held or b"".join(self._pieces()))}

    def tidied(self, signs: Sequence[str]) -> "Body":
        """Only the data are left of the lines that hold one of ``signs``. Itself, if none do."""
        marks = {sign.replace("\n", end).encode() for sign in signs for end in ("\n", "\r")}
        if not any(mark in piece for piece in self._pieces() for mark in marks):
            return self
        held = io.BytesIO()
        for piece in self._pieces():
            done = 0
            for start, end in sorted({line for mark in marks for line in _lines_with(mark, piece)}):
                held.write(piece[done:start])
                held.writelines(map(self._data_in, piece[start:end].splitlines()))
                done = end
            held.write(piece[done:])
        return Body(self._path, self._layout, held.getvalue())

    def _data_in(self, line: bytes) -> bytes:
        text = line.decode(errors="replace")
        try:
            cells = [] if is_decoration(text) else split(text, self._layout.separator)
        except csv.Error:
            return line + b"\n"
        if not any(cells) or cells == self._layout.header:
            return b""
        return without_comment(text).encode() + b"\n"

    @cached_property
    def census(self) -> tuple[set[str], int]:
        """The signs that occur, and the number of separators, from one pass."""
        separator = self._layout.separator
        signs = _SIGNS + SIGNS_BY_SPACES * (separator == WHITESPACE)
        found, separators = set(), 0
        for piece in self._pieces():
            found |= {sign for sign in signs if sign.encode()[-1] in piece}
            separators += _count(separator, piece)
        return found, separators

    def lines(self) -> int:
        return sum(_count("\n", piece) + (piece[-1:] != b"\n") for piece in self._pieces())

    def words(self) -> int:
        inks = (np.frombuffer(piece, np.uint8) > ord(" ") for piece in self._pieces())
        return sum(int(np.count_nonzero(ink[1:] > ink[:-1]) + ink[0]) for ink in inks)

    @cached_property
    def _above(self) -> list[str]:
        # Latin-1 has a character for each byte, and lines may end in a bare \r.
        with self._path.open(encoding="latin-1", newline="") as text:
            return list(islice(text, self._layout.first_line - 1))

    def _pieces(self) -> Iterator[bytes]:
        """Whole lines, few enough to stay in the processor's cache."""
        with self._path.open("rb") if self._held is None else io.BytesIO(self._held) as stream:
            stream.seek(sum(map(len, self._above)) if self._held is None else 0)
            while piece := stream.read(_CACHED_BYTES):
                yield piece + stream.readline()


def _lines_with(mark: bytes, piece: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (found := piece.find(mark, end)) >= 0:
        end = piece.find(b"\n", found) + 1 or len(piece)
        yield piece.rfind(b"\n", 0, found) + 1, end


def _count(character: str, piece: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(character)))
