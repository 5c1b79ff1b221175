"""Everyday fits, warm: only imports and compilation are left out."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from benchmarks import fit_problems, processes
from benchmarks.contests import credfit_warm
from benchmarks.reference import find_reference
from benchmarks.scoring import median_cost, warm_cost
from benchmarks.tables import print_comparison

PROBLEMS = list(fit_problems.PROBLEMS)
EMCEE = ["emcee-de", "emcee-kde", "emcee-default"]
SELF_TUNING, PRETUNED = ["blackjax", "nutpie", *EMCEE], ["blackjax-pretuned"]
SAMPLERS = ["credfit", *SELF_TUNING, *PRETUNED]
GROUPS = {
    "Fastest peer that tunes itself": SELF_TUNING,
    "Fastest peer tuned in advance": PRETUNED,
    "emcee's best move": EMCEE,
}
CAPTION = """\
Seconds to a bulk ESS of 2000 in every parameter, and the ratio to credfit's. credfit's is the
median over seeds of a whole call with no start, evidence included. A peer starts at the optimum,
with the best settings of a grid for that problem, and pays for its warm-up plus its sampling scaled
to exactly that ESS. `blackjax` adapts a dense mass inside the compiled program. emcee pays for the
least burn-in that spreads a small ball; `emcee-de` and `emcee-kde` are vectorised, with DEMove and
KDEMove. `blackjax-pretuned` is tuned in advance: it is handed the true posterior covariance and the
best step size, and has no warm-up. ">" marks a run too short to give more than a lower bound."""


class Adaptation(NamedTuple):
    warm_up: int
    target_accept: float


class Tuning(NamedTuple):
    """The best of a grid for each peer, and the seconds that a sound ESS takes each kind."""

    blackjax: Adaptation
    nutpie: Adaptation
    step_size: float  # of the pretuned BlackJAX, in posterior sds
    de_walkers: int
    kde_walkers: int
    nuts_seconds: float
    ensemble_seconds: float
    default_seconds: float
    low_rank: bool = True  # nutpie's mass, which is otherwise diagonal


# Ensembles stop at 256 walkers: a larger one would reach the ESS before it had forgotten its start.
TUNINGS = {
    "line": Tuning(Adaptation(100, 0.7), Adaptation(200, 0.7), 1.1, 256, 256, 0.1, 0.5, 1.5),
    "peak": Tuning(Adaptation(100, 0.6), Adaptation(100, 0.6), 1.2, 128, 256, 0.1, 1, 3),
    "blackbody": Tuning(
        Adaptation(100, 0.7), Adaptation(200, 0.8), 0.3, 256, 128, 0.3, 1, 3, False
    ),
    "exponentials": Tuning(Adaptation(500, 0.5), Adaptation(100, 0.6), 1.1, 256, 128, 0.1, 1, 3),
    "four_peaks": Tuning(Adaptation(500, 0.5), Adaptation(200, 0.6), 1.4, 32, 256, 0.4, 5, 2),
    "ten_peaks": Tuning(Adaptation(500, 0.5), Adaptation(200, 0.6), 1.1, 66, 256, 1.5, 3, 2),
    "much_data": Tuning(Adaptation(100, 0.5), Adaptation(100, 0.6), 1.2, 12, 64, 2, 4, 2),
}


@cache
def reference(name):
    return find_reference(fit_problems.PROBLEMS[name]())


def run_peer(name, sampler, options):
    """For each repeat, the copies that ran side by side."""
    tuning, known = TUNINGS[name], reference(name)
    nuts, ensemble = tuning.nuts_seconds, tuning.ensemble_seconds
    nutpie = tuning.nutpie._asdict() | {"low_rank": tuning.low_rank}
    de = {"walkers": tuning.de_walkers, "moves": "de"}
    kde = {"walkers": tuning.kde_walkers, "moves": "kde"}
    target, seconds, settings = {
        "blackjax": ("with_blackjax:fit", nuts, tuning.blackjax._asdict()),
        "blackjax-pretuned": ("with_blackjax:fit_pretuned", nuts, {"step_size": tuning.step_size}),
        "nutpie": ("with_nutpie:fit", nuts, nutpie),
        "emcee-de": ("with_emcee:fit_tuned", ensemble, de),
        "emcee-kde": ("with_emcee:fit_tuned", ensemble, kde),
        "emcee-default": ("with_emcee:fit_default", tuning.default_seconds, {}),
    }[sampler]
    arguments = {"name": name, "draws": known.draws, "optimum": known.optimum}
    arguments |= settings | {"cap": options.cap_or(seconds)}
    copies = processes.run_on_each_core(target, arguments, options.cores)
    runs = [[replace(copy, result=chains) for chains in copy.result] for copy in copies]
    return list(zip(*runs, strict=False))


def run(options):
    def measure(name, sampler, _):
        truth = reference(name).truth
        if sampler == "credfit":
            return credfit_warm("fit", name, truth, options)
        repeats = run_peer(name, sampler, options)
        return median_cost(warm_cost(copies, list(truth.marginals), truth) for copies in repeats)

    problems, samplers = options.chosen_problems(PROBLEMS), options.chosen_samplers(SAMPLERS)
    print_comparison("Fits, warm", CAPTION, problems, samplers, measure, groups=GROUPS)
