"""What can be read off a result."""

import dataclasses

import arviz
import numpy as np
import pytest
from checks import BOX, ERRORS, X, Y, exact_line, line
from scipy import stats

import credfit as cf
from credfit.results.formatting import to_precision


@pytest.fixture(scope="module")
def post():
    return cf.fit(line, X, Y, ERRORS, priors=BOX, seed=1)


def test_the_summary_agrees_with_numpy_and_arviz(post):
    row, draws, chains = post.summary().loc["m"], post["m"], post.chains[..., 0]
    expected = {
        "mean": draws.mean(),
        "sd": draws.std(ddof=1),
        "median": np.median(draws),
        "low": np.quantile(draws, 0.025),
        "high": np.quantile(draws, 0.975),
        "mcse": np.ravel(arviz.mcse(chains))[0],
        "ess": float(arviz.ess(chains)),
        "rhat": float(arviz.rhat(chains)),
    }
    assert row.to_dict() == pytest.approx(expected, rel=1e-6)


def test_the_shortest_range_of_a_skewed_quantity(post):
    skewed = post.derive(growth=lambda b: np.exp(4 * b))
    central, shortest = (skewed.summary(0.68, shortest=s).loc["growth"] for s in (False, True))
    inside = (skewed["growth"] >= shortest.low) & (skewed["growth"] <= shortest.high)
    assert inside.mean() == pytest.approx(0.68, abs=0.005)
    assert shortest.high - shortest.low < 0.9 * (central.high - central.low)


def test_best_and_correlation(post):
    assert list(post.best.values()) == pytest.approx(exact_line()[0], rel=1e-7)
    exact = -X.mean() / np.sqrt(np.mean(X**2))
    assert abs(post.correlation().loc["m", "b"] - exact) < 5 * (1 - exact**2) / np.sqrt(2000)


def test_derived_quantities_may_be_written_for_one_draw(post):
    derived = post.derive(root=lambda m, b: -b / m, larger=lambda m, root: max(m, -4 * root))
    assert derived.names == ("m", "b", "root", "larger")
    assert np.allclose(derived["larger"], np.maximum(post["m"], 4 * post["b"] / post["m"]))
    assert derived.predict([1.0, 2.0]).shape == (len(post.draws), 2)
    assert post.names == ("m", "b")
    with pytest.raises(cf.InputError, match="already"):
        post.derive(m=lambda b: b)


def test_probability(post):
    (mean, _), (sd, _) = exact_line()
    exact = stats.norm.sf(2, mean, sd)
    assert abs(post.probability(lambda m: m > 2) - exact) < 5 * np.sqrt(exact * (1 - exact) / 2000)
    both = np.mean((post["m"] > 1.98) & (post["b"] < 1))
    assert post.probability(lambda m, b: m > 1.98 and b < 1) == both
    with pytest.raises(cf.InputError, match="Did you mean 'm'"):
        post.probability(lambda mm: mm > 2)
    with pytest.raises(cf.InputError, match="true or false"):
        post.probability(lambda m: m)


def test_a_result_cannot_be_changed(post):
    with pytest.raises(ValueError, match="read-only"):
        post.chains[0, 0, 0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        post.problems = ()
    with pytest.raises(KeyError, match="Did you mean 'b'"):
        post["B"]


def test_the_print_leads_with_the_verdict(post):
    lines = str(post).splitlines()
    assert lines[0].startswith("Converged")
    assert lines[2].split()[:4] == ["m", f"{post['m'].mean():.3f}", "±", f"{post['m'].std():.3f}"]
    assert f"ln Z = {post.log_evidence:.4f}" in str(post)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (2459000.500123, 1.2e-4, "2459000.50012"),
        (213.27, 14.39, "213"),
        (1.23456e-30, 4e-33, "1.2346e-30"),
        (-1e-5, 0.5, "0.00"),
        (123456, 2345, "123500"),
        (0.5, 0.0999, "0.50"),
    ],
)
def test_values_are_rounded_to_their_precision(value, error, text):
    assert to_precision(value, error) == text


def test_separate_modes_are_listed_with_their_weights():
    def two_modes(a):
        return np.logaddexp(np.log(0.9) - 0.5 * (a + 10) ** 2, np.log(0.1) - 0.5 * (a - 10) ** 2)

    post = cf.sample(two_modes, {"a": (-30, 30)}, seed=1)
    heavy, light = post.modes
    assert abs(light.weight - 0.1) < 5 * np.sqrt(0.09 / 2000)
    assert heavy["a"].max() < 0 < light.draws.min()
    assert abs(light.summary().loc["a", "mean"] - 10) < 5 / np.sqrt(200)
    assert "2 separate modes" in str(post)
    assert f"weight {light.weight:.3f}" in str(post)


@pytest.mark.parametrize("seed", range(5))
def test_a_ring_is_one_mode(seed):
    def ring(a, b):
        return -0.5 * ((np.hypot(a, b) - 2) / 0.1) ** 2

    assert len(cf.sample(ring, {"a": (-5, 5), "b": (-5, 5)}, seed=seed).modes) == 1
