"""A source of a catalogue gets the result of ``cf.fit`` on it alone, whatever the problem."""

import math

import astropy.units as u
import numpy as np
import pytest
from catalogues import PRIORS, X, assert_agrees, line, lines
from scipy import stats

import credfit as cf
from credfit import noise, priors
from credfit.fitting.many.block import _Block

Y, E = lines()
N = len(Y)
FULL = np.nan_to_num(E, nan=0.3)
OWN = np.linspace(0.0, 1.6, N)
CORRELATION = 0.6 ** np.abs(X - X[:, None])
LIMITS = np.zeros(Y.shape, dtype=bool)
LIMITS[[0, 2], [1, 3]] = True
COUNTS = np.round(Y)
GRID = np.linspace(-1, 4, 41)


@pytest.fixture
def singly(monkeypatch):
    """The sources that fell back on a fit of their own, which is several times slower."""
    sources, alone = [], _Block._alone
    monkeypatch.setattr(_Block, "_alone", lambda self, i: (sources.append(i), alone(self, i)))
    return sources


def check(model, whole, one, *, shared=PRIORS, own=None, constants=None, sources=(0, 2)):
    """``whole`` has the catalogue's data, and ``one(i)`` that of a source."""
    own, constants = own or {}, constants or {}
    marked = {name: cf.PerSource(each) for name, each in own.items()}
    cat = cf.fit_many(model, *whole, priors=shared | marked, constants=constants, seed=1, workers=1)
    assert cat.converged.all(), cat.problems
    for i in sources:
        given = shared | {name: each[i] for name, each in (own | constants).items()}
        assert_agrees(cat, i, cf.fit(model, *one(i), priors=given, ess=1000, seed=2, workers=1))
    return cat


def plain(i=slice(None)):
    return X, Y[i], E[i]


# Each makes the arguments of a Dataset, for one source or for a slice of all.
NOISES = {
    "errors": lambda i: {"errors": E[i]},
    "one error": lambda i: {"errors": 0.4},
    "errors by band": lambda i: {"errors": E[0]},
    "an error for each source": lambda i: {"errors": FULL[i, :1]},
    "marked errors": lambda i: {
        "errors": cf.PerSource(1 + OWN) if i == slice(None) else 1 + OWN[i]
    },
    "no errors": lambda i: {},
    "covariance": lambda i: {"errors": noise.Gaussian(covariance=0.2 * CORRELATION)},
    "own covariances": lambda i: {
        "errors": noise.Gaussian(covariance=(FULL[:, None] * FULL[..., None] * CORRELATION)[i])
    },
    "scatter": lambda i: {"errors": noise.Gaussian(E[i], scatter="jitter")},
    "split normal": lambda i: {"errors": noise.SplitNormal(E[i], 2 * E[i])},
    "asymmetric": lambda i: {"errors": noise.Asymmetric(E[i], 0.5)},
    "student": lambda i: {"errors": noise.StudentT(E[i])},
    "outliers": lambda i: {"errors": noise.Outliers(E[i], 0.1, 3.0)},
    "log-normal": lambda i: {"errors": noise.LogNormal(E[i] / 5)},
    "counts": lambda i: {"y": COUNTS[i], "errors": noise.Poisson(background=FULL[i])},
    "upper limits": lambda i: {"errors": E[i], "upper_limits": LIMITS[i]},
    "limits by band": lambda i: {"errors": E[i], "lower_limits": LIMITS[0]},
    "limits by level": lambda i: {
        "errors": np.where(LIMITS, np.nan, E)[i],
        "upper_limits": LIMITS[i],
        "limit_sigma": 3,
    },
    "calibration": lambda i: {"errors": E[i], "calibration": 0.1},
    "calibration by group": lambda i: {"errors": E[i], "calibration": (0.1, list("aaabbb"))},
    "calibration matrix": lambda i: {"errors": E[i], "calibration": 0.01 * CORRELATION},
}


@pytest.mark.parametrize("case", NOISES)
def test_every_noise(case, singly):
    def data(i=slice(None)):
        return [cf.Dataset(**{"x": X, "y": Y[i]} | NOISES[case](i))]

    more = {"scatter": {"jitter": (0, 1)}, "no errors": {"scatter": (0.05, 2)}}.get(case, {})
    check(line, data(), data, shared=PRIORS | more)
    assert len(singly) < N


def test_calibration_beside_limits():
    def data(i=slice(None)):
        return [cf.Dataset(X, Y[i], E[i], upper_limits=LIMITS[i], calibration=0.1)]

    assert "calibration" in check(line, data(), data).names


