"""Best fits and errors, against closed forms, certified values and SciPy's own optimiser."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest
from astropy import units as u
from checks import ERRORS, X, Y, exact_line, line
from scipy import optimize, stats

import credfit as cf
from credfit.checks.frequentist import optimum
from validation.problems import nist
from validation.problems.nist_models import MODELS

START = {"m": 1.5, "b": 0.5}
RNG = np.random.default_rng(3)
T = np.linspace(0.2, 6, 40)
NOISY = 8 * np.exp(-T / 2) + 1 + 0.3 * RNG.standard_t(4, 40)
COUNTS = RNG.poisson(80 * np.exp(-T / 2) + 5)
WILD = NOISY + 4.0 * (np.arange(40) % 9 == 0) * (-1) ** np.arange(40)
CORRELATED = 0.09 * 0.6 ** np.abs(np.subtract.outer(range(40), range(40)))
LOW = NOISY < 2


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def numbers(by_name):
    return np.array(list(by_name.values()))


@pytest.mark.parametrize("start", [START, None])
def test_a_line_has_its_closed_form(start):
    estimate = cf.maximum_likelihood(line, X, Y, ERRORS, start=start)
    best, errors = exact_line()
    design = np.column_stack([X, np.ones_like(X)]) / ERRORS[:, None]
    chi2 = np.sum(((Y - line(X, *best)) / ERRORS) ** 2)
    assert numbers(estimate.values) == pytest.approx(best, rel=1e-10)
    assert numbers(estimate.errors) == pytest.approx(errors, rel=1e-10)
    assert estimate.covariance == pytest.approx(np.linalg.inv(design.T @ design))
    assert (estimate.chi2, estimate.dof) == (pytest.approx(chi2), 18)
    assert estimate.p_value == pytest.approx(stats.chi2.sf(chi2, 18))
    assert estimate.log_likelihood == pytest.approx(stats.norm.logpdf(Y, line(X, *best), 0.5).sum())


def test_errors_are_never_rescaled():
    wider = cf.maximum_likelihood(line, X, Y, 10 * ERRORS, start=START)
    assert numbers(wider.errors) == pytest.approx(10 * exact_line()[1])


@pytest.mark.parametrize("errors", [0.4, None])
def test_the_direct_route_agrees_with_the_engine(errors, monkeypatch):
    def fit():
        start = {"a": 7, "tau": 3, "c": 0}
        y = np.where(np.arange(40) == 5, np.nan, NOISY)
        return cf.maximum_likelihood(decay, T, y, errors, start=start, bounds={"a": (0, 50)})

    direct = fit()
    monkeypatch.setattr(optimum, "direct_maximum", lambda *_: None)
    engine = fit()
    assert engine._maximum.target.is_prepared and not direct._maximum.target.is_prepared
    assert direct.values == pytest.approx(engine.values, rel=1e-6)
    assert direct.covariance == pytest.approx(engine.covariance, rel=1e-4, abs=1e-12)
    assert (direct.chi2, direct.log_likelihood) == pytest.approx(
        (engine.chi2, engine.log_likelihood)
    )
    assert direct.notes == ("1 masked or NaN point was left out",)


def split(y, model, below, above):
    width = np.where(y < model, below, above)
    return np.log(math.sqrt(2 / math.pi) / (below + above)) - 0.5 * ((y - model) / width) ** 2


def mixture(model, share, width):
    good, bad = (stats.norm.pdf(WILD, model, sd) for sd in (0.3, np.hypot(0.3, width)))
    return np.log((1 - share) * good + share * bad)


NOISES = {
    "scatter": (
        cf.Dataset(T, NOISY, cf.noise.Gaussian(0.2, scatter="jitter")),
        lambda model, jitter: stats.norm.logpdf(NOISY, model, np.hypot(0.2, jitter)),
    ),
    "covariance": (
        cf.Dataset(T, NOISY, cf.noise.Gaussian(covariance=CORRELATED)),
        lambda model: stats.multivariate_normal.logpdf(NOISY, model, CORRELATED),
    ),
    "split": (
        cf.Dataset(T, NOISY, cf.noise.SplitNormal(0.2, 0.6)),
        lambda model: split(NOISY, model, 0.2, 0.6),
    ),
    "asymmetric": (
        cf.Dataset(T, NOISY, cf.noise.Asymmetric(0.2, 0.6)),
        lambda model: split(NOISY, model, 0.6, 0.2),
    ),
    "student": (
        cf.Dataset(T, NOISY, cf.noise.StudentT("scale", "dof")),
        lambda model, scale, dof: stats.t.logpdf(NOISY, dof, model, scale),
    ),
    "outliers": (cf.Dataset(T, WILD, cf.noise.Outliers(0.3)), mixture),
    "lognormal": (
        cf.Dataset(T, NOISY, cf.noise.LogNormal(0.15)),
        lambda model: stats.lognorm.logpdf(NOISY, 0.15, scale=model),
    ),
    "poisson": (
        cf.Dataset(T, COUNTS, cf.noise.Poisson(background=0.5)),
        lambda model: stats.poisson.logpmf(COUNTS, model + 0.5),
    ),
    "limits": (
        cf.Dataset(T, np.where(LOW, 2, NOISY), 0.3, upper_limits=LOW),
        lambda m: np.where(LOW, stats.norm.logcdf(2, m, 0.3), stats.norm.logpdf(NOISY, m, 0.3)),
    ),
    "calibration": (
        cf.Dataset(T, NOISY, 0.3, calibration=0.1),
        lambda m: stats.multivariate_normal.logpdf(
            NOISY, m, 0.09 * np.eye(40) + np.outer(m, m) / 100
        ),
    ),
    "calibrated counts": (
        cf.Dataset(T, COUNTS, cf.noise.Poisson(), calibration=0.1),
        lambda m, f: stats.poisson.logpmf(COUNTS, m * f).sum() + stats.norm.logpdf(f, 1, 0.1),
    ),
}


@pytest.mark.parametrize("name", NOISES)
def test_every_noise_finds_the_top_and_curvature_of_its_own_likelihood(name):
    data, log_terms = NOISES[name]
    estimate = cf.maximum_likelihood(
        decay, data, bounds={"a": (0, 500), "tau": (0.1, 30), "c": (-50, 50)}
    )
    best, factor = numbers(estimate.values), np.linalg.cholesky(estimate.covariance)

    def fall(whitened):
        values = best + factor @ whitened
        return estimate.log_likelihood - np.sum(log_terms(decay(T, *values[:3]), *values[3:]))

    assert fall(0 * best) == pytest.approx(0, abs=1e-7)
    assert optimize.minimize(fall, 0.01 + 0 * best, bounds=[(-0.1, 0.1)] * len(best)).fun > -1e-6
    # Along the covariance's own axes, the second derivatives are those of a unit Gaussian.
    steps = 1e-3 * np.eye(len(best))
    curvature = [
        [fall(a + b) + fall(-a - b) - fall(a - b) - fall(b - a) for a in steps] for b in steps
    ]
    if name != "covariance":  # that is least squares, whose errors have a test of their own
        assert np.array(curvature) / 4e-6 == pytest.approx(np.eye(len(best)), abs=0.02)
    draws = estimate.bootstrap(60)
    assert draws.draws.shape == (60, len(best)) and np.ptp(draws["a"]) > 0


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("name", MODELS)
def test_nist_from_both_starts(name, start, shared_data):
    data = nist.read(name)
    rows = re.findall(r"^\s*(b\d+) =(.*)$", (shared_data / f"nist/{name}.dat").read_text(), re.M)
    starts = {parameter: float(cells.split()[start]) for parameter, cells in rows}
    estimate = cf.maximum_likelihood(MODELS[name][0], data.x, data.y, start=starts)
    values, errors = estimate.values, estimate.errors
    scatter = np.sqrt(data.least_squares / (len(data.y) - len(starts)))
    # Each residual is rounded as y is. Only for Lanczos1, whose scatter is 9e-14, does that show.
    tolerance = max(1e-4, 2 * np.spacing(np.abs(data.y).max()) / scatter)
    assert (tolerance > 1e-4) == (name == "Lanczos1")
    assert values.pop("scatter") == pytest.approx(scatter, rel=tolerance, abs=0)
    assert values == pytest.approx(data.values, rel=1e-6, abs=0)
    assert {key: errors[key] for key in starts} == pytest.approx(data.sds, rel=tolerance, abs=0)


def test_rounding_its_data_to_floats_alone_moves_lanczos1s_deviations(shared_data):
    from decimal import Decimal

    best = [Decimal(repr(value)) for value in nist.read("Lanczos1").values.values()]
    rows = [
        row.split() for row in (shared_data / "nist/Lanczos1.dat").read_text().splitlines()[60:]
    ]

    def scatter(convert):
        """Residuals in 28 digits, less what a change of the parameters would take up."""
        left, design = [], []
        for y, x in ((convert(y), convert(x)) for y, x in filter(None, rows)):
            terms = [(a, (-rate * x).exp()) for a, rate in zip(best[::2], best[1::2], strict=True)]
            left.append(float(y - sum(a * fall for a, fall in terms)))
            design.append([float(v) for a, fall in terms for v in (fall, a * x * fall)])
        return np.sqrt(np.linalg.lstsq(design, left)[1][0])

    exact = scatter(Decimal)
    assert exact == pytest.approx(np.sqrt(nist.read("Lanczos1").least_squares), rel=1e-6, abs=0)
    assert abs(scatter(lambda text: Decimal(float(text))) / exact - 1) > 1e-4


@pytest.mark.parametrize(("first", "slope", "offset"), [(4, 2.20, 36), (0, 1.33, 164)])
def test_hoggs_line_with_errors_in_x_and_y(first, slope, offset, shared_data):
    table = np.loadtxt(shared_data / "hogg2010/data_allerr.dat", delimiter="&")
    _, x, y, sd_y, sd_x, rho = table[first:].T
    data = cf.Dataset(x, y, sd_y, x_errors=sd_x, xy_correlation=rho)
    estimate = cf.maximum_likelihood(line, data, start=START)
    m, b = estimate.values.values()
    variance = sd_y**2 - 2 * m * rho * sd_x * sd_y + (m * sd_x) ** 2
    assert (round(m, 2), round(b)) == (slope, offset)
    assert estimate.chi2 == pytest.approx(np.sum((y - line(x, m, b)) ** 2 / variance))


@pytest.mark.parametrize("batches", [True, False])
def test_x_errors_on_a_curve_agree_with_fitting_every_true_x(batches):
    def model(x, a, tau, c):
        return decay(x, a, tau if batches else float(tau), c)

    x, start = np.random.default_rng(0).normal(T, 0.1), {"a": 8, "tau": 2, "c": 1}
    estimate = cf.maximum_likelihood(model, cf.Dataset(x, NOISY, 0.35, x_errors=0.1), start=start)
    whole = optimize.least_squares(
        lambda v: np.r_[(NOISY - decay(v[3:], *v[:3])) / 0.35, (x - v[3:]) / 0.1],
        np.r_[8, 2, 1, x],
        ftol=1e-14,
    )
    assert numbers(estimate.values) == pytest.approx(whole.x[:3], rel=1e-4)
    assert estimate.chi2 == pytest.approx(2 * whole.cost)


@pytest.mark.parametrize("noise", [None, cf.noise.Gaussian(0.3, scatter="scatter")])
def test_profiling_x_biases_neither_the_slope_nor_a_fitted_scatter(noise):
    rng, count = np.random.default_rng(0), 1500
    true_x = rng.normal(0, 2, count)
    sd = 1.0 if noise is None else np.hypot(1, 0.3)
    data = cf.Dataset(rng.normal(true_x, 0.6), rng.normal(2 * true_x + 1, sd), noise, x_errors=0.6)
    estimate = cf.maximum_likelihood(line, data, start=START)
    pulls = (numbers(estimate.values) - (2, 1, 1)) / numbers(estimate.errors)
    assert (np.abs(pulls) < 4).all() and estimate.errors["scatter"] < 0.1


def test_a_joint_fit_shares_and_separates():
    other = Y + 3 + np.random.default_rng(1).normal(0, 0.2, 20)
    data = {"one": (line, cf.Dataset(X, Y, 0.5)), "two": (line, cf.Dataset(X, other, 0.6))}
    estimate = cf.maximum_likelihood(data, separate=["b"], start=START)
    first = np.arange(40) < 20
    design = np.column_stack([np.tile(X, 2), first, ~first]) / np.where(first, 0.5, 0.6)[:, None]
    best = np.linalg.lstsq(design, np.r_[Y / 0.5, other / 0.6])[0]
    assert estimate.values == pytest.approx(dict(zip(("m", "b_one", "b_two"), best, strict=True)))
    assert estimate.dof == 37


def test_units_are_converted_and_returned():
    start = {"m": 1 * u.Jy / u.s, "b": 500 * u.mJy}
    estimate = cf.maximum_likelihood(line, X * u.s, Y * u.Jy, 500 * u.mJy, start=start)
    best, errors = exact_line()
    assert estimate.values["b"].to_value(u.Jy) == pytest.approx(best[1])
    assert estimate.errors["m"].to_value(u.Jy / u.s) == pytest.approx(errors[0])
    assert estimate.interval("b").high.unit == estimate.bootstrap(10)["b"].unit == u.mJy
    assert estimate.test(b=1 * u.Jy).sigma == pytest.approx(abs(best[1] - 1) / errors[1])


def test_fixed_values_and_defaults():
    def model(x, m, b=1.0):
        return line(x, m, b)

    slope = np.sum(X * (Y - 1)) / np.sum(X * X)
    assert cf.maximum_likelihood(line, X, Y, 1, fixed={"b": 1}).values == pytest.approx(
        {"m": slope}
    )
    assert cf.maximum_likelihood(model, X, Y, 1).values == pytest.approx({"m": slope})
    assert cf.maximum_likelihood(model, X, Y, 1, start=START).names == ("m", "b")


def test_a_start_on_the_wrong_hill_is_only_a_hint():
    def wave(x, period):
        return np.sin(2 * np.pi * x / period)

    x = np.sort(np.random.default_rng(0).uniform(0, 30, 40))
    y = np.random.default_rng(1).normal(wave(x, 2.3), 0.2)
    for errors in (0.2, None):
        estimate = cf.maximum_likelihood(
            wave, x, y, errors, start={"period": 7}, bounds={"period": (1, 10)}
        )
        assert abs(estimate.values["period"] - 2.3) < 5 * estimate.errors["period"] < 0.05


def test_models_that_cannot_be_batched_or_differentiated():
    def looped(x, a, tau, c):
        return np.array([a * math.exp(-each / tau) + c for each in x])

    start = {"a": 7, "tau": 3, "c": 0}
    plain, slow = (cf.maximum_likelihood(m, T, NOISY, 0.4, start=start) for m in (decay, looped))
    tolerance = 0.01 * numbers(plain.errors)
    assert (np.abs(numbers(slow.values) - numbers(plain.values)) < tolerance).all()
    assert (np.abs(slow.bootstrap(20).draws - plain.bootstrap(20).draws) < 3 * tolerance).all()


def test_a_best_fit_on_a_bound_says_so():
    estimate = cf.maximum_likelihood(line, X, Y, ERRORS, bounds={"m": (None, 1.9)}, start=START)
    assert estimate.on_bounds == {"m": "upper"} and estimate.values["m"] == 1.9
    assert estimate.values["b"] == pytest.approx(np.mean(Y - 1.9 * X))
    assert "'m' is on its upper bound, 1.9" in str(estimate)
    (best, _), (sd, _) = exact_line()
    assert estimate.errors["m"] == pytest.approx(np.hypot(best - 1.9, sd) - (best - 1.9), rel=1e-3)
    assert not cf.maximum_likelihood(line, X, Y, ERRORS, bounds={"m": (0, 5)}).on_bounds


def test_scatter_that_is_not_there_ends_at_zero():
    estimate = cf.maximum_likelihood(line, X, Y, cf.noise.Gaussian(1, scatter="jitter"))
    assert estimate.on_bounds == {"jitter": "lower"} and estimate.p_value is None
    assert numbers(estimate.values) == pytest.approx([*exact_line()[0], 0], abs=1e-6)


def test_data_without_noise():
    estimate = cf.maximum_likelihood(decay, T, decay(T, 8, 2, 1), start={"a": 7, "tau": 3, "c": 0})
    assert numbers(estimate.values) == pytest.approx([8, 2, 1, 0], abs=1e-11)
    assert "rounding" in str(estimate)


@pytest.mark.parametrize(
    ("model", "data", "named"),
    [
        (lambda x, a, b: a * b * x, cf.Dataset(X, Y, 1), "'a', 'b'"),
        (lambda x, a, unused: a * x, cf.Dataset(X, Y, 1), "'unused'"),
        (lambda x, flux: flux, cf.Dataset(X, Y, 1, upper_limits=np.inf > Y), "'flux'"),
    ],
)
def test_a_maximum_that_is_not_one_point_is_refused(model, data, named):
    with pytest.raises(cf.NotConverged, match=f"do not determine {named}") as caught:
        cf.maximum_likelihood(model, data)
    assert str(caught.value.posterior).startswith("NOT CONVERGED")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": {"M": 1}}, "names 'M'.*Did you mean 'm'"),
        ({"bounds": {"m": (3, 1)}}, "bounds of 'm'.*empty"),
        ({"bounds": {"m": cf.priors.Normal(0, 1)}}, "takes no priors"),
        ({"bounds": {"m": (0, 1)}, "start": {"m": 2}}, "outside its bounds"),
        ({"bounds": {"m": (0, 1)}, "fixed": {"m": 2}}, "both fixed and bounded"),
        ({"fixed": {"m": (0, 1)}}, "one number"),
        ({"fixed": {"m": 1, "b": 1}}, "no parameter to fit"),
        ({"separate": ["b"]}, "joint fit"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(cf.InputError, match=message):
        cf.maximum_likelihood(line, X, Y, 1, **options)


def test_too_few_points_and_undefined_models():
    with pytest.raises(cf.InputError, match="2 points cannot determine 3 parameters, the scatter"):
        cf.maximum_likelihood(line, X[:2], Y[:2], start=START)
    with pytest.raises(cf.InputError, match="undefined at every parameter set"):
        cf.maximum_likelihood(lambda x, a: a * x * np.nan, X, Y, 1, bounds={"a": (0, 1)})


def test_a_plain_fit_and_its_print_load_no_scipy():
    script = (
        "import sys, credfit\n"
        "print(credfit.maximum_likelihood(lambda x, a: a * x, [1, 2, 3], [1, 2, 4], 1))\n"
        "assert not {'scipy', 'pandas'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_with_no_peak_its_place_is_not_determined():
    def peak(x, height, centre):
        return height * np.exp(-((x - centre) ** 2))

    estimate = cf.maximum_likelihood(peak, X, -Y, 5, bounds={"height": (0, 9), "centre": (0, 10)})
    assert estimate.on_bounds == {"height": "lower"} and estimate.errors["centre"] == np.inf
    assert "do not determine 'centre'" in str(estimate)


def test_a_background_that_cannot_go_negative_is_on_a_bound_unasked():
    def peak(x, height, width, level):
        return height * np.exp(-(((x - 5) / width) ** 2)) + level

    data = cf.Dataset(X, np.random.default_rng(1).poisson(peak(X, 9, 1, 0)), cf.noise.Poisson())
    start = {"height": 5, "width": 1.3, "level": 0.5}
    free, bounded = (
        cf.maximum_likelihood(peak, data, start=start, bounds=bounds)
        for bounds in (None, {"level": (0, None)})
    )
    assert free.on_bounds == bounded.on_bounds == {"level": "lower"}
    assert free.errors == pytest.approx(bounded.errors, rel=1e-2)


def test_with_a_covariance_matrix_the_errors_are_those_of_least_squares():
    x = np.linspace(0, 10, 20)
    matrix = 0.04 * 0.5 ** np.abs(np.subtract.outer(x, x))
    y = np.random.default_rng(0).multivariate_normal(2 * np.exp(-x / 3), matrix)
    noise, start = cf.noise.Gaussian(covariance=matrix), {"a": 2, "t": 3}
    found = cf.maximum_likelihood(lambda x, a, t: a * np.exp(-x / t), x, y, noise, start=start)
    a, t = found.values.values()
    slopes = np.exp(-x / t) * [np.ones(20), a * x / t**2]
    expected = np.linalg.inv(slopes @ np.linalg.solve(matrix, slopes.T))
    np.testing.assert_allclose(found.covariance, expected, rtol=1e-6)
