"""Whole fits with real error bars, against exact answers."""

import math
import re
import tracemalloc

import numpy as np
import pytest
from checks import BOX, ERRORS, X, Y, assert_same_posterior, least_squares, line
from grids import assert_matches, assert_share_below, on_grid
from scipy import integrate, stats

import credfit as cf
from credfit import noise


def flux(x, F):
    return F


def test_a_skewed_detector():
    errors = noise.SplitNormal(below=0.3, above=15)
    post = cf.fit(flux, None, [47.6, 60, 70], errors, priors={"F": (0, 200)}, seed=1)
    assert_matches(post, 43.904, 3.552, -13.9687)
    assert_share_below(post, "F", 34.82, 0.025)
    assert_share_below(post, "F", 47.90, 0.975)


def test_two_bands_with_correlated_errors():
    covariance = np.array([[144, 96], [96, 100]])
    errors = noise.Gaussian(covariance=covariance)
    post = cf.fit(lambda x, F, G: np.where(x, G, F), [0, 1], [42, 36], errors, seed=1)
    assert_matches(post, [42, 36], [12, 10])
    assert post.correlation().loc["F", "G"] == pytest.approx(0.8, abs=5 * 0.36 / math.sqrt(2000))


@pytest.mark.parametrize(
    ("calibration", "priors"),
    [
        (0.2, {}),
        ((0.2, ["one", "one"]), {}),
        (np.full((2, 2), 0.04), {}),
        (0.2, {"calibration": cf.priors.Normal(1, 0.2)}),  # sampled, instead of integrated out
    ],
)
def test_a_shared_calibration_multiplies_the_model(calibration, priors):
    data = cf.Dataset(None, [1.0, 1.5], [0.1, 0.15], calibration=calibration)
    post = cf.fit(flux, data, priors={"F": (0, 10)} | priors, seed=1)
    assert post.names == ("F", *priors)
    for value, share in ((0.981, 0.16), (1.206, 0.5), (1.549, 0.84)):
        assert_share_below(post, "F", value, share)


def test_calibration_by_group_is_the_same_integrated_out_or_sampled():
    groups = np.where(X < 5, "near", "far")
    data = cf.Dataset(X, Y, ERRORS, calibration=({"near": 0.1, "far": 0.03}, groups))
    closed = cf.fit(line, data, priors=BOX, seed=1)
    sampled = cf.fit(
        line, data, priors=BOX | {"calibration_far": cf.priors.Normal(1, 0.03)}, seed=2
    )
    assert sampled.names == ("m", "b", "calibration_near", "calibration_far")

    class Leading:
        chains = sampled.chains[..., :2]

    assert_same_posterior(closed, Leading)
    error = np.hypot(closed.log_evidence_error, sampled.log_evidence_error)
    assert abs(closed.log_evidence - sampled.log_evidence) < 5 * error


@pytest.mark.parametrize(
    ("level", "sigmas"), [({"limit_sigma": 3}, 3), ({"limit_confidence": 0.95}, 1.6448536)]
)
@pytest.mark.parametrize("blank", [np.nan, 0.0])
def test_a_limit_with_only_a_level_takes_its_noise_from_that(level, sigmas, blank):
    y, errors, upper = [-0.4, 1.2, 2.4], [1.0, 0.8, blank], [False, False, True]
    data = cf.Dataset(None, y, errors, upper_limits=upper, **level)

    def log_density(F):  # the negative flux is a measurement like any other
        measured = stats.norm.logpdf(y[:2], F, errors[:2]).sum(axis=-1, keepdims=True)
        return measured + stats.norm.logcdf(2.4, F, 2.4 / sigmas) - np.log(20)

    post = cf.fit(flux, data, priors={"F": (-10, 10)}, seed=1)
    assert_matches(post, *on_grid(log_density, [(-10, 10)]))
    with pytest.raises(cf.InputError, match="limit in row 2.*limit_sigma=3"):
        cf.Dataset(None, y, errors, upper_limits=upper)


def printed(post, pattern):
    return float(re.search(pattern, str(post))[1])


def test_only_limits_give_a_result_that_is_reported_as_a_limit():
    data = cf.Dataset(None, [3.0, 4.5], upper_limits=[True, True], limit_sigma=3)
    post = cf.fit(flux, data, priors={"F": (0, 50)}, seed=1)

    def likelihood(F):
        return stats.norm.cdf(3, F, 1) * stats.norm.cdf(4.5, F, 1.5)

    limit = post.upper_limit("F")
    share = integrate.quad(likelihood, 0, limit)[0] / integrate.quad(likelihood, 0, 50)[0]
    assert share == pytest.approx(0.95, abs=5 * math.sqrt(0.95 * 0.05 / 2000))
    assert printed(post, r"< (\S+) \(upper limit") == pytest.approx(limit, abs=0.05)
    with pytest.raises(cf.ImproperPosterior, match="'F'"):
        cf.fit(flux, data, seed=1)


