"""Several data sets in one fit, new data after a fit, and units."""

import math

import astropy.units as u
import numpy as np
import pytest
from astropy import constants
from astropy.table import Table
from checks import BOX, ERRORS, X, Y, assert_same_posterior, exact_line, least_squares, line
from grids import assert_matches, on_grid
from scipy import stats

import credfit as cf
from credfit import noise
from credfit.priors import JointNormal, LogNormal, Normal, Periodic, Tabulated, Truncated

RNG = np.random.default_rng(5)
OTHER_X = np.linspace(3, 14, 12)
OTHER_Y = 2 * OTHER_X - 4 + RNG.normal(0, 1.5, 12)


def test_separate_offsets_against_their_closed_form():
    data = {"A": (line, cf.Dataset(X, Y, ERRORS)), "B 2": (line, cf.Dataset(OTHER_X, OTHER_Y, 1.5))}
    post = cf.fit_joint(data, separate=["b"], start={"b": 0}, seed=1)
    assert post.names == ("m", "b_A", "b_B_2") and post.points == 32
    first = np.arange(32) < 20
    columns = [np.append(X, OTHER_X), first, ~first]
    assert_matches(post, *least_squares(columns, np.append(Y, OTHER_Y), np.where(first, 0.5, 1.5)))
    expected = post["m"][:, None] * OTHER_X + post["b_B_2"][:, None]
    assert post.predict(label="B 2") == pytest.approx(expected)
    assert list(post.datasets) == ["A", "B 2"]
    with pytest.raises(cf.InputError, match="label is one of 'A', 'B 2'"):
        post.predict(X)


def test_two_instruments_with_their_own_offset_and_jitter():
    errors = noise.Gaussian(0.3, scatter="jitter")
    data = {
        "A": (line, cf.Dataset(X, Y, errors)),
        "B": (line, cf.Dataset(OTHER_X, OTHER_Y, errors)),
    }
    priors = BOX | {"jitter": (0, 3), "jitter_B": (0, 6)}
    post = cf.fit_joint(data, priors=priors, separate=["b", "jitter"], seed=1)
    assert post.names == ("m", "b_A", "b_B", "jitter_A", "jitter_B")

    def log_marginal(m, x, y, most):
        """Over the offset in closed form, and over the jitter on a grid."""
        variance = 0.09 + (most * (np.arange(600) + 0.5) / 600) ** 2
        squares = len(x) * np.var(y - m * x, axis=-1)[..., None]
        density = np.exp(-0.5 * squares / variance) * (math.tau * variance) ** ((1 - len(x)) / 2)
        return np.log(density.mean(axis=-1) / math.sqrt(len(x)) / 100)

    def log_density(m):
        return log_marginal(m, X, Y, 3) + log_marginal(m, OTHER_X, OTHER_Y, 6) - math.log(20)

    assert_matches(post, *on_grid(log_density, [(1.6, 2.4)]))


def test_different_models_and_noises_share_by_name():
    counts = RNG.poisson(2 * OTHER_X)
    data = {
        "line": (line, cf.Dataset(X, Y, ERRORS)),
        "counts": (lambda t, m: float(m) * t, cf.Dataset(OTHER_X, counts, noise.Poisson())),
    }
    post = cf.fit_joint(data, priors={"m": (0, 10), "b": (-50, 50)}, seed=1)

    def log_density(m, b):
        first = stats.norm.logpdf(Y, m * X + b, ERRORS).sum(axis=-1)
        return first + stats.poisson.logpmf(counts, m * OTHER_X).sum(axis=-1) - math.log(1000)

    assert_matches(post, *on_grid(log_density, [(1.7, 2.3), (-1, 2.6)], 150))


@pytest.mark.parametrize(
    ("data", "separate", "message"),
    [
        ({}, (), "not empty"),
        ({"A": (line, X, Y)}, (), "must be a pair"),
        ({"A": (line, cf.Dataset(X, Y, 1))}, ["bb"], "separate names 'bb'.*Did you mean 'b'"),
        (dict.fromkeys(["a b", "a-b"], (line, cf.Dataset(X, Y, 1))), ["b"], "labels must differ"),
        ({"A": (lambda x, b, b_A: b * x + b_A, cf.Dataset(X, Y, 1))}, ["b"], "two parameters"),
    ],
)
def test_a_joint_fit_that_makes_no_sense_is_refused(data, separate, message):
    with pytest.raises(cf.InputError, match=message):
        cf.fit_joint(data, separate=separate)


