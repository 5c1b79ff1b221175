"""Every structure of errors against a slow, obvious twin, and along the source axis."""

from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import integrate, stats

import credfit as cf
from credfit import noise
from credfit.engine.modes.search import Search
from credfit.engine.monitor import Monitor
from credfit.problem.dataset import Sources
from credfit.problem.fit_target import FitTarget
from credfit.problem.given_priors import GivenPriors
from credfit.problem.part import Part, joint_parts
from credfit.problem.statement import state

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # as inside a fit

RNG = np.random.default_rng(0)
N = 9
X = np.linspace(1, 5, N)
SD = RNG.uniform(0.3, 0.6, N)
X_SD = RNG.uniform(0.1, 0.3, N)
RHO = RNG.uniform(-0.7, 0.7, N)
UPPER, LOWER = np.arange(N) % 4 == 1, np.arange(N) == 6
GROUPS = np.array(list("aaabbbbcc"))
COVARIANCE = np.outer(SD, SD) * 0.6 ** np.abs(np.subtract.outer(range(N), range(N)))
BY_GROUP = 0.1**2 * np.equal.outer(GROUPS, GROUPS)
RELATIVE = 0.05**2 * (1 + np.eye(N))
TRUTH = {"a": 2.0, "b": 1.3}
BOX = {"a": (0.5, 5), "b": cf.priors.LogUniform(0.5, 2)}


def curve(x, a, b):
    return a * x**b


def line(x, a, b):
    return a * x + b


def looped(x, a, b):
    return np.array([a * float(one) ** b for one in x])


Y = np.round(curve(X, **TRUTH) + SD * RNG.standard_normal(N))  # whole, so that they can be counts


class Laplace(noise.Noise):
    def log_density(self, y, model, width):
        return stats.laplace.logpdf(y, model, width)

    def simulate(self, rng, model, width):
        return rng.laplace(model, width)


class Case(NamedTuple):
    """``twin(model, values)`` is the log likelihood, given the curve at X and all values."""

    errors: Any
    twin: Any
    extra: dict = {}  # further parameters, and a value for each
    options: dict = {}
    model: Any = curve


def independent(law, **masks):
    def twin(model, values):
        frozen = law(model, values)
        density = frozen.logpmf if hasattr(frozen.dist, "logpmf") else frozen.logpdf
        terms = np.where(masks.get("upper", False), frozen.logcdf(Y), density(Y))
        return np.where(masks.get("lower", False), frozen.logsf(Y - 1e-12), terms).sum()

    return twin


def correlated(covariance):
    return lambda model, v: stats.multivariate_normal(model, covariance(model, v)).logpdf(Y)


def split(below, above, model):
    width = np.where(model > Y, below, above)
    return np.log(2 * width / (below + above) * stats.norm.pdf(Y, model, width)).sum()


def mixture(model, fraction, bad_centre, bad_sd, sd=SD):
    good, bad = stats.norm.pdf(Y, model, sd), stats.norm.pdf(Y, bad_centre, bad_sd)
    return np.log((1 - fraction) * good + fraction * bad).sum()


def over_true_x(model, given_x, population=None):
    """Integrates the density of each measured (x, y) over the true x."""

    def twin(_, v):
        total = 0.0
        for j in range(N):
            true = X[j] + X_SD[j] * np.linspace(-8, 8, 801)
            prior = (
                population(true, v) if population else stats.norm.pdf(true, v["x_mean"], v["x_sd"])
            )
            joint = prior * given_x(j, true, model(true, v["a"], v["b"]), v)
            total += np.log(integrate.simpson(np.nan_to_num(joint), x=true))
        return total

    return twin


def plain_xy(j, true, model, v):
    return stats.norm.pdf(X[j], true, X_SD[j]) * stats.norm.pdf(Y[j], model, SD[j])