def test_outliers_whose_default_prior_follows_each_source_s_errors():
    def data(i=slice(2)):
        return X, Y[i], noise.Outliers((E * [[1], [4], [1], [1], [1]])[i], 0.1)

    check(line, data(), data, sources=[1])


def test_errors_in_x():
    def data(i=slice(2)):
        return [cf.Dataset(X, Y[i], E[i], x_errors=0.1)]

    check(line, data(), data, sources=[1])


def test_flat_priors_and_no_errors():
    x = np.linspace(1, 3, 15)
    y = line(x, 1, 2) + np.random.default_rng(0).normal(0, [[0.1], [1], [10]], (3, 15))
    check(line, (x, y), lambda i: (x, y[i]), shared={})


def bump(centre):
    return np.exp(-0.5 * ((GRID - centre) / 0.5) ** 2) + 0.01


OWN_PRIORS = {
    "ranges": lambda c: (c, 3 + c),
    "open ranges": lambda c: (c, math.inf),
    "numbers": lambda c: c,
    "normal": lambda c: priors.Normal(c, 0.3 + c),
    "log-normal": lambda c: priors.LogNormal(1 + c, 0.2 + c),
    "log-uniform": lambda c: priors.LogUniform(0.1 + c, 9),
    "truncated": lambda c: priors.Truncated(priors.Normal(c, 1), 0.5),
    "truncated log": lambda c: priors.Truncated(priors.LogNormal(1 + c, 1), 0.2, 2),
    "tabulated": lambda c: priors.Tabulated(GRID, bump(c)),
    "scipy": lambda c: stats.gamma(2 + c),
    "heavy tails": lambda c: stats.cauchy(c, 0.1),
    "mixed": lambda c: (-3, 3) if c else priors.Normal(1, 1),
}


@pytest.mark.parametrize("case", OWN_PRIORS)
def test_every_kind_of_own_prior(case, singly):
    own = {"m": [OWN_PRIORS[case](c) for c in OWN]}
    check(line, plain(), plain, shared={"b": (-10, 20)}, own=own)
    assert len(singly) < N - 1


def test_data_far_out_in_an_own_prior_s_tail():
    own = {"m": [priors.Truncated(priors.Normal(c - 2, 0.2), -5) for c in OWN]}

    def data(i=slice(None)):
        return X, Y[i], E[i] / 10

    check(line, data(), data, shared={"b": (-10, 20)}, own=own)


def test_an_own_prior_with_a_gap_has_no_draw_in_it():
    density = 1.0 * (np.abs(GRID - 1.5) > 0.3)
    own = {"m": cf.PerSource(priors.Tabulated, GRID, np.tile(density, (3, 1))), "b": (-10, 20)}
    y = np.tile(line(X, 1.5, 3), (3, 1))
    cat = cf.fit_many(line, X, y, 1.0, priors=own, seed=1)
    assert np.abs(cat["m"] - 1.5).min() > 0.25
    assert np.abs((cat["m"] > 1.5).mean(axis=1) - 0.5).max() < 5 * 0.5 / np.sqrt(400)


def test_an_own_prior_with_two_peaks_gives_two_modes(singly):
    peaks = np.exp(-0.5 * ((GRID[:, None] - [1, 2]) / 0.15) ** 2)
    own = {"m": [priors.Tabulated(GRID, peaks @ [1, second]) for second in (0, 0.5, 1)]}
    y = np.tile(line(X, 1.5, 3), (3, 1))
    cat = check(line, (X, y, 1.0), lambda i: (X, y[i], 1.0), shared={"b": (-10, 20)}, own=own)
    assert (list(cat.summary().modes), singly) == ([1, 2, 2], [])


def test_own_priors_of_the_noise_and_of_two_parameters():
    def data(i=slice(3)):
        return X, Y[i], noise.Gaussian(E[i], scatter="jitter")

    joint = [priors.JointNormal([c, 3], [[1, -0.5], [-0.5, 2]]) for c in OWN[:3]]
    own = {"jitter": [(0, 1), (0, 2), (0.5, 3)], ("m", "b"): joint}
    check(line, data(), data, shared={}, own=own, sources=[2])


def test_own_priors_with_units(singly):
    def data(i=slice(None)):
        return X * u.s, Y[i] * u.Jy, E[i] * 1000 * u.mJy

    unit = u.mJy / u.s
    own = {
        "m": [priors.Truncated(priors.Normal(1e3 * c * unit, 1e3 * unit), 0) for c in OWN],
        "b": np.column_stack([OWN, OWN + 9]) * u.Jy,
    }
    cat = check(line, data(), data, shared={}, own=own)
    assert (cat["m"].unit, cat["b"].unit, singly) == (unit, u.Jy, [])


