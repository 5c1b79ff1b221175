"""The diagnostics against ArviZ, SciPy and closed forms."""

import warnings

import numpy as np
import pytest
from scipy import signal, special

from credfit import diagnostics

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)
    import arviz as az

IS_ARVIZ_0 = az.__version__.startswith("0.")
if IS_ARVIZ_0:
    # Where Numba is installed, ArviZ 0.23's error of the sd raises a TypeError under NumPy 2.4.
    az.Numba.disable_numba()
    autocov = az.autocov
else:
    from arviz_stats.base import array_stats

    autocov = array_stats.autocov

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:credfit")


def autoregressive(rng, shape, memory):
    noise = rng.standard_normal(shape)
    noise[..., 1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], noise)


def sticky(rng, shape):
    """Repeats values, as a Metropolis chain does."""
    moved = np.where(rng.random(shape) < 0.3, np.arange(shape[-1]), 0)
    return np.take_along_axis(rng.standard_normal(shape), np.maximum.accumulate(moved, -1), -1)


KINDS = {
    "independent": lambda rng, shape: rng.standard_normal(shape),
    "slow": lambda rng, shape: autoregressive(rng, shape, 0.97),
    "antithetic": lambda rng, shape: autoregressive(rng, shape, -0.7),
    "sticky": sticky,
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "counts": lambda rng, shape: rng.poisson(1.0, shape).astype(float),
    "apart": lambda rng, shape: rng.standard_normal(shape) + np.arange(shape[-2])[:, None],
    "unequal": lambda rng, shape: rng.standard_normal(shape) * (1 + np.arange(shape[-2])[:, None]),
}


def measures(chains):
    return np.array(
        [
            *diagnostics.mixing(chains),
            diagnostics.integrated_time(chains),
            diagnostics.mean_error(chains),
            diagnostics.sd_error(chains),
        ]
    )


def arviz_measures(chains):
    count, steps = chains.shape
    return [
        az.ess(chains, method="bulk"),
        az.ess(chains, method="tail", prob=(0.05, 0.95)),
        az.rhat(chains),
        count * (steps - steps % 2) / az.ess(chains, method="mean"),
        np.squeeze(az.mcse(chains, method="mean")),
        np.squeeze(az.mcse(chains, method="sd")),
    ]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(4, 200), (16, 171), (2, 1000), (3, 53), (5, 10), (4, 13)])
def test_chain_measures_equal_arviz(kind, shape):
    chains = KINDS[kind](np.random.default_rng(1), (8, *shape))
    before = chains.copy()
    expected = np.array([arviz_measures(series) for series in chains]).T
    np.testing.assert_allclose(measures(chains), expected, rtol=1e-8)
    np.testing.assert_array_equal(chains, before)


def test_any_leading_axes_and_any_memory_order():
    chains = sticky(np.random.default_rng(2), (2, 3, 4, 60))
    batched = measures(np.asfortranarray(chains))
    for index in np.ndindex(2, 3):
        np.testing.assert_allclose(batched[:, *index], measures(chains[index]))
    assert measures(chains[:0]).shape == (6, 0, 3)


def test_one_chain_is_compared_with_itself():
    chain = autoregressive(np.random.default_rng(3), (1, 2000), 0.5)
    assert diagnostics.mixing(chain).bulk_ess == pytest.approx(az.ess(chain))
    assert diagnostics.mixing(chain).rhat < 1.01
    assert diagnostics.mixing(chain + np.linspace(0, 3, 2000)).rhat > 1.1


@pytest.mark.parametrize(("offset", "unit"), [(2459000.5, 2.0**-13), (0, 1e-200), (0, 1e200)])
def test_offset_and_unit_do_not_matter(offset, unit):
    moved = offset + unit * autoregressive(np.random.default_rng(4), (4, 300), 0.6)
    plain = (moved - offset) / unit
    found = measures(moved) / [1, 1, 1, 1, unit, unit]
    np.testing.assert_allclose(found, measures(plain), rtol=1e-5)
    np.testing.assert_allclose(
        diagnostics.autocorrelation(moved), diagnostics.autocorrelation(plain), atol=1e-12
    )


