"""The model runs in single precision only where that changes nothing."""

import numpy as np
import pytest
from checks import assert_moments, least_squares

import credfit as cf

X = np.linspace(0, 10, 400)
NOISE = np.random.default_rng(0).standard_normal(400)


def fit_amplitude(shape, sd):
    """Returns the posterior of a in a * shape(x), and how many rows ran in single precision."""
    rows = []

    def model(x, a):
        if getattr(a, "dtype", None) == np.float32:
            rows.append(len(a))
        return a * shape(x, a)

    y = 3 * shape(X, 3.0) + sd * NOISE
    post = cf.fit(model, X, y, sd, priors={"a": (0, 10)}, seed=1)
    mean, spread = least_squares([shape(X, 3.0)], y, np.full(400, sd))
    assert_moments(post.chains, mean, spread)
    squares = np.sum(((y - mean * shape(X, 3.0)) / sd) ** 2)
    exact = -0.5 * squares - 400 * np.log(sd) - 199.5 * np.log(2 * np.pi) + np.log(spread[0] / 10)
    assert abs(post.log_evidence - exact) < 5 * post.log_evidence_error
    return post, sum(rows)


def test_an_ordinary_fit_uses_it():
    _, rows = fit_amplitude(lambda x, a: np.exp(-x / 3), 0.1)
    assert rows > 2000


@pytest.mark.parametrize(
    ("shape", "sd"),
    [
        (lambda x, a: np.exp(-x / 3), 1e-5),
        (lambda x, a: (x + 2459000.5) - 2459000.5, 0.1),
        (lambda x, a: x * 1e-30 * 1e-30 * 1e30 * 1e30, 0.1),
    ],
    ids=["precise data", "cancellation", "underflow"],
)
def test_a_fit_that_it_would_harm_does_not(shape, sd):
    _, rows = fit_amplitude(shape, sd)
    assert rows < 100


def test_what_overflows_is_done_again_in_double_precision():
    post, _ = fit_amplitude(lambda x, a: (x + 1) * 1e30 * 1e30 / 1e30 / 1e30, 0.1)
    assert not post.notes
