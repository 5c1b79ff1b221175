"""cf.diagnose, on chains whose properties are known."""

import dataclasses

import numpy as np
import pytest
from scipy import signal

import credfit as cf


def autoregression(shape=(4, 5000, 2), memory=0.8):
    noise = np.random.default_rng(0).standard_normal(shape)
    noise[:, 1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], noise, axis=1)


def test_good_chains_converge_with_the_right_autocorrelation():
    found = cf.diagnose(autoregression(), names=["m", "b"])
    assert found.converged
    assert found.problems == ()
    assert found.burn_in < 250
    assert found.autocorrelation.shape == (5000 - found.burn_in, 2)
    draws, time = 4 * len(found.autocorrelation), 1.8 / 0.2
    # Bartlett's error of a correlation, and Sokal's of the time for a window of three times.
    np.testing.assert_allclose(found.autocorrelation[5], 0.8**5, atol=4 * np.sqrt(4.6 / draws))
    error = np.sqrt(2 * (6 * time + 1) / draws)
    np.testing.assert_allclose(found.autocorrelation_time, time, rtol=4 * error)
    np.testing.assert_allclose(found.ess, draws / time, rtol=4 * error)


def test_the_burn_in_is_dropped_before_judging():
    chains = autoregression()
    chains[..., 0] += 1e4 * np.exp(-np.arange(5000) / 100)
    found = cf.diagnose(chains)
    assert 100 * np.log(1e4 / 0.1) < found.burn_in < 2500
    assert found.converged


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda b: b + np.array([[0], [0], [0], [2]]), "disagree or still drift in b:"),
        (lambda b: b * np.array([[1], [1], [1], [4]]), "disagree or still drift in b:"),
        (lambda b: b + np.linspace(0, 10, 5000), "disagree or still drift in b:"),
        (lambda b: np.repeat(b[:, ::100], 100, axis=1), "Too few effective draws of b:"),
        (lambda b: 0 * b + 0.1, "never move in b;"),
    ],
)
def test_each_problem_names_its_parameter(spoil, words):
    chains = autoregression()
    chains[..., 1] = spoil(chains[..., 1])
    found = cf.diagnose(chains, names=["m", "b"])
    assert not found.converged
    assert any(words in problem for problem in found.problems)
    assert str(found).startswith("NOT CONVERGED")
    assert words in str(found)


def test_the_wanted_ess_can_be_raised():
    assert "under 10000" in cf.diagnose(autoregression(), ess=10_000).problems[0]


def test_the_result_is_labelled_and_immutable():
    found = cf.diagnose(autoregression().astype(np.float32).tolist(), names=["m", "<b>"])
    summary = found.summary()
    assert list(summary) == ["autocorrelation_time", "ess", "tail_ess", "rhat"]
    assert summary.loc["<b>", "tail_ess"] == found.tail_ess[1]
    assert str(found).splitlines()[-1].split()[::4] == ["<b>", f"{found.rhat[1]:.3f}"]
    assert "&lt;b&gt;" in found._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.burn_in = 0
    with pytest.raises(ValueError, match="read-only"):
        found.rhat[0] = 1


@pytest.mark.parametrize("walkers", [8, 32, 600])
def test_emcees_order_is_recognised(walkers):
    with pytest.raises(cf.InputError, match=r"emcee.*swapaxes\(0, 1\)"):
        cf.diagnose(autoregression((walkers, 500, 2)).swapaxes(0, 1))


@pytest.mark.parametrize("memory", [-0.6, 0.0, 0.5])
def test_many_short_chains_are_not_taken_for_emcees(memory):
    assert cf.diagnose(autoregression((512, 100, 3), memory)).ess.min() > 5000


@pytest.mark.parametrize(
    ("chains", "options", "words"),
    [
        (np.ones((100, 2)), {}, r"shape \(chains, steps, parameters\), not \(100, 2\)"),
        (np.ones((0, 100, 2)), {}, "shape"),
        (np.ones((4, 5, 2)), {}, "at least 20 steps"),
        ([[[1.0]], [[1.0], [2.0]]], {}, "all of one length"),
        (np.ones((4, 50, 2), complex), {}, "real numbers"),
        (np.full((4, 50, 1), np.inf), {"names": ["m"]}, "m is inf in chain 0 at step 0"),
        (np.ma.masked_equal(np.arange(100).reshape(2, 50, 1), 53), {}, "chain 1 at step 3"),
        (np.ones((4, 50, 2)), {"names": ["m"]}, "2 different names"),
        (np.ones((4, 50, 2)), {"names": ["m", "m"]}, "2 different names"),
        (np.ones((4, 50, 2)), {"ess": 0}, "positive"),
    ],
)
def test_bad_input_is_named(chains, options, words):
    with pytest.raises(cf.InputError, match=words):
        cf.diagnose(chains, **options)
