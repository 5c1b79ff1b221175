"""The catalogue command gives what cf.fit_many gives for the arrays in its file."""

import json

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

import credfit as cf
from credfit.cli.main import main

TEXT = """\
name,z,guess,a (Jy),a_err (mJy),a_flag,b (mJy),e_b,b_flag,c,c_lo,c_hi,c_flag
007,0.1,1,1.0,100,,2100,200,c,3.2,0.3,0.3,
=B1,0.2,2,2.0,100,Cn,3900,200,,<6,,,
empty,0.1,2,,,,-99,-99,,,,,
no z,,3,3.0,100,,6100,200,,9.1,0.3,0.3,
last,0.3,3,3.0,-1,,5900,200,,8.8,0.3,0.3,
"""
NAN = np.nan
Y = [[1, 2.1, 3.2], [NAN, 3.9, 6], [NAN] * 3, [3, 6.1, 9.1], [NAN, 5.9, 8.8]]
UPPER = np.array(Y) == 6
WORDS = (
    "--band a=1 b=2 c,c_lo=3 --drop {}_flag~C,N --missing -99 --skip-bad-errors --limit-sigma 3 "
    "--constant z=z --seed 1 --workers 1"
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sources.csv").write_text(TEXT)

    def run(words, model="F*x + z"):
        status = main(["catalogue", "sources.csv", model, *words.split()])
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        ("0,10", (0, 10)),
        ("normal(guess,0.5)", cf.PerSource(cf.priors.Normal, [1, 2, 2, 3, 3], 0.5)),
    ],
)
def test_same_result_as_the_library(run, text, prior):
    status, out, err = run(f"{WORDS} --prior F={text} --derive G=F*z --json --output rows.ecsv")
    assert status == 0, err
    data = cf.Dataset([1, 2, 3], Y, np.where(UPPER, 2, [0.1, 0.2, 0.3]), upper_limits=UPPER)
    z = np.array([0.1, 0.2, 0.1, NAN, 0.3])
    cat = cf.fit_many(
        lambda x, F, z: F * x + z, data, priors={"F": prior}, constants={"z": z}, seed=1, workers=1
    )
    result = json.loads(out, parse_constant=pytest.fail)
    rows = pd.DataFrame(result["sources"])
    assert rows["source"].tolist() == ["007", "=B1", "empty", "no z", "last"]
    assert rows["converged"].tolist() == [True, True, False, False, True]
    np.testing.assert_allclose(rows["F_mean"], cat.summary()["F_mean"])
    np.testing.assert_allclose(rows["G_mean"], rows["F_mean"] * z)
    assert "2 in a" in result["notes"][0]
    written = Table.read("rows.ecsv")
    assert written["source"][1] == "'=B1"
    np.testing.assert_array_equal(written["F_mean"].filled(NAN), rows["F_mean"])


def test_without_a_file_the_rows_are_printed_and_a_store_is_shown(run, capsys):
    assert "no z" in run(f"{WORDS} --prior F=0,10")[1]
    _, printed, _ = run(f"{WORDS} --prior F=0,10 --store kept --save all.nc --json")
    for saved in ("kept", "all.nc"):
        assert main(["show", saved, "--json", "--output", "again.csv"]) == 0
        assert json.loads(capsys.readouterr().out)["sources"] == json.loads(printed)["sources"]
        assert len(pd.read_csv("again.csv")) == 5


