"""Writing a table as CSV, ECSV, FITS or Parquet."""

import io
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from credfit.errors import InputError
from credfit.files.atomic import atomic_write, destination

_Units = Mapping[str, Any]

_SIGNS = "[-=+@－＝＋＠]"
# A spreadsheet set to another separator starts a new cell in the middle of a quoted one.
_FORMULA_START = f'(^\\s*|[,;\t])("*{_SIGNS})'
_NUMBER = r"[-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], units: _Units) -> None:
    """Write ``frame`` in the format that the suffix names. A named index becomes a column.

    ``units`` gives astropy units by column; CSV has no place for them.
    """
    write = table_writer(path)
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"cannot write {os.fspath(path)}: two columns are called {repeated!r}")
    texts = _text_columns(frame)
    frame = frame.astype(dict.fromkeys(texts, "str")).fillna(dict.fromkeys(texts, ""))
    with atomic_write(path) as temporary, temporary.open("wb") as stream:
        write(frame, stream, units)


def table_writer(path: str | os.PathLike[str]) -> Callable[[pd.DataFrame, BinaryIO, _Units], None]:
    """The function for the format of ``path``. Call it early to fail before long work."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"cannot write {os.fspath(path)}: end the name in {', '.join(_WRITERS)}")
    destination(path)
    return _WRITERS[suffix]


def _is_text(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind not in "biuf"


def _text_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if _is_text(frame[name])]


def _as_text(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Put an apostrophe where a spreadsheet would see the start of a formula."""
    cells = cells.str.replace("[\r\n]+", " ", regex=True)  # ECSV is read line by line
    guarded = cells.str.replace(_FORMULA_START, r"\1'\2", regex=True)
    return guarded.mask(cells.str.fullmatch(_NUMBER), cells)


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy()
    for name in _text_columns(frame):
        frame[name] = _as_text(frame[name])
    return frame.set_axis(list(_as_text(pd.Series(frame.columns, dtype="str"))), axis=1)


def _write_rows(frame: pd.DataFrame, stream: BinaryIO) -> None:
    """Arrow formats numbers ten times as fast as pandas or astropy, and as exactly."""
    import pyarrow
    from pyarrow import csv

    spelled = frame.astype({name: "str" for name in frame if frame[name].dtype.kind == "b"})
    csv.write_csv(pyarrow.Table.from_pandas(spelled, preserve_index=False), stream)


def _empty_table(frame: pd.DataFrame, units: list[Any]) -> Any:
    """An astropy table with the columns of ``frame`` and no rows, to describe them."""
    from astropy.table import Table

    kinds = [str if _is_text(cells) else cells.to_numpy().dtype for _, cells in frame.items()]
    return Table(names=list(frame.columns), dtype=kinds, units=units)


def _write_csv(frame: pd.DataFrame, stream: BinaryIO, units: _Units) -> None:
    _write_rows(_without_formulas(frame), stream)


def _write_ecsv(frame: pd.DataFrame, stream: BinaryIO, units: _Units) -> None:
    guarded, header = _without_formulas(frame), io.StringIO()
    described = _empty_table(guarded, [units.get(name) for name in frame.columns])
    described.write(header, format="ascii.ecsv", delimiter=",")
    comments = [line for line in header.getvalue().splitlines() if line.startswith("# ")]
    stream.write("".join(f"{line}\n" for line in comments).encode())
    _write_rows(guarded, stream)


def _write_parquet(frame: pd.DataFrame, stream: BinaryIO, units: _Units) -> None:
    """The metadata are astropy's, whose own writer would pad every text to the longest."""
    import pyarrow
    from astropy.table.meta import get_yaml_from_table
    from pyarrow import parquet

    described = _empty_table(frame, [units.get(name) for name in frame.columns])
    texts = _text_columns(frame)
    lengths = {name: frame[name].str.len().to_numpy().max(initial=1) for name in texts}
    metadata = {f"table::len::{name}": str(length) for name, length in lengths.items()}
    metadata["table_meta_yaml"] = "\n".join(get_yaml_from_table(described))
    table = pyarrow.Table.from_pandas(frame, preserve_index=False)
    schema = pyarrow.schema(
        (field.name, pyarrow.string() if field.name in texts else field.type)
        for field in table.schema
    )
    parquet.write_table(table.cast(schema).replace_schema_metadata(metadata), stream)


def _write_fits(frame: pd.DataFrame, stream: BinaryIO, units: _Units) -> None:
    from astropy.io import fits
    from astropy.table import Table

    columns = [_ascii(cells) if _is_text(cells) else cells.to_numpy() for _, cells in frame.items()]
    names = list(_ascii(pd.Series(frame.columns, dtype="str")).astype(str))
    # The standard only recommends plain names, and the user's own are more use.
    with warnings.catch_warnings(action="ignore", category=fits.verify.VerifyWarning):
        part = fits.table_to_hdu(Table(columns, names=names, copy=False), character_as_bytes=True)
        for column, name in zip(part.columns, frame.columns, strict=True):
            if units.get(name) is not None:
                column.unit = _fits_unit(units[name])
        part.writeto(stream)


def _ascii(cells: "pd.Series[str]") -> Any:
    """FITS holds only printable ASCII, so other characters are written as Python escapes."""
    codes, distinct = pd.factorize(cells)
    return np.array([text.encode("unicode_escape") for text in distinct], dtype=bytes)[codes]


def _fits_unit(given: Any) -> str:
    from astropy.units import Unit

    unit = Unit(given)
    try:
        return unit.to_string("fits")
    except ValueError:  # the standard lacks it, and astropy's own spelling is better than none
        return unit.to_string()


_WRITERS = {
    ".csv": _write_csv,
    ".ecsv": _write_ecsv,
    ".fits": _write_fits,
    ".fit": _write_fits,
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
}
