"""A cheaper form of the likelihood is used only where that changes nothing."""

import math

import numpy as np
import pytest
from checks import assert_moments, least_squares
from scipy import stats

import credfit as cf
from credfit.problem.economy.stand_in import StandIn

X = np.linspace(0, 10, 400)
NOISE = np.random.default_rng(0).standard_normal(400)


def assert_matches_grid(post, grids, log_likelihood):
    """Against quadrature over two grids that hold all the mass, under flat priors."""
    mesh = np.meshgrid(*grids, indexing="ij")
    found = np.array([log_likelihood(a, grids[1][:, None]) for a in grids[0]])
    weights = np.exp(found - found.max())
    cell = np.prod([grid[1] - grid[0] for grid in grids])
    log_integral = found.max() + np.log(weights.sum() * cell)
    mean = np.array([np.average(axis, weights=weights) for axis in mesh])
    squares = [
        np.average((axis - m) ** 2, weights=weights) for axis, m in zip(mesh, mean, strict=True)
    ]
    assert_moments(post.chains, mean, np.sqrt(squares))
    return log_integral


def around(post, points=61):
    return [
        np.linspace(d.mean() - 7 * d.std(), d.mean() + 7 * d.std(), points) for d in post.draws.T
    ]


class Counted:
    """A model of (x, a, b) that counts the values it works out, by precision."""

    def __init__(self, function):
        self.function, self.values, self.single = function, 0, 0

    def __call__(self, x, a, b):
        result = self.function(x, a, b)
        size = np.size(getattr(result, "value", result))
        self.values += size
        self.single += size * (getattr(result, "dtype", None) == np.float32)
        return result


def decay(x, a, b):
    return a * np.exp(-x / b)


def smoothed(x, a, b):
    """Each point depends on those before it."""
    return np.cumsum(decay(x, a, b), axis=-1) / 50


PRIORS = {"a": (0, 100), "b": (0.1, 20)}
LOG_VOLUME = np.log(100 * 19.9)
NOISES = {
    "gaussian": (0.3, lambda y, m: stats.norm.logpdf(y, m, 0.3).sum(axis=-1)),
    "student": (cf.noise.StudentT(0.3, 4), lambda y, m: stats.t.logpdf(y, 4, m, 0.3).sum(axis=-1)),
}


def fit_and_check(function, x, y, errors, log_likelihood):
    model = Counted(function)
    post = cf.fit(model, x, y, errors, priors=PRIORS, seed=1)
    exact = assert_matches_grid(
        post, around(post), lambda a, b: log_likelihood(y, function(x, a, b))
    )
    assert abs(post.log_evidence - exact + LOG_VOLUME) < 5 * post.log_evidence_error
    return model


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("count", [400, 6000])
def test_a_few_points_stand_for_many(noise, count):
    x = np.linspace(0, 10, count)
    y = decay(x, 3, 2) + 0.3 * np.random.default_rng(1).standard_normal(count)
    model = fit_and_check(decay, x, y, *NOISES[noise])
    assert model.values < 700 * count  # the sampling alone would take 2000 times the count


def test_a_few_points_stand_for_correlated_ones():
    covariance = 0.09 * (0.5 * np.eye(400) + 0.5 * np.exp(-np.abs(X[:, None] - X)))
    y = decay(X, 9, 2) + np.linalg.cholesky(covariance) @ NOISE
    normal = stats.multivariate_normal(np.zeros(400), covariance)
    noise = cf.noise.Gaussian(covariance=covariance)
    model = fit_and_check(decay, X, y, noise, lambda y, m: normal.logpdf(y - m))
    assert model.values < 1000 * 400


def test_a_calibration_is_kept_when_the_points_are_thinned():
    x = np.linspace(0, 10, 4000)
    y = decay(x, 3, 2) + 0.3 * np.random.default_rng(1).standard_normal(4000)
    model = Counted(decay)
    post = cf.fit(model, cf.Dataset(x, y, 0.3, calibration=0.02), priors=PRIORS, seed=1)

    def log_likelihood(a, b):
        signal, offsets = 0.02 * decay(x, a, b) / 0.3, (y - decay(x, a, b)) / 0.3
        size, pull = 1 + np.vecdot(signal, signal), np.vecdot(signal, offsets)
        return -0.5 * (np.vecdot(offsets, offsets) - pull**2 / size + np.log(size))

    assert_matches_grid(post, around(post), log_likelihood)
    assert model.values < 700 * 4000


def test_a_model_whose_points_depend_on_each_other_runs_whole_in_single_precision():
    model = fit_and_check(smoothed, X, smoothed(X, 3, 2) + 0.3 * NOISE, *NOISES["gaussian"])
    assert model.single > 2000 * 400


@pytest.mark.parametrize(
    ("function", "sd"),
    [
        (smoothed, 1e-5),
        (lambda x, a, b: smoothed((x + 2459000.5) - 2459000.5, a, b), 0.1),
        (lambda x, a, b: smoothed(x, a, b) * 1e-30 * 1e-30 * 1e30 * 1e30, 0.1),
    ],
    ids=["precise data", "cancellation", "underflow"],
)
def test_single_precision_is_not_used_where_it_would_harm(function, sd):
    y = function(X, 3, 2) + sd * NOISE
    model = fit_and_check(function, X, y, sd, lambda y, m: stats.norm.logpdf(y, m, sd).sum(-1))
    assert model.single < 100 * 400


def test_what_overflows_is_done_again_in_double_precision():
    def function(x, a, b):
        return smoothed(x, a, b) * 1e30 * 1e30 / 1e30 / 1e30

    fit_and_check(function, X, smoothed(X, 3, 2) + 0.3 * NOISE, *NOISES["gaussian"])


