"""What goes into ``cf.fit_many``, and what can be done with a Catalogue."""

import gc
import pickle
import tracemalloc

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import QTable, Table
from catalogues import PRIORS, X, assert_identical, line, lines

import credfit as cf
from credfit import priors
from credfit.errors import ConvergenceWarning, InputError
from credfit.files import shelves

Y, E = lines()
N = len(Y)
IDS = ["NGC 1", "=1+1", "M 31", "007", "Sgr A*"]


def fit(*data, model=line, **options):
    return cf.fit_many(model, *data or (X, Y, E), **{"priors": PRIORS, "seed": 1} | options)


@pytest.fixture(scope="module")
def cat():
    return fit()


def objects(rows):
    return pd.Series(list(rows))


FORMS = {
    "lists": lambda a: a.tolist(),
    "rows": list,
    "masked": lambda a: np.ma.masked_equal(np.nan_to_num(a, nan=-99), -99),
    "masked rows": lambda a: list(np.ma.masked_equal(np.nan_to_num(a, nan=-99), -99)),
    "big-endian": lambda a: np.asfortranarray(a.astype(">f8")),
    "frame": pd.DataFrame,
    "nullable frame": lambda a: pd.DataFrame(a).astype("Float64"),
    "table": lambda a: Table(np.ma.masked_invalid(a)),
    "cells": lambda a: objects(a).to_numpy(),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_data_changes_nothing(form, cat):
    y, errors = FORMS[form](Y), FORMS[form](E)
    assert_identical(fit(X, y, errors), cat)
    assert_identical(fit(cf.Dataset(X, y, errors)), cat)


def test_the_caller_s_arrays_are_neither_changed_nor_kept(cat):
    x, y, errors = np.tile(X, (N, 1)), Y.copy(), E.copy()
    x[0, 0] = np.nan
    result = fit(cf.PerSource(x), y, errors)
    np.testing.assert_array_equal(y, Y)
    before = result.source(3).fit_check.chi2
    x += 1
    y[:] = errors[:] = 1
    assert result.source(3).fit_check.chi2 == before


def test_a_frame_s_index_labels_the_rows():
    frame = pd.DataFrame(Y, index=[40, 2, 7, 0, 1])
    assert fit(X, frame, E).summary().index.equals(frame.index)
    assert fit(X, frame.set_axis(IDS), E).source("M 31").points == 4


def test_quantities_are_converted(cat):
    table = QTable([column * u.Jy for column in Y.T])
    table["col1"] = table["col1"].to(u.mJy)
    with_units = {"m": (-10, 10) * u.Jy / u.s, "b": (-10, 20) * u.Jy}
    result = fit(X * u.s, table, E * 1000 * u.mJy, priors=with_units)
    mean, error = cat["m"].mean(axis=1), 5 * np.sqrt(2) * cat.summary().m_mcse
    assert (np.abs(result["m"].to_value(u.Jy / u.s).mean(axis=1) - mean) < error).all()
    assert result.across("sd", "b").unit == u.Jy
    assert result.derive(t=lambda m, b: b / m)["t"].unit == u.s


def test_a_dataset_s_notes_are_repeated(tmp_path):
    data = cf.Dataset(X, Y, E)
    data.notes = ("-99 was taken to be missing",)
    assert "Note: -99 was taken to be missing" in str(fit(data, store=tmp_path))
    assert cf.load(tmp_path).notes == data.notes


RAGGED = [X[:4], X, X[:5]]
BAD_ERROR = np.where(np.arange(N)[:, None] == 3, 0, E)
REFUSED = {
    "of source 3": lambda: fit(X, Y, BAD_ERROR),
    "shape": lambda: fit(X, Y, np.ones(N)),
    "do not match": lambda: fit(X, Y, E[:3]),
    "model's output": lambda: fit(X, Y.T, 0.3),
    "PerSource": lambda: fit(np.tile(X, (N, 1)), Y, E),
    "share one x": lambda: fit(X, RAGGED, 0.3),
    "source 2 .* 5 values in y, but 4 in x": lambda: fit(
        cf.PerSource([X[:4], X, X[:4]]), RAGGED, 1
    ),
    "source 0 .* 4 values in y, but 6 in errors": lambda: fit(
        cf.Dataset(cf.PerSource(RAGGED), RAGGED, [X, X, X[:5]])
    ),
    "Did you mean 'b'": lambda: fit(priors={"m": (0, 1)}, constants={"B": np.ones(N)}),
    "both a prior": lambda: fit(
        priors=PRIORS | {"b": cf.PerSource([(0, 1)] * N)}, constants={"b": np.ones(N)}
    ),
    "each of the 5": lambda: fit(priors={"m": (0, 1)}, constants={"b": np.ones(6)}),
    "a list with an entry": lambda: fit(priors=PRIORS | {"b": cf.PerSource([(0, 1)] * 4)}),
    "so mark it": lambda: fit(priors=PRIORS | {"b": (np.zeros(N), np.ones(N))}),
    "one unit": lambda: fit(
        priors=PRIORS | {"b": cf.PerSource([(0, 9) * u.Jy] * 4 + [(0, 9e3) * u.mJy])}
    ),
    "no source can be fitted": lambda: fit(X, Y * np.nan, E),
    "ids has shape": lambda: fit(ids=IDS[1:]),
    "executor must be": lambda: fit(executor=4),
    "prior": lambda: fit(model=lambda x, m, b, unused: m * x + b),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_mistake_is_named_before_the_run(words):
    with pytest.raises(InputError, match=words):
        REFUSED[words]()


def touchy(x, m, b, z):
    if np.any(z < 0):
        raise RuntimeError("no such redshift")
    return m * x + b


@pytest.mark.parametrize("stored", [False, True])
def test_a_bad_source_s_row_says_why_and_the_others_finish(stored, tmp_path):
    y, errors = lines(12)
    z, centre, sd = np.ones((3, 12))
    z[0], y[3], z[5], centre[7], sd[11] = -1, np.nan, np.nan, np.nan, 0
    own = cf.PerSource(lambda c, s: priors.Truncated(priors.Normal(c, s), 0), centre, sd)
    options = {"priors": PRIORS | {"m": own}, "constants": {"z": z}}
    result = fit(X, y, errors, model=touchy, store=tmp_path if stored else None, **options)
    reasons = {0: "no such redshift", 3: "no data", 5: "'z' is nan", 7: "NaN", 11: "positive"}
    table = result.summary()
    assert list(np.flatnonzero(~result.converged)) == list(reasons)
    for source, words in reasons.items():
        assert words in table.problem[source]
        assert np.isnan(result["m"][source]).all()
        assert table.filter(regex="^(m_|b_|log_|p_)").loc[source].isna().all()
        with pytest.raises(cf.NotConverged, match=words):
            result.source(source)
    assert "7 of 12 sources converged" in str(result)
    with pytest.warns(ConvergenceWarning, match="4 sources"):
        mean = result.across("mean", "m")
    np.testing.assert_allclose(mean, np.nanmean(result["m"], axis=0))
    if stored:
        assert_identical(cf.load(tmp_path), result)


def test_a_source_that_cannot_confine_a_flat_prior_is_flagged():
    y = Y.copy()
    y[4, 1:] = np.nan
    result = fit(X, y, E, priors=None)
    assert list(result.converged) == [True] * 4 + [False]
    assert "prior" in result.problems[4]


def test_five_stars_keep_both_correlations():
    """Each star's errors correlate at +0.8, and the fluxes negatively across the stars."""
    fluxes = np.array([[20, 62], [31, 50], [42, 36], [55, 30], [66, 14]]) * 1.0
    covariance = np.array([[1, 0.8], [0.8, 1]]) * np.outer([6, 5], [6, 5])
    errors = cf.noise.Gaussian(covariance=covariance)
    result = cf.fit_many(lambda x, F, G: np.where(x, G, F), [0, 1], fluxes, errors, seed=1)
    for source in range(5):
        within = np.corrcoef(result["F"][source], result["G"][source])[0, 1]
        assert abs(within - 0.8) < 5 * (1 - 0.8**2) / np.sqrt(400)
    exact = fluxes + np.random.default_rng(0).multivariate_normal([0, 0], covariance, (10**5, 5))
    f, g = np.moveaxis(exact - exact.mean(axis=1, keepdims=True), 2, 0)
    correlation = (f * g).sum(axis=1) / np.linalg.norm(f, axis=1) / np.linalg.norm(g, axis=1)
    assert correlation.mean() < -0.8
    for found, truth in [
        (result.across("correlation", "F", "G"), correlation),
        (result.across("sd", "F"), f.std(axis=1, ddof=1)),
        (result.across("mean", "G"), exact[..., 1].mean(axis=1)),
    ]:
        assert abs(found.mean() - truth.mean()) < 5 * truth.std() / np.sqrt(400)
        assert found.std() == pytest.approx(truth.std(), rel=0.3)


def test_across_takes_draw_k_of_every_source(cat):
    m, b, where = cat["m"], cat["b"], np.array([True, False, True, True, False])
    np.testing.assert_allclose(cat.across("sd", "m"), m.std(axis=0, ddof=1))
    np.testing.assert_allclose(cat.across("median", "b", where=where), np.median(b[where], axis=0))
    np.testing.assert_allclose(cat.across(np.max, "m"), m.max(axis=0))
    np.testing.assert_allclose(cat.across(lambda b, m: np.mean(b / m)), (b / m).mean(axis=0))
    np.testing.assert_allclose(
        cat.across("correlation", "m", "b"), cat.across(lambda m, b: np.corrcoef(m, b)[0, 1])
    )
    for call in ("sd",), ("mode", "m"), ("mean", "M"):
        with pytest.raises(InputError):
            cat.across(*call)


def test_the_draws_of_different_sources_are_independent():
    result = fit(X, np.tile(Y[0], (100, 1)), E[0])
    mean, sd = result.across("mean", "m"), result["m"].std()
    assert mean.std() == pytest.approx(sd / 10, rel=5 / np.sqrt(2 * 400))


def test_derive_takes_parameters_constants_and_fixed_numbers():
    def model(x, m, b, z, k, own):
        return m * x + b

    z = np.arange(N) / 4
    given = PRIORS | {"k": 2, "own": cf.PerSource(list(3 * z))}
    result = fit(model=model, priors=given, constants={"z": z}).derive(
        rest=lambda m, z, k, own: k * m * (1 + z) + own, capped=lambda rest: min(rest, 5.0)
    )
    expected = 2 * result["m"] * (1 + z[:, None]) + 3 * z[:, None]
    np.testing.assert_allclose(result["rest"], expected)
    np.testing.assert_allclose(result.summary().capped_mean, expected.clip(max=5).mean(axis=1))
    np.testing.assert_allclose(result.source(3)["rest"], expected[3])
    with pytest.raises(InputError, match="already"):
        result.derive(z=lambda m: m)


def test_a_source_is_a_whole_posterior(cat):
    post, row = cat.source(-3), cat.summary().iloc[2]
    np.testing.assert_array_equal(post["m"], cat["m"][2])
    assert post.converged and post.log_evidence == row.log_evidence
    assert post.summary().sd["b"] == pytest.approx(row.b_sd)
    kept = ~np.isnan(Y[2])
    best = np.polyfit(X[kept], Y[2, kept], 1, w=1 / E[2, kept])
    np.testing.assert_allclose([post.best["m"], post.best["b"]], best, rtol=1e-5)
    np.testing.assert_allclose(post.predict(np.zeros(1))[:, 0], post["b"])
    assert post.update([4.0], [9.0], 0.1, seed=1).points == 5
    with pytest.raises(InputError, match="position"):
        cat.source(N)


@pytest.mark.parametrize("ending", ["csv", "ecsv", "fits", "parquet"])
def test_write(ending, tmp_path):
    y = np.where(np.arange(N)[:, None] == 3, np.nan, Y) * u.Jy
    result = fit(X, y, E, priors={"m": (-10, 10) * u.Jy, "b": (-10, 20) * u.Jy}, ids=IDS)
    path, expected = result.write(tmp_path / f"cat.{ending}"), result.summary()
    table = Table.read(path)
    assert [name.lstrip("'") for name in table["source"].astype(str)] == IDS
    for name in "m_mean", "b_high", "log_evidence", "p_value", "points":
        np.testing.assert_allclose(np.ma.filled(table[name] * 1.0, np.nan), expected[name], 1e-12)
    assert "no data" in table["problem"].astype(str)[3]
    assert ending == "csv" or table["m_sd"].unit == u.Jy


@pytest.mark.parametrize("most_in_memory", [2**29, 0])
def test_a_pickle_outlives_the_catalogue(most_in_memory, monkeypatch, cat):
    monkeypatch.setattr(shelves, "_MOST_IN_MEMORY", most_in_memory)
    pickled = pickle.dumps(fit().derive(sum=lambda m, b: m + b))
    gc.collect()
    restored = pickle.loads(pickled)
    assert_identical(restored, cat.derive(sum=lambda m, b: m + b))
    np.testing.assert_allclose(restored.source(0)["sum"], cat["m"][0] + cat["b"][0])


def test_many_draws_wait_on_disk_and_leave_with_the_catalogue(monkeypatch, tmp_path):
    monkeypatch.setattr(shelves, "_MOST_IN_MEMORY", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    y, errors = lines(600)
    tracemalloc.start()
    result = fit(X, y, errors, workers=1)
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2 * result["m"].nbytes / 4
    del result
    gc.collect()
    assert not list(tmp_path.iterdir())