def test_lower_limits_mirror_upper_ones():
    data = cf.Dataset(None, [3.0, 4.5], 1.0, lower_limits=[True, True])
    post = cf.fit(flux, data, priors={"F": (-20, 9)}, seed=1)

    def log_density(F):
        return stats.norm.logsf([3, 4.5], F).sum(axis=-1) - np.log(29)

    assert_matches(post, *on_grid(log_density, [(-20, 9)], 2000))
    assert printed(post, r"> (\S+) \(lower limit") == pytest.approx(post.lower_limit("F"), abs=0.05)


class Laplace(noise.Noise):
    def log_density(self, y, model, width):
        return -abs(y - model) / width - np.log(2 * width)

    def simulate(self, rng, model, width):
        return rng.laplace(model, width)


LEVELS = np.array([4.1, 5.3, 4.8, 9.7, 5.0, 4.4, 5.9, 3.6])


@pytest.mark.parametrize(
    ("errors", "law"),
    [
        (noise.Gaussian(0.5, scatter="s"), lambda F, s: stats.norm(F, np.hypot(0.5, s))),
        (noise.StudentT("s", 3), lambda F, s: stats.t(3, F, s)),
        (noise.StudentT(0.5, "s"), lambda F, s: stats.t(s, F, 0.5)),
        (noise.LogNormal("s"), lambda F, s: stats.lognorm(s, scale=F)),
        (Laplace(width="s"), stats.laplace),
    ],
    ids=["scatter", "scale", "dof", "log-normal", "own"],
)
def test_a_fitted_setting_against_a_grid(errors, law):
    box = {"F": (1, 10), "s": (0.05, 4)}
    post = cf.fit(flux, None, LEVELS, errors, priors=box, seed=1)

    def log_density(F, s):
        return law(F, s).logpdf(LEVELS).sum(axis=-1) - np.log(9 * 3.95)

    assert_matches(post, *on_grid(log_density, box.values()))


def test_each_points_probability_of_being_an_outlier():
    y = np.append(LEVELS, [7.0, np.nan])
    post = cf.fit(flux, None, y, noise.Outliers(0.6, 0.1, 4.0), priors={"F": (0, 10)}, seed=1)
    F = np.linspace(0, 10, 2001)[:, None]
    good = 0.9 * stats.norm.pdf(y[:-1], F, 0.6)
    bad = 0.1 * stats.norm.pdf(y[:-1], F, np.hypot(0.6, 4))
    weights, shares = (good + bad).prod(axis=1), bad / (good + bad)
    expected = np.average(shares, axis=0, weights=weights)
    spread = np.sqrt(np.average((shares - expected) ** 2, axis=0, weights=weights))
    found = post.outlier_probability()
    assert np.all(np.abs(found[:-1] - expected) < 5 * spread / math.sqrt(2000) + 1e-9)
    assert np.isnan(found[-1])


def test_counts_are_unbiased_at_half_a_count_a_bin():
    x = np.linspace(-5, 5, 200)
    rng = np.random.default_rng(0)

    def source(x, height, background):
        return height * np.exp(-0.5 * x**2) + background

    truth = np.array([0.8, 0.3])
    assert source(x, *truth).mean() == pytest.approx(0.5, abs=0.01)
    box = {"height": (-0.2, 10), "background": (0, 10)}
    found = [
        list(cf.fit(source, x, y, noise.Poisson(), priors=box, ess=400, seed=1).best.values())
        for y in rng.poisson(source(x, *truth), (120, 200))
    ]
    assert np.all(np.abs(np.mean(found, axis=0) - truth) < 4 * stats.sem(found))


def test_counts_that_are_all_zero_on_a_known_background():
    errors = noise.Poisson(background=0.5, exposure=[1, 2, 2])
    post = cf.fit(flux, None, [0, 0, 0], errors, priors={"F": (0, 20)}, seed=1)
    assert_matches(post, 0.2, 0.2, -1.5 - np.log(5 * 20))  # an exponential


def test_a_covariance_must_be_symmetric_and_positive_definite():
    lopsided = np.eye(20) + 0.3 * np.eye(20, k=1)
    for matrix, message in ((lopsided, "not symmetric"), (2 * np.eye(20) - 1, "not positive def")):
        with pytest.raises(cf.InputError, match=message):
            cf.fit(line, X, Y, noise.Gaussian(covariance=matrix))
    with pytest.raises(cf.InputError, match="not positive definite"):
        cf.fit(line, X, Y, noise.Gaussian(covariance=np.outer(X + 1, X + 1)))


def generalised_least_squares(x, y, covariance):
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), np.column_stack([x, x**0, y]))
    return least_squares(whitened.T[:2], whitened[:, 2], np.ones(len(x)))


def test_a_masked_point_drops_its_row_and_column():
    covariance = 0.25 * 0.7 ** np.abs(np.subtract.outer(range(20), range(20)))
    kept = np.arange(20) % 7 != 2
    given = covariance.copy()
    given[2] = given[:, 2] = np.nan
    post = cf.fit(line, X, np.ma.array(Y, mask=~kept), noise.Gaussian(covariance=given), seed=1)
    assert post.points == 17
    assert_matches(post, *generalised_least_squares(X[kept], Y[kept], covariance[kept][:, kept]))


