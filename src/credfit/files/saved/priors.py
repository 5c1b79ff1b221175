"""Priors as plain values, and as text."""

from collections.abc import Callable, Mapping
from typing import Any

from credfit import priors
from credfit.files.saved.unsaved import UnsavedFunction, UnsavedPrior, arguments_of, load_with
from credfit.priors.adapters import FLAT, InValues, SciPyPrior, as_prior
from credfit.units import unit_of, with_unit

# For each class: its arguments, and how many of them are in the prior's unit.
_SIMPLE: dict[type, tuple[tuple[str, ...], int]] = {
    priors.Uniform: (("low", "high"), 2),
    priors.LogUniform: (("low", "high"), 2),
    priors.Periodic: (("low", "high"), 2),
    priors.Normal: (("mean", "sd"), 2),
    priors.LogNormal: (("median", "sd_of_log"), 1),
    priors.Tabulated: (("values", "density"), 1),
}


def describe_priors(given: Mapping[Any, Any]) -> dict[Any, Any]:
    """A ``priors`` argument. Equal priors get equal descriptions, however they were written."""
    return {key: describe_prior(prior) for key, prior in given.items()}


def rebuild_priors(described: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: rebuild_prior(prior) for key, prior in described.items()}


def describe_prior(given: Any) -> Any:
    if given is None:
        return None
    if given is FLAT:
        return {"kind": "flat"}
    if isinstance(given, priors.Vector):
        first, size = given.elements[0], len(given.elements)
        if all(element is first for element in given.elements):
            return {"kind": "Vector", "prior": describe_prior(first), "size": size}
        return {"kind": "Vector", "prior": [describe_prior(each) for each in given.elements]}
    if isinstance(given, priors.JointNormal):
        numbers = {"mean": given.mean, "covariance": given.covariance}
        return {"kind": "JointNormal", **numbers, "units": [m.unit for m in given.marginals()]}
    if isinstance(given, priors.Ordered):
        return {"kind": "Ordered", "prior": describe_prior(given.prior)}
    if isinstance(given, priors.Constraint):
        return {"kind": "Constraint", "arguments": arguments_of(given.condition)}
    prior = as_prior("it", given)
    if not isinstance(prior, priors.Prior):
        return {"kind": "fixed", "value": prior, "unit": unit_of(given)}
    if described := _describe_single(prior):
        return described
    traits = "support", "width", "logarithmic", "periodic", "unit"
    return {"kind": "unsaved", "name": prior_text(prior), **{t: getattr(prior, t) for t in traits}}


def _describe_single(prior: Any) -> dict[str, Any] | None:
    if kind := _simple_kind(prior):
        numbers = {name: getattr(prior, name) * 1.0 for name in _SIMPLE[kind][0]}
        return {"kind": kind.__name__, **numbers, "unit": prior.unit}
    if type(prior) is priors.Truncated and (whole := _describe_single(prior._whole)):
        return {"kind": "Truncated", "prior": whole, "support": prior.support, "unit": prior.unit}
    if type(prior) is SciPyPrior:
        from credfit.files.saved.distributions import describe_distribution

        if described := describe_distribution(prior._distribution):
            return {"kind": "scipy", "distribution": described}
    return None


def _simple_kind(prior: Any) -> type | None:
    """A user's subclass may behave in any way, so it is not of its parent's kind."""
    is_ours = type(prior).__module__.startswith("credfit.")
    return next((kind for kind in type(prior).__mro__ if is_ours and kind in _SIMPLE), None)


def rebuild_prior(described: Any) -> Any:
    if described is None:
        return None
    if isinstance(described, list):
        return [rebuild_prior(each) for each in described]
    fields = dict(described)
    kind = fields.pop("kind")
    if "prior" in fields:
        fields["prior"] = rebuild_prior(fields["prior"])
    for simple, (names, with_units) in _SIMPLE.items():
        if simple.__name__ == kind:
            numbers = [fields[name] for name in names]
            numbers[:with_units] = [with_unit(n, fields["unit"]) for n in numbers[:with_units]]
            return simple(*numbers)
    return _BUILDERS[kind](**fields)


def _scipy(distribution: Any) -> Any:
    from credfit.files.saved.distributions import rebuild_distribution

    return SciPyPrior(rebuild_distribution(distribution))


_BUILDERS: dict[str, Callable[..., Any]] = {
    "flat": lambda: FLAT,
    "fixed": lambda value, unit: with_unit(value, unit),
    "Vector": priors.Vector,
    "Ordered": priors.Ordered,
    "Truncated": lambda prior, support, unit: priors.Truncated(
        prior, *(with_unit(end, unit) for end in support)
    ),
    "JointNormal": lambda mean, units, covariance: priors.JointNormal(
        list(map(with_unit, mean, units)), covariance
    ),
    "Constraint": lambda arguments: priors.Constraint(
        UnsavedFunction("a Constraint's condition", load_with("priors"), arguments)
    ),
    "scipy": _scipy,
    "unsaved": UnsavedPrior,
}


def prior_text(prior: Any) -> str:
    """One parameter's ``Prior``, for people to read; without its unit."""
    if isinstance(prior, InValues):
        return prior_text(prior._prior)
    if isinstance(prior, priors.Truncated):
        return f"Truncated({prior_text(prior._whole)}, {prior.support[0]:g}, {prior.support[1]:g})"
    if isinstance(prior, SciPyPrior):
        from credfit.files.saved.distributions import distribution_text

        return distribution_text(prior._distribution)
    if isinstance(prior, priors.Tabulated | UnsavedPrior):
        return repr(prior)
    if not (kind := _simple_kind(prior)):
        return type(prior).__name__
    numbers = (f"{getattr(prior, name):.12g}" for name in _SIMPLE[kind][0])
    return f"{kind.__name__}({', '.join(numbers)})"
