"""The harness passes a right sampler and rejects wrong ones, and its truths are true."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from credfit.errors import ImproperPosterior, NotConverged
from validation import command
from validation.harness import judge
from validation.problems import PROBLEMS
from validation.reference import grid_truth, log_prior, tabulated_sample, weighted_truth
from validation.separable import Separable
from validation.trial import Verdict, run_trial
from validation.truth import Marginal, Truth, from_distribution

SHAPE = (8, 500)
NORMAL = Truth({"a": Marginal(0.0, 1.0, 3.0)}, log_evidence=-3.0)


@dataclass
class Sample:
    """As much of a Posterior as the harness reads."""

    names: list
    chains: np.ndarray
    log_evidence: float | None = -3.0
    log_evidence_error: float = 0.01
    converged: bool = True
    problems: tuple = ()
    evaluations: int = 1

    def summary(self):
        return pd.DataFrame({"mean": self.chains.mean(axis=(0, 1)), "mcse": 0.016})


def sample_of(chains, **settings):
    return Sample(["a"], chains[..., None], **settings)


def normal_draws(seed=0):
    return np.random.default_rng(seed).standard_normal(SHAPE)


def independence_chains(target, proposal, *, with_ratio):
    rng = np.random.default_rng(0)
    points = proposal.rvs((1500, 8), random_state=rng)
    scores = target.logpdf(points) - (proposal.logpdf(points) if with_ratio else 0)
    for step in range(1, len(points)):
        stay = scores[step - 1] - rng.exponential(size=8) > scores[step]
        points[step, stay], scores[step, stay] = points[step - 1, stay], scores[step - 1, stay]
    return points[100:].T


def two_mode_sample(heavy_weight):
    rng = np.random.default_rng(0)
    heavy, noise = rng.random((*SHAPE, 1)) < heavy_weight, rng.standard_normal((*SHAPE, 8))
    problem = PROBLEMS["two-gaussians-heavy-narrow"]
    chains = np.where(heavy, 0.5 * noise - 3, noise + 3)
    return Sample(list(problem.scalar_priors), chains, problem.truth.log_evidence), problem.truth


def problem_giving(result, truth=NORMAL):
    def run(seed, **options):
        if isinstance(result, Exception):
            raise result
        return result

    return SimpleNamespace(run=run, truth=truth)


def test_a_sampler_that_drops_the_proposal_ratio_is_rejected():
    target, proposal = stats.gamma(3), stats.expon(scale=4)
    truth = Truth({"a": from_distribution(target)})
    right = independence_chains(target, proposal, with_ratio=True)
    wrong = independence_chains(target, proposal, with_ratio=False)
    assert judge(sample_of(right), truth).faults == ()
    assert any("mean of a" in fault for fault in judge(sample_of(wrong), truth).faults)


@pytest.mark.parametrize(
    ("sample", "fault"),
    [
        (sample_of(normal_draws() + 0.15), "mean of a"),
        (sample_of(normal_draws() * 0.9), "sd of a"),
        (sample_of(normal_draws(), log_evidence=-3.06), "ln Z"),
        (sample_of(normal_draws(), log_evidence=np.nan), "ln Z"),
        (sample_of(normal_draws(), log_evidence=None), "no evidence"),
        (sample_of(np.repeat(normal_draws(), 20, axis=1)[:, :500]), "ESS"),
    ],
)
def test_each_kind_of_error_is_named(sample, fault):
    (found,) = judge(sample, NORMAL).faults
    assert fault in found


def test_deviations_of_right_but_correlated_chains_are_standard_normal():
    runs, memory = 200, 0.7
    truth = Truth({"a": Marginal(0.0, 1.0, 3.0, {0.16: stats.norm.ppf(0.16)})})
    noise = np.random.default_rng(0).standard_normal((runs, 4, 600))
    chains = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[..., 50:]
    deviations = pd.DataFrame(judge(sample_of(run), truth).deviations for run in chains)
    assert deviations.shape == (runs, 3)
    assert np.all(np.abs(deviations.std() - 1) < 4 / np.sqrt(2 * runs))


def test_modes_need_their_weights():
    assert judge(*two_mode_sample(0.9)).faults == ()
    assert judge(*two_mode_sample(1.0)).missing_modes == ("light",)
    assert "weight of heavy" in judge(*two_mode_sample(0.85)).faults[0]


def test_quantiles_stand_in_where_moments_do_not_exist():
    truth = Truth({"a": from_distribution(stats.cauchy())})
    draws = np.random.default_rng(0).standard_cauchy(SHAPE)
    assert judge(sample_of(draws), truth).faults == ()
    assert "% point of a" in judge(sample_of(np.clip(draws, -10, 10)), truth).faults[0]


@pytest.mark.parametrize(("neck", "right"), [(-np.inf, True), (-5, False)])
def test_exact_funnel_draws_pass_unless_the_neck_is_cut(neck, right):
    problem = PROBLEMS["funnel-10-flat"]
    for seed in range(3):
        rng = np.random.default_rng(seed)
        v = stats.truncnorm.rvs(neck / 3, np.inf, scale=3, size=(*SHAPE, 1), random_state=rng)
        chains = np.concatenate([v, np.exp(v / 2) * rng.standard_normal((*SHAPE, 9))], axis=-1)
        faults = judge(Sample(list(problem.scalar_priors), chains), problem.truth).faults
        assert (faults == ()) == right


def refusal(best):
    return ImproperPosterior("a is not confined", SimpleNamespace(best={"a": best}))


IMPROPER = Truth(best={"a": (1.0, 0.01)}, may_refuse=True, must_refuse=True)


@pytest.mark.parametrize(
    ("result", "truth", "verdict"),
    [
        (sample_of(normal_draws()), NORMAL, Verdict.RIGHT),
        (sample_of(normal_draws() + 1), NORMAL, Verdict.WRONG),
        (sample_of(normal_draws() + 1, converged=False), NORMAL, Verdict.REFUSED),
        (NotConverged("stalled"), NORMAL, Verdict.REFUSED),
        (refusal(1.0), NORMAL, Verdict.REFUSED),
        (refusal(1.0), IMPROPER, Verdict.RIGHT),
        (refusal(1.1), IMPROPER, Verdict.REFUSED),
        (sample_of(normal_draws()), replace(IMPROPER, best={}), Verdict.WRONG),
    ],
)
def test_verdicts(result, truth, verdict):
    assert run_trial(problem_giving(result, truth), 0).verdict is verdict


@pytest.mark.parametrize(
    ("result", "status", "total"),
    [
        (sample_of(normal_draws()), 0, "2 right"),
        (NotConverged("stalled"), 0, "2 refused"),
        (sample_of(normal_draws() + 1), 1, "2 WRONG"),
        (ZeroDivisionError("a bug"), 1, "2 CRASHED"),
    ],
)
def test_the_command_fails_on_a_wrong_run(result, status, total, monkeypatch, capsys):
    monkeypatch.setattr(command, "PROBLEMS", type(PROBLEMS)({"x": lambda: problem_giving(result)}))
    monkeypatch.setattr(command, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    monkeypatch.setattr(command.os, "environ", dict(command.os.environ))
    assert command.main(["x", "--seeds", "2"]) == status
    assert total in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "mean", "sd", "log_evidence"),
    [("flux-uniform", 53.900, 8.083, -13.2321), ("flux-lognormal", 49.904, 7.721, -12.4041)],
)
def test_the_flux_truths_are_the_tabulated_ones(name, mean, sd, log_evidence):
    truth = PROBLEMS[name].truth
    flux = truth.marginals["flux"]
    assert (flux.mean, flux.sd) == pytest.approx((mean, sd), abs=5e-4)
    assert truth.log_evidence == pytest.approx(log_evidence, abs=5e-5)


def test_the_closed_form_agrees_with_a_grid():
    problem = PROBLEMS["linear-normal-two-points"]
    exact = problem.truth
    window = {name: (m.mean - 7 * m.sd, m.mean + 7 * m.sd) for name, m in exact.marginals.items()}
    grid = grid_truth(problem, window, 100)
    assert grid.log_evidence == pytest.approx(exact.log_evidence, abs=1e-6)
    for name, marginal in exact.marginals.items():
        found = grid.marginals[name]
        assert (found.mean, found.sd) == pytest.approx((marginal.mean, marginal.sd), rel=1e-6)


@pytest.mark.parametrize("name", ["linear-normal", "linear-unknown-scatter"])
def test_integrating_out_linear_parameters_agrees_with_the_closed_form(name):
    problem = PROBLEMS[name]
    exact = problem.truth
    values, log_weights = tabulated_sample(
        Separable(problem, ("m", "b")), {"q": np.linspace(0, 0.6, 200)}, count=40_000
    )
    sampled = weighted_truth(values, log_weights + log_prior(problem.priors, values))
    for parameter, marginal in exact.marginals.items():
        found = sampled.marginals[parameter]
        error = marginal.sd / np.sqrt(found.ess)
        assert abs(found.mean - marginal.mean) < 5 * error
        assert abs(found.sd - marginal.sd) < 5 * error * np.sqrt((marginal.kurtosis - 1) / 4)
    if exact.log_evidence is not None:
        assert abs(sampled.log_evidence - exact.log_evidence) < 5 * sampled.log_evidence_error
