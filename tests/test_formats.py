"""Every format gives the same Dataset, with its units and masks, or says what is wrong."""

import gzip
import zipfile

import astropy.units as u
import numpy as np
import openpyxl
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from astropy.time import Time

import credfit as cf
from credfit.files.tables import formats

NAMES = {"x": "t", "y": "flux", "errors": "err"}
WITH_UNITS = ["ascii.ecsv", "fits", "votable", "ascii.ipac", "ascii.mrt", "parquet"]


@pytest.fixture
def table():
    flux = MaskedColumn([1.5, -2.25, 7.0, 4.0], mask=[0, 0, 1, 0], unit="Jy")
    columns = [["a", "b", "c", "d"], [1, 2, 3, 4] * u.s, flux, [500, 250, 100, 125] * u.mJy]
    return Table(columns, names=["name", "t", "flux", "err"])


def assert_same(data, errors=(0.5, 0.25, 0.125)):
    assert data.x.tolist() == [1, 2, 3, 4]
    assert (data.y.tolist(), data.layout.left_out) == ([1.5, -2.25, 4], 1)
    np.testing.assert_allclose(data.points.settings["sd"], errors, rtol=1e-15)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", WITH_UNITS)
def test_units_and_masks_whatever_the_name(tmp_path, table, kind, packed):
    table.write(path := tmp_path / "table.dat", format=kind)
    if packed:
        path.write_bytes(gzip.compress(path.read_bytes()))
    data = cf.read(path, **NAMES)
    assert_same(data)
    assert (data.unit, data.x_units, data.labels) == (u.Jy, [u.s], {"x": "t", "y": "flux"})


@pytest.mark.parametrize("writer", ["to_parquet", "to_excel", "to_csv"])
def test_as_pandas_writes_them(tmp_path, table, writer):
    path = tmp_path / ("table.xlsx" if writer == "to_excel" else "table")
    getattr(table.to_pandas().set_index("t"), writer)(path)
    assert_same(cf.read(path, **NAMES), errors=[500, 250, 125])


def written(table, folder, kind):
    if kind == "xlsx":
        table.to_pandas().to_excel(folder / "table.xlsx", index=False)
        return folder / "table.xlsx"
    table.write(folder / "table", format=kind)
    return folder / "table"


@pytest.mark.parametrize("kind", [*WITH_UNITS, "xlsx"])
def test_a_missing_column_lists_the_others(tmp_path, table, kind):
    path = written(table, tmp_path, kind)
    with pytest.raises(cf.InputError, match="no column 'mass'; the columns are name, t, flux, err"):
        cf.read(path, y="mass")