def flux(x, F):
    return F


@pytest.mark.parametrize(
    ("prior", "errors", "values", "exact"),
    [
        ((0, 200), 14, [48.0, 51.7, 62.0], (53.900, 8.083, -13.2321)),
        (LogNormal(35, 0.4), 14, [48.0, 51.7, 62.0], (49.904, 7.721, -12.4041)),
        ((0, 200), noise.SplitNormal(0.3, 15), [70, 60, 47.6], (43.904, 3.552, -13.9687)),
    ],
)
def test_one_measurement_at_a_time_is_the_same_as_all_at_once(prior, errors, values, exact):
    post = first = cf.fit(flux, None, values[0], errors, priors={"F": prior}, seed=1)
    for seed, value in enumerate(values[1:]):
        post = post.update(None, value, errors, seed=seed)
    assert_matches(post, *exact)
    assert (first.points, post.points) == (1, 3)


def test_an_update_far_in_the_old_posteriors_tail_is_still_exact():
    old = cf.fit(line, X, Y, ERRORS, priors=BOX, seed=1).derive(twice=lambda m: 2 * m)
    post = old.update(cf.Dataset(OTHER_X, OTHER_Y, 0.05), seed=2)
    errors = np.append(ERRORS, np.full(12, 0.05))
    assert_matches(post, *exact_line(np.append(X, OTHER_X), np.append(Y, OTHER_Y), errors))
    assert post.predict().shape == (len(post.draws), 32)


def test_an_update_starts_from_the_modes_that_were_found():
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 100, 40))
    y = np.sin(4.3 * t) + rng.normal(0, 0.3, 40)

    def wave(t, rate):
        return np.sin(rate * t)

    priors = {"rate": (0.1, 10)}
    post = cf.fit(wave, t[::2], y[::2], 0.3, priors=priors, seed=1).update(
        t[1::2], y[1::2], 0.3, seed=1
    )
    afresh = cf.fit(wave, t, y, 0.3, priors=priors, seed=1)
    assert_same_posterior(post, afresh)
    assert post.evaluations < afresh.evaluations / 2


def test_an_update_may_bring_its_own_noise_and_names_its_data_set():
    data = {"A": (line, cf.Dataset(X, Y, ERRORS)), "B": (line, cf.Dataset(X, Y + 3, ERRORS))}
    old = cf.fit_joint(data, priors=BOX, separate="b", seed=1)
    errors = noise.Gaussian(0.5, scatter="jitter")
    post = old.update(X, Y + 3, errors, label="B", priors={"jitter": (0, 2)}, seed=1)
    assert post.names == ("m", "b_A", "b_B", "jitter")
    assert post["b_B"].std() < post["b_A"].std()
    with pytest.raises(cf.InputError, match="'m' is the posterior"):
        old.update(X, Y, ERRORS, label="A", priors={"m": (0, 1)})
    with pytest.raises(cf.InputError, match="only the result of a fit"):
        cf.sample(lambda a: -a * a, {"a": (-5, 5)}, seed=1).update(X, Y, ERRORS)


def test_an_update_with_x_errors_shares_the_distribution_of_the_true_x():
    priors = BOX | {"x_mean": (0, 10), "x_sd": (1, 10)}
    halves = [cf.Dataset(X[k::2], Y[k::2], 0.5, x_errors=0.4) for k in (0, 1)]
    post = cf.fit(line, halves[0], priors=priors, seed=1).update(halves[1], seed=2)
    assert_same_posterior(
        post, cf.fit(line, cf.Dataset(X, Y, 0.5, x_errors=0.4), priors=priors, seed=3)
    )


SLOPE = u.mJy / u.nm  # which is one Jy / µm
WITH_UNITS = {"m": (-10 * SLOPE, 10 * u.Jy / u.um), "b": [-5e4, 5e4] * u.mJy}


