"""Objects from the user's own Python file, named as ``model.py:name``."""

import re
import sys
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from credfit.errors import InputError

_REFERENCE = re.compile(r"(.+\.py)(?::(\w*))?", re.IGNORECASE)


def names_a_file(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text.strip()))


def from_file(text: str) -> Any:
    path, name = _REFERENCE.findall(text.strip())[0]
    file = Path(path).expanduser().resolve()
    try:
        module = _run(file, file.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if _is_defined_in(module, value)]
        raise InputError(
            f"write {path}:NAME, with a name that the file defines: {', '.join(own) or 'none'}"
        )
    return getattr(module, name)


def _is_defined_in(module: ModuleType, value: Any) -> bool:
    return callable(value) and getattr(value, "__module__", None) == module.__name__


@lru_cache
def _run(file: Path, source: bytes) -> ModuleType:
    """Run it once, as an import would. Staying out of ``sys.modules`` sends it whole to workers."""
    module = ModuleType(f"{file.stem}.py")
    module.__file__ = str(file)
    sys.path.append(str(file.parent))  # for the files beside it
    sys.modules[module.__name__] = module  # dataclasses look for it there
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        import traceback

        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        where = lines[-1] if lines else ""
        raise InputError(f"{file.name}{where}: {type(error).__name__}: {error}") from error
    finally:
        del sys.modules[module.__name__]
    return module
