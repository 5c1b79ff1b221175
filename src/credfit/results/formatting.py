"""Numbers and tables as text."""

import math
from collections.abc import Sequence

from credfit.notation import last_digit


def to_precision(value: float, error: float) -> str:
    """``value`` down to the second significant digit of ``error``."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:.6g}"
    last = last_digit(error)
    first = math.floor(math.log10(max(abs(value), error)))
    if first >= -4 and last <= 3:
        return f"{round(value, -last) + 0.0:.{max(0, -last)}f}"
    return f"{value / 10.0**first:.{first - last}f}e{first:+03d}"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned lines: the first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
