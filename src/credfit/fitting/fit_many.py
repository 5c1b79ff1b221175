"""``cf.fit_many``."""

import os
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.errors import ConvergenceWarning
from credfit.files.shelves import Shelf, shelf_for
from credfit.fitting.many.dispatch import fit_blocks
from credfit.fitting.many.plan import plan_for
from credfit.fitting.options import Seed, checked_options
from credfit.problem.ids import source_ids
from credfit.problem.survey import as_survey
from credfit.results.catalogue import Catalogue
from credfit.running.blocks import check_executor

if TYPE_CHECKING:
    from concurrent.futures import Executor


def fit_many(
    model: Callable[..., Any],
    x: Any,
    y: Any = None,
    errors: Any = None,
    *,
    priors: Mapping[Any, Any] | None = None,
    constants: Mapping[str, Any] | None = None,
    ids: Any = None,
    ess: int = 400,
    executor: "Executor | None" = None,
    store: str | os.PathLike[str] | None = None,
    seed: Seed = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
    workers: int | None = None,
) -> Catalogue:
    """Fit one model to every source of a catalogue, each independently of the others.

    Args:
        x: The predictors that all sources share, or ``credfit.PerSource(x)``; or a ``Dataset``
            in place of ``x, y, errors``.
        y: The sources are on its first axis. NaN or a mask marks a missing point.
        errors: As in ``fit``. An array has the shape of y, or of one source.
        priors: As in ``fit``. ``credfit.PerSource`` gives each source its own.
        constants: By name, an argument of the model that is known for each source.
        ids: A name or number for each source, which labels its row; by default, the index of
            a y that is a DataFrame.
        ess: The smallest effective sample size wanted for each source.
        executor: Any ``concurrent.futures`` executor, or a Dask client, in place of local cores.
        store: A folder that keeps each finished block. The same call goes on from it.
        max_seconds: Return after this long, with the unfinished sources marked.
        workers: Local processes; all cores by default. The results do not depend on it.

    Raises:
        InputError: The data, priors, model or store cannot be used for any source.
    """
    options = checked_options("auto", ess, seed, max_seconds, progress, workers)
    check_executor(executor)
    survey = as_survey(model, x, y, errors, priors, constants)
    survey.check_data()
    ids = source_ids(ids, x, y, len(survey))
    shelf: Shelf
    if store is None:
        plan = plan_for(survey, options)
        shelf = shelf_for(plan.bytes_for(len(survey)))
    else:
        from credfit.fitting.many.resume import resume

        plan, shelf = resume(store, survey, ids, options, seed is not None)
    catalogue = fit_blocks(survey, plan, shelf, ids, options, executor)
    if unfinished := np.count_nonzero(catalogue._unfinished):
        advice = "" if store is None else "; the same call goes on from the store"
        reason = catalogue.problems[catalogue._unfinished][0]
        message = f"{unfinished} of {len(survey)} sources are unfinished: {reason}{advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return catalogue
