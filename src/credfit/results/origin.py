"""What a result was made from, as text for people to read."""

import inspect
import platform
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from textwrap import dedent
from typing import TYPE_CHECKING, Any, NamedTuple

from credfit.files.saved.priors import prior_text
from credfit.files.saved.unsaved import name_of
from credfit.priors import Prior
from credfit.priors.adapters import as_prior
from credfit.priors.base import Relation
from credfit.problem.likelihood import Likelihood
from credfit.problem.measurements import Measurements
from credfit.problem.parameters import Parameters
from credfit.problem.survey import Survey
from credfit.units import unit_in, unit_of

if TYPE_CHECKING:
    from credfit.results.population import Population


class Origin(NamedTuple):
    """``models`` and ``noise`` are by the data set's label, and ``priors`` by parameter."""

    models: Mapping[str, str]
    noise: Mapping[str, str]
    priors: Mapping[str, str]
    versions: Mapping[str, str]


def origin_of(likelihood: Likelihood) -> Origin:
    if isinstance(likelihood, Measurements):
        terms = likelihood.terms.items()
        models = {label: function_text(term.part.model) for label, term in terms}
        noise = {label: repr(term.dataset.noise) for label, term in terms}
    else:
        models, noise = {"": function_text(users_function(likelihood))}, {}
    return Origin(models, noise, priors_text(likelihood.parameters), versions())


def origin_of_survey(survey: Survey, source: int) -> Origin:
    """``source`` is any whose problem can be stated."""
    likelihood = survey.likelihood_of(source)
    origin = origin_of(likelihood)
    own = dict.fromkeys(survey.own_priors, "a prior for each source")
    own |= dict.fromkeys(survey.constants, "a constant for each source")
    noise = {"": type(likelihood.terms[""].dataset.noise).__name__}
    return origin._replace(priors={**origin.priors, **own}, noise=noise)


def origin_of_population(pop: "Population") -> Origin:
    origin = pop.independent._origin
    texts = dict(origin.priors)
    for name, given in pop._hyperpriors.items():
        texts[name] = _text(as_prior(name, given), unit_of(given))
    for name in pop._roles["population"]:
        own = "measured" if name in pop._properties else f"in the range of {texts[name]}"
        texts[name] = f"from the population, {own}"
    for name in pop._roles["shared"]:
        texts[name] = ", ".join(filter(None, [texts.get(name), "shared by all sources"]))
    return origin._replace(priors=texts)


def users_function(likelihood: Likelihood) -> Callable[..., Any]:
    """The log likelihood or log density that was sampled."""
    (function,) = likelihood.functions
    return getattr(function, "_signature", function)._function  # type: ignore[union-attr]


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("credfit", "numpy", "scipy")}
    return libraries | {"python": platform.python_version()}


def function_text(function: Any) -> str:
    """The source of a ``def``; a lambda's would bring along whatever else is on its line."""
    if inspect.isfunction(function) and function.__name__ != "<lambda>":
        with suppress(OSError, SyntaxError):
            return dedent(inspect.getsource(function)).strip()
    has_own_text = any("__str__" in vars(kind) for kind in type(function).__mro__[:-1])
    return str(function) if has_own_text else name_of(function)


def priors_text(parameters: Parameters) -> dict[str, str]:
    priors = dict(zip(parameters.names, parameters.priors, strict=True)) | parameters.fixed
    texts = {name: _text(prior, unit_in(parameters.units, name)) for name, prior in priors.items()}
    for key, given in parameters.given.priors.items():
        if isinstance(given, Relation):
            label = ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)
            texts[label] = type(given).__name__
    return texts


def _text(prior: Prior | float, unit: Any) -> str:
    text = prior_text(prior) if isinstance(prior, Prior) else f"fixed at {prior:.12g}"
    return text if unit is None else f"{text} {unit}".strip()
