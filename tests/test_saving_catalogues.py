"""Catalogues come back from a file, or from their store."""

import arviz
import astropy.units as u
import h5py
import numpy as np
import pandas as pd
import pytest
from in_arviz import in_arviz
from scipy import stats

import credfit as cf

COUNT, X = 9, np.linspace(-1, 1, 6)
SLOPES = np.linspace(1, 3, COUNT)
Y = SLOPES[:, None] * X + 0.3 * np.random.default_rng(2).standard_normal((COUNT, 6))
Y[2], Y[4, 1] = np.nan, np.nan
RANGES = {"m": (-10, 10), "b": (-5, 5)}
IDS = [f"NGC {number}/ü" for number in range(COUNT)]
QUICK = {"seed": 1, "workers": 1, "progress": False}


def line(x, m, b, z=0.0):
    return m * (1 + z) * x + b


def curved(x, m, b, z=0.0):
    return line(x, m, b, z) + 0.01 * x**2


@pytest.fixture(scope="module")
def catalogue():
    ranges = {"m": (-10, 10) * u.Jy / u.s, "b": (-5, 5) * u.Jy}
    constants = {"z": np.linspace(0, 1, COUNT)}
    fitted = cf.fit_many(
        line, X * u.s, Y * u.Jy, 0.3, priors=ranges, constants=constants, ids=IDS, **QUICK
    )
    return fitted.derive(source=lambda m, z: m * (1 + z))


@pytest.fixture
def saved(catalogue, tmp_path):
    return catalogue.save(tmp_path / "catalogue.nc")


def assert_same(loaded, catalogue):
    assert type(loaded) is type(catalogue) and repr(loaded) == repr(catalogue)
    assert (loaded.units, loaded.seed) == (catalogue.units, catalogue.seed)
    pd.testing.assert_frame_equal(loaded.summary(), catalogue.summary(), check_exact=True)
    for name in catalogue.names:
        np.testing.assert_array_equal(loaded[name], catalogue[name])


def test_a_catalogue_without_its_model(catalogue, saved):
    loaded = cf.load(saved)
    assert_same(loaded, catalogue)
    np.testing.assert_array_equal(loaded.across("sd", "source"), catalogue.across("sd", "source"))
    assert_same(loaded.derive(c=lambda b, z: b * z), catalogue.derive(c=lambda b, z: b * z))
    one, live = loaded.source(IDS[4]), catalogue.source(4)
    pd.testing.assert_frame_equal(one.summary(), live.summary())
    assert (one.points, one.log_evidence) == (5, live.log_evidence)
    assert one.fit_check.calibrated_p_value == catalogue.p_value[4]
    assert "best fit is not known" in repr(one)
    with pytest.raises(cf.InputError, match="needs the model"):
        one.predict()
    assert_same(cf.load(loaded.save(saved), line), catalogue)


def test_a_catalogue_with_its_model(catalogue, saved):
    one, live = cf.load(saved, line).source(4), catalogue.source(4)
    assert repr(one) == repr(live)
    np.testing.assert_array_equal(one.predict(), live.predict())
    for other in (curved, lambda x, m, b, z=0: line(x, m, b)):
        with pytest.raises(cf.InputError, match="does not match"):
            cf.load(saved, other)


def test_one_source_can_be_saved(catalogue, tmp_path):
    post = catalogue.source(5)
    loaded = cf.load(post.save(tmp_path / "one.nc"), line)
    assert repr(loaded) == repr(post)
    np.testing.assert_array_equal(loaded.predict(), post.predict())


def test_arviz_agrees_on_each_source(catalogue, saved):
    data = in_arviz(saved)
    ours = catalogue.summary().query("converged")
    theirs = arviz.summary(
        data.posterior["m"].to_dataset().sel(source=list(ours.index)), round_to="none"
    )
    for their, our in {"mean": "m_mean", "sd": "m_sd", "ess_bulk": "m_ess"}.items():
        np.testing.assert_allclose(theirs[their], ours[our], rtol=1e-6)
    assert catalogue.to_datatree()["posterior"]["m"].equals(data.posterior["m"])


