"""Sphinx's settings for the manual. `make docs` builds it."""

import inspect
import re
from importlib.metadata import version as installed_version
from pathlib import Path

project = "credfit"
release = installed_version("credfit")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only: a quoted word is often a value to type
nitpicky = True

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # most arguments take many types, which the docstrings tell better
napoleon_attr_annotations = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"credfit {release}"
html_theme_options = {"light_css_variables": {"code-font-size": "72%"}}  # 100 columns fit
html_show_copyright = False
html_show_sourcelink = False
html_copy_source = False


# In an annotation, any other class is credfit's, and the build fails unless it is in docs/api/.
OWN_CLASS = re.compile(r"\b(?!Any|DataFrame|DataTree|Figure|None|Path|Self)[A-Z]\w+")


def link_to_result(app, what, name, member, options, lines):
    """Say which of credfit's classes a function or property gives, as a link."""
    function = getattr(member, "fget", member)
    returned = function.__annotations__.get("return", "") if inspect.isfunction(function) else ""
    text = returned if isinstance(returned, str) else inspect.formatannotation(returned)
    if isinstance(returned, str) or "credfit." in text:
        text, links = OWN_CLASS.subn(r":class:`~.\g<0>`", re.sub(r"\w+\.", "", text))
        if links:
            lines += ["", f":returns: {text}"]


def append_script(app, page, source):
    """Show each example's whole script at the foot of its page."""
    if (Path(app.srcdir).parent / f"{page}.py").is_file():
        source[0] += f"\n## The script\n\n```{{literalinclude}} /../{page}.py\n```\n"


def setup(app):
    app.connect("autodoc-process-docstring", link_to_result)
    app.connect("source-read", append_script)
