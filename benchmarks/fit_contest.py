"""credfit against the MCMC peers on any ``FitProblem``. A suite is a table of tunings."""

from dataclasses import replace
from typing import NamedTuple

from benchmarks import processes
from benchmarks.contests import credfit_warm
from benchmarks.reference import reference
from benchmarks.scoring import median_cost, warm_cost
from benchmarks.tables import NOT_RUN, print_comparison

BLACKJAX, NUTPIE, DE = ("blackjax",), ("nutpie",), ("emcee-de",)  # to add up in a Tuning's `behind`
RULES = """\
Seconds to a bulk ESS of 2000 in every parameter, and the ratio to credfit's. credfit's is the
median over seeds of a whole call with no start, evidence included. A peer starts at the optimum,
with the best settings of a grid for that problem, and pays for its warm-up plus its sampling scaled
to exactly that ESS. emcee pays for the least burn-in that spreads a small ball; `emcee-de` and
`emcee-kde` are vectorised, with DEMove and KDEMove. ">" marks a run too short to give more than a
lower bound, and "-" a peer that cannot run the model or is well behind another on it."""


class Adaptation(NamedTuple):
    warm_up: int
    target_accept: float


class Tuning(NamedTuple):
    """The best of a grid for each peer that can run a problem, and how long each kind samples.

    Ensembles stop at 256 walkers: a larger one would reach the ESS before it forgot its start.
    """

    de_walkers: int
    kde_walkers: int
    ensemble_seconds: float
    blackjax: Adaptation | None = None
    nutpie: Adaptation | None = None
    nuts_seconds: float = 0.1
    step_size: float | None = None  # of the pretuned BlackJAX, in posterior sds
    default_seconds: float = 3
    low_rank: bool = True  # nutpie's mass, which is otherwise diagonal
    behind: tuple[str, ...] = ()  # peers that lose clearly to another

    def peers(self):
        """For each, its runner, its seconds of sampling and its settings."""
        nuts, ensemble = self.nuts_seconds, self.ensemble_seconds
        walkers = {"de": self.de_walkers, "kde": self.kde_walkers}
        peers = {"emcee-default": ("with_emcee:fit_default", self.default_seconds, {})}
        for moves, count in walkers.items():
            settings = {"walkers": count, "moves": moves}
            peers[f"emcee-{moves}"] = "with_emcee:fit_tuned", ensemble, settings
        if self.blackjax:
            peers["blackjax"] = "with_blackjax:fit", nuts, self.blackjax._asdict()
        if self.nutpie:
            settings = self.nutpie._asdict() | {"low_rank": self.low_rank}
            peers["nutpie"] = "with_nutpie:fit", nuts, settings
        if self.step_size:
            settings = {"step_size": self.step_size}
            peers["blackjax-pretuned"] = "with_blackjax:fit_pretuned", nuts, settings
        return peers


def run_peer(key, tuning, sampler, options):
    """For each repeat, the copies that ran side by side."""
    target, seconds, settings = tuning.peers()[sampler]
    arguments = {"key": key, "draws": reference(key).draws, "optimum": reference(key).optimum}
    arguments |= settings | {"cap": options.cap_or(seconds)}
    copies = processes.run_on_each_core(target, arguments, options.cores)
    runs = [[replace(copy, result=chains) for chains in copy.result] for copy in copies]
    return list(zip(*runs, strict=False))


def names_of(keys):
    return [key.split("/")[1] for key in keys]


def print_warm(title, caption, tunings, samplers, options, **layout):
    """``tunings`` is by ``family/name``; ``layout`` goes to ``print_comparison``."""
    keys = dict(zip(names_of(tunings), tunings, strict=True))

    def measure(name, sampler, _):
        key = keys[name]
        tuning, truth = tunings[key], reference(key).truth
        if sampler == "credfit":
            return credfit_warm("fit", key, truth, options)
        if sampler not in tuning.peers() or options.leaves_out(sampler, tuning.behind):
            return NOT_RUN
        repeats = run_peer(key, tuning, sampler, options)
        return median_cost(warm_cost(copies, list(truth.marginals), truth) for copies in repeats)

    problems, samplers = options.chosen_problems(keys), options.chosen_samplers(samplers)
    print_comparison(title, f"{RULES}\n\n{caption}", problems, samplers, measure, **layout)
