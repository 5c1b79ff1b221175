"""Sources and their distribution together, against NumPyro in both parametrisations."""

from dataclasses import replace
from functools import cache

from benchmarks import processes
from benchmarks.scoring import credfit_cost, warm_cost
from benchmarks.tables import print_comparison
from validation.population_truth import NAMES, hyper_truth
from validation.surveys import warm_dust_is_steeper

PROBLEMS = ["300", "3000", "30000"]
ONLY_IF_NAMED = ["3000", "30000"]
SAMPLERS = ["credfit", "numpyro-centred", "numpyro-non-centred"]
TARGET_ESS = 400
SEEDS = {"300": 3, "3000": 1, "30000": 1}
PEER_SECONDS = {"300": 25, "3000": 20}
WARM_UP, TARGET_ACCEPT = {"300": 500, "3000": 150}, 0.8  # the best of those tried
CAPTION = f"""\
Seconds to a bulk ESS of {TARGET_ESS} in the means, spreads and correlation of T and beta, for this
many modified blackbodies at a signal-to-noise of 5 to 15. credfit's is a whole call, with the
independent fits, and is followed by the most memory that its process held. NumPyro's NUTS starts at
the truth, and pays for its warm-up plus its sampling scaled to exactly that ESS, but not for
compiling. ">" marks a run too short to give more than a lower bound. Answers are held against an
integration over a grid."""
LARGE_CAPTION = "As above, where NumPyro would take too long."


@cache
def truth(sources):
    return hyper_truth(warm_dust_is_steeper(sources))


def run(options):
    def measure(problem, sampler, _):
        sources = int(problem)
        if sampler == "credfit":
            arguments = {"sources": sources, "seeds": range(SEEDS[problem])}
            arguments["workers"] = options.workers
            calls, size = processes.run("surveys:population", arguments, options.cores).result
            cost = credfit_cost(calls, truth(sources), [c.seconds for c in calls], TARGET_ESS)
            return replace(cost, detail=f"{size / 1e6:.0f} MB")
        arguments = {"sources": sources, "centred": sampler == "numpyro-centred"}
        arguments |= {"warm_up": WARM_UP[problem], "target_accept": TARGET_ACCEPT}
        arguments["cap"] = options.cap_or(PEER_SECONDS[problem])
        runs = processes.run_on_each_core("population_numpyro:sample", arguments, options.cores)
        return warm_cost(runs, NAMES, truth(sources), TARGET_ESS)

    samplers = options.chosen_samplers(SAMPLERS)
    print_comparison(
        "Populations", CAPTION, options.chosen_problems(PEER_SECONDS), samplers, measure
    )
    large, alone = options.chosen_problems(["30000"]), options.chosen_samplers(["credfit"])
    print_comparison("A large population", LARGE_CAPTION, large, alone, measure)
