"""Models that cannot be batched, where the cost is the number of evaluations."""

from functools import cache

from benchmarks import processes, unbatched_problems
from benchmarks.contests import credfit_calls
from benchmarks.reference import find_reference
from benchmarks.scoring import credfit_cost, peer_cost
from benchmarks.tables import print_comparison

PROBLEMS = list(unbatched_problems.PROBLEMS)
SAMPLERS = ["credfit", "emcee-de", "emcee-kde"]
WALKERS = {"de": 32, "kde": 128}
SECONDS = 1
CAPTION = """\
Model evaluations to a bulk ESS of 2000. credfit's are those of one whole call, search included.
emcee's are counted on a closed form of the same model, from a ball at the optimum: the least
burn-in that spreads it, plus its sampling scaled to exactly that ESS."""


@cache
def reference(name):
    return find_reference(unbatched_problems.PROBLEMS[name]().fast)


def run(options):
    def measure(name, sampler, _):
        truth = reference(name).truth
        if sampler == "credfit":
            calls = credfit_calls("unbatched", name, options, seeds=[0]).result
            return credfit_cost(calls, truth, [call.evaluations for call in calls])
        moves = sampler.removeprefix("emcee-")
        arguments = {"name": name, "draws": reference(name).draws, "cap": options.cap_or(SECONDS)}
        arguments |= {"seed": 0, "walkers": WALKERS[moves], "moves": moves}
        arguments["optimum"] = reference(name).optimum
        chains = processes.run("with_emcee:unbatched", arguments, options.cores, peer=True).result
        evaluations = [chains.draws[..., 0].size]
        return peer_cost([chains], list(truth.marginals), truth, evaluations, chains.warm_up_draws)

    problems, samplers = options.chosen_problems(PROBLEMS), options.chosen_samplers(SAMPLERS)
    print_comparison("Models that cannot be batched", CAPTION, problems, samplers, measure, unit="")
