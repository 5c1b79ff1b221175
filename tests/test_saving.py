"""A saved result comes back as it was, with its model or without."""

import pickle
from collections import namedtuple
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from astropy.time import Time
from scipy import sparse

import credfit as cf
from credfit import noise, priors

X = np.linspace(1, 10, 20)
SD = np.linspace(0.3, 0.6, 20)
Y = 2 * X + 3 + SD * np.random.default_rng(1).standard_normal(20)
RANGES = {"m": (-10, 10), "b": (-20, 20)}
QUICK = {"ess": 400, "seed": 1}


def line(x, m, b):
    return m * x + b


def bent(x, m, b):
    return m * x + b + 0.1 * np.sin(x)


@pytest.fixture
def again(tmp_path):
    """Save a result, and load it without any code and then with what is given."""

    def round_trip(result, model, **code):
        path = result.save(tmp_path / "result.nc")
        return cf.load(path), cf.load(path, model, **code)

    return round_trip


@pytest.fixture(scope="module")
def fitted():
    return cf.fit(line, X, Y, SD, priors=RANGES, **QUICK)


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    return fitted.save(tmp_path_factory.mktemp("saved") / "line.nc")


def assert_same_posterior(loaded, post):
    assert repr(loaded) == repr(post)
    for name in ("names", "units", "problems", "notes", "seed", "points", "evaluations", "best"):
        assert getattr(loaded, name) == getattr(post, name)
    for name in ("chains", "burn_in", "log_evidence", "log_evidence_error", "acceptance"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(post, name), strict=True)
    assert [mode.weight for mode in loaded.modes] == [mode.weight for mode in post.modes]
    assert loaded._origin == post._origin


def assert_same_likelihood(loaded, post):
    values = post._fitted_values()[:, ::50]
    np.testing.assert_allclose(loaded._likelihood(values), post._likelihood(values), 1e-12)


def test_without_its_model_a_posterior_does_all_that_takes_no_model(fitted, saved):
    loaded = cf.load(saved)
    assert_same_posterior(loaded, fitted)
    assert loaded.fit_check == fitted.fit_check
    assert loaded.test(lambda m: m > 2) == fitted.test(lambda m: m > 2)
    np.testing.assert_array_equal(loaded.prior_draws(9).draws, fitted.prior_draws(9).draws)
    np.testing.assert_array_equal(
        loaded.derive(r=lambda m, b: m / b)["r"], fitted["m"] / fitted["b"]
    )
    np.testing.assert_array_equal(loaded.datasets[""].y, Y)
    assert not loaded.draws.flags.writeable
    assert_same_posterior(pickle.loads(pickle.dumps(loaded)), fitted)


@pytest.mark.parametrize(
    "task",
    [
        lambda post: post.predict(X).tolist(),
        lambda post: repr(post.goodness_of_fit(replicates=50)),
        lambda post: repr(post.loo()),
        lambda post: repr(post.test(b=3)),
        lambda post: post.prior_predictive(3).tolist(),
        lambda post: post.update(X, Y + 0.1, SD, **QUICK).draws.tolist(),
        lambda post: repr(cf.compare({"one": post, "other": post})),
    ],
)
def test_the_model_restores_the_rest(fitted, saved, task):
    assert task(cf.load(saved, line)) == task(fitted)
    with pytest.raises(cf.InputError, match=r"needs the model.*load\(path, model=\.\.\.\)"):
        task(cf.load(saved))


def test_a_result_can_be_saved_again_without_its_model(fitted, saved, tmp_path):
    copy = cf.load(saved).derive(twice=lambda m: 2 * m).save(tmp_path / "copy.nc")
    np.testing.assert_array_equal(cf.load(copy, line).predict(), fitted.predict())
    np.testing.assert_array_equal(cf.load(copy)["twice"], 2 * fitted["m"])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (bent, "it predicts"),
        (lambda x, m, b: line(x, m, b) * (1 + 1e-5), "it predicts"),
        (lambda x, m, b, c: line(x, m, b), "its parameters are m, b, c"),
        (lambda x, slope, b: line(x, slope, b), "'m'"),
        (lambda x, m, b: x.missing, "AttributeError"),
        ("line", "must be the function"),
    ],
)
def test_another_model_is_refused(saved, model, cause):
    with pytest.raises(cf.InputError, match=f"model given does not match.*{cause}"):
        cf.load(saved, model)


