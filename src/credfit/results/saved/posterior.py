"""A Posterior in a file."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from credfit.arrays import evenly
from credfit.files.saved.archive import Archive
from credfit.files.saved.unsaved import arguments_of, unsaved_derivation
from credfit.problem.given_priors import GivenPriors
from credfit.results.derived import Derivations
from credfit.results.hyper import Hyperposterior, hierarchy
from credfit.results.population import refuse_update
from credfit.results.posterior import Posterior
from credfit.results.saved.code import Code, Verbs
from credfit.results.saved.probe import PROBES, prepare, probe, verify
from credfit.results.saved.problem import describe_problem, restate
from credfit.results.views import fill
from credfit.units import with_unit

# The fields that are plain values already, under their names in the file.
_FIELDS = {
    field.lstrip("_"): field
    for field in (
        *("names", "units", "problems", "notes", "log_evidence", "log_evidence_error"),
        *("evaluations", "points", "seed", "acceptance"),
        *("_slots", "_circles", "_limits", "_best", "_mode_of_draw", "_summits"),
    )
}


def steps(post: Posterior) -> dict[str, Callable[[], Any]]:
    def probed() -> dict[str, Any]:
        values = post._fitted_values()
        return probe(post._likelihood, values[:, evenly(values.shape[1], PROBES)])

    if isinstance(post, Hyperposterior):  # it has no model of the user's
        return {}
    return {
        "the test of its model": lambda: post._recall("probe", probed),
        "its check of the fit": lambda: post.fit_check,
        "some plots": lambda: fill(post),
    }


def describe(post: Posterior, archive: Archive, group: str = "posterior") -> dict[str, Any]:
    chains, burn_in = post.chains, post.burn_in
    # Across its seam, ArviZ would take a periodic parameter for two modes.
    _place(post, archive, group, post.unwrapped.reshape(chains.shape))
    if burn_in is not None and burn_in.size:
        _place(post, archive, "warmup_posterior", burn_in)
    if post.log_evidence is not None:
        archive.attributes["log_evidence"] = post.log_evidence
    return {key: getattr(post, field) for key, field in _FIELDS.items()} | {
        "chains": _by_name(post, chains),
        "burn_in": None if burn_in is None else _by_name(post, burn_in),
        "derived": {name: arguments_of(function) for name, function in post._derivations.items()},
        "is_hyper": isinstance(post, Hyperposterior),
        "is_shrunk": post._refit is refuse_update,
        "problem": describe_problem(post._likelihood, archive),
    }


def _by_name(post: Posterior, chains: Any) -> dict[str, Any]:
    """The burn-in has no derived columns."""
    firsts = {name: getattr(slot, "start", slot) for name, slot in post._slots.items()}
    names = sorted((name for name in firsts if firsts[name] < chains.shape[2]), key=firsts.get)  # type: ignore[arg-type]
    return {name: chains[..., post._slots[name]] for name in names}


def _place(post: Posterior, archive: Archive, group: str, chains: Any) -> None:
    for axis, name in enumerate(("chain", "draw")):
        archive.place(group, name, [name], np.arange(chains.shape[axis]))
    for name, draws in _by_name(post, chains).items():
        dims = ["chain", "draw"]
        if draws.ndim > 2:
            dims.append(archive.name(group, f"{name}_dim_0"))
            archive.place(group, dims[2], dims[2:], np.arange(draws.shape[2]))
        archive.place(group, name, dims, with_unit(draws, post.units.get(name)))


def rebuild(
    saved: Mapping[str, Any], code: Code, recalled: dict[str, Any], verbs: Verbs
) -> Posterior:
    chains = np.dstack(list(saved["chains"].values()))
    derived = {name: unsaved_derivation(name, own) for name, own in saved["derived"].items()}
    code = Code(hierarchy) if saved["is_hyper"] else code
    likelihood = restate(saved["problem"], code)
    given = likelihood.parameters.given
    update = partial(verbs.update, GivenPriors(given.priors), given.start)
    post = (Hyperposterior if saved["is_hyper"] else Posterior)(
        **{field: saved[key] for key, field in _FIELDS.items()},
        draws=chains.reshape(-1, chains.shape[2]),
        burn_in=saved["burn_in"] and np.dstack(list(saved["burn_in"].values())),
        _chain_count=len(chains),
        _likelihood=likelihood,
        _refit=refuse_update if saved["is_shrunk"] else update,
        _derivations=Derivations(derived),
        _recalled=recalled,
        _has_model=code.model is not None,
    )
    if post._has_model and not saved["is_hyper"]:
        verify(post._likelihood, recalled.get("probe", {}))
        prepare(post._likelihood, post._fitted_values(), recalled["probe"]["batched"], post.seed)
    return post
