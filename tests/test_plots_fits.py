"""The picture of a fit, for each kind of data; and the pictures of catalogues."""

import io

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.path import Path
from pictures import (
    QUICK,
    X,
    Y,
    bars,
    fit,
    line,
    model_curve,
    quoted_range,
    texts,
    vertical_lines,
)
from scipy import stats

import credfit as cf


def test_bands_are_the_posteriors_and_residuals_the_best_fits():
    post = fit()
    main, under = post.plot.fit().axes
    x, median = model_curve(main)
    design = np.column_stack([X, np.ones(12)])
    along = np.column_stack([x, np.ones(len(x))])
    centre = along @ np.linalg.lstsq(design, Y)[0]
    sd = 0.5 * np.sqrt(np.vecdot(along @ np.linalg.inv(design.T @ design), along))
    # Of 1000 draws, a median is uncertain by 0.04 sd, and a 2.5 % quantile by 0.085 sd.
    assert np.abs((median - centre) / sd).max() < 4 * 0.04
    for band, reach in zip(main.collections[1:], (1.96, 0.994), strict=True):
        at, edge = band.get_paths()[0].vertices.T
        scores = (edge - np.interp(at, x, centre)) / np.interp(at, x, sd)
        assert np.abs(np.abs(scores) - reach).max() < 4 * 0.085
    assert under.lines[1].get_ydata() == pytest.approx((Y - line(X, **post.best)) / 0.5)
    drawn = post.plot.fit(show="curves", x=[0, 20]).axes[0].collections[-1].get_segments()
    assert len(drawn) == 40 and all(curve[0, 1] in post["b"] for curve in drawn)


@pytest.mark.parametrize(
    ("noise", "below", "above"),
    [
        (cf.noise.Asymmetric(minus=0.2, plus=0.9), 0.2, 0.9),
        (cf.noise.SplitNormal(below=0.2, above=0.9), 0.9, 0.2),
        (cf.noise.Gaussian(covariance=0.2 * np.eye(12) + 0.05), 0.5, 0.5),
        (cf.noise.LogNormal(0.1), Y * (1 - np.exp(-0.1)), Y * (np.exp(0.1) - 1)),
    ],
)
def test_bars_reach_to_where_the_model_may_lie(noise, below, above):
    (ends,) = bars(fit(X, Y, noise, ess=400).plot.fit().axes[0])
    assert ends[..., 1] == pytest.approx(np.column_stack([Y - below, Y + above]))


def test_counts_keep_their_background_and_zeros_have_bars():
    counts, noise = np.array([0, 1, 5, 9]), cf.noise.Poisson(background=0.5, exposure=2)
    post = fit(X[:4], counts, noise, model=lambda x, a: a * x, priors={"a": (0, 9)})
    main = post.plot.fit().axes[0]
    assert bars(main)[0][:2, :, 1] == pytest.approx(np.array([[0, 1.841], [0.173, 3.3]]), abs=1e-3)
    x, median = model_curve(main)
    assert (median - 0.5) / (2 * x) == pytest.approx(
        np.median(post["a"]), abs=0.16 * post["a"].std()
    )


def test_limits_are_arrows_and_x_errors_are_bars():
    data = cf.Dataset(X, Y, 0.5, x_errors=0.2, upper_limits=X < 1.5, lower_limits=X > 9.5)
    main = fit(data, ess=400).plot.fit().axes[0]
    arrows = [each for each in main.lines if isinstance(each.get_marker(), Path)]
    assert [each.get_xydata().tolist() for each in arrows] == [[[X[0], Y[0]]], [[X[-1], Y[-1]]]]
    assert [np.sign(each.get_marker().vertices[:, 1].sum()) for each in arrows] == [-1, 1]
    assert bars(main)[0][..., 0] == pytest.approx(X[1:-1, None] + [-0.2, 0.2])


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (lambda x, m, b: m * X[x] + b, np.arange(12)),
        (lambda x, m, b: m * X.sum() * x / x.sum() + b, X),
        (lambda x, m, b: m * X + b, None),
    ],
)
def test_a_model_that_holds_only_at_the_data_is_drawn_only_there(model, x):
    post = fit(x, Y, 0.5, model=model)
    curves = post.predict()
    _, median = model_curve(post.plot.fit().axes[0])
    assert (np.abs(median - np.median(curves, axis=0)) < 0.16 * curves.std(axis=0)).all()


def test_a_fast_oscillation_is_resolved():
    post = fit(X, np.sin(40 * X), 0.01, model=lambda x, a: a * np.sin(40 * x), priors={"a": (0, 2)})
    fine = np.linspace(1, 10, 5000)
    assert (
        np.abs(np.interp(fine, *model_curve(post.plot.fit().axes[0])) - np.sin(40 * fine)).max()
        < 0.03
    )


