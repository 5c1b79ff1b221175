"""Tabulated, truncated, periodic and joint priors. The evidence must stay right under each."""

import math

import numpy as np
import pytest
from checks import BOX, ERRORS, X, Y, line
from grids import assert_matches, on_grid
from scipy import integrate, stats

import credfit as cf
from credfit.priors import (
    Constraint,
    JointNormal,
    LogNormal,
    LogUniform,
    Normal,
    Ordered,
    Periodic,
    Prior,
    Tabulated,
    Truncated,
    Vector,
)


class Wedge(Prior):
    """A user's own prior, which has no distribution function."""

    support, width = (0.0, 2.0), 2.0

    def log_density(self, coordinate):
        return np.log(coordinate / 2)

    def draw(self, rng, count):
        return 2 * np.sqrt(rng.random(count))


TABLE = Tabulated([0, 1, 2, 2.5, 4, 5, 6], [0, 0, 3, 0, 1, 2, 0.5])


@pytest.mark.parametrize(
    "prior",
    [
        TABLE,
        Tabulated([3, 2, 1], [1, 5, 2]),
        Truncated(TABLE, 1.5, 4.4),
        Truncated(Normal(1, 2), 0),
        Truncated(Normal(0, 1), 12, 13),
        Truncated(Normal(0, 1), high=-12),
        Truncated(LogNormal(3, 1), 1, 4),
        Truncated(LogUniform(0, math.inf), 1, 100),
        Truncated(Truncated(Normal(0, 1), 0), high=1),
        Truncated(stats.gamma(2), 1, 30),
        Truncated(stats.Normal(mu=0, sigma=1), 9),
        Truncated(Wedge(), 0.5, 1.2),
    ],
    ids=lambda prior: repr(prior)[:24],
)
def test_a_prior_is_normalised_and_its_draws_follow_its_density(prior):
    draws = prior.draw(np.random.default_rng(0), 20_000)
    low, high = np.clip(prior.bounds, -40, 40)
    grid = np.linspace(low, high, 200_001)
    cdf = integrate.cumulative_trapezoid(np.exp(prior.log_density(grid)), grid, initial=0)
    assert cdf[-1] == pytest.approx(1, abs=1e-5)
    assert stats.kstest(np.interp(draws, grid, cdf), "uniform").pvalue > 1e-4


def flux(x, F):
    return F


def fit_flux(prior):
    return cf.fit(flux, None, [48.0, 51.7, 62.0], 14, priors={"F": prior}, seed=1)


def test_a_luminosity_function_as_a_table():
    values = np.geomspace(2, 500, 1500)
    table = Tabulated(values, 7 * stats.lognorm.pdf(values, 0.4, scale=35))
    assert_matches(fit_flux(table), 49.904, 7.721, -12.4041)


def test_a_truncated_prior_keeps_the_evidence_right():
    def log_density(F):
        prior = stats.truncnorm.logpdf(F[..., 0], 1.5, np.inf, 20, 20)
        return prior + stats.norm.logpdf([48.0, 51.7, 62.0], F, 14).sum(axis=-1)

    assert_matches(
        fit_flux(Truncated(Normal(20, 20), 50)), *on_grid(log_density, [(50, 150)], 2000)
    )


def line_likelihood(m, b):
    return stats.norm.logpdf(Y, m * X + b, ERRORS).sum(axis=-1)


WINDOW = [(1.7, 2.3), (-1.0, 2.6)]


@pytest.mark.parametrize("method", ["auto", "metropolis"])
def test_a_joint_normal_against_its_closed_form(method):
    mean, covariance = np.array([0.5, 2.05]), np.array([[0.09, -0.012], [-0.012, 0.0025]])
    priors = {("b", "m"): JointNormal(mean, covariance)}
    post = cf.fit(line, X, Y, ERRORS, priors=priors, seed=1, method=method, ess=800)
    design = np.column_stack([X**0, X])
    spread = design @ covariance @ design.T + np.diag(ERRORS**2)
    gain = covariance @ design.T @ np.linalg.inv(spread)
    sd = np.sqrt(np.diag(covariance - gain @ design @ covariance))
    log_evidence = stats.multivariate_normal(design @ mean, spread).logpdf(Y)
    exact = (mean + gain @ (Y - design @ mean))[::-1], sd[::-1]
    assert_matches(post, *exact, log_evidence if method == "auto" else None)


def test_a_joint_normal_on_a_vector():
    prior = JointNormal([0, 0], [[1, 0.9], [0.9, 1]])
    post = cf.sample(lambda v: stats.norm.logpdf(2, v[0]), {"v": prior}, seed=1)
    assert_matches(post, [1, 0.9], np.sqrt([0.5, 0.595]), stats.norm.logpdf(2, 0, math.sqrt(2)))


