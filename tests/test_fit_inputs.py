"""Data, priors and options as people really give them."""

import functools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from checks import BOX, ERRORS, X, Y, assert_moments, exact_line, least_squares, line
from scipy import integrate, stats

import credfit as cf


def test_it_stops_at_the_precision_asked_for():
    for ess in (500, 2000, 8000):
        found = cf.fit(line, X, Y, ERRORS, priors=BOX, ess=ess, seed=1).summary()["ess"].min()
        assert ess <= found < 2 * ess


@pytest.mark.parametrize("calls", [1, 40, 120, 1500])
def test_ctrl_c_returns_what_exists(calls, monkeypatch):
    # The short cuts would be over before so many calls.
    monkeypatch.setattr("credfit.fitting.run.draw_exactly", lambda *_: None)
    monkeypatch.setattr("credfit.problem.economy.polynomial.learn_polynomial", lambda *_: None)
    made = []

    def interrupted(x, m, b):
        made.append(float(m))
        if len(made) == calls:
            raise KeyboardInterrupt
        return m * x + b

    with pytest.warns(cf.ConvergenceWarning, match="cut short"):
        post = cf.fit(interrupted, X, Y, ERRORS, priors=BOX, seed=1)
    assert not post.converged
    assert "NOT CONVERGED" in str(post)
    assert np.isfinite(post.draws).all()
    if calls == 1500:
        assert_moments(post.chains, *exact_line())


def test_max_seconds_returns_what_exists():
    with pytest.warns(cf.ConvergenceWarning, match="cut short"):
        post = cf.fit(line, X, Y, ERRORS, priors=BOX, max_seconds=1e-9)
    assert not post.converged


def test_a_start_may_lie_on_the_edge_but_not_outside():
    post = cf.fit(line, X, Y, ERRORS, priors=BOX, start={"m": 10, "b": -50}, seed=1)
    assert_moments(post.chains, *exact_line())
    with pytest.raises(cf.InputError, match=r"'m', 11, is outside .*\(-10, 10\)"):
        cf.fit(line, X, Y, ERRORS, priors=BOX, start={"m": 11})


@pytest.mark.parametrize("priors", [None, {"m": (-1e-29, 1e-29), "b": (-5e31, 5e31)}])
def test_tiny_and_huge_parameters_together(priors):
    post = cf.fit(line, X * 1e60, Y * 1e30, ERRORS * 1e30, priors=priors, seed=1)
    assert_moments(post.chains / [1e-30, 1e30], *exact_line())


@pytest.mark.parametrize("errors", [ERRORS, None])
@pytest.mark.parametrize("span", [1, 0.01])
def test_a_line_against_julian_dates(span, errors):
    post = cf.fit(line, 2459000.5 + span * X, Y, errors, seed=1)
    slope, offset = post.chains[..., 0], post.chains[..., 1]
    mean, sd = exact_line()
    if errors is None:
        sd = sd * np.sqrt(np.sum(((Y - line(X, *mean)) / ERRORS) ** 2) / (len(X) - 4))
    assert_moments(np.stack([slope * span, offset + slope * 2459000.5], axis=2), mean, sd)


@pytest.mark.parametrize("has_prior", [True, False])
@pytest.mark.parametrize("wrap", [np.asarray, lambda epoch: epoch, float])
def test_an_epoch_known_to_a_ten_thousandth_of_a_day(has_prior, wrap):
    def dip(t, epoch, depth):
        return 1 - depth * np.exp(-0.5 * ((t - wrap(epoch)) / 0.02) ** 2)

    t = np.linspace(-0.1, 0.1, 100)
    y = dip(t, 0.01, 0.1) + 0.0015 * np.random.default_rng(1).standard_normal(100)
    grid = np.linspace(0.009, 0.011, 2001)
    shapes = np.exp(-0.5 * ((t - grid[:, None]) / 0.02) ** 2) / 0.0015
    norms = (shapes**2).sum(axis=1)
    log_weight = 0.5 * (shapes @ (1 - y) / 0.0015) ** 2 / norms - 0.5 * np.log(norms)
    weight = np.exp(log_weight - log_weight.max())
    mean = np.average(grid, weights=weight)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=weight))
    priors = {"epoch": (2459000.4, 2459000.6), "depth": (0, 1)} if has_prior else None
    post = cf.fit(dip, t + 2459000.5, y, 0.0015, priors=priors, seed=1)
    assert_moments(post.chains[..., :1] - 2459000.5, mean, sd)


