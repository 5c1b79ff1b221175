"""astropy units as plain values. Text alone would round a scale, and lose a user's own unit."""

import math
from functools import cache
from typing import Any

from astropy import units


def describe_unit(unit: Any) -> dict[str, Any]:
    text = unit.to_string()
    if isinstance(unit, units.UnrecognizedUnit):
        return {"text": text}
    if isinstance(unit, units.FunctionUnitBase):
        return {"text": text, "function": unit.function_unit, "of": unit.physical_unit}
    if isinstance(unit, units.CompositeUnit):
        powers = [float(power) for power in unit.powers]
        return {"text": text, "scale": float(unit.scale), "bases": unit.bases, "powers": powers}
    if getattr(units, unit.name, None) is unit:
        return {"text": text}
    is_irreducible = isinstance(unit, units.IrreducibleUnit)
    return {"text": unit.name, "represents": None if is_irreducible else unit.represents}


def rebuild_unit(described: dict[str, Any]) -> Any:
    if "function" in described:
        return described["function"](described["of"])
    if "bases" in described:
        pairs = zip(described["bases"], described["powers"], strict=True)
        whole = math.prod((base**power for base, power in pairs), start=units.one)
        return units.CompositeUnit(described["scale"], whole.bases, whole.powers)
    known = units.Unit(described["text"], parse_strict="silent")
    if "represents" not in described:
        return known
    if described["represents"] is None and isinstance(known, units.IrreducibleUnit):
        return known
    return _defined(described["text"], described["represents"])


@cache
def _defined(name: str, represents: Any) -> Any:
    """Once for each name, since two irreducible units are never equal."""
    return units.def_unit(name, represents)
