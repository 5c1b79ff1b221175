"""``credfit catalogue``."""

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

import credfit
from credfit.cli.common import attempt
from credfit.cli.keeping import check_destinations, deliver, keeps_rows
from credfit.cli.output import as_json, catalogue_record, catalogue_text
from credfit.cli.survey import read_survey
from credfit.results.many.rows import CUT_SHORT


def run(arguments: Namespace) -> str:
    return run_survey(arguments, credfit.fit_many, store=arguments.store)


def run_survey(arguments: Namespace, verb: Callable[..., Any], **options: Any) -> str:
    check_destinations(arguments)
    with redirect_stdout(sys.stderr):  # what the user's own code prints is not the result
        survey = read_survey(arguments)
        result, reason = attempt(
            verb, arguments, survey.model, survey.data, **survey.keywords, **options
        )
        if result is None:
            return reason
    result = replace(result, notes=(*survey.notes, *result.notes))
    try:
        with redirect_stdout(sys.stderr):
            result = result.derive(**survey.derived)
    finally:  # a derived quantity that fails must not cost the fit
        if arguments.json:
            text = as_json(catalogue_record(result))
        else:
            text = catalogue_text(result, with_rows=not keeps_rows(arguments))
        deliver(result, text, arguments, command=arguments.as_typed)
    return reason or _failure(result)


def _failure(result: Any) -> str:
    """Some sources fail in any large catalogue, and their rows say why. That is no failed run."""
    if hasattr(result, "hyper") and result.hyper.problems:
        return "; ".join(result.hyper.problems)
    if unfinished := [problem for problem in result.problems if problem.startswith(CUT_SHORT)]:
        return f"{len(unfinished)} of {len(result)} sources are unfinished: {unfinished[0]}"
    return "" if result.converged.any() else f"no source has a result: {result.problems[0]}"
