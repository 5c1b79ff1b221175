"""Begin a catalogue's store, or go on from one that holds the same problem."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from credfit.engine.bulk.dealing import CHAINS, steps_for
from credfit.errors import InputError
from credfit.files.saved.survey import describe_survey
from credfit.files.saved.values import fingerprint
from credfit.files.shelves import Folder
from credfit.files.store import begin_store, open_store, tidy_store
from credfit.fitting.many.plan import plan_for, trials
from credfit.fitting.options import Options
from credfit.problem.survey import Survey
from credfit.results.many.plan import Plan
from credfit.results.origin import origin_of_survey
from credfit.results.saved.probe import probe, verify_survey
from credfit.results.saved.recalled import describe_recalled, rebuild_recalled

_PROBES = 32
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
        description |= {"notes": survey.notes}
        begin_store(folder, description | {"recalled": describe_recalled(_learned(survey))})
        return plan, folder
    plan = Plan(**stored["plan"])
    changes = [
        words
        for part, words in _PARTS.items()
        if fingerprint(described[part]) != fingerprint(stored["survey"][part])
    ]
    changes += [f"ess={plan.ess}"] * (plan.ess != options.ess)
    changes += [f"seed={plan.seed}"] * (is_seeded and plan.seed != options.seed)
    changes += ["another version of credfit"] * (plan.draws != CHAINS * steps_for(plan.ess))
    if changes or not _is_same_model(survey, rebuild_recalled(stored["recalled"])):
        raise InputError(
            f"the store {os.fspath(path)} was made with {(*changes, 'another model')[0]}; "
            "give a new folder, or delete that one to start again"
        )
    tidy_store(folder)
    return plan, folder


def _learned(survey: Survey) -> dict[str, Any]:
    """What tells this model from another, all over a few sources' priors; and what it is called."""
    probes: dict[int, Any] = {}
    for source, target in trials(survey):
        count = _PROBES if target.batched else _PROBES // 4
        points = target.draw_inside(np.random.default_rng(source), count // (4 if probes else 1))
        with suppress(Exception):  # a model that raises here has its say in that source's row
            probes[source] = probe(target.likelihood, target.parameters.values(points))
    return {"probes": probes, "origin": origin_of_survey(survey, source)}


def _is_same_model(survey: Survey, recalled: Mapping[str, Any]) -> bool:
    try:
        verify_survey(survey, recalled)
    except Exception:  # the stored one did not raise there
        return False
    return True
