"""The command from end to end: answers, JSON, exit statuses and messages."""

import json
import subprocess
import sys

import numpy as np
import pytest

import credfit as cf
from credfit.cli.main import main
from examples import decay

X = np.linspace(0, 10, 30)
SD = 0.5
Y = np.random.default_rng(1).normal(1 - 2 * X, SD)
COLUMNS = ["--x", "t", "--y", "v", "--errors", "dv", "--seed", "1"]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "line.csv"
    np.savetxt(path, np.c_[X, Y, np.full(X.size, SD)], delimiter=",", header="t,v,dv", comments="")
    return path


@pytest.fixture
def run(capsys):
    def run(*words):
        status = main(["fit", *map(str, words)])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def fit(run):
    def fit(*words, status=0):
        returned, out, err = run(*words, "--json")
        assert returned == status, err
        return json.loads(out, parse_constant=pytest.fail)

    return fit


def assert_gaussian(found, mean, sd):
    assert abs(found["mean"] - mean) < 5 * found["mcse"]
    assert abs(found["sd"] / sd - 1) < 5 / np.sqrt(found["ess"])


def test_line_and_its_evidence_match_the_closed_form(fit, table):
    priors = ["--prior", "m=Normal(0, 5)", "--prior", "b=NORMAL(0,5)"]
    result = fit(table, "y = m*x + b", *COLUMNS, *priors)
    design = np.c_[X, np.ones(X.size)]
    covariance = np.linalg.inv(design.T @ design / SD**2 + np.eye(2) / 25)
    means = covariance @ design.T @ Y / SD**2
    assert list(result["parameters"]) == ["m", "b"]
    for i, found in enumerate(result["parameters"].values()):
        assert list(found) == ["mean", "sd", "median", "low", "high", "mcse", "ess", "rhat"]
        assert_gaussian(found, means[i], np.sqrt(covariance[i, i]))
    marginal = 25 * design @ design.T + SD**2 * np.eye(X.size)
    exact = -0.5 * (Y @ np.linalg.solve(marginal, Y) + np.linalg.slogdet(2 * np.pi * marginal)[1])
    assert abs(result["log_evidence"] - exact) < 5 * result["log_evidence_error"]
    assert (result["converged"], result["points"]) == (True, 30)


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        ("-10,10", (-10, 10)),
        ("0,inf", (0, np.inf)),
        ("uniform(0, 3)", (0, 3)),
        ("LogUniform(0.1,30)", cf.priors.LogUniform(0.1, 30)),
        ("lognormal(2,0.1)", cf.priors.LogNormal(2, 0.1)),
    ],
)
def test_same_result_as_the_library(fit, table, text, prior):
    options = ["--prior", f"m={text}", "--prior", "b=1", "--start", "m=2", "--ess", "500"]
    result = fit(table, "-m*x+b", *COLUMNS, *options)
    post = cf.fit(
        lambda x, m, b: -m * x + b,
        X,
        Y,
        np.full(X.size, SD),
        priors={"m": prior, "b": 1},
        start={"m": 2},
        ess=500,
        seed=1,
    )
    assert list(result["parameters"]) == ["m"]
    assert result["parameters"]["m"] == pytest.approx(post.summary().loc["m"].to_dict())
    assert result["log_evidence"] == pytest.approx(post.log_evidence)


def test_a_constant_needs_no_x(fit, table):
    result = fit(table, "level", "--y", "v", "--errors", "2", "--seed", "1")
    assert_gaussian(result["parameters"]["level"], Y.mean(), 2 / np.sqrt(Y.size))
    assert result["log_evidence"] is None


def test_without_errors_the_scatter_is_fitted(fit, table):
    result = fit(table, "m*x + b", "--x", "t", "--y", "v", "--seed", "1")
    assert result["parameters"]["scatter"]["low"] < SD < result["parameters"]["scatter"]["high"]


def test_lambda_keeps_its_name(fit, run, table):
    words = [table, "b - lambda*x", *COLUMNS, "--prior", "lambda=0,5"]
    assert list(fit(*words)["parameters"]) == ["b", "lambda"]
    assert "\nlambda " in run(*words)[1].replace("\n  ", "\n")


