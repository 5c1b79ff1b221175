"""Which parameters follow the population, which are shared, and which are each source's own."""

import copy
from collections.abc import Iterable, Mapping
from itertools import combinations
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
from credfit.problem.signature import Signature, by_name, check_names
from credfit.problem.survey import Survey
from credfit.units import conversion, in_unit, unit_of

_MOST_MEMBERS = 12
_PREFIXES = "mean_", "sd_", "corr_"
_FAR_OUTSIDE = 6.0  # errors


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
        measured = _names(self._given_properties.keys(), "properties")
        self.members = list(dict.fromkeys([*_names(population, "population"), *measured]))
        self.shared, self.freedom = _names(shared, "shared"), freedom
        if not 0 < len(self.members) <= _MOST_MEMBERS:
            raise InputError(f"population must name from 1 to {_MOST_MEMBERS} parameters")
        if both := {*self.members} & {*self.shared}:
            raise InputError(f"{min(both)!r} cannot be both shared and in the population")
        if not (freedom is None or (isinstance(freedom, Real) and 3 <= float(freedom) < np.inf)):
            raise InputError(f"freedom is None for a normal population, or 3 or more: {freedom!r}")
        self._priors = dict(by_name(priors, "priors"))
        if tied := [key for key, given in self._priors.items() if isinstance(given, Relation)]:
            raise InputError(f"a population fit takes no prior that ties parameters: {tied[0]!r}")
        self.names = hyper_names(self.members)
        if twice := [name for name in self.names if [*self.names, *self.members].count(name) > 1]:
            raise InputError(f"{twice[0]!r} would be the name of two things; rename a parameter")
        for one, other in combinations(self.members, 2):
            name, reverse = f"corr_{one}_{other}", f"corr_{other}_{one}"
            if reverse in self._priors and reverse not in self.names:
                if name in self._priors:
                    raise InputError(f"priors has both {name!r} and {reverse!r}, which are one")
                self._priors[name] = self._priors.pop(reverse)
        others = {*self.names, *self._given_properties}
        self.of_sources = {k: given for k, given in self._priors.items() if k not in others}

    def check_hyperpriors(self, survey: Survey) -> None:
        """Or a mistake in one's name would be held against the model's parameters alone."""
        alike = [name for name in map(str, self.of_sources) if name.startswith(_PREFIXES)]
        model = Signature(survey.model, alike, 1)
        settings = getattr(survey.data.arguments["errors"], "settings", {}).values()
        for name in alike:
            if name not in {*model.known, *model.names, *filter(np.isscalar, settings)}:
                raise InputError(
                    f"priors names {name!r}, but this population has only {', '.join(self.names)}"
                )

    def settle(self, survey: Survey, parameters: Parameters) -> Survey:
        """Check the names against those of one source. Returns the survey that the chains need."""
        free, calibration = parameters.names, survey.data.arguments.get("calibration")
        if calibration is not None:
            survey = copy.copy(survey)
            survey.priors = calibration.priors | survey.priors
            factors = [name for name in calibration.priors if name not in parameters.fixed]
            if both := {*factors} & {*self.members}:
                raise InputError(f"{min(both)!r} is one factor for the whole sample: it is shared")
            free += tuple(name for name in factors if name not in free)
            self.shared += [name for name in factors if name not in self.shared]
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
        self._settle_hyperpriors()
        self.own = [name for name in free if name not in {*self.members, *self.shared}]
        return survey

    def _settle_hyperpriors(self) -> None:
        self.hyperpriors: dict[str, Given] = {}
        self.fixed: dict[str, float] = {}
        for name in filter(self._priors.__contains__, self.names):
            given, unit = self._priors[name], self.units.get(name)
            if isinstance(prior := as_prior(name, given), Prior):
                self.hyperpriors[name] = Given(name, prior, unit)
            elif name.startswith("sd_") and prior <= 0:
                raise InputError(f"{name!r} must be above zero; with no spread, it is shared")
            else:
                self.fixed[name] = prior * conversion(
                    unit_of(given), unit, f"the value of {name!r}"
                )
        self.reported = (*(name for name in self.names if name not in self.fixed), *self.shared)
        if not self.reported:
            raise InputError(
                "every hyperparameter is fixed, which leaves the sources independent: give "
                "fit_many that population as their prior"
            )


def _names(given: Any, role: str) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if given is None:
        return []
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise InputError(f"{role} takes names, which are text, not {wrong[0]!r}")
    # A set's order would differ from run to run, and the draws with it.
    return (
        sorted(names) if isinstance(given, set | frozenset) else [*dict.fromkeys(map(str, names))]
    )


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
    beyond = np.abs(values - values.clip(*prior.support)) > _FAR_OUTSIDE * errors
    if len(bad := np.flatnonzero(beyond)):
        raise InputError(
            f"{name!r} is {values[bad[0]]:g} for source {bad[0]} (counting from 0), far outside "
            "the range of its prior; mark a missing value with NaN"
        )
    return Property(values, errors, prior, unit)