def test_units_and_left_out_points():
    y = np.where(X[3] == X, np.nan, Y) * u.mJy
    priors = {"m": (0 * u.mJy / u.s, 9 * u.mJy / u.s), "b": (-9 * u.mJy, 9 * u.mJy)}
    post = fit(X * u.s, y, 0.5 * u.mJy, priors=priors)
    main, under = post.plot.fit(ylabel="flux", x=[0, 1] * u.min).axes
    assert (under.get_xlabel(), main.get_ylabel()) == (
        r"x [$\mathrm{s}$]",
        r"flux [$\mathrm{mJy}$]",
    )
    assert main.lines[0].get_xdata().tolist() == np.delete(X, 3).tolist()
    assert model_curve(main)[0].tolist() == [0, 60]


def test_the_users_title_clears_the_key():
    figure = fit().plot.fit()
    title, key = figure.axes[0].set_title("Night 3"), figure.axes[0].get_legend()
    figure.draw_without_rendering()
    assert key.get_window_extent().y1 <= title.get_window_extent().y0
    assert title.get_window_extent().y1 <= figure.bbox.y1


def test_joint_fits_have_a_panel_each_and_updates_join_their_data():
    data = {"$one$": (line, cf.Dataset(X, Y, 0.5)), "two": (line, cf.Dataset(X, Y + 5, 0.5))}
    post = cf.fit_joint(data, separate=["b"], **QUICK).update([20], [46], 0.5, label="two", **QUICK)
    first, _, second, _ = post.plot.fit().axes
    assert [ax.get_title("left") for ax in (first, second)] == [r"\$one\$", "two"]
    assert second.lines[0].get_ydata().tolist() == [*(Y + 5), 46]
    assert model_curve(second)[1][0] - model_curve(first)[1][0] == pytest.approx(5, abs=0.2)
    assert len(post.plot.fit(label="two").axes) == 2
    assert "two" in texts(post.plot.fit(ax=pyplot.subplots()[1]))
    assert len(post.plot.goodness_of_fit().axes) == 3


def test_several_predictors_are_plotted_against_the_prediction():
    table = pd.DataFrame({"age": X, "dose": X**2 % 3})
    post = fit(table, Y, 0.5, model=lambda x, m, b: m * x["age"].values + b * x["dose"].values)
    expected = post.best["m"] * table.age + post.best["b"] * table.dose
    assert post.plot.fit().axes[0].lines[0].get_xdata() == pytest.approx(expected)
    main, under = post.plot.fit(against="dose").axes
    assert under.get_xlabel() == "dose" and (main.lines[0].get_xdata() == table.dose).all()


@pytest.mark.parametrize("indexing", ["xy", "ij"])
def test_an_image_has_its_first_predictor_across(indexing):
    grid = tuple(np.meshgrid(np.linspace(0, 6, 20), np.linspace(0, 2, 15), indexing=indexing))
    y = 3 * grid[0] + grid[1]
    y[0, 0] = np.nan
    post = fit(grid, y, 0.1, model=lambda x, m, b: m * x[0] + b * x[1])
    data, model, _ = (ax.collections[0].get_array() for ax in post.plot.fit().axes)
    assert data.shape == (15, 20) and data.mask.sum() == 1 and data[0, -1] == 18
    assert np.abs(data - model).max() < 1e-3


def test_rows_of_y_over_one_x_are_series():
    post = fit(
        X, np.array([Y, -Y]), 0.5, model=lambda x, m, b: np.array([1, -1])[:, None] * (m * x + b)
    )
    first, second = (model_curve(ax) for ax in post.plot.fit(residuals=False).axes)
    assert len(first[0]) > 50 and first[1] == pytest.approx(-second[1], abs=0.01)


def test_much_data_make_a_small_file_in_which_one_wild_point_shows():
    x = np.linspace(0, 10, 100_000)
    y = np.random.default_rng(0).normal(2 * x + 1, 1)
    y[500] = 40
    figure, file = fit(x, y, 1.0, ess=400).plot.fit(), io.BytesIO()
    figure.savefig(file, format="pdf")
    counts = figure.axes[0].collections[0].get_array()
    assert counts.sum() == len(x) and counts[-20:].sum() == 1
    assert file.tell() < 200_000


def test_the_datas_statistic_is_marked_among_the_replicates():
    post = fit(X, Y, 0.01)
    check, (ax,) = post.goodness_of_fit(), post.plot.goodness_of_fit().axes
    assert vertical_lines(ax) == [check.statistic] and ax.get_title("left").startswith("poor")
    assert (
        ax.get_xlim()[0]
        < np.median(check.replicate_statistics)
        < check.statistic
        < ax.get_xlim()[1]
    )


