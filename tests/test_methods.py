"""Metropolis and Gibbs, through the public calls, against known answers."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import credfit as cf
from credfit import diagnostics
from credfit.diagnostics.effective import autocovariance
from credfit.engine.outcome import Fault, Finding
from credfit.methods import Gibbs, Metropolis, sweep, table, verdict
from credfit.methods.modes import travels_between
from credfit.methods.shape import Shape
from validation.harness import judge
from validation.problems import PROBLEMS
from validation.truth import Marginal, Truth, from_distribution

MEAN, SD, CORRELATION = np.array([42.0, 36.0]), np.array([12.0, 10.0]), 0.8
COVARIANCE = np.outer(SD, SD) * [[1, CORRELATION], [CORRELATION, 1]]
FLUXES = Truth({"a": Marginal(42, 12, 3), "b": Marginal(36, 10, 3)})
BOTH = pytest.mark.parametrize("method", ["metropolis", "gibbs"])


def two_fluxes(a, b):
    u, v = (a - 42) / 12, (b - 36) / 10
    return -(u**2 - 1.6 * u * v + v**2) / (2 * 0.36)


def a_given_b(values, rng):
    return rng.normal(42 + 0.96 * (values["b"] - 36), 7.2)


def b_given_a(values, rng):
    return rng.normal(36 + (values["a"] - 42) * 2 / 3, 6.0)


def sample(method, function=two_fluxes, priors=None, **options):
    return cf.sample(function, priors, method=method, seed=0, progress=False, workers=1, **options)


def sample_too_briefly(method, *arguments):
    with pytest.warns(cf.ConvergenceWarning, match="cut short"):
        return sample(method, *arguments, ess=10**7)


def faults(posterior, truth, ess=2000):
    return judge(posterior, truth, ess=ess, needs_evidence=False).faults


def assert_time(posterior, expected, rounding=0.0):
    """Sum around the true mean: an estimated one biases the time of many short chains."""
    series = np.moveaxis(posterior.chains - MEAN, -1, 0)
    lags = np.arange(int(3 * expected))
    covariance = autocovariance(series)[:, lags] / (1 - lags / series.shape[-1])
    found = 2 * covariance.sum(axis=1) / covariance[:, 0] - 1
    error = np.sqrt(2 * (2 * len(lags) + 1) / series[0].size)  # Sokal's
    np.testing.assert_allclose(found, expected, rtol=4 * error + rounding)


@pytest.mark.parametrize(
    ("scale", "rejected", "time"),
    [(0.1, 0.079, 680), (0.3, 0.23, 99), (1, 0.598, 20), (3, 0.897, 21), (10, 0.988, 140)],
)
def test_width_sets_rejection_and_autocorrelation_time(scale, rejected, time):
    posterior = sample_too_briefly(Metropolis(width=scale * SD, steps=60 * time, chains=128))
    stayed = (np.diff(posterior["a"].reshape(128, -1)) == 0).astype(float)
    assert 1 - posterior.acceptance == pytest.approx(stayed.mean())
    last_digit = 0.01 if scale == 0.3 else 0.001
    tolerance = 4 * diagnostics.mean_error(stayed) + last_digit / 2
    assert stayed.mean() == pytest.approx(rejected, abs=tolerance)
    assert_time(posterior, time, rounding=0.025)


@pytest.mark.parametrize("conditionals", [None, {"a": a_given_b}, {"a": a_given_b, "b": b_given_a}])
def test_gibbs_has_its_exact_autocorrelation_time(conditionals):
    posterior = sample(Gibbs(conditionals=conditionals, steps=800, chains=64), ess=1000)
    assert_time(posterior, (1 + 0.8**2) / (1 - 0.8**2))
    assert not faults(posterior, FLUXES)
    assert posterior.acceptance is None


@BOTH
@pytest.mark.parametrize(
    "name",
    [
        "flux-uniform",
        "flux-lognormal",
        "plateau-terraces",
        "stuck-walkers",
        "island-minus-inf",
        "piled-on-bounds",
        "cauchy-flat",
    ],
)
def test_known_answers(method, name):
    problem = PROBLEMS[name]
    posterior = problem.run(0, method=method, ess=1000, progress=False, workers=1)
    assert posterior.converged
    assert posterior.log_evidence is None
    assert not faults(posterior, problem.truth, ess=1000)


@BOTH
def test_chains_run_until_the_ess_is_reached(method):
    posterior = sample(method, ess=3000)
    assert 3000 <= posterior.summary()["ess"].min() < 4 * 3000
    assert not faults(posterior, FLUXES)


@BOTH
def test_a_seed_repeats_and_no_two_chains_match(method):
    first, second = (sample(method, lambda x: -(x**2), ess=200) for _ in range(2))
    np.testing.assert_array_equal(first.chains, second.chains)
    assert len(np.unique(first.chains[:, -1])) == len(first.chains)


@BOTH
def test_parameters_of_any_scale(method):
    def log_likelihood(small, epoch):
        return two_fluxes(small * 1e30, (epoch - 2459000.5) * 1e5)

    priors = {"small": (-1e-27, 1e-27), "epoch": (2459000.4, 2459000.6)}
    truth = Truth({"small": Marginal(42e-30, 12e-30, 3), "epoch": Marginal(2459000.50036, 1e-4, 3)})
    assert not faults(sample(method, log_likelihood, priors), truth)


@pytest.mark.parametrize("sampler", [Metropolis, Gibbs])
def test_fixed_steps_are_split_into_burn_in_and_draws(sampler):
    posterior = sample_too_briefly(sampler(steps=150, chains=3))
    assert not posterior.converged
    whole = np.concatenate([posterior.burn_in, posterior.chains], axis=1)
    assert whole.shape == (3, 150, 2)
    assert 0 < posterior.burn_in.shape[1] <= 150 * 3 / 4


def test_the_burn_in_holds_the_scattered_starts():
    posterior = sample_too_briefly(Metropolis(width=SD / 3, steps=3000, chains=64))
    assert two_fluxes(*posterior.burn_in[:, 0].T).mean() < -3
    # -ln L is exponential with mean 1 in the posterior.
    assert two_fluxes(*posterior.chains[:, 0].T).mean() == pytest.approx(-1, abs=4 / np.sqrt(64))


@pytest.mark.parametrize("interruption", [2000, 20_000])
def test_ctrl_c_returns_the_rounds_so_far(interruption):
    calls = iter(range(interruption))

    def proposal(values, rng):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return {"a": values["a"] + rng.normal(), "b": values["b"] + rng.normal()}, 0

    with pytest.warns(cf.ConvergenceWarning):
        posterior = sample(Metropolis(proposal=proposal))
    assert not posterior.converged
    steps = posterior.burn_in.shape[1] + posterior.chains.shape[1]
    assert interruption / 2 <= 16 * steps <= interruption + 16


def test_every_way_to_give_a_width_is_the_same_walk():
    ways = [
        {"width": 9},
        {"width": [9, 9]},
        {"width": {"b": 9, "a": 9}},
        {"covariance": 81 * np.eye(2)},
    ]
    first, *others = (sample_too_briefly(Metropolis(steps=50, **way)).chains for way in ways)
    for chains in others:
        np.testing.assert_array_equal(chains, first)


def test_widths_by_name_are_in_the_users_units_and_cover_vectors():
    def log_likelihood(x, scale):
        return -np.sum(x**2, axis=-1) - (scale - 1e3) ** 2

    priors = {"x": cf.priors.Vector((-9, 9), 2), "scale": cf.priors.LogUniform(1, 1e6)}
    method = Metropolis(width={"scale": 1e-5, "x": 1e-3, "x[1]": 1e-4}, steps=400)
    steps = np.diff(sample_too_briefly(method, log_likelihood, priors).chains, axis=1)
    error = np.sqrt(0.5 / steps[..., 0].size)
    np.testing.assert_allclose(steps.std(axis=(0, 1)), [1e-3, 1e-4, 1e-5], rtol=4 * error)


def test_a_matching_covariance_has_the_exact_acceptance():
    posterior = sample(Metropolis(covariance=4 * COVARIANCE))
    moved = (np.diff(posterior.chains[..., 0]) != 0).astype(float)
    exact = 1 - 2 / np.sqrt(4 + 2**2)  # for steps of 2 sd in two dimensions
    assert posterior.acceptance == pytest.approx(exact, abs=4 * diagnostics.mean_error(moved))
    assert not faults(posterior, FLUXES)


@pytest.mark.parametrize("with_ratio", [True, False])
def test_an_asymmetric_proposal_needs_its_ratio(with_ratio):
    def stretch(values, rng):
        log_factor = rng.normal()
        return {"x": values["x"] * np.exp(log_factor)}, log_factor if with_ratio else 0.0

    posterior = sample(Metropolis(proposal=stretch), lambda x: 3 * np.log(x) - x, {"x": (0, 100)})
    assert bool(faults(posterior, Truth({"x": from_distribution(stats.gamma(4))}))) != with_ratio


def two_modes(x, y, apart=(12, 0)):
    far = ((x - apart[0]) ** 2 + (y - apart[1]) ** 2) / (2 * 0.1**2)
    return np.logaddexp(np.log(0.8) - (x**2 + y**2) / 2, np.log(0.2 / 0.1**2) - far)


def assert_light_mode_weight(posterior):
    inside = (posterior.chains[..., 0] > 6).astype(float)
    assert inside.mean() == pytest.approx(0.2, abs=4 * diagnostics.mean_error(inside))


def test_gibbs_weighs_modes_that_share_a_line():
    priors = {"x": (-20, 20), "y": (-20, 20)}
    assert_light_mode_weight(sample("gibbs", two_modes, priors, start={"x": 12, "y": 0}, ess=500))


@pytest.mark.parametrize("chains", [1, 16])
@pytest.mark.parametrize(
    ("sampler", "options"), [(Metropolis, {"width": 1, "steps": 3000}), (Gibbs, {"steps": 200})]
)
def test_modes_out_of_reach_are_reported(sampler, options, chains):
    def log_likelihood(x, y):
        return two_modes(x, y, apart=(12, 12))

    method, priors = sampler(chains=chains, **options), {"x": (-20, 20), "y": (-20, 20)}
    with pytest.warns(cf.ConvergenceWarning, match="mode that the chains do not visit"):
        posterior = sample(method, log_likelihood, priors, start={"x": 12, "y": 12}, ess=100)
    assert not posterior.converged


def test_a_hopeless_walk_gives_up():
    with pytest.raises(cf.NotConverged, match="too few independent draws") as refusal:
        sample(Metropolis(width=1e-3, chains=256))
    assert refusal.value.posterior.acceptance > 0.99


def test_one_long_stay_in_a_far_tail_is_too_few_draws():
    chains = np.random.default_rng(0).standard_normal((1, 16, 5000))
    modes = [Shape(np.zeros(1), np.eye(1))]
    assert not verdict.judge(chains, modes, 2000).findings
    chains[0, 3, 1000:1100] += 50
    bulk, tail, rhat = diagnostics.mixing(chains)
    assert min(bulk, tail) > 2000 and rhat < 1.01
    assert verdict.judge(chains, modes, 2000).findings == (Finding(Fault.FEW_DRAWS, (0,)),)


def test_modes_must_all_be_joined_and_not_just_visited():
    rng = np.random.default_rng(0)
    modes = [Shape(np.array([10.0 * index]), np.eye(1)) for index in range(4)]
    anywhere = 10.0 * rng.integers(4, size=(1, 2, 500))
    in_pairs = 10.0 * (rng.integers(2, size=(1, 2, 500)) + np.array([[0], [2]]))
    assert travels_between(anywhere, modes)
    assert not travels_between(in_pairs, modes)


def test_gibbs_stays_exact_on_a_coarse_grid(monkeypatch):
    monkeypatch.setattr(sweep, "CORE_NODES", 4)
    monkeypatch.setattr(table, "_MOST_REFINEMENTS", 0)
    truth = Truth({"x": Marginal(0, 1, 3)})
    method = Gibbs(chains=64)
    assert not faults(sample(method, lambda x: -(x**2) / 2), truth)
    monkeypatch.setattr(sweep, "accept", lambda state, proposed, log_ratio, rng: proposed)
    assert faults(sample(method, lambda x: -(x**2) / 2), truth)


NEEDLES = SimpleNamespace(
    logpdf=lambda x: np.logaddexp(
        stats.norm.logpdf(x, -20, 0.002), stats.norm.logpdf(x, 31.7, 1e-3)
    ),
    cdf=lambda x: (stats.norm.cdf(x, -20, 0.002) + stats.norm.cdf(x, 31.7, 1e-3)) / 2,
)


@pytest.mark.parametrize(
    "density",
    [stats.norm(3.3, 1e-4), stats.laplace(1, 2), stats.uniform(-7, 20), stats.expon(-3), NEEDLES],
)
def test_a_table_inverts_the_cdf(density):
    levels = np.linspace(0.005, 0.995, 34)
    nodes, ends = (np.tile(row, (34, 1)) for row in (np.linspace(-49, 49, 36), [-50.0, 50.0]))
    quantiles = table.tabulate(density.logpdf, nodes, ends).quantile(levels)
    np.testing.assert_allclose(density.cdf(quantiles), levels, atol=table._TOLERANCE)


@pytest.mark.parametrize(
    ("method", "words"),
    [
        (lambda: "nuts", "method must be"),
        (lambda: Metropolis, "method must be"),
        (lambda: Metropolis(steps=1e4), "steps must be a whole number"),
        (lambda: Gibbs(chains=0), "chains must be"),
        (lambda: Metropolis(width=1, covariance=np.eye(2)), "only one of"),
        (lambda: Metropolis(width=[1, 0]), "positive"),
        (lambda: Metropolis(width="wide"), "must hold numbers"),
        (lambda: Metropolis(width=np.eye(2)), "as covariance"),
        (lambda: Metropolis(width=[1, 2, 3]), "for 3 parameters, but 2 are free: a, b"),
        (lambda: Metropolis(width={"a": 1}), "no entry for b"),
        (lambda: Metropolis(width={"a": 1, "b": 1, "c": 1}), "'c'"),
        (lambda: Metropolis(covariance=[1, 2]), "square"),
        (lambda: Metropolis(covariance=[[1, 0.5], [0, 1]]), "not symmetric"),
        (lambda: Metropolis(covariance=[[1, 2], [2, 1]]), "not positive definite"),
        (lambda: Metropolis(proposal=3), "must be a function"),
        (lambda: Metropolis(proposal=lambda values, rng: values), r"ln q\(old \| new\)"),
        (lambda: Metropolis(proposal=lambda values, rng: (values, np.nan)), "it gave"),
        (lambda: Metropolis(proposal=lambda values, rng: ({"a": np.nan}, 0)), "finite"),
        (lambda: Metropolis(proposal=lambda values, rng: ({"c": 1}, 0)), "'c'"),
        (lambda: Gibbs(conditionals=[a_given_b]), "dict of functions"),
        (lambda: Gibbs(conditionals={"c": a_given_b}), "'c'"),
        (lambda: Gibbs(conditionals={"a": lambda values, rng: None}), "one finite number"),
        (lambda: Gibbs(conditionals={"a": lambda values, rng: 1e9}), "posterior is zero"),
    ],
)
def test_bad_options_are_named(method, words):
    with pytest.raises(cf.InputError, match=words):
        sample(method(), priors={"a": (-200, 200)})
