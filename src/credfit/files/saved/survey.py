"""A catalogue's data, priors and constants as plain values."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from credfit import priors
from credfit.files.saved.datasets import describe_arguments
from credfit.files.saved.priors import describe_prior, describe_priors, rebuild_prior
from credfit.files.saved.unsaved import arguments_of
from credfit.problem.own_priors import OwnPriors
from credfit.problem.per_source import PerSource, SourceData
from credfit.problem.survey import Survey

_MADE_FROM_COLUMNS = "Uniform", "LogUniform", "Periodic", "Normal", "LogNormal"


def describe_survey(survey: Survey) -> dict[str, Any]:
    data, own = survey.data, survey.own_priors.items()
    return {
        "arguments": arguments_of(survey.model, leading=1),
        "data": describe_arguments(data.arguments | {"y": data.y}),
        "own_x": data.own_x,
        "priors": describe_priors(survey.priors),
        "own_priors": {name: _describe_own(each, len(survey)) for name, each in own},
        "constants": survey.constants,
    }


def rebuild_survey(
    described: Mapping[str, Any],
    model: Callable[..., Any],
    arguments: Mapping[str, Any],
    shared: Mapping[Any, Any],
) -> Survey:
    """``arguments`` and the ``shared`` priors are those described, with any code given again."""
    x = PerSource(arguments["x"]) if described["own_x"] else arguments["x"]
    own = {name: _rebuild_own(**each) for name, each in described["own_priors"].items()}
    return Survey(
        model, SourceData({**arguments, "x": x}), {**own, **shared}, described["constants"]
    )


def _describe_own(own: OwnPriors, count: int) -> dict[str, Any]:
    for name in _MADE_FROM_COLUMNS:
        if own.kind is getattr(priors, name):
            return {"kind": name, "columns": own.columns}
    entries = own.columns[0]
    if own.kind is None and isinstance(entries, np.ndarray) and entries.dtype != object:
        return {"kind": "numbers", "columns": own.columns}
    faulty = dict(own.faults())
    each = [describe_prior(None if source in faulty else own[source]) for source in range(count)]
    return {"kind": "each", "columns": each}


def _rebuild_own(kind: str, columns: list[Any]) -> PerSource:
    if kind in _MADE_FROM_COLUMNS:
        return PerSource(getattr(priors, kind), *columns)
    return PerSource(columns[0] if kind == "numbers" else rebuild_prior(columns))
