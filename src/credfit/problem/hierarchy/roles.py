"""Which parameters follow the population, which are shared, and which are each source's own."""

import copy
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.priors import Prior
from credfit.priors.adapters import FLAT, as_prior
from credfit.priors.base import Relation
from credfit.problem.hierarchy.hyperpriors import Given, hyper_names
from credfit.problem.parameters import Parameters
from credfit.problem.per_source import column
from credfit.problem.signature import by_name, check_names
from credfit.problem.survey import Survey
from credfit.units import in_unit, unit_of

_MOST_MEMBERS = 12


class Property(NamedTuple):
    """A quantity that was measured for each source; NaN where it was not."""

    values: Floats
    errors: Floats
    prior: Prior
    unit: Any


class Roles:
    """Takes out of ``priors`` what is not for the sources' own fits, and leaves ``of_sources``."""

    def __init__(
        self, population: Any, shared: Any, properties: Any, freedom: Any, priors: Any
    ) -> None:
        self._given_properties = by_name(properties, "properties")
        self.members = _names(population, "population")
        self.members += [name for name in self._given_properties if name not in self.members]
        self.shared, self.freedom = _names(shared, "shared"), freedom
        if not 0 < len(self.members) <= _MOST_MEMBERS:
            raise InputError(f"population must name from 1 to {_MOST_MEMBERS} parameters")
        if both := {*self.members} & {*self.shared}:
            raise InputError(f"{min(both)!r} cannot be both shared and in the population")
        if not (freedom is None or (isinstance(freedom, Real) and 3 <= freedom < np.inf)):
            raise InputError(f"freedom is None for a normal population, or 3 or more: {freedom!r}")
        self._priors = dict(by_name(priors, "priors"))
        if tied := [key for key, given in self._priors.items() if isinstance(given, Relation)]:
            raise InputError(f"a population fit takes no prior that ties parameters: {tied[0]!r}")
        self.names = hyper_names(self.members)
        for first, second in zip(*np.triu_indices(len(self.members), 1), strict=True):
            one, other = self.members[first], self.members[second]
            if f"corr_{other}_{one}" in self._priors:
                self._priors[f"corr_{one}_{other}"] = self._priors.pop(f"corr_{other}_{one}")
        others = {*self.names, *self._given_properties}
        self.of_sources = {k: given for k, given in self._priors.items() if k not in others}

    def settle(self, survey: Survey, parameters: Parameters) -> Survey:
        """Check the names against those of one source. Returns the survey that the chains need."""
        free, arguments = parameters.names, survey.data.arguments
        if clash := {*self.names, *self._given_properties} & {*free, *parameters.fixed}:
            raise InputError(f"{min(clash)!r} is also a parameter of the model; rename one of them")
        for role, names in ("population", self.members), ("shared", self.shared):
            if held := {*names} & {*parameters.fixed, *survey.own_priors}:
                raise InputError(
                    f"{role} names {min(held)!r}, which is fixed, or has a prior for each source"
                )
            check_names(names, [*free, *self._given_properties], role)
        if turning := {*self.members} & {free[row] for row in parameters.periodic}:
            raise InputError(
                f"{min(turning)!r} is periodic, so it cannot follow a normal population"
            )
        self.properties = {
            name: _property(name, given, self._priors.get(name, FLAT), len(survey))
            for name, given in self._given_properties.items()
        }
        self.units = dict(parameters.units)
        self.units |= {name: own.unit for name, own in self.properties.items() if own.unit}
        for name in {*self.members} & self.units.keys():
            unit = self.units[name]
            self.units |= {f"mean_{name}": unit, f"sd_{name}": getattr(unit, "function_unit", unit)}
        self.hyperpriors = {
            name: Given(name, self._priors[name], self.units.get(name))
            for name in self.names
            if name in self._priors
        }
        if (calibration := arguments.get("calibration")) is not None:
            if getattr(arguments["errors"], "covariance", None) is not None:
                raise InputError("a population fit takes a calibration or a covariance, not both")
            survey = copy.copy(survey)
            survey.priors = calibration.priors | survey.priors
            factors = [name for name in calibration.priors if name not in parameters.fixed]
            self.shared += [name for name in factors if name not in self.shared]
        self.own = [name for name in free if name not in {*self.members, *self.shared}]
        return survey


def _names(given: Any, role: str) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not (isinstance(names, Sequence | np.ndarray) and all(isinstance(n, str) for n in names)):
        raise InputError(f"{role} must be a list of parameters' names, not {given!r}")
    return list(dict.fromkeys(map(str, names)))


def _property(name: str, given: Any, prior: Any, count: int) -> Property:
    if isinstance(given, Mapping) or not (isinstance(given, tuple | list) and len(given) == 2):
        raise InputError(f"the property {name!r} must be a pair: (values, errors)")
    if not isinstance(prior := as_prior(name, prior), Prior):
        raise InputError(f"the property {name!r} cannot be fixed")
    unit = prior.unit or unit_of(given[0])
    values, errors = (
        np.array(in_unit(column(each, count, what), unit, what))
        for each, what in zip(
            given, (f"the property {name!r}", f"the error of {name!r}"), strict=True
        )
    )
    known = ~np.isnan(values)
    if known.sum() < 2 or np.isinf(values).any():
        raise InputError(f"the property {name!r} needs two or more values, and none infinite")
    if len(bad := np.flatnonzero(known & ~((errors > 0) & (errors < np.inf)))):
        raise InputError(
            f"the error of {name!r} for source {bad[0]} (counting from 0) is {errors[bad[0]]:g}: "
            "errors must be positive and finite; mark a missing value with NaN"
        )
    return Property(values, errors, prior, unit)
