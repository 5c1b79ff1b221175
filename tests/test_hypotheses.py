"""Statements, point nulls, leave-one-out and the comparison of models, against exact answers."""

import pickle

import arviz
import astropy.units as u
import numpy as np
import pytest
from checks import BOX, ERRORS, X, Y, exact_line, line
from scipy import integrate, stats

import credfit as cf
from credfit.checks import loo as loo_module
from credfit.checks.hypotheses import strength

FLUXES = [48.0, 51.7, 62.0]
NORMALS = {"m": cf.priors.Normal(0, 3), "b": cf.priors.Normal(0, 5)}


def constant(x, flux):
    return flux


def parabola(x, m, b, q):
    return q * x * x + m * x + b


def fit_flux(prior=(0, 200), **options):
    priors = {} if prior is None else {"flux": prior}
    return cf.fit(constant, np.arange(3), FLUXES, 14, priors=priors, seed=1, **options)


def fit_line(priors=BOX, y=Y, **options):
    return cf.fit(line, X, y, ERRORS, priors=priors, seed=1, **options)


def assert_factor(result, exact_log, most_error=0.05):
    assert result.log_bayes_factor_error < most_error
    assert abs(result.log_bayes_factor - exact_log) < 5 * result.log_bayes_factor_error


def gaussian_evidence(columns, sds):
    design = np.column_stack(columns) * sds
    return stats.multivariate_normal(cov=design @ design.T + np.diag(ERRORS**2)).logpdf(Y)


def test_a_flux_above_forty():
    result = fit_flux(ess=50_000).test(lambda flux: flux > 40)
    assert_factor(result, np.log(5.599))
    assert abs(result.probability - 0.95725) < 5 * np.sqrt(0.95725 * 0.04275 / 50_000)
    assert abs(np.log(result.odds / 22.39)) < 5 * result.log_bayes_factor_error
    assert abs(np.log(result.prior_odds / 4)) < 5 * 0.005
    assert (result.strength, result.bound) == ("substantial", None)


def test_jeffreys_scale():
    found = [strength(np.log(factor)) for factor in (1, 3.1, 3.3, 11, 33, 101, 1e99, 1 / 11)]
    weak, strong = ["barely worth a mention"] * 2, ["strong", "very strong", "decisive"]
    assert found == [*weak, "substantial", *strong, "decisive", "strong"]


def test_no_draw_on_one_side_gives_a_bound():
    post, truth = fit_flux(), stats.norm(53.9, 14 / np.sqrt(3))
    above, below = post.test(lambda flux: flux > 5), post.test(lambda flux: flux < 5)
    assert (above.probability, above.bound, below.bound) == (1, "lower", "upper")
    assert 100 < above.odds < truth.sf(5) / truth.cdf(5)
    assert above.odds * below.odds == pytest.approx(1)
    assert above.bayes_factor == pytest.approx(above.odds / above.prior_odds)
    assert "at least" in str(above)
    assert "at most" in str(below)


def test_a_statement_too_narrow_for_prior_draws_gives_a_bound():
    result = fit_flux((0, 1e12)).test(lambda flux: flux < 54)
    assert result.bound == "lower"
    assert 1e4 < result.bayes_factor < 1e12 / 54


def test_what_the_prior_dictates_has_no_bayes_factor():
    result = fit_flux().test(lambda flux: flux > -1)
    assert result.bayes_factor is result.strength is None
    assert "true in every prior draw" in str(result)


def test_an_improper_prior_needs_prior_odds():
    post = fit_flux(None)
    result = post.test(lambda flux: flux > 40)
    assert result.bayes_factor is None
    assert "prior_odds=" in str(result)
    assert post.test(lambda flux: flux > 40, prior_odds=2).bayes_factor == pytest.approx(
        result.odds / 2
    )


def test_prior_odds_change_the_odds_and_not_the_factor():
    post = fit_flux()
    plain, even = (post.test(lambda flux: flux > 40, prior_odds=odds) for odds in (None, 1))
    assert even.odds == even.bayes_factor == plain.bayes_factor


