"""Error bars, limits, units and fillers, as tables state them."""

import astropy.units as u
import numpy as np
import pytest

import credfit as cf
from credfit.files.tables import bulk, formats


@pytest.fixture(params=["cell by cell", "in bulk"])
def read(request, tmp_path, monkeypatch):
    if request.param == "in bulk":
        monkeypatch.setattr(formats, "BULK_BYTES", 0)
        monkeypatch.setattr(bulk, "_CHECKED_ROWS", 1)

    def read(text, **options):
        (path := tmp_path / "table.txt").write_text(text, encoding="utf-8")
        return cf.read(path, **{"x": "x", "y": "y", **options})

    return read


def settings(data):
    return {name: np.round(value, 12).tolist() for name, value in data.points.settings.items()}


@pytest.mark.parametrize("separator", [";", " "])
@pytest.mark.parametrize(
    "cell",
    [
        *("-21.5 ± 0.43", "-21.5±0.43", "−21.5 +/- 0.43", "-21.5+-0.43", "-21.5±2%", "-21.50(43)"),
        *(
            r"$-21.5\pm0.43$",
            "(-2.15±0.043)e1",
            "(-215±4.3)×10⁻¹",
            "-2.15e1±4.3e-1",
            "-21,5 ± 0,43",
        ),
    ],
)
def test_a_value_with_its_error(read, cell, separator):
    data = read("x,y\n1,5 ± 1\n2,@\n3,--\n".replace(",", separator).replace("@", cell))
    assert data.y == pytest.approx([5, -21.5])
    assert settings(data) == {"sd": [1, 0.43]}


@pytest.mark.parametrize(
    "cell", ["4 +0.2 -0.1", "4+0.2/-0.1", "$4^{+0.2}_{-0.1}$", "4_{-0.1}^{+0.2}"]
)
def test_asymmetric_cells(read, cell):
    data = read(f"x,y\n1,5 ± 1\n2,{cell}\n")
    assert type(data.noise) is cf.noise.Asymmetric
    assert settings(data) == {"minus": [1, 0.1], "plus": [1, 0.2]}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x,y,e\n1,5,1\n2,<6.6,\n3,≥ 9,0.5\n", {}),
        ("x y e\n1 5 1\n2 < 6.6 nan\n3 >9 0.5\n", {}),
        ("x,y,e\n1,5,+/-1\n2,,<6.6\n3,>9,±0.5\n", {}),
        ("x,y\n1,5±1\n2,<6.6\n3,>1.5\n", {"errors": None}),
        ("x,l_y,y,e\n1,,5,1\n2,<,6.6,\n3,>,9,0.5\n", {}),
        ("x,y,e,is_ul,lolim\n1,5,1,False,0\n2,6.6,0,True,0\n3,9,0.5,False,1\n", {}),
        ("x,y,e,f\n1,5,1,no\n2,6.6,,yes\n3,9,0.5,>\n", {"upper_limits": "f"}),
    ],
)
def test_limits(read, text, options):
    options = {"errors": "e", **options}
    data = read(text, limit_sigma=3, **options)
    assert data.y[:2].tolist() == [5, 6.6]
    assert (data.points.upper.tolist(), data.points.lower.tolist()) == ([0, 1, 0], [0, 0, 1])
    assert settings(data) == {"sd": [1, 2.2, 0.5]}
    with pytest.raises(cf.InputError, match="line 3.* has no error; .* limit_sigma=3"):
        read(text, **options)


def test_the_noise_of_a_limit_in_magnitudes(read):
    data = read("x,y (mag),e\n1,20,0.1\n2,>24,\n", errors="e", limit_sigma=5)
    assert data.points.settings["sd"] == pytest.approx([0.1, 2.5 * np.log10(np.e) / 5])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x,y (Jy),e (mJy)\n1,2,500\n2,4,250\n", {}),
        ("x,y,e\ns,Jy,mJy\n1,2,500\n2,4,250\n", {}),
        ("x,y [Jy],e [%]\n1,2,25\n2,4,6.25\n", {}),
        ("x,y [Jy],e\n1,2,25 %\n2,4,0.25\n", {}),
        ("x,y,e,Unit\n1,2,0.5,Jy\n2,4000,250,milliJy\n", {}),
        ("x,y (mJy),e (mJy)\n1,2,0.5\n2,4,0.25\n", {"units": {"y": "Jy"}}),
        ("x,y (m),e\n1,2,500\n2,4,250\n", {"units": {"y": u.Jy, "e": "mJy"}}),
    ],
)
def test_units_are_converted(read, text, options):
    data = read(text, errors="e", **options)
    assert (data.y.tolist(), data.unit, settings(data)) == ([2, 4], u.Jy, {"sd": [0.5, 0.25]})


def test_a_column_of_units_belongs_to_the_one_before_it(read):
    data = read("y,x,x_err,unit\n1,2,1,s\n2,3000,500,ms\n", errors=1, x_errors="x_err")
    assert (data.x.tolist(), data.y.tolist(), data.x_units) == ([2, 3], [1, 2], [u.s])
    assert data.given["x_errors"].tolist() == [1, 0.5]