def wave(x, phase, period=2 * np.pi):
    return np.sin(2 * np.pi * (x - phase) / period)


def test_a_phase_near_its_seam():
    y = wave(X, np.array([[0.01], [3.0], [6.27]]))
    shared = {"phase": priors.Periodic(0, 2 * np.pi)}
    cat = cf.fit_many(wave, X, y, 0.3, priors=shared, seed=1)
    row = cat.summary(0.68).iloc[0]
    assert row.phase_sd < 0.4 and row.phase_high - row.phase_low < 0.8 and row.modes == 1
    assert np.ptp(cat["phase"][0]) > 6


def test_each_source_has_its_own_circle():
    periods = np.array([2.0, 5.0, 7.0])
    own = {"phase": cf.PerSource(priors.Periodic, 0, periods)}
    y = wave(X, 0, periods[:, None])
    cat = cf.fit_many(wave, X, y, 0.2, priors=own, constants={"period": periods}, seed=1)
    slopes = 2 * np.pi / periods[:, None] * np.cos(2 * np.pi * X / periods[:, None])
    sd, table = 0.2 / np.linalg.norm(slopes, axis=1), cat.summary(0.6827)
    np.testing.assert_allclose(table.phase_sd, sd, rtol=0.2)
    np.testing.assert_allclose(table.phase_high - table.phase_low, 2 * sd, rtol=0.25)


def test_two_modes_keep_their_weights_among_many_sources():
    y = np.random.default_rng(0).normal(4, 0.1, (60, 1))
    prior = priors.Normal(0.5, 1.5)
    cat = cf.fit_many(lambda x, a: a * a, None, y, 0.1, priors={"a": prior}, seed=1)
    share = 1 / (1 + np.exp(-2 * 0.5 * np.sqrt(y[:, 0]) / 1.5**2))
    assert (cat.summary().modes == 2).all()
    assert np.abs((cat["a"] > 0).mean(axis=1) - share).max() < 5 * 0.5 / np.sqrt(400)


def scaled(x, m, b, z):
    return m * x / (1 + z) + b


MODELS = {
    "batches": scaled,
    "plain constants": lambda x, m, b, z: m * x * math.exp(-z) + b if z > 0.5 else m * x + b,
    "no batch": lambda x, m, b, z: np.array([float(m) * one + b + z for one in x]),
    "a wrong batch": lambda x, m, b, z: b * np.exp(m * x / 9) / np.exp(m * x / 9).mean() + z,
    "mixes the sources": lambda x, m, b, z: m * x + b + np.max(z),
    "writes into x": lambda x, m, b, z: m * np.add(x, z, out=x) + b,
}


@pytest.mark.parametrize("case", MODELS)
def test_constants(case):
    check(MODELS[case], plain(slice(3)), plain, constants={"z": OWN[:3] * 2}, sources=[2])


@pytest.mark.parametrize(
    "model",
    [lambda x, m, b, k: m * x + b + OWN[k - 20], lambda x, m, b, k: m * x + b + 10**k / 1e22],
)
def test_a_whole_constant_indexes_and_does_not_overflow(model, singly):
    cat = cf.fit_many(model, *plain(), priors=PRIORS, constants={"k": np.arange(20, 25)}, seed=1)
    assert_agrees(cat, 2, cf.fit(model, *plain(2), priors=PRIORS | {"k": 22}, seed=2))
    assert cat.converged[:3].all() and 2 not in singly


def test_sources_that_defeat_the_model_hold_up_no_other(singly):
    calls = []

    def model(x, m, b, z):
        calls.append(None)
        if np.any(z > 1):
            raise KeyError(z)
        return m * x + b + np.sqrt(z)

    z = np.zeros(100)
    z[[0, 1, 50]], z[70] = 2, -1
    cat = cf.fit_many(model, X, *lines(100), priors=PRIORS, constants={"z": z}, seed=1, workers=1)
    assert singly == list(np.flatnonzero(~cat.converged)) == [0, 1, 50, 70]
    assert "KeyError" in cat.problems[1] and "NaN" in cat.problems[70]
    assert len(calls) < 100 * 20


def test_constants_with_units():
    def model(x, m, b, distance):
        return (m * x + b) * (u.Mpc / distance).to("") ** 2

    check(model, plain(), plain, constants={"distance": (1 + OWN / 4) * 1000 * u.kpc})


def test_one_rare_constant_cannot_turn_the_model_for_the_others():
    def model(x, m, b, z):
        return m * x + b + (5.0 if np.any(z > 1) else 0.0)

    y, errors = lines(40)
    z = 2.0 * (np.arange(40) == 37)
    check(model, (X, y, errors), lambda i: (X, y[i], errors[i]), constants={"z": z}, sources=[30])


