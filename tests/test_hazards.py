"""A NaN in x, and y of extreme size: the right fit, or a refusal that names the cause."""

import numpy as np
import pandas as pd
import pytest
from checks import BOX, ERRORS, X, Y, assert_moments, exact_line, line

import credfit as cf

KEPT = np.arange(len(X)) != 3
GAP, ONES = np.where(KEPT, X, np.nan), np.ones(len(X))


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (line, GAP),
        (lambda x, m, b: m * x + b * ONES, GAP),
        (lambda x, m, b: m * x[0] + b * x[1], [GAP, ONES]),
        (lambda x, m, b: m * x[:, 0] + b * x[:, 1], np.column_stack([GAP, ONES])),
    ],
)
def test_a_point_without_x_is_left_out(model, x):
    post = cf.fit(model, x, Y, ERRORS, priors=BOX, seed=1)
    assert_moments(post.chains, *exact_line(X[KEPT], Y[KEPT], ERRORS[KEPT]))
    assert "1 masked or NaN point was left out" in post.notes


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (lambda x, m, b: m * (x - x.mean()) + b, GAP),
        (lambda x, m, b: np.where(x > np.median(x), m, b), GAP),
        (lambda x, m, b: np.array([m * int(each) + b for each in x]), GAP),
        (lambda x, m, b: m * x["t"] + b, pd.DataFrame({"t": GAP})),
    ],
)
def test_a_model_that_a_gap_spoils_is_refused(model, x):
    for fit in (cf.fit, cf.maximum_likelihood):
        with pytest.raises(cf.InputError, match="x is NaN in row 3"):
            fit(model, x, Y, ERRORS)


def test_a_gap_in_a_column_that_the_model_ignores_costs_no_point():
    table = pd.DataFrame({"t": X, "other": GAP})
    estimate = cf.maximum_likelihood(lambda x, m, b: m * x["t"] + b, table, Y, ERRORS)
    assert estimate.points == len(X)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_y_of_extreme_size(scale):
    for errors in (scale * ERRORS, None):
        with pytest.raises(cf.InputError, match="divide y and its errors by 1e"):
            cf.fit(line, X, scale * Y, errors)
    scaled = scale * Y, scale * ERRORS
    post = cf.fit(lambda x, m, b: scale * line(x, m, b), X, *scaled, priors=BOX, seed=1)
    assert_moments(post.chains, *exact_line(X, Y, ERRORS))
