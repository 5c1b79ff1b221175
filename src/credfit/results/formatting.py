"""Numbers, names and tables as results show them."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from credfit.notation import last_digit

if TYPE_CHECKING:
    import pandas as pd


def to_precision(value: float, error: float) -> str:
    """``value`` down to the second significant digit of ``error``."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:.6g}"
    last = last_digit(error)
    first = math.floor(math.log10(max(abs(value), error)))
    if first >= -4 and last <= 3:
        return f"{round(value, -last) + 0.0:.{max(0, -last)}f}"
    return f"{value / 10.0**first:.{first - last}f}e{first:+03d}"


def plus_minus(error: float) -> str:
    return f"± {to_precision(error, error)}"


def with_error(value: float, error: float) -> str:
    return f"{to_precision(value, error)} {plus_minus(error)}"


def labelled(name: str, unit: Any) -> str:
    return f"{name} [{unit}]" if unit is not None and str(unit) else name


def problem_lines(problems: Iterable[str]) -> list[str]:
    return [f"- {problem}" for problem in problems]


def note_lines(notes: Iterable[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


def by_parameter(names: Sequence[str], columns: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns, index=pd.Index(names, name="parameter"))


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned lines: the first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
