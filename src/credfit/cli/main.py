"""Runs the command, and turns its outcome into an exit status."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

import credfit
from credfit.cli.arguments import parse_arguments
from credfit.cli.formula import Formula, parse_formula
from credfit.cli.output import as_json, as_text, with_typed_names
from credfit.cli.settings import parse_priors, parse_start
from credfit.errors import ConvergenceWarning, InputError, NotConverged
from credfit.files.measurements import read_measurements

BAD_INPUT = 2
NOT_CONVERGED = 3
INTERRUPTED = 130
_RUN_OPTIONS = ("seed", "ess", "max_seconds", "method", "workers")


def main(words: Sequence[str] | None = None) -> int:
    try:
        return _fit(parse_arguments(sys.argv[1:] if words is None else words))
    except InputError as error:
        _complain(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        _complain("interrupted before there was a result")
        return INTERRUPTED


def _fit(arguments: Namespace) -> int:
    formula = parse_formula(arguments.formula)
    _check_predictor(formula, arguments.x)
    priors, start = parse_priors(arguments.prior), parse_start(arguments.start)
    data = read_measurements(
        arguments.file,
        x=arguments.x,
        y=arguments.y,
        errors=arguments.errors,
        missing=[word.strip() for words in arguments.missing for word in words.split(",")],
        keep=arguments.keep,
        decimal=arguments.decimal,
        skip_bad_errors=arguments.skip_bad_errors,
    )
    given = {
        "priors": priors,
        "start": start or None,
        # A bar would clutter a log, and the one line of an error.
        "progress": None if sys.stderr.isatty() else False,
        **{name: getattr(arguments, name) for name in _RUN_OPTIONS},
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    x = np.zeros_like(data.y) if data.x is None else data.x
    try:
        # The exit status and the verdict already say that a run was cut short.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            posterior = credfit.fit(formula.function, x, data.y, data.errors, **options)
        reason = "; ".join(posterior.problems)
    except InputError as error:
        raise InputError(with_typed_names(str(error))) from None
    except NotConverged as error:
        posterior, reason = error.posterior, str(error)
    notes = [*formula.notes, *data.notes]
    if posterior is not None:
        estimate = None
        if arguments.frequentist:
            from credfit.cli.frequentist import estimate_beside

            estimate = estimate_beside(posterior, formula.function, priors)
            reason = reason or "; ".join(estimate.problems)
        print(
            as_json(posterior, data.rows_left_out, notes, estimate)
            if arguments.json
            else as_text(posterior, notes, estimate)
        )
        if not reason:
            return 0
    _complain(f"not converged: {with_typed_names(reason)}")
    return NOT_CONVERGED


def _check_predictor(formula: Formula, column: str | None) -> None:
    if formula.uses_x and column is None:
        raise InputError("the formula has x; name its column with --x")
    if column is not None and not formula.uses_x:
        for name in formula.parameters:
            if name.casefold() in ("x", column.casefold()):
                raise InputError(f"a formula always calls its predictor x; write x for {name}")


def _complain(message: str) -> None:
    print("credfit:", " ".join(message.splitlines()), file=sys.stderr)