def test_units_are_converted_and_results_carry_them():
    post = cf.fit(line, X * u.um, Y * u.Jy, 1e3 * ERRORS * u.mJy, priors=WITH_UNITS, seed=1)
    mean, sd = exact_line()
    plain = cf.fit(line, X, Y, ERRORS, priors=BOX, seed=2)
    assert_matches(
        post, mean * [1, 1e3], sd * [1, 1e3], plain.log_evidence, slack=5 * plain.log_evidence_error
    )
    assert post["b"].unit == post.best["b"].unit == post.modes[0]["b"].unit == u.mJy
    assert list(post.summary()["unit"]) == ["mJy / nm", "mJy"] and "b [mJy]" in str(post)
    expected = post["m"] * (2 * u.um) + post["b"]
    assert u.allclose(post.predict([2000] * u.nm)[:, 0], expected)
    assert post.probability(lambda b: b > 0.9 * u.Jy) == np.mean(post.draws[:, 1] > 900)
    assert u.allclose(post.derive(zero=lambda m, b: -b / m)["zero"], -post["b"] / post["m"])
    twice = post.update(1e3 * X * u.nm, 1e3 * Y * u.mJy, 0.5 * u.Jy, seed=1)
    assert_matches(twice, mean * [1, 1e3], sd * [1, 1e3] / math.sqrt(2))


def test_units_stay_out_of_the_hot_loop_where_the_model_allows():
    with_quantities = []

    def decay(t, height, lifetime):
        with_quantities.append(hasattr(t, "unit"))
        return height * np.exp(-t / lifetime)

    y = 5 * np.exp(-X / 3) + RNG.normal(0, 0.1, 20)
    priors = {"height": (0, 9e3 * u.mV), "lifetime": LogNormal(200 * u.min, 1)}
    post = cf.fit(decay, X * u.h, y * u.V, 0.1 * u.V, priors=priors, seed=1)
    assert sum(with_quantities) < 10 and not any(with_quantities[10:])
    plain = cf.fit(
        decay,
        60 * X,
        1e3 * y,
        100,
        priors={"height": (0, 9e3), "lifetime": LogNormal(200, 1)},
        seed=2,
    )
    assert_same_posterior(post, plain)


def test_a_model_with_constants_and_conversions_of_its_own():
    def planck(wavelength, T, size):
        frequency = wavelength.to(u.Hz, u.spectral())
        photons = 1 / np.expm1(constants.h * frequency / (constants.k_B * T))
        return size * 2 * constants.h * frequency**3 / constants.c**2 * photons

    def plain(micron, T, size):
        return size * 3.9728917e19 / micron**3 / np.expm1(14387.7688 / (micron * T))

    micron = np.array([60.0, 100, 160, 250, 500])
    y = plain(micron, 30, 1e-9)
    priors = {"T": (10 * u.K, 60 * u.K), "size": (0, 1e-8)}
    post = cf.fit(planck, micron * u.um, y * u.Jy, 0.05 * y * u.Jy, priors=priors, seed=1)
    assert_same_posterior(
        post, cf.fit(plain, micron, y, 0.05 * y, priors=priors | {"T": (10, 60)}, seed=2)
    )


def test_every_kind_of_error_and_prior_takes_units():
    def fit(jy, mjy, um, nm, slope):
        errors = noise.Gaussian(500 * mjy, scatter="s")
        data = cf.Dataset(X * um, Y * jy, errors, x_errors=100 * nm)
        priors = {
            ("m", "b"): JointNormal([2 * slope, 1 * jy], [[1, 0.5], [0.5, 4]]),
            "s": Truncated(Normal(0 * jy, 500 * mjy), 0),
            "x_mean": Tabulated(np.array([0, 5, 10]) * um, [0, 1, 0]),
            "x_sd": 3000 * nm,
        }
        return cf.fit(line, data, priors=priors, seed=1)

    post = fit(u.Jy, u.mJy, u.um, u.nm, SLOPE)
    assert_same_posterior(post, fit(1, 1e-3, 1, 1e-3, 1))
    assert [post[name].unit for name in post.names] == [SLOPE, u.Jy, u.Jy, u.um]


