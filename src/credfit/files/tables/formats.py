"""Telling a table's format from its content, since names such as .dat and .txt say nothing."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from credfit.errors import InputError
from credfit.files.tables.delimited import Delimited
from credfit.files.tables.table import Table

MOST_BYTES = 4 * 10**9
LONGEST_LINE = 10**6
# Below this size, importing pandas takes longer than reading the file cell by cell.
BULK_BYTES = 2_000_000
_TOP_BYTES = 100_000

_IPAC_TYPE = rb" *(?:double|real|float|int|integer|long|char|date|[drfilc]) *\|"
_EXCEL = "an Excel workbook (.xlsx)"
# What the top of each holds: a part that is quick to find, and then the whole pattern.
_FORMATS = {
    "FITS": (b"SIMPLE", rb"\ASIMPLE  ="),
    "Parquet": (b"PAR1", rb"\APAR1[\x00-\x1f]"),
    _EXCEL: (b"PK", rb"\APK\x03\x04"),
    "ECSV": (b"%ECSV", rb"\A\s*# %ECSV"),
    "a VOTable": (b"VOTABLE", rb"<(?:\w+:)?VOTABLE\b"),
    "MRT": (b"Byte-by-byte", rb"\n *Byte-by-byte Description"),
    "IPAC": (b"|", rb"\| *\n\|(?:%b)+ *\n(?!\|-)" % _IPAC_TYPE),
    "SExtractor": (b"#   1 ", rb"\A#   1 [A-Z]\w* .*\n# +\d+ [A-Z]\w* "),
    "LaTeX": (b"\\", rb"\\begin\{(?:tabular|longtable|deluxetable)|&[^&\n]*\\\\ *\n"),
}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "this is an old or password-protected workbook; save it as .xlsx or CSV",
    b"\x89HDF": "this is an HDF5 or netCDF file; save the table as Parquet, FITS or CSV",
    b"BZh91AY": "this is compressed with bzip2; unpack it",
    b"\xfd7zXZ": "this is compressed with xz; unpack it",
}
_GZIP = b"\x1f\x8b"


def open_table(
    path: Path,
    wanted: Sequence[str],
    cleanup: ExitStack,
    *,
    sheet: str | None,
    missing: Collection[str],
    decimal: str | None,
) -> Table:
    """The table in ``path`` that has the ``wanted`` columns. It lasts until ``cleanup`` ends."""
    path.stat()  # says best why there is no such file
    if not path.is_file():
        raise InputError("this is a folder or a pipe; give a file")
    if (top := _top(path)).startswith(_GZIP):
        top = _top(path := _unpacked(path, cleanup))
    for signature, reason in _UNREAD.items():
        if top.startswith(signature):
            raise InputError(reason)
    top = top.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    kinds = (k for k, (part, whole) in _FORMATS.items() if part in top and re.search(whole, top))
    kind = next(kinds, None)
    if kind not in ("FITS", "Parquet"):  # which need no parsing
        _check_size(path.stat().st_size)
    if kind is not None:
        return _read_as(kind, path, wanted, sheet)
    lines = partial(_lines, path)
    if path.stat().st_size <= BULK_BYTES:
        return Delimited(lines, wanted)
    from credfit.files.tables.bulk import Bulk

    return Bulk(path, lines, wanted, missing, decimal)


def _top(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_TOP_BYTES).removeprefix(b"\xef\xbb\xbf")


def _lines(path: Path) -> Iterator[str]:
    # A byte that is not UTF-8 can only spoil a label: no number contains one.
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        while line := stream.readline(LONGEST_LINE + 1):
            if len(line) > LONGEST_LINE:
                raise InputError(f"a line has over {LONGEST_LINE:,} characters; is this a table?")
            yield line


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"the table has {size:,} bytes or more, and the limit is {MOST_BYTES:,}; "
            "save only the columns to be fitted, or save it as Parquet or FITS"
        )


def _unpacked(path: Path, cleanup: ExitStack) -> Path:
    import gzip
    import tempfile
    import zlib

    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "table")
    try:
        with gzip.open(path) as packed, copy.open("wb") as unpacked:
            while chunk := packed.read(2**20):
                unpacked.write(chunk)
                _check_size(unpacked.tell())
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"the compressed file is damaged or incomplete ({error})") from error
    return copy


def _read_as(kind: str, path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    from credfit.files.tables import described, latex, workbook

    reader = {
        "FITS": described.read_fits,
        "Parquet": described.read_parquet,
        "a VOTable": described.read_votable,
        _EXCEL: workbook.read_workbook,
        "LaTeX": latex.read_latex,
    }.get(kind, partial(described.read_ascii, kind.lower()))
    try:
        if kind == _EXCEL:
            from zipfile import ZipFile

            with ZipFile(path) as archive:
                if "[Content_Types].xml" not in archive.namelist():
                    raise InputError("this is a zip archive or an .ods; give a table or an .xlsx")
                _check_size(sum(part.file_size for part in archive.infolist()))
        # The libraries remark on styles and departures from standards, which leave numbers alone.
        with warnings.catch_warnings(action="ignore"):
            return reader(path, wanted, sheet)
    except InputError:
        raise
    except Exception as error:  # each library has its own, and a damaged file can raise any
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"this looks like {kind}, but cannot be read as such ({cause}); "
            "fetch it again if it is incomplete, or save it as CSV"
        ) from error
