"""The manual builds without a warning, and its reference leaves nothing out."""

import dataclasses
import inspect
import re
import subprocess
import sys
import zlib
from importlib import import_module

import pytest
from manual import DOCS

import credfit as cf


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", DOCS, folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def public_names():
    modules = [cf, import_module("credfit.diagnostics")]
    for module in modules:
        for name in module.__all__:
            yield f"{module.__name__}.{name}"
            if inspect.ismodule(value := getattr(module, name)):
                modules.append(value)


def members(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    for name in {*dir(kind), *(field.name for field in fields)} - set(dir(tuple)):
        is_internal = ":meta private:" in (getattr(kind, name, None).__doc__ or "")
        if not name.startswith("_") and not is_internal:
            yield name


def test_the_site_is_complete_and_needs_no_network(site):
    """One test, since each worker that ran a part of it would build the site again."""
    inventory = zlib.decompress((site / "objects.inv").read_bytes().split(b"\n", 4)[4]).decode()
    roles = dict(re.findall(r"^(\S+) py:(\w+)", inventory, re.MULTILINE))
    assert not set(public_names()) - set(roles)

    # Sphinx has checked that every class which a call returns is among these.
    listed = {}
    for path in (path for path, role in roles.items() if role == "class"):
        module, _, name = path.rpartition(".")
        listed.setdefault(getattr(import_module(module), name), []).append(path)
    results = [kind for kind in listed if kind.__module__.startswith("credfit.results")]
    assert {cf.Posterior, cf.Estimate, cf.Catalogue, cf.Population} < set(results)
    for kind in results:
        paths = [path for base in kind.__mro__ for path in listed.get(base, ())]
        missing = [name for name in members(kind) if all(f"{p}.{name}" not in roles for p in paths)]
        assert not missing, kind

    for page in site.rglob("*.html"):
        assert not re.search(r'<(script|link|img)[^>]*"(https?:)?//', page.read_text("utf-8"))
