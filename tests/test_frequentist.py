"""Bootstraps, intervals and tests, against exact laws."""

import json

import numpy as np
import pytest
from checks import ERRORS, X, Y, exact_line, line
from scipy import optimize, stats

import credfit as cf
from credfit.cli.main import main
from validation import coverage

FLUXES, STANDARD_ERROR = [48.0, 51.7, 62.0], 14 / np.sqrt(3)


def constant(x, flux):
    return flux


def of_fluxes(y, errors, **options):
    return cf.maximum_likelihood(constant, np.arange(len(y)), y, errors, **options)


def binomial_error(share, count):
    return np.sqrt(share * (1 - share) / count)


@pytest.fixture(scope="module")
def gaussian():
    return of_fluxes(FLUXES, 14)


@pytest.fixture(scope="module")
def skewed():
    return of_fluxes([47.6, 60, 70], cf.noise.SplitNormal(0.3, 15))


def test_the_gaussian_flux_agrees_with_its_posterior(gaussian):
    assert gaussian.values["flux"] == pytest.approx(53.9)
    assert gaussian.errors["flux"] == pytest.approx(8.083, abs=5e-4)
    assert gaussian.interval("flux") == pytest.approx((38.06, 69.74), abs=5e-3)
    draws = gaussian.bootstrap()["flux"]
    assert len(draws) == 3000
    assert stats.kstest(draws, stats.norm(53.9, STANDARD_ERROR).cdf).pvalue > 1e-3


def skewed_fits(count):
    """Of a true flux of zero: each set's best fit by bisection, and twice its log ratio."""
    rng = np.random.default_rng(5)
    y = np.where(rng.random((count, 3)) < 0.3 / 15.3, -0.3, 15) * abs(rng.normal(size=(count, 3)))
    low, high = y.min(axis=1, keepdims=True), y.max(axis=1, keepdims=True)
    for _ in range(30):
        best = (low + high) / 2
        rises = ((y - best) / np.where(y < best, 0.3, 15) ** 2).sum(axis=1, keepdims=True) > 0
        low, high = np.where(rises, best, low), np.where(rises, high, best)
    return best[:, 0], skewed_chi2(y) - skewed_chi2(y - best)


def skewed_chi2(residuals):
    return np.sum((residuals / np.where(residuals < 0, 0.3, 15)) ** 2, axis=-1)


def test_the_skewed_detectors_bootstrap_lies_where_the_flux_cannot(skewed):
    assert skewed.values["flux"] == pytest.approx(47.61, abs=5e-3)
    bootstrap = skewed.bootstrap()
    draws, exact = bootstrap["flux"], skewed.values["flux"] + skewed_fits(100_000)[0]
    assert stats.ks_2samp(draws, exact).pvalue > 1e-3 and not bootstrap.unconverged
    # The published figures are rounded to a tenth.
    assert abs(draws.mean() - 52.3) < 5 * 4.2 / np.sqrt(3000) + 0.05
    assert abs(draws.std() - 4.2) < 5 * np.std((draws - 52.3) ** 2) / 8.4 / np.sqrt(3000) + 0.05
    for end, share in ((47.4, 0.025), (62.7, 0.975)):
        lowest, highest = np.mean(draws < end - 0.05), np.mean(draws < end + 0.05)
        error = 5 * binomial_error(share, 3000)
        assert lowest - error < share < highest + error
    assert skewed.interval("flux", method="percentile") == bootstrap.interval("flux")
    assert bootstrap.interval("flux") == pytest.approx(np.quantile(draws, (0.025, 0.975)))


@pytest.mark.parametrize("level", [0.68, 0.95])
def test_the_skewed_detectors_default_interval_covers_where_the_profile_does_not(skewed, level):
    # The ratio has the same law whatever the flux, so an interval's cut gives its coverage.
    ratios, y = skewed_fits(100_000)[1], np.array([47.6, 60, 70])

    def coverages(method):
        ends = skewed.interval("flux", level, method=method)
        cuts = [skewed_chi2(y - end) - skewed_chi2(y - skewed.values["flux"]) for end in ends]
        return [np.mean(ratios < cut) for cut in cuts]

    assert coverages("auto") == pytest.approx([level] * 2, abs=5 * binomial_error(level, 2000))
    if level == 0.68:
        assert coverages("profile") == pytest.approx([0.54] * 2, abs=0.01)