def test_a_model_is_refused_that_differs_by_less_than_the_datas_level(tmp_path):
    post = cf.fit(line, X, Y + 2459000.5, SD, **QUICK)
    with pytest.raises(cf.InputError, match="log likelihood is"):
        cf.load(post.save(tmp_path / "dates.nc"), bent)


def test_priors_are_not_taken_untested(saved):
    with pytest.raises(cf.InputError, match="together with the model"):
        cf.load(saved, priors={"m": (0, 5)})


def test_the_same_model_may_be_written_another_way(fitted, saved):
    loaded = cf.load(saved, lambda t, m, b: np.array([b + each * float(m) for each in t]))
    np.testing.assert_allclose(loaded.predict([1.0, 2.0]), fitted.predict([1.0, 2.0]))


GAPS = np.where(np.arange(20) == 4, np.nan, Y)
FIRST, LAST = np.arange(20) == 0, np.arange(20) == 19
MATRIX = 0.2 * 0.5 ** np.abs(np.subtract.outer(X, X))
GROUPS = ["a/b"] * 10 + ["ü"] * 10
DATASETS = {
    "no errors": lambda: cf.Dataset(X, pd.Series(GAPS)),
    "covariance": lambda: cf.Dataset(X, GAPS, noise.Gaussian(0.1, covariance=MATRIX, scatter="s")),
    "asymmetric": lambda: cf.Dataset(X, Y, noise.Asymmetric(SD, list(2 * SD))),
    "split": lambda: cf.Dataset(X, np.ma.masked_invalid(GAPS), noise.SplitNormal(0.3, SD)),
    "student": lambda: cf.Dataset(X, Y, noise.StudentT(SD, "dof")),
    "outliers": lambda: cf.Dataset(X, Y, noise.Outliers(SD)),
    "log-normal": lambda: cf.Dataset(X, Y, noise.LogNormal(np.float32(0.05))),
    "counts": lambda: cf.Dataset(X, Y.round(), noise.Poisson(0.5, np.ones(20, int))),
    "limits": lambda: cf.Dataset(
        X, GAPS, np.where(FIRST, np.nan, SD), upper_limits=FIRST, lower_limits=LAST, limit_sigma=3
    ),
    "groups": lambda: cf.Dataset(X, GAPS, SD, calibration=({"a/b": 0.05, "ü": 0.02}, GROUPS)),
    "factors": lambda: cf.Dataset(
        X,
        Y,
        SD,
        upper_limits=FIRST,
        calibration=np.kron([[4e-4, 1e-4], [1e-4, 4e-4]], np.ones((10, 10))),
    ),
    "x errors": lambda: cf.Dataset(X, GAPS, SD, x_errors=0.4, xy_correlation=0.2),
    "one point": lambda: cf.Dataset(2.0, 7.0, Fraction(1, 3)),
    "image": lambda: cf.Dataset(X.reshape(4, 5), GAPS.reshape(4, 5), SD[:5]),
}


@pytest.mark.parametrize("kind", DATASETS)
def test_every_feature_of_the_data_is_kept(again, kind):
    dataset = DATASETS[kind]()
    ranges = {"m": (1, 3), "b": (0, 6)} | ({"s": (0, 1)} if kind == "covariance" else {})
    post = cf.fit(bent, dataset, priors=ranges, **QUICK)
    bare, whole = again(post, bent)
    assert_same_posterior(bare, post)
    assert_same_likelihood(whole, post)
    assert type(bare.datasets[""].noise) is type(dataset.noise)


def test_changing_the_arrays_after_the_fit_changes_nothing(again):
    matrix, y = MATRIX.copy(), Y.copy()
    post = cf.fit(line, X, y, noise.Gaussian(covariance=matrix), **QUICK)
    matrix *= 2
    y += 1
    assert_same_likelihood(again(post, line)[1], post)


def test_units_are_kept(again):
    furlong = u.def_unit("furlong_of_mine", 201.168 * u.m)
    ranges = {
        "m": (0, 5) * furlong / u.s,
        "b": priors.Normal(10 * u.imperial.ft, 3 * u.km),
    }
    post = cf.fit(line, X * u.s, Y * furlong, SD * 0.2 * u.km, priors=ranges, **QUICK)
    post = post.derive(time=lambda m, b: (b / m).decompose())
    bare, whole = again(post, line)
    assert_same_posterior(bare, post)
    assert bare["m"].unit.to(u.m / u.s) == pytest.approx(201.168, rel=1e-14)
    assert (whole.predict([1, 2] * u.min) == post.predict([1, 2] * u.min)).all()


