"""Settle a model's units once, so that everything after works on plain numbers."""

from contextlib import suppress
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.problem.dataset import Dataset
from credfit.problem.function import agree
from credfit.problem.model import Model
from credfit.problem.parameters import Parameters
from credfit.problem.predictors import map_arrays
from credfit.problem.signature import Signature
from credfit.units import conversion, unit_of, with_unit

_OUTPUT = "the model's output"


def _output_unit(signature: Signature) -> Any:
    """The unit that a model says its plain results are in, as those of ``credfit.sed`` do."""
    from astropy.units import Unit

    function = getattr(signature._function, "func", signature._function)  # inside any partial
    declared = getattr(function, "output_unit", None)
    return None if declared is None else Unit(declared)


class _Converting(Signature):
    """Takes x and the parameters as plain numbers in their units, and returns y's."""

    def __init__(self, signature: Signature, dataset: Dataset, units: dict[str, Any]) -> None:
        vars(self).update(vars(signature))
        self._x_units, self._y_unit, self._units = dataset.x_units, dataset.unit, units
        self._own_unit = _output_unit(signature)

    def call(self, leading: tuple[Any, ...], values: dict[str, Any]) -> Any:
        units = iter(self._x_units)
        x = map_arrays(leading[0], lambda array: self._given(array, next(units, None)))
        given = {name: self._given(value, self._units.get(name)) for name, value in values.items()}
        return self._returned(super().call((x,), given))

    def _given(self, numbers: Any, unit: Any) -> Any:
        return numbers

    def _returned(self, result: Any) -> Any:
        unit = unit_of(result)
        if unit is None and self._own_unit is not None:
            wanted = self._own_unit if self._y_unit is None else self._y_unit
            return result * conversion(self._own_unit, wanted, _OUTPUT)
        # Parameters without units cannot supply y's, so a pure number is taken to be in it.
        if not self._units and (unit is None or (unit != self._y_unit and unit.is_equivalent(""))):
            return result if unit is None else result.to_value("")
        if unit is None:
            if self._y_unit is not None and not self._y_unit.is_equivalent(""):
                raise InputError(
                    f"{_OUTPUT} has no unit, but y is in {self._y_unit}; give the prior of its "
                    "amplitude a unit, or return a Quantity"
                )
            return result if self._y_unit is None else result / self._y_unit.to("")
        if self._y_unit is None and unit == self._own_unit:
            return result.value
        if self._y_unit is not None and unit.is_equivalent(self._y_unit):
            return result.to_value(self._y_unit)
        return result.value * conversion(unit, self._y_unit, _OUTPUT)


class _WithQuantities(_Converting):
    def _given(self, numbers: Any, unit: Any) -> Any:
        return with_unit(numbers, unit)


class _InBaseUnits(_Converting):
    """A formula that is right with Quantities is right with plain numbers in coherent units."""

    def __init__(self, signature: Signature, dataset: Dataset, units: dict[str, Any]) -> None:
        super().__init__(signature, dataset, units)
        used = [*self._x_units, *units.values(), self._y_unit]
        self._scales = {unit: float(unit.decompose().scale) for unit in used if unit is not None}
        self._to_y = 1 / self._scales.get(self._y_unit, 1.0) if units else 1.0

    def _given(self, numbers: Any, unit: Any) -> Any:
        return numbers if unit is None else numbers * self._scales[unit]

    def _returned(self, result: Any) -> Any:
        if unit_of(result) is not None:
            raise TypeError("the model has units of its own")
        return result * self._to_y


def without_units(
    signature: Signature, parameters: Parameters, dataset: Dataset, probes: Floats
) -> tuple[Signature, list[str]]:
    """A signature that deals with the units, and any note on what it assumes."""
    from astropy.units import UnitsError, UnitTypeError

    known_as = {name: signature.aliases.get(name, name) for name in signature.names}
    units = {name: parameters.units[a] for name, a in known_as.items() if a in parameters.units}
    x_units = [str(unit) for unit in dataset.x_units if unit is not None]
    if not units and not x_units:
        return _Converting(signature, dataset, units), []

    def results(candidate: Signature) -> Floats:
        return Model(candidate, parameters, dataset.x, probes).loop(probes)

    slow = _WithQuantities(signature, dataset, units)
    try:
        expected = results(slow)
    except (UnitsError, UnitTypeError, TypeError, ValueError) as error:
        if not units and _output_unit(signature) is None:
            taken = (
                "" if dataset.unit is None else f", and its output taken to be in {dataset.unit}"
            )
            note = f"no prior has a unit, so the model was given x in {', '.join(x_units)}{taken}"
            return _Converting(signature, dataset, units), [note]
        if isinstance(error, UnitsError | UnitTypeError):
            listed = ", ".join(f"{name} in {units.get(name, 'no unit')}" for name in known_as)
            raise InputError(
                f"the units in the model do not match: {error}. It was given x in "
                f"{', '.join(x_units) or 'no unit'}, {listed}"
            ) from error
        raise
    with suppress(Exception):  # such as a model that calls .to(), or uses constants with units
        fast = _InBaseUnits(signature, dataset, units)
        if np.nan_to_num(expected).any() and agree(results(fast), expected):
            return fast, []
    return slow, []
