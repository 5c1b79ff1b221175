"""The checks catch planted bugs, the reported errors are true, and the engine can say no."""

import numpy as np
import pytest

import credfit as cf
from benchmarks import fit_problems
from credfit.engine.bulk.cloud import Frozen
from credfit.engine.proposals.bend import Bend
from credfit.engine.proposals.proposal import Batch
from validation.problems import PROBLEMS
from validation.trial import Verdict, run_trial


def without_bound_jacobian(monkeypatch):
    from credfit.engine.proposals.mixture import unbound

    def flat(*arguments):
        unbounded, log_slopes = unbound(*arguments)
        return unbounded, np.zeros_like(log_slopes)

    monkeypatch.setattr("credfit.engine.proposals.mixture.unbound", flat)


def without_bend_jacobian(monkeypatch):
    to_latent = Bend.to_latent

    def flat(*arguments):
        latent, log_slope = to_latent(*arguments)
        return latent, np.zeros_like(log_slope)

    monkeypatch.setattr(Bend, "to_latent", flat)


def without_traced_density(monkeypatch):
    monkeypatch.setattr(Frozen, "density", lambda _, frame, points: np.ones(points[:, 0].shape))


def without_proposal_ratio(monkeypatch):
    monkeypatch.setattr("credfit.engine.bulk.sampling.MOST_COORDINATES", 0)  # it would step in
    monkeypatch.setattr("credfit.engine.chains.fallback._CYCLES", (12, 16, 24))
    monkeypatch.setattr(Batch, "log_weight", property(lambda batch: batch.log_density.copy()))


@pytest.mark.parametrize(
    ("plant", "name"),
    [
        (without_bound_jacobian, "piled-on-bounds"),
        (without_bend_jacobian, "rosenbrock-2"),
        (without_proposal_ratio, "flux-lognormal"),
        (without_traced_density, "two-decays-clear"),
    ],
)
def test_a_planted_bug_is_judged_wrong_or_refused(plant, name, monkeypatch):
    assert run_trial(PROBLEMS[name], seed=0).verdict is Verdict.RIGHT
    plant(monkeypatch)
    trial = run_trial(PROBLEMS[name], seed=0)
    assert trial.verdict in (Verdict.WRONG, Verdict.REFUSED)


@pytest.mark.parametrize(("name", "least"), [("peak", 1), ("blackbody", 0.66)])
def test_the_scatter_over_seeds_is_the_reported_error(name, least):
    """The traced route's offers are stratified, which chains cannot show: it errs on the safe side.

    Its least ratio over 300 seeds is 0.66. A ratio over 50 has an error of a tenth.
    """
    problem = fit_problems.PROBLEMS[name]()
    data = problem.x, problem.y, problem.errors
    values, errors = [], []
    for seed in range(50):
        post = cf.fit(problem.model, *data, priors=problem.priors, seed=seed)
        summary = post.summary()
        values.append([*summary["mean"], post.log_evidence])
        errors.append([*summary["mcse"], post.log_evidence_error])
    ratios = np.std(values, axis=0, ddof=1) / np.sqrt(np.mean(np.square(errors), axis=0))
    assert ((ratios > 0.7 * least) & (ratios < 1.4)).all(), ratios


def test_seven_interchangeable_peaks_are_refused_with_what_was_found():
    def peaks(x, c1, c2, c3, c4, c5, c6, c7):
        return sum(np.exp(-0.5 * (x - centre) ** 2) for centre in (c1, c2, c3, c4, c5, c6, c7))

    x, centres = np.linspace(0, 24, 80), 3.0 * np.arange(1, 8)
    y = np.random.default_rng(0).normal(peaks(x, *centres), 0.05)
    priors = {f"c{index}": (0, 24) for index in range(1, 8)}
    with pytest.raises(cf.NotConverged, match="mirror-image modes.*give priors") as refusal:
        cf.fit(peaks, x, y, 0.05, priors=priors, seed=0)
    post = refusal.value.posterior
    assert not post.converged
    assert post.problems[0] in str(refusal.value)
    assert "NOT CONVERGED" in str(post)
    assert post.names == tuple(priors)
    assert np.isfinite(post.draws).all()
