"""The problem that ``credfit catalogue`` and ``credfit population`` are given."""

import inspect
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import credfit
from credfit.arrays import Mask
from credfit.cli.bands import parse_bands
from credfit.cli.common import limit_options, read_options
from credfit.cli.models import parse_derived, parse_model
from credfit.cli.noises import parse_band_calibration, parse_noise
from credfit.cli.priors import FromColumns, parse_priors
from credfit.cli.settings import by_name, listed
from credfit.errors import InputError
from credfit.files.reading.bands import read_fluxes, read_ids, read_per_source
from credfit.files.reading.column_units import as_unit
from credfit.files.reading.columns import Columns, open_columns
from credfit.files.reading.measured import Limits, read_measured
from credfit.problem.signature import check_names
from credfit.units import with_unit


@dataclass(frozen=True)
class Survey:
    model: Callable[..., Any]
    data: credfit.Dataset
    keywords: dict[str, Any]  # of the call that fits it
    derived: dict[str, Callable[..., Any]]
    notes: Sequence[str]


def read_survey(arguments: Namespace) -> Survey:
    model = parse_model(arguments.model)
    bands, x, function = parse_bands(arguments.band, model.function)
    names = [band.flux for band in bands]
    priors = parse_priors(arguments.prior, arguments.constraint, per_source=True)
    constants = by_name("--constant", arguments.constant, str)
    properties = by_name("--property", getattr(arguments, "property", []), listed)
    derived = parse_derived(arguments.derive)
    noise = parse_noise(arguments.noise, arguments.errors)
    given = limit_options(arguments)
    calibration = parse_band_calibration(arguments.calibration, names)
    # The models of cf.sed have units of their own. Any other takes the file's numbers as they are.
    output_unit = getattr(function, "output_unit", None)
    with open_columns(arguments.file, names, read_options(arguments, names)) as columns:
        fluxes = read_fluxes(columns, bands, noise, Limits.among(given), arguments.drop)
        if not (fitted := np.asarray(~np.isnan(fluxes.y).all(axis=1))).any():
            raise InputError("no source has a flux that can be fitted")
        read = {key: read_per_source(columns, name, fitted) for key, name in constants.items()}
        keywords = {
            "priors": {key: _per_source(columns, own, fitted) for key, own in priors.items()},
            "constants": {
                key: with_unit(column.values, as_unit(column.unit) if output_unit else None)
                for key, column in read.items()
            },
            "ids": read_ids(columns, arguments.id),
        }
        if properties:
            keywords["properties"] = {
                key: _property(columns, *own) for key, own in properties.items()
            }
        unit = as_unit(fluxes.unit)
        if output_unit and unit is None:
            if fluxes.unit is not None:
                raise InputError(
                    f"{fluxes.unit!r} is not a known unit; state one, as in --units mJy"
                )
            columns.notes.append(
                f"the fluxes were taken to be in {output_unit}; --units changes that"
            )
        masks = {"upper_limits": fluxes.upper, "lower_limits": fluxes.lower}
        given |= {key: mask if mask.any() else None for key, mask in masks.items()}
        y = with_unit(fluxes.y, unit)
        data = credfit.Dataset(x, y, fluxes.noise, calibration=calibration, **given)
    _, *parameters = inspect.signature(function).parameters
    _check_derived(
        derived, [*parameters, *priors, *constants, *properties, *noise.settings.values()]
    )
    return Survey(function, data, keywords, derived, [*model.notes, *dict.fromkeys(columns.notes)])


def _per_source(columns: Columns, prior: Any, fitted: Mask) -> Any:
    if not isinstance(prior, FromColumns):
        return prior
    settings: list[Any] = list(prior.settings)
    for place, name in enumerate(prior.settings):
        if isinstance(name, str):
            settings[place] = read_per_source(columns, name, fitted).values
            reason = f'cannot set a prior; choose the other rows with --where "{name}>-inf"'
            columns.refuse(np.isnan(settings[place]), name, reason)
    return credfit.PerSource(prior.family, *settings)


def _property(columns: Columns, name: str, *errors: str) -> tuple[Any, Any]:
    measured = read_measured(columns, name, errors[:1], Limits(False, False), True)
    columns.refuse(measured.upper | measured.lower, name, "is a limit, which a property cannot be")
    if len(measured.bars) != 1 or len(errors) > 1:
        raise InputError(f"give the property {name!r} one column of errors: NAME=COLUMN,ERROR")
    return measured.values, measured.bars[0]


def _check_derived(derived: dict[str, Callable[..., Any]], known: list[Any]) -> None:
    """A slip here must not show only after hours of fitting."""
    known = [name for name in known if isinstance(name, str) and name.isidentifier()]
    for name, function in derived.items():
        arguments = inspect.signature(function).parameters.values()
        needed = [argument.name for argument in arguments if argument.default is argument.empty]
        check_names(needed, known, f"--derive {name}")
        known.append(name)