def test_rows_left_out_are_counted(fit, run, table):
    table.write_text(table.read_text() + "11,,0.5\n12,-1e30,0.5\n")
    words = [table, "m*x + b", *COLUMNS, "--missing", "-1e30,bad"]
    result = fit(*words)
    assert (result["points"], result["rows_left_out"]) == (30, 2)
    assert "2 masked or NaN points were left out" in run(*words)[1]


@pytest.mark.parametrize("method", ["metropolis", "Gibbs"])
def test_other_methods(fit, table, method):
    result = fit(table, "1 + m*x", *COLUMNS, "--method", method, "--ess", "400")
    assert_gaussian(result["parameters"]["m"], X @ (Y - 1) / (X @ X), SD / np.sqrt(X @ X))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("m*x --y flux", "the columns are t, v, dv"),
        ("m*x --errors -1", "must be positive"),
        ("m*t", "write x for t"),
        ("m*x + b", "formula in quotes"),
        ("m*x --priors m=1,2", "--priors"),
        ("m*x --prior m", "NAME=VALUE"),
        ("m*x --prior m=1,2,3", "NAME=LOW,HIGH"),
        ("m*x --prior m=cauchy(0,1)", "normal(MEAN,SD)"),
        ("m*x --prior m=low,2", "'low' is not a number"),
        ("m*x --prior m=inf", "finite"),
        ("m*x --prior m=1,2 --prior m=3", "twice"),
        ("m*x --prior m=normal(0,-1)", "--prior m=normal(0,-1)"),
        ("m*x --prior m=7,1", "7"),
        ("slope*x --prior slop=0,1", "slope"),
        ("slope*x --prior slope=0,1 --start slope=2", "slope"),
        ("m*x+0*unused", "unused"),
        ("m*x --seed one", "--seed"),
        ("m*x --seed -1", "seed"),
        ("m*x --ess 0", "ess"),
        ("m*x --workers 0", "workers"),
        ("m*x --max-seconds -1", "seconds"),
        ("m*x --method nuts", "nuts"),
    ],
)
def test_bad_input_exits_2_with_one_line(run, table, words, message):
    status, out, err = run(table, *COLUMNS, *words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_formula_with_x_needs_its_column(run, table):
    status, _, err = run(table, "m*x", "--y", "v")
    assert status == 2
    assert "--x" in err


def test_a_run_cut_short_exits_3_with_its_result(fit, table):
    result = fit(table, "m*x + b", *COLUMNS, "--ess", "1000000", "--max-seconds", "1e-6", status=3)
    assert result["converged"] is False
    assert result["problems"]
    assert list(result["parameters"]) == ["m", "b"]


def test_giving_up_exits_3_with_the_unfinished_result(run, table, monkeypatch):
    with pytest.warns(cf.errors.ConvergenceWarning):
        unfinished = cf.fit(lambda x, m: m * x, X, Y, SD, ess=10**6, max_seconds=1e-6, seed=1)

    def give_up(*_, **__):
        raise cf.NotConverged("the chains disagree", unfinished)

    monkeypatch.setattr(cf, "fit", give_up)
    status, out, err = run(table, "m*x", *COLUMNS, "--json")
    assert (status, json.loads(out)["converged"]) == (3, False)
    assert "the chains disagree" in err


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"credfit {cf.__version__}\n"


@pytest.mark.parametrize("output", [[], ["--json"]])
def test_a_small_fit_loads_neither_pandas_nor_scipy(table, output):
    command = [sys.executable, "-X", "importtime", "-m", "credfit", "fit", table, "m*x + b"]
    done = subprocess.run([*command, *COLUMNS, *output], capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"pandas", "scipy"}


def test_the_example_prints_one_result_twice(capfd):
    decay.main()
    rows = [row for row in capfd.readouterr().out.splitlines() if row.split()[:1] == ["lifetime"]]
    assert len(rows) == 2
    assert rows[0] == rows[1]


def test_hogg_line(fit, shared_data):
    """Exercise 2 of Hogg, Bovy and Lang (2010), from the file as they saved it."""
    path = shared_data / "hogg2010" / "data_allerr.dat"
    result = fit(path, "m*x + b", "--x", "x", "--y", "y", "--errors", "sigm_y", "--seed", "1")
    assert_gaussian(result["parameters"]["m"], 1.0767, 0.0774)
    assert_gaussian(result["parameters"]["b"], 213.27, 14.39)
