"""Fit one random problem, and judge the fit."""

import time
import warnings
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import stats

import credfit as cf
from validation.calibration.reference import Cache, first_reference, thorough_reference
from validation.harness import judge
from validation.ranks import FALSE_ALARM, rank
from validation.trial import Verdict

PROBLEMS = 2000
COMPARISONS = 30  # for a typical problem: seven for each parameter, and ln Z
MOST_ERRORS = float(stats.norm.isf(FALSE_ALARM / (2 * PROBLEMS * COMPARISONS)))
SUSPECT_ERRORS = 4.5  # a miss this large is mostly a quick reference's own, in a tail
RANKED_DRAWS = 500  # at which the likelihood is computed


@dataclass(frozen=True)
class Outcome:
    index: int
    labels: tuple[str, str]
    description: str
    verdict: Verdict
    seconds: float
    message: str = ""
    ranks: np.ndarray | None = None  # of each parameter's truth among the draws
    likelihood_rank: float | None = None
    reference: str | None = None  # its method, if it gave an answer
    reference_seconds: float = 0.0
    deviations: dict[str, float] = field(default_factory=dict)  # in combined errors
    evidence: tuple[float, float, float] | None = None  # ln Z's miss, its error, the reference's


def attempt(problem, folder, seed=0, max_seconds=None):
    """The outcome, and the posterior if there is one."""
    started, posterior, verdict, message = time.process_time(), None, Verdict.RIGHT, ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", cf.errors.ConvergenceWarning)
            options = {"max_seconds": max_seconds, "progress": False, "workers": 1}
            posterior = problem.run([problem.index, seed, 1], **options)
    except (cf.NotConverged, cf.errors.InputError, cf.errors.ConvergenceWarning) as refusal:
        verdict, message = Verdict.REFUSED, str(refusal)
    except Exception as error:  # one crash should not hide the other results
        verdict, message = Verdict.CRASHED, f"{type(error).__name__}: {error}"
    seconds = time.process_time() - started
    outcome = Outcome(problem.index, problem.labels, str(problem), verdict, seconds, message)
    if posterior is not None:
        outcome = judged(outcome, problem, posterior, Cache(folder, problem))
    return outcome, posterior


def judged(outcome, problem, posterior, cache):
    started, rng = time.process_time(), np.random.default_rng([problem.index, 0, 2])
    draws = {name: posterior[name] for name in problem.priors}
    chosen = rng.choice(len(posterior.draws), RANKED_DRAWS, replace=False)
    *heights, true_height = problem.experiment.log_likelihood(
        {name: np.append(draws[name][chosen], value) for name, value in problem.truth.items()}
    )
    outcome = replace(
        outcome,
        ranks=np.array([rank(rng, draws[name], value) for name, value in problem.truth.items()]),
        likelihood_rank=rank(rng, np.array(heights), true_height),
    )
    reference, judgement = _compare(problem, posterior, draws, cache)
    if judgement is None:
        faults = _faults_at_the_truth(heights, true_height, len(draws))
    else:
        faults, known = judgement.faults, reference.truth
        outcome = replace(outcome, reference=reference.method, deviations=judgement.deviations)
        if posterior.log_evidence is not None:
            miss = posterior.log_evidence - known.log_evidence
            errors = posterior.log_evidence_error, known.log_evidence_error
            outcome = replace(outcome, evidence=(miss, *errors))
    return replace(
        outcome,
        verdict=Verdict.WRONG if faults else Verdict.RIGHT,
        message="; ".join(faults[:3]),
        reference_seconds=time.process_time() - started,
    )


def _compare(problem, posterior, draws, cache):
    """Only a closed form, or a thorough reference that has seen the draws, can convict."""

    def against(reference):
        return reference.truth and judge(posterior, reference.truth, most_errors=MOST_ERRORS)

    reference = cache.load() or cache.save(first_reference(problem))
    judgement = against(reference)
    is_suspect = not judgement or judgement.worst[0] > SUSPECT_ERRORS
    is_accused = bool(judgement and judgement.faults) and reference.method != "exact"
    if is_accused or (is_suspect and reference.method == "quick"):
        reference = cache.save(thorough_reference(problem, draws))
        judgement = against(reference)
    return reference, judgement


def _faults_at_the_truth(heights, true_height, size):
    """ln L at the truth is one more draw of ln L, whose whole range is about a gamma's."""
    reach = stats.gamma.isf(FALSE_ALARM / PROBLEMS, size / 2)
    gap = true_height - np.clip(true_height, min(heights), max(heights))
    return [f"ln L at the truth is {gap:+.0f} beyond every draw's"] if abs(gap) > reach else []