def one_at_a_time(x, a, b):
    return np.array([a * math.exp(-each / b) for each in x])


def test_a_polynomial_stands_for_a_model_that_cannot_be_batched():
    x = X[::20]
    y = decay(x, 9, 2) + 0.3 * NOISE[::20]
    post = cf.fit(one_at_a_time, x, y, 0.3, priors=PRIORS, seed=1)
    log_likelihood = NOISES["gaussian"][1]
    exact = assert_matches_grid(post, around(post), lambda a, b: log_likelihood(y, decay(x, a, b)))
    assert abs(post.log_evidence - exact + LOG_VOLUME) < 5 * post.log_evidence_error
    assert post.evaluations < 1200


def test_a_polynomial_does_not_hide_a_light_mode():
    def model(x, a, b):
        return min(float(a), 40.15 - a) * x + b  # linear near either mode

    x, priors = X[::20], {"a": stats.norm(0, 14), "b": (-5, 5)}
    post = cf.fit(model, x, 2 * x + 0.3 * NOISE[::20], 0.3, priors=priors, seed=1)
    near = post["a"][post["a"] < 20].mean()
    odds = stats.norm.pdf(40.15 - near, 0, 14) / stats.norm.pdf(near, 0, 14)
    share, ess = odds / (1 + odds), post.summary()["ess"].min()
    assert abs(np.mean(post["a"] > 20) - share) < 5 * math.sqrt(share / ess) < share


def test_a_polynomial_does_not_reach_past_where_the_model_ends():
    x = X[::20]
    y = decay(x, 9, 2) + 0.3 * NOISE[::20]
    free = cf.fit(decay, x, y, 0.3, priors=PRIORS, seed=0)
    edge = np.quantile(free["a"] + 4 * free["b"], 0.985)

    def model(x, a, b):
        return one_at_a_time(x, a, b) if a + 4 * b < edge else np.full(len(x), np.nan)

    for seed in range(4):
        post = cf.fit(model, x, y, 0.3, priors=PRIORS, seed=seed)
        assert (post["a"] + 4 * post["b"]).max() < edge


def test_a_stand_in_that_goes_wrong_after_its_first_test_is_found_out(monkeypatch):
    judged = StandIn.judged

    def tilted(self, points, values):
        found, is_trusted = judged(self, points, values)
        self.calls = getattr(self, "calls", 0) + 1
        return found + 5 * points[0] * (self.calls > 1), is_trusted

    monkeypatch.setattr(StandIn, "judged", tilted)
    fit_and_check(decay, X, decay(X, 3, 2) + 0.3 * NOISE, *NOISES["gaussian"])


def test_a_line_too_weak_for_thinned_data_is_found():
    x = np.linspace(0, 100, 4000)

    def line(x, a, b):
        return a * np.exp(-0.5 * ((x - 5 * b) / 0.4) ** 2)

    y = line(x, 0.5, 13.7) + 0.3 * np.random.default_rng(2).standard_normal(4000)
    for seed in range(4):  # the first starts find nothing but noise in half of these
        post = cf.fit(line, x, y, 0.3, priors=PRIORS, seed=seed)
        assert abs(post["b"].mean() - 13.7) < 5 * post["b"].std() < 0.1


@pytest.mark.parametrize("errors", [0.1, None])
def test_a_narrow_line_is_found_beside_a_broad_bump(errors):
    def line(x, height, centre, width):
        return height * np.exp(-0.5 * ((x - centre) / width) ** 2)

    x = np.linspace(4000, 7000, 20_000)
    y = line(x, 0.012, 5000, 200) + line(x, 1.5, 6563, 0.3)
    y += 0.1 * np.random.default_rng(3).standard_normal(len(x))
    priors = {"height": (0, 5), "centre": (4000, 7000), "width": (0.1, 500)}
    for seed in range(3):
        post = cf.fit(line, x, y, errors, priors=priors, seed=seed)
        assert abs(post["centre"].mean() - 6563) < 5 * post["centre"].std() < 0.2


@pytest.mark.parametrize("low", [-10, 2.95], ids=["whole", "cut"])
def test_a_linear_model_is_drawn_exactly(low):
    shape = np.exp(-X / 3)
    y = 3 * shape + 0.5 * NOISE
    post = cf.fit(lambda x, a: a * np.exp(-x / 3), X, y, 0.5, priors={"a": (low, 10)}, seed=1)
    (mean,), (sd,) = least_squares([shape], y, np.full(400, 0.5))
    cut = stats.truncnorm((low - mean) / sd, (10 - mean) / sd, mean, sd)
    assert_moments(post.chains, np.array([cut.mean()]), np.array([cut.std()]))
    top = stats.norm.logpdf(y, mean * shape, 0.5).sum()
    exact = top - cut.logpdf(mean if low < mean else low + 1e-12) - np.log(10 - low)
    exact -= 0.5 * (max(low - mean, 0) / sd) ** 2
    assert abs(post.log_evidence - exact) < 5 * post.log_evidence_error
    assert post.evaluations < 400 and len(np.unique(post["a"])) == len(post["a"])


@pytest.mark.parametrize("high", [1, 20])
def test_a_model_that_only_looks_linear_is_not(high):
    y = 0.3 * X + 2 * NOISE
    for seed in range(5):  # two prior draws would often show no kink
        post = cf.fit(lambda x, a: np.abs(a) * x, X, y, 2, priors={"a": (-1, high)}, seed=seed)
        share = np.mean(post["a"] > 0)
        assert abs(share - 0.5) < 5 * 0.5 / np.sqrt(post.summary()["ess"].min())
