"""What the subcommands that fit have in common."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

from credfit.errors import ConvergenceWarning, ImproperPosterior, NotConverged
from credfit.files.reading.columns import ReadOptions

_RUN_OPTIONS = ("seed", "ess", "max_seconds", "workers")


def read_options(arguments: Namespace, measured: Sequence[str]) -> ReadOptions:
    """A unit without a column is that of the ``measured`` ones."""
    units: dict[str, str] = {}
    for text in arguments.units:
        column, named, unit = text.rpartition("=")
        units |= dict.fromkeys([column.strip()] if named else measured, unit.strip())
    return ReadOptions(
        missing=words_in(arguments.missing),
        keep=arguments.keep,
        skip_bad_errors=arguments.skip_bad_errors,
        decimal=arguments.decimal,
        sheet=arguments.sheet,
        where=arguments.where,
        units=units,
    )


def words_in(texts: Sequence[str]) -> list[str]:
    return [word.strip() for text in texts for word in text.split(",")]


def limit_options(arguments: Namespace) -> dict[str, Any]:
    """As keywords of a Dataset."""
    flags = {key: getattr(arguments, key) for key in ("upper_limits", "lower_limits")}
    levels = {key: getattr(arguments, key) for key in ("limit_sigma", "limit_confidence")}
    return {key: False if name == "none" else name for key, name in flags.items()} | levels


def attempt(
    verb: Callable[..., Any], arguments: Namespace, *given: Any, **options: Any
) -> tuple[Any, str]:
    """The result of a fit, finished or not, and why the engine gave up if it did."""
    options |= {name: getattr(arguments, name) for name in _RUN_OPTIONS}
    # A bar would clutter a log, and the one line of an error.
    options["progress"] = None if sys.stderr.isatty() else False
    try:
        # The exit status and the verdict already say that a run was cut short.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return verb(*given, **{key: v for key, v in options.items() if v is not None}), ""
    except ImproperPosterior:  # the user's to mend, by a prior
        raise
    except NotConverged as error:
        return error.posterior, str(error)