def test_every_kind_of_array_gives_the_same_draws_and_is_left_alone():
    x, y, errors = np.arange(1.0, 21), np.round(10 * Y), np.full(20, 5.0)
    expected = cf.fit(line, x, y, errors, seed=1).draws
    shuffled = np.random.default_rng(0).permutation(20)
    for convert in (
        list,
        tuple,
        lambda a: a.astype("f4"),
        lambda a: a.astype("u1"),
        lambda a: a.astype(">f8"),
        lambda a: a.astype(">i2"),
        lambda a: pd.Series(a, index=shuffled),
        lambda a: pd.Series(a, dtype="Int64"),
    ):
        given = [convert(array) for array in (x, y, errors)]
        assert np.array_equal(cf.fit(line, *given, seed=1).draws, expected)
        assert all(map(np.array_equal, given, (x, y, errors)))


@pytest.mark.parametrize("hide", [np.ma.masked_invalid, np.asarray])
def test_missing_points_are_left_out_and_counted(hide):
    y, errors, kept = Y.copy(), ERRORS.copy(), np.arange(20) % 7 > 0
    y[~kept], errors[7] = np.nan, 0
    post = cf.fit(line, X, hide(y), errors, priors=BOX, seed=1)
    assert_moments(post.chains, *exact_line(X[kept], Y[kept], ERRORS[kept]))
    assert post.points == 17
    assert "3 masked or NaN points were left out" in str(post)


@pytest.mark.parametrize("bad", [0, -1, np.inf, np.nan])
def test_a_bad_error_is_named_by_its_row(bad):
    with pytest.raises(cf.InputError, match="row 4"):
        cf.fit(line, X, Y, np.where(np.arange(20) == 4, bad, 1))


@pytest.mark.parametrize(
    ("model", "x", "y"),
    [
        (line, X, Y[:, None]),
        (line, X[:, None], Y),
        (lambda x, m, b: (m * x + b)[:, None], X, Y),
        (lambda x, m, b: m * x[0] + b * x[1], (X, np.ones(20)), Y),
        (lambda x, m, b: m * x[0] + b * x[1], np.array([X, np.ones(20)]), Y),
        (lambda x, m, b: m * x["t"] + b, {"t": X}, Y),
        (lambda x, m, b: m * X[x] + b, np.arange(20), Y),
    ],
)
def test_shapes_line_up_and_are_batched(model, x, y):
    calls = []

    def counted(x, m, b):
        calls.append(1)
        return model(x, m, b)

    assert_moments(cf.fit(counted, x, y, ERRORS, priors=BOX, seed=1).chains, *exact_line())
    assert len(calls) < 200


def test_a_model_that_returns_one_number():
    post = cf.fit(lambda x, level: level, None, Y, ERRORS, seed=1)
    assert_moments(post.chains, Y.mean(), 0.5 / np.sqrt(20))
    assert post.predict(X).shape == (len(post.draws), 20)


def test_an_image_on_a_meshgrid():
    grid = np.meshgrid(np.linspace(-1, 1, 9), np.linspace(-1, 1, 7))
    spot = np.exp(-3 * (grid[0] ** 2 + grid[1] ** 2))
    image = 4 * spot + 1 + 0.3 * np.random.default_rng(0).standard_normal(spot.shape)

    def model(xy, height, sky):
        x, y = xy
        return height * np.exp(-3 * (x**2 + y**2)) + sky

    post = cf.fit(model, grid, image, 0.3, seed=1)
    assert_moments(post.chains, *least_squares([spot.ravel(), np.ones(63)], image.ravel(), 0.3))
    assert post.predict().shape == (len(post.draws), 7, 9)


