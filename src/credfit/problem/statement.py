"""From models, data sets and priors by name to one likelihood."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from credfit.errors import InputError
from credfit.noise import Gaussian
from credfit.noise.gaussian import SCATTER
from credfit.priors import Vector
from credfit.priors.adapters import FLAT
from credfit.problem.given_priors import GivenPriors
from credfit.problem.measurements import Measurements
from credfit.problem.parameters import Parameters
from credfit.problem.part import Part
from credfit.problem.signature import Signature, check_names, suffixed
from credfit.problem.terms.base import Term
from credfit.problem.terms.independent import Independent
from credfit.problem.terms.least_squares import LeastSquares


def state(
    parts: Sequence[Part], priors: GivenPriors, start: Mapping[str, Any], *, logarithms: bool
) -> tuple[Measurements, dict[str, Any]]:
    """The likelihood, and ``start`` under the parameters' full names.

    The models' parameters come first, then those of the noise.
    """
    named = [_Names(part, priors.single) for part in parts]
    _refuse_clashes(named)
    known = [name for each in named for name in (*each.signature.known, *each.aliases)]
    known += [alias for each in named for alias in each.aliases.values()]
    check_names(priors.single, list(dict.fromkeys(known)), "priors")
    if any(isinstance(prior, Vector) for prior in priors.single.values()):
        raise InputError("a model's parameters are single numbers; Vector is for cf.sample")
    wanted: dict[str, Any] = {}
    for each in named:
        wanted |= {each.aliases[name]: each.prior(name, FLAT) for name in each.signature.names}
    for each in named:
        for name, default in each.nuisances.items():
            wanted.setdefault(each.aliases[name], each.prior(name, default))
    copies = {a: start[n] for each in named for n, a in each.aliases.items() if n in start}
    shared = {name for each in named for name in each.aliases}
    start = copies | {name: value for name, value in start.items() if name not in shared}
    for name, prior in wanted.items():
        if prior is None:
            raise InputError(f"{name!r} is a setting of the noise, and needs a prior range")
    parameters = priors.parameters(wanted, start, logarithms=logarithms)
    for each in named:
        each.check_proper(parameters)
    if len(parts) > 1:
        _refuse_mixed_units(named, parameters)
    terms = [each.kind(each.part, each.signature, parameters) for each in named]
    return Measurements(terms, parameters), start


class _Names:
    """The parameters of one part, and the names by which the whole problem knows them."""

    def __init__(self, part: Part, given: Mapping[str, Any]) -> None:
        self.part, self._given = part, given
        dataset, noise = part.dataset, part.dataset.noise
        self.nuisances: dict[str, Any] = {}
        for setting, name in dataset.fitted.items():
            settings = {**noise.settings, **dataset.points.settings}
            self.nuisances.setdefault(name, noise.default_prior(setting, settings))
        if dataset.x_errors is not None:
            self.nuisances |= dataset.x_errors.priors
        factors = {} if dataset.calibration is None else dataset.calibration.priors
        names_a_factor = any({n, suffixed(n, part.label)} & given.keys() for n in factors)
        self.kind = self._kind(names_a_factor)
        if names_a_factor or issubclass(self.kind, Independent):
            self.nuisances |= factors
        with_prior = [*given, *(n for n in part.own if suffixed(n, part.suffix) in given)]
        self.signature = Signature(
            part.model, [n for n in with_prior if n not in self.nuisances], 1
        )
        self.aliases = {
            name: suffixed(name, part.suffix) if name in part.own else name
            for name in (*self.signature.names, *self.nuisances)
        }
        self.aliases |= {n: suffixed(n, part.label) for n in factors if n in self.nuisances}
        self.signature.aliases = self.aliases

    def prior(self, name: str, default: Any) -> Any:
        return self._given.get(self.aliases[name], self._given.get(name, default))

    def check_proper(self, parameters: Parameters) -> None:
        """Only a width that is the whole of the noise is always confined by the data."""
        for name in self.part.dataset.fitted.values():
            alias = self.aliases[name]
            is_free = alias in parameters.slots and self.nuisances[name] is None
            if is_free and math.isinf(parameters.width[parameters.rows_of(alias)[0]]):
                raise InputError(
                    f"{alias!r} is a setting of the noise that the data may not confine, so it "
                    "needs a proper prior, such as a finite range"
                )

    def _kind(self, names_a_factor: bool) -> type[Term]:
        dataset = self.part.dataset
        if dataset.x_errors is not None:
            from credfit.problem.terms.uncertain_x import UncertainX

            return UncertainX
        if type(dataset.noise) is not Gaussian or dataset.points.has_limits:
            return Independent
        if dataset.whitening is None and (dataset.calibration is None or names_a_factor):
            is_plain = dataset.calibration is None and SCATTER not in dataset.noise.settings
            return LeastSquares if is_plain else Independent
        from credfit.problem.terms.correlated import Correlated

        return Correlated


def _refuse_clashes(named: Sequence[_Names]) -> None:
    of_models = {name for each in named for name in each.signature.known}
    origins: dict[str, str] = {}
    for each in named:
        if clash := of_models & each.nuisances.keys():
            unknown = each.part.dataset.noise.settings == {"sd": SCATTER} and SCATTER in clash
            role = (
                "deviation that is fitted when there are no errors; rename it, or give errors"
                if unknown
                else "noise's parameter; rename one of them"
            )
            raise InputError(
                f"the model has a parameter named {min(clash)!r}, which is also the name of "
                f"the {role}"
            )
        for name, alias in each.aliases.items():
            if origins.setdefault(alias, name) != name:
                raise InputError(
                    f"{alias!r} would be the name of two parameters; change a data set's label"
                )


def _refuse_mixed_units(named: Sequence[_Names], parameters: Parameters) -> None:
    """Plain numbers in a model are in the data's units, so these cannot differ."""
    seen: dict[int, Any] = {}
    for each in named:
        dataset = each.part.dataset
        aliases = [each.aliases[name] for name in each.signature.names]
        if not any(alias in parameters.units for alias in aliases):
            units = dataset.unit, dataset.x_units
            if seen.setdefault(id(each.part.model), units) != units:
                raise InputError(
                    "two data sets of one model are in different units, so its parameters need "
                    "priors with units"
                )