@pytest.mark.parametrize(
    ("x", "prior"),
    [
        (cf.PerSource(X * SLOPES[:, None] / 2), cf.PerSource(cf.priors.Normal, SLOPES, 1)),
        (X, cf.PerSource(np.column_stack([SLOPES - 3, SLOPES + 3]))),
        (X, cf.PerSource([stats.laplace(slope) for slope in SLOPES])),
    ],
)
def test_what_each_source_has_of_its_own(x, prior, tmp_path):
    limits = np.arange(Y.size).reshape(Y.shape) == 3
    data = cf.Dataset(x, Y, 0.3, upper_limits=limits, calibration=(0.02, list("aaabbb")))
    catalogue = cf.fit_many(line, data, priors={"m": prior, "b": 0}, **QUICK)
    loaded = cf.load(catalogue.save(tmp_path / "own.nc"), line)
    assert_same(loaded, catalogue)
    assert loaded.source(7).best == catalogue.source(7).best


def test_a_large_catalogues_draws_stay_in_the_file(catalogue, saved, monkeypatch):
    monkeypatch.setattr("credfit.results.saved.catalogue._MOST_READ_AT_ONCE", 0)
    lazy = cf.load(saved)
    assert_same(lazy, catalogue)
    lazy.derive(twice=lambda m: 2 * m).save(saved)
    np.testing.assert_array_equal(cf.load(saved)["twice"], 2 * catalogue["m"])
    with pytest.raises(cf.InputError, match="has changed since it was loaded"):
        lazy["m"]


def test_damaged_draws_are_noticed(saved):
    with h5py.File(saved) as file:
        place = file["posterior/m"].id.get_chunk_info(0).byte_offset
    with saved.open("r+b") as file:
        file.seek(place)
        file.write(b"wrong")
    with pytest.raises(cf.InputError, match="catalogue.nc is damaged"):
        cf.load(saved, line)


def test_a_store_opens_without_reading_its_draws(tmp_path):
    store = tmp_path / "store"
    catalogue = cf.fit_many(line, X, Y, 0.3, priors=RANGES, store=store, **QUICK)
    assert_same(cf.load(store), catalogue)
    assert repr(cf.load(store, line).source(0)) == repr(catalogue.source(0))
    with pytest.raises(cf.InputError, match="does not match"):
        cf.load(store, curved)
    assert_same(cf.load(cf.load(store).save(tmp_path / "one.nc"), line), catalogue)
    lazy = cf.load(store)
    for block in store.glob("*.npz"):
        block.unlink()
    with pytest.raises(cf.InputError, match="no longer in the store"):
        lazy["m"]
    assert not cf.load(store).converged.any()
    with pytest.raises(cf.InputError, match="not the store of a catalogue"):
        cf.load(tmp_path)


def test_a_population(tmp_path):
    properties = {"size": (SLOPES + np.arange(COUNT) % 3, 0.3)}
    ranges = RANGES | {"sd_m": stats.halfnorm(scale=2)}
    pop = cf.fit_population(
        line,
        X,
        Y,
        0.3,
        priors=ranges,
        population=["m"],
        shared=["b"],
        properties=properties,
        **QUICK,
    ).derive(excess=lambda m, mean_m: m - mean_m)
    path = pop.save(tmp_path / "population.nc")
    bare = cf.load(path)
    for loaded in (bare, cf.load(bare.save(path), line)):
        assert_same(loaded, pop)
        assert_same(loaded.independent, pop.independent)
        np.testing.assert_array_equal(loaded.hyper.chains, pop.hyper.chains)
        np.testing.assert_array_equal(loaded.unbounded["sd_m"], pop.unbounded["sd_m"])
        np.testing.assert_array_equal(loaded.source(0).draws, pop.source(0).draws)
        np.testing.assert_allclose(
            loaded.across(lambda m, b: np.mean(m * b)), pop.across(lambda m, b: np.mean(m * b))
        )
    np.testing.assert_array_equal(loaded.source(0).predict(), pop.source(0).predict())
    with pytest.raises(cf.InputError, match="does not match"):
        cf.load(path, curved)
    assert bare._origin.priors["sd_m"] == "scipy.stats.halfnorm(scale=2)"
    np.testing.assert_array_equal(bare._properties["size"][0], properties["size"][0])
    one = cf.load(pop.source(0).save(tmp_path / "one.nc"), line)
    assert repr(one) == repr(pop.source(0))
    with pytest.raises(cf.InputError, match="fit the population again"):
        one.update(X, Y[0], 0.3)
    assert repr(cf.load(pop.hyper.save(tmp_path / "hyper.nc"))) == repr(pop.hyper)
    data = in_arviz(path)
    theirs = arviz.summary(data, group="hyper", round_to="none")
    np.testing.assert_allclose(theirs["mean"], pop.hyper.summary()["mean"])
    joint = (data.posterior["m"] - data.posterior["mean_m"]).transpose(..., "source")
    np.testing.assert_allclose(joint, data.posterior["excess"])