def test_a_joint_fit_and_its_update(again):
    data = {"a/b": (line, cf.Dataset(X, Y, SD)), "chain": (bent, cf.Dataset(X, Y + 1, SD))}
    post = cf.fit_joint(data, priors=RANGES, separate=["b"], **QUICK)
    post = post.update(X, Y + 1, noise.Gaussian(scatter="s"), label="chain", **QUICK)
    bare, whole = again(post, {"a/b": line, "chain": bent})
    assert_same_posterior(bare, post)
    assert_same_likelihood(whole, post)
    assert_same_likelihood(again(post, data)[1], post)
    for models in (line, {"a/b": bent, "chain": line}, {"a/b": line}):
        with pytest.raises(cf.InputError, match="does not match"):
            again(post, models)


@pytest.mark.parametrize("method", ["metropolis", "gibbs"])
def test_the_classic_samplers_keep_their_burn_in(again, method):
    ranges = {"m": priors.LogUniform(0.1, 10), "b": (-20, 20)}
    post = cf.fit(line, X - 5, Y, SD, priors=ranges, method=method, **QUICK)
    post = post.derive(total=lambda m, b: m + b)
    assert post.burn_in.size
    for loaded in again(post, line):
        assert_same_posterior(loaded, post)


def test_modes_periodic_parameters_and_a_huge_seed(again):
    def wave(x, a, phase):
        return a * a * np.cos(x + phase)

    ranges = {"a": (-5, 5), "phase": priors.Periodic(0, 2 * np.pi)}
    post = cf.fit(wave, X, wave(X, 2, 0), SD, priors=ranges, ess=400, seed=7**300)
    assert len(post.modes) == 2 and np.ptp(post["phase"]) > 6
    bare, whole = again(post, wave)
    assert_same_posterior(bare, post)
    assert repr(whole.goodness_of_fit(replicates=50)) == repr(post.goodness_of_fit(replicates=50))


def test_results_that_did_not_converge(again):
    with pytest.warns(cf.ConvergenceWarning):
        cut_short = cf.fit(line, X, Y, SD, priors=RANGES, max_seconds=1e-9)

    def product(x, m, b):
        return m * b * x

    with pytest.raises(cf.NotConverged) as improper:
        cf.fit(product, X, Y, SD, seed=1)
    for post, model in ((cut_short, line), (improper.value.posterior, product)):
        for loaded in again(post, model):
            assert not loaded.converged
            assert_same_posterior(loaded, post)


def test_the_draws_are_saved_even_if_the_model_no_longer_works(tmp_path):
    scale = [1.0]
    post = cf.fit(lambda x, m, b: scale[0] * line(x, m, b), X, Y, SD, **QUICK)
    text = repr(post)
    scale.clear()
    with pytest.warns(UserWarning, match="saved without the test of its model .IndexError"):
        post.save(tmp_path / "broken.nc")
    assert repr(cf.load(tmp_path / "broken.nc")) == text
    with pytest.raises(cf.InputError, match="cannot be checked"):
        cf.load(tmp_path / "broken.nc", line)


def test_a_log_likelihood_with_a_vector(again):
    def log_likelihood(v, s, k):
        return -0.5 * np.sum((v - s * np.arange(3)) ** 2) - k * s**2

    ranges = {"s": (-5, 5), "k": 2, "v": priors.JointNormal([0, 1, 2], np.eye(3) + 0.5)}
    post = cf.sample(log_likelihood, ranges, **QUICK).derive(top=lambda v, k: k * v.max())
    bare, whole = again(post, log_likelihood)
    assert_same_posterior(bare, post)
    np.testing.assert_array_equal(bare["v"], post["v"], strict=True)
    assert repr(whole.test(s=0)) == repr(post.test(s=0))
    with pytest.raises(cf.InputError, match="log likelihood is"):
        again(post, lambda v, s, k: log_likelihood(v, s, 2 * k))


def test_a_log_density_and_its_arguments(again):
    def log_density(theta, centre):
        return -0.5 * np.sum((theta - centre) ** 2)

    post = cf.sample_density(log_density, [0, 0], args=(np.array([1.0, 2.0]),), **QUICK)
    for loaded in again(post, log_density):
        assert_same_posterior(loaded, post)


