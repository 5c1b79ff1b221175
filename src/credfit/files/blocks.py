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

    def get(self, block: int, name: str) -> Any:
        """None if the block is not there."""
        return self._blocks[block][name] if block in self._blocks else None


class Folder(Shelf):
    """A NumPy ``.npz`` file for each block, read only when an array is wanted."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    def file_of(self, block: int) -> Path:
        return self.path / f"block-{block:06d}.npz"

    def put(self, block: int, arrays: Mapping[str, Any]) -> None:
        with atomic_write(self.file_of(block)) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)

    def hold(self, block: int, arrays: Mapping[str, Any]) -> None:
        """Keep an unfinished block for this run alone."""
        super().put(block, arrays)

    def get(self, block: int, name: str) -> Any:
        if (held := super().get(block, name)) is not None:
            return held
        try:
            with self.file_of(block).open("rb") as file, np.load(file) as arrays:
                return arrays[name]
        except FileNotFoundError:
            return None
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self.file_of(block)} is damaged ({error}); delete it, and run the fit again "
                "to redo just those sources"
            ) from error

    def check_room(self, size: int) -> None:
        if size > (free := shutil.disk_usage(self.path).free):
            raise WriteError(
                f"the draws need {size / 1e9:.1f} GB, and {self.path} has {free / 1e9:.1f} GB "
                "free; give store= a folder with room"
            )


def shelf_for(size: int) -> Shelf:
    """Memory for so many bytes if they are few, and else a folder that lasts as long as they do."""
    if size <= _MOST_IN_MEMORY:
        return Shelf()
    folder = Folder(Path(tempfile.mkdtemp(prefix="credfit-")))
    weakref.finalize(folder, shutil.rmtree, folder.path, ignore_errors=True)
    folder.check_room(size)
    return folder
