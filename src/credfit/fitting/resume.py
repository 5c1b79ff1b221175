"""Begin a catalogue's store, or go on from one that holds the same problem."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.files.blocks import Folder
from credfit.files.saved.survey import describe_survey
from credfit.files.saved.values import fingerprint
from credfit.files.store import begin_store, open_store, tidy_store
from credfit.fitting.options import Options
from credfit.fitting.plan import plan_for, trial
from credfit.problem.function import agree
from credfit.problem.survey import Survey
from credfit.results.plan import Plan

_PROBES = 32
_MOST_PREDICTIONS = 4096  # for each probe
_PARTS = {
    "arguments": "another model",
    "data": "other data",
    "own_x": "other data",
    "priors": "other priors",
    "own_priors": "other priors",
    "constants": "other constants",
}


def resume(
    path: str | os.PathLike[str], survey: Survey, ids: Any, options: Options, is_seeded: bool
) -> tuple[Plan, Folder]:
    """Without a seed of its own, a run takes that of the store."""
    folder, stored = open_store(path)
    described = describe_survey(survey)
    if stored is None:
        plan = plan_for(survey, options)
        description = {"survey": described, "plan": plan._asdict(), "ids": ids}
        begin_store(folder, description | {"predictions": predictions_of(survey)})
        return plan, folder
    plan = Plan(**stored["plan"])
    changes = [
        words
        for part, words in _PARTS.items()
        if fingerprint(described[part]) != fingerprint(stored["survey"][part])
    ]
    changes += [f"ess={plan.ess}"] * (plan.ess != options.ess)
    changes += [f"seed={plan.seed}"] * (is_seeded and plan.seed != options.seed)
    if changes or not gives_predictions(survey, stored["predictions"]):
        raise InputError(
            f"the store {os.fspath(path)} was made with {(*changes, 'another model')[0]}; "
            "give a new folder, or delete that one to start again"
        )
    tidy_store(folder)
    return plan, folder


def predictions_of(survey: Survey) -> dict[str, Any]:
    """What tells one model from another: its curves for one source, all over the prior."""
    source, target = trial(survey)
    count = _PROBES if target.batched else _PROBES // 4
    values = target.parameters.values(target.draw_inside(np.random.default_rng(0), count))
    return {"source": source, "values": values, "curves": _curves(survey, source, values)}


def gives_predictions(survey: Survey, stored: Mapping[str, Any]) -> bool:
    curves = _curves(survey, stored["source"], stored["values"])
    return curves.shape == stored["curves"].shape and agree(curves, stored["curves"], 1e-7)


@np.errstate(all="ignore")
def _curves(survey: Survey, source: int, values: Floats) -> Floats:
    likelihood = survey.likelihood_of(source)
    likelihood.bind(values)
    curves = likelihood.functions[0].loop(values)
    return curves[:, :: 1 + curves.shape[1] // _MOST_PREDICTIONS]