@pytest.mark.parametrize("steps", [100, 101])
def test_unusable_series_give_nan_and_spare_the_others(steps):
    chains = np.random.default_rng(5).standard_normal((5, 4, steps))
    chains[0] = 0.1
    chains[1:4, 2, 50] = np.nan, np.inf, -np.inf
    found = measures(chains)
    assert np.isnan(found[:, :4]).all()
    assert np.isnan(diagnostics.autocorrelation(chains)[:4]).all()
    np.testing.assert_allclose(found[:, 4], arviz_measures(chains[4]))


@pytest.mark.parametrize("steps", [0, 1, 3, 9])
def test_very_short_chains_give_nan(steps):
    chains = np.random.default_rng(6).standard_normal((2, 4, steps))
    assert np.isnan(measures(chains)).all()
    assert diagnostics.autocorrelation(chains).shape == (2, steps)
    assert diagnostics.burn_in(chains) <= steps // 2


def test_chains_that_never_move_disagree():
    found = diagnostics.mixing(np.repeat([[0.1], [0.2], [0.7]], 100, axis=1))
    assert found.rhat > 100
    assert found.bulk_ess < 4


def test_autocorrelation_equals_arviz():
    chains = autoregressive(np.random.default_rng(7), (3, 257), 0.8)
    covariance = autocov(chains).mean(axis=0)
    np.testing.assert_allclose(
        diagnostics.autocorrelation(chains), covariance / covariance[0], atol=1e-12
    )


def test_integrated_time_of_an_autoregression():
    times = diagnostics.integrated_time(
        autoregressive(np.random.default_rng(8), (20, 4, 8000), 0.8)
    )
    assert times.mean() == pytest.approx(1.8 / 0.2, abs=4 * times.std() / np.sqrt(len(times)))


def test_burn_in_covers_the_approach_and_little_more():
    rng = np.random.default_rng(9)
    chains = autoregressive(rng, (3, 2, 4, 4000), 0.5)
    decay = np.exp(-np.arange(4000) / 50)
    chains[1, 1, 2] += 1000 * decay  # one chain is within 0.1 sd only after 460 steps
    chains[2] *= 1 - decay  # all start from one point, and have 90 % of their spread at 115
    settled, far, tight = diagnostics.burn_in(chains)
    assert settled < 100
    assert 460 < far < 900
    assert 40 < tight < 300


def test_burn_in_of_a_chain_that_never_arrives_is_half():
    chains = np.random.default_rng(10).standard_normal((1, 4, 500))
    chains[0, 0] += 50
    assert diagnostics.burn_in(chains) == 250


@pytest.mark.skipif(not IS_ARVIZ_0, reason="ArviZ 1 cuts the tail elsewhere")
@pytest.mark.parametrize("draws", [30, 400, 3000])
def test_pareto_k_equals_arviz(draws):
    rng = np.random.default_rng(11)
    normal = rng.standard_normal((8, draws))
    log_weights = normal**2 * np.array([-0.5, 0.05, 0.2, 0.45, 2, 0.3, 0.3, 300])[:, None] - 1e4
    log_weights[5, draws // 25 + 5 :] = -np.inf
    log_weights[6] = np.round(log_weights[6], 1)
    before = log_weights.copy()
    with np.errstate(all="ignore"):
        expected = [az.psislw(row.copy())[1] for row in log_weights]
    found = diagnostics.pareto_k(log_weights.reshape(2, 4, draws))
    np.testing.assert_allclose(found.ravel(), expected, rtol=1e-6)
    np.testing.assert_array_equal(log_weights, before)


def test_pareto_k_without_a_tail_is_infinite():
    log_weights = np.full((3, 500), -np.inf)
    log_weights[1, :4] = np.arange(4)
    log_weights[2] = 1.0
    assert (diagnostics.pareto_k(log_weights) == np.inf).all()
    assert diagnostics.pareto_k(np.arange(20.0)) == np.inf


def test_normal_quantile_equals_scipy():
    small = np.logspace(-300, -1, 900)
    p = np.concatenate([small, np.linspace(0, 1, 1001), 1 - small, [-0.1, 1.1, np.nan]])
    np.testing.assert_allclose(diagnostics.normal_quantile(p), special.ndtri(p), rtol=1e-14)
    assert diagnostics.normal_quantile(0.975) == pytest.approx(1.959963984540054)
