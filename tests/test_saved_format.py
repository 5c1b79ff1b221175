"""The saved file itself: what it can hold, who can read it, and what is refused."""

import datetime
import json
import subprocess
import sys

import arviz
import astropy.units as u
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.table import MaskedColumn, QTable, Table
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from in_arviz import in_arviz
from scipy import stats

import credfit as cf
from credfit import priors
from credfit.files.saved.archive import Archive, read
from credfit.files.saved.priors import describe_prior, rebuild_prior
from credfit.files.saved.values import decode, encode, fingerprint
from credfit.priors.adapters import as_prior

X = np.linspace(1, 10, 20)
Y = 2 * X + 3 + 0.5 * np.random.default_rng(1).standard_normal(20)


def line(x, m, b):
    return m * x + b


@pytest.fixture(scope="module")
def fitted():
    return cf.fit(line, X * u.s, Y * u.Jy, 0.5, ess=400, seed=1)


@pytest.fixture
def saved(fitted, tmp_path):
    return fitted.save(tmp_path / "line.nc")


def through_json(value):
    stored = {}

    def store(array):
        stored[name := str(len(stored))] = array.ravel().copy()
        return name

    return decode(json.loads(json.dumps(encode(value, store), allow_nan=False)), stored.get)


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("$")
VALUES = st.recursive(
    LEAVES,
    lambda part: st.lists(part) | st.tuples(part, part) | st.dictionaries(LEAVES, part),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_plain_values_come_back(value):
    assert repr(through_json(value)) == repr(value)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    arrays.arrays(arrays.nested_dtypes(max_leaves=3), arrays.array_shapes(min_dims=0, min_side=0))
)
def test_arrays_come_back(array):
    back = through_json(array)
    assert back.dtype == array.dtype.newbyteorder("<")
    assert repr(back.astype(array.dtype)) == repr(array)


def test_tables_and_dates_come_back(tmp_path):
    days = pd.date_range("2020-03-01", periods=30, tz="Europe/Paris")
    columns = {
        "when": days,
        "span": days - days[0],
        "month": days.tz_localize(None).to_period("M"),
        "band": pd.Categorical(["g", "r", None] * 10, ordered=True),
        "count": pd.array([1, None, 2**60 + 1] * 10, "Int64"),
        "name": ["a", None, "ü"] * 10,
        7: np.arange(30.0),
    }
    frame = pd.DataFrame(columns).set_index(["name", 7], drop=False)
    table = Table(
        {"t": np.arange(30.0) * u.d, "f": MaskedColumn([1, 2, 3] * 10, mask=[0, 1, 0] * 10)}
    )
    values = [frame, table, QTable(table), datetime.date(2020, 1, 2), np.complex128(2j), np.int8(3)]
    Archive().write(tmp_path / "x.nc", "values", values)
    back = read(tmp_path / "x.nc")[1]
    pd.testing.assert_frame_equal(back[0], frame)
    assert repr(back[1:]) == repr(values[1:])


def test_a_table_that_holds_an_unknown_object_is_marked_as_unsaved():
    assert repr(through_json(pd.DataFrame({"f": [1, print]}))) == "<print, not saved>"


@pytest.mark.parametrize(
    "unit",
    [u.one, u.percent, u.mJy / u.Hz**0.5, u.ABmag, u.dex(u.cm / u.s**2), u.Unit(np.pi * u.Msun)]
    + [u.imperial.mi / u.h, u.mag, u.deg_C, u.Unit("counts/beam?", parse_strict="silent")],
    ids=str,
)
def test_units_come_back(unit):
    assert through_json(unit) == unit and str(through_json(unit)) == str(unit)


@pytest.mark.parametrize(
    "prior",
    [
        (0, np.inf),
        [1, 2] * u.km,
        priors.LogNormal(3 * u.K, 0.2),
        priors.Tabulated(np.arange(30) * u.m, np.arange(30) % 7),
        priors.Truncated(stats.cauchy(1, 2), 0 * u.s, 5 * u.s),
        priors.Truncated(priors.Normal(1, 2), low=0),
        stats.gamma(2.5, scale=1 / 3),
        stats.truncnorm(-1, np.inf, 0.1, 2),
        stats.rv_histogram(([1, 3, 2], [0, 1, 3, 4]), density=False),
        stats.Normal(mu=0.1, sigma=1 / 3),
        stats.truncate(-2 * getattr(stats, "Logistic", stats.Normal)() + 1, lb=0),  # not in 1.15
        stats.exp(stats.Normal()),
        abs(stats.Normal(mu=1.0)),
        stats.Mixture([stats.Normal(), stats.Uniform(a=0.0, b=3.0)], weights=[1 / 3, 2 / 3]),
        stats.make_distribution(stats.gamma)(a=2.0),
        stats.make_distribution(stats.lognorm)(s=0.5),
    ],
)
def test_priors_come_back(prior):
    one = as_prior("p", prior)
    other = as_prior("p", rebuild_prior(through_json(describe_prior(prior))))
    places = one.draw(np.random.default_rng(0), 20) if one.width < np.inf else np.ones(1)
    assert (other.support, other.unit) == (one.support, one.unit)
    np.testing.assert_allclose(other.log_density(places), one.log_density(places), 1e-12, 1e-12)


def test_a_users_distribution_is_not_taken_for_scipys_of_that_name():
    class Ramp(stats.rv_continuous):
        def _pdf(self, x):
            return 2 * x

        def _ppf(self, share):
            return np.sqrt(share)

    assert describe_prior(Ramp(a=0, b=1, name="expon")())["kind"] == "unsaved"