def test_prior_odds_of_derived_constrained_and_unbatched_conditions():
    post = fit_line({"m": (0, 10)}).derive(double=lambda m: 2 * m)
    post = post.derive(more=lambda double: double + 1)
    assert abs(np.log(post.test(lambda more: more > 5).prior_odds / 4)) < 5 * 0.005
    assert abs(np.log(post.test(lambda m: 1 < m < 2).prior_odds * 9)) < 5 / np.sqrt(50_000 * 0.09)
    assert post.derive(both=lambda m, b: m + b).test(lambda both: both > 3).bayes_factor is None
    assert pickle.loads(pickle.dumps(post))._derivations.keys() == {"double", "more"}
    ordered = fit_line({("b", "m"): cf.priors.Ordered((0, 4))})
    assert abs(np.log(ordered.test(lambda m: m > 2).prior_odds / 3)) < 5 * 0.005


@pytest.mark.parametrize(("count", "factor"), [(10, 0.235), (1e4, 6.278), (1e6, 62.77)])
def test_the_jeffreys_lindley_paradox(count, factor):
    error = 14 / np.sqrt(count)
    priors = {"flux": cf.priors.Normal(40, 20)}
    result = cf.fit(constant, [0], [40 + 2.5 * error], error, priors=priors, seed=1).test(flux=40)
    assert_factor(result, np.log(factor))
    assert result.probability == pytest.approx(result.odds / (1 + result.odds))


def test_a_null_fifty_deviations_out():
    ones = np.ones(20)
    exact = gaussian_evidence([ones], [5]) - gaussian_evidence([X, ones], [3, 5])
    result = fit_line(NORMALS).test(m=0)
    assert exact < -1250
    assert_factor(result, exact)
    assert 0 < result.bayes_factor < 1e-300
    assert "against it is decisive" in str(result)


@pytest.mark.parametrize("method", ["auto", "metropolis"])
def test_a_null_beside_a_flat_prior(method):
    mean, sd = (each[0] for each in exact_line())
    result = fit_line({"m": (-10, 10)}, method=method, ess=400).test(m=1.7)
    assert_factor(result, stats.norm(mean, sd).logpdf(1.7) + np.log(20))


def test_a_null_of_two_parameters():
    chi2 = np.sum(((Y - line(X, 2, 1)) / ERRORS) ** 2)
    at_null = -0.5 * chi2 - np.log(ERRORS * np.sqrt(2 * np.pi)).sum()
    exact = at_null - gaussian_evidence([X, np.ones(20)], [3, 5])
    assert_factor(fit_line(NORMALS).test(m=2, b=1), exact)


def test_a_null_on_the_edge_that_leaves_a_parameter_idle():
    def peak(x, height, centre):
        return height * np.exp(-0.5 * (x - centre) ** 2)

    y = Y - line(X, 2, 1) + peak(X, 1.5, 4)
    post = cf.fit(peak, X, y, ERRORS, priors={"height": (0, 5), "centre": (1, 9)}, seed=1)
    result = post.test(height=0)
    assert_factor(result, stats.norm(0, ERRORS).logpdf(y).sum() - post.log_evidence)


def test_a_null_under_a_joint_prior():
    covariance = np.array([[1, 0.8], [0.8, 1]])
    priors = {("a", "b"): cf.priors.JointNormal([0, 0], covariance)}
    post = cf.sample(lambda a, b: -0.5 * ((a - 1) ** 2 + (b - 2) ** 2), priors, seed=1)
    after = np.linalg.inv(np.linalg.inv(covariance) + np.eye(2))
    marginal = stats.norm((after @ [1, 2])[0], np.sqrt(after[0, 0]))
    assert_factor(post.test(a=-1), marginal.logpdf(-1) - stats.norm.logpdf(-1))


