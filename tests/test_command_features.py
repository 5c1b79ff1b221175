"""Whatever the library takes, the command gives the same result for."""

import json

import numpy as np
import pytest
from scipy import stats

import credfit as cf
from credfit.cli.main import main
from credfit.noise import Asymmetric, Gaussian, LogNormal, Outliers, Poisson, SplitNormal, StudentT
from credfit.priors import Constraint, JointNormal, Normal, Ordered, Periodic, Tabulated, Truncated

X = np.arange(1.0, 13)
Y = np.random.default_rng(2).poisson(3 * X + 10).astype(float)
SD, WIDE, KIT = np.sqrt(Y), np.sqrt(Y) + 1, np.array(["A", "B"] * 6)
FIRST = X == 1
MATRIX = 0.01 * (np.eye(12) + 1)
RANGES = {"m": (0, 9), "b": (0, 30)}
OWN = """
from dataclasses import dataclass
import numpy as np
import credfit as cf

print("loading")
steep = cf.priors.Normal(3, 0.1)

@dataclass
class Unused:
    size: "int"

def line(x, m, b):
    return m * x + b

class Laplace(cf.noise.Noise):
    def log_density(self, y, model, width):
        return -abs(y - model) / width - np.log(2 * width)

    def simulate(self, rng, model, width):
        return rng.laplace(model, width)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [",".join(map(str, row)) for row in zip(X, Y, SD, WIDE, KIT, FIRST, strict=True)]
    (tmp_path / "data.csv").write_text("\n".join(["t,v,sd,wide,kit,faint", *rows]))
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "broken.py").write_text("a = 1\nb = a / 0\n")
    (tmp_path / "density.txt").write_text("m density\n0 1\n3 2\n9 0\n")
    np.savetxt("matrix.txt", MATRIX)
    np.savetxt("column.txt", [12, *MATRIX.ravel()])

    def run(words, model="m*x + b"):
        common = ["fit", "data.csv", model, "--x=t", "--y=v", "--seed=1", "--ess=400"]
        status = main([*common * (not words.startswith("show")), *words.split()])
        return status, *capsys.readouterr()

    return run


def assert_same(outcome, data, priors):
    status, out, err = outcome
    assert status == 0, err
    post = cf.fit(lambda x, m, b: m * x + b, data, priors=priors, seed=1, ess=400)
    found = json.loads(out)["parameters"]
    assert {name: found[name]["mean"] for name in found} == pytest.approx(
        post.summary()["mean"].to_dict()
    )


@pytest.mark.parametrize(
    ("words", "errors", "more"),
    [
        ("--errors sd --noise gaussian(scatter=2)", Gaussian(SD, scatter=2), {}),
        ("--errors sd --noise Student-t(3)", StudentT(SD, 3), {}),
        ("--noise student", StudentT("scatter"), {}),
        ("--noise outliers(sd,0.1,width=wide)", Outliers(SD, 0.1, WIDE), {}),
        ("--noise asymmetric(sd,wide)", Asymmetric(SD, WIDE), {}),
        ("--noise split_normal(above=sd,below=9)", SplitNormal(9, SD), {}),
        ("--noise lognormal(0.2)", LogNormal(0.2), {}),
        ("--noise poisson(background=sd)", Poisson(SD), {}),
        ("--errors sd --covariance column.txt", Gaussian(SD, covariance=MATRIX), {}),
        ("--errors sd --upper-limits faint", SD, {"upper_limits": FIRST}),
        ("--errors sd --lower-limits faint", SD, {"lower_limits": FIRST}),
        (
            "--errors 5 --x-errors .1 --xy-correlation -.5",
            5,
            {"x_errors": 0.1, "xy_correlation": -0.5},
        ),
        ("--errors sd --calibration 5%", SD, {"calibration": 0.05}),
        ("--errors sd --calibration matrix.txt", SD, {"calibration": MATRIX}),
        (
            "--errors sd --calibration A=0.1,B=0.2 --calibration-groups kit",
            SD,
            {"calibration": ({"A": 0.1, "B": 0.2}, KIT)},
        ),
    ],
)
def test_noises_and_features(run, words, errors, more):
    outcome = run(f"{words} --prior m=0,9 --prior b=0,30 --json")
    assert_same(outcome, cf.Dataset(X, Y, errors, **more), RANGES)


@pytest.mark.parametrize(
    ("words", "priors"),
    [
        ("--prior m=periodic(0,2*pi)", {"m": Periodic(0, 2 * np.pi)}),
        ("--prior m=truncated(normal(3,sd=1),low=3)", {"m": Truncated(Normal(3, 1), low=3)}),
        ("--prior m=tabulated(density.txt)", {"m": Tabulated([0, 3, 9], [1, 2, 0])}),
        ("--prior m=stats.t(3,loc=2)", {"m": stats.t(3, loc=2)}),
        ("--prior m=own.py:steep", {"m": Normal(3, 0.1)}),
        ("--prior m=sqrt(9)", {"m": 3}),
        ("--prior m,b=ordered(0,30)", {("m", "b"): Ordered((0, 30))}),
        (
            "--prior m,b=jointnormal([3,9],[[1,0.5],[0.5,4]])",
            {("m", "b"): JointNormal([3, 9], [[1, 0.5], [0.5, 4]])},
        ),
        (
            "--prior m=0,9 --prior b=0,30 --constraint 5<m+b<14",
            RANGES | {"sum": Constraint(lambda m, b: (m + b > 5) & (m + b < 14))},
        ),
    ],
)
def test_priors(run, words, priors):
    outcome = run(f"--errors sd {words} --json --frequentist")
    assert_same(outcome, cf.Dataset(X, Y, SD), priors)


def test_a_model_and_a_noise_from_a_file(run):
    exec(OWN.replace("print", "").replace("@dataclass", ""), own := {})
    outcome = run("--noise own.py:Laplace(width=sd) --json", "own.py:line")
    assert_same(outcome, cf.Dataset(X, Y, own["Laplace"](width=SD)), {})


def test_several_predictors_and_a_derived_quantity(run):
    _, out, _ = run("--x sd --errors 0.5 --derive both=a+2*b --json", "a*x1 + b*x2")
    a, b, both = json.loads(out)["parameters"].values()
    exact = np.linalg.lstsq(np.c_[X, SD], Y)[0]
    assert abs(a["mean"] - exact[0]) < 5 * a["mcse"] and abs(b["mean"] - exact[1]) < 5 * b["mcse"]
    assert both["mean"] == pytest.approx(a["mean"] + 2 * b["mean"])


def test_show_takes_an_estimate(run):
    estimate = cf.maximum_likelihood(lambda x, m: m * x, X, Y, SD)
    estimate.save("estimate.nc")
    assert run("show estimate.nc") == (0, f"{estimate}\n", "")
    found = json.loads(run("show estimate.nc --json")[1])
    assert found["parameters"]["m"]["value"] == estimate.values["m"]


def test_save_show_and_report(run, tmp_path):
    _, printed, _ = run("--errors sd --save fit.nc", "lambda*x + b")
    assert run("show fit.nc --report fit.html") == (0, printed, "")
    assert "lambda*x + b" in (tmp_path / "fit.html").read_text()
    assert run("show fit.nc --json")[1] == run("--errors sd --json", "lambda*x + b")[1]


@pytest.mark.parametrize(
    ("words", "model", "message"),
    [
        ("", "own.py:lime", "defines: Unused, line, Laplace"),
        ("", "own.py:steep", "is not a function"),
        ("", "absent.py:line", "absent.py: No such file"),
        ("", "broken.py:line", "broken.py, line 2: ZeroDivisionError"),
        ("", "sed.graybody", "the choices are blackbody"),
        ("--noise cauchy", "m*x", "the noises are"),
        ("--noise student(sd,nu=3)", "m*x", "it takes scale, dof"),
        ("--noise student(err)", "m*x", "no column 'err'"),
        ("--noise poisson --errors sd", "m*x", "without --errors"),
        ("--covariance data.csv", "m*x", "must be square"),
        ("--calibration A=0.1", "m*x", "--calibration-groups"),
        ("--prior m=stats.poisson(3)", "m*x", "no continuous distribution"),
        ("--prior m=stats.t()", "m*x", "takes df, loc, scale"),
        ("--prior m=" + "truncated(" * 300 + ")" * 300, "m*x", "nested"),
        ("--constraint m", "m*x", "write a comparison"),
        ("--constraint open(m)>1", "m*x", "not a known function"),
        ("--where kit=C", "m*x", "which holds 'A', 'B'"),
        ("--units parsecs", "m*x", "not a unit"),
        ("--save data.csv", "m*x", "would replace a file that is read"),
        ("--save absent/fit.nc", "m*x", "there is no folder"),
        ("--report fit.pdf", "m*x", ".html"),
        ("show data.csv", "", "data.csv"),
    ],
    ids=lambda value: value[:25],
)
def test_bad_input_exits_2_and_says_why(run, words, model, message):
    status, out, err = run(words, model)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]


def test_a_note_is_printed_once_beside_the_frequentist_answer(tmp_path, capsys):
    path = tmp_path / "gap.csv"
    path.write_text("x,y\n1,2.9\n2,5.4\n3,\n4,9.3\n5,10.8\n")
    words = "m*x+b --x x --y y --errors 0.3 --seed 1 --frequentist"
    assert main(["fit", str(path), *words.split()]) == 0
    assert capsys.readouterr().out.count("point was left out") == 1