def test_a_model_that_is_linear_for_the_first_source_only():
    def model(x, a, k):
        return a - k * (a - a * a) + 0 * x

    y = np.full((3, 2), 4.0)
    cat = cf.fit_many(model, X[:2], y, 0.1, priors={"a": (-5, 5)}, constants={"k": [0, 1, 1]})
    assert list(cat.summary().modes) == [1, 2, 2]


def test_relations_beside_constants(singly):
    shared = PRIORS | {("m", "b"): priors.Ordered()}
    check(scaled, plain(), plain, shared=shared, constants={"z": OWN})
    assert not singly
    shared = PRIORS | {"steep": priors.Constraint(lambda m, z: m > 3 * z)}
    check(scaled, plain(slice(3)), plain, shared=shared, constants={"z": OWN[:3]}, sources=[2])


OWN_X = X * (1 + OWN[:, None])
LENGTHS = [6, 5, 6, 3, 4]
WHOLE, WHOLE_ERRORS = lines(gaps=False)


def cut(table):
    return [row[:length] for row, length in zip(table, LENGTHS, strict=True)]


def test_own_x(singly):
    check(line, (cf.PerSource(OWN_X), Y, E), lambda i: (OWN_X[i], Y[i], E[i]))
    assert not singly


@pytest.mark.parametrize("model", [line, lambda x, m, b: m * (x - x.mean()) + b])
@pytest.mark.parametrize("as_dataset", [False, True])
def test_ragged_x(model, as_dataset):
    x, y, errors = map(cut, (OWN_X, WHOLE, WHOLE_ERRORS))
    whole = cf.PerSource(x), y, errors
    whole = [cf.Dataset(*whole)] if as_dataset else whole
    check(model, whole, lambda i: (x[i], y[i], errors[i]), sources=[3])


def test_ragged_covariances():
    x, y = cut(OWN_X), cut(WHOLE)
    matrices = [0.2 * CORRELATION[:length, :length] for length in LENGTHS]
    whole = cf.PerSource(x), y, noise.Gaussian(covariance=matrices)
    check(line, whole, lambda i: (x[i], y[i], noise.Gaussian(covariance=matrices[i])), sources=[3])


def test_a_gap_in_x_is_not_hidden_by_a_source_with_fewer_points():
    def model(x, m, b):
        return m * (x - x.mean(axis=-1, keepdims=True)) + b

    x, y = OWN_X.copy(), WHOLE.copy()
    x[4, 1:3], y[0, :3] = np.nan, np.nan
    kept = ~np.isnan(x[4])
    check(model, (cf.PerSource(x), y, 0.4), lambda i: (x[i, kept], y[i, kept], 0.4), sources=[4])


def test_several_predictors():
    def plane(x, m, b):
        first, second = x
        return m * first + b * second

    check(plane, ((X, X**0), Y, E), lambda i: ((X, X**0), Y[i], E[i]), sources=[2])
    first, second, y = map(cut, (OWN_X, 1 / OWN_X, WHOLE))
    whole = cf.PerSource((first, second)), y, 0.4
    check(plane, whole, lambda i: ((first[i], second[i]), y[i], 0.4), sources=[3])
    whole = cf.PerSource([np.array(pair) for pair in zip(OWN_X, 1 / OWN_X, strict=True)]), Y, E
    check(plane, whole, lambda i: ((OWN_X[i], 1 / OWN_X[i]), Y[i], E[i]), sources=[2])


def test_images(singly):
    def star(x, flux, centre):
        return flux * np.exp(-0.5 * ((x[0] - centre) ** 2 + x[1] ** 2))

    grid = np.meshgrid(np.linspace(-2, 2, 4), np.linspace(-2, 2, 4))
    images = star(grid, 5, OWN[:4, None, None]) + np.random.default_rng(0).normal(0, 0.2, (4, 4, 4))
    images = [np.ma.masked_where(np.eye(4) * i, 9 * np.eye(4) * i + images[i]) for i in range(4)]
    shared = {"flux": (0, 20), "centre": (-2, 2)}
    check(star, (grid, images, 0.2), lambda i: (grid, images[i], 0.2), shared=shared)
    assert not singly


@pytest.mark.parametrize("count", [1, len(X), 7])
def test_as_many_sources_as_bands_or_as_a_test_batch_or_one(count):
    y, errors = lines(count, gaps=False)
    z = np.arange(count) / 5
    whole = X, y, errors[0]
    check(scaled, whole, lambda i: (X, y[i], errors[0]), constants={"z": z}, sources=[count - 1])
