"""The results of a catalogue, a block of sources at a time, in memory or in a folder."""

import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.files.atomic import WriteError, atomic_write

_MOST_IN_MEMORY = 2**29  # bytes of draws


class Shelf:
    """Arrays by name, for each block. This one keeps them in memory."""

    def __init__(self) -> None:
        self._blocks: dict[int, Mapping[str, Any]] = {}

    def put(self, block: int, arrays: Mapping[str, Any]) -> None:
        self._blocks[block] = arrays

    def hold(self, block: int, arrays: Mapping[str, Any]) -> None:
        """Keep an unfinished block, for this run alone."""
        self._blocks[block] = arrays

    def get(self, block: int, name: str) -> Any:
        """None if the block is not there."""
        return self._blocks[block][name] if block in self._blocks else None


class Folder(Shelf):
    """A NumPy ``.npz`` file for each block, read only when an array is wanted."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._checksums: dict[int, int] = {}

    def file_of(self, block: int) -> Path:
        return self.path / f"block-{block:06d}.npz"

    def put(self, block: int, arrays: Mapping[str, Any]) -> None:
        with atomic_write(self.file_of(block)) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)
        self._blocks.pop(block, None)
        self.get(block, min(arrays, key=lambda name: arrays[name].size))  # notes its checksum

    def get(self, block: int, name: str) -> Any:
        if (held := super().get(block, name)) is not None:
            return held
        try:
            with self.file_of(block).open("rb") as file, np.load(file) as arrays:
                checksum, found = sum(part.CRC for part in arrays.zip.infolist()), arrays[name]
        except FileNotFoundError:
            return None
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self.file_of(block)} is damaged ({error}); delete it, and run the fit again "
                "to redo just those sources"
            ) from error
        if self._checksums.setdefault(block, checksum) != checksum:
            raise InputError(f"the store {self.path} now holds another run than this result's")
        return found

    def check_room(self, size: int) -> None:
        if size > (free := shutil.disk_usage(self.path).free):
            raise WriteError(
                f"the draws need {size / 1e9:.1f} GB, and {self.path} has {free / 1e9:.1f} GB "
                "free; give store= a folder with room"
            )


class _Scratch(Folder):
    """A temporary folder, which lasts as long as this object."""

    def __init__(self) -> None:
        super().__init__(Path(tempfile.mkdtemp(prefix="credfit-")))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle outlives the folder, so it takes the arrays along."""
        blocks = dict(self._blocks)
        for block in self._checksums:
            with np.load(self.file_of(block)) as arrays:
                blocks[block] = dict(arrays)
        return Shelf, (), {"_blocks": blocks}


def shelf_for(size: int) -> Shelf:
    """Memory for so many bytes if they are few, and else a temporary folder."""
    if size <= _MOST_IN_MEMORY:
        return Shelf()
    folder = _Scratch()
    folder.check_room(size)
    return folder
