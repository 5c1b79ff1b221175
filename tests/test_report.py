"""The HTML report, the notebook display and the LaTeX table."""

import html
import json
import os
import re
import shutil
import subprocess

import astropy.units as u
import numpy as np
import pytest
from pictures import QUICK, X, Y, fit, line, quoted_range

import credfit as cf
from credfit.notation import tex_plus_minus, tex_range

HOSTILE = "<script>document.title='run'</script> $x_1$ 50% & \\bad{" + "long" * 30
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)

# The report may run no script, so a page around it takes the measurements.
PROBE = """<iframe src="{name}" style="width: {width}px; height: 700px; border: 0"></iframe>
<script>
onload = () => {{
  const page = frames[0].document, root = page.documentElement;
  document.body.textContent = JSON.stringify({{
    title: page.title,
    text: page.body.innerText,
    overflow: root.scrollWidth - root.clientWidth,
    scripts: page.scripts.length,
    images: [...page.images].map(each => [each.naturalWidth, each.getBoundingClientRect().right]),
    links: [...page.querySelectorAll("[src], [href]")].map(a => (a.src || a.href).slice(0, 5)),
  }});
}};
</script>"""


def in_browser(path, width):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    probe = path.with_name("probe.html")
    probe.write_text(PROBE.format(name=path.name, width=width))
    flags = FLAGS.split()
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={path.parent / 'profile'}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def words(path):
    return html.unescape(re.sub(r"<[^>]*>", "", path.read_text(encoding="utf-8")))


@pytest.fixture(scope="module")
def hostile():
    data = {HOSTILE: (line, cf.Dataset(X, Y, 0.5))}
    return cf.fit_joint(data, **QUICK).derive(**{HOSTILE: lambda m: 2 * m})


@pytest.fixture(scope="module")
def catalogue():
    y = np.array([Y, Y * np.nan, Y + 1])
    priors = {"m": (-9, 9), "b": (-9, 9)}
    return cf.fit_many(line, X, y, 0.5, priors=priors, ids=[HOSTILE, "[empty]", "τ Ceti"], **QUICK)


@pytest.mark.parametrize(
    ("kind", "width"), [("hostile", 1200), ("hostile", 360), ("catalogue", 360)]
)
def test_in_a_browser_the_page_fits_and_names_stay_text(request, tmp_path, kind, width):
    path = request.getfixturevalue(kind).report(tmp_path / "fit.html", command=HOSTILE)
    page = in_browser(path, width)
    assert page["title"].endswith("report") and page["scripts"] == 0
    assert page["text"].count(HOSTILE) >= 2
    assert page["overflow"] == 0 and set(page["links"]) == {"data:"}
    assert len(page["images"]) >= 4
    assert all(pixels > 300 and right <= width for pixels, right in page["images"])


def test_the_report_has_the_verdict_the_table_and_the_recipe(tmp_path):
    post = fit(X, Y, 0.05, seed=1234)
    text = words(post.report(tmp_path / "fit.html", title="Night 3"))
    for row in str(post).splitlines()[4:6]:
        assert "".join(row.split()) in "".join(text.split())
    expected = "Night 3", "Poor fit", "seed=1234", "return m * x + b", "(-20, 20)"
    assert all(part in text for part in (*expected, f"credfit {cf.__version__}"))


def test_an_unconverged_result_says_so_everywhere(tmp_path):
    with pytest.warns(cf.ConvergenceWarning):
        post = fit(max_seconds=1e-6)
    assert "NOT CONVERGED" in post._repr_html_() and "Not converged" in post.to_latex()
    text = words(post.report(tmp_path / "fit.html"))
    assert "NOT CONVERGED" in text and "passed" not in text


@pytest.mark.parametrize(
    "make",
    [
        lambda: fit(model=lambda x, m: m * x + 1, priors={"m": (0, 9)}),
        lambda: cf.maximum_likelihood(line, X, Y, 0.5),
        lambda: cf.sample_density(lambda theta: -theta @ theta, [0.0], **QUICK),
    ],
)
def test_a_loaded_result_reports_the_same_without_its_model(tmp_path, make):
    result = make()
    loaded = cf.load(result.save(tmp_path / "fit.nc"))
    first, second = result.report(tmp_path / "a.html"), loaded.report(tmp_path / "b.html")
    assert first.read_bytes() == second.read_bytes()


def test_a_report_never_replaces_a_data_file(tmp_path, hostile):
    (data := tmp_path / "data.csv").write_text("x,y")
    with pytest.raises(cf.InputError, match=r"must end in \.html"):
        hostile.report(data)
    with pytest.raises(cf.InputError, match="no folder"):
        hostile.report(tmp_path / "absent" / "fit.html")
    assert data.read_text() == "x,y"


def test_the_notebook_shows_a_table_in_which_names_stay_text(hostile, catalogue):
    shown = hostile._repr_html_()
    assert "<table" in shown and "<script" not in shown and "$x_1$" not in shown
    assert HOSTILE in html.unescape(re.sub(r"<[^>]*>", "", shown))
    assert "2 of 3 sources converged" in catalogue._repr_html_()


def test_latex_quotes_the_summary():
    priors = {"m": (0 * u.Jy / u.s, 1e-28 * u.Jy / u.s), "b": (-1e-28 * u.Jy, 1e-28 * u.Jy)}
    post = fit(X * u.s, 1e-30 * Y * u.Jy, 5e-31 * u.Jy, priors=priors)
    (row,) = re.findall(r"^\$\\mu\$ &.*", post.to_latex(level=0.9, labels={"m": r"$\mu$"}), re.M)
    quoted, digit = quoted_range(row)
    assert np.abs(quoted - np.quantile(post["m"].value, (0.05, 0.5, 0.95))).max() <= digit
    assert r"$\mathrm{Jy\,s^{-1}}$" in row


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (tex_range(0.9, 1.0, 1.25), "1.00^{+0.25}_{-0.10}"),
        (tex_range(2459000.4999, 2459000.5, 2459000.5002), "2459000.50000^{+0.00020}_{-0.00010}"),
        (tex_plus_minus(-3.14e-30, 2.5e-31), r"(-3.14 \pm 0.25)\times 10^{-30}"),
        (tex_plus_minus(6029.3, 99.7), r"6030 \pm 100"),
        (tex_plus_minus(-0.001, 3.0), r"0.0 \pm 3.0"),
        (tex_range(1.0, 2.0, np.inf), r"2.0^{+\infty}_{-1.0}"),
        (tex_range(0.25, 0.25, 0.25), "0.25"),
    ],
)
def test_numbers_are_rounded_to_their_precision(found, expected):
    assert found == expected


def test_latex_compiles_whatever_the_names(tmp_path, hostile, catalogue):
    tables = (
        hostile.to_latex() + catalogue.to_latex() + cf.maximum_likelihood(line, X, Y).to_latex()
    )
    assert r"\$x\_1\$ 50\% \& \textbackslash{}bad\{" in tables and r"$\tau$ Ceti" in tables
    if not (latex := shutil.which("pdflatex")):
        pytest.skip("no pdflatex on PATH")
    document = rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "table.tex").write_text(document, encoding="utf-8")
    run = subprocess.run([latex, "-halt-on-error", "table"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout.decode()[-600:]