def test_a_bootstrap_is_what_a_loop_over_curve_fit_gives():
    def decay(x, a, tau):
        return a * np.exp(-x / tau)

    y = np.random.default_rng(0).normal(decay(X, 10, 3), 0.5)
    estimate = cf.maximum_likelihood(decay, X, y, 0.5, start={"a": 8, "tau": 2})
    best, errors = (np.array([*each.values()]) for each in (estimate.values, estimate.errors))
    sets = decay(X, *best) + 0.5 * np.random.default_rng(4).standard_normal((100, len(X)))
    looped = [optimize.curve_fit(decay, X, each, best)[0] for each in sets]
    assert (np.abs(estimate.bootstrap(100, seed=4).draws - looped) < 0.01 * errors).all()


def test_a_bootstrap_repeats_and_redraws_calibration_and_x():
    def spread(data):
        estimate = cf.maximum_likelihood(line, data, start={"m": 2, "b": 1})
        draws = estimate.bootstrap(1000)["m"]
        assert np.array_equal(draws, estimate.bootstrap(1000)["m"])
        assert not np.array_equal(draws, estimate.bootstrap(1000, seed=1)["m"])
        return draws.std() / estimate.errors["m"]

    skew = cf.noise.SplitNormal(0.5, 0.5)
    for data in cf.Dataset(X, Y, skew, calibration=0.05), cf.Dataset(X, Y, 0.2, x_errors=0.25):
        assert spread(data) == pytest.approx(1, abs=5 / np.sqrt(2000))


def test_without_errors_intervals_and_tests_follow_students_t():
    estimate, found = cf.maximum_likelihood(line, X[:6], Y[:6]), stats.linregress(X[:6], Y[:6])
    assert estimate.errors["m"] == pytest.approx(found.stderr)
    exact = stats.t.interval(0.9, 4, found.slope, found.stderr)
    assert estimate.interval("m", 0.9) == pytest.approx(exact, rel=1e-4)
    assert estimate.test(m=0).p_value == pytest.approx(found.pvalue)
    assert estimate.p_value is None and "cannot test" in str(estimate)
    ends = np.array(estimate.interval("scatter", 0.9))
    outside = np.diff(stats.chi2.sf(4 * (estimate.values["scatter"] / ends) ** 2, 4))
    assert outside == pytest.approx(0.9, abs=5 * binomial_error(0.9, 2000))


def test_a_profile_refits_the_other_parameters():
    estimate, (best, errors) = cf.maximum_likelihood(line, X, Y, ERRORS), exact_line()
    profile = estimate.profile("m")
    assert profile.values[[0, -1]] == pytest.approx(best[0] + errors[0] * np.array([-3, 3]))
    assert profile.delta_chi2 == pytest.approx(
        ((profile.values - best[0]) / errors[0]) ** 2, abs=1e-6
    )
    assert profile.others["b"] == pytest.approx(Y.mean() - profile.values * X.mean())
    assert profile.interval(0.5) == pytest.approx(stats.norm.interval(0.5, best[0], errors[0]))
    assert estimate.profile("m", [2]).log_likelihood == pytest.approx(
        cf.maximum_likelihood(line, X, Y, ERRORS, fixed={"m": 2}).log_likelihood
    )


@pytest.mark.parametrize("measured", [-1.0, 0.5, 1.5, 2.0])
def test_near_a_bound_the_interval_is_feldman_and_cousins(measured):
    def p_value(flux):
        draws = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000, flux)
        ratios = [(y - flux) ** 2 - np.minimum(y, 0) ** 2 for y in (draws, measured)]
        return np.mean(ratios[0] >= ratios[1])

    found = of_fluxes([measured], 1, bounds={"flux": (0, None)}).interval("flux", 0.9, n=20_000)
    assert (found.low == 0) == (stats.norm.sf(measured) > 0.1)
    for end in filter(None, found):
        assert p_value(end) == pytest.approx(0.1, abs=5 * binomial_error(0.1, 20_000))


@pytest.mark.parametrize("bounds", [{"flux": (0, None)}, None])
@pytest.mark.parametrize("count", [0, 1, 7])
def test_an_interval_of_counts_is_at_least_the_exact_central_one(count, bounds):
    estimate = of_fluxes([count], cf.noise.Poisson(), bounds=bounds)
    low, high = estimate.interval("flux", 0.9, n=10_000)
    most = 0.05 + 5 * binomial_error(0.05, 10_000)
    assert 0.03 < stats.poisson.cdf(count, high) < most
    assert stats.poisson.sf(count - 1, low) < most if count else low < 1e-4


