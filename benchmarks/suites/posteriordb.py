"""Eight posteriors of posteriordb: warm against emcee, and the whole process against NumPyro."""

import numpy as np

from benchmarks import processes
from benchmarks.contests import credfit_cold, credfit_warm
from benchmarks.scoring import cold_cost, warm_cost
from benchmarks.tables import NOT_RUN, print_comparison
from validation.problem import Vector
from validation.problems import PROBLEMS as KNOWN
from validation.problems.posteriordb import read_data

WARM_CAPTION = """\
Seconds to a bulk ESS of 2000, with the same vectorised NumPy log likelihood. emcee starts in a
ball at the published mean, and pays for the least burn-in that spreads it, plus its sampling scaled
to exactly that ESS. "-" marks a move that is well behind the other."""
COLD_CAPTION = """\
Seconds for the whole process; credfit's includes importing SciPy for the priors. NumPyro starts at
the published mean, with a dense mass, and its sampling is scaled to an ESS of 2000."""


SECONDS = {  # of emcee's sampling
    "kilpisjarvi": 1,
    "eight_schools": 2,
    "lotka_volterra": 5,
    "garch11": 2,
    "sblrc": 1,
    "kidiq": 1,
    "gp_regr": 1,
    "arK": 1,
}
PROBLEMS, WALKERS = list(SECONDS), 256
BEHIND = {folder: ("emcee-de",) * (folder != "eight_schools") for folder in PROBLEMS}
WARM_SAMPLERS, COLD_SAMPLERS = ["credfit", "emcee-de", "emcee-kde"], ["credfit", "numpyro"]
SAMPLERS = WARM_SAMPLERS + COLD_SAMPLERS[1:]
EMCEE_WARM_UP = 250
# Coordinates that the reference lists under another name.
PUBLISHED_AS = {name: f"theta[{index}]" for index, name in enumerate("abcd")}


def published_moments(problem):
    """Each coordinate's mean and sd; the prior's, for those that the reference leaves out."""
    moments = []
    for name, prior in problem.scalar_priors.items():
        known = problem.truth.marginals.get(PUBLISHED_AS.get(name, name))
        moments.append((known.mean, known.sd) if known else (prior.mean(), prior.std()))
    return np.transpose(moments)


def by_parameter(problem, point):
    values = iter(point)
    return {
        name: np.fromiter(values, float, prior.size) if isinstance(prior, Vector) else next(values)
        for name, prior in problem.priors.items()
    }


def run_peer(folder, sampler, options):
    name = f"posteriordb-{folder}"
    centre, spread = published_moments(KNOWN[name])
    if sampler == "numpyro":
        target = "with_numpyro:sample"
        start = by_parameter(KNOWN[name], centre)
        arguments = {"folder": folder, "data": read_data(folder), "start": start}
        seconds = 1
    else:
        target, moves = "posteriordb_emcee:sample", sampler.removeprefix("emcee-")
        arguments = {"name": name, "centre": centre, "spread": spread}
        arguments |= {"walkers": WALKERS, "moves": moves, "warm_up": EMCEE_WARM_UP}
        seconds = SECONDS[folder]
    arguments["cap"] = options.cap_or(seconds)
    return processes.run_on_each_core(target, arguments, options.cores)


def compare(title, caption, samplers, options, credfit_cost, peer_cost):
    def measure(folder, sampler, _):
        name = f"posteriordb-{folder}"
        truth = KNOWN[name].truth
        if sampler == "credfit":
            return credfit_cost("known_answer", name, truth, options)
        if options.leaves_out(sampler, BEHIND[folder]):
            return NOT_RUN
        return peer_cost(run_peer(folder, sampler, options), list(KNOWN[name].scalar_priors), truth)

    problems, samplers = options.chosen_problems(PROBLEMS), options.chosen_samplers(samplers)
    print_comparison(title, caption, problems, samplers, measure)


def run(options):
    compare("posteriordb, warm", WARM_CAPTION, WARM_SAMPLERS, options, credfit_warm, warm_cost)
    compare("posteriordb, cold", COLD_CAPTION, COLD_SAMPLERS, options, credfit_cold, cold_cost)
