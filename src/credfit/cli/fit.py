"""``credfit fit``."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout

import credfit
from credfit.cli.common import attempt, limit_options, read_options
from credfit.cli.formula import Formula
from credfit.cli.keeping import check_destinations, deliver
from credfit.cli.models import Model, parse_derived, parse_model
from credfit.cli.noises import parse_calibration, parse_noise
from credfit.cli.output import as_json, as_text, posterior_record
from credfit.cli.priors import parse_priors
from credfit.cli.settings import by_name, each_setting, finite, number_or_text
from credfit.errors import InputError
from credfit.files.reading.dataset import Roles, read_dataset
from credfit.files.reading.matrix import read_matrix
from credfit.files.reading.noise_columns import as_noise
from credfit.problem.dataset import Dataset


def run(arguments: Namespace) -> str:
    check_destinations(arguments)
    with redirect_stdout(sys.stderr):  # what the user's own code prints is not the result
        model = parse_model(arguments.model, len(arguments.x))
        priors = parse_priors(arguments.prior, arguments.constraint)
        start = by_name("--start", each_setting(arguments.start), finite) or None
        derived = parse_derived(arguments.derive)
        data = _read(arguments, model)
        options = {"priors": priors, "start": start, "method": arguments.method}
        posterior, reason = attempt(credfit.fit, arguments, model.function, data, **options)
        if posterior is None:
            return reason
        estimate = None
        if arguments.frequentist:
            from credfit.cli.frequentist import estimate_beside

            estimate = estimate_beside(posterior, model.function, priors)
        whole = posterior.derive(**derived) if derived else posterior
    text = (
        as_json(posterior_record(whole, estimate)) if arguments.json else as_text(whole, estimate)
    )
    deliver(whole, text, arguments, command=arguments.as_typed)
    return reason or "; ".join(posterior.problems or (estimate.problems if estimate else ()))


def _read(arguments: Namespace, model: Model) -> Dataset:
    columns = arguments.x
    if model.formula:
        _check_predictor(model.formula, columns)
    if arguments.calibration_groups and not arguments.calibration:
        raise InputError("--calibration-groups needs --calibration")
    more = {
        **limit_options(arguments),
        "x_errors": number_or_text(arguments.x_errors),
        "xy_correlation": number_or_text(arguments.xy_correlation),
        "x_components": arguments.x_components,
        "calibration": parse_calibration(arguments.calibration, arguments.calibration_groups),
    }
    path = arguments.covariance
    covariance = None if path is None else read_matrix(path, arguments.decimal)
    noise = as_noise(parse_noise(arguments.noise, arguments.errors), covariance)
    roles = Roles(columns[0] if len(columns) == 1 else columns, arguments.y, noise, more)
    options = read_options(arguments, [arguments.y])
    data = read_dataset(arguments.file, roles, options, with_units=model.formula is None)
    data.notes = (*model.notes, *data.notes)
    return data


def _check_predictor(formula: Formula, columns: list[str]) -> None:
    if formula.uses_x and not columns:
        raise InputError("the formula has x; name its column with --x")
    if len(columns) == 1 and not formula.uses_x:
        for name in formula.parameters:
            if name.casefold() in ("x", columns[0].casefold()):
                raise InputError(f"a formula always calls its predictor x; write x for {name}")
