"""Every script in examples/ runs, and prints what its page says that it shows."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SCRIPTS = sorted(path.stem for path in (ROOT / "examples").glob("*.py"))
# Patterns, in order, that hold whatever the Monte Carlo error.
SHOWN = {
    "accumulating_evidence": [r"\n +1 .*barely", r"\n +64 .* for: (decisive|very strong)"],
    "blackbody_verdicts": ["Good fit", "Warning: poor fit", "Poor fit", "Overfit"],
    "dust_population": [r"Independent fits .* -0\.[23]", r"The population .* \+0\.[34]"],
    "five_stars": [r"Star A: .* G \+0\.[78]", r"Star E: .* G \+0\.[78]", r"F G: -0\.[89]"],
    "lindley_paradox": [r"0\.0124 +0\.23\d +against", r"0\.0124 +6[1-4](\.\d)? +for: very strong"],
    "luminosity_prior": [r"flux +5[34]\.", r"flux +(49|50)\.", "for 'luminosity function' over"],
    "metropolis_and_gibbs": [r"s = 0.1 +0\.08", r"s = 10 +0\.99", r"Gibbs +0\.00 +[345]\.\d"],
    "own_log_density": [r"By hand:\nConverged.*\n.*\nm +1\.9[45]", r"\nm +1\.9[45]", "Good fit"],
    "updating": [r"night 3: +5[34]\..*ln Z = -13\.2", r"once: +5[34]\..*ln Z = -13\.2"],
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_example_runs(name, capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    rest = capfd.readouterr().out
    assert rest.strip()
    assert "NOT CONVERGED" not in rest
    for pattern in SHOWN.get(name, ()):
        assert (found := re.search(pattern, rest)), f"no {pattern!r} in {rest}"
        rest = rest[found.end() :]