def test_a_fingerprint_sees_every_number_but_not_the_layout_in_memory():
    table = np.arange(100.0).reshape(10, 10)
    assert fingerprint({"y": table}) == fingerprint({"y": np.asfortranarray(table)})
    others = table.T, table.ravel(), table + (table == 55), table * u.m
    assert len({fingerprint(each) for each in (table, *others)}) == 5


def assert_arviz_agrees(data, post):
    theirs, ours = arviz.summary(data, round_to="none"), post.summary()
    assert len(theirs) == len(ours)
    for their, our in {"mean": "mean", "sd": "sd", "ess_bulk": "ess", "r_hat": "rhat"}.items():
        np.testing.assert_allclose(theirs[their], ours[our], rtol=1e-6)


def test_arviz_opens_a_saved_fit_and_agrees(fitted, saved):
    data = in_arviz(saved)
    assert_arviz_agrees(data, fitted)
    np.testing.assert_array_equal(data.observed_data["y"], Y)
    np.testing.assert_array_equal(data.constant_data["x"], X)
    assert data.observed_data["y"].attrs["units"] == "Jy"
    data.to_netcdf(copy := saved.with_name("copy.nc"))
    assert repr(cf.load(copy)) == repr(fitted)


def test_the_datatree_is_the_files(fitted, saved):
    tree = fitted.to_datatree()
    assert set(tree.children) == {"posterior", "observed_data", "constant_data"}
    for group in tree.children:
        opened = xr.load_dataset(saved, group=group, engine="h5netcdf")
        xr.testing.assert_equal(tree[group].to_dataset(), opened)
    tree["posterior"]["m"][0, 0] = 99.0
    assert fitted["m"][0] != 99


AWKWARD = ["chain", "draw", "chain_", "a/b", "a_b", "β/γ", "é", "e\u0301", " x ", "", ".", "n\0l"]
AWKWARD += ["v_dim_0", "summary", "metric", "sample", "hdi", "quantile", "L" * 300]


def test_awkward_names_are_kept_and_arviz_still_agrees(tmp_path):
    def log_likelihood(v, **others):
        return -0.5 * (np.sum(v**2, axis=-1) + sum(each**2 for each in others.values()))

    ranges = {"v": priors.Vector((-9, 9), 2), **dict.fromkeys(AWKWARD, (-9, 9))}
    post = cf.sample(log_likelihood, ranges, ess=400, seed=1)
    path = post.save(tmp_path / "ü ß.nc")
    assert cf.load(path, log_likelihood).names == post.names
    np.testing.assert_array_equal(cf.load(path).draws, post.draws)
    data = in_arviz(path)
    assert_arviz_agrees(data, post)
    assert data.posterior["β_γ"].attrs["long_name"] == "β/γ"


@pytest.mark.parametrize("share", [0.0001, 0.001, 0.1, 0.5, 0.9999])
def test_a_truncated_file_is_refused(saved, share):
    whole = saved.read_bytes()
    saved.write_bytes(whole[: max(1, int(share * len(whole)))])
    with pytest.raises(cf.InputError, match="line.nc is (truncated|damaged or incomplete)"):
        cf.load(saved)


def test_a_changed_byte_in_the_draws_is_noticed(saved):
    with h5py.File(saved) as file:
        place = file["posterior/m"].id.get_chunk_info(0).byte_offset + 100
    content = bytearray(saved.read_bytes())
    content[place] ^= 1
    saved.write_bytes(content)
    with pytest.raises(cf.InputError, match="damaged"):
        cf.load(saved)


def test_a_newer_format_is_refused(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["credfit_format_version"] += 1
    with pytest.raises(cf.InputError, match="version 2, which is newer.*upgrade credfit"):
        cf.load(saved)


def test_foreign_files_are_refused(fitted, tmp_path):
    fitted.to_datatree().to_netcdf(tmp_path / "arviz.nc", engine="h5netcdf")
    (tmp_path / "table.csv").write_text("x,y\n1,2\n")
    (tmp_path / "empty.nc").touch()
    causes = {
        "arviz.nc": "not a result that credfit saved.*ArviZ",
        "table.csv": "not a result that credfit saved",
        "empty.nc": "is empty",
        "absent.nc": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(cf.InputError, match=f"{name}.*{cause}"):
            cf.load(tmp_path / name)


@pytest.mark.parametrize("call", ["describe", "test", "_stats_py", "make_distribution"])
def test_a_file_can_name_nothing_in_scipy_but_a_distribution(saved, call):
    kind, content = read(saved)
    distribution = {"call": call, "frozen": True, "args": [], "keywords": {}}
    content["problem"]["priors"]["m"] = {"kind": "scipy", "distribution": distribution}
    Archive().write(saved, kind, content)
    with pytest.raises(cf.InputError, match="damaged.*not a continuous distribution"):
        cf.load(saved)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
def test_a_full_disk_leaves_the_old_file(fitted, saved):
    before = saved.read_bytes()
    script = (
        "import resource, sys, credfit as cf\n"
        "post = cf.load(sys.argv[1])\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))\n"
        "try:\n    post.save(sys.argv[1])\n"
        "except cf.InputError as error:\n    print(error)\n"
    )
    run = subprocess.run([sys.executable, "-c", script, saved], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert "cannot write" in run.stdout and "too large" in run.stdout
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
