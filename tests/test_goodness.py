"""Goodness of fit: known values, calibration, every noise, and what printing shows."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from checks import BOX, ERRORS, X, Y, exact_line, line
from scipy import stats

import credfit as cf
from credfit.checks.goodness import judge
from credfit.checks.tails import chi_square_tail, student_tail
from credfit.cli.main import main
from credfit.problem.dataset import Sources
from credfit.problem.fit_target import FitTarget
from credfit.problem.given_priors import GivenPriors
from credfit.problem.part import Part
from credfit.problem.statement import state
from credfit.running.watch import Watch
from examples.blackbody_verdicts import blackbody
from validation import goodness

MICRONS = np.array([0.64, 0.80, 1.235, 1.662])
FLUX = np.array([0.9365, 1.0035, 0.8981, 0.6684])
SIGMA = np.array([0.0184, 0.0205, 0.0178, 0.0135])
STAR = {"scale": (1, 30), "temperature": (3000, 10000)}
BENT = Y + 0.1 * (X - 5) ** 2


def fit_star(bands=slice(None), **priors):
    return cf.fit(
        blackbody, MICRONS[bands], FLUX[bands], SIGMA[bands], priors=STAR | priors, seed=1
    )


def fit_line(*data, priors=None, **options):
    return cf.fit(line, *data, priors=BOX | (priors or {}), seed=1, **options)


def assert_share(found, exact, count, rounding=0.0):
    assert abs(found - exact) < 5 * np.sqrt(exact * (1 - exact) / count) + rounding


def test_four_bands_are_a_good_fit():
    post = fit_star()
    result = post.goodness_of_fit(replicates=20_000)
    assert result.verdict == "good"
    assert_share(result.p_value, 0.81, 20_000, rounding=0.005)
    assert abs(post["temperature"].mean() - 6029) < 5 * 80 / np.sqrt(2000)
    assert abs(post["temperature"].std() - 80) < 5 * 80 / np.sqrt(4000)
    assert result.p_value == np.mean(result.replicate_statistics >= result.statistic - 1e-9)
    assert "poor" not in str(post)


def test_a_wrong_temperature_is_a_poor_fit():
    post = fit_star(temperature=7000)
    result = post.goodness_of_fit()
    assert result.verdict == "poor"
    assert max(result.p_value, result.calibrated_p_value) < 0.001
    assert {point.place for point in result.worst[:2]} == {0, 3}
    assert "poor fit" in str(post)


def test_two_bands_are_an_overfit():
    post = fit_star(slice(None, None, 3))
    result = post.goodness_of_fit()
    assert (result.verdict, result.dof) == ("overfit", 0)
    assert result.p_value > 0.99
    assert abs(post["temperature"].mean() - 6076) < 5 * 90 / np.sqrt(2000)
    assert abs(post["temperature"].std() - 90) < 5 * 90 / np.sqrt(4000)


def test_a_line_has_the_classical_p_value():
    chi2 = np.sum(((Y - line(X, *exact_line()[0])) / ERRORS) ** 2)
    post = fit_line(X, Y, ERRORS)
    for result in (post.goodness_of_fit(), post.fit_check):
        assert (result.chi2, result.dof) == (pytest.approx(chi2, abs=1e-4), 18)
        assert result.calibrated_p_value == pytest.approx(stats.chi2.sf(chi2, 18), abs=1e-5)


def test_a_parameter_that_the_prior_settles_takes_no_freedom():
    check = fit_line(X, Y, ERRORS, priors={"b": cf.priors.Normal(1, 1e-4)}).fit_check
    assert abs(check.dof - 19) < 5 * np.sqrt(2 / 128)


def test_errors_that_are_too_large_give_an_overfit():
    assert fit_line(X, Y, 3 * ERRORS).goodness_of_fit().verdict == "overfit"


@pytest.mark.parametrize(
    ("name", "sets"), [("parabola", 200), ("limits", 60), ("own_statistic", 60)]
)
def test_the_p_value_is_uniform_and_ranges_cover(name, sets):
    trials = goodness.run(goodness.CASES[name], sets, replicates=100)
    assert not trials.failures()
    if name == "parabola":  # the same tests reject the p-value that is not calibrated
        assert_share(np.mean(trials.predictive > 0.975), 0.42, sets)
        raw = goodness.Trials(*[trials.predictive] * 3, trials.ranks)
        assert {"uniformity", "overfit"} <= {*raw.failures()}


def noisy_lines(y):
    noise, covariance = cf.noise, 0.25 * 0.3 ** np.abs(np.arange(20) - np.arange(20)[:, None])
    return {
        "covariance": cf.Dataset(X, y, noise.Gaussian(covariance=covariance)),
        "calibration": cf.Dataset(X, y, 0.5, calibration=0.05),
        "x errors": cf.Dataset(X, y, 0.4, x_errors=0.1),
        "split normal": cf.Dataset(X, y, noise.SplitNormal(0.4, 0.5)),
        "asymmetric": cf.Dataset(X, y, noise.Asymmetric(0.4, 0.5)),
        "student": cf.Dataset(X, y, noise.StudentT(0.4, 10)),
        "outliers": cf.Dataset(X, y, noise.Outliers(0.45, 0.02, 5.0)),
        "log-normal": cf.Dataset(X, y + 100, noise.LogNormal(0.004)),
        "counts": cf.Dataset(X, np.round(10 * y + 20), noise.Poisson(exposure=10)),
        "limits": cf.Dataset(X, np.maximum(y, 3), 0.5, upper_limits=y < 3),
    }


@pytest.mark.parametrize("name", noisy_lines(Y))
def test_every_noise_tells_a_bent_line_from_a_straight_one(name):
    for y, is_poor in ((Y, False), (Y + 0.3 * (X - 5) ** 2, True)):
        post = fit_line(noisy_lines(y)[name], priors={"b": (-50, 150)}, ess=400)
        result = post.goodness_of_fit(replicates=200)
        assert (result.verdict == "poor") == (post.fit_check.verdict == "poor") == is_poor
        assert ("poor fit" in str(post)) == is_poor


def test_few_counts_in_many_bins_are_not_mistaken_for_a_poor_fit():
    x = np.linspace(0, 10, 5000)
    counts = np.random.default_rng(0).poisson(1.3, x.size)
    post = cf.fit(
        lambda x, rate: rate, x, counts, cf.noise.Poisson(), priors={"rate": (0, 9)}, seed=1
    )
    assert stats.chi2.sf(post.fit_check.chi2, post.fit_check.dof) < 1e-3  # by the law
    assert 1e-3 < post.fit_check.calibrated_p_value < 1 - 1e-3


def test_a_limit_counts_only_if_the_model_breaks_it():
    is_limit = np.arange(20) == 10
    kept, broken = (
        fit_line(cf.Dataset(X, Y + shift * is_limit, ERRORS, upper_limits=is_limit))
        for shift in (20, -5)
    )
    result = kept.goodness_of_fit()
    assert result.verdict == "good"
    assert np.all(result.replicates[:, 10] == Y[10] + 20)
    assert result.residuals[10] == pytest.approx(0, abs=1e-9)
    result = broken.goodness_of_fit()
    assert (result.verdict, result.worst[0].place) == ("poor", 10)
    assert result.p_value < 0.001


def test_without_errors_only_the_pattern_is_testable():
    post = fit_line(X, BENT)
    result = post.goodness_of_fit()
    assert result.verdict == post.fit_check.verdict == "not testable"
    assert np.isnan(result.calibrated_p_value)
    assert "size of the residuals is not testable" in str(result)
    assert post.goodness_of_fit(goodness.neighbours).verdict == "poor"


def test_a_fitted_scatter_is_pointed_out():
    post = fit_line(X, BENT, cf.noise.Gaussian(0.5, scatter="jitter"), priors={"jitter": (0, 9)})
    assert "fitted scatter" in post.goodness_of_fit().notes[0]


def test_a_statistic_of_the_data_alone():
    post = fit_line(X, Y + 2.5 * (np.arange(20) == 19), ERRORS)
    result = post.goodness_of_fit(np.max)
    assert result.statistic == pytest.approx(Y[19] + 2.5)
    assert np.array_equal(result.replicate_statistics, result.replicates.max(axis=1))
    assert max(result.calibrated_p_value, result.p_value) < 0.025


def test_a_statistic_that_the_fit_matches_is_no_test():
    assert fit_line(X, Y, ERRORS).goodness_of_fit(np.mean).verdict == "not testable"


def test_worst_points_are_places_in_the_users_image():
    x = np.meshgrid(np.arange(6.0), np.arange(5.0))
    image = np.random.default_rng(0).normal(2 * x[0] + x[1], 0.1)
    image[3, 4] += 2
    image[0, 1] = np.nan
    post = cf.fit(lambda x, a, b: a * x[0] + b * x[1], x, image, 0.1, seed=1)
    result = post.goodness_of_fit()
    assert result.worst[0].place == (3, 4)
    assert result.replicates.shape == (2000, 29)


def test_each_data_set_of_a_joint_fit_is_judged():
    other = np.random.default_rng(1).normal(2 * X + 1, 0.5)
    data = {
        "sound": (line, cf.Dataset(X, Y, ERRORS)),
        "noisy": (line, cf.Dataset(X, 2 * X + 1 + 4 * (other - 2 * X - 1), ERRORS)),
        "unknown": (line, cf.Dataset(X, other)),
    }
    post = cf.fit_joint(data, priors=BOX, separate=["b"], seed=1)
    result = post.goodness_of_fit()
    verdicts = {label: part.verdict for label, part in result.datasets.items()}
    assert verdicts == {"sound": "good", "noisy": "poor", "unknown": "not testable"}
    assert result.worst[0].label == "noisy"
    assert "poor fit to 'noisy'" in str(post)
    assert "'sound'" not in str(post)
    assert post.goodness_of_fit(label="sound").chi2 == result.datasets["sound"].chi2
    assert post.goodness_of_fit(np.ptp, label="sound").statistic == pytest.approx(np.ptp(Y))


def test_an_update_is_judged_with_the_data_before_it():
    post = fit_line(X[::2], Y[::2], 0.5).update(X[1::2], Y[1::2], 0.5, seed=1)
    result = post.goodness_of_fit()
    assert not result.datasets
    assert result.chi2 == pytest.approx(fit_line(X, Y, ERRORS).fit_check.chi2, abs=1e-3)


@pytest.mark.parametrize("limits", [False, True])
def test_many_sources_are_judged_at_once(limits):
    rng = np.random.default_rng(0)
    y = rng.normal(2 * X + 1, 0.5, (300, 20))
    y[7] = BENT + 0.2 * (X - 5) ** 2
    design = np.column_stack([X, np.ones(20)])
    factor = 0.5 * np.linalg.cholesky(np.linalg.inv(design.T @ design))
    draws = np.linalg.lstsq(design, y.T)[0].T[..., None] + factor @ rng.normal(size=(300, 2, 400))
    # A last point that says nothing: a limit far above the line, or a gap.
    is_limit = np.arange(21) == 20 if limits else None
    y = np.column_stack([y, np.full(300, 99 if limits else np.nan)])
    dataset = Sources(np.append(X, 11), y, 0.5, upper_limits=is_limit)
    likelihood, _ = state([Part("", line, dataset)], GivenPriors(BOX), {}, logarithms=True)
    FitTarget(likelihood, np.full(2, np.nan), Watch(None, False)).prepare(rng, may_batch=True)
    found = judge(likelihood, draws, rng)
    assert bool(found.refits) == limits
    assert found.whole.p_value[7] < 1e-6
    assert stats.kstest(np.delete(found.whole.p_value, 7), "uniform").pvalue > 1e-3
    some = judge(likelihood, draws[[9, 7]], rng, owners=np.array([9, 7]))
    assert some.whole.chi2 == pytest.approx(found.whole.chi2[[9, 7]])
    assert some.whole.p_value[1] < 1e-6


def test_many_points_take_bounded_memory_and_bias_nothing():
    x = np.linspace(0, 10, 100_000)
    post = fit_line(x, np.random.default_rng(0).normal(2 * x + 1, 1), 1, ess=400)
    tracemalloc.start()
    result = post.goodness_of_fit(replicates=300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300 * x.size * 0.75
    assert 0.01 < result.p_value < 0.99


def test_printing_takes_few_evaluations_and_loads_only_numpy():
    rows = []

    def counted(x, m, b):
        rows.append(np.size(m))
        return m * x + b

    post = cf.fit(counted, X, BENT, ERRORS, seed=1)
    rows.clear()
    text, cost = str(post), sum(rows)
    assert 0 < cost < 0.1 * len(post.draws)
    assert (str(post), sum(rows)) == (text, cost)
    script = (
        "import sys, credfit; print(credfit.fit(lambda x, a: a, [1, 2], [0, 9], 1));"
        "assert not {'scipy', 'pandas'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "poor fit" in done.stdout) == (0, True), done.stderr


def test_the_command_shows_a_poor_fit(tmp_path, capsys):
    path = tmp_path / "bent.csv"
    np.savetxt(path, np.c_[X, BENT, ERRORS], delimiter=",", header="t,v,dv", comments="")
    words = ["fit", str(path), "m*x + b", "--x", "t", "--y", "v", "--seed", "1"]
    assert main([*words, "--errors", "dv"]) == 0
    assert "poor fit" in capsys.readouterr().out
    main([*words, "--errors", "dv", "--json"])
    found = json.loads(capsys.readouterr().out)["goodness_of_fit"]
    assert (found["verdict"], found["dof"]) == ("poor", 18)
    main([*words, "--json"])
    found = json.loads(capsys.readouterr().out)["goodness_of_fit"]
    assert (found["verdict"], found["calibrated_p_value"]) == ("not testable", None)


def test_prior_predictive_draws_follow_the_priors_and_the_noise():
    priors = {"m": cf.priors.Normal(2, 0.1), "b": cf.priors.Normal(0, 1)}
    drawn = fit_line(X, Y, ERRORS, priors=priors).prior_predictive(4000)
    for column in (0, 19):
        exact = stats.norm(2 * X[column], np.sqrt((0.1 * X[column]) ** 2 + 1 + 0.25))
        assert stats.kstest(drawn[:, column], exact.cdf).pvalue > 1e-3


def test_prior_shift_of_a_gaussian():
    priors = {"a": cf.priors.Normal(0, 3)}
    post = cf.sample(lambda a, b: -0.5 * ((a - 10) / 4) ** 2 - b * b, priors, ess=20_000, seed=1)
    table = post.prior_shift()
    error = 1.25 * np.sqrt(2 / 20_000)  # of two medians or widths
    assert table.loc["a", "shift"] == pytest.approx(3.6 / 3, abs=5 * error)
    assert table.loc["a", "narrowing"] == pytest.approx(3 / 2.4, abs=5 * error)
    assert np.isnan(table.loc["b", "shift"])
    with pytest.raises(cf.InputError, match="give 'b' a range"):
        post.prior_draws()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"statistic": np.sort}, "one number"),
        ({"statistic": lambda y: np.nan}, "NaN"),
        ({"statistic": lambda a, b, c: 0}, r"takes \(y\) or"),
        ({"statistic": "chi2"}, "must be a function"),
        ({"label": "radio"}, "label must be"),
        ({"replicates": 3}, "from 50 up"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(cf.InputError, match=message):
        fit_line(X, Y, ERRORS).goodness_of_fit(**arguments)


def test_a_posterior_without_data_or_convergence():
    with pytest.raises(cf.InputError, match="only the result of a fit"):
        cf.sample(lambda a: -a * a, seed=1).goodness_of_fit()
    with pytest.warns(cf.ConvergenceWarning):
        post = fit_line(X, Y, ERRORS, method=cf.methods.Metropolis(steps=50))
    assert post.fit_check is None
    with pytest.warns(cf.ConvergenceWarning, match="did not converge"):
        post.goodness_of_fit()


def test_tails_agree_with_scipy():
    dof = np.array([0.5, 1, 2.3, 17, 400, 1e6])[:, None]
    chi2 = stats.chi2.isf([1e-200, 1e-9, 0.025, 0.2, 0.45, 0.5, 0.975, 1 - 1e-9], dof)
    assert chi_square_tail(chi2, dof) == pytest.approx(stats.chi2.sf(chi2, dof), rel=1e-8, abs=0)
    t = np.linspace(-5, 5, 21)
    assert student_tail(t, 40.0) == pytest.approx(stats.t.sf(t, 40), rel=0.01)
