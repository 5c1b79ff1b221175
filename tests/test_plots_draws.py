"""Pictures of draws and chains show the numbers that they claim to."""

import re
import subprocess
import sys

import astropy.units as u
import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from pictures import QUICK, fit, quoted_range, texts, vertical_lines
from scipy import stats

import credfit as cf
from credfit.diagnostics import integrated_time
from credfit.results.draws import Draws

COUNT = 4000


def draws_of(units=None, **columns):
    return Draws(tuple(columns), np.column_stack(list(columns.values())), {}, units=units or {})


def gaussian(rng):
    return rng.standard_normal((2, COUNT))


def ridge(rng):
    a, b = gaussian(rng)
    return 1e-30 * (3 + a), 2459000.5 + 1e-4 * (a + 1e-3 * b)


def banana(rng):
    a, b = gaussian(rng)
    return a, a * a + 0.1 * b


def two_modes(rng):
    return 0.01 * gaussian(rng) + (rng.random(COUNT) < 0.2)


def cut_off(rng):
    return np.abs(gaussian(rng))


@pytest.mark.parametrize("shape", [gaussian, ridge, banana, two_modes, cut_off])
def test_contours_enclose_what_the_key_says(shape):
    rng = np.random.default_rng(0)
    a, b = shape(rng)
    figure = draws_of(a=a, b=b).plot.corner(levels=(0.5, 0.9))
    assert {"encloses 50 %", "encloses 90 %"} <= set(texts(figure))
    ax, fresh = figure.axes[1], np.transpose(shape(rng))
    for patch, level in zip(ax.findobj(PathPatch), (0.9, 0.5), strict=True):
        to_axes, path = ax.transLimits.transform, patch.get_path()
        loops = np.split(path.vertices, np.flatnonzero(path.codes == Path.MOVETO)[1:])
        inside = sum(Path(to_axes(loop)).contains_points(to_axes(fresh)) for loop in loops) % 2
        # Both the draws that set the contour and those that test it scatter.
        assert abs(inside.mean() - level) < 4 * np.sqrt(2 * level * (1 - level) / COUNT)


@pytest.mark.parametrize("level", [0.68, 0.95])
@pytest.mark.parametrize(("centre", "width"), [(5, 2), (3e-30, 1e-31), (2459000.5, 1e-4), (0, 1e9)])
def test_titles_quote_the_lines_and_ticks_are_true(level, centre, width):
    values = centre + width * np.random.default_rng(0).gamma(4, 0.5, COUNT)
    figure = draws_of(t=values).plot.marginal(level=level)
    (ax,), expected = figure.axes, np.quantile(values, (0.5 - level / 2, 0.5, 0.5 + level / 2))
    assert vertical_lines(ax) == expected.tolist()
    quoted, digit = quoted_range(ax.get_title())
    assert np.abs(quoted - expected).max() <= digit < width / 5
    assert f"central {100 * level:.0f} %" in texts(figure)

    offset = re.search(r"-\\,([\d.]+)", ax.get_xlabel())
    power = re.search(r"10\^\{(-?\d+)\}", ax.get_xlabel())
    labels = [label.get_text().replace("−", "-") for label in ax.get_xticklabels()]
    assert max(map(len, labels)) <= 5 and len(labels) >= 2
    read = np.array(labels, float) * 10.0 ** int(power[1] if power else 0)
    assert np.abs(read + float(offset[1] if offset else 0) - ax.get_xticks()).max() < 1e-3 * width


def test_a_label_of_the_users_own_does_not_lose_the_offset():
    figure = draws_of(t=ridge(np.random.default_rng(0))[1]).plot.marginal()
    figure.axes[0].set_xlabel("epoch")
    assert any("2459000.5$" in text and "10^{-4}" in text for text in texts(figure))


def test_names_stay_text_and_labels_are_mathtext():
    a, b = gaussian(np.random.default_rng(0))
    odd = draws_of(**{r"$\nosuch$ <b>": a, "_x_1": b}, units={"_x_1": u.km / u.s})
    written = texts(cf.overlay({"_one $": odd, "two $": odd}).corner(labels={"_x_1": r"$\tau$"}))
    assert {r"\$\nosuch\$ <b>", r"_one \$", r"$\tau$ [$\mathrm{km\,s^{-1}}$]"} <= set(written)


