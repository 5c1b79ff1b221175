"""Everyday fits, warm: imports, compilation and the peers' warm-up are left out."""

from functools import cache
from typing import NamedTuple

from benchmarks import fit_problems, processes
from benchmarks.contests import credfit_warm
from benchmarks.reference import find_reference
from benchmarks.scoring import warm_cost
from benchmarks.tables import print_comparison

PROBLEMS = list(fit_problems.PROBLEMS)
SAMPLERS = ["credfit", "blackjax", "nutpie", "emcee-de", "emcee-kde", "emcee-default"]
CAPTION = """\
Seconds to a bulk ESS of 2000 in every parameter, and the ratio to credfit's. credfit's is the
median over seeds of a whole call with no start, evidence included. Peers start inside the
posterior, NUTS knows its covariance, and their settings were tuned on each problem; only their
sampling is timed, scaled to exactly that ESS. `emcee-de` and `emcee-kde` are vectorised, with
DEMove and KDEMove. ">" marks a run too short to give more than a lower bound."""


class Tuning(NamedTuple):
    """The best of a grid for each peer, and the seconds that a sound ESS takes each kind."""

    step_size: float  # BlackJAX's, in posterior sds
    target_accept: float  # nutpie's
    de_walkers: int
    kde_walkers: int
    nuts_seconds: float
    ensemble_seconds: float
    default_seconds: float


# Ensembles stop at 256 walkers: a larger one would reach the ESS before it had forgotten its start.
TUNINGS = {
    "line": Tuning(1.1, 0.7, 256, 256, 0.4, 0.5, 1.5),
    "peak": Tuning(1.2, 0.5, 128, 256, 0.5, 1, 3),
    "blackbody": Tuning(0.3, 0.8, 256, 256, 1, 1, 3),
    "exponentials": Tuning(1.1, 0.6, 256, 256, 0.5, 1, 3),
    "four_peaks": Tuning(1.4, 0.5, 32, 256, 0.7, 5, 2),
    "ten_peaks": Tuning(1.1, 0.5, 66, 256, 1.5, 3, 2),
    "much_data": Tuning(1.2, 0.5, 12, 64, 4, 6, 2),
}


@cache
def reference(name):
    return find_reference(fit_problems.PROBLEMS[name]())


def run_peer(name, sampler, options):
    tuning = TUNINGS[name]
    de = {"walkers": tuning.de_walkers, "moves": "de"}
    kde = {"walkers": tuning.kde_walkers, "moves": "kde"}
    target, seconds, settings = {
        "blackjax": ("with_blackjax:fit", tuning.nuts_seconds, {"step_size": tuning.step_size}),
        "nutpie": ("with_nutpie:fit", tuning.nuts_seconds, {"target_accept": tuning.target_accept}),
        "emcee-de": ("with_emcee:fit_tuned", tuning.ensemble_seconds, de),
        "emcee-kde": ("with_emcee:fit_tuned", tuning.ensemble_seconds, kde),
        "emcee-default": ("with_emcee:fit_default", tuning.default_seconds, {}),
    }[sampler]
    arguments = {"name": name, "draws": reference(name).draws, "cap": options.cap_or(seconds)}
    return processes.run_on_each_core(target, arguments | settings, options.cores)


def compare(title, caption, problems, options, credfit_cost, peer_cost):
    def measure(name, sampler, _):
        truth = reference(name).truth
        if sampler == "credfit":
            return credfit_cost("fit", name, truth, options)
        return peer_cost(run_peer(name, sampler, options), list(truth.marginals), truth)

    problems, samplers = options.chosen_problems(problems), options.chosen_samplers(SAMPLERS)
    print_comparison(title, caption, problems, samplers, measure)


def run(options):
    compare("Fits, warm", CAPTION, PROBLEMS, options, credfit_warm, warm_cost)
