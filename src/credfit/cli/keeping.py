"""The files that a subcommand writes: --save, --report and --output."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from credfit.errors import InputError
from credfit.files.atomic import destination

_OPTIONS = ("output", "save", "report")  # the costliest to lose first


def _wanted(arguments: Namespace) -> dict[str, str]:
    return {key: path for key in _OPTIONS if (path := getattr(arguments, key, None)) is not None}


def check_destinations(arguments: Namespace) -> None:
    """Fail before the work, and never write over what is read."""
    inputs = [arguments.file, getattr(arguments, "model", "").rpartition(":")[0]]
    inputs += [getattr(arguments, key, None) for key in ("covariance", "calibration")]
    taken = {Path(path).expanduser().resolve(): "is read" for path in inputs if path}
    for option, path in _wanted(arguments).items():
        if (target := destination(path)) in taken:
            raise InputError(f"--{option} {path} would replace a file that {taken[target]}")
        taken[target] = f"--{option} writes"
        if option == "output":
            from credfit.files.writing import table_writer

            table_writer(path)
        elif option == "report":
            from credfit.results.reportable import report_destination

            report_destination(path)


def keeps_rows(arguments: Namespace) -> bool:
    """Whether each source's result goes to a file."""
    return any(getattr(arguments, key, None) for key in ("output", "save", "store"))


def deliver(result: Any, text: str, arguments: Namespace, **report: Any) -> None:
    """Print ``text``, and write the files even if that fails, as it does before ``| head``."""
    try:
        print(text, flush=True)
    finally:
        with redirect_stdout(sys.stderr):
            for option, path in _wanted(arguments).items():
                if option == "report":
                    result.report(path, **report)
                else:
                    (result.save if option == "save" else result.write)(path)