def test_an_overlay_converts_units_and_shows_both():
    a, b = gaussian(np.random.default_rng(0))
    first, second = draws_of({"F": u.Jy}, F=a, G=b), draws_of({"F": u.mJy}, F=1000 * (b + 20))
    (ax,) = cf.overlay({"first": first, "second": second}).marginal().axes
    assert vertical_lines(ax)[1::3] == pytest.approx([np.median(a), np.median(b) + 20])
    assert ax.get_xlim()[0] < -3 and ax.get_xlim()[1] > 23
    assert len({line.get_color() for line in ax.lines}) == 2


def test_a_corner_plot_draws_over_an_earlier_one():
    a, b = gaussian(np.random.default_rng(0))
    figure = draws_of(a=a, b=b).plot.corner()
    assert draws_of(a=a + 20, b=b).plot.corner(fig=figure) is figure
    assert len(figure.axes[1].findobj(PathPatch)) == 4 and figure.axes[1].get_xlim()[1] > 22
    with pytest.raises(cf.InputError, match="other parameters"):
        draws_of(b=a, a=b).plot.corner(fig=figure)


def test_constant_undefined_and_very_skewed_columns():
    a, b = gaussian(np.random.default_rng(0))
    figure = draws_of(same=0 * a + 3, none=a * np.nan, wide=10 ** (2 * b)).plot.corner()
    assert {"same = $3$", "none is undefined"} <= set(texts(figure))
    assert [ax.get_xscale() for ax in figure.axes[3:]] == ["linear", "linear", "log"]


def test_a_phase_near_zero_is_one_peak():
    priors = {"phase": cf.priors.Periodic(0, 2 * np.pi)}
    post = cf.sample(lambda phase: 50 * np.cos(phase), priors, **QUICK)
    assert np.ptp(post["phase"]) > 6
    assert np.ptp(post.plot.marginal().axes[0].get_xlim()) < 2
    assert np.ptp(post.plot.trace().axes[0].get_ylim()) < 2


def test_a_limit_is_quoted_as_one():
    data = cf.Dataset([1, 2], [5.0, 6.0], upper_limits=True, limit_sigma=3)
    post = fit(data, model=lambda x, F: F, priors={"F": (0, 100)})
    (ax,) = post.plot.marginal().axes
    assert ax.get_title() == f"F < ${post.upper_limit('F'):.1f}$ (95 %)"
    assert vertical_lines(ax) == [post.upper_limit("F")]


@pytest.fixture(scope="module")
def walked():
    with pytest.warns(cf.ConvergenceWarning):
        return fit(method=cf.methods.Metropolis(width=0.05, steps=400)).derive(k=lambda m: 2 * m)


def test_the_trace_and_the_path_begin_with_the_burn_in(walked):
    whole = np.concatenate([walked.burn_in, walked.chains[..., :2]], axis=1)
    figure = walked.plot.trace()
    assert np.array_equal(figure.axes[1].lines[2].get_ydata(), whole[2, :, 1])
    assert vertical_lines(figure.axes[0]) == [walked.burn_in.shape[1]]
    path = walked.plot.path("b", "m", chain=1, steps=30).axes[0].lines[-2]
    assert np.array_equal(path.get_xydata(), whole[1, :31, ::-1])


def test_autocorrelation_and_lag(walked):
    chains = walked.chains[..., 0]
    (ax,) = walked.plot.autocorrelation("m", lags=20).axes
    centred = chains - chains.mean(axis=1, keepdims=True)
    direct = (centred[:, 5:] * centred[:, :-5]).sum() / (centred**2).sum()
    assert ax.lines[1].get_ydata()[5] == pytest.approx(direct)
    assert ax.lines[2].get_xdata()[0] == integrated_time(chains)
    pairs = set(zip(chains[:, :-7].ravel(), chains[:, 7:].ravel(), strict=True))
    assert set(map(tuple, walked.plot.lag("m", lag=7).axes[0].lines[0].get_xydata())) <= pairs


