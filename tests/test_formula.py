"""Formulas agree with NumPy, and can do nothing but arithmetic."""

import inspect
import math
import pickle

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import credfit as cf
from credfit.cli.formula import FUNCTIONS, parse_condition, parse_expression, parse_formula
from credfit.cli.noises import parse_noise
from credfit.cli.priors import parse_priors
from credfit.errors import InputError
from credfit.problem.dual import SEED, Dual

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)
X = np.linspace(0.1, 0.9, 5)
VALUES = {"a": np.array([[0.7], [-1.3]]), "b": np.array([[2.0], [0.4]])}


def reaches_only_ufuncs(function):
    reachable = [function.__globals__[name] for name in function.__code__.co_names]
    return all(isinstance(getattr(each, "ufunc", each), np.ufunc) for each in reachable)


def _combine(parts):
    # Few brackets, so that precedence and the order of powers are tested too.
    return st.one_of(
        st.builds("{}{}{}".format, parts, st.sampled_from(["+", " - ", "*", "/", "**"]), parts),
        st.builds("{}({})".format, st.sampled_from(["", "exp", "log", "sqrt", "tanh"]), parts),
        st.builds("hypot({}, {})".format, parts, parts),
        st.builds("-{}".format, parts),
    )


@SEEDED
@given(st.recursive(st.sampled_from(["x", "a", "b", "pi", "TWO", "HALF"]), _combine), st.booleans())
def test_agrees_with_numpy(expression, caret):
    source = f"a*0 + b*0 + x*0 + {expression}"
    names = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "tanh", "hypot")}
    names |= {"pi": np.float64(np.pi), "TWO": np.float64(2), "HALF": np.float64(0.5)}
    typed = source.replace("TWO", "2").replace("HALF", "5e-1").replace("**", "^" if caret else "**")
    try:
        function = parse_formula(typed).function
    except InputError as error:
        # The refused constant is one that NumPy cannot compute either.
        part = str(error).split("'")[1]
        with np.errstate(all="ignore"):
            assert not np.isfinite(eval(part.replace("2", "TWO"), names))
        return
    with np.errstate(all="ignore"):
        expected = eval(source, names | VALUES | {"x": X})
        np.testing.assert_allclose(function(X, **VALUES), expected, rtol=1e-12)


@SEEDED
@given(st.lists(st.sampled_from([*"xa1e.,()*/+-^_ ", "exp", "lambda", "if", "True", "j", "np."])))
def test_any_text_is_arithmetic_or_refused(pieces):
    try:
        formula = parse_formula("".join(pieces))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert reaches_only_ufuncs(formula.function)


@SEEDED
@given(st.lists(st.sampled_from([*"ab12.,()*-^<>= ", "<=", "exp", "lambda", "and", "_"])))
def test_any_condition_is_a_comparison_or_refused(pieces):
    try:
        function = parse_condition("a <" + "".join(pieces))
    except InputError:
        return
    assert reaches_only_ufuncs(function)
    with np.errstate(all="ignore"):
        assert function(*[X] * function.__code__.co_argcount).dtype == bool


@SEEDED
@given(
    st.sampled_from(
        ["normal", "truncated", "ordered", "jointnormal", "stats.t", "student", "outliers"]
    ),
    st.lists(
        st.sampled_from([*"12,,,()[]- ", "low=", "dof=", "inf", "a", "normal(0,1)"]), max_size=9
    ),
)
def test_any_prior_or_noise_is_made_or_refused(family, pieces):
    text = f"{family}({''.join(pieces)})"
    for parse in (lambda: parse_priors([f"a={text}"], [])["a"], lambda: parse_noise(text, None)):
        try:
            assert not isinstance(parse(), str)
        except InputError as error:
            assert text in str(error)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if hasattr(math, name)])
def test_functions_agree_with_math(name):
    arguments = (0.4, 1.5) if name in ("atan2", "hypot", "pow") else (0.4 + (name == "acosh"),)
    function = parse_formula(f"{name}({', '.join('ab'[: len(arguments)])})").function
    assert function(X, *arguments) == pytest.approx(getattr(math, name)(*arguments), rel=1e-14)


@pytest.mark.parametrize(
    ("text", "parameters", "expected"),
    [
        ("y = m*x + b", "m b", 2 * X + 3),
        ("f(x) = -b*x^2 + a", "b a", -2 * X**2 + 3),
        ("A*exp(-lambda*x)", "A lambda", 2 * np.exp(-3 * X)),
        ("A*e^(-x/T)", "A T", 2 * np.exp(-X / 3)),
        ("d*x + e^2", "d e", 2 * X + 9),
        ("gamma*gamma(x + k)", "gamma k", [2 * math.gamma(x + 3) for x in X]),
        ("t*np.sin(2*np.pi*x) + T", "t T", 2 * np.sin(2 * np.pi * X) + 3),
        ("α × x² − µ", "α μ", 2 * X**2 - 3),
        ("max(x, 1/a) + ln(b)", "a b", np.maximum(X, 0.5) + np.log(3)),
    ],
)
def test_as_people_type_it(text, parameters, expected):
    function = parse_formula(text).function
    assert list(inspect.signature(function).parameters) == ["x", *parameters.split()]
    np.testing.assert_allclose(function(X, 2.0, 3.0), expected, rtol=1e-14)
    copy = pickle.loads(cloudpickle.dumps(function))
    np.testing.assert_array_equal(copy(X, 2.0, 3.0), function(X, 2.0, 3.0))


