"""A few problems of ``python -m validation.calibration``, and proof that its checks can fail."""

from dataclasses import replace

import numpy as np
import pytest

from validation.calibration import command, outcome, report
from validation.calibration.problems import MEASURINGS, RandomProblem, choose, random_problem
from validation.calibration.reference import Cache, Reference, first_reference, integrated_truth
from validation.harness import MOST_ERRORS
from validation.ranks import FALSE_ALARM, coverage, uniformity
from validation.trial import Verdict


def first_problem(*labels, where=lambda problem: True):
    candidates = (index for index in range(100_000) if choose(index)[0] == labels)
    return next(filter(where, map(random_problem, candidates)))


def is_small(problem):
    return problem.experiment.x.size < 16


def is_small_and_sharp(problem):
    return is_small(problem) and problem.signal_to_noise > 100


def fit_instead(monkeypatch, **changes):
    """Plant a fault: credfit is told of another experiment than the one that is judged."""
    run = RandomProblem.run

    def misinformed(problem, seed, **options):
        told = {name: change(problem.experiment) for name, change in changes.items()}
        return run(
            replace(problem, experiment=replace(problem.experiment, **told)), seed, **options
        )

    monkeypatch.setattr(RandomProblem, "run", misinformed)


@pytest.mark.parametrize("noise", MEASURINGS)
def test_each_noise_agrees_with_an_independent_integral(noise, tmp_path):
    found, _ = outcome.attempt(first_problem("decay", noise, where=is_small), tmp_path)
    assert found.verdict is Verdict.RIGHT, found.message
    assert "ln Z" in found.deviations


def test_the_integral_agrees_with_a_closed_form():
    problem = first_problem("quintic", "gaussian", where=lambda p: is_exact(p) and is_small(p))
    exact, found = first_reference(problem).truth, integrated_truth(problem)
    assert abs(found.log_evidence - exact.log_evidence) < MOST_ERRORS * found.log_evidence_error
    for name, marginal in found.marginals.items():
        known, error = exact.marginals[name], MOST_ERRORS / np.sqrt(marginal.ess)
        assert marginal.mean == pytest.approx(known.mean, abs=error * known.sd)
        assert marginal.sd == pytest.approx(known.sd, rel=error / np.sqrt(2))


def is_exact(problem):
    return all(type(prior.given).__name__ == "Normal" for prior in problem.priors.values())


def test_a_posterior_that_is_a_fifth_too_narrow_is_caught(monkeypatch, tmp_path):
    fit_instead(monkeypatch, sd=lambda experiment: 0.8 * experiment.sd)
    problem = first_problem("decay", "gaussian", where=is_small_and_sharp)
    found, _ = outcome.attempt(problem, tmp_path)
    assert found.verdict is Verdict.WRONG
    assert found.deviations["sd of time"] < -outcome.MOST_ERRORS
    assert f"- {problem.index} (decay" in report.report([found]).split("Wrong but")[1]
    assert any(report.missed_targets([found]))


def test_a_posterior_in_the_wrong_place_is_caught_without_a_reference(monkeypatch, tmp_path):
    fit_instead(monkeypatch, y=lambda experiment: experiment.y + 30 * experiment.sd)
    problem = first_problem("decay", "gaussian", where=is_small_and_sharp)
    Cache(tmp_path, problem).save(Reference(None, "thorough"))
    found, _ = outcome.attempt(problem, tmp_path)
    assert found.verdict is Verdict.WRONG
    assert "beyond every draw" in found.message


def test_uniformity_allows_for_parameters_that_move_together():
    ranks = np.random.default_rng(0).random(500)
    copies = list(np.repeat(ranks[:, None], 8, axis=1))
    assert uniformity(copies) > FALSE_ALARM
    assert coverage(copies, 0.68)[1] == pytest.approx(np.sqrt(0.68 * 0.32 / 500), rel=0.1)
    assert uniformity(list(ranks**1.5)) < FALSE_ALARM


def test_the_command_reports_and_keeps_its_references(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(command, "single_core_map", lambda run, tasks, jobs: map(run, tasks))
    arguments = ["--problems", "3", "--families", "constant", "--cache", str(tmp_path)]
    assert command.main(arguments) == 0
    assert "| constant | 3 | 0 | 0 | 0 |" in capsys.readouterr().out
    monkeypatch.delattr(outcome, "first_reference")
    assert command.main(arguments) == 0