def tilted_xy(j, true, model, v):
    cross = RHO[j] * X_SD[j] * SD[j]
    law = stats.multivariate_normal(cov=[[X_SD[j] ** 2, cross], [cross, SD[j] ** 2 + v["s"] ** 2]])
    return law.pdf(np.column_stack([X[j] - true, Y[j] - model]))


def limited_xy(j, true, model, v):
    law = stats.norm(model * v["calibration"], SD[j])
    return stats.norm.pdf(X[j], true, X_SD[j]) * (law.cdf(Y[j]) if UPPER[j] else law.pdf(Y[j]))


def student_xy(j, true, model, v):
    return stats.norm.pdf(X[j], true, X_SD[j]) * stats.t.pdf(Y[j], 4, model, SD[j])


def outlying_xy(j, true, model, v):
    good, bad = stats.norm.pdf(Y[j], model, SD[j]), stats.norm.pdf(Y[j], 8, np.hypot(SD[j], 5))
    return stats.norm.pdf(X[j], true, X_SD[j]) * ((1 - v["f"]) * good + v["f"] * bad)


def two_gaussians(true, v):
    first, second = (stats.norm.pdf(true, v[f"x_mean_{k}"], v[f"x_sd_{k}"]) for k in (1, 2))
    return (first + np.exp(v["x_log_weight_2"]) * second) / (1 + np.exp(v["x_log_weight_2"]))


