"""One seed of a quick subset of ``python -m validation``, on published data and answers."""

import numpy as np
import pytest

from validation.problem import DATA
from validation.problems import PROBLEMS, nist
from validation.trial import Verdict, run_trial

pytestmark = pytest.mark.skipif(not DATA.exists(), reason="needs ../shared/data")

QUICK = [
    "hogg-*",
    "firas",
    "dustpedia-[059]",
    "nist-flat-Chwirut2",
    "nist-flat-Kirby2",
    "nist-flat-Misra1a",
    "nist-flat-Roszman1",
    "nist-flat-BoxBOD",
    "nist-box-BoxBOD",
    "nist-box-Eckerle4",
    "posteriordb-arK",
    "posteriordb-eight_schools",
    "posteriordb-gp_regr",
    "posteriordb-kidiq",
    "posteriordb-kilpisjarvi",
    "posteriordb-sblrc",
]


@pytest.mark.parametrize("name", PROBLEMS.matching(*QUICK))
def test_the_default_method_is_right(name):
    trial = run_trial(PROBLEMS[name], seed=0)
    assert trial.verdict is Verdict.RIGHT, trial.message


@pytest.mark.parametrize(
    ("name", "slope", "intercept"),
    [
        ("hogg-1", (2.24, 0.11), (34, 18)),
        ("hogg-2", (1.08, 0.08), (213, 14)),
        ("hogg-3", (1.60, 0.58), (73, 39)),
    ],
)
def test_the_hogg_truths_are_the_published_ones(name, slope, intercept):
    m, b = (PROBLEMS[name].truth.marginals[parameter] for parameter in "mb")
    assert (m.mean, m.sd) == pytest.approx(slope, abs=0.005)
    assert (b.mean, b.sd) == pytest.approx(intercept, abs=0.5)


def test_the_firas_truth_is_the_published_temperature():
    assert PROBLEMS["firas"].truth.marginals["temperature"].mean == pytest.approx(2.725, abs=5e-4)


@pytest.mark.parametrize("name", nist.MODELS)
def test_each_nist_model_gives_the_certified_residuals(name):
    data = nist.read(name)
    residuals = data.y - nist.MODELS[name][0](data.x, **data.values)
    # The certified values have eleven digits, which is all that limits Lanczos1.
    rounding = 1e-10 * np.linalg.norm(data.y)
    assert np.linalg.norm(residuals) == pytest.approx(np.sqrt(data.least_squares), abs=rounding)


def test_which_nist_problems_level_off_near_their_peak():
    depths = {name: nist.plateau_depth(name) for name in nist.MODELS}
    shallow = {name for name, depth in depths.items() if depth < 20}
    assert shallow == {"BoxBOD", "ENSO", "Gauss3", "MGH09", "MGH17", "Rat42", "Rat43", "Thurber"}
    assert shallow <= set(nist.BOXES)
