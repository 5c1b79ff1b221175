"""A table with a row for each source, and a flux and its error for each band."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import InputError
from credfit.files.reading import noise_columns
from credfit.files.reading.columns import Column, Columns
from credfit.files.reading.conditions import parse_condition
from credfit.files.reading.measured import Limits, Measured, factor_into, scaled
from credfit.noise import Noise

FLUX = "{}"  # in the name of a column, this stands for each band's flux column
_USUAL_ERRORS = ("{}_err", "{}_error", "{}_unc", "{}_sigma", "{}err", "e_{}", "err_{}", "{}_e")
_USUAL_IDS = ("id", "name", "source", "source_id", "object", "objid")


class Band(NamedTuple):
    flux: str
    errors: Sequence[str] = ()  # one column, or minus and plus


@dataclass(frozen=True)
class Fluxes:
    """Arrays are (sources, bands), and NaN in ``y`` is a band that the source lacks."""

    y: Floats
    unit: Any
    noise: Noise | None
    upper: Mask
    lower: Mask


def read_fluxes(
    columns: Columns, bands: Sequence[Band], noise: Noise, limits: Limits, drop: Sequence[str]
) -> Fluxes:
    """A flux that meets one of the ``drop`` conditions is left out. Units are the first band's."""
    noise = noise_columns.with_numbers(noise, columns)
    if len({columns.find(band.flux) for band in bands}) < len(bands):
        raise InputError("a flux column is given for two bands")
    read = [_read_band(columns, band, noise, limits, drop) for band in bands]
    lost = [
        f"{own.left_out} in {b.flux}" for b, own in zip(bands, read, strict=True) if own.left_out
    ]
    if lost:
        columns.notes.append(
            f"fluxes left out for a flag, or for lack of an error: {', '.join(lost)}"
        )
    stated = [Column(b.flux, own.unit, own.values) for b, own in zip(bands, read, strict=True)]
    first = next((column for column in stated if column.unit is not None), stated[0])
    bare = [column.name for column in stated if column.unit is None]
    if bare and first.unit is not None:
        columns.notes.append(
            f"bands without a unit were taken to be in {first.unit}: {', '.join(bare)}"
        )
    factors = np.array([factor_into(columns, column, first) for column in stated])

    def stacked(arrays: Sequence[Any], in_y_units: bool = True) -> Any:
        return scaled(np.column_stack(arrays), factors if in_y_units else 1)

    settings = {
        key: stacked([own.settings[key] for own in read], noise_columns.in_y_units(noise, key))
        for key in read[0].settings
    }
    sides = range(max(len(own.bars) for own in read))
    bars = [stacked([(own.bars * 2)[side] for own in read]) for side in sides]
    return Fluxes(
        y=stacked([own.values for own in read]),
        unit=first.unit,
        noise=noise_columns.with_bars(noise_columns.with_settings(noise, settings), bars),
        upper=stacked([own.upper for own in read], False),
        lower=stacked([own.lower for own in read], False),
    )


def _read_band(
    columns: Columns, band: Band, noise: Noise, limits: Limits, drop: Sequence[str]
) -> Measured:
    def own(given: Any) -> Any:
        return given.replace(FLUX, columns.title(band.flux)) if isinstance(given, str) else given

    for given in noise.settings.values():
        if isinstance(given, str) and FLUX in given:
            columns.find(own(given))  # or it would pass for the name of a parameter
    noise = noise_columns.with_settings(noise, {k: own(v) for k, v in noise.settings.items()})
    errors = noise_columns.bar_columns(noise)
    if band.errors and errors is None:
        raise InputError(f"the band {band.flux!r} names its errors, but the noise has its own")
    if band.errors or errors == []:
        usual = [name for name in map(own, _USUAL_ERRORS) if columns.has(name)]
        errors = list(band.errors) or usual[:1]
    usable: Mask | bool = True
    for text in drop:
        usable = usable & ~columns.meets(parse_condition(own(text)))
    limits = limits._replace(upper=own(limits.upper), lower=own(limits.lower))
    measured = noise_columns.read_with_noise(columns, band.flux, noise, errors, limits, usable)
    if errors == [] and not measured.bars:
        raise InputError(
            f"the band {band.flux!r} has no column of errors; name it, as in "
            f'--band "{band.flux},ERROR=X" or --errors "{FLUX}_sd", '
            "or fit them with --errors scatter"
        )
    return measured


def read_per_source(columns: Columns, name: str, fitted: Mask) -> Column:
    """A number for each source, checked for those that will be ``fitted``."""
    column = columns.plain(name)
    columns.screen(name, column.values, fitted & ~np.isnan(column.values))
    return column


def read_ids(columns: Columns, name: str | None) -> Any:
    """From ``name`` or a column with a usual name, or else each source's row, counted from 0."""
    usual = (
        name for name in _USUAL_IDS if sum(n.lower() == name for n in columns.table.names) == 1
    )
    if (name := name or next(usual, None)) is None:
        return columns.rows
    ids = columns.texts(name)
    are_numbers = all(
        text.isdecimal() and len(text) < 19 and str(int(text)) == text for text in ids
    )
    return np.array(ids, dtype=np.int64 if are_numbers else str)
