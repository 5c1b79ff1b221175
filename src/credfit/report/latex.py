"""A LaTeX table that needs no package."""

from collections.abc import Sequence

from credfit.notation import tex_text, tex_unit


def unit_cell(unit: str) -> str:
    return unit and (tex_unit(unit) or tex_text(unit))


def tabular(
    headers: Sequence[Sequence[str]], rows: Sequence[Sequence[str]], remarks: Sequence[str] = ()
) -> str:
    """The cells are LaTeX already, as are the ``remarks`` that go beneath.

    Columns and header rows with nothing in them are left out.
    """
    used = [index for index in range(len(headers[0])) if any(row[index] for row in rows)]

    def lines(cells: Sequence[Sequence[str]]) -> list[str]:
        return [" & ".join(row[index] for index in used) + r" \\" for row in cells if any(row)]

    beneath = [rf"\multicolumn{{{len(used)}}}{{l}}{{{text}}} \\" for text in remarks]
    return "\n".join(
        [
            r"{\renewcommand{\arraystretch}{1.3}",
            rf"\begin{{tabular}}{{l{'c' * (len(used) - 1)}}}",
            r"\hline",
            *lines(headers),
            r"\hline",
            *lines(rows),
            r"\hline",
            *beneath,
            r"\end{tabular}}",
            "",
        ]
    )
