"""Runs the code blocks of a Markdown page. As a script, it redraws the manual's pictures."""

import io
import re
import runpy
import shlex
import shutil
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

from credfit.cli.main import main as credfit

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\S*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def pictures(page):
    return [
        page.parent / path for path in re.findall(r"!\[.*?\]\((.*?)\)", page.read_text("utf-8"))
    ]


def commands(block):
    """The arguments of each call of credfit in a shell block."""
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["credfit"]]


def run(page, names):
    """Yield each block's language, text and output. Python blocks share ``names``."""
    for language, text in blocks(page):
        with redirect_stdout(io.StringIO()) as output:
            if language == "python":
                exec(compile(text, str(page), "exec"), names)
            for arguments in commands(text) if language == "sh" else ():
                assert credfit(arguments) == 0, text
        yield language, text, output.getvalue()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        list(run(DOCS / "tutorial.md", {}))
        runpy.run_path(str(ROOT / "examples" / "dust_population.py"), run_name="__main__")
        for page in DOCS.rglob("*.md"):
            for picture in pictures(page):
                shutil.copy(picture.name, picture)
