"""pyproject.toml declares what the package imports, no more, and each with a lower bound."""

import ast
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_the_dependencies_are_the_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    bounds = dict(requirement.split(">=") for requirement in project["dependencies"])
    used = {name for path in (ROOT / "src").rglob("*.py") for name in imported(path)}
    # astro-sedpy is there for its filter curves, which are read as files.
    assert used - sys.stdlib_module_names - {"credfit"} == bounds.keys() - {"astro-sedpy"}
