"""Every rule of the dual numbers, against central differences."""

import numpy as np
import pytest
from scipy import special

from credfit.problem import dual
from credfit.problem.dual import SEED, Dual

# Inside every function's domain, and clear of every kink.
A, B = np.array([0.23, 0.58, 0.91]), np.array([0.67, 0.31, 0.4])
POSITIVE_ONLY = {"power", "sqrt", "log", "log2", "log10"}
STEP = 1e-6
RULES = list(dual._PARTIALS)  # read from the source, so that no new rule goes untested


def assert_derivatives(function, *arguments):
    """With each argument dual by itself, and with all together."""
    every = range(len(arguments))
    for varied in [*([index] for index in every), every]:
        result = function(
            *(Dual(given, {i: SEED}) if i in varied else given for i, given in enumerate(arguments))
        )
        assert np.array_equal(result.value, function(*arguments))
        assert set(result.derivatives) == set(varied)
        for index in varied:
            above, below = (
                function(*(given + step * (i == index) for i, given in enumerate(arguments)))
                for step in (STEP, -STEP)
            )
            found = np.broadcast_to(result.derivatives[index], above.shape)
            assert found == pytest.approx((above - below) / (2 * STEP), rel=1e-7, abs=1e-8)


@pytest.mark.parametrize("name", RULES)
def test_each_rule(name):
    ufunc = getattr(np, name, None) or getattr(special, name)
    if name == "arccosh":
        return assert_derivatives(ufunc, 1 + A)
    for sign in [1] if name in POSITIVE_ONLY else [1, -1]:
        assert_derivatives(ufunc, *(sign * A, B)[: ufunc.nin])
        assert_derivatives(ufunc, *(sign * A, sign * B)[: ufunc.nin])


@pytest.mark.parametrize("exponent", [2, 3, -1, 1, 0])
def test_whole_powers_of_either_sign(exponent):
    assert_derivatives(lambda a: a**exponent, A - 0.5)


def accumulated(a, b):
    total = 2.0 * a
    total += a * b
    total /= 1 + b
    return total


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: np.exp(-0.5 * ((a - b) / b) ** 2) * a**1.5 - 10**b,
        lambda a, b: np.where(a > b, a * a, np.sin(b)),
        lambda a, b: np.where(a <= 0.5, 1.0, a * b),
        lambda a, b: np.sign(a - b) * a * b,
        lambda a, b: np.clip(a * b, 0.16, 0.3) + np.clip(a, None, b) + np.floor(3 * a) * b,
        lambda a, b: np.sinc(3 * a - b) + np.sinc(a - 0.58) * b,
        lambda a, b: 1 / -a - (2 - b) * (1 + a),
        accumulated,
    ],
)
def test_rules_chain(function):
    assert_derivatives(function, A, B)


@pytest.mark.parametrize("function", [np.asarray, bool, float, np.sum, np.cumsum, np.add.reduce])
def test_what_would_lose_the_derivatives_is_refused(function):
    with pytest.raises(TypeError):
        function(Dual(A, {0: SEED}))
