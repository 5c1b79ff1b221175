"""The route that patches a mixture wherever it proves thin."""

import numpy as np
import pytest
from scipy import stats

import credfit as cf
from credfit.engine.chains.fallback import Fallback
from credfit.engine.chains.fast_path import FastPath
from credfit.engine.patching.patchwork import Patchwork
from validation.harness import judge
from validation.problems import PROBLEMS
from validation.trial import Verdict, run_trial
from validation.truth import on_grid


@pytest.fixture
def no_chains(monkeypatch):
    monkeypatch.delattr(FastPath, "run")
    monkeypatch.delattr(Fallback, "run")


def test_a_patchworks_density_and_draws_are_those_of_its_students():
    centres = np.array([[0.0, 1], [3, -2]])
    shapes = np.array([[[1, 0.9], [0.9, 1]], [[1e-4, 0], [0, 4]]])
    patchwork = Patchwork(np.array([3.0, 1]), centres, shapes)
    points = patchwork.draw(np.random.default_rng(0), 4000)
    first, second = (
        stats.multivariate_t(*pair, df=5) for pair in zip(centres, shapes, strict=True)
    )
    density = 0.75 * first.pdf(points.T) + 0.25 * second.pdf(points.T)
    assert patchwork.log_density(points) == pytest.approx(np.log(density))

    def cdf(value):
        return 0.75 * stats.t.cdf(value, 5, 1) + 0.25 * stats.t.cdf(value, 5, -2, 2)

    assert stats.kstest(points[1], cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", ["faint-peak-absent", "eggbox"])
def test_spikes_need_no_chains(name, no_chains):
    trial = run_trial(PROBLEMS[name], 0)
    assert trial.verdict is Verdict.RIGHT, trial.message


def test_a_faint_line_in_tiny_units_and_with_no_errors_given(no_chains):
    unit, x = 1e-30, np.linspace(0, 1, 40)
    y = unit * np.random.default_rng(0).standard_normal(x.size)

    def line(x, height, centre):
        return height * np.exp(-0.5 * ((x - centre) / 0.03) ** 2)

    def log_marginal(height, centre):
        squares = np.square((y - line(x, height[..., None], centre[..., None])) / unit)
        return -x.size / 2 * np.log(squares.sum(axis=-1))

    priors = {"height": (0, 5 * unit), "centre": (0, 1)}
    post = cf.fit(line, x, y, priors=priors, seed=0)
    assert not judge(post, on_grid(log_marginal, priors, 200), needs_evidence=False).faults