def test_a_shape_that_cannot_line_up_is_refused():
    with pytest.raises(cf.InputError, match=r"\(19,\).*\(20,\)"):
        cf.fit(line, X[1:], Y, ERRORS)


def test_errors_are_never_rescaled():
    mean, sd = exact_line()
    assert_moments(cf.fit(line, X, Y, 10 * ERRORS, seed=1).chains, mean, 10 * sd)


@pytest.mark.parametrize("wrap", [lambda value: value, float])
@pytest.mark.parametrize("errors", [ERRORS, None])
@pytest.mark.parametrize(
    ("model", "named"),
    [
        (lambda x, m, b, c: m * x + b, "'c'"),
        (lambda x, m, b, c: m * x + b + c, "'b', 'c'"),
        (lambda x, m, b, c: m * c * x + b, "'m', 'c'"),
        (lambda x, m, b, c: m * (x - c) + b, "'b', 'c'"),
    ],
)
def test_a_parameter_that_the_data_leave_free_needs_a_prior(model, named, errors, wrap):
    with pytest.raises(cf.ImproperPosterior, match=f"Give a prior for {named}"):
        cf.fit(lambda x, m, b, c: model(x, wrap(m), b, c), X, Y, errors, seed=1)


def test_exact_data_without_errors_are_refused():
    with pytest.raises(cf.InputError, match="exactly through"):
        cf.fit(line, X, 2 * X + 1, seed=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"M": (0, 1)}}, "Did you mean 'm'"),
        ({"priors": {"m": (3, 1)}}, r"'m'.*\(3, 1\)"),
        ({"priors": {"m": "wide"}}, "'m'.*not a prior"),
        ({"priors": {"m": stats.poisson(3)}}, "discrete"),
        ({"priors": {"m": stats.norm}}, "its settings"),
        ({"priors": {"m": 1, "b": 2}}, "no parameter to fit"),
        ({"priors": [(0, 1), (0, 1)]}, "dict"),
        ({"start": {"bb": 1}}, "Did you mean 'b'"),
        ({"start": {"b": np.nan}}, "finite"),
        ({"ess": 0}, "ess"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
        ({"method": "nuts"}, "method"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(cf.InputError, match=message):
        cf.fit(line, X, Y, ERRORS, **options)


def test_a_seed_repeats_and_the_global_generator_is_untouched():
    before = repr(np.random.get_state())  # noqa: NPY002
    first = cf.fit(line, X, Y, ERRORS)
    assert np.array_equal(first.draws, cf.fit(line, X, Y, ERRORS, seed=first.seed).draws)
    assert first.draws[0, 0] != cf.fit(line, X, Y, ERRORS).draws[0, 0]
    assert repr(np.random.get_state()) == before  # noqa: NPY002


def test_a_posterior_pushed_against_an_edge():
    (mean, _), (sd, _) = exact_line()
    edge = mean - 3 * sd
    post = cf.fit(line, X, Y, ERRORS, priors={"m": (0, edge)}, seed=1)
    cut = stats.truncnorm(-np.inf, -3, mean, sd)
    assert_moments(post.chains[..., :1], cut.mean(), cut.std())
    assert "cuts off 'm' at its upper edge" in str(post)
    assert post.best["m"] == pytest.approx(edge, abs=1e-4 * sd)
    assert not cf.fit(line, X, Y, ERRORS, priors=BOX, seed=1).notes


@pytest.mark.parametrize(
    ("prior", "twin"),
    [
        (cf.priors.Uniform(1, 9), stats.uniform(1, 8)),
        (cf.priors.LogUniform(0.1, 100), stats.loguniform(0.1, 100)),
        (cf.priors.Normal(5, 2), stats.norm(5, 2)),
        (cf.priors.LogNormal(2, 0.7), stats.lognorm(0.7, scale=2)),
        (stats.gamma(0.7, scale=3), stats.gamma(0.7, scale=3)),
        (stats.cauchy(1, 0.5), stats.cauchy(1, 0.5)),
        (stats.Normal(mu=5, sigma=2), stats.norm(5, 2)),
    ],
)
def test_each_prior_against_quadrature(prior, twin):
    low, high = np.clip(twin.support(), -20, 30)

    def density(value):
        return twin.pdf(value) * stats.norm.pdf(3, value, 1.5)

    z, first, second = (
        integrate.quad(lambda v, k=k: v**k * density(v), low, high, points=[1.5])[0]
        for k in range(3)
    )
    post = cf.fit(lambda x, a: a, None, [3.0], 1.5, priors={"a": prior}, seed=1)
    assert_moments(post.chains, first / z, np.sqrt(second / z - (first / z) ** 2))
    assert abs(post.log_evidence - np.log(z)) < 5 * post.log_evidence_error
    assert density(post.best["a"]) > 0.999 * density(np.linspace(low + 0.01, high, 9999)).max()


def test_fixed_values_defaults_and_callables():
    class Line:
        def __call__(self, x, m, /, *, b=1.0, label="unused"):
            return m * x + b

    exact = least_squares([X], Y - 1, ERRORS)
    assert_moments(cf.fit(Line(), X, Y, ERRORS, seed=1).chains, *exact)
    assert_moments(cf.fit(line, X, Y, ERRORS, priors={"b": 1}, seed=1).chains, *exact)
    assert_moments(cf.fit(functools.partial(line, b=1), X, Y, ERRORS, seed=1).chains, *exact)
    assert cf.fit(Line(), X, Y, ERRORS, priors={"b": (-9, 9)}, seed=1).names == ("m", "b")


def test_a_plain_fit_loads_only_numpy():
    program = (
        "import sys, credfit as cf\n"
        "print(cf.fit(lambda x, a: a * x, [1, 2], [1, 2], 1, priors={'a': (0, 5)}))\n"
        "assert not {'scipy', 'pandas', 'tqdm', 'loky', 'astropy'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("seed", range(4))
def test_a_phase_needs_a_prior(seed):
    def wave(x, height, phase):
        return height * np.sin(3 * x + phase)

    with pytest.raises(cf.ImproperPosterior, match="'phase'.*Periodic"):
        cf.fit(wave, X, wave(X, 5, 1) + Y - line(X, 2, 1), ERRORS, start={"phase": 1}, seed=seed)


@pytest.mark.parametrize("wrap", [lambda value: value, float])
@pytest.mark.parametrize("unit", [1e-12, 1e-24, 1e24])
def test_a_flat_prior_needs_no_hint_of_the_size(unit, wrap):
    post = cf.fit(lambda x, m, b: m * x + wrap(b) * unit, X, Y, ERRORS, seed=1)
    assert_moments(post.chains * [1, unit], *exact_line())


def test_an_activation_energy_in_joules_needs_no_start():
    def rate(temperature, factor, energy):
        return factor * np.exp(-energy / (1.380649e-23 * temperature))

    temperature = np.linspace(300, 400, 12)
    measured = rate(temperature, 1e13, 1.2e-19)
    best = cf.fit(rate, temperature, measured, 0.05 * measured, seed=1).best
    assert list(best.values()) == pytest.approx([1e13, 1.2e-19], rel=1e-4, abs=0)


def test_a_calibration_with_flat_priors_keeps_its_precision():
    def decay(x, height, time):
        return height * np.exp(-x / time)

    data = cf.Dataset(X, decay(X, 20, 3) + Y - line(X, 2, 1), ERRORS, calibration=0.1)
    for seed in range(3):
        post = cf.fit(decay, data, priors={"time": (0.1, 30)}, seed=seed)
        assert abs(post["time"].mean() - 3) < 4 * post["time"].std() < 1
