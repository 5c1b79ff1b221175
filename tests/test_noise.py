"""Each noise by itself: its density, tails and simulator agree, and bad input is refused."""

import numpy as np
import pytest
from checks import BOX, ERRORS, X, Y, line
from scipy import integrate, stats

import credfit as cf
from credfit import noise
from credfit.noise.base import log_product

MODEL = 3.0
CONTINUOUS = [
    noise.Gaussian(0.7),
    noise.Gaussian(0.7, scatter=1.1),
    noise.SplitNormal(0.3, 2.0),
    noise.Asymmetric(0.3, 2.0),
    noise.StudentT(0.5, 2.5),
    noise.Outliers(0.4, 0.2, 5.0, scatter=0.3),
    noise.Outliers(0.4, 0.2, 5.0, centre=-2.0),
    noise.LogNormal(0.6),
]
COUNTS = [noise.Poisson(), noise.Poisson(background=0.4, exposure=0.1)]


def below(law, y):
    """The density's integral up to ``y``, with a break at its kink."""
    start = 0 if isinstance(law, noise.LogNormal) else -np.inf

    def density(value):
        return np.exp(law.log_density(value, MODEL, **law.settings))

    pieces = (start, min(y, MODEL)), (MODEL, max(y, MODEL))
    return sum(integrate.quad(density, *piece, epsabs=1e-11)[0] for piece in pieces)


@pytest.mark.parametrize("law", CONTINUOUS, ids=repr)
def test_the_density_integrates_to_one_and_to_its_tails(law):
    assert below(law, np.inf) == pytest.approx(1, abs=1e-7)
    for y in (0.9, 2.8, 3.0, 3.3, 7.0):
        assert np.exp(law.log_cdf(y, MODEL, **law.settings)) == pytest.approx(
            below(law, y), abs=1e-7
        )
        assert np.exp(law.log_sf(y, MODEL, **law.settings)) == pytest.approx(
            1 - below(law, y), abs=1e-7
        )


@pytest.mark.parametrize("law", CONTINUOUS, ids=repr)
def test_the_simulator_follows_the_density(law):
    y = law.simulate(np.random.default_rng(0), np.full(50_000, MODEL), **law.settings)
    assert stats.kstest(np.exp(law.log_cdf(y, MODEL, **law.settings)), "uniform").pvalue > 1e-4
    assert stats.kstest(law.residuals(y, MODEL, **law.settings), "norm").pvalue > 1e-4


@pytest.mark.parametrize("law", COUNTS, ids=repr)
def test_counts_sum_to_one_and_follow_their_simulator(law):
    counts = np.arange(60.0)
    chances = np.exp(law.log_density(counts, MODEL, **law.settings))
    assert chances.sum() == pytest.approx(1)
    assert np.exp(law.log_cdf(counts, MODEL, **law.settings)) == pytest.approx(chances.cumsum())
    at_least = np.exp(law.log_sf(counts, MODEL, **law.settings))
    assert at_least == pytest.approx(chances[::-1].cumsum()[::-1], abs=1e-15)
    y = law.simulate(np.random.default_rng(0), np.full(50_000, MODEL), **law.settings)
    seen = np.bincount(y.astype(int).clip(0, 5))
    assert stats.chisquare(seen, 50_000 * np.append(chances[:5], chances[5:].sum())).pvalue > 1e-4


@pytest.mark.parametrize("law", CONTINUOUS + COUNTS, ids=repr)
@pytest.mark.parametrize("points", [1, 5, 203])
def test_the_fast_sum_is_the_sum_of_the_densities(law, points):
    rng = np.random.default_rng(1)
    model, y = rng.uniform(1, 400, (4, points)), np.round(rng.uniform(1, 5, points))
    for shape in ((), (points,), (4, 1)):  # a number, one for each point, and a fitted one
        settings = {name: v * rng.uniform(0.9, 1, shape) for name, v in law.settings.items()}
        expected = law.log_density(y, model, **settings).sum(axis=1)
        assert law.total(y, model, **settings) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("size", [1e-200, 1e-40, 1.0, 1e45, 1e200])
def test_a_product_that_leaves_the_range_of_floats_is_still_right(size):
    factors = size * np.random.default_rng(2).uniform(0.5, 2, (3, 100))
    with np.errstate(all="ignore"):
        assert log_product(factors) == pytest.approx(np.log(factors).sum(axis=1), rel=1e-13)


def test_far_tails_do_not_underflow():
    with np.errstate(all="ignore"):
        for law in (CONTINUOUS[0], CONTINUOUS[2], CONTINUOUS[5], COUNTS[0]):
            assert np.isfinite(law.log_cdf(1.0, 1e4, **law.settings))
            assert np.isfinite(law.log_sf(1e4, 1.0, **law.settings))


def test_published_bars_are_the_mirror_image_of_split_normal_noise():
    y, model = 10.0, np.linspace(5, 15, 11)
    published = noise.Asymmetric(minus=0.5, plus=2.0)
    mirror = noise.SplitNormal(below=2.0, above=0.5)
    found = published.log_density(y, model, **published.settings)
    assert found == pytest.approx(mirror.log_density(y, model, **mirror.settings))
    # One bar away on either side, the likelihood has fallen by a half.
    at_bars = published.log_density(y, np.array([9.5, 12.0]), **published.settings)
    assert at_bars == pytest.approx(found.max() - 0.5)