def test_an_end_that_the_data_do_not_set_is_infinite():
    estimate = cf.maximum_likelihood(
        lambda x, tau: np.exp(-x / tau), [1], [0.8], 0.2, start={"tau": 3}
    )
    low, high = estimate.interval("tau", method="profile")
    assert high == np.inf and np.exp(-1 / low) == pytest.approx(0.8 - 1.96 * 0.2, rel=1e-3)


def test_coverage_in_a_few_experiments():
    case = coverage.CASES["limits"]
    low, high = coverage.allowed(case, 40, 0.68)
    assert low <= coverage.coverage(case, 40, 0.68, n=100) <= high


def test_one_and_two_sided_significance(gaussian):
    greater, less, both = (
        gaussian.test(flux=40, alternative=a) for a in ("greater", "less", "two-sided")
    )
    assert greater.p_value == pytest.approx(0.04275, abs=5e-6)
    assert (less.p_value, both.p_value) == pytest.approx((1 - greater.p_value, 2 * greater.p_value))
    assert (greater.sigma, -less.sigma, both.sigma) == pytest.approx([13.9 / STANDARD_ERROR] * 3)
    assert "flux ≤ 40" in str(greater) and "does not show that it is true" in str(both)
    for exact in (greater, less, both):
        found = gaussian.test({"flux": 40}, alternative=exact.alternative, method="simulation")
        assert abs(found.p_value - exact.p_value) < 5 * binomial_error(exact.p_value, 2000)


@pytest.mark.parametrize("count", [10, 10**4, 10**6])
def test_the_p_value_of_lindleys_paradox_does_not_change(count):
    estimate = of_fluxes(np.full(count, 2.5 * 14 / np.sqrt(count)), 14, start={"flux": 1})
    assert estimate.test(flux=0).p_value == pytest.approx(0.0124, abs=5e-5)


def test_a_null_on_a_bound_is_simulated():
    found = of_fluxes([1.5], 1, bounds={"flux": (0, None)}).test(flux=0)
    assert abs(found.p_value - stats.norm.sf(1.5)) < 5 * binomial_error(0.067, 2000)
    assert found.theoretical_p_value == pytest.approx(2 * stats.norm.sf(1.5))
    far = of_fluxes([9.0], 1, bounds={"flux": (0, None)}).test(flux=0)
    assert far.is_bound and "p < 0.0005" in str(far)


@pytest.mark.parametrize("errors", [0.5, None])
def test_nested_linear_models(errors):
    def cubic(x, m, b, q, c):
        return line(x, m, b) + q * x**2 + c * x**3

    full, simple = (cf.maximum_likelihood(model, X, Y, errors) for model in (cubic, line))
    left = [np.polyfit(X, Y, degree, full=True)[1][0] for degree in (1, 3)]
    gain = left[0] - left[1]
    exact = (
        stats.chi2.sf(gain / 0.25, 2) if errors else stats.f.sf(gain / 2 / (left[1] / 16), 2, 16)
    )
    assert full.test(simple).p_value == pytest.approx(exact)
    assert full.test(q=0, c=0).p_value == pytest.approx(exact)
    simulated = full.test(simple, method="simulation").p_value
    assert abs(simulated - exact) < 5 * binomial_error(exact, 2000)


def test_a_peak_is_judged_against_the_best_that_noise_gives_anywhere():
    def bump(x, height, centre, level):
        return level + height * np.exp(-2 * (x - centre) ** 2)

    x, places = np.linspace(0, 10, 30), np.linspace(0, 10, 300)[:, None]
    y = np.random.default_rng(2).normal(bump(x, 1.5, 4, 0), 1)
    shapes = bump(x, 1, places, 0)
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    noise = np.random.default_rng(0).standard_normal((30, 10_000))
    exact = np.mean((shapes @ noise).max(axis=0) > (shapes @ y).max())
    full = cf.maximum_likelihood(bump, x, y, 1, bounds={"height": (0, 20), "centre": (0, 10)})
    simple = cf.maximum_likelihood(lambda x, level: level, x, y, 1)
    for found in full.test(height=0, n=400), full.test(simple, n=400):
        assert found.statistic == pytest.approx((shapes @ y).max() ** 2, rel=1e-2)
        assert abs(found.p_value - exact) < 4 * binomial_error(exact, 400)