def test_dust_through_filters_in_the_units_of_the_file(run, tmp_path):
    names = ["herschel_pacs_100", "herschel_spire_250", 850.0]
    model = cf.sed.through_filters(cf.sed.modified_blackbody, names)
    mjy = 1000 * model(model.wavelengths, 7.0, 20.0, 2.0, distance=15.0)
    cells = ",".join(f"{flux:.8g} ± 0.1%" for flux in mjy)
    (tmp_path / "sources.csv").write_text(f"d (kpc),p,s,m\n15000,{cells}\n")
    bands = f"--band p={names[0]} s={names[1]} m=850 --units mJy --constant distance=d"
    priors = "--prior log_mass=4,9 --prior T=5,50 --prior beta=2 --seed 1 --json"
    (row,) = json.loads(run(f"{bands} {priors}", "modified_blackbody")[1])["sources"]
    for name, truth in {"log_mass": 7, "T": 20}.items():
        assert abs(row[f"{name}_mean"] - truth) < row[f"{name}_sd"] < 0.01


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--band a", "write FLUX=X"),
        ("--band d=1", "no column 'd'; the columns are name, z"),
        ("--band a=1", "line 6, column 'a_err': -1 cannot be an error"),
        ("--band b=1", "--missing -99"),
        ("--band guess=1", "'guess' has no column of errors"),
        ("--band a=herschel_100", "herschel_pacs_100"),
        (f"{WORDS} --band a=4", "two bands"),
        (f"{WORDS} --drop {{}}_flags~C", "no column 'a_flags'"),
        (f"{WORDS} --prior F=normal(z,1)", "line 5, column 'z'"),
        (f"{WORDS} --derive G=f*2", "Did you mean 'F'"),
        (f"{WORDS} --calibration d=0.1", "begins with 'd'"),
        (f"{WORDS} --output rows.txt", ".ecsv"),
        (f"{WORDS} --output sources.csv", "would replace"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_input_exits_2_before_the_work(run, monkeypatch, words, message):
    monkeypatch.setattr(cf, "fit_many", pytest.fail)
    status, out, err = run(words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_derived_quantity_that_fails_does_not_cost_the_fit(run, tmp_path):
    (tmp_path / "own.py").write_text("def slip(F):\n    return F.size.size\n")
    with pytest.raises(AttributeError):
        run(f"{WORDS} --prior F=0,10 --derive G=own.py:slip --output rows.csv")
    assert pd.read_csv("rows.csv")["converged"].sum() == 3


def test_a_run_cut_short_exits_3(run):
    status, _, err = run(f"{WORDS} --prior F=0,10 --max-seconds 1e-9")
    assert status == 3 and "unfinished" in err


@pytest.mark.parametrize(
    ("name", "words", "sources", "fluxes"),
    [
        (
            "dustpedia/DustPedia_Combined_Photometry_2.2.csv",
            "--band PACS_160=160 SPIRE_500=500 --skip-bad-errors",
            875,
            753 - 4 + 844 - 6,
        ),
        (
            "drew_casey_iras/iras_sample_data.csv",
            "--band IRAS_S12,IRAS_E12=12 HAT_S100,HAT_E100=100 --missing -1000",
            511,
            2 * 511 - 36,
        ),
    ],
)
def test_published_catalogues(shared_data, capsys, name, words, sources, fluxes):
    more = "--prior F=-1e5,1e5 --seed 1 --workers 1 --json"
    assert main(["catalogue", str(shared_data / name), "F", *f"{words} {more}".split()]) == 0
    rows = pd.DataFrame(json.loads(capsys.readouterr().out)["sources"])
    assert (len(rows), rows["points"].sum()) == (sources, fluxes)


@pytest.fixture
def population(tmp_path):
    rng = np.random.default_rng(0)
    slope = rng.normal(3, 0.5, 30)
    y = rng.normal(slope[:, None] * [1, 2], 0.5)
    frame = pd.DataFrame({"a": y[:, 0], "b": y[:, 1], "Z": slope.round(2), "dZ": 0.3})
    frame.to_csv(path := tmp_path / "sources.csv", index=False)
    words = "--band a=1 b=2 --errors 0.5 --population m --prior m=0,9 --seed 1 --workers 1 --json"
    return ["population", str(path), *words.split()], frame


def test_population_gives_the_same_result_as_the_library(population, tmp_path, capsys):
    words, frame = population
    saved = str(tmp_path / "population.nc")
    assert main([*words, "m*x", "--derive", "twice=2*m", "--save", saved]) == 0
    result = json.loads(capsys.readouterr().out)
    assert main(["show", saved, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == result
    options = {"priors": {"m": (0, 9)}, "population": ["m"], "seed": 1, "workers": 1}
    pop = cf.fit_population(lambda x, m: m * x, [1, 2], frame[["a", "b"]], 0.5, **options)
    means = {name: found["mean"] for name, found in result["parameters"].items()}
    assert means == pytest.approx(pop.hyper.summary()["mean"].to_dict())
    rows = pd.DataFrame(result["sources"])
    np.testing.assert_allclose(rows["twice_mean"], 2 * pop.summary()["m_mean"])


def test_population_passes_on_its_other_options(population, monkeypatch, capsys):
    words, frame = population
    given = {}

    def give_up(*_, **options):
        given.update(options)
        raise cf.NotConverged("the chains disagree")

    monkeypatch.setattr(cf, "fit_population", give_up)
    more = "--shared c,lambda --property metals=Z,dZ --freedom 8 --prior sd_m=0,2"
    assert main([*words, "m*x^lambda + c", *more.split()]) == 3
    assert "the chains disagree" in capsys.readouterr().err
    assert (given["shared"], given["freedom"]) == (["c", "lambda"], 8)
    assert given["priors"] == {"m": (0, 9), "sd_m": (0, 2)}
    np.testing.assert_array_equal(given["properties"]["metals"], frame[["Z", "dZ"]].T)