def test_e_as_a_parameter_is_pointed_out():
    assert "exp(1)" in parse_formula("a*x + e").notes[0]


def test_a_keyword_is_a_name_like_any_other(tmp_path):
    formula = parse_formula("lambda*x + lambda_ + None*x^2")
    assert formula.parameters == ("lambda", "lambda_", "None")
    priors = parse_priors(["lambda=0,5", "lambda_=3", "None=0"], ["lambda > 2"])
    post = cf.fit(formula.function, X, 2 * X + 3, 0.1, priors=priors, ess=400, seed=1)
    post.derive(twice=parse_expression("2*lambda")).save(tmp_path / "fit.nc")
    loaded = cf.load(tmp_path / "fit.nc")
    assert loaded.names == ("lambda", "twice")
    assert 2 < loaded["lambda"].min() == loaded["twice"].min() / 2


@pytest.mark.parametrize("exponent", [-17, -12, -3, -1, 0, 1, 2, 3, 6, 7, 16, 17, 2.5])
def test_a_power_is_right_whether_or_not_it_is_multiplied_out(exponent):
    function = parse_formula(f"(x - a)^({exponent})").function
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(function(X, 0.5), (X - 0.5) ** exponent, rtol=1e-14)


def test_a_repeated_term_is_worked_out_once():
    function = parse_formula("a*x^n / (k^n + x^n)").function
    assert len(function.__code__.co_names) == 5
    np.testing.assert_allclose(function(X, 2, 1.5, 3), 2 * X**1.5 / (3**1.5 + X**1.5))


def test_a_remembered_term_follows_x():
    function = parse_formula("a*sin(x1) + x2^0.3", predictors=2).function
    empty = len(cloudpickle.dumps(function))
    first, second = np.random.default_rng(0).random((2, 5000))
    for dtype in np.float64, np.float64, np.float32, np.float64:
        first[17] += 1
        x = first.astype(dtype, copy=False), second.astype(dtype)
        for a in 2.0, 3.0:
            np.testing.assert_array_equal(
                function(x, a), a * np.sin(x[0]) + x[1] ** 0.3, strict=True
            )
    assert len(cloudpickle.dumps(function)) == empty


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_formula_takes_dual_numbers_and_single_precision(name):
    try:
        function = parse_formula(f"{name}(a*x)").function
    except InputError:
        function = parse_formula(f"{name}(a*x, 0.25)").function
    x, a, step = X + name.endswith("cosh"), np.array([[0.97]]), 1e-6
    slope = function(x, Dual(a, {0: SEED}))
    expected = (function(x, a + step) - function(x, a - step)) / (2 * step)
    found = slope.derivatives[0] if isinstance(slope, Dual) else 0 * slope
    np.testing.assert_allclose(found + 0 * a, expected, rtol=1e-6, atol=1e-8)
    assert function(x.astype(np.float32), a.astype(np.float32)).dtype == np.float32


def test_plain_floats_follow_numpy():
    with np.errstate(all="ignore"):
        assert np.isnan(parse_formula("a^b").function(X, -2.0, 0.5))
        assert np.isinf(parse_formula("a/b").function(X, 1.0, 0.0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').getcwd()", "cannot contain"),
        ("a + x.T", "only arithmetic"),
        ("a + x.sum()", "only arithmetic"),
        ("a*__builtins__", "must start with a letter"),
        ("open(a)", "not a known function"),
        ("exp(*a)", "only arithmetic"),
        ("exp(**a)", "only arithmetic"),
        ("exp(x, a)", "one argument"),
        ("a if x else b", "cannot read"),
        ("a*x[0]", "cannot contain"),
        ("a*1j", "only arithmetic"),
        ("a*x // 2", "only arithmetic"),
        ("a*x + 1,5", "decimals with a point"),
        ("a*9**9**9**9", "too large"),
        ("a*1e999", "too large"),
        ("a*" + "9" * 3000, "too large"),
        ("a*0x" + "f" * 3900, "too large"),
        ("a + 1/0", "not a number"),
        ("(" * 1000 + "a" + ")" * 1000, "nested too deeply"),
        ("-" * 3000 + "a", "nested too deeply"),
        ("a^" * 1500 + "a", "nested too deeply"),
        ("a+" * 1500 + "a", "nested too deeply"),
        ("a+" * 10**6, "longer than"),
        ("2x + b", "every operator"),
        ("a*(x + 1", "brackets"),
        ("a(x + 1)", r"write a\*\(...\)"),
        ("a*Exp(x)", "did you mean exp"),
        ("a*sin", "is a function"),
        ("e*e^x", "both"),
        ("a*y", "cannot contain y"),
        ("2*x", "no parameter"),
        ("", "cannot read"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text)
