"""A Population in a file: two catalogues, and the posterior of the hyperparameters."""

from collections.abc import Callable, Mapping
from typing import Any

from credfit.engine.bulk.dealing import CHAINS
from credfit.files.saved.archive import Archive
from credfit.files.saved.priors import describe_priors, rebuild_priors
from credfit.files.saved.survey import describe_survey
from credfit.results.draws import Draws
from credfit.results.population import Population
from credfit.results.saved import catalogue, posterior
from credfit.results.saved.code import Code, Verbs
from credfit.results.saved.recalled import describe_recalled, rebuild_recalled


def steps(pop: Population) -> dict[str, Callable[[], Any]]:
    return catalogue.steps(pop.independent)


def describe(pop: Population, archive: Archive) -> dict[str, Any]:
    described, hyper, alone = catalogue.describe(pop, archive), pop.hyper, pop.independent
    # The hyperparameters that go with each draw of the sources make it the joint posterior.
    for name, draws in zip(hyper.names, hyper.draws[pop._kept].T, strict=True):
        archive.place(
            "posterior", name, ["chain", "draw"], draws.reshape(CHAINS, -1), hyper._unit(name)
        )
    for name, (values, errors) in pop._properties.items():
        archive.place("observed_data", name, ["source"], values)
        archive.place("constant_data", f"{name}_errors", ["source"], errors)
    independent = catalogue.describe_columns(alone, archive, "independent", "independent_summary")
    independent |= {"survey": describe_survey(alone._survey), "ids": alone._ids}
    return described | {
        "hyper": posterior.describe(hyper, archive, "hyper"),
        "unbounded": {"names": pop.unbounded.names, "draws": pop.unbounded.draws},
        "independent": independent
        | {"recalled": describe_recalled(alone._recalled | {"origin": alone._origin})},
        "freedom": pop.freedom,
        "kept": pop._kept,
        "roles": pop._roles,
        "properties": pop._properties,
        "hyperpriors": describe_priors(pop._hyperpriors),
    }


def rebuild(
    saved: Mapping[str, Any], code: Code, recalled: dict[str, Any], verbs: Verbs
) -> Population:
    alone, names = saved["independent"], saved["unbounded"]["names"]
    # The priors that fit_population took serve as they are, but only the sources' are used again.
    if isinstance(code.priors, Mapping):
        code = code._replace(
            priors={k: v for k, v in code.priors.items() if k not in saved["hyperpriors"]}
        )
    # The model is tested on the independent fits.
    independent = catalogue.rebuild(alone, code, rebuild_recalled(alone["recalled"]), verbs)
    return Population(
        **catalogue.shared_fields(saved, code, recalled | {"probes": {}}, verbs),
        **catalogue.rebuild_columns(saved),
        hyper=posterior.rebuild(saved["hyper"], Code(), {}, verbs),
        unbounded=Draws(names, saved["unbounded"]["draws"], {n: i for i, n in enumerate(names)}),
        independent=independent,
        freedom=saved["freedom"],
        _kept=saved["kept"],
        _roles=saved["roles"],
        _properties=saved["properties"],
        _hyperpriors=rebuild_priors(saved["hyperpriors"]),
    )