def test_the_p_value_of_few_counts_is_simulated():
    y = np.array([0, 0, 3, 0, 1, 0, 0, 2, 0, 0])
    estimate = of_fluxes(y, cf.noise.Poisson(), bounds={"flux": (0, None)})

    def deviance(counts):
        rate = counts.mean(axis=-1, keepdims=True)
        return 2 * np.sum(
            stats.poisson.logpmf(counts, counts) - stats.poisson.logpmf(counts, rate), -1
        )

    exact = np.mean(
        deviance(np.random.default_rng(0).poisson(0.6, (50_000, 10))) > deviance(y) - 1e-9
    )
    assert estimate.chi2 == pytest.approx(deviance(y))
    assert abs(estimate.p_value - exact) < 5 * binomial_error(exact, 2000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.interval("Flux"), "Did you mean 'flux'"),
        (lambda e: e.interval("flux", 95), "level is a probability"),
        (lambda e: e.interval("flux", method="wald"), "method is one of"),
        (lambda e: e.interval("flux", 0.999, method="simulation", n=100), "too few"),
        (lambda e: e.bootstrap(0), "number of simulations"),
        (lambda e: e.profile("flux", [np.nan]), "finite number"),
        (lambda e: e.test(), "give null values"),
        (lambda e: e.test(flux=[1, 2]), "one number"),
        (lambda e: e.test(flux=1, alternative="above"), "alternative is one of"),
        (lambda e: e.test(e), "fewer parameters"),
        (lambda e: e.test(of_fluxes([1, 2, 3], 1)), "different data"),
        (lambda e: cf.side_by_side(e, e), "a Posterior, then"),
    ],
)
def test_bad_calls_name_their_cause(gaussian, call, message):
    with pytest.raises(cf.InputError, match=message):
        call(gaussian)


def test_side_by_side(gaussian):
    post = cf.fit(constant, range(3), FLUXES, 14, priors={"flux": (0, 200)}, seed=1)
    both = cf.side_by_side(post.derive(double=lambda flux: 2 * flux), gaussian, 0.68)
    table = both.summary()
    assert table.loc["flux", "credible_low"] == post.summary(0.68).loc["flux", "low"]
    assert table.loc["flux", "confidence_high"] == gaussian.interval("flux", 0.68).high
    assert np.isnan(table.loc["double", "value"])
    assert "68 % credible range" in str(both) and "53.9 ± 8.1" in str(both)
    with pytest.raises(cf.InputError, match="different data"):
        cf.side_by_side(post, of_fluxes([1, 2, 3], 1))


def test_the_command(tmp_path, capsys):
    path = tmp_path / "line.csv"
    np.savetxt(path, np.c_[X, Y], delimiter=",", header="t,v", comments="")
    words = ["fit", str(path), "m*x + lambda + c", "--x", "t", "--y", "v", "--errors", "0.5"]
    words += ["--prior", "m=normal(0,1)", "--prior", "c=0", "--seed", "1", "--frequentist"]
    assert main([*words, "--json"]) == 0
    found, (best, errors) = json.loads(capsys.readouterr().out)["frequentist"], exact_line()
    assert found["dof"] == 18 and found["parameters"].keys() == {"m", "lambda"}
    low, high = stats.norm.interval(0.95, best[0], errors[0])
    expected = {"value": best[0], "error": errors[0], "low": low, "high": high}
    assert found["parameters"]["m"] == pytest.approx(expected)
    assert main([*words, "--prior", "lambda=-5,0"]) == 0
    text = capsys.readouterr().out
    assert "confidence interval" in text and "'lambda' is on its upper bound" in text


def test_a_period_is_judged_against_hundreds_of_frequencies():
    def wave(t, sine, cosine, frequency):
        return sine * np.sin(frequency * t) + cosine * np.cos(frequency * t)

    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 100, 20))
    y = rng.normal(wave(t, 1.1, 0, 2.3), 1)
    angles = np.linspace(0.5, 6, 4000)[:, None] * t
    planes = np.linalg.qr(np.stack([np.sin(angles), np.cos(angles)], axis=2)).Q.mT
    gains = ((planes @ np.column_stack([y, rng.standard_normal((20, 1500))])) ** 2).sum(axis=1)
    exact = np.mean(gains[:, 1:].max(axis=0) > gains[:, 0].max())
    full = cf.maximum_likelihood(wave, t, y, 1, bounds={"frequency": (0.5, 6)})
    found = full.test(sine=0, cosine=0, n=150)
    assert abs(found.p_value - exact) < 4 * np.hypot(
        *(binomial_error(exact, n) for n in (150, 1500))
    )
