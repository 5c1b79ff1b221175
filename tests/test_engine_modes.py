"""What a result says of modes, and a slow model's bar. test_known_answers holds the moments."""

import math
import re
import time

import numpy as np
from checks import ERRORS, X, Y

import credfit as cf
from validation.harness import share_deviation
from validation.problems import PROBLEMS


def test_every_mode_of_the_eggbox_is_listed_with_its_weight():
    problem = PROBLEMS["eggbox"]
    post = problem.run(seed=0)
    values = dict(zip(post.names, np.moveaxis(post.chains, -1, 0), strict=True))
    assert len(post.modes) == len(problem.truth.regions)
    for region in problem.truth.regions.values():
        inside = region.contains(values)
        (mode,) = [
            mode
            for mode in post.modes
            if region.contains(dict(zip(post.names, np.median(mode.draws, axis=0), strict=True)))
        ]
        assert mode.weight == inside.mean()
        assert abs(share_deviation(inside, region.weight, np.inf, 1)) < 5


def test_a_deep_maximum_of_no_mass_holds_no_chain_and_is_no_mode():
    post = PROBLEMS["stuck-walkers"].run(seed=0)
    assert (post.chains.sum(axis=2) < 0).all()
    assert len(post.modes) == 1


def test_a_slow_model_shows_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr("credfit.problem.economy.polynomial.learn_polynomial", lambda *_: None)

    def slow(x, m):
        time.sleep(0.003)
        return math.exp(m) * x

    cf.fit(slow, X, Y, ERRORS, priors={"m": (0, 2)}, ess=500, seed=1, workers=1)
    assert re.search(r"\d+/\d+ \[\d\d:\d\d<\d\d:\d\d", capsys.readouterr().err)
