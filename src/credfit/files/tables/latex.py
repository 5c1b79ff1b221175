"""Tables in LaTeX. Without their markup they are text tables, with titles and rows of units."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from credfit.files.tables.delimited import Delimited
from credfit.files.tables.table import Table, choose_sheet

_BRACED = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_BEGIN = re.compile(rf"\\begin\{{(?:tabular|longtable|deluxetable)x?\*?\}}(?:\[\w*\]|{_BRACED})*")
_END = re.compile(r"\\enddata|\\end\{")
_COMMENT = re.compile(r"(?<!\\)%.*")
_ROW_END = re.compile(r"\\\\(?:\[[^\]]*\])?|\\startdata")
_MARKUP = re.compile(
    rf"\\(?:cline|cmidrule(?:\(\w*\))?|noalign|tablenotemark|tnote){_BRACED}"
    r"|\\(?:hline|tableline|(?:top|mid|bottom)rule|colhead|ph[nsd]|(?:math|text)?(?:rm|bf|it))\b"
    r"|[${}]"
)


def read_latex(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    """From a whole paper, a table's environment, or only its rows."""
    parts = _BEGIN.split(_COMMENT.sub("", path.read_text(encoding="utf-8-sig", errors="replace")))
    bodies = [_END.split(part)[0].rpartition(r"\tablehead")[2] for part in parts[1:] or parts]
    tables = {
        str(number): partial(_as_table, body, wanted) for number, body in enumerate(bodies, 1)
    }
    return choose_sheet(tables, wanted, sheet)


def _as_table(body: str, wanted: Sequence[str]) -> Table:
    rows = [
        _MARKUP.sub("", row).replace(r"\&", "and").replace('"', "") for row in _ROW_END.split(body)
    ]
    # In quotes, a first cell that starts with a backslash is not taken for a comment.
    lines = ["&".join(f'"{" ".join(cell.split())}"' for cell in row.split("&")) for row in rows]
    return Delimited(partial(iter, lines), wanted, separators="&", row_word="row")
