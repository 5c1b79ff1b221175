"""Checking what users ask of a picture or a table."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Protocol

from credfit.errors import InputError
from credfit.plots.records import Variable
from credfit.problem.signature import check_names
from credfit.results.options import checked_level
from credfit.units import unit_in, unit_name

Names = str | Iterable[str] | None
Labels = Mapping[str, str] | None


class Named(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def units(self) -> Mapping[str, Any]: ...


def chosen_names(known: tuple[str, ...], names: Names, role: str = "the plot") -> list[str]:
    """All by default. A vector's name stands for its elements."""
    if names is None:
        return list(known)
    chosen = []
    for name in (
        list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    ):
        elements = [each for each in known if each.startswith(f"{name}[")]
        if name in known or not elements:
            check_names([name], known, role)
        chosen += [name] if name in known else elements
    if not chosen:
        raise InputError("name at least one parameter")
    return list(dict.fromkeys(chosen))


def variables(result: Named, names: Names, labels: Labels) -> list[Variable]:
    if not isinstance(labels, Mapping | None):
        raise InputError("labels is a dict by parameter name, such as {'tau': r'$\\tau$'}")
    # One dict of labels may serve several results, so names that this one lacks are no fault.
    return [
        Variable(name, unit_name(unit_in(result.units, name)), (labels or {}).get(name))
        for name in chosen_names(result.names, names)
    ]


def checked_levels(levels: Any) -> list[float]:
    """From the highest down."""
    given = [levels] if isinstance(levels, Real) else list(levels)
    if not given:
        raise InputError("levels needs at least one probability, such as 0.68")
    return sorted({checked_level(float(level)) for level in given}, reverse=True)


def pair_of(result: Named, x: str | None, y: str | None, labels: Labels) -> list[Variable]:
    """Two parameters; for one that is not named, the first that is free."""
    others = (name for name in result.names if name not in (x, y))
    names = [next(others, None) if name is None else name for name in (x, y)]
    shown = variables(result, [name for name in names if name is not None], labels)
    if len(shown) != 2:
        raise InputError("this plot needs two different parameters")
    return shown