LIMITS, MASKS = {"upper_limits": UPPER, "lower_limits": LOWER}, {"upper": UPPER, "lower": LOWER}
POPULATION = {"x_mean": 2.7, "x_sd": 1.4}
TWO = {"x_mean_1": 2.0, "x_sd_1": 0.7, "x_mean_2": 4.0, "x_sd_2": 0.8, "x_log_weight_2": 0.3}
FACTORS = {"calibration_a": 1.05, "calibration_b": 0.9, "calibration_c": 1.1}
CASES = {
    "gaussian": Case(SD, independent(lambda m, v: stats.norm(m, SD))),
    "no errors": Case(
        None, independent(lambda m, v: stats.norm(m, v["scatter"])), {"scatter": 0.5}
    ),
    "scatter": Case(
        noise.Gaussian(SD, scatter="s"),
        independent(lambda m, v: stats.norm(m, np.hypot(SD, v["s"]))),
        {"s": 0.4},
    ),
    "unbatched": Case(
        noise.StudentT(SD, 3), independent(lambda m, v: stats.t(3, m, SD)), model=looped
    ),
    "split": Case(noise.SplitNormal(SD, "s"), lambda m, v: split(SD, v["s"], m), {"s": 0.9}),
    "asymmetric": Case(noise.Asymmetric(SD, 2 * SD), lambda m, v: split(2 * SD, SD, m)),
    "student": Case(
        noise.StudentT("s", "dof"),
        independent(lambda m, v: stats.t(v["dof"], m, v["s"])),
        {"s": 0.5, "dof": 3.0},
    ),
    "outliers": Case(
        noise.Outliers(SD, "f", "w", scatter="s"),
        lambda m, v: mixture(
            m, v["f"], m, np.sqrt(SD**2 + v["s"] ** 2 + v["w"] ** 2), np.hypot(SD, v["s"])
        ),
        {"f": 0.2, "w": 3.0, "s": 0.2},
    ),
    "outliers elsewhere": Case(
        noise.Outliers(SD, 0.2, "w", centre="c"),
        lambda m, v: mixture(m, 0.2, v["c"], np.hypot(SD, v["w"])),
        {"w": 4.0, "c": 7.0},
    ),
    "log-normal": Case(
        noise.LogNormal("s"), independent(lambda m, v: stats.lognorm(v["s"], scale=m)), {"s": 0.2}
    ),
    "poisson": Case(
        noise.Poisson("c", "e"),
        independent(lambda m, v: stats.poisson(v["e"] * m + v["c"])),
        {"c": 0.7, "e": 0.9},
    ),
    "own": Case(Laplace(width="s"), independent(lambda m, v: stats.laplace(m, v["s"])), {"s": 0.4}),
    "limits": Case(
        noise.Gaussian(SD, scatter="s"),
        independent(lambda m, v: stats.norm(m, np.hypot(SD, v["s"])), **MASKS),
        {"s": 0.3},
        LIMITS,
    ),
    "student limits": Case(
        noise.StudentT(SD), independent(lambda m, v: stats.t(4, m, SD), **MASKS), {}, LIMITS
    ),
    "poisson limits": Case(
        noise.Poisson(), independent(lambda m, v: stats.poisson(m), **MASKS), {}, LIMITS
    ),
    "covariance": Case(noise.Gaussian(covariance=COVARIANCE), correlated(lambda m, v: COVARIANCE)),
    "covariance and scatter": Case(
        noise.Gaussian(SD, covariance=COVARIANCE, scatter="s"),
        correlated(lambda m, v: COVARIANCE + np.diag(SD**2 + v["s"] ** 2)),
        {"s": 0.4},
    ),
    "calibration by group": Case(
        noise.Gaussian(SD, scatter="s"),
        correlated(lambda m, v: np.diag(SD**2 + v["s"] ** 2) + np.outer(m, m) * BY_GROUP),
        {"s": 0.3},
        {"calibration": (0.1, GROUPS)},
    ),
    "calibration matrix": Case(
        SD,
        correlated(lambda m, v: np.diag(SD**2) + np.outer(m, m) * RELATIVE),
        options={"calibration": RELATIVE},
    ),
    "calibration and covariance": Case(
        noise.Gaussian(covariance=COVARIANCE, scatter="s"),
        correlated(lambda m, v: COVARIANCE + v["s"] ** 2 * np.eye(N) + np.outer(m, m) * 0.01),
        {"s": 0.3},
        {"calibration": 0.1},
    ),
    "calibration and limits": Case(
        SD,
        independent(
            lambda m, v: stats.norm(m * [v[f"calibration_{g}"] for g in GROUPS], SD), **MASKS
        ),
        FACTORS,
        LIMITS | {"calibration": (0.1, GROUPS)},
    ),
    "x errors, straight": Case(
        noise.Gaussian(SD, scatter="s"),
        over_true_x(line, tilted_xy),
        POPULATION | {"s": 1.5},
        {"x_errors": X_SD, "xy_correlation": RHO},
        line,
    ),
    "x errors, two components": Case(
        noise.Outliers(SD, "f", 5, centre=8),
        over_true_x(line, outlying_xy, two_gaussians),
        TWO | {"f": 0.3},
        {"x_errors": X_SD, "x_components": 2},
        line,
    ),
    "x errors, curved": Case(
        noise.Gaussian(SD, scatter="s"),
        over_true_x(curve, tilted_xy),
        POPULATION | {"s": 0.2},
        {"x_errors": X_SD, "xy_correlation": RHO},
    ),
    "x errors, student": Case(
        noise.StudentT(SD),
        over_true_x(curve, student_xy, two_gaussians),
        TWO,
        {"x_errors": X_SD, "x_components": 2},
    ),
    "x errors, limits and calibration": Case(
        SD,
        over_true_x(curve, limited_xy),
        POPULATION | {"calibration": 1.04},
        {"x_errors": X_SD, "upper_limits": UPPER, "calibration": 0.1},
    ),
}
EVERY_CASE = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def target_of(likelihood):
    hint = likelihood.parameters.hint({})
    target = FitTarget(likelihood, hint, Monitor())
    target.prepare(np.random.default_rng(1), may_batch=True)
    return target


