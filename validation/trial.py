"""One run of one problem, reduced to a verdict and a few numbers."""

import time
import warnings
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from credfit.errors import ConvergenceWarning, ImproperPosterior, NotConverged
from validation.harness import judge, maximum_faults


class Verdict(Enum):
    RIGHT = "right"
    REFUSED = "refused"  # or returned, but not marked converged
    MISSED = "missed"  # lacks a mode that is too narrow for any search to promise
    WRONG = "WRONG"  # and marked converged
    CRASHED = "CRASHED"


@dataclass(frozen=True)
class Trial:
    seed: int
    verdict: Verdict
    message: str = ""
    seconds: float = np.nan
    evaluations: float = np.nan
    worst: tuple[float, str] = (0.0, "-")
    means: np.ndarray | None = None
    mean_errors: np.ndarray | None = None
    log_evidence: float | None = None
    log_evidence_error: float | None = None


def run_trial(problem, seed, **options):
    truth = problem.truth
    started = time.process_time()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            posterior = problem.run(seed, **options)
    except NotConverged as refusal:
        trial = Trial(seed, Verdict.REFUSED, str(refusal), time.process_time() - started)
        return _judge_refusal(trial, refusal, truth)
    seconds = time.process_time() - started
    trial = Trial(seed, Verdict.REFUSED, seconds=seconds, evaluations=posterior.evaluations)
    if not posterior.converged:
        return replace(trial, message="; ".join(map(str, posterior.problems)))
    return _judge_answer(trial, posterior, truth, options)


def _judge_refusal(trial, refusal, truth):
    if not (truth.may_refuse and isinstance(refusal, ImproperPosterior)):
        return trial
    if refusal.posterior is None:
        return replace(trial, message=f"carries no maximum; {trial.message}")
    if faults := maximum_faults(refusal.posterior.best, truth):
        return replace(trial, message=f"{faults[0]}; {trial.message}")
    return replace(trial, verdict=Verdict.RIGHT)


def _judge_answer(trial, posterior, truth, options):
    needs_evidence = options.get("method", "auto") == "auto"
    judgement = judge(posterior, truth, ess=options.get("ess", 2000), needs_evidence=needs_evidence)
    if truth.may_miss_mode and judgement.missing_modes:
        return replace(trial, verdict=Verdict.MISSED, message=judgement.faults[0])
    summary = posterior.summary()
    return replace(
        trial,
        verdict=Verdict.WRONG if judgement.faults else Verdict.RIGHT,
        message="; ".join(judgement.faults[:3]),
        worst=judgement.worst,
        means=summary["mean"].to_numpy(),
        mean_errors=summary["mcse"].to_numpy(),
        log_evidence=posterior.log_evidence,
        log_evidence_error=posterior.log_evidence_error,
    )