def test_a_fitted_setting_and_a_covariance_in_other_units_than_y():
    errors = noise.Gaussian(covariance=1e4 * (np.eye(20) + 1) * u.mJy**2, scatter="s")
    post = cf.fit(line, X, Y * u.Jy, errors, priors=BOX | {"s": (0, 2e3 * u.mJy)}, seed=1)
    plain = noise.Gaussian(covariance=1e4 * (np.eye(20) + 1), scatter="s")
    in_mjy = cf.fit(
        lambda x, m, b: 1e3 * line(x, m, b), X, 1e3 * Y, plain, priors=BOX | {"s": (0, 2e3)}, seed=2
    )
    assert_same_posterior(post, in_mjy)
    assert cf.fit(line, X, Y * u.Jy, priors=BOX, seed=1)["scatter"].unit == u.Jy


def test_an_angle_in_degrees_is_never_taken_for_radians():
    y = 2 * np.sin(X + 0.02)
    x = np.degrees(X) * u.deg
    priors = {"a": (0, 5 * u.V), "phase": Periodic(0, 360 * u.deg)}
    post = cf.fit(
        lambda x, a, phase: a * np.sin(x + phase), x, y * u.V, 0.1 * u.V, priors=priors, seed=1
    )
    assert u.isclose(post.best["phase"], 0.02 * u.rad, rtol=1e-4)
    bare = cf.fit(
        lambda x, a: a * np.sin(x), x, 2 * np.sin(X) * u.V, 0.1, priors={"a": (0, 5)}, seed=1
    )
    assert bare.best["a"] == pytest.approx(2) and not bare.notes


def test_columns_with_units_and_priors_without_are_plain_numbers():
    table = Table({"x": X, "y": Y, "e": 1e3 * ERRORS}, units={"x": "um", "y": "Jy", "e": "mJy"})
    post = cf.fit(line, table["x"], table["y"], table["e"], priors=BOX, seed=1)
    assert_matches(post, *exact_line())
    assert "given x in um, and its output taken to be in Jy" in post.notes[0]
    with pytest.raises(cf.InputError, match="different units"):
        post.update(table["x"], 1e3 * Y * u.mJy, table["e"])


def test_a_start_gives_its_unit_to_a_parameter_without_a_prior():
    post = cf.fit(line, X * u.um, Y * u.Jy, 0.5, start={"m": 1 * SLOPE, "b": 0 * u.Jy}, seed=1)
    assert_matches(post, *exact_line())
    assert post.units == {"m": SLOPE, "b": u.Jy}


def test_a_users_own_likelihood_gets_quantities():
    post = cf.sample(
        lambda d: -0.5 * ((d - 2 * u.km) / (100 * u.m)) ** 2, {"d": (0, 5e3 * u.m)}, seed=1
    )
    assert_matches(post, 2000, 100)


@pytest.mark.parametrize(
    ("y", "errors", "priors", "start", "message"),
    [
        (Y * u.Jy, 1 * u.K, WITH_UNITS, {}, "errors is in K, which cannot be converted to Jy"),
        (Y, 1 * u.K, BOX, {}, "errors is in K, which cannot be converted to a plain number"),
        (Y * u.K, 1, WITH_UNITS, {}, "model's output is in .*cannot be converted to K"),
        (Y, 1, WITH_UNITS, {}, "model's output is in .*a plain number"),
        (Y * u.Jy, 1, WITH_UNITS | {"b": (0, 1 * u.K)}, {}, "units in the model do not match"),
        (Y * u.Jy, 1, WITH_UNITS | {"b": (1, 5 * u.Jy)}, {}, "'b'.*mixes Jy with the plain"),
        (Y * u.Jy, 1, WITH_UNITS, {"b": 1 * u.s}, "start of 'b' is in s"),
    ],
)
def test_a_mismatch_of_units_is_an_error(y, errors, priors, start, message):
    with pytest.raises(cf.InputError, match=message):
        cf.fit(line, X * u.um, y, errors, priors=priors, start=start)