def test_a_covariance_of_2000_points_takes_far_less_than_a_gigabyte():
    x = np.linspace(0, 10, 2000)
    covariance = 0.2 * np.exp(-np.abs(np.subtract.outer(x, x))) + 0.1 * np.eye(2000)
    y = 2 * x + 1 + np.linalg.cholesky(covariance) @ np.random.default_rng(0).standard_normal(2000)
    tracemalloc.start()
    post = cf.fit(line, x, y, noise.Gaussian(covariance=covariance), ess=400, seed=1, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5e9
    assert_matches(post, *generalised_least_squares(x, y, covariance))


def test_errors_in_x_do_not_bias_a_slope_toward_zero():
    rng = np.random.default_rng(0)
    errors, box = noise.Gaussian(0.3, scatter="s"), {"m": (-10, 10), "b": (-20, 20), "s": (0, 3)}
    slopes, naive = [], []
    for _ in range(25):
        true = rng.uniform(-2, 2, 300)  # not a Gaussian, though one is assumed
        x, y = true + rng.normal(0, 0.5, 300), 2 * true + 1 + rng.normal(0, np.hypot(0.3, 1), 300)
        post = cf.fit(line, cf.Dataset(x, y, errors, x_errors=0.5), priors=box, ess=400, seed=1)
        slopes.append(post["m"].mean())
        naive.append(np.polyfit(x, y, 1)[0])
    assert post.names == ("m", "b", "s", "x_mean", "x_sd")
    assert abs(np.mean(slopes) - 2) < 4 * stats.sem(slopes)
    assert np.mean(naive) < 2 - 8 * stats.sem(slopes)


@pytest.mark.parametrize("y_error", [0.5, 0.03])
@pytest.mark.parametrize("sine", [np.sin, np.vectorize(math.sin)], ids=["batched", "own loop"])
def test_errors_in_x_on_a_curve_that_turns_within_them(y_error, sine):
    """With the smaller y error, a point near a crest has two separate places to come from."""
    rng = np.random.default_rng(1)
    true = rng.normal(2, 1.5, 8)
    x, y = true + rng.normal(0, 0.3, 8), 2 * np.sin(true) + rng.normal(0, y_error, 8)
    data = cf.Dataset(x, y, y_error, x_errors=0.3)
    priors = {"a": (1, 4), "x_mean": 2, "x_sd": 1.5}
    post = cf.fit(lambda x, a: a * sine(x), data, priors=priors, seed=1)

    def log_density(a):
        nodes = x + 0.3 * np.linspace(-7, 7, 1001)[:, None, None]
        density = stats.norm.pdf(nodes, 2, 1.5) * stats.norm.pdf(x, nodes, 0.3)
        density = density * np.exp(-0.5 * ((y - a * np.sin(nodes)) / y_error) ** 2)
        return np.log(density.sum(axis=0) * 0.3 * 0.014 / y_error / math.sqrt(math.tau)).sum(
            axis=-1
        )

    mean, sd, log_integral = on_grid(log_density, [(1, 4)], 300)
    assert_matches(post, mean, sd, log_integral - np.log(3), slack=0.02)  # the quadrature's own


def test_a_thousand_points_with_x_errors_are_not_a_thousand_parameters():
    rng = np.random.default_rng(2)
    true = rng.normal(3, 1, 1000)
    x, y = true + rng.normal(0, 0.15, 1000), 8 * np.exp(-true / 2) + rng.normal(0, 0.2, 1000)
    data = cf.Dataset(x, y, 0.2, x_errors=0.15)
    priors = {"a": (1, 20), "tau": (0.5, 10)}
    post = cf.fit(lambda x, a, tau: a * np.exp(-x / tau), data, priors=priors, ess=400, seed=1)
    assert post.names == ("a", "tau", "x_mean", "x_sd")
    assert np.all(np.abs(post.draws.mean(axis=0) - [8, 2, 3, 1]) < 4 * post.draws.std(axis=0))


@pytest.mark.parametrize(
    "model", [lambda x, a: a * (x - x.mean() ** 2) / len(x), lambda x, a: a * x * np.arange(20)]
)
def test_x_errors_need_a_model_of_each_x_by_itself(model):
    with pytest.raises(cf.InputError, match="depend on that x alone"):
        cf.fit(model, cf.Dataset(X, Y, ERRORS, x_errors=0.1), priors={"a": (0, 5)})


def test_a_curve_too_steep_to_integrate_over_is_refused():
    data = cf.Dataset(X, np.exp(X / 3), 1e-7, x_errors=0.3)
    with pytest.raises(cf.InputError, match="so steep"):
        cf.fit(lambda x, a: np.exp(x / a), data, priors={"a": (2, 4)}, seed=1)
