"""Hard posteriors with their evidence, against the nested samplers."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from benchmarks import processes
from benchmarks.contests import credfit_calls
from benchmarks.runners.with_nested import log_likelihood_of, scalar_priors
from benchmarks.scoring import credfit_cost, evidence_detail, nested_cost
from benchmarks.tables import print_comparison, print_header, print_row
from validation.problems import PROBLEMS as KNOWN

HARDER_NIST = ["Bennett5", "BoxBOD", "Eckerle4", "MGH09", "MGH10", "Rat42", "Rat43", "Thurber"]
PROBLEMS = [
    "rosenbrock-2",
    "rosenbrock-10",
    "funnel-10",
    "two-gaussians-heavy-wide",
    "two-gaussians-heavy-narrow",
    "eggbox",
    "ring",
    "gaussian-50",
    "gaussian-100",
    *(f"nist-box-{name}" for name in HARDER_NIST),
]
SAMPLERS = ["credfit", "nautilus", "dynesty", "ultranest"]
# Long enough to show a tenfold lead wherever credfit takes up to half a second.
CAP_MULTIPLE, LEAST_CAP, MOST_CAP = 11, 2, 6
DYNESTY_LIVE_POINTS = 500
ERRORS_CAPTION = """\
credfit's root-mean-square error over its seeds, and its mean reported error. dynesty's expected
error is sqrt(H / 500), for its 500 live points and the information H found from credfit's draws."""


def caption(options):
    rule = f"{CAP_MULTIPLE} times credfit's time, within {LEAST_CAP} to {MOST_CAP} s"
    return f"""\
Warm seconds, the ratio to credfit's, and then ln Z minus the truth, ± the reported error. credfit's
time is the median over seeds, and its ln Z that of the first. Peers keep their default live points
and need not reach an ESS of 2000; nautilus and UltraNest are vectorised. A peer is stopped after
{rule if options.cap is None else f"{options.cap:g} s"}, and ">" marks that lower bound."""


def evidence_errors(problem, calls):
    """credfit's actual and reported errors in ln Z, and the error to expect of dynesty."""
    log_evidence = problem.truth.log_evidence
    order = [calls[0].names.index(name) for name in scalar_priors(problem)]
    draws = calls[0].chains[..., order].reshape(-1, len(order))
    information = log_likelihood_of(problem)(draws).mean() - log_evidence
    return (
        np.sqrt(fmean((call.log_evidence - log_evidence) ** 2 for call in calls)),
        fmean(call.log_evidence_error for call in calls),
        np.sqrt(information / DYNESTY_LIVE_POINTS),
    )


def run(options):
    errors = {}

    def measure_credfit(name, problem):
        calls = credfit_calls("known_answer", name, options).result
        cost = credfit_cost(calls, problem.truth, [call.seconds for call in calls])
        if cost.value is None:
            return cost
        errors[name] = evidence_errors(problem, calls)
        return replace(cost, detail=evidence_detail(calls[0], problem.truth))

    def measure(name, sampler, costs):
        problem = KNOWN[name]
        if sampler == "credfit":
            return measure_credfit(name, problem)
        ours = costs["credfit"].value if "credfit" in costs else None
        cap = options.cap_or(float(np.clip(CAP_MULTIPLE * (ours or 0), LEAST_CAP, MOST_CAP)))
        arguments = {"sampler": sampler, "name": name, "cap": cap, "workers": len(options.cores)}
        finished = processes.run("with_nested:sample", arguments, options.cores, peer=True)
        return nested_cost(*finished.result, list(scalar_priors(problem)), problem.truth)

    problems, samplers = options.chosen_problems(PROBLEMS), options.chosen_samplers(SAMPLERS)
    print_comparison("Hard posteriors", caption(options), problems, samplers, measure)
    if errors:
        columns = ["Problem", "credfit, actual", "credfit, reported", "dynesty, expected"]
        print_header("Errors in ln Z", ERRORS_CAPTION, columns)
        for name, values in errors.items():
            print_row([name, *(f"{value:.3f}" for value in values)])
