"""The manual's code runs, shows what its pages say, and its links lead somewhere."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import DOCS, ROOT, blocks, commands, pictures, run

import credfit as cf

PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
CHECKED_BELOW = DOCS / "tutorial.md", DOCS / "coming-from.md"


def has_code(page):
    return any(kind == "python" or kind == "sh" and commands(text) for kind, text in blocks(page))


def wording(output):
    """Without the numbers, which vary, and the spaces that align them."""
    return re.sub(r"[-+]?\d[\d.]*(e[-+]\d+)?", "#", output).split()


def follow(page):
    """Run a page as a reader would. A text block right after code is what that prints."""
    names, printed = {}, ""
    for language, text, output in run(page, names):
        if language == "text" and page.parent == DOCS and printed:
            assert wording(printed) == wording(text)
        printed = output
        for value in names.values():
            if isinstance(value, cf.Posterior | cf.Estimate | cf.Catalogue | cf.Diagnosis):
                assert np.all(value.converged)
    return names


@pytest.fixture(autouse=True)
def readers_files(monkeypatch, tmp_path):
    """Made-up tables with the names and columns that the shell blocks expect."""
    monkeypatch.chdir(tmp_path)
    rng, time = np.random.default_rng(0), np.linspace(0, 10, 30)
    rate = rng.normal(10 * np.exp(-time / 2), 0.3)
    pd.DataFrame({"time": time, "rate": rate, "error": 0.3}).to_csv("data.csv", index=False)

    galaxies = {"name": ["a", "b"], "dist": [17.0, 30.0]}
    bands = "PACS_100", "PACS_160", "SPIRE_250", "SPIRE_350", "SPIRE_500"
    for band, flux in zip(bands, [19.1, 24.0, 11.9, 4.6, 1.6], strict=True):
        galaxies |= {band: rng.normal(flux, 0.07 * flux, 2), f"{band}_err": 0.07 * flux}
        galaxies[f"{band}_flag"] = ["", "C" * (band == "SPIRE_500")]
    pd.DataFrame(galaxies).to_csv("DustPedia_Combined_Photometry_2.2.csv", index=False)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if has_code(page) and page not in CHECKED_BELOW],
    ids=lambda page: page.stem,
)
def test_the_code_blocks_run(page):
    follow(page)


def test_no_block_escapes_by_its_language():
    known = {"python", "sh", "text", "{toctree}"}
    others = [text for page in PAGES for kind, text in blocks(page) if kind not in known]
    assert len(others) == 1 and "SLURMCluster" in others[0]  # which takes a cluster
    compile(others[0], "the block", "exec")


def test_the_tutorial_tells_the_truth():
    names = follow(DOCS / "tutorial.md")
    first, summary = names["first"], names["post"].summary()
    assert (first.fit_check.verdict, names["post"].fit_check.verdict) == ("poor", "good")
    assert first["lifetime"].mean() - 2.5 > 10 * first["lifetime"].std()
    for name, truth in {"amplitude": 10, "lifetime": 2.5, "background": 1}.items():
        assert summary.low[name] < truth < summary.high[name]
    assert names["ranking"].bayes_factor("with", "without") > 100
    assert {path.name for path in pictures(DOCS / "tutorial.md")} == {
        path.name for path in Path().glob("*.png")
    }


def test_the_translations_give_the_other_libraries_answers():
    names = follow(DOCS / "coming-from.md")
    estimate, of_lmfit = names["estimate"], names["result"]
    for values, covariance in [
        (names["popt"], names["pcov"]),
        (list(of_lmfit.best_values.values()), of_lmfit.covar),
    ]:
        np.testing.assert_allclose(list(estimate.values.values()), values, rtol=1e-4)
        np.testing.assert_allclose(estimate.covariance, covariance, rtol=1e-3)
    np.testing.assert_allclose(names["scaled"].covariance[:2, :2], names["scaled_pcov"], rtol=1e-3)

    of_emcee = cf.diagnose(names["sampler"].get_chain(discard=300).swapaxes(0, 1))
    for post in names["same"], names["post"]:
        summary = post.summary()
        error = np.hypot(summary.mcse, summary.sd / np.sqrt(of_emcee.ess))
        assert np.all(abs(summary["mean"] - names["flat"].mean(axis=0)) < 5 * error)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
