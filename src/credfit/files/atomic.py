"""Writing a file so that it is either whole or as it was before."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from credfit.errors import InputError


class WriteError(InputError, OSError):
    """A file could not be written; the message names it and the cause."""


def destination(path: str | os.PathLike[str]) -> Path:
    """The file that writing to ``path`` would replace. Call it early to fail before long work."""
    # Follow links, so that the file behind one is replaced and not the link.
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if not os.path.isdir(target.parent):
        cause = f"there is no folder {target.parent}"
    elif os.path.exists(target) and not target.is_file():
        cause = "it is a folder or a device; give a file's name"
    elif not os.access(target.parent, os.W_OK):
        cause = "its folder is read-only"
    elif os.path.exists(target) and not os.access(target, os.W_OK):
        cause = "it is read-only"
    else:
        return target
    raise WriteError(f"cannot write {os.fspath(path)}: {cause}")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path to write and close, which then takes the place of ``path``.

    It is named ``.<random>.partial``, and is left behind only if the process is killed.
    """
    target = destination(path)
    temporary = target.with_name(f".{os.urandom(16).hex()}.partial")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise WriteError(f"cannot write {os.fspath(path)}: {cause}") from error
    finally:
        temporary.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut. Windows and some network disks cannot, and need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
