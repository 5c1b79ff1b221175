"""The ``priors`` and ``start`` that a user gives, brought to ``Parameters``."""

import math
from collections.abc import Mapping
from typing import Any

from credfit.errors import InputError
from credfit.priors import Uniform
from credfit.priors.adapters import FLAT
from credfit.priors.base import Relation
from credfit.problem.parameters import Given, Parameters
from credfit.problem.signature import by_name
from credfit.units import unit_of


class GivenPriors:
    """``single`` has a prior for each name that was given one, alone or with others."""

    def __init__(self, priors: Any) -> None:
        self.entries = dict(by_name(priors, "priors"))
        self._relations = {k: v for k, v in self.entries.items() if isinstance(v, Relation)}
        self.single: dict[str, Any] = {}
        for key, given in self.entries.items():
            if isinstance(given, Relation):
                from credfit.problem.relations import marginals

                named = marginals(key, given)
            elif isinstance(key, tuple):
                raise InputError(
                    f"the prior of {key!r} must be a JointNormal, Ordered or Constraint"
                )
            else:
                named = {key: given}
            if twice := named.keys() & self.single.keys():
                raise InputError(f"{min(twice)!r} has two priors")
            self.single |= named

    def parameters(
        self, wanted: Mapping[str, Any], start: Mapping[str, Any], *, logarithms: bool
    ) -> Parameters:
        """The ``wanted`` parameters. One without a prior takes the unit of its start."""
        priors = dict(wanted)
        for name, value in start.items():
            if priors.get(name) is FLAT and (unit := unit_of(value)) is not None:
                priors[name] = Uniform(-math.inf * unit, math.inf * unit)
        parameters = Parameters(priors, logarithms=logarithms)
        parameters.given = Given(self.entries, dict(start), logarithms)
        if self._relations:
            from credfit.problem.relations import relate

            relate(parameters, self._relations)
        return parameters
