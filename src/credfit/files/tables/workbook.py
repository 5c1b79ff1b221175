"""Excel workbooks. A sheet is laid out by hand as a CSV file is, so it is read as one."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from credfit.files.tables.delimited import Delimited
from credfit.files.tables.lines import filled_width
from credfit.files.tables.table import Table, choose_sheet

_Rows = list[tuple[Any, ...]]
# In a sheet, "#3" and "% yield" are labels. A row is still put aside by "# " before it.
_NO_COMMENT = re.compile(r'"|.#|^#\d|^#$|^[%\\]')
_THREE_DECIMALS = re.compile(r"\.\d{3}(?!\d)")


def read_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    sheets = _sheets(path, results=False, hidden=sheet is not None)
    if any(_is_formula(cell) for rows in sheets.values() for row in rows for cell in row):
        results = _sheets(path, results=True, hidden=sheet is not None)
        sheets = {title: _with_results(rows, results[title]) for title, rows in sheets.items()}
    tables = {title: partial(_as_table, rows, wanted) for title, rows in sheets.items()}
    return choose_sheet(tables, wanted, sheet)


def _sheets(path: Path, *, results: bool, hidden: bool) -> dict[str, _Rows]:
    """Each sheet's cells. A formula gives its own text, or with ``results`` its stored result."""
    from openpyxl import load_workbook

    with path.open("rb") as stream:
        found = {}
        for sheet in load_workbook(stream, read_only=True, data_only=results).worksheets:
            if hidden or sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs state them wrongly
                found[sheet.title] = list(sheet.iter_rows(values_only=True))
        return found


def _is_formula(cell: Any) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else hasattr(cell, "ref")


def _with_results(written: _Rows, results: _Rows) -> _Rows:
    """A formula that gives blank text has no result either, so only one among none is kept."""
    pairs = [list(zip(*rows, strict=True)) for rows in zip(written, results, strict=True)]
    if any(_is_formula(cell) and result is not None for row in pairs for cell, result in row):
        return results
    return [tuple(getattr(cell, "text", cell) for cell in row) for row in written]


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        # 1.2340 cannot be taken for a thousand and more, whatever mark the text cells have.
        return _THREE_DECIMALS.sub(r"\g<0>0", repr(cell))
    text = "" if cell is None else " ".join(str(cell).split())
    return '"{}"'.format(text.replace('"', '""')) if _NO_COMMENT.search(text) else text


def _as_table(rows: _Rows, wanted: Sequence[str]) -> Table:
    texts = [[_as_text(cell) for cell in row] for row in rows]
    width = max(map(filled_width, texts), default=0)
    lines = ["\t".join((row + [""] * width)[:width]) if any(row) else "" for row in texts]
    return Delimited(partial(iter, lines), wanted, separators="\t", row_word="row")