def prepared(case, y=Y, kind=cf.Dataset):
    """The target, and a column of values near the truth at which it integrates finely."""
    dataset = kind(X, y, case.errors, **case.options)
    priors = BOX | {
        name: cf.priors.LogUniform(0.3 * value, 2 * value) if name == "s" else (0, 2 * value)
        for name, value in case.extra.items()
        if name in dataset.fitted.values()
    }
    likelihood, _ = state([Part("", case.model, dataset)], GivenPriors(priors), {}, logarithms=True)
    target = target_of(likelihood)
    values = np.array([[(TRUTH | case.extra)[name]] for name in likelihood.parameters.names])
    if likelihood.refine(values, 1e-3, None if kind is cf.Dataset else np.zeros(1, int)):
        target = target_of(likelihood)
    return target, values


@EVERY_CASE
def test_the_log_likelihood_is_its_twins(case):
    target, values = prepared(case)
    batch = values * np.random.default_rng(2).uniform(0.97, 1.03, (len(values), 3))
    for found, column in zip(target.likelihood(batch), batch.T, strict=True):
        named = dict(zip(target.parameters.names, column, strict=True))
        expected = case.twin(case.model(X, named["a"], named["b"]), named)
        # Quadrature aims at 0.01; a straight model has a closed form.
        is_summed = "x_errors" in case.options and case.model is not line
        assert found == pytest.approx(expected, abs=0.01 if is_summed else 1e-7)


@EVERY_CASE
def test_the_expansion_has_the_densitys_value_and_gradient(case):
    target, values = prepared(case)
    point = target.parameters.coordinates(values * 1.01)
    found = target.expand(point.T, None, exact=True)
    steps = 1e-6 * np.eye(len(point))
    ends = target.log_density(np.hstack([point, point + steps, point - steps])[None])[0]
    gradient = (ends[1 : len(point) + 1] - ends[len(point) + 1 :]) / 2e-6
    assert np.array_equal(found.point, point.T)
    assert found.value[0] == pytest.approx(ends[0], abs=1e-9)
    assert found.gradient[0] == pytest.approx(gradient, rel=1e-4, abs=1e-4)


@EVERY_CASE
def test_the_curvature_is_near_the_variance_of_the_gradient(case):
    """Which, over data simulated at the same values, is the Fisher information."""
    target, values = prepared(case)
    count = 1500
    y = target.likelihood.simulate(np.random.default_rng(3), values.repeat(count, axis=1))
    likelihood = target.likelihood.replicated(y)
    points = target.parameters.coordinates(values).T.repeat(count, axis=0)
    _, _, gradient, root = likelihood.linearise(points, 1e-6 + 0 * points, True, np.arange(count))
    of_y = [row for row, name in enumerate(target.parameters.names) if not name.startswith("x_")]
    gradient = gradient[:, of_y]
    assert np.all(np.abs(gradient.mean(axis=0)) < 5 * gradient.std(axis=0) / np.sqrt(count))
    ratio = (root**2).sum(axis=1).mean(axis=0)[of_y] / gradient.var(axis=0)
    # The model's parameters set the speed. The noise's are poorly known from so few points.
    assert np.all((ratio[:2] > 0.7) & (ratio[:2] < 1.5)), ratio
    assert np.all((ratio > 0.3) & (ratio < 3)), ratio


@EVERY_CASE
def test_a_points_log_likelihood_is_what_it_adds_to_the_others(case):
    target, values = prepared(case)
    pointwise = target.likelihood.pointwise(values)[0]
    y = np.where(np.eye(N, dtype=bool), np.nan, Y)  # source j lacks point j
    without, _ = prepared(case, y, Sources)
    found = without.likelihood(values.repeat(N, axis=1), np.arange(N))
    slack = 0.02 if "x_errors" in case.options else 1e-9
    assert pointwise == pytest.approx(target.likelihood(values) - found, abs=slack)