def guarded_line(x, m, b):
    assert np.all(m + b < 2.8), "the model was called outside the prior"
    return m * x + b


@pytest.mark.parametrize(
    ("model", "condition"),
    [
        (guarded_line, lambda m, b: m + b < 2.8),
        (
            lambda x, m, b: guarded_line(x, float(m), float(b)),
            lambda m, b: bool(max(m + b, 0) < 2.8),
        ),
    ],
    ids=["batched", "looped"],
)
def test_a_constraint_that_cuts_through_the_peak(model, condition):
    post = cf.fit(model, X, Y, ERRORS, priors=BOX | {"sum": Constraint(condition)}, seed=1)

    def log_density(m, rest):  # with the wall along an edge of the grid
        return line_likelihood(m, rest - m) - np.log(20 * 52.8)

    mean, sd, log_evidence = on_grid(log_density, [(1.7, 2.3), (1.0, 2.8)])
    assert_matches(post, mean[0], sd[0], log_evidence)
    assert post.probability(lambda m, b: m + b < 2.8) == 1


def test_the_evidences_error_includes_that_of_a_constraints_share():
    priors = {"a": (0, 1), "b": (0, 1), "disc": Constraint(lambda a, b: a * a + b * b < 0.3)}
    runs = [
        cf.sample(lambda a, b: -((a - 0.2) ** 2 + (b - 0.2) ** 2) / 0.002, priors, seed=s)
        for s in range(30)
    ]
    exact = math.log(0.002 * math.pi / (0.3 * math.pi / 4))
    pulls = [(post.log_evidence - exact) / post.log_evidence_error for post in runs]
    assert stats.chi2(30).ppf(1e-4) < np.sum(np.square(pulls)) < stats.chi2(30).isf(1e-4)


def test_a_constraint_on_parameters_without_a_range():
    post = cf.fit(
        guarded_line, X, Y, ERRORS, priors={"c": Constraint(lambda m, b: m + b < 2.8)}, seed=1
    )
    mean, sd, _ = on_grid(lambda m, rest: line_likelihood(m, rest - m), [(1.7, 2.3), (1.0, 2.8)])
    assert post.log_evidence is None
    assert_matches(post, mean[0], sd[0])


def two_peaks(x, a1, c1, a2, c2):
    return a1 * np.exp(-2 * (x - c1) ** 2) + a2 * np.exp(-2 * (x - c2) ** 2)


def test_an_order_leaves_one_of_two_mirror_images_and_the_same_evidence():
    x = np.linspace(0, 10, 60)
    y = two_peaks(x, 3, 3, 2, 7) + np.random.default_rng(0).normal(0, 0.2, 60)
    heights = {"a1": (0, 5), "a2": (0, 5)}
    free = cf.fit(two_peaks, x, y, 0.2, priors=heights | {"c1": (0, 10), "c2": (0, 10)}, seed=1)
    ordered = cf.fit(
        two_peaks, x, y, 0.2, priors=heights | {("c1", "c2"): Ordered((0, 10))}, seed=1
    )
    assert len(free.modes) == 2 and "mirror images" in str(free)
    assert len(ordered.modes) == 1 and "mirror" not in str(ordered)
    assert np.all(ordered["c1"] < ordered["c2"])
    error = np.hypot(free.log_evidence_error, ordered.log_evidence_error)
    assert abs(free.log_evidence - ordered.log_evidence) < 5 * error


def test_ordered_uniforms_are_order_statistics():
    post = cf.sample(lambda v: 0.0 * v[..., 0], {"v": Ordered(Vector((0, 1), 3))}, seed=1)
    laws = stats.beta([1, 2, 3], [3, 2, 1])
    assert_matches(post, laws.mean(), laws.std(), 0.0)


def test_an_order_of_parameters_with_different_priors():
    priors = {"m": Normal(1, 2), "b": Normal(0, 1), ("b", "m"): Ordered()}
    post = cf.fit(line, X, Y, ERRORS, priors=priors, seed=1)

    def log_density(m, b):
        prior = stats.norm.logpdf(m, 1, 2) + stats.norm.logpdf(b) - stats.norm.logcdf(5**-0.5)
        return line_likelihood(m, b) + np.where(b < m, prior, -np.inf)[..., 0]

    assert_matches(post, *on_grid(log_density, WINDOW))


