"""A summary for a notebook, and a whole page that needs no other file, network or script."""

import os
from base64 import b64encode
from functools import cache
from pathlib import Path

import jinja2

from credfit.files.atomic import atomic_write
from credfit.report.content import Report, Summary


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("credfit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    return environment


def fragment(summary: Summary) -> str:
    html = _templates().get_template("summary.html").render(summary=summary)
    # A notebook would typeset whatever stands between two dollar signs in one element.
    return html.replace("$", "<span>$</span>")


def write_page(report: Report, path: str | os.PathLike[str]) -> Path:
    html = _templates().get_template("page.html").render(report._asdict())
    with atomic_write(path) as temporary:
        # A file's name on the command line need not be valid Unicode.
        temporary.write_text(html, encoding="utf-8", errors="backslashreplace")
    return Path(path).expanduser()
