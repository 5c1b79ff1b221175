"""One seed of a quick subset of ``python -m validation``, on problems that need no outside data."""

import pytest

from validation.problems import PROBLEMS
from validation.trial import Verdict, run_trial

QUICK = [
    "flux-*",
    "linear-*",
    "sinusoid-a-phase",
    "aliases-nightly-cosine",
    "rosenbrock-2",
    "funnel-10",
    "two-gaussians-*",
    "two-bananas-2",
    "eggbox",
    "ring",
    "gaussian-50",
    "stuck-walkers",
    "plateau-*",
    "island-*",
    "huge-offset",
    "cauchy-*",
    "piled-on-bounds",
    "faint-peak-marginal",
    "interchangeable-peaks",
    "step",
]


@pytest.mark.parametrize("name", PROBLEMS.matching(*QUICK))
def test_the_default_method_is_right(name):
    trial = run_trial(PROBLEMS[name], seed=0)
    assert trial.verdict is Verdict.RIGHT, trial.message


@pytest.mark.parametrize("method", ["metropolis", "gibbs"])
@pytest.mark.parametrize("name", ["flux-lognormal", "piled-on-bounds"])
def test_the_classic_methods_are_right(name, method):
    trial = run_trial(PROBLEMS[name], seed=0, method=method)
    assert trial.verdict is Verdict.RIGHT, trial.message
