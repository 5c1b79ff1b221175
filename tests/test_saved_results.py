"""The files that earlier versions wrote still open, with the right numbers."""

import numpy as np
import pytest
from saved_results import FOLDER, SD, X, Y, line, log_likelihood

import credfit as cf
from credfit.files.saved.archive import FORMAT

# The x are centred, so the slope and the offset are independent.
SLOPES, SLOPE_SD = Y @ X / (X @ X), SD / np.sqrt(X @ X)
TOLERANCE = 4 * SLOPE_SD / np.sqrt(400)


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request):
    return FOLDER / f"format-{request.param}"


@pytest.mark.parametrize(("name", "model"), [("posterior", line), ("sample", log_likelihood)])
def test_a_posterior(folder, name, model):
    post = cf.load(folder / f"{name}.nc", model)
    assert post.converged and post.seed == 1
    assert post.summary()["mean"]["m"] == pytest.approx(SLOPES[0], abs=TOLERANCE)
    assert post.prior_shift()["narrowing"]["m"] > 50


def test_an_estimate(folder):
    estimate = cf.load(folder / "estimate.nc", line)
    assert estimate.values["m"] == pytest.approx(SLOPES[0])
    assert estimate.interval("m", 0.6827).high == pytest.approx(SLOPES[0] + SLOPE_SD, rel=1e-3)


@pytest.mark.parametrize("name", ["catalogue.nc", "store", "population.nc"])
def test_a_catalogue(folder, name):
    loaded = cf.load(folder / name, line)
    catalogue = getattr(loaded, "independent", loaded)
    np.testing.assert_allclose(catalogue["m"].mean(axis=1), SLOPES, atol=TOLERANCE)
    assert catalogue.source(5).best["m"] == pytest.approx(SLOPES[5])
    if name == "population.nc":
        assert abs(loaded.hyper["mean_m"].mean() - SLOPES.mean()) < loaded.hyper["mean_m"].std()


@pytest.mark.parametrize("name", ["posterior.nc", "estimate.nc", "store", "population.nc"])
def test_a_report_needs_no_model(folder, name, tmp_path):
    page = cf.load(folder / name).report(tmp_path / "report.html").read_text()
    assert "return m * x + b" in page and "<img" in page
