"""The folder in which a catalogue keeps its finished blocks, so that a run can go on."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from credfit.errors import InputError
from credfit.files.atomic import WriteError
from credfit.files.saved.archive import Archive, read
from credfit.files.shelves import Folder

_DESCRIPTION, _KIND = "catalogue.nc", "store"
_ABANDONED = 3600  # seconds; a younger partial file may be that of another run


def open_store(path: str | os.PathLike[str]) -> tuple[Folder, Mapping[str, Any] | None]:
    """The folder, and its description if it is not new."""
    folder = Folder(Path(path).expanduser().absolute())
    if (folder.path / _DESCRIPTION).exists():
        kind, description = read(folder.path / _DESCRIPTION)
        if kind == _KIND:
            return folder, description
    if folder.path.is_file():
        raise InputError(f"the store {os.fspath(path)} is a file, but must be a folder")
    if any(not entry.name.startswith(".") for entry in folder.path.glob("*")):
        raise InputError(
            f"{os.fspath(path)} holds other files, and is not a catalogue's store; "
            "give a new or empty folder"
        )
    return folder, None


def is_store(path: str | os.PathLike[str]) -> bool:
    return (Path(path).expanduser() / _DESCRIPTION).exists()


def begin_store(folder: Folder, description: Mapping[str, Any]) -> None:
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WriteError(f"cannot make the store {folder.path}: {error.strerror}") from error
    Archive().write(folder.path / _DESCRIPTION, _KIND, description)


def tidy_store(folder: Folder) -> None:
    """Delete what a killed run left half written."""
    for file in folder.path.glob(".*.partial"):
        with suppress(FileNotFoundError):  # another run has just finished with it
            if time.time() - file.stat().st_mtime > _ABANDONED:
                file.unlink()