@pytest.mark.parametrize("plot", ["fit", "corner", "marginal", "trace", "lag", "path", "prior"])
def test_every_plot_marks_an_unconverged_result_and_leaves_settings_alone(walked, plot):
    before, figure = matplotlib.rcParams.copy(), pyplot.figure(figsize=(7, 5))
    assert getattr(walked.plot, plot)(fig=figure) is figure
    assert "NOT CONVERGED" in texts(figure)
    assert matplotlib.rcParams == before and figure.get_size_inches().tolist() == [7, 5]
    assert pyplot.get_fignums() == [figure.number]


def test_prior_likelihood_and_posterior():
    data, priors = ([1, 2, 3], [48.0, 51.7, 62.0], 14), {"F": cf.priors.LogNormal(35, 0.4)}
    prior, likelihood = fit(*data, model=lambda x, F: F, priors=priors).plot.prior().axes[0].lines
    for curve, law in (
        (prior, stats.lognorm(0.4, 0, 35)),
        (likelihood, stats.norm(53.9, 14 / 3**0.5)),
    ):
        x, y = curve.get_xydata().T
        assert y == pytest.approx(law.pdf(x) / law.pdf(x).max())


def test_the_likelihood_of_one_of_several_parameters_has_the_prior_divided_out():
    priors = {"a": cf.priors.Normal(2, 2), "b": (-5, 5)}
    post = cf.sample(lambda a, b: -(a * a + b * b) / 2, priors, ess=20_000, **QUICK)
    x, y = post.plot.prior("a").axes[0].lines[1].get_xydata().T
    # The posterior is centred on 0.4. The fullest bins hold about 1000 draws.
    assert np.nanmax(np.abs(y - np.exp(-x * x / 2))) < 4 * np.sqrt(2 / 1000)


def test_evidence_as_data_accumulate():
    post = fit()
    tests = [post.test(lambda m: m > 2), post.test(lambda m: m > 0)]
    figure = cf.plots.accumulation([5, 10], tests, [0.3, 0.01])
    assert figure.axes[0].lines[0].get_ydata().tolist() == [test.bayes_factor for test in tests]
    assert figure.axes[1].lines[0].get_ydata().tolist() == [0.3, 0.01]
    assert {"at least", "decisive for"} <= set(texts(figure))
    with pytest.raises(cf.InputError, match="one entry for each count"):
        cf.plots.accumulation([1, 2, 3], tests)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda post: post.plot.corner(["M"]), "Did you mean 'm'"),
        (lambda post: post.plot.corner(levels=(68, 95)), "between 0 and 1"),
        (lambda post: post.plot.marginal(ax=pyplot.gca()), "3 panels, but was given 1"),
        (lambda post: post.derive(n=lambda m: -m).plot.corner(log="n"), "not always positive"),
        (lambda post: post.plot.lag(lag=10**6), "under the chains' length"),
        (lambda post: post.plot.path("m", "m"), "two different"),
        (lambda post: post.plot.prior("k"), "derived"),
        (lambda post: post.plot.fit(show="lines"), "'bands', 'sd', 'curves'"),
        (lambda post: cf.overlay([post]), "a dict"),
        (lambda _: draws_of(**{f"p{i}": [0.0] for i in range(41)}).plot.corner(), "up to 40"),
    ],
)
def test_bad_requests_name_the_cause(walked, call, message):
    with pytest.raises(cf.InputError, match=message):
        call(walked)


def test_saving_and_notebooks_load_no_matplotlib_and_a_report_no_pyplot(tmp_path):
    program = """
import sys, credfit as cf
post = cf.fit(lambda x, F: F, [1, 2, 3], [1.0, 2.0, 3.0], 1, priors={"F": (0, 9)}, seed=1)
post._repr_html_(), post.to_latex(), post.save("fit.nc")
assert "matplotlib" not in sys.modules
post.report("fit.html")
assert "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0


def test_a_notebook_shows_a_cells_figure_once(monkeypatch):
    """It displays the cell's value, and then every figure that pyplot still holds."""
    monkeypatch.setattr(matplotlib, "get_backend", lambda **_: "inline")
    draws = draws_of(a=np.random.default_rng(0).standard_normal(COUNT))
    assigned, last = draws.plot.marginal(), draws.plot.marginal(ax=pyplot.subplots()[1])
    assert last._repr_mimebundle_(include=None, exclude=None) is None
    assert pyplot.get_fignums() == [assigned.number]