@pytest.mark.parametrize("header", ["x y e", "x y ± e", "# x y e"])
def test_a_sign_between_two_named_columns(read, header):
    assert settings(read(f"{header}\n1 2 ± 0.1\n2 3 ± 0.2\n", errors="e")) == {"sd": [0.1, 0.2]}


def test_cells_without_an_error_are_not_dropped_unasked(read):
    with pytest.raises(cf.InputError, match="line 2, column 'y': 12 has no error"):
        read("x,y\n1,12\n2,13±1\n")


def test_units_that_do_not_convert(read):
    with pytest.raises(cf.InputError, match="'e' is in s, which cannot be converted to Jy"):
        read("x,y (Jy),e (s)\n1,2,3\n", errors="e")
    mixed = "x,y,unit\n1,2,Jy\n2,14,mag\n3,4,Jy\n"
    with pytest.raises(cf.InputError, match='where="unit=Jy"'):
        read(mixed)
    assert read(mixed, where="unit=Jy").y.tolist() == [2, 4]
    assert "taken to be in the unit" in read("x,y (a.u.),e (1 sd)\n1,2,3\n", errors="e").notes[0]


WIDE = "x,dx,y,lo,hi,rho,kit,cal\n1,.1,5,-1,2,.5,A,.05\n2,.2,,-1,2,.5,A,.05\n3,.3,7,-3,4,0,B,.1\n"


def test_columns_stand_for_arrays(read):
    assert settings(read(WIDE, errors=("lo", "hi"))) == {"minus": [1, 3], "plus": [2, 4]}
    data = read(WIDE, errors=cf.noise.Outliers("hi", scatter="dx", width="w"))
    assert (settings(data), data.fitted["width"]) == ({"sd": [2, 4], "scatter": [0.1, 0.3]}, "w")
    data = read(WIDE, errors="hi", x_errors="dx", xy_correlation="rho", calibration=("cal", "kit"))
    assert data.calibration.loadings.tolist() == [[0.05, 0], [0, 0.1]]
    assert data.given["x_errors"].tolist() == [0.1, 0.2, 0.3]
    assert data.given["xy_correlation"].tolist() == [0.5, 0.5, 0]
    assert read("x,y\n1±0.1,5±1\n2,6±1\n").given["x_errors"].tolist() == [0.1, 0]
    assert [part.tolist() for part in read(WIDE, x=["x", "hi"]).x] == [[1, 2, 3], [2, 2, 4]]
    with pytest.raises(cf.InputError, match="no column 'high'"):
        read(WIDE, errors=cf.noise.StudentT("high"))


def test_a_column_called_scatter_is_read(read):
    assert settings(read("x,y,scatter\n1,2,3\n2,3,4\n", errors="scatter")) == {"sd": [3, 4]}


@pytest.mark.parametrize(
    ("where", "kept"),
    [("kit=B", [7]), (["kit!=B", "x<2"], [5]), ("x=1.0,3", [5, 7]), ("kit!~A,C", [7])],
)
def test_conditions(read, where, kept):
    assert read(WIDE + "9,9,bad,9,9,9,C,9\n" * (where == "kit=B"), where=where).y.tolist() == kept


def column(values):
    return "x,y\n" + "".join(f"{row}.5,{value}\n" for row, value in enumerate(values))


@pytest.mark.parametrize(
    ("places", "filler", "copies"),
    [(2, 999, 1), (1, 9999, 1), (0, 999, 3), (3, -99, 1), (3, 99, 1)],
)
def test_a_filler_among_values_of_its_size_is_refused(read, places, filler, copies):
    values = np.random.default_rng(0).uniform(-2, 2, 100) * filler
    text = column([*values.round(places), *[filler] * copies])
    with pytest.raises(cf.InputError, match=f"line 102.* missing={filler},"):
        read(text)
    assert len(read(text, missing=[filler]).y) == 100


def test_a_heap_of_fillers_among_dense_counts_is_refused(read):
    with pytest.raises(cf.InputError, match="missing=999,"):
        read(column([*np.random.default_rng(0).poisson(1000, 1000), *[999] * 40]))


def test_real_values_that_look_like_fillers_pass(read):
    assert not read(column(np.linspace(0, 999, 50))).notes
    assert not read(column([-1000, 0, 1000, 2000])).notes
    counts = read(column([*np.random.default_rng(0).poisson(1000, 200), 999]))
    assert "holds 999, which was fitted" in str(cf.fit(lambda x, level: level, counts, seed=1))


def test_few_columns_of_counts_are_refused(tmp_path):
    """A 999 in them is there by chance, and the rule allows false alarms in 2 % of columns."""
    rng, refused, trials = np.random.default_rng(0), 0, 300
    for _ in range(trials):
        (path := tmp_path / "counts.csv").write_text(column(rng.integers(800, 1500, 12)))
        try:
            cf.read(path, y="y")
        except cf.InputError:
            refused += 1
    assert refused < 0.02 * trials + 3 * np.sqrt(0.02 * trials)
