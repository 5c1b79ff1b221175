"""A quick subset of ``python -m validation.calibration``."""

import pytest

from credfit import noise
from validation.calibration import CASES, LEVEL, SD, at_x, calibrated, p_value, ranks, two_sided

RUNS = {
    "split-normal": 40,
    "outliers": 30,
    "poisson": 30,
    "limits": 40,
    "calibration": 40,
    "together": 15,
}


@pytest.mark.parametrize("name", RUNS)
def test_the_ranks_of_the_truths_are_uniform(name):
    found, refused = ranks(CASES[name], RUNS[name])
    assert not refused
    assert p_value(found) > LEVEL


@pytest.mark.parametrize(
    "case",
    [
        at_x(SD / 2, calibrated),
        at_x(noise.Asymmetric(SD / 3, 2 * SD), lambda rng, y, _: two_sided(rng, y, SD / 3, 2 * SD)),
    ],
    ids=["calibration ignored", "sides swapped"],
)
def test_a_wrong_likelihood_is_caught(case):
    assert p_value(ranks(case, 15)[0]) < LEVEL
