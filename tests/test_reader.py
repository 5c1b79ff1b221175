"""A table as people save or type it gives the clean file's numbers, or says what is wrong."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import credfit as cf
from credfit.errors import InputError
from credfit.files.tables import bulk, delimited, formats

CLEAN = "x,y,err\n1.5,2.25,0.5\n2,-4.5,0.25\n1200.5,6.75,1\n"
EXPECTED = [[1.5, 2, 1200.5], [2.25, -4.5, 6.75], [0.5, 0.25, 1]]
HEADER, ROWS = CLEAN.split("\n", 1)
SPACED = ROWS.replace(",", "  ")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(template, text=CLEAN):
    return "".join(template.format(line) + "\n" for line in text.splitlines())


@pytest.fixture(params=["cell by cell", "in bulk"])
def read(request, tmp_path, monkeypatch):
    """Every case goes through both the small-file and the large-file path."""
    if request.param == "in bulk":
        monkeypatch.setattr(formats, "BULK_BYTES", 0)
        # Otherwise the check of the first rows would cover for pandas in these short files.
        monkeypatch.setattr(bulk, "_CHECKED_ROWS", 1)

    def read(content, **options):
        path = tmp_path / "table.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cf.read(path, **{"x": "x", "y": "y", "errors": "err", **options})

    return read


def numbers(data):
    used = data.x[data.layout.used], data.y, data.points.settings["sd"]
    return [np.broadcast_to(column, data.y.shape).tolist() for column in used]


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "ampersands": CLEAN.replace(",", " & "),
    "spaces": each_line("  {} ", CLEAN.replace(",", "   ")),
    "tabs for alignment": "x\t\ty\terr\n1.5\t\t2.25\t0.5\n2\t\t\t-4.5\t0.25\n1200.5\t6.75\t1\n",
    "comma and space": CLEAN.replace(",", ", "),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "markdown": "```\n|x|y|err|\n|---|---|---|\n" + each_line("|{}|", ROWS.replace(",", "|")),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": each_line('"{}"', GERMAN.replace(";", '","')),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200"),
    "typographic minus": CLEAN.replace("-", "−"),
    "fortran exponent": CLEAN.replace("1200.5", "1.2005D+03"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "latin-1 label": ("x (µm),y,err\n" + ROWS).encode("latin-1"),
    "header case and spaces": " X , Y ,Err \n" + ROWS,
    "units in the header": "x (s)  y [m / s]  err (m / s)\n" + SPACED,
    "empty rows": "\n" + CLEAN.replace("\n", "\n \n\n") + ",,\n,,\n",
    "comments": "# y against x\n" + CLEAN.replace("\n2,", "\n# 7,8,9\n2,") + "% end\n",
    "trailing comment": CLEAN.replace("0.25", "0.25  # cloudy, windy"),
    "commented-out row": "name,x,y,err\n" + each_line("a,{}", ROWS) + "#b,7,8,9\n",
    "indented comment": "name,x,y,err\n" + each_line("a,{}", ROWS) + " %b,7,8,9\n",
    "commented header": "# run 7\n# x y err\n# s m m\n" + SPACED,
    "labelled header": "# columns: x, y, err\n" + SPACED,
    "title": "Run 7, y against x\n\n" + CLEAN,
    "title with an open quote": '"Best run\n' + CLEAN,
    "title as wide as the table": "y vs x\nx y err\n" + SPACED,
    "export details": "sep=,\nExposure,30,\nDate,2020-01-01,\n,,\n" + CLEAN,
    "group row": "Time,Signal,Signal\n" + CLEAN,
    "units row": HEADER + "\ns,1/s,1/s\n" + ROWS,
    "units row of dashes": HEADER + "\n-,,--\n" + ROWS,
    "quoted": each_line('"{}"', CLEAN.replace(",", '","')),
    "trailing separator": HEADER + "\n" + each_line("{},", ROWS),
    "labels with spaces": "name\tx\ty\terr\n" + each_line("NGC 33\t{}", ROWS.replace(",", "\t")),
    "quoted labels": "name x y err\n" + each_line('"NGC 33" {}', SPACED),
    "row labels of R": '"x" "y" "err"\n"1" 1.5 2.25 0.5\n"2" 2 -4.5 0.25\n"3" 1200.5 6.75 1\n',
    "row labels of pandas": pd.read_csv(io.StringIO(CLEAN)).to_string(),
    "a note on one row": "x,y,err,note\n" + ROWS.replace("0.25", '0.25,"wind,\nthen rain"'),
}


@pytest.mark.parametrize("case", SAME_TABLE)
def test_same_numbers_as_the_clean_file(read, case):
    data = read(SAME_TABLE[case])
    assert numbers(data) == EXPECTED
    assert data.layout.left_out == 0


@pytest.mark.parametrize(
    "content", [ROWS, SPACED, CLEAN, "My run\n" + ROWS, GERMAN[8:], GERMAN[8:].replace(";", " ")]
)
def test_columns_by_position(read, content):
    assert numbers(read(content, x="col1", y="col2", errors="col3")) == EXPECTED


@pytest.mark.parametrize("row", ["3,,1", "3,4,", "NaN,4,1", "3,n/a,1", "#N/A,4,1", "3,-,1"])
def test_missing_cells_are_left_out_and_counted(read, row):
    data = read(CLEAN + row + "\n")
    assert numbers(data) == EXPECTED
    assert data.layout.left_out == 1


def test_a_row_without_x_never_reaches_the_model(read, tmp_path):
    def centred(x, m, b):
        return m * (x - x.mean()) + b

    gap = CLEAN.replace("\n2,", "\n,7,1\n2,")
    rows = np.ix_([0, 2, 3], [0, 2, 3])
    matrix, groups = np.diag([0.1, 0.2, 0.3, 0.4]) + 0.05, np.array(list("abba"))
    data = read(gap, covariance=matrix, calibration=(0.1, list(groups)))
    clean = read(CLEAN, covariance=matrix[rows], calibration=(0.1, groups[[0, 2, 3]]))
    found, expected = (cf.maximum_likelihood(centred, each) for each in (data, clean))
    assert found.values == expected.values
    assert "1 masked or NaN point was left out" in found.notes
    flags = read(gap, upper_limits=[0, 0, 1, 0], x_errors=np.arange(1, 5) / 10)
    assert flags.points.upper.tolist() == [0, 1, 0]
    assert flags.given["x_errors"].tolist() == [0.1, 0.3, 0.4]
    post = cf.fit(centred, read(gap), seed=1)
    (saved,) = cf.load(post.save(tmp_path / "fit.nc"), centred).datasets.values()
    assert (saved.x.tolist(), saved.layout.left_out) == (EXPECTED[0], 1)


REFUSED = [
    (CLEAN + "\n# note\n3,4,0\n", "line 7, column 'err': 0 cannot be an error"),
    (CLEAN + "3,,1\n3,4,-1\n3,4,-2\n", r"line 6 \(and 1 more\), column 'err': -1 cannot"),
    (CLEAN + "3,inf,1\n", "line 5, column 'y': inf is not finite"),
    (CLEAN + "<6.6,3,1\n", "line 5, column 'x': <6.6 is a limit"),
    (HEADER + "\n3,<6.6,\n" + ROWS, "line 2, column 'err': the limit .* limit_sigma=3"),
    (CLEAN + "3,4,<0.1\n", "line 5, column 'err': <0.1 is a limit, but 'y' has another"),
    (CLEAN + "3,± 1,1\n", "line 5, column 'y': ± 1 is not a plain number"),
    (CLEAN + "3,12²,1\n", "'12²' is not a number"),
    (CLEAN + "3,1.2 ± 0.1 × 10^3,1\n", "line 5, column 'y'.* is not a number"),
    (CLEAN + "2020-01-31,4,1\n", "line 5, column 'x': '2020-01-31' is a date"),
    (CLEAN + "3,1_0,1\n", "line 5, column 'y': '1_0' is not a number"),
    (HEADER + "\nabout 3,4,1\n" + ROWS, "line 2, column 'x': 'about 3' is not a number"),
    (CLEAN + "3,-99,1\n", "line 5, column 'y': -99 looks like a filler.*missing=-99"),
    (CLEAN + "3,4,-999.0\n", "line 5, column 'err'.*missing=-999"),
    (CLEAN + "3,99.99,1\n", "missing=99.99"),
    (CLEAN + "3,1e30,1\n", r"missing=1e\+30"),
    (CLEAN + "3,4\n", "line 5 has 2 cells where the table has 3"),
    (CLEAN + "3,4,5,1\n", "line 5 has 4 cells"),
    ("x y err z\n" + each_line("{} 7", SPACED) + "3 1 7\n", "line 5 has 3 cells"),
    ("x,y,err\n1,5,2,5,0,5\n2,5,3,5,0,5\n", "line 1 has 3 names, but line 2 has 6 cells"),
    ("x;y;err\n1;1,234;2\n2;2,345;2\n", "line 2, column 'y': '1,234'.*decimal="),
    ("x;y;err\n1;987;2\n2;1.234;2\n", "line 3, column 'y': '1.234'.*decimal="),
    (GERMAN + "3;1.234;1\n", "line 5, column 'y': '1.234'.*decimal="),
    ("n,x,y,err\n" + each_line("a,{}", ROWS) + "Total,9,9,9\n", "line 5: 'Total'"),
    ("x,y,err,n\n" + each_line('{},"', ROWS) + "3,4,1,\n", "line 3 lies inside a quote"),
    ("time,flux,err\n" + ROWS, "no column 'x'; the columns are time, flux, err$"),
    ("Run\na,b,c\ns,m,m\n" + ROWS, "the columns are a, b, c$"),
    ("x y err\n1 2 3 4\n2 3 4 5\n", "line 1 has 3 names, but line 2 has 4 cells"),
    ('"x" "y" "err"\n1 2 3 4\n2 3 4 5\n', "line 1 has 3 names, but line 2 has 4 cells"),
    ("x in y err\n" + SPACED, "line 1 has 4 names, but line 2 has 3 cells"),
    ("x,y,err\n1,300,1\n2,450,1\n3,600,1\n4,150,1\n5,999,1\n", "line 6.*missing=999"),
    (ROWS, "the columns are col1, col2, col3"),
    ("x,y,y\n" + ROWS, "choose col2 or col3"),
    ("x,y,err\n1,2,\n3,4,\n", "column 'err' has no errors"),
    (HEADER, "no rows of numbers"),
    ("", "empty"),
    (CLEAN.encode("utf-16"), "not UTF-8"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_remedies_work(read):
    assert numbers(read(CLEAN + "3,-99.0,1\n4,bad,1\n", missing=["-99", "bad"])) == EXPECTED
    assert numbers(read(CLEAN + "3,4,0\n3,4,-1\n", skip_bad_errors=True)) == EXPECTED
    assert read(CLEAN + "3,-99,1\n", keep=[-99]).y[-1] == -99
    doubtful = "x;y;err\n1;1,234;2\n2;1.234;2\n"
    assert read(doubtful, decimal=",").y.tolist() == [1.234, 1234]
    assert read(doubtful, decimal=".").y.tolist() == [1234, 1.234]


def test_fillers_among_their_like_are_fitted(read):
    data = read("x,y,err\n" + "".join(f"{i},{-i},1\n" for i in range(100)))
    assert (data.x[-1], data.y[-1]) == (99, -99)
    assert len(data.notes) == 1
    assert "'y' holds -99" in data.notes[0]
    assert "'y' holds 99" in read("x,y,err\n1,99,1\n2,95,1\n3,99,1\n").notes[0]


def test_what_is_skipped_or_assumed_is_noted(read):
    assert "line 2" in read(SAME_TABLE["units row"]).notes[0]
    assert "from line 1" in read("7,8,9\n" + CLEAN).notes[0]
    assert "leaving out 'flag'" in read("x,y,err,flag\n" + ROWS).notes[0]


def test_exact_name_comes_before_another_case(read):
    assert read("t,T,err\n" + ROWS, x="t", y="T").y.tolist() == EXPECTED[1]


def test_one_column_with_decimal_commas(read):
    assert read("y\n1,5\n2,25\n", x=None, errors=None).y.tolist() == [1.5, 2.25]


def test_a_number_for_the_errors(read):
    assert read(CLEAN, errors="0.5").noise.settings == {"sd": 0.5}
    with pytest.raises(InputError, match="must be positive"):
        read(CLEAN, errors="0")
    with pytest.raises(InputError, match="write col3 for the column"):
        read("x,y,250\n" + ROWS, errors="250")


def test_unreadable_files(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="absent.csv: No such file"):
        cf.read(tmp_path / "absent.csv", y="y")
    with pytest.raises(InputError, match="folder"):
        cf.read(tmp_path, y="y")
    monkeypatch.setattr(formats, "MOST_BYTES", 10)
    with pytest.raises(InputError, match="the limit is 10;"):
        read(CLEAN)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), (" ", ".")])
def test_large_files_are_read_exactly_and_in_bulk(tmp_path, monkeypatch, separator, decimal):
    values = np.random.default_rng(1).lognormal(0, 5, size=(40_000, 3))
    values[30_000, 2] = np.nan
    rows = (separator.join(map(repr, row)).replace(".", decimal) for row in values.tolist())
    path = tmp_path / "large.txt"
    path.write_text("\n".join(["# a title", separator.join("xye"), *rows]))
    monkeypatch.delattr(delimited.Delimited, "texts")
    data = cf.read(path, x="x", y="y", errors="e")
    assert numbers(data) == np.delete(values, 30_000, axis=0).T.tolist()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "other", ["# cloud, wind", "  % 7,8,9", "// café", "x,y,e", ",,", "--------", "{} # cloud"]
)
def test_lines_that_are_no_rows_keep_a_large_file_in_bulk(tmp_path, monkeypatch, other, ending):
    rows = [f"{i + 0.5},{-i / 4 - 0.1},2" for i in range(1, 300)]
    expected = np.array([row.split(",") for row in rows], float).T.tolist()
    rows[200:201] = [other.format(rows[200])] + [rows[200]] * ("{}" not in other)
    path = tmp_path / "large.txt"
    path.write_bytes(ending.join(["x,y,e", *rows]).encode("latin-1"))
    monkeypatch.setattr(formats, "BULK_BYTES", 0)
    monkeypatch.delattr(delimited.Delimited, "texts")
    assert numbers(cf.read(path, x="x", y="y", errors="e")) == expected


@pytest.mark.parametrize("above", ["Run\r\r", '"Best run\n'])
def test_a_constant_column_keeps_in_step_whatever_is_above(read, above):
    ending = above[-1]
    data = read(above + ending.join(["x,y,err", "1,2.5,1", "2,3.5,1", "3,4.5,1", "4,5.5,1"]))
    assert numbers(data) == [[1, 2, 3, 4], [2.5, 3.5, 4.5, 5.5], [1] * 4]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    values=st.lists(st.tuples(*[st.integers(-900, 900).map(lambda n: n / 16)] * 3), min_size=1),
    separator=st.sampled_from([",", ", ", ";", "; ", "\t", "|", " ", "   "]),
    form=st.sampled_from(["{:g}", "{:.4f}", "{:.6e}", '"{:g}"']),
    decimal=st.sampled_from(".,"),
    title=st.sampled_from(["", "Run 7\n", "# y against x\n\n", "Gain: 2.5\n"]),
    comment=st.sampled_from(["", "#", "# "]),
)
def test_no_style_is_misread(tmp_path_factory, values, separator, form, decimal, title, comment):
    if "," in separator and '"' not in form:
        decimal = "."
    rows = [separator.join(form.format(v).replace(".", decimal) for v in row) for row in values]
    path = tmp_path_factory.getbasetemp() / "styled.txt"
    path.write_text(title + "\n".join([comment + separator.join("xzy"), *rows]))
    try:
        data = cf.read(path, x="x", y="y")
    except InputError as error:
        assert "decimal=" in str(error)
        data = cf.read(path, x="x", y="y", decimal=decimal)
    assert list(zip(data.x, data.y, strict=True)) == [(row[0], row[2]) for row in values]


@pytest.mark.parametrize(
    ("name", "columns", "rows", "first"),
    [
        ("hogg2010/data_allerr.dat", "x y sigm_y", 20, [201, 592, 61]),
        ("firas/firas_monopole_spec_v1.txt", "col1 col3 col4", 43, [2.27, 5, 14]),
        ("pantheon/lcparam_DS17f.txt", "zcmb mb dmb", 40, [0.014, 14.57001926, 0.0311]),
        ("nist/Misra1a.dat", "x y col1", 14, [77.6, 10.07, 10.07]),
        (
            "dustpedia/dustpedia_cigale_results_final_version.csv",
            "Tdust__K Mdust__Msol Mdust_err",
            814,
            [24.43, 6.896e6, 1.484e6],
        ),
    ],
)
def test_published_files(shared_data, name, columns, rows, first):
    x, y, errors = columns.split()
    data = cf.read(shared_data / name, x=x, y=y, errors=errors)
    assert len(data.y) == rows
    assert [column[0] for column in numbers(data)] == first