class NoTails(noise.Noise):
    def log_density(self, y, model, width):
        return -np.abs(y - model) / width - np.log(2 * width)

    def simulate(self, rng, model, width):
        return rng.laplace(model, width)


LIMIT = np.arange(20) == 3
WHOLE = np.round(np.abs(Y)) + 1


@pytest.mark.parametrize(
    ("y", "errors", "options", "message"),
    [
        (Y, noise.SplitNormal(ERRORS, -1), {}, "SplitNormal's above in row 0"),
        (Y, noise.StudentT(1, dof=0), {}, "dof.*must be positive"),
        (Y, noise.StudentT, {}, "give the noise its settings"),
        (Y, noise.Outliers(1, fraction=1.5), {}, "between 0 and 1"),
        (Y, noise.Asymmetric([1, 2], 1), {}, "minus has shape"),
        (Y - 5, noise.LogNormal(0.1), {}, "row 0.*positive measurements"),
        (Y, noise.Poisson(), {}, "raw counts"),
        (Y, noise.Gaussian(1, scatter=-1), {}, "scatter.*not negative"),
        (Y, noise.Gaussian(covariance=np.eye(3)), {}, "must be 20 by 20"),
        (
            Y,
            noise.Gaussian(covariance=np.eye(20)),
            {"upper_limits": LIMIT},
            "limits cannot be.*cov",
        ),
        (Y, noise.Gaussian(covariance=np.eye(20)), {"x_errors": 1}, "x_errors cannot be.*cov"),
        (WHOLE, noise.Poisson(), {"upper_limits": LIMIT, "limit_sigma": 3}, "limit_sigma.*Poisson"),
        (Y, noise.StudentT(1), {"x_errors": 1, "xy_correlation": 0.5}, "xy_correlation.*StudentT"),
        (Y, NoTails(width=1), {"upper_limits": LIMIT}, "NoTails a log_cdf"),
        (Y, 1, {"upper_limits": LIMIT, "lower_limits": LIMIT}, "row 3.*upper and a lower"),
        (Y, 1, {"upper_limits": [3, 7]}, "true or false for each point"),
        (Y, 1, {"upper_limits": [0, 1]}, "true or false for each point"),
        (Y, 1, {"upper_limits": LIMIT, "limit_confidence": 95}, "between 0.5 and 1"),
        (Y, 1, {"upper_limits": LIMIT, "limit_confidence": 0.9, "limit_sigma": 2}, "not both"),
        (Y, None, {"upper_limits": LIMIT, "limit_sigma": 3}, "row 0.*needs an error"),
        (Y, 1, {"x_errors": -1}, "x error in row 0"),
        (Y, 1, {"x_errors": 1, "xy_correlation": 1}, "between -1 and 1"),
        (Y, 1, {"xy_correlation": 0.5}, "need x_errors"),
        (Y, 1, {"x_errors": 1, "x_components": 9}, "x_components is 1 to 4"),
        (Y, 1, {"calibration": 5}, "5 % is 0.05"),
        (Y, 1, {"calibration": np.full(20, 0.1)}, "which points share a factor"),
        (Y, 1, {"calibration": ({"a": 0.1}, ["a"] * 19 + ["b"])}, "no deviation for the group 'b'"),
        (Y, 1, {"calibration": (0.1, ["a", "b"])}, "a group for each of 20"),
        (Y, 1, {"calibration": 0.01 * (2 * np.eye(20) - 1)}, "not positive semi-definite"),
    ],
)
def test_data_that_make_no_sense_are_refused(y, errors, options, message):
    with pytest.raises(cf.InputError, match=message):
        cf.Dataset(X, y, errors, **options)


@pytest.mark.parametrize(
    ("errors", "priors", "message"),
    [
        (noise.Gaussian(1, scatter="jitter"), {}, "'jitter'.*needs a prior range"),
        (noise.Gaussian(1, scatter="jitter"), {"jitter": (0, np.inf)}, "needs a proper prior"),
        (noise.Gaussian(1, scatter="jitter"), {"jitter": (-1, 1)}, "must stay between 0 and inf"),
        (noise.Gaussian(1, scatter="jitter"), {"jiter": (0, 1)}, "Did you mean 'jitter'"),
        (noise.Gaussian(1, scatter="m"), {}, "parameter named 'm'.*noise"),
        (noise.StudentT(1, "dof"), {"dof": -2}, "dof is fixed at -2"),
    ],
)
def test_a_fitted_setting_needs_a_name_and_prior_of_its_own(errors, priors, message):
    with pytest.raises(cf.InputError, match=message):
        cf.fit(line, X, Y, errors, priors=BOX | priors)


def test_a_dataset_stands_in_for_all_three_arguments():
    data = cf.Dataset(X, Y, ERRORS)
    whole, parts = (cf.fit(line, *given, priors=BOX, seed=1) for given in ([data], [X, Y, ERRORS]))
    assert np.array_equal(whole.draws, parts.draws)
    with pytest.raises(cf.InputError, match="already holds y"):
        cf.fit(line, data, Y)
    with pytest.raises(cf.InputError, match="y is missing"):
        cf.fit(line, X)
