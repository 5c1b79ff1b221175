"""The kernels that sample many sources at once, each against a slow and obvious twin."""

import numpy as np
import pytest
from scipy import stats

import credfit as cf
from credfit.engine.algebra import definite_inverse, normalised
from credfit.engine.bulk.cloud import Cloud, Frame, Frozen, steady_factor
from credfit.engine.bulk.dealing import deal, least_worth
from credfit.engine.hierarchy import moves
from credfit.engine.hierarchy.conditional import Conditional
from credfit.engine.hierarchy.sites import Sites
from credfit.engine.hierarchy.target import Hyper

FALSE_ALARM = 1e-4


def covariances(rng, *shape):
    rows = rng.standard_normal((*shape, shape[-1] + 2))
    return rows @ rows.mT


def frozen_cloud(rng, dimension, distance):
    root = np.linalg.cholesky(covariances(rng, 2, dimension)).mT
    frame = Frame(rng.standard_normal((2, dimension)), root, np.linalg.inv(root))
    means = distance * rng.standard_normal((2, 3, dimension))
    factors = np.linalg.cholesky(covariances(rng, 2, 3, dimension))
    cloud = Cloud(np.tile([0.5, 0.3, 0.2], (2, 1)), means, factors)
    return frame, Frozen.of(cloud, frame, 128, rng)


@pytest.mark.parametrize(("dimension", "freedom"), [(1, 15), (3, 13), (9, 23)])
@pytest.mark.parametrize("distance", [1, 1e4])
def test_a_cloud_has_the_density_of_a_student_mixture(dimension, freedom, distance):
    rng = np.random.default_rng(0)
    frame, frozen = frozen_cloud(rng, dimension, distance)
    points = frozen.draw(2, rng).reshape(2, dimension, -1)
    axes = frame.root @ (points - frame.centre[..., None])
    for source, found in enumerate(frozen.density(frame, points)):
        expected = sum(
            weight * stats.multivariate_t(mean, factor @ factor.T, freedom).pdf(axes[source].T)
            for weight, mean, factor in zip(*(part[source] for part in frozen.cloud), strict=True)
        )
        np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_a_cloud_draws_from_its_own_density():
    rng = np.random.default_rng(0)
    frame, frozen = frozen_cloud(rng, 3, 1)
    points = frozen.draw(4000, rng)[0, :, 0]
    axes = frame.root[0] @ (points - frame.centre[0, :, None])
    whitened = np.linalg.solve(frozen.cloud.factor[0, 0], axes - frozen.cloud.mean[0, 0, :, None])
    assert stats.kstest((whitened**2).sum(axis=0) / 3, stats.f(3, 13).cdf).pvalue > FALSE_ALARM


def test_a_spoilt_covariance_still_gives_a_factor():
    spoilt = np.array([[[1, 1.01], [1.01, 1]], [[np.nan, 0], [0, 1]], [[4, 0], [0, 9]]])
    factor = steady_factor(spoilt)
    assert (factor[:, [0, 1], [0, 1]] > 0).all()
    np.testing.assert_allclose(factor[2], np.diag([2, 3]), atol=1e-9)


def test_the_quick_inverse_agrees_with_lapack():
    matrices = covariances(np.random.default_rng(0), 600, 4)
    np.testing.assert_allclose(definite_inverse(matrices), np.linalg.inv(matrices), rtol=1e-8)


def test_each_offer_is_dealt_as_often_as_its_weight_says():
    rng = np.random.default_rng(0)
    weights = normalised(rng.standard_normal((5, 300)))
    chains = deal(np.tile(np.arange(300.0), (5, 1, 1)), weights, 50, rng)
    for draws, own in zip(chains.reshape(5, -1).astype(int), weights, strict=True):
        assert (np.abs(np.bincount(draws, minlength=300) - 200 * own) < 1).all()
        assert np.count_nonzero(np.diff(draws)) + 1 == len(set(draws))  # copies stay together


def test_heavy_weights_in_a_tail_count_for_more():
    points = np.random.default_rng(0).standard_normal((1, 1, 2000))
    even = np.full((1, 2000), 1 / 2000)
    assert least_worth(points, even)[0] == pytest.approx(2000)
    central, outlying = even.copy(), even.copy()
    central[0, np.abs(points).argmin()] *= 20
    outlying[0, np.abs(points).argmax()] *= 20
    assert least_worth(points, outlying)[0] < least_worth(points, central)[0] / 3


def test_a_rival_mode_in_a_catalogue_sends_every_source_to_the_full_search():
    """Three starts would all fall in the same basin for a quarter of these sources."""
    y = np.random.default_rng(0).normal(4, 0.1, (96, 1))
    priors = {"a": (-3, 3)}
    cat = cf.fit_many(lambda x, a: a * a + x, np.zeros(1), y, 0.1, priors=priors, seed=0, workers=1)
    assert np.abs((cat["a"] > 0).mean(axis=1) - 0.5).max() < 5 * 0.5 / np.sqrt(400)


def test_the_guess_at_a_source_is_exact_for_a_gaussian():
    rng = np.random.default_rng(0)
    curvature = covariances(rng, 5, 4)  # two members, one own coordinate, and one shared
    sites = Sites(*rng.standard_normal((2, 4, 5)), np.moveaxis(curvature, 0, 2))
    covariance = covariances(rng, 1, 2)
    hyper = Hyper(rng.standard_normal((1, 2)), np.linalg.cholesky(covariance), np.ones((1, 1)))
    guess = Conditional.of(sites, hyper, np.full((1, 5), 2.0))
    places = rng.standard_normal((3, 1, 5))
    np.testing.assert_allclose(guess.places(guess.points(places)), places, atol=1e-10)
    population = np.pad(2 * np.linalg.inv(covariance[0]), (0, 1))
    for source, (own, centre) in enumerate(zip(curvature, sites.centre.T, strict=True)):
        precision = own[:3, :3] + population
        pull = sites.gradient[:3, source] - own[:3, 3] * (1 - centre[3])
        pull += population @ (np.append(hyper.mean, 0) - centre[:3])
        expected = centre[:3] + np.linalg.solve(precision, pull)
        np.testing.assert_allclose(guess.mean[:, 0, source], expected)
        assert guess.log_volume[0, source] == pytest.approx(-np.linalg.slogdet(precision)[1] / 2)


def test_the_centred_move_leaves_the_joint_prior_as_it_is():
    rng, chains = np.random.default_rng(0), 4000

    def log_prior(hyper):
        return -0.5 * (hyper.vectors**2).sum(axis=1)

    vectors = rng.standard_normal((chains, 5))
    vectors[:, [2, 4]] = np.abs(vectors[:, [2, 4]])
    hyper = first = Hyper.of(vectors, 2)
    for _ in range(20):
        points = hyper.mean[..., None] + hyper.factor @ rng.standard_normal((chains, 2, 5))
        state = moves.Sources(points.swapaxes(0, 1), np.zeros((chains, 5)), np.ones((chains, 5)))
        hyper = moves.centred(log_prior, hyper, state, rng)
    assert (hyper.mean != first.mean).mean() > 0.9
    for found in np.abs(hyper.vectors).T:
        assert stats.kstest(found, stats.halfnorm.cdf).pvalue > FALSE_ALARM
