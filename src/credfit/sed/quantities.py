"""Let functions of plain numbers take astropy Quantities too."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

from credfit.errors import InputError
from credfit.units import unit_of

_Arguments = ParamSpec("_Arguments")

# An argument that is not listed has no dimension.
_UNITS = {
    "wavelength": "um",
    "lambda0": "um",
    "kappa_at": "um",
    "flux_at": "um",
    "shortest": "um",
    "longest": "um",
    "T": "K",
    "distance": "Mpc",
    "kappa": "m2 / kg",
    "flux": "Jy",
}


@functools.cache
def parsed(unit: str) -> Any:
    from astropy.units import Unit

    return Unit(unit)


def plain(given: Any, name: str, unit: str) -> Any:
    """``given`` as numbers in ``unit``. A frequency or an energy may stand for a wavelength."""
    if unit_of(given) is None:
        return given
    from astropy import units

    try:
        quantity = units.Quantity(given)
        if quantity.unit == parsed(unit):
            return quantity.value
        if unit == "K":
            return quantity.to_value(units.K, units.temperature())
        return quantity.to_value(parsed(unit), units.spectral() if unit == "um" else [])
    except units.UnitsError:
        raise InputError(
            f"{name} is in {unit_of(given) or 'no unit'}, which cannot be converted to "
            f"{unit or 'a plain number'}"
        ) from None


def physical(
    output_unit: str | None,
) -> Callable[[Callable[_Arguments, Any]], Callable[_Arguments, Any]]:
    """Convert Quantities among the arguments. If there are any, the result has ``output_unit``."""

    def decorate(function: Callable[_Arguments, Any]) -> Callable[_Arguments, Any]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def converting(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Any:
            if not any(hasattr(given, "unit") for given in (*args, *kwargs.values())):
                return function(*args, **kwargs)
            given = signature.bind(*args, **kwargs).arguments
            numbers = {name: plain(given[name], name, _UNITS.get(name, "")) for name in given}
            result = function(**numbers)  # type: ignore[call-arg]
            return result if output_unit is None else result << parsed(output_unit)

        # A fit converts from this unit when y has another and no Quantity reaches the model.
        vars(converting)["output_unit"] = output_unit
        return converting

    return decorate
