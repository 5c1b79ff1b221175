"""Models as people really write them."""

import math
import os
import threading
import time

import numpy as np
import pytest
from checks import BOX, ERRORS, X, Y, assert_moments, exact_line, least_squares, line
from scipy import integrate, stats

import credfit as cf


def with_if(x, m, b):
    return m * x + b if m > 0 else m * x + b


def with_math(x, m, b):
    return math.log(math.exp(m)) * x + b


def with_sum(x, m, b):
    weights = np.exp(0.01 * m) * np.ones_like(x)
    return m * x + b * len(x) * weights / np.sum(weights)


def with_max(x, m, b):
    scale = np.exp(0.01 * m) * np.ones_like(x)
    return m * x + b * scale / scale.max()


def with_interp(x, m, b):
    return np.interp(x, [0, 10], [b, b + 10 * m])


def with_quad(x, m, b):
    return integrate.quad(lambda _: m, 0, 1)[0] * x + b


def with_solver(x, m, b):
    return integrate.solve_ivp(lambda t, y: [m], (0, 10), [b], t_eval=x, first_step=10).y[0]


def writes_into_x(x, m, b):
    x *= m
    x += b
    return x


def writes_into_parameters(x, m, b):
    m *= 2
    return m * x / 2 + b


def accumulates(x, m, b):
    total = np.zeros_like(x)
    total += m * x
    total += b
    return total


def fails_the_batch_for_one_row(x, m, b):
    return np.full_like(x, np.nan) if np.any(m > 9.9) else m * x + b


def mixes_rows_only_near_the_peak(x, m, b):
    return np.where(np.abs(m - 2) < 0.3, np.mean(m), m) * x + b


BUFFER = np.empty(20)


def reuses_a_buffer(x, m, b):
    return np.add(m * x, b, out=BUFFER)


@pytest.mark.parametrize(
    "model",
    [
        with_if,
        with_math,
        with_sum,
        with_max,
        with_interp,
        with_quad,
        with_solver,
        writes_into_x,
        writes_into_parameters,
        accumulates,
        fails_the_batch_for_one_row,
        mixes_rows_only_near_the_peak,
        reuses_a_buffer,
    ],
)
def test_every_way_of_writing_a_line_gives_its_posterior(model):
    x = X.copy()
    post = cf.fit(model, x, Y, ERRORS, priors=BOX, seed=1, workers=1)
    assert_moments(post.chains, *exact_line())
    assert np.array_equal(x, X)
    assert np.allclose(post.predict(X), line(X, *post.draws.T[..., None]))


@pytest.mark.parametrize("count", range(2, 18))
def test_as_many_points_as_a_batch_has_rows(count):
    def flattens(x, m, b):
        return np.ravel(m) * x + np.ravel(b)

    x, y, errors = X[:count], Y[:count], ERRORS[:count]
    post = cf.fit(flattens, x, y, errors, ess=400, seed=1)
    assert_moments(post.chains, *exact_line(x, y, errors))


@pytest.mark.parametrize("root", [np.sqrt, math.sqrt])
def test_nan_in_part_of_the_prior_has_no_probability(root):
    post = cf.fit(
        lambda x, m, b: root(m + 5) ** 2 * x - 5 * x + b, X, Y, ERRORS, priors=BOX, seed=1
    )
    assert_moments(post.chains, *exact_line())
    (note,) = post.notes
    share = float(note.split(" %")[0].split()[-1]) / 100
    assert abs(share - 0.25) < 5 * np.sqrt(0.25 * 0.75 / 200)


def test_nan_everywhere_shows_one_parameter_set():
    with pytest.raises(cf.InputError, match=r"NaN.*m=-?\d.*b=-?\d"):
        cf.fit(lambda x, m, b: np.sqrt(-1 - m**2) * x + b, X, Y, ERRORS, priors=BOX)


def test_an_exception_keeps_its_traceback_and_gains_the_parameters():
    def fragile(x, m, b):
        if np.any(np.abs(m - 2) < 0.1):
            raise KeyError("table")
        return m * x + b

    with pytest.raises(KeyError, match=r"called with m=[12]\.\d+, b=") as caught:
        cf.fit(fragile, X, Y, ERRORS, priors=BOX, seed=1)
    assert caught.traceback[-1].name == "fragile"


def test_a_random_model_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(cf.InputError, match="two different answers"):
        cf.fit(lambda x, m, b: m * x + b + 1e-3 * rng.random(), X, Y, ERRORS, priors=BOX)


@pytest.mark.parametrize("wrap", [lambda value: value, float])
def test_the_model_never_sees_a_point_outside_the_prior(wrap):
    outside = []

    def watched(x, m, b):
        outside.append(bool(np.any((m < 2.05) | (m > 3) | (b < 0.1) | (b > 2))))
        return wrap(m) * x + b

    priors = {"m": (2.05, 3), "b": cf.priors.LogUniform(0.1, 2)}
    cf.fit(watched, X, Y, ERRORS, priors=priors, seed=1)
    assert outside
    assert not any(outside)


def test_an_unknown_scatter_gives_student_t():
    mean, sd = least_squares([X, np.ones(20)], Y, np.ones(20))
    squares = np.sum((Y - line(X, *mean)) ** 2)
    scatter = stats.gengamma(9, -2, scale=np.sqrt(squares / 2))
    post = cf.fit(line, X, Y, seed=1)
    assert_moments(
        post.chains, [*mean, scatter.mean()], [*sd * np.sqrt(squares / 16), scatter.std()]
    )
    assert list(post.best.values()) == pytest.approx([*mean, np.sqrt(squares / 21)], rel=1e-5)
    assert post.log_evidence is None


def test_a_slow_closure_uses_workers_and_gives_the_same_draws(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("credfit.problem.economy.polynomial.learn_polynomial", lambda *_: None)
    pause = 0.002

    def slow(x, a):
        time.sleep(pause)
        (tmp_path / str(os.getpid())).touch()
        return math.exp(a) * x

    options = {"priors": {"a": (0, 2)}, "ess": 400, "seed": 1}
    shared = cf.fit(slow, X, Y, ERRORS, workers=2, **options)
    assert len(list(tmp_path.iterdir())) == 3
    assert "sampling" in capsys.readouterr().err
    assert shared.evaluations < 1500
    pause = 0
    assert np.array_equal(shared.draws, cf.fit(slow, X, Y, ERRORS, workers=1, **options).draws)


def test_a_slow_model_that_cannot_be_sent_runs_here():
    lock = threading.Lock()

    def locked(x, m):
        with lock:
            time.sleep(0.002)
            return float(m) * x

    post = cf.fit(locked, X, Y, ERRORS, ess=400, seed=1, workers=2, progress=False)
    assert_moments(post.chains, *least_squares([X], Y, ERRORS))