def test_a_derived_columns_function_can_be_given_again(fitted, again):
    post = fitted.derive(root=lambda m, b: -b / m)
    bare = again(post, line)[0]
    assert bare.probability(lambda root: root < -1.5) == post.probability(lambda root: root < -1.5)
    with pytest.raises(cf.InputError, match=r"derive\(root=\.\.\.\)"):
        bare.prior_draws()
    with pytest.raises(cf.InputError, match="other values"):
        bare.derive(root=lambda m, b: b / m)
    whole = bare.derive(root=lambda m, b: -b / m)
    np.testing.assert_array_equal(whole.prior_draws(9).draws, post.prior_draws(9).draws)


class Triangle(priors.Prior):
    support, width = (0.0, 6.0), 6.0

    def log_density(self, coordinate):
        return np.log(coordinate / 18)

    def draw(self, rng, count):
        return 6 * np.sqrt(rng.random(count))


class Laplace(noise.Noise):
    def log_density(self, y, model, scale):
        return -np.abs(y - model) / scale - np.log(2 * scale)

    def simulate(self, rng, model, scale):
        return model + scale * rng.laplace(size=np.shape(model))


def test_priors_and_noise_that_are_code_can_be_given_again(again):
    code = {"b": Triangle(), "steep": priors.Constraint(lambda m, b: m > b / 3)}
    post = cf.fit(line, X, Y, Laplace(scale=SD), priors={"m": (0, 5), **code}, **QUICK)
    bare, half = again(post, line)
    assert_same_posterior(bare, post)
    np.testing.assert_array_equal(half.predict(), post.predict())
    with pytest.raises(cf.InputError, match=r"noise Laplace.*noise=\.\.\."):
        half.loo()
    with pytest.raises(cf.InputError, match=r"priors=\.\.\."):
        half.prior_draws()
    whole = again(bare, line, priors=code, noise=Laplace())[1]
    assert repr(whole.loo()) == repr(post.loo())
    np.testing.assert_array_equal(whole.prior_draws(9).draws, post.prior_draws(9).draws)
    with pytest.raises(cf.InputError, match="log prior is"):
        again(post, line, priors=code | {"m": (0, 9)})
    with pytest.raises(cf.InputError, match="log likelihood is"):
        again(post, line, noise=type("Wider", (Laplace,), {"total": lambda *a, **k: np.zeros(5)})())


class Grid:
    def __init__(self):
        self.places = X


def test_an_x_of_the_users_own_class_can_be_given_again(again):
    def model(x, m, b):
        return line(x.places, m, b)

    post = cf.fit(model, Grid(), Y, SD, **QUICK)
    bare, whole = again(post, model, x=Grid())
    assert_same_posterior(bare, post)
    assert_same_likelihood(whole, post)
    with pytest.raises(cf.InputError, match=r"the Grid in x.*x=\.\.\."):
        again(post, model)


@dataclass
class Setup:
    places: np.ndarray
    gain: float


PREDICTORS = {
    "none": (None, lambda x: X),
    "number": (2, lambda x: X * x / 2),
    "indices": (np.arange(20), lambda x: X[x]),
    "dict": ({"t": list(X), 3: ("a", {"$": 1.0})}, lambda x: x["t"]),
    "named": (namedtuple("Pair", "t band")(X, np.array(["g", "ü"] * 10)), lambda x: x.t),
    "units": ((X * u.s, 2 * u.m), lambda x: u.Quantity(x[0]).value),
    "frame": (pd.DataFrame({"t": X, "band": ["g", None] * 10}), lambda x: x["t"].to_numpy()),
    "table": (Table({"t": X}), lambda x: np.asarray(x["t"])),
    "times": (Time(59000 + X, format="mjd", scale="tdb"), lambda x: x.mjd - 59000),
    "durations": (
        [timedelta(days=t) for t in X],
        lambda x: np.array([t / timedelta(1) for t in x]),
    ),
    "sparse": (sparse.eye_array(20, format="csr"), lambda x: x @ X),
    "dataclass": (Setup(X, 1.0), lambda x: x.places * x.gain),
}


@pytest.mark.parametrize("kind", PREDICTORS)
def test_any_x_is_kept(again, kind):
    x, places = PREDICTORS[kind]

    def model(x, m, b):
        return line(places(x), m, b)

    post = cf.fit(model, x, Y, SD, priors=RANGES, **QUICK)
    np.testing.assert_array_equal(again(post, model)[1].predict(), post.predict())


