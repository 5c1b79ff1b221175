"""A posterior for every source of a survey: against loops over peers, on all cores, and to disk."""

import os
from functools import cache
from types import SimpleNamespace

import numpy as np

from benchmarks import processes
from benchmarks.scoring import bulk_ess
from benchmarks.tables import Cost, print_comparison, print_header, print_row, rounded
from validation.harness import judge
from validation.survey_truth import nodes_of, truth_of
from validation.surveys import PRIORS, from_the_prior

PROBLEMS = ["survey", "cores", "store"]
ONLY_IF_NAMED = ["store"]
SAMPLERS = ["credfit", "blackjax", "blackjax-vmapped", "emcee-default"]
TARGET_ESS = 400
SOURCES, ON_ALL_CORES, STORED = 4000, 20_000, (10**4, 10**5)
JUDGED, EMCEE_SOURCES, EMCEE_SECONDS = 100, 12, 2
MOST_WRONG = 0.02  # of the judged sources
LEAST_CONVERGED = 0.995
# The best of a grid. A dense mass or a lower acceptance is quicker on the median source, but
# leaves others stuck in the curved valley between T and beta.
NUTS = {"warm_up": 150, "target_accept": 0.9, "dense": False}
CAPTION = f"""\
Milliseconds a source, to a bulk ESS of {TARGET_ESS} in each of a modified blackbody's three
parameters. There are five bands, and sources from non-detections to a signal-to-noise of 100.
credfit's is a whole call on {SOURCES} sources, evidence included, and is scaled up for any lack of
ESS. A peer starts at each source's optimum, knows its posterior's scale, and pays for its warm-up
plus its sampling scaled to exactly that ESS. BlackJAX is compiled once and runs the first {JUDGED}
sources, in a loop or all at once; emcee runs {EMCEE_SOURCES}. A run fails if over
{100 * MOST_WRONG:g} % of those sources miss their quadrature by five Monte Carlo errors."""
CORES_CAPTION = f"One call on {ON_ALL_CORES:,} sources, with the start of the workers included."
STORE_CAPTION = "One call with `store=` on one core, and the most memory that its process held."


@cache
def truth(source):
    survey = from_the_prior(source + 1)
    return truth_of(survey.y[source], survey.errors[source])


def starts(survey):
    """For each source, draws of its posterior and its optimum."""
    rng, draws, optima = np.random.default_rng(0), [], []
    for y, errors in zip(survey.y, survey.errors, strict=True):
        points, weights, _ = nodes_of(y, errors)
        draws.append(rng.choice(points, 500, p=weights))
        optima.append(points[weights.argmax()])
    return {"survey": survey, "draws": draws, "optima": optima}


def checked(seconds, answers, remark=""):
    """The cost of a source, unless too many of ``answers``, a dict by source, are wrong."""
    wrong = {
        source: faults[0]
        for source, answer in answers.items()
        if (faults := judge(answer, truth(source), ess=0, needs_evidence=False).faults)
    }
    listed = "; ".join(f"source {source}: {fault}" for source, fault in list(wrong.items())[:3])
    note = f"{len(wrong)} of {len(answers)} sources are wrong ({listed})" if wrong else ""
    if len(wrong) > MOST_WRONG * len(answers):
        return Cost(note=note)
    return Cost(1000 * seconds, detail=f"{rounded(1 / seconds)} a second{remark}", note=note)


def credfit_cost(sources, cores, store=False):
    """Also returns the run."""
    arguments = {"sources": sources, "workers": len(cores), "store": store}
    # The peers' sources, and others from all through the survey.
    arguments["judged"] = [*range(JUDGED), *range(JUDGED, sources, sources // JUDGED)]
    run = processes.run("surveys:catalogue", arguments, cores).result
    if run.converged < LEAST_CONVERGED:
        return Cost(note=f"only {100 * run.converged:.1f} % of the sources converged"), run
    lack = np.mean([max(1, TARGET_ESS / bulk_ess(each.chains)) for each in run.judged.values()])
    return checked(lack * run.seconds / (run.converged * sources), run.judged), run


def peer_cost(sampler, options):
    """Copies of a peer on several cores would be independent, so its rate is multiplied."""
    if sampler == "emcee-default":
        target, count, settings = "emcee", EMCEE_SOURCES, {"cap": options.cap_or(EMCEE_SECONDS)}
    else:
        target, count, settings = "nuts", JUDGED, NUTS | {"vmapped": sampler != "blackjax"}
    arguments = starts(from_the_prior(count)) | settings
    runs = processes.run(f"catalogue_peers:{target}", arguments, options.cores[-1:], peer=True)
    seconds, answers = [], {}
    for source, run in enumerate(runs.result):
        seconds.append(run.warm_up + run.seconds * TARGET_ESS / bulk_ess(run.draws))
        answers[source] = SimpleNamespace(names=list(PRIORS), chains=run.draws, log_evidence=None)
    seconds = np.array(seconds) / len(options.cores)
    return checked(seconds.mean(), answers, f" (median source: {rounded(1 / np.median(seconds))})")


def print_scaling(title, caption, heading, runs):
    """``runs`` maps a row's label to the arguments of ``credfit_cost``."""
    with_memory = all(len(arguments[1]) == 1 for arguments in runs.values())
    columns = [heading, "Seconds", "Sources a second", "That, over the first row's"]
    print_header(title, caption, columns + ["Memory"] * with_memory)
    first = None
    for label, arguments in runs.items():
        cost, run = credfit_cost(*arguments)
        if cost.value is None:
            print_row([label, f"failed: {cost.note}"])
            continue
        first = first or cost.value
        row = [label, rounded(run.seconds), rounded(1000 / cost.value), f"{first / cost.value:.2f}"]
        print_row(row + [f"{run.largest_size / 1e6:.0f} MB"] * with_memory)


def run(options):
    def measure(_, sampler, __):
        if sampler == "credfit":
            return credfit_cost(SOURCES, options.cores)[0]
        return peer_cost(sampler, options)

    samplers, survey = options.chosen_samplers(SAMPLERS), options.chosen_problems(["survey"])
    print_comparison("Catalogues", CAPTION, survey, samplers, measure, unit=" ms")
    if "credfit" not in samplers:
        return
    cores = sorted(os.sched_getaffinity(0))
    if options.chosen_problems(["cores"]):
        runs = {str(len(used)): (ON_ALL_CORES, used) for used in (cores[-1:], cores)}
        print_scaling("Catalogues on all cores", CORES_CAPTION, "Cores", runs)
    if options.chosen_problems(["store"]):
        runs = {f"{sources:,}": (sources, cores[-1:], True) for sources in STORED}
        print_scaling("Catalogues in a store", STORE_CAPTION, "Sources", runs)
