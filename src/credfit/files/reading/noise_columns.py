"""A noise whose settings name the columns of a table."""

import copy
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import InputError
from credfit.files.reading.columns import Column, Columns
from credfit.files.reading.conditions import as_number
from credfit.files.reading.measured import Limits, Measured, factor_into, read_measured, scaled
from credfit.noise import Gaussian, Noise
from credfit.noise.base import ANY, ERROR_BAR
from credfit.noise.gaussian import SCATTER

IN_CELLS = "±"  # for an error bar: the one in the measurement's own cell, or else one fitted


def as_noise(errors: Any, covariance: Any = None) -> Noise:
    """From what ``cf.read`` takes."""
    if covariance is not None:
        if type(noise := copy.copy(as_noise(errors))) is not Gaussian:
            raise InputError("a covariance matrix goes only with Gaussian noise")
        noise.covariance = covariance  # the constructor would take a column's name for a parameter
        return noise
    if isinstance(errors, tuple | list) and [type(e) for e in errors] == [str, str]:
        from credfit.noise import Asymmetric

        return Asymmetric(*errors)
    return errors if isinstance(errors, Noise) else Gaussian(IN_CELLS if errors is None else errors)


def bar_settings(noise: Noise | type[Noise]) -> list[str]:
    return [setting for setting, kind in noise.kinds.items() if kind is ERROR_BAR]


def named_bars(noise: Noise) -> dict[str, str]:
    """The error bars that are given as a name, by setting."""
    bars = {setting: noise.settings.get(setting) for setting in bar_settings(noise)}
    return {key: name for key, name in bars.items() if isinstance(name, str) and name != SCATTER}


def bar_columns(noise: Noise) -> list[str] | None:
    """The ``errors`` of ``read_measured``."""
    names = list(named_bars(noise).values())
    return [name for name in names if name != IN_CELLS] if names else None


def with_numbers(noise: Noise, columns: Columns) -> Noise:
    """Error bars such as "0.5", as they come from a command line, turned into numbers."""
    numbers: dict[str, Any] = {}
    if SCATTER in columns.table.names:  # and so not the unknown deviation that goes by that name
        named = [key for key in bar_settings(noise) if str(noise.settings.get(key)) == SCATTER]
        numbers |= dict.fromkeys(named, f"col{columns.find(SCATTER) + 1}")
    for setting, text in named_bars(noise).items():
        if (number := as_number(text)) is not None:
            if text in (names := columns.table.names):
                raise InputError(
                    f"the error {text} is both a number and a column's name; write "
                    f"col{names.index(text) + 1} for the column, or +{text} for the number"
                )
            numbers[setting] = number
    for given in (noise.settings.get(key) for key in bar_settings(noise)):
        number = as_number(given) if isinstance(given, str) else given
        if isinstance(number, Real) and not 0 < float(number) < math.inf:
            raise InputError(f"an error must be positive and finite, unlike {given}")
    return with_settings(noise, numbers)


def in_y_units(noise: Noise, setting: str) -> bool:
    return noise.kinds.get(setting, ANY).in_y_units


def read_with_noise(
    columns: Columns,
    name: str,
    noise: Noise,
    errors: Sequence[str] | None,
    limits: Limits,
    usable: Mask | bool,
) -> Measured:
    """As ``read_measured``, with the other settings that name a column.

    Any other name among them is that of a parameter to fit.
    """
    others = {
        setting: columns.plain(given)
        for setting, given in noise.settings.items()
        if setting not in bar_settings(noise)
        and isinstance(given, str)
        and columns.has(given, exactly=True)
    }
    for column in others.values():
        usable = usable & ~np.isnan(column.values)
    measured = read_measured(columns, name, errors, limits, usable)
    y, settings = Column(name, measured.unit, measured.values), {}
    for setting, column in others.items():
        columns.screen(column.name, column.values, ~np.isnan(y.values))
        factor = factor_into(columns, column, y) if in_y_units(noise, setting) else 1
        settings[setting] = scaled(column.values, factor)
    return measured._replace(settings=settings)


def with_settings(noise: Noise, settings: Mapping[str, Any]) -> Noise:
    changed = copy.copy(noise)
    changed.settings = {**noise.settings, **settings}
    return changed


def with_bars(noise: Noise, bars: Sequence[Floats]) -> Noise | None:
    """``noise`` with the bars that were read for its names; None where nothing is known of it."""
    settings = list(named_bars(noise))
    is_plain = type(noise) is Gaussian and len(noise.settings) == 1 and noise.covariance is None
    if len(bars) > len(settings):
        if not is_plain:
            raise InputError(
                f"the cells have asymmetric errors, which {noise!r} cannot take; "
                "give it a column of symmetric ones"
            )
        from credfit.noise import Asymmetric

        return Asymmetric(*bars)
    if bars or not settings:
        return with_settings(noise, dict(zip(settings, [*bars, *bars], strict=False)))
    if type(noise) is Gaussian:
        scatter = noise.settings.get(SCATTER)
        return None if is_plain else Gaussian(covariance=noise.covariance, scatter=scatter)
    if len(settings) > 1:
        raise InputError(f"{type(noise).__name__} needs two errors, and the cells have none")
    return with_settings(noise, {settings[0]: SCATTER})