def test_a_null_under_an_order_and_a_logarithmic_prior():
    def log_likelihood(a, b):
        return -0.5 * (np.log(a) - 1) ** 2 - 0.5 * (np.log(b) - 2) ** 2

    priors = {("a", "b"): cf.priors.Ordered(cf.priors.LogUniform(1, np.exp(3)))}
    post = cf.sample(log_likelihood, priors, seed=1)
    mean = integrate.quad(lambda t: np.exp(log_likelihood(np.exp(2), np.exp(t))), 2, 3)[0]
    assert_factor(post.test(a=np.exp(2)), np.log(mean) - post.log_evidence)


def test_a_null_with_a_unit():
    priors = {"flux": (0 * u.Jy, 200 * u.Jy)}
    post = cf.fit(constant, np.arange(3), FLUXES * u.Jy, 14 * u.Jy, priors=priors, seed=1)
    exact = stats.norm(53.9, 14 / np.sqrt(3)).logpdf(40) + np.log(200)
    assert_factor(post.test(flux=40_000 * u.mJy), exact)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda post: post.test(), "either a condition"),
        (lambda post: post.test(lambda m: m > 0, m=0), "either a condition"),
        (lambda post: post.test(True), "either a condition"),
        (lambda post: post.test(lambda m: m), "true or false"),
        (lambda post: post.test(mm=0), "'m'"),
        (lambda post: post.test(m=11), "outside its prior"),
        (lambda post: post.test(m="none"), "must be a number"),
        (lambda post: post.test(b=0), "'b' needs a proper prior"),
        (lambda post: post.test(m=0, prior_odds=0), "positive"),
        (lambda post: post.derive(c=lambda m: m).test(c=0), "fitted parameter"),
    ],
)
def test_bad_tests(call, message):
    with pytest.raises(cf.InputError, match=message):
        call(fit_line({"m": (-10, 10)}))


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("outlier", [0, 8])
def test_loo_agrees_with_arviz(outlier):
    y = Y + outlier * (np.arange(20) == 19)
    post = fit_line(y=y)
    m, b = np.moveaxis(post.chains, 2, 0)
    terms = stats.norm(line(X, m[..., None], b[..., None]), ERRORS).logpdf(y)
    groups, ours = {"posterior": {"m": m, "b": b}, "log_likelihood": {"y": terms}}, post.loo()
    if arviz.__version__.startswith("0."):
        theirs = arviz.loo(arviz.from_dict(**groups), pointwise=True)
        pointwise, totals = theirs.loo_i, (theirs.elpd_loo, theirs.se, theirs.p_loo)
    else:
        # ArviZ 1 rounds the tail's length down where 0.x rounds it up. This reff undoes that.
        ess = np.mean([float(arviz.ess(chains, method="mean")) for chains in (m, b)])
        reff = 9 * m.size / (3 * m.size / np.sqrt(ess) + 1) ** 2
        theirs = arviz.loo(arviz.from_dict(groups), pointwise=True, reff=reff)
        error = theirs.se * np.sqrt(19 / 20)  # its variance divides by n - 1, and 0.x's by n
        pointwise, totals = theirs.elpd_i, (theirs.elpd, error, theirs.p)
    assert ours.pointwise == pytest.approx(pointwise.values, abs=1e-8)
    assert ours.pareto_k == pytest.approx(theirs.pareto_k.values, abs=1e-6)
    assert (ours.elpd, ours.error, ours.p_loo) == pytest.approx(totals)
    assert [point.place for point in ours.unreliable[:1]] == [19] * bool(outlier)


def test_loo_of_correlated_points_is_the_exact_one():
    covariance = 0.25 * 0.5 ** np.abs(np.arange(20) - np.arange(20)[:, None])
    noise = cf.noise.Gaussian(covariance=covariance)
    result = cf.fit(line, X, Y, noise, priors=NORMALS, ess=20_000, seed=1).loo()
    precision = np.linalg.inv(covariance + 9 * np.outer(X, X) + 25)
    sd = np.diag(precision) ** -0.5
    exact = stats.norm(0, sd).logpdf(precision @ Y * sd**2)
    assert abs(result.elpd - exact.sum()) < 5 * np.sqrt(20 * result.p_loo / 20_000)


