"""Log likelihoods and log densities that users write themselves."""

import tracemalloc

import numpy as np
import pytest
from checks import ERRORS, X, Y, assert_moments, exact_line
from scipy import stats

import credfit as cf

CENTRES = np.array([1.0, -2.0, 3.0])


def ln_prior(theta):
    m, b = theta
    return 0.0 if -5 < m < 5 and -10 < b < 10 else -np.inf


def ln_posterior(theta, x, y, errors):
    prior = ln_prior(theta)
    if not np.isfinite(prior):
        return -np.inf
    m, b = theta
    return prior - 0.5 * np.sum(((y - m * x - b) / errors) ** 2)


@pytest.mark.parametrize("start", [[0, 0], [4.999, -9.999], np.ones((8, 2))])
def test_the_function_written_for_emcee_runs_unchanged(start):
    post = cf.sample_density(ln_posterior, start, args=(X, Y, ERRORS), names=["m", "b"], seed=1)
    assert_moments(post.chains, *exact_line())
    assert post.names == ("m", "b")
    assert post.log_evidence is None


def test_a_density_piled_against_a_wall_of_its_own():
    def walled(theta):
        return -np.inf if min(theta) < 0 else -0.5 * np.sum((theta - [-3, 0, 1]) ** 2)

    exact = stats.truncnorm([3, 0, -1], np.inf, [-3, 0, 1])
    assert_moments(cf.sample_density(walled, [1, 1, 1], seed=1).chains, exact.mean(), exact.std())


def test_blobs_are_ignored():
    post = cf.sample_density(lambda theta: (-0.5 * theta[0] ** 2, "blob"), [1.0], seed=1)
    assert_moments(post.chains, 0, 1)


def test_a_density_that_levels_off_is_refused():
    with pytest.raises(cf.ImproperPosterior, match=r"theta\[1\]"):
        cf.sample_density(lambda theta: -0.5 * theta[0] ** 2, [1.0, 1.0], seed=1)


@pytest.mark.parametrize(
    ("function", "is_batched"),
    [
        (lambda v: -0.5 * np.sum((v - CENTRES) ** 2, axis=-1), True),
        (lambda v: -0.5 * ((v[0] - 1) ** 2 + (v[1] + 2) ** 2 + (v[2] - 3) ** 2), True),
        (lambda v: -0.5 * np.sum((v - CENTRES) ** 2), False),
        (lambda v: -0.5 * (v - CENTRES) @ (v - CENTRES), False),
    ],
)
def test_vector_parameters_are_batched_where_that_is_right(function, is_batched):
    calls = []

    def counted(v):
        calls.append(1)
        return function(v)

    post = cf.sample(counted, {"v": cf.priors.Vector((-10, 10), 3)}, seed=1)
    assert_moments(post.chains, CENTRES, 1)
    exact = 1.5 * np.log(2 * np.pi) - 3 * np.log(20)
    assert abs(post.log_evidence - exact) < 5 * post.log_evidence_error
    assert post["v"].shape == (len(post.draws), 3)
    assert post.probability(lambda v: v[0] > v[1]) == np.mean(post["v[0]"] > post["v[1]"])
    assert (len(calls) < 300) == is_batched
    assert_moments(cf.sample_density(function, np.zeros(3), seed=1).chains, CENTRES, 1)


def test_data_hidden_in_the_function_do_not_blow_up_a_batch():
    data = np.random.default_rng(0).standard_normal(20_000)
    tracemalloc.start()
    try:
        post = cf.sample(lambda m: -0.5 * np.sum((data - m) ** 2, axis=-1), {"m": (-5, 5)}, seed=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_moments(post.chains, data.mean(), len(data) ** -0.5)
    assert peak < 100 * data.nbytes


def test_a_function_that_forgets_to_sum_is_told_so():
    with pytest.raises(cf.InputError, match="sum over the data"):
        cf.sample(lambda m: -((Y - m) ** 2), {"m": (0, 20)})


@pytest.mark.parametrize("seed", range(6))
def test_every_walker_is_a_start_and_a_mode_at_zero_is_kept(seed):
    def two_modes(t):
        return np.logaddexp(np.log(0.1) - 0.5 * t @ t, np.log(0.9) - 0.5 * (t - 300) @ (t - 300))

    walkers = np.random.default_rng(seed).normal([[0], [300]] * 4, 1, (8, 2))
    post = cf.sample_density(two_modes, walkers, seed=seed)
    assert_moments(post.chains, 270, np.sqrt(1 + 0.09 * 300**2))


def test_a_box_inside_the_function_is_searched_throughout():
    def boxed(t):
        if not (0 < t[0] < 1000 and -np.pi < t[1] < np.pi):
            return -np.inf
        return np.logaddexp(-0.5 * (t[0] - 5) ** 2, -0.5 * (t[0] - 900) ** 2)

    post = cf.sample_density(boxed, [5, 0], seed=1)
    assert_moments(post.chains, [452.5, 0], [np.hypot(1, 447.5), np.pi / np.sqrt(3)])


def test_a_spike_on_a_wall_of_the_function():
    def gamma(t):
        return -0.7 * np.log(t[0]) - t[0] if t[0] > 0 else -np.inf

    assert_moments(cf.sample_density(gamma, [1.0], seed=1).chains, 0.3, np.sqrt(0.3))


@pytest.mark.parametrize("start", [[0.2, 0.2, 0.2], [0.9, 0.001, 0.001]])
def test_a_wall_that_is_not_a_box_is_not_taken_for_one(start):
    def simplex(t):
        return 0.0 if min(t) > 0 and sum(t) < 1 else -np.inf

    assert_moments(cf.sample_density(simplex, start, seed=1).chains, 0.25, np.sqrt(3 / 80))


def test_a_flat_ball_without_any_box():
    post = cf.sample_density(lambda t: np.where(t @ t < 2, 0.0, -np.inf), np.full(4, 0.3), seed=1)
    assert_moments(post.chains, 0, np.sqrt(2 / 6))


def test_a_forgotten_minus_sign_is_refused():
    with pytest.raises(cf.ImproperPosterior, match="improves"):
        cf.sample_density(lambda t: 0.5 * np.sum(t * t, axis=-1), [1.0, 1.0], seed=1)