ESTIMATES = {
    "plain": lambda: cf.maximum_likelihood(line, X, GAPS, SD, seed=2**70),
    "scatter": lambda: cf.maximum_likelihood(line, X * u.s, Y * u.m),
    "bound": lambda: cf.maximum_likelihood(line, X, Y, SD, bounds={"b": (4, None)}),
    "counts": lambda: cf.maximum_likelihood(line, X, Y.round(), noise.Poisson(), fixed={"b": 3}),
    "x errors": lambda: cf.maximum_likelihood(
        line, cf.Dataset(X, Y, noise.Gaussian(SD / 9, scatter="s"), x_errors=0.05)
    ),
    "joint": lambda: cf.maximum_likelihood(
        {"a": (line, DATASETS["groups"]()), "b": (line, cf.Dataset(X, Y, SD))}, separate="b"
    ),
}


@pytest.mark.parametrize("kind", ESTIMATES)
def test_an_estimate(again, kind, monkeypatch):
    monkeypatch.setattr("credfit.results.confidence._TABLE_VALUES", 0)
    estimate = ESTIMATES[kind]()
    bare, whole = again(estimate, line)
    assert repr(whole) == repr(estimate) == repr(bare)
    for name in (
        "values",
        "errors",
        "chi2",
        "dof",
        "p_value",
        "log_likelihood",
        "on_bounds",
        "seed",
    ):
        assert getattr(bare, name) == getattr(estimate, name)
    np.testing.assert_array_equal(bare.covariance, estimate.covariance)
    for task in (
        lambda e: e.bootstrap(20).draws,
        lambda e: e.profile("m", [1.9, 2.1]).delta_chi2,
        lambda e: e.test(m=2, method="theory").p_value,
        lambda e: e.interval("m", 0.9, method="profile"),
    ):
        np.testing.assert_allclose(task(whole), task(estimate), rtol=1e-6)
        with pytest.raises(cf.InputError, match="needs the model"):
            task(bare)
    with pytest.raises(cf.InputError, match="it predicts"):
        again(estimate, bent)


def test_an_estimates_intervals_are_kept(again):
    estimate = ESTIMATES["plain"]()
    bare = again(estimate, line)[0]
    assert repr(bare) == repr(estimate)
    pd.testing.assert_frame_equal(bare.summary(), estimate.summary())
    with pytest.raises(cf.InputError, match="needs the model"):
        bare.summary(0.9)


def test_a_table_that_is_cheap_has_the_full_intervals():
    estimate = cf.maximum_likelihood(line, X, Y, SD, bounds={"b": (3, None)})
    assert tuple(estimate.summary().loc["b", "low":]) == pytest.approx(estimate.interval("b"))
    assert estimate.interval("b") != pytest.approx(estimate.interval("b", method="profile"))


def test_a_costlier_table_takes_fewer_simulations():
    calls = []

    def one_at_a_time(x, m, b):
        calls.append(1)
        return float(m) * x + b

    estimate = cf.maximum_likelihood(one_at_a_time, X, Y, SD, bounds={"b": (3, None)})
    found = tuple(estimate.summary().loc["b", "low":])
    assert len(calls) < 110_000
    assert found == pytest.approx(estimate.interval("b", n=250))


def test_a_table_says_when_it_could_not_simulate(again, monkeypatch, tmp_path):
    monkeypatch.setattr("credfit.results.confidence._TABLE_VALUES", 1000)
    estimate = cf.maximum_likelihood(line, X, Y, SD, bounds={"b": (3, None)})
    for each in (estimate, *again(estimate, line)):
        with pytest.warns(UserWarning, match="profile likelihood alone"):
            found = tuple(each.summary().loc["b", "low":])
        assert found == estimate.interval("b", method="profile")
        assert "profile likelihood alone" in each.to_latex()
    assert "cover less often" in estimate.report(tmp_path / "fit.html").read_text("utf-8")


def test_an_estimate_that_did_not_converge(again):
    def product(x, m, b):
        return m * b * x

    with pytest.raises(cf.NotConverged) as raised:
        cf.maximum_likelihood(product, X, Y, SD)
    for loaded in again(raised.value.posterior, product):
        assert repr(loaded) == repr(raised.value.posterior) and not loaded.converged
