"""Fit one source of a catalogue by itself, as ``fit`` would."""

from typing import Any

import numpy as np

from credfit.arrays import evenly
from credfit.engine.bulk.dealing import CHAINS
from credfit.engine.monitor import CutShort
from credfit.engine.outcome import Fault
from credfit.errors import InputError
from credfit.fitting.many.block_checks import refuse_undefined
from credfit.fitting.options import Options
from credfit.fitting.run import attempt
from credfit.problem.fit_target import FitTarget
from credfit.problem.survey import Survey
from credfit.results.many.plan import Plan
from credfit.results.many.rows import HEAVY_MODE, STATISTICS, Fitted, statistics_of
from credfit.results.posterior import Posterior
from credfit.running.watch import Watch


def attempt_alone(
    survey: Survey, source: int, ess: int, seed: int, watch: Watch | None = None, **more: Any
) -> tuple[Posterior, set[Fault]]:
    """In this process and without a bar. ``more`` goes to ``attempt``."""
    likelihood, options = survey.likelihood_of(source), Options(None, ess, seed, None, False, 1)
    hint = likelihood.parameters.hint({})
    return attempt(FitTarget, likelihood, hint, options, watch or Watch(None, False), **more)


def fit_alone(
    survey: Survey, source: int, plan: Plan, rng: np.random.Generator, watch: Watch
) -> Fitted:
    """Raises whatever keeps it from having a result."""
    refuse_undefined(survey.likelihood_of(source), watch)
    for ess in (plan.draws, 4 * plan.draws):
        post, faults = attempt_alone(survey, source, ess, int(rng.integers(2**63)), watch)
        if Fault.CUT_SHORT in faults:
            raise CutShort
        if faults:
            raise InputError("; ".join(post.problems))
        if post.names != plan.names:
            raise InputError("its priors fix a parameter that others fit, or the reverse")
        if post._circles.keys() != plan.circles.keys():
            raise InputError("a prior is periodic for some of the sources only")
        draws = post.draws[evenly(len(post.draws), plan.draws)].T[None]
        found = statistics_of(draws.reshape(*draws.shape[:2], CHAINS, -1), post._circles)
        if found[..., STATISTICS.index("ess")].min() >= plan.ess:
            break
    check = post.fit_check
    assert check is not None
    figures = {
        "log_evidence": post.log_evidence,
        "log_evidence_error": post.log_evidence_error,
        "chi2": check.chi2,
        "dof": check.dof,
        "p_value": check.calibrated_p_value,
        "modes": sum(mode.weight >= HEAVY_MODE for mode in post.modes),
        "evaluations": post.evaluations,
    }
    return Fitted(np.zeros(1, np.intp), draws, found, figures)
