"""Take astropy units off numbers. A Quantity brings its own methods, so nothing is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from credfit.errors import InputError


def unit_of(given: Any) -> Any:
    """The unit of a Quantity, a table's column or a list of Quantities; None if it has none."""
    if isinstance(given, tuple | list):
        return next((part.unit for part in given[:2] if hasattr(part, "unit")), None)
    unit = getattr(given, "unit", None)
    return unit if hasattr(unit, "is_equivalent") else None  # pandas has a `unit` of its own


def unit_name(unit: Any) -> str:
    return "" if unit is None else str(unit)


def unit_in(units: Mapping[str, Any], name: str) -> Any:
    """A parameter's unit, or None. The elements of a vector have the vector's."""
    return units.get(name, units.get(name.partition("[")[0]))


def conversion(unit: Any, wanted: Any, what: str) -> float:
    """The factor that takes numbers from ``unit`` to ``wanted``, where None is no unit."""
    if unit is None or unit == wanted:
        return 1.0
    # An error of a magnitude or a dex has the unit without its zero point.
    target = "" if wanted is None else getattr(wanted, "function_unit", wanted)
    if hasattr(unit, "function_unit") or not unit.is_equivalent(target):
        raise InputError(
            f"{what} is in {unit or 'no unit'}, which cannot be converted to "
            f"{wanted or 'a plain number'}"
        )
    return float(unit.to(target))


def in_unit(given: Any, wanted: Any, what: str) -> Any:
    """``given`` as plain numbers in ``wanted``. Numbers without a unit are taken to be in it."""
    unit = unit_of(given)
    if unit is None:
        return given
    if isinstance(given, tuple | list):
        return [in_unit(part, wanted, what) for part in given]
    return given.value * conversion(unit, wanted, what)


def in_one_unit(what: str, *given: Any) -> tuple[Any, list[Any]]:
    """The first unit among ``given``, and them all in it. Zero and infinity need none."""
    unit = next((found for part in given if (found := unit_of(part)) is not None), None)
    if unit is None:
        return None, list(given)
    for part in given:
        if unit_of(part) is None and not np.isin(np.abs(part), (0, np.inf)).all():
            raise InputError(f"{what} mixes {unit} with the plain number {part}; give it a unit")
    return unit, [in_unit(part, unit, f"one number of {what}") for part in given]


def with_unit(numbers: Any, unit: Any) -> Any:
    return numbers if unit is None else numbers << unit