def test_loo_that_smooths_only_some_points(monkeypatch):
    post = fit_line(y=Y + 2 * (np.arange(20) == 19))
    whole = post.loo()
    monkeypatch.setattr(loo_module, "_SMOOTHED_VALUES", 5 * len(post.draws))
    part = post.loo()
    assert np.isfinite(part.pareto_k).sum() == 5
    assert part.pareto_k[19] == pytest.approx(whole.pareto_k[19])
    assert abs(part.elpd - whole.elpd) < np.sqrt(whole.p_loo / len(post.draws))


def fit_parabola(priors):
    return cf.fit(parabola, X, Y, ERRORS, priors=priors, seed=2)


def test_compare_by_evidence():
    fits = {"parabola": fit_parabola(NORMALS | {"q": cf.priors.Normal(0, 1)})}
    result = cf.compare(fits | {"line": fit_line(NORMALS)})
    columns = [X, np.ones(20), X * X]
    exact = gaussian_evidence(columns[:2], [3, 5]) - gaussian_evidence(columns, [3, 5, 1])
    factor = result.bayes_factor("line", "parabola")
    assert abs(np.log(factor) - exact) < 5 * np.hypot(*result.log_evidence_error.values())
    assert (result.names, result.ranked_by) == (("line", "parabola"), "evidence")
    table = result.summary()
    assert table["probability"].tolist() == pytest.approx([factor / (1 + factor), 1 / (1 + factor)])
    assert table.loc["parabola", "elpd_loo"] == fits["parabola"].loo().elpd
    assert f"'line' over 'parabola' is {strength(exact)}" in str(result)


def test_compare_by_loo_where_a_prior_is_improper():
    level = cf.fit(constant, X, Y, ERRORS, priors={"flux": (0, 99)}, seed=1)
    result = cf.compare({"level": level, "line": fit_line({})})
    assert (result.best, result.ranked_by, result.probability) == ("line", "loo", {})
    assert "no evidence for 'line'" in str(result)
    with pytest.raises(cf.InputError, match="no Bayes factor"):
        result.bayes_factor("line", "level")


def test_compare_takes_other_noise_and_warns_if_all_fits_are_poor():
    fits = {
        str(sd): cf.fit(line, X, Y, cf.noise.Gaussian(sd), priors=BOX, seed=1) for sd in (0.1, 0.2)
    }
    assert "even '0.2' is a poor fit" in str(cf.compare(fits))


def test_compare_likelihoods_of_ones_own():
    fits = {str(end): cf.sample(lambda a: -a * a, {"a": (-end, end)}, seed=1) for end in (40, 10)}
    result = cf.compare(fits)
    error = np.hypot(*result.log_evidence_error.values())
    assert abs(np.log(result.bayes_factor("10", "40") / 4)) < 5 * error
    with pytest.raises(cf.InputError, match="no points for LOO"):
        cf.compare(fits | {"flat": cf.sample(lambda a: -a * a, seed=1)})


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (cf.Dataset(X[1:], Y[1:], 0.5), "20 points and the other 19"),
        (cf.Dataset(X, Y + 1e-6 * (X > 9), 0.5), "point 18"),
        (cf.Dataset(X, Y, 0.5, upper_limits=X < 1), "limits"),
        (cf.Dataset(X, Y, 0.5, x_errors=0.1), "x_errors"),
    ],
)
def test_compare_refuses_different_data(dataset, message):
    fits = {"one": fit_line(), "other": cf.fit(line, dataset, priors=BOX, ess=400, seed=1)}
    with pytest.raises(cf.InputError, match=f"different data.*{message}"):
        cf.compare(fits)


def test_compare_refuses_what_is_no_set_of_finished_fits():
    post = fit_line()
    with pytest.warns(cf.ConvergenceWarning):
        short = fit_line(method=cf.methods.Metropolis(steps=50))
    for given, message in (
        ([post, post], "takes a dict"),
        ({"one": post}, "two or more"),
        ({"one": post, "other": 3}, "no such entry"),
        ({"one": post, "other": short}, "did not converge"),
    ):
        with pytest.raises(cf.InputError, match=message):
            cf.compare(given)