@pytest.mark.parametrize(
    "name", [name for name in CASES if not {"poisson", "own", "limits"} & {*name.split()}]
)
def test_the_residuals_of_simulated_data_are_white(name):
    target, values = prepared(CASES[name])
    count = 2000
    batch = values.repeat(count, axis=1)
    y = target.likelihood.simulate(np.random.default_rng(4), batch)
    residuals = target.likelihood.replicated(y).residuals(batch, np.arange(count))
    assert stats.kstest(residuals.ravel(), "norm").pvalue > 1e-4
    assert np.abs(np.corrcoef(residuals.T) - np.eye(N)).max() < 5 / np.sqrt(count)


@EVERY_CASE
def test_each_source_is_searched_as_it_would_be_alone(case):
    target, values = prepared(case)
    y = target.likelihood.simulate(np.random.default_rng(5), values.repeat(3, axis=1))
    y[1, 2] = y[2, 0] = np.nan
    together, _ = prepared(case, y, Sources)
    peaks = Search(together, np.random.default_rng(6)).run()
    assert peaks.point.shape[0] == 3
    for source in range(3):
        alone = together.take(np.array([source]))
        best = Search(alone, np.random.default_rng(7)).run()
        # Both are climbed to 0.01 with a barrier on the bounds, which their values leave out.
        assert peaks.value[source, 0] == pytest.approx(best.value[0, 0], abs=0.5)
    if "x_errors" not in case.options:  # whose default priors follow the points in use
        single, _ = prepared(case, y[1])
        assert single.log_density(peaks.point[1:2, :1].mT)[0] == pytest.approx(peaks.value[1, :1])


def test_sources_may_differ_in_errors_and_limits():
    y, sd = np.array([Y, Y + 1]), np.array([SD, 2 * SD])
    upper = np.array([UPPER, LOWER])
    values = np.array([[2.0, 2.1, 1.9], [1.3, 1.3, 1.4]])
    owners = np.array([1, 0, 1])
    for options in ({}, {"upper_limits": upper}):
        together, _ = prepared(Case(sd, None, options=options), y, Sources)
        found = together.likelihood(values, owners)
        for row, source in enumerate(owners):
            own = {name: mask[source] for name, mask in options.items()}
            alone, _ = prepared(Case(sd[source], None, options=own), y[source])
            assert found[row] == pytest.approx(alone.likelihood(values[:, [row]])[0])


def test_a_replicate_that_passes_a_limit_becomes_a_measurement():
    target, values = prepared(Case(SD, None, options={"upper_limits": UPPER}))
    y = np.array([Y - 1, Y + 1])
    found = target.likelihood.replicated(y).pointwise(values.repeat(2, axis=1), np.arange(2))
    law = stats.norm(curve(X, **TRUTH), SD)
    assert found[0] == pytest.approx(np.where(UPPER, law.logcdf(Y), law.logpdf(Y - 1)))
    assert found[1] == pytest.approx(law.logpdf(Y + 1))


def test_a_joint_likelihood_lays_its_parts_side_by_side():
    data = {
        "one": (curve, cf.Dataset(X, Y, SD)),
        "two": (line, cf.Dataset(X[:4], Y[:4], noise.Poisson())),
    }
    joint, _ = state(joint_parts(data, ["b"]), GivenPriors(BOX), {}, logarithms=True)
    target_of(joint)
    assert joint.parameters.names == ("a", "b_one", "b_two")
    values = np.array([[2.0], [1.3], [0.8]])
    terms = joint.pointwise(values)[0]
    assert terms[joint.columns["one"]] == pytest.approx(stats.norm.logpdf(Y, curve(X, 2, 1.3), SD))
    assert terms[joint.columns["two"]] == pytest.approx(
        stats.poisson.logpmf(Y[:4], 2 * X[:4] + 0.8)
    )
    assert joint(values) == pytest.approx(terms.sum())
    y = joint.simulate(np.random.default_rng(8), values.repeat(50, axis=1))
    peaks = Search(target_of(joint.replicated(y)), np.random.default_rng(9)).run()
    found = peaks.point[:, 0, 0]
    assert abs(found.mean() - 2) < 5 * found.std() / np.sqrt(50)
