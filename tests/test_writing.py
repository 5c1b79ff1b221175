"""Tables are written whole or not at all, come back as they were, and hold no formulas."""

import csv
import os
import re
import resource
import signal

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

from credfit.errors import InputError
from credfit.files.atomic import atomic_write
from credfit.files.writing import write_table

FRAME = pd.DataFrame(
    {"T": [-1 / 3, np.nan, 2e-30], "good": [True, False, True], "problem": ["", 'a "b", c', "-5"]},
    index=pd.Index(["007", "M 31", "x"], name="source"),
)
FORMATS = {"csv": "ascii.csv", "ECSV": "ascii.ecsv", "Fits": "fits", "parquet": "parquet"}


@pytest.mark.parametrize("suffix", FORMATS)
def test_round_trip(tmp_path, suffix):
    write_table(FRAME, path := tmp_path / f"table.{suffix}", {"T": u.K, "good": None})
    table = Table.read(path, format=FORMATS[suffix])
    assert table.colnames == ["source", "T", "good", "problem"]
    np.testing.assert_array_equal(np.ma.filled(table["T"], np.nan), FRAME["T"])
    assert list(table["source"]) == list(FRAME.index)
    assert list(table["problem"][1:]) == list(FRAME["problem"][1:])
    assert [str(cell) for cell in table["good"]] == ["True", "False", "True"]
    assert table["T"].unit == (None if suffix == "csv" else u.K)
    assert os.listdir(tmp_path) == [path.name]


TEXTS = st.text("=+-@ \t\r\n,;\"'1aβ", max_size=6)


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(name=TEXTS, cells=st.lists(TEXTS, max_size=4), suffix=st.sampled_from(["csv", "ecsv"]))
def test_no_cell_becomes_a_formula(tmp_path_factory, name, cells, suffix):
    path = tmp_path_factory.getbasetemp() / f"guarded.{suffix}"
    write_table(pd.DataFrame({"n": -1.5, name + "x": pd.Series(cells, dtype=object)}), path, {})
    for separator in ",;\t":
        with path.open(encoding="utf-8", newline="") as stream:
            found = [cell for row in csv.reader(stream, delimiter=separator) for cell in row]
        # With another separator, a row's first cell is its number and all that follows.
        risky = [cell for cell in found if re.match("[-=+@]", cell) and cell[:4] != "-1.5"]
        assert all(re.fullmatch(r"[-+]\d+", cell) for cell in risky)
        assert found.count("-1.5") == (len(cells) if separator == "," else 0)


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent/t.csv", "there is no folder"), ("t.xlsx", r"end the name in \.csv")],
)
def test_refusals(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_table(FRAME, tmp_path / name, {})
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_write_that_runs_out_of_room_keeps_the_old_file(tmp_path, suffix):
    write_table(FRAME, path := tmp_path / f"table.{suffix}", {})
    old, large = path.read_bytes(), pd.DataFrame({"a": np.random.default_rng(0).random(300_000)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write .*table"):
            write_table(large, path, {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (old, [path.name])


def test_a_link_and_the_permissions_survive(tmp_path):
    (real := tmp_path / "real").touch(0o640)
    (link := tmp_path / "link").symlink_to(real)
    with atomic_write(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o640,
    )
