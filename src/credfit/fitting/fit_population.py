"""``cf.fit_population``."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from credfit.errors import ConvergenceWarning, NotConverged
from credfit.files.shelves import shelf_for
from credfit.fitting.many.dispatch import fit_blocks
from credfit.fitting.many.plan import plan_for, trial
from credfit.fitting.options import Seed, checked_options
from credfit.fitting.population.attempt import HierarchyAttempt
from credfit.fitting.population.wrap import as_population
from credfit.problem.hierarchy.bands import by_band
from credfit.problem.hierarchy.roles import Roles
from credfit.problem.ids import source_ids
from credfit.problem.survey import as_survey
from credfit.results.population import Population
from credfit.running.watch import Watch

_ADVICE = (
    "Try fewer parameters in the population, narrower ranges, or priors for its spreads. "
    "The unfinished result is in this exception's .posterior"
)


def fit_population(
    model: Callable[..., Any],
    x: Any,
    y: Any = None,
    errors: Any = None,
    *,
    priors: Mapping[Any, Any] | None = None,
    population: Sequence[str],
    shared: Sequence[str] | None = (),
    properties: Mapping[str, tuple[Any, Any]] | None = None,
    freedom: float | None = None,
    constants: Mapping[str, Any] | None = None,
    ids: Any = None,
    ess: int = 400,
    seed: Seed = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
    workers: int | None = None,
) -> Population:
    """Fit every source of a catalogue, and the distribution that they are drawn from.

    The other arguments are those of ``fit_many``. A Dataset's calibration factors are shared by
    all sources, and a bare number stands for one in each band.

    Args:
        priors: For a parameter of the population, only the range counts. Entries such as
            ``mean_T``, ``sd_T`` and ``corr_T_beta`` replace the weak default hyperpriors.
        population: The parameters that follow a multivariate normal, on a scale where their
            ranges are unbounded.
        shared: Parameters with one value for all sources.
        properties: By name, ``(values, errors)`` of a quantity that was measured for each
            source, or NaN. Its true value joins the population.
        freedom: The degrees of freedom of a Student-t, in place of the normal.
        ess: The smallest effective sample size wanted for any hyperparameter.

    Raises:
        InputError: The data, priors or model cannot be used.
        NotConverged: The hyperparameters could not be trusted.
    """
    options = checked_options("auto", ess, seed, max_seconds, progress, workers)
    with closing(Watch(options.max_seconds, options.progress)) as watch:
        roles = Roles(population, shared, properties, freedom, priors)
        survey = as_survey(model, by_band(x), y, errors, roles.of_sources, constants)
        survey.check_data()
        roles.check_hyperpriors(survey)
        ids = source_ids(ids, x, y, len(survey))
        joined = roles.settle(survey, trial(survey)[1].parameters)
        attempt = HierarchyAttempt(joined, roles, options, watch)
        plan = plan_for(survey, options)
        shelf = shelf_for(plan.bytes_for(len(survey)))
        independent = fit_blocks(survey, plan, shelf, ids, options, None)
        with np.errstate(all="ignore"):
            attempt.run(independent)
            try:
                result = as_population(attempt, independent)
            except KeyboardInterrupt:  # the hyperparameters' draws can still be had at once
                attempt.is_cut_short = True
                result = as_population(attempt, independent)
    reasons = "; ".join(result.hyper.problems)
    if attempt.is_cut_short:
        warnings.warn(reasons, ConvergenceWarning, stacklevel=2)
    elif reasons:
        raise NotConverged(f"{reasons}. {_ADVICE}", result)
    return result
