"""Try a catalogue's problem on a few sources, so that a mistake shows before the long run."""

from collections.abc import Iterator

import numpy as np

from credfit.arrays import Indices, at_most
from credfit.engine.bulk.dealing import CHAINS, steps_for
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Fault
from credfit.errors import ImproperPosterior, InputError
from credfit.fitting.many.alone import attempt_alone
from credfit.fitting.options import Options
from credfit.problem.fit_target import FitTarget
from credfit.problem.survey import Survey
from credfit.results.many.plan import Plan

_TRIED = 8
_BLOCK_VALUES = 2**15  # data values
_LARGEST_BLOCK, _FULL_BLOCK = 512, 256
_MANY_BLOCKS = 64


def plan_for(survey: Survey, options: Options) -> Plan:
    _, target = trial(survey)
    parameters, count = target.parameters, len(survey)
    if target.unranged.any():
        _refuse_improper(survey)
    size = min(_BLOCK_VALUES * 400 // (target.size * options.ess), _LARGEST_BLOCK)
    if not target.batched or not _goes_together(survey):
        size = min(count // _MANY_BLOCKS, 32)
    elif size > _FULL_BLOCK > count // 8:
        size = _FULL_BLOCK
    circles = {row: parameters.priors[row].support for row in parameters.periodic}
    units = dict(parameters.units)
    draws = CHAINS * steps_for(options.ess)
    return Plan(parameters.names, units, circles, max(size, 1), options.ess, options.seed, draws)


def _goes_together(survey: Survey) -> bool:
    few = survey.take(_spread(survey))
    sound = np.delete(np.arange(len(few)), list(few.prior_faults()))
    with np.errstate(all="ignore"):
        return few.take(sound).together(may_warp=True) is not None


def trial(survey: Survey) -> tuple[int, FitTarget]:
    return next(trials(survey))


def trials(survey: Survey) -> Iterator[tuple[int, FitTarget]]:
    """Those of a few sources for which the model can be called, and their targets."""
    sources, failures = _spread(survey).tolist(), []
    for source in sources:
        try:
            likelihood = survey.likelihood_of(source)
            target = FitTarget(likelihood, likelihood.parameters.hint({}), Monitor())
            with np.errstate(all="ignore"):
                target.prepare(np.random.default_rng(0), may_batch=True)
        except Exception as error:
            failures.append(error)
        else:
            yield source, target
    if len(failures) == len(sources):
        raise failures[0]


def _spread(survey: Survey) -> Indices:
    obstacles = survey.obstacles()
    usable = np.delete(np.arange(len(survey)), list(obstacles))
    if not len(usable):
        raise InputError(f"no source can be fitted; of the first, {obstacles[0]}")
    return usable[at_most(len(usable), _TRIED)]


def _refuse_improper(survey: Survey) -> None:
    """A parameter that none of a few sources confines needs a prior, which all should hear now."""
    reasons = []
    for source in _spread(survey).tolist():
        try:
            post, faults = attempt_alone(survey, source, 400, 0)
        except Exception:
            continue
        if Fault.UNCONFINED not in faults:
            return
        reasons.append("; ".join(post.problems))
    if reasons:
        raise ImproperPosterior(reasons[0])