@pytest.mark.parametrize("kind", ["fits", "votable", "parquet", "xlsx"])
def test_a_truncated_file_is_refused(tmp_path, table, kind):
    whole = (path := written(table, tmp_path, kind)).read_bytes()
    path.write_bytes(whole[: -2850 if kind == "fits" else len(whole) * 6 // 10])
    with pytest.raises(cf.InputError, match="cannot be read as such"):
        cf.read(path, **NAMES)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


ROWS = [[1, 1.5, 500], [2, "-2,25", 250], [3, "#N/A", 100], [], [4, 4, 125, 'a "note",\nor two']]


def test_a_sheet_laid_out_by_hand(tmp_path):
    rows = [["Run 7"], [], ["t", "Flux\n(Jy)", "err [mJy]"], *ROWS]
    path = workbook(tmp_path / "a.xlsx", notes=[["gain", 2]], data=[[None, *row] for row in rows])
    assert_same(cf.read(path, **NAMES))


def test_labels_in_a_sheet_are_not_comments(tmp_path):
    rows = [["#", "% yield"], ["#1", 12], ["# spilt", 0], ["#3", 14]]
    assert cf.read(workbook(tmp_path / "a.xlsx", data=rows), y="% yield").y.tolist() == [12, 14]


def test_two_sheets_with_the_columns_need_a_choice(tmp_path):
    header = ["t", "flux", "err"]
    path = workbook(tmp_path / "a.xlsx", old=[header, [1, 1.234, 1]], new=[header, *ROWS])
    with pytest.raises(cf.InputError, match='the sheets old, new all .* sheet="old"'):
        cf.read(path, **NAMES)
    assert_same(cf.read(path, **NAMES, sheet="New"), errors=[500, 250, 125])
    assert cf.read(path, **NAMES, sheet=2, decimal=",").y.tolist() == [1.234]


def test_formulas_give_their_results_or_are_refused(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["t", "flux"], [1, 3], [2, "=A3*4"]])
    with pytest.raises(cf.InputError, match="row 3, column 'flux'.* formula without its result"):
        cf.read(path, y="flux")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(saved := tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            part = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            new.writestr(name, part.replace(b"<v></v>", b"<v>8</v>"))
    assert cf.read(saved, y="flux").y.tolist() == [3, 8]


def test_the_size_limit_holds_for_what_is_packed(tmp_path, monkeypatch):
    (packed := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"y\n" + b"1\n" * 50_000))
    book = workbook(tmp_path / "a.xlsx", data=[["y"], *[[1]] * 2000])
    monkeypatch.setattr(formats, "MOST_BYTES", 50_000)
    for path in (packed, book):
        assert path.stat().st_size < 50_000
        with pytest.raises(cf.InputError, match="the limit is 50,000"):
            cf.read(path, y="y")


def test_fits_extensions_vectors_and_single_precision(tmp_path):
    flux = np.array([[1, 2, -99.9], [4, 5, 6]], dtype=">f4")
    spectra = Table({"id": ["a", "b"], "z": [0.1, 0.2], "flux": flux})
    parts = [fits.PrimaryHDU(), *map(fits.table_to_hdu, [Table({"gain": [1.0]}), spectra])]
    fits.HDUList(parts).writeto(path := tmp_path / "a.fits")
    with pytest.raises(cf.InputError, match="row 1, element 3, .* missing=-99.9,"):
        cf.read(path, y="flux")
    assert cf.read(path, y="flux", missing=-99.9).y.tolist() == [1, 2, 4, 5, 6]
    assert cf.read(path, y="flux", where="id=b").y.tolist() == [4, 5, 6]
    data = cf.read(path, x="z", y="flux[1]")
    assert (data.x.tolist(), data.y.tolist()) == ([0.1, 0.2], [2, 5])


def test_a_fits_time_is_one_number(tmp_path, table):
    table["t"] = Time([59000.25, 59001.5, 59002, 59003], format="mjd")
    table.write(path := tmp_path / "table.fits")
    assert cf.read(path, **NAMES).x.tolist() == [2459000.75, 2459002, 2459002.5, 2459003.5]


def test_the_types_of_an_rdb_table_are_not_units(tmp_path, table):
    table.write(path := tmp_path / "table.rdb")
    assert cf.read(path, **NAMES).unit is None


def test_a_sextractor_catalogue(tmp_path):
    (path := tmp_path / "sources.cat").write_text(
        "#   1 X_IMAGE       Position along x   [pixel]\n"
        "#   2 FLUX_AUTO     Flux               [count]\n"
        "#   3 FLUXERR_AUTO  RMS error          [count]\n"
        "1.5 20 2\n2.5 30 3\n"
    )
    data = cf.read(path, x="X_IMAGE", y="FLUX_AUTO", errors="FLUXERR_AUTO")
    assert (data.x.tolist(), data.y.tolist(), data.unit) == ([1.5, 2.5], [20, 30], u.count)


@pytest.mark.parametrize(("ending", "cause"), [("bz2", "bzip2"), ("xz", "xz"), ("zip", "zip arch")])
def test_other_archives_are_named(tmp_path, table, ending, cause):
    table.to_pandas().to_csv(path := tmp_path / f"table.csv.{ending}")
    with pytest.raises(cf.InputError, match=f": this is .*{cause}"):
        cf.read(path, **NAMES)


def test_a_table_in_memory_is_sent_to_dataset(table):
    with pytest.raises(cf.InputError, match=r"not a Table.*credfit\.Dataset"):
        cf.read(table, **NAMES)


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_nulls_lists_and_dates_in_parquet(tmp_path, unit):
    frame = pd.DataFrame({"n": pd.array([1, None, 3]), "v": [[1, 2], [3, 4], [5, 6]]})
    days = pd.date_range("2020-01-01", periods=3, unit=unit)
    frame.assign(day=days, span=days - days[0]).to_parquet(path := tmp_path / "a.pq")
    assert cf.read(path, x="n", y="v[0]").y.tolist() == [1, 5]
    with pytest.raises(cf.InputError, match="row 1, column 'day'.* is a date"):
        cf.read(path, x="day", y="n")
    with pytest.raises(cf.InputError, match="row 1, column 'span'"):
        cf.read(path, x="span", y="n")


NED = {"x": "Frequency", "y": "NED Photometry Measurement", "errors": "NED Uncertainty"}
SPT = {"x": "Frequency", "y": "Photometry Measurement", "errors": "Uncertainty"}
RXJ = {"x": "energy", "y": "flux", "errors": "flux_error"}
MIPS = {"y": "24mag", "errors": "e_24mag", "limit_sigma": 3}


@pytest.mark.parametrize(
    ("name", "options", "points", "limits", "first"),
    [
        (
            "crab_hess2006.ecsv",
            {"y": "dnde", "errors": ("dnde_errn", "dnde_errp")},
            12,
            0,
            1.81e-10,
        ),
        ("RXJ1713_HESS_2007.dat", RXJ | {"limit_confidence": 0.95}, 28, 1, 2.29e-10),
        ("taurus_spitzer_mrt.txt", MIPS, 208, 35, 8.28),
        ("SPT0452-50.bsv", SPT | {"limit_sigma": 3}, 9, 2, 6.6),
        (
            "ngc337_dale17_photometry.fits",
            {"y": "FNU_OBS", "errors": "FNU_UNC"},
            29,
            0,
            0.009406292,
        ),
        ("3C273_ned_photometry.xml", {"y": NED["y"], "where": "NED Units=Jy-Hz"}, 40, 0, None),
        ("pantheon_lightcurve_fits.tex", {"x": "z", "y": "m_b"}, 15, 0, 21.81),
    ],
)
def test_published_tables(shared_data, name, options, points, limits, first):
    data = cf.read(shared_data / "tables" / name, **options)
    masks = [mask for mask in (data.points.upper, data.points.lower) if mask is not None]
    assert (len(data.y), np.sum(masks)) == (points, limits)
    assert first is None or data.y[0] == pytest.approx(first, rel=1e-7)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("RXJ1713_HESS_2007.dat", RXJ, "row 28.* limit_sigma=3"),
        ("SPT0452-50.bsv", SPT, "line 18 .* limit_sigma=3"),
        ("taurus_spitzer_mrt.txt", MIPS | {"x": "3.6mag"}, 'is a limit.* where="l_3.6mag="'),
        ("3C273_ned_photometry.xml", NED | {"skip_bad_errors": True}, 'where="NED Units=Jy"'),
    ],
)
def test_published_tables_that_need_a_word(shared_data, name, options, message):
    with pytest.raises(cf.InputError, match=message):
        cf.read(shared_data / "tables" / name, **options)


PAPER = r"""Text with 50\% and R\&D. \begin{tabular}{ll} gain & 2 \end{tabular}
\begin{tabular}{l@{ }cc} \toprule
$t$ & \textbf{flux} & name \\  % & 3 & 4 \\
(s) & ($\mathrm{Jy}$) & \\ \midrule
1 & $1.5\pm0.5$ & A \& B \\[2pt]
2 & $-2.25 \pm 0.25$\tablenotemark{a} &
  \object{C} \\ \cline{1-2}
3 & \nodata & D \\
4 & $(40\pm1.25)\times10^{-1}$ & E
\end{tabular}"""


@pytest.mark.parametrize("kind", ["ascii.latex", "ascii.aastex", "paper"])
def test_latex(tmp_path, table, kind):
    if kind == "paper":
        (path := tmp_path / "paper.tex").write_text(PAPER)
    else:
        path = written(table, tmp_path, kind)
    data = cf.read(path, **NAMES | ({"errors": None} if kind == "paper" else {}))
    assert_same(data)
    assert (data.unit, data.x_units) == (u.Jy, [u.s])
