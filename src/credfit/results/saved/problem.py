"""A result's likelihood and priors, described so that they can be stated again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.files.saved.archive import Archive
from credfit.files.saved.datasets import describe_dataset
from credfit.files.saved.priors import describe_priors
from credfit.files.saved.unsaved import arguments_of, unsaved_in
from credfit.priors.adapters import FLAT
from credfit.problem.dataset import Dataset
from credfit.problem.densities import NamedFunction, OwnLikelihood, VectorFunction
from credfit.problem.given_priors import GivenPriors
from credfit.problem.likelihood import Likelihood
from credfit.problem.measurements import Measurements
from credfit.problem.parameters import Parameters
from credfit.problem.part import Part
from credfit.problem.signature import Signature, suffixed
from credfit.problem.statement import state
from credfit.results.origin import users_function
from credfit.results.saved.code import Code

# From the parts, their priors and the start, to a likelihood.
Statement = Callable[[Sequence[Part], dict[str, Any], Mapping[str, Any]], Measurements]


def describe_problem(likelihood: Likelihood, archive: Archive) -> dict[str, Any]:
    parameters = likelihood.parameters
    described: dict[str, Any] = {
        "parameters": list(parameters.names),
        "priors": describe_priors(parameters.given.priors),
        "start": parameters.given.start,
        "logarithms": parameters.given.logarithms,
        "box": [parameters.low, parameters.high],
    }
    if isinstance(likelihood, Measurements):
        return described | {"parts": [_part(term, archive) for term in likelihood.terms.values()]}
    if isinstance(function := likelihood.functions[0], VectorFunction):
        return described | {"args": function._args}
    return described | {"arguments": arguments_of(users_function(likelihood))}


def _part(term: Any, archive: Archive) -> dict[str, Any]:
    part, data = term.part, describe_dataset(term.dataset)
    place_data(archive, data, part.label)
    return {
        "label": part.label,
        "suffix": part.suffix,
        "own": list(part.own),
        "arguments": arguments_of(part.model, leading=1),
        "data": data,
        "notes": term.dataset.notes,
        "labels": term.dataset.labels,
        "left_out": term.dataset.layout.left_out,
        "tuning": term.tuning,
    }


def place_data(
    archive: Archive, data: Mapping[str, Any], label: str = "", leading: Sequence[str] = ()
) -> None:
    """Put y where ArviZ looks for it, and beside it the other arrays of a value per point."""
    name, shape = suffixed("y", label), np.shape(data["y"])
    dims = [*leading, *(f"{name}_dim_{axis}" for axis in range(len(shape) - len(leading)))]
    for group in ("observed_data", "constant_data"):
        for dim in dims:
            archive.name(group, dim)  # so that no variable takes it
    archive.place("observed_data", name, dims, data["y"])
    for name, array in (dict(data) | data.get("noise", {}).get("settings", {})).items():
        is_numbers = isinstance(array, np.ndarray) and array.dtype.kind in "fi"
        if name != "y" and is_numbers and array.shape == shape[-array.ndim :]:
            own = dims[len(dims) - array.ndim :]
            archive.place("constant_data", suffixed(name, label), own, array)


def restate(saved: Mapping[str, Any], code: Code, statement: Statement | None = None) -> Likelihood:
    """Nothing is called yet, so stand-ins serve for whatever ``code`` lacks."""
    priors, start = code.all_priors(saved["priors"]), saved["start"]
    likelihood: Likelihood
    if "parts" not in saved:
        likelihood = _own_likelihood(saved, code, GivenPriors(priors))
    elif statement is not None:
        likelihood = statement(_parts(saved["parts"], code), priors, start)
    else:
        parts = _parts(saved["parts"], code)
        likelihood = state(parts, GivenPriors(priors), start, logarithms=saved["logarithms"])[0]
    parameters = likelihood.parameters
    if list(parameters.names) != saved["parameters"]:
        raise InputError(
            f"its parameters are {', '.join(parameters.names)}, and those of the saved fit "
            f"are {', '.join(saved['parameters'])}"
        )
    # A run may move the seam of a periodic range, and put a floor under a scatter.
    parameters.low[:], parameters.high[:] = saved["box"]
    if isinstance(likelihood, Measurements):
        for term, part in zip(likelihood.terms.values(), saved["parts"], strict=True):
            term.tuning = part["tuning"]
    return likelihood


def _parts(saved: Sequence[Mapping[str, Any]], code: Code) -> list[Part]:
    labels, suffixes = ([part[key] for part in saved] for key in ("label", "suffix"))
    parts = []
    for part in saved:
        model = code.function(part["arguments"], part["suffix"], suffixes)
        dataset = Dataset(**code.data(part["data"], part["label"], labels))
        dataset.notes, dataset.labels = part["notes"], part["labels"]
        # It includes a file's rows without an x, which the data do not hold.
        dataset.layout.left_out = part.get("left_out", dataset.layout.left_out)
        parts.append(Part(part["label"], model, dataset, part["own"], part["suffix"]))
    return parts


def _own_likelihood(saved: Mapping[str, Any], code: Code, given: GivenPriors) -> Likelihood:
    function = code.function(saved.get("arguments", {}))
    if "args" in saved:
        args = () if code.model is not None and unsaved_in(saved["args"]) else saved["args"]
        parameters = Parameters(dict.fromkeys(saved["parameters"], FLAT))
        return OwnLikelihood(VectorFunction(function, args, parameters))
    signature = Signature(function, given.single)
    wanted = {name: given.single.get(name, FLAT) for name in signature.names}
    parameters = given.parameters(wanted, saved["start"], logarithms=saved["logarithms"])
    role = "log likelihood"
    return OwnLikelihood(NamedFunction(signature, parameters, role, units=parameters.units))
