"""The benchmark's arithmetic and its fairness rules. Nothing here is timed or needs a peer."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import credfit as cf
from benchmarks import field_problems, fit_problems, processes, scoring, unbatched_problems
from benchmarks.__main__ import parse
from benchmarks.densities import Whitened, batched_density, scalar_density
from benchmarks.reference import find_reference
from benchmarks.runners import narrow_mode
from benchmarks.runners.chains import Chains
from benchmarks.runners.with_nested import Nested, prior_transform
from benchmarks.tables import NOT_RUN, Cost, print_comparison
from validation.problems import PROBLEMS as KNOWN
from validation.truth import Marginal, Region, Truth, on_grid

NORMAL = Truth({"a": Marginal(0.0, 1.0, 3.0)})
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="pins processes to cores")


def independent_draws(count, seed=0):
    return np.random.default_rng(seed).standard_normal((4, count // 4, 1))


def cost_of(*draws, seconds=10.0):
    runs = [Chains(each, seconds, 0.0) for each in draws]
    return scoring.peer_cost(runs, ["a"], NORMAL, [seconds] * len(runs))


def credfit_call(chains, converged=True):
    return SimpleNamespace(names=["a"], chains=chains, converged=converged, log_evidence=None)


def test_the_fits_have_the_stated_sizes_and_hold_their_truths():
    problems = [build() for build in fit_problems.PROBLEMS.values()]
    sizes = [(len(problem.priors), problem.y.size) for problem in problems]
    assert sizes == [(2, 50), (5, 300), (3, 5), (5, 100), (14, 1000), (32, 2000), (5, 100_000)]
    for problem in problems:
        assert all(low < problem.truth[name] < high for name, (low, high) in problem.priors.items())


def test_building_a_fit_loads_numpy_only():
    code = "import sys, benchmarks.fit_problems; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=processes.ROOT).returncode == 0


def test_the_reference_matches_the_closed_form_of_a_line():
    problem = fit_problems.line()
    means, covariance = np.polyfit(problem.x, problem.y, 1, w=1 / problem.errors, cov="unscaled")
    found = find_reference(problem).truth.marginals.values()
    for marginal, mean, sd in zip(found, means, np.sqrt(np.diag(covariance)), strict=True):
        assert marginal.mean == pytest.approx(mean, abs=5 * sd / np.sqrt(marginal.ess))
        assert marginal.sd == pytest.approx(sd, rel=5 / np.sqrt(2 * marginal.ess))


def test_every_peer_gets_the_same_posterior():
    problem = fit_problems.blackbody()
    rng = np.random.default_rng(0)
    space = Whitened(problem, rng.normal(list(problem.truth.values()), 0.1, (50, 3)))
    positions = rng.standard_normal((6, 3))
    points = space.points(positions)
    residuals = [(problem.model(problem.x, *p) - problem.y) / problem.errors for p in points]
    expected = -0.5 * np.square(residuals).sum(axis=1)
    assert batched_density(problem)(points) == pytest.approx(expected)
    assert list(map(scalar_density(problem), points)) == pytest.approx(expected)
    assert batched_density(problem)(problem.box[1:] + 1) == -np.inf

    step = 1e-6
    jacobians = (space.points(positions[:, None] + step * np.eye(3)) - points[:, None]) / step
    traced = [space.log_density(position, np) for position in positions]
    assert np.ptp(traced - expected - np.linalg.slogdet(jacobians)[1]) < 1e-5


@pytest.mark.parametrize("name", [name for name in field_problems.PROBLEMS if name != "ring_down"])
def test_the_peers_and_credfit_have_the_same_likelihood(name):
    problem = field_problems.PROBLEMS[name]()
    values = np.outer([1, 1.001, 0.998], list(problem.truth.values()))
    noise = cf.Dataset(problem.x, problem.y, problem.errors).noise
    expected = []
    for row in values:
        named = dict(zip(problem.truth, row, strict=True))
        settings = {k: named.pop(v) if isinstance(v, str) else v for k, v in noise.settings.items()}
        curve = problem.model(problem.x, **named)
        expected.append(noise.log_density(problem.y, curve, **settings).sum())
    points = problem.coordinates(values)
    assert np.ptp(batched_density(problem)(points) - expected) < 1e-8
    assert np.ptp(np.array([*map(scalar_density(problem), points)]) - expected) < 1e-8


def test_the_reference_matches_a_grid_on_a_curved_ridge():
    problem = field_problems.isotherm()
    density = batched_density(problem)

    def log_likelihood(**axes):
        points = np.stack(np.broadcast_arrays(*axes.values()), axis=-1)
        return density(points.reshape(-1, 3)).reshape(points.shape[:-1])

    box = dict(zip(problem.ranges, problem.box.T, strict=True))
    exact = on_grid(log_likelihood, box, (150, 250, 40)).marginals
    for name, found in find_reference(problem).truth.marginals.items():
        error = 1 / np.sqrt(found.ess)
        assert found.mean == pytest.approx(exact[name].mean, abs=5 * error * found.sd)
        assert found.sd == pytest.approx(
            exact[name].sd, rel=2.5 * error * np.sqrt(found.kurtosis - 1)
        )


@pytest.mark.parametrize("name", unbatched_problems.TWINS)
def test_a_closed_form_stands_in_for_its_slow_model(name):
    twins = unbatched_problems.TWINS[name]()
    slow, fast = (p.model(p.x, **p.truth) for p in twins)
    assert np.abs((slow - fast) / twins[0].errors).max() < 0.01


def test_the_prior_transform_is_the_inverse_cdf():
    logged = stats.loguniform(1e-3, 10)
    cube = np.array([[0.25, 0.25], [0.9, 0.6]])
    expected = np.column_stack([-2 + 8 * cube[:, 0], logged.ppf(cube[:, 1])])
    assert prior_transform([(-2, 6), logged])(cube) == pytest.approx(expected)


def test_a_peer_is_scaled_to_the_target_and_its_copies_add_up():
    first, second = independent_draws(20_000), independent_draws(20_000, seed=1)
    sizes = scoring.bulk_ess(first), scoring.bulk_ess(second)
    assert cost_of(first) == Cost(pytest.approx(10 * 2000 / sizes[0]))
    assert cost_of(first, second) == Cost(pytest.approx(10 * 2000 / sum(sizes)))


def test_a_warm_up_is_paid_once_whether_warm_or_cold():
    draws = independent_draws(20_000)
    runs = [processes.Finished(Chains(draws, 10.0, ready=105.0, warm_up=3.0), 100.0, 20.0)]
    sampling = cost_of(draws).value
    assert scoring.warm_cost(runs, ["a"], NORMAL).value == pytest.approx(3 + sampling)
    assert scoring.cold_cost(runs, ["a"], NORMAL).value == pytest.approx(5 + sampling)


def test_the_median_of_repeats_counts_a_failure_as_the_dearest():
    failed = Cost(note="wrong")
    assert scoring.median_cost([Cost(9), failed, Cost(1)]) == Cost(9)
    assert scoring.median_cost([failed, failed, Cost(1)]) == failed


def test_each_group_of_peers_gets_its_own_ratio(capsys):
    costs = {"credfit": Cost(2), "a": Cost(8), "b": Cost(6), "c": Cost(1)}
    groups = {"Honest": ["a", "b"], "Helped": ["c"], "Absent": ["d"]}
    print_comparison("", "", ["p"], list(costs), lambda _, name, row: costs[name], groups=groups)
    header, _, row, means = capsys.readouterr().out.splitlines()[-4:]
    assert header.endswith("| c | Honest / credfit | Helped / credfit |")
    assert row.endswith("| 3x | 0.5x |")
    assert means.endswith("| **3x** | **0.5x** |")


def test_ranked_rows_begin_with_the_smallest_lead(capsys):
    peers = {"far": Cost(9), "alone": NOT_RUN, "near": Cost(2)}

    def measure(problem, sampler, _):
        return Cost(1) if sampler == "credfit" else peers[problem]

    print_comparison("", "", list(peers), ["credfit", "peer"], measure, ranked=True)
    assert capsys.readouterr().out.splitlines()[-4:-1] == [
        "| alone | 1 s | - | - |",
        "| near | 1 s | 2 s (2x) | 2x |",
        "| far | 1 s | 9 s (9x) | 9x |",
    ]


def test_a_run_is_stopped_once_the_narrow_mode_is_plainly_found_or_lost():
    heavy, light = np.full((1, 8), -3.0), np.full((narrow_mode.LOST_AFTER - 1, 8), 3.0)
    log_likelihood = narrow_mode.watched(KNOWN["narrowing-3"])
    for points in light, heavy / 3, light:
        log_likelihood(points)
    for points, found in (light[:1], False), (heavy, True):
        with pytest.raises(narrow_mode.Settled, match=str(found)):
            log_likelihood(points)


def test_a_short_run_is_only_a_lower_bound():
    draws = independent_draws(80)
    cost = cost_of(draws)
    assert cost.at_least
    assert cost.value < 10 * 2000 / scoring.bulk_ess(draws)


@pytest.mark.parametrize(("shift", "scale", "fault"), [(0.3, 1, "mean"), (0, 1.3, "sd")])
def test_a_wrong_answer_earns_no_time(shift, scale, fault):
    wrong = shift + scale * independent_draws(4000)
    calls = [credfit_call(independent_draws(4000)), credfit_call(wrong)]
    for cost in cost_of(wrong), scoring.credfit_cost(calls, NORMAL, [1, 1]):
        assert cost.value is None
        assert f"{fault} of a" in cost.note


def test_credfit_pays_for_a_lack_of_ess_and_gains_nothing_from_a_surplus():
    def cost(draws, **options):
        return scoring.credfit_cost([credfit_call(draws, **options)], NORMAL, [3.0]).value

    few, many = independent_draws(1500), independent_draws(8000)
    assert cost(many) == 3
    assert cost(few) == pytest.approx(3 * 2000 / scoring.bulk_ess(few))
    assert cost(many, converged=False) is None


def test_a_nested_run_answers_for_its_evidence_and_modes():
    truth = Truth(log_evidence=-4.0, regions={"left": Region(0.1, lambda values: values["a"] < 0)})

    def cost(log_evidence, left_weight):
        weights = np.array([left_weight, 1 - left_weight])
        result = Nested(np.array([[-1.0], [1.0]]), weights, log_evidence, 0.2)
        return scoring.nested_cost(5.0, result, ["a"], truth)

    assert cost(-3.9, 0.1) == Cost(5.0, detail="+0.100 ± 0.200")
    assert "ln Z" in cost(-2.0, 0.1).note
    assert "left" in cost(-3.9, 1e-9).note
    assert scoring.nested_cost(5.0, None, ["a"], truth) == Cost(5.0, at_least=True)


def test_a_table_carries_bounds_and_failures_into_its_means(capsys):
    rows = {
        "a": {"credfit": Cost(1), "slow": Cost(8, at_least=True), "shaky": Cost(2)},
        "b": {"credfit": Cost(2), "slow": Cost(64)},
    }

    def measure(problem, sampler, _):
        if sampler not in rows[problem]:
            raise processes.RunFailed("it crashed")
        return rows[problem][sampler]

    print_comparison("Title", "Caption", list(rows), list(rows["a"]), measure)
    assert capsys.readouterr().out.splitlines()[-5:] == [
        "| a | 1 s | >8 s (>8x) | 2 s (2x) | 2x |",
        "| b | 2 s | 64 s (32x) | failed | 32x |",
        "| Geometric mean |  | **>16x** | **2x** (1 of 2) | **8x** |",
        "",
        "- shaky on b: it crashed",
    ]


@linux_only
def test_a_process_that_fails_says_why():
    cores = list(os.sched_getaffinity(0))
    with pytest.raises(processes.RunFailed, match="No module named 'absent'"):
        processes.run("imports:seconds_to_import", {"module": "absent"}, cores)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit"], "no suite 'fit'"),
        (["fits", "--problems", "ring"], "no problem 'ring'"),
        (["--samplers", "stan"], "no sampler 'stan'"),
        (["--cap", "0"], "--cap must be"),
    ],
)
def test_the_command_names_a_bad_argument(arguments, message, capsys):
    with pytest.raises(SystemExit):
        parse(arguments)
    assert message in capsys.readouterr().err
