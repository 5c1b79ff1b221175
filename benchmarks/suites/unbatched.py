"""Models that cannot be batched, where the cost is the number of evaluations."""

from dataclasses import replace

from benchmarks.contests import credfit_calls
from benchmarks.fit_contest import Tuning, run_peer
from benchmarks.reference import reference
from benchmarks.scoring import credfit_cost, peer_cost
from benchmarks.tables import print_comparison
from benchmarks.unbatched_problems import CLOSED_FORM, TWINS

PROBLEMS = list(TWINS)
SAMPLERS = ["credfit", "emcee-de", "emcee-kde"]
TUNING = Tuning(de_walkers=32, kde_walkers=128, ensemble_seconds=1)
CAPTION = """\
Model evaluations to a bulk ESS of 2000. credfit's are those of one whole call, search included.
emcee's are counted on a closed form of the same model, from a ball at the optimum: the least
burn-in that spreads it, plus its sampling scaled to exactly that ESS."""


def run(options):
    def measure(name, sampler, _):
        slow, fast = f"unbatched/{name}", f"unbatched/{name}{CLOSED_FORM}"
        truth = reference(fast).truth
        if sampler == "credfit":
            calls = credfit_calls("fit", slow, options, seeds=[0]).result
            return credfit_cost(calls, truth, [call.evaluations for call in calls])
        one_core = replace(options, cores=options.cores[-1:])
        [[finished]] = run_peer(fast, TUNING, sampler, one_core)
        chains = finished.result
        evaluations = [chains.draws[..., 0].size]
        return peer_cost([chains], list(truth.marginals), truth, evaluations, chains.warm_up_draws)

    problems, samplers = options.chosen_problems(PROBLEMS), options.chosen_samplers(SAMPLERS)
    print_comparison("Models that cannot be batched", CAPTION, problems, samplers, measure, unit="")