def test_an_estimates_curve_profile_and_bootstrap():
    estimate = cf.maximum_likelihood(line, cf.Dataset(X[::-1], Y[::-1], 0.5, x_errors=0.1), seed=1)
    x, curve = model_curve(estimate.plot.fit().axes[0])
    assert len(x) > 50 and curve == pytest.approx(line(x, **estimate.values))
    estimate = cf.maximum_likelihood(line, X, Y, 0.5, seed=1)
    quoted, digit = quoted_range(estimate.plot.profile("m", level=0.95).axes[0].get_title())
    expected = estimate.values["m"] + 1.96 * estimate.errors["m"] * np.array([-1, 0, 1])
    assert np.abs(quoted - expected).max() <= digit
    refits = estimate.bootstrap(500)
    figure = fit().plot.bootstrap(refits, "m")
    assert vertical_lines(figure.axes[0])[4] == np.median(refits["m"])
    assert {"posterior", "bootstrap"} <= set(texts(figure))


def test_a_sample_without_data_says_so():
    with pytest.raises(cf.InputError, match="only the result of a fit has data"):
        cf.sample(lambda a: -a * a, {"a": (-5, 5)}, **QUICK).plot.fit()


def two_fluxes(count, call=cf.fit_many, **options):
    """Errors of 4, correlated at 0.8. The second source has no data."""
    y = np.random.default_rng(0).normal(50, 7, (count, 2))
    y[1] = np.nan
    noise = cf.noise.Gaussian(covariance=[[16, 12.8], [12.8, 16]])
    priors = {"F": (0, 100), "G": (0, 100)}
    model = lambda x, F, G: F * (1 - x) + G * x  # noqa: E731
    return call(model, [0.0, 1.0], y, noise, priors=priors, **QUICK, **options)


def test_a_few_sources_have_named_ellipses_that_enclose_their_level():
    cat = two_fluxes(5, ids=["$a$", "empty", "c", "d", "e"])
    figure = cat.plot.ellipses(level=0.9)
    outlines = figure.axes[0].collections[0].get_paths()
    points = np.stack([cat["F"], cat["G"]], axis=-1)[cat.converged]
    inside = [path.contains_points(own) for path, own in zip(outlines, points, strict=True)]
    assert abs(np.mean(inside) - 0.9) < 4 * np.sqrt(0.09 / (4 * 400))
    assert r"\$a\$" in texts(figure) and "empty" not in texts(figure)
    ranges = np.array(cat.plot.sources("G").axes[0].collections[0].get_segments())[..., 0]
    assert np.array_equal(ranges, cat.summary()[["G_low", "G_high"]].dropna())
    (ax,) = cat.plot.across("correlation", "F", "G").axes
    assert vertical_lines(ax)[1] == pytest.approx(np.median(cat.across("correlation", "F", "G")))


def test_a_population_before_and_after_shrinkage(tmp_path):
    pop = two_fluxes(12, cf.fit_population, population=["F", "G"], ess=100)
    before, after = pop.plot.shrinkage().axes
    for ax, cat in ((before, pop.independent), (after, pop)):
        means = cat.summary()[["F_mean", "G_mean"]].dropna().to_numpy()
        assert ax.lines[0].get_xydata() == pytest.approx(means)
    assert before.get_xlim() == after.get_xlim()
    assert {"independent", "in the population"} <= set(texts(pop.plot.shrinkage("G")))
    page = cf.load(pop.save(tmp_path / "pop.nc")).report(tmp_path / "pop.html").read_text()
    assert "corr_F_G" in page and "Shrinkage of F and G" in page
    with pytest.raises(cf.InputError, match="no prior apart"):
        pop.hyper.plot.prior()


def test_many_sources_have_dots_histograms_and_a_few_ellipses():
    y = np.random.default_rng(0).normal(line(X, np.linspace(0, 3, 150)[:, None], 1), 0.5)
    cat = cf.fit_many(line, X, y, 0.5, priors={"m": (-9, 9), "b": (-9, 9)}, **QUICK)
    (ax,) = cat.plot.ellipses(where=np.arange(150) < 100).axes
    assert np.array_equal(ax.lines[0].get_xdata(), cat.summary()["m_mean"][:100])
    assert 5 <= len(ax.collections[0].get_paths()) <= 40
    assert "typical 95 % range" in texts(cat.plot.sources())
    undefined = cat.derive(none=lambda m: m * np.nan).plot
    assert "none" in texts(undefined.sources()) and "none" in texts(undefined.ellipses("none"))
    counts = cat.plot.goodness_of_fit().axes[0].patches[-1].get_data().values
    assert counts.sum() == 150 and stats.chisquare(counts).pvalue > 1e-4