@pytest.mark.parametrize("noise", [0.3, 3.0], ids=["narrow", "all round"])
def test_a_phase_near_the_ends_of_its_range_is_one_mode(noise):
    y = np.sin(X) + np.random.default_rng(3).normal(0, noise / 10, 20)

    def wave(x, phase):
        assert np.all((phase >= 0) & (phase <= math.tau)) if type(phase) is np.ndarray else True
        return np.sin(x + phase)

    post = cf.fit(wave, X, y, noise, priors={"phase": Periodic(0, math.tau)}, seed=1)

    def log_density(phase):
        return stats.norm.logpdf(y, np.sin(X + phase), noise).sum(axis=-1) - np.log(math.tau)

    mean, sd, log_evidence = on_grid(log_density, [(-math.pi, math.pi)], 4000)
    assert len(post.modes) == 1 and not post.notes
    assert 0 <= post["phase"].min() < 0.05 and math.tau - 0.05 < post["phase"].max() <= math.tau
    assert abs(post.log_evidence - log_evidence) < 5 * post.log_evidence_error
    row = post.summary().loc["phase"]
    assert abs(math.remainder(row["mean"] - mean[0], math.tau)) < 5 * row["mcse"]
    assert row["sd"] == pytest.approx(sd[0], rel=5 / math.sqrt(2000))
    assert row["low"] < row["mean"] < row["high"] < row["low"] + 5 * sd[0]


def test_a_periodic_parameter_of_a_users_own_likelihood():
    prior = {"angle": Periodic(-180, 180)}
    post = cf.sample(lambda angle: 20 * np.cos(np.radians(angle - 178)), prior, seed=1)
    row = post.summary().loc["angle"]
    assert len(post.modes) == 1 and abs(row["mean"] - 178) < 5 * row["mcse"]
    assert abs(post.log_evidence - np.log(np.i0(20))) < 5 * post.log_evidence_error


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tabulated([1, 2, 3], [1, 2]), "equal length"),
        (lambda: Tabulated([1, 3, 2], [1, 2, 3]), "in order"),
        (lambda: Tabulated([1, 2], [1, -2]), "not negative"),
        (lambda: Truncated((0, 1), 2, 3), "leaves nothing"),
        (lambda: Truncated(Normal(0, 1), 50), "next to none"),
        (lambda: Truncated(Periodic(0, 1), 0.5), "cannot be truncated"),
        (lambda: Periodic(0, math.inf), "finite range"),
        (lambda: JointNormal([0, 0], np.eye(3)), "n by n"),
        (lambda: JointNormal([0, 0], [[1, 2], [2, 1]]), "not positive definite"),
        (lambda: Constraint(True), "takes a function"),
    ],
)
def test_a_prior_that_makes_no_sense_is_refused(make, message):
    with pytest.raises(cf.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("priors", "start", "message"),
    [
        ({"m": (0, 1), ("m", "b"): Ordered((0, 1))}, {}, "'m' has two priors"),
        ({("m", "b"): (0, 1)}, {}, "must be a JointNormal"),
        ({("m", "b"): JointNormal([0, 0, 0], np.eye(3))}, {}, "has 3 means"),
        ({"m": 2, ("m", "b"): Ordered()}, {}, "'m', which is not a free parameter"),
        (BOX | {"c": Constraint(lambda slope: slope > 0)}, {}, "constraint 'c' names 'slope'"),
        (BOX | {"c": Constraint(lambda m, b: m + b)}, {}, "true or false"),
        (BOX | {"c": Constraint(lambda m: m > 11)}, {}, "only 0 of .* satisfy 'c'"),
        (BOX | {("b", "m"): Ordered()}, {"m": 1, "b": 2}, "start breaks"),
    ],
)
def test_relations_that_make_no_sense_are_refused(priors, start, message):
    with pytest.raises(cf.InputError, match=message):
        cf.fit(line, X, Y, ERRORS, priors=priors, start=start)


@pytest.mark.parametrize(
    "prior",
    [
        cf.priors.Tabulated([0, 1, 1.001, 1.199, 1.2, 3.2], [1, 1, 0, 0, 1, 1]),
        stats.rv_histogram(([1, 0, 1], [0, 1, 1.2, 3.2]), density=True),
    ],
)
def test_a_gap_in_a_flat_prior_parts_two_modes(prior):
    def level(x, a):
        return a + 0 * x

    post = cf.fit(level, [1.0], [1.5], 500.0, priors={"a": prior}, seed=1)
    upper, lower = post.modes
    assert lower["a"].max() < 1.1 < upper["a"].min()
    assert lower.weight == pytest.approx(1 / 3, abs=4 * np.sqrt(2 / 9 / 2000))
    cat = cf.fit_many(level, [1.0], np.ones((3, 1)), 500.0, priors={"a": prior}, seed=1)
    assert cat.summary()["modes"].tolist() == [2, 2, 2]
