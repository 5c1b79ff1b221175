"""SciPy's distributions as plain values. Only SciPy's own can be built from them."""

import ast
import operator
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from scipy import stats

_SHARES = np.array([0.02, 0.3, 0.5, 0.9])
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "Pow": operator.pow,
    "USub": operator.neg,
    "List": lambda *items: list(items),
    "array": np.array,
    "abs": abs,
    "StandardNormal": lambda: stats.Normal(),
}
_OF_SCIPY = "Normal", "Uniform", "Logistic", "Mixture", "truncate", "order_statistic", "exp", "log"


def describe_distribution(given: Any) -> dict[str, Any] | None:
    """None if it is the user's own, or does not come back from its description as it was."""
    with suppress(Exception):
        described = _describe(given)
        places = (getattr(given, "ppf", None) or given.icdf)(_SHARES)
        again = rebuild_distribution(described)
        if np.allclose(again.logpdf(places), given.logpdf(places), rtol=1e-10, atol=1e-10):
            return described
    return None


def _describe(given: Any) -> dict[str, Any]:
    family = getattr(given, "dist", given)
    if isinstance(family, stats.rv_histogram):
        edges: Any = family._hbins  # type: ignore[attr-defined]
        heights = given.pdf((edges[1:] + edges[:-1]) / 2)
        return {"call": "histogram", "args": [heights, edges], "keywords": {}}
    if family is not given:
        return {"call": family.name, "frozen": True, "args": [*given.args], "keywords": given.kwds}
    # The newer classes show their makings only in their repr, which is an expression.
    with np.printoptions(legacy="1.25", floatmode="unique"):
        return _call(ast.parse(repr(given), mode="eval").body)


def _call(node: Any) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return float(node.id)  # inf
    keywords = {keyword.arg: _call(keyword.value) for keyword in getattr(node, "keywords", ())}
    if isinstance(node, ast.Call):
        name, args = ast.unparse(node.func), node.args
        if name not in _OPERATIONS and name not in _OF_SCIPY:  # from make_distribution
            titles = import_module("scipy.stats._distribution_infrastructure")._distribution_names
            name = next((family for family in titles if titles[family] == name), name.lower())
    elif isinstance(node, ast.List):
        name, args = "List", node.elts
    else:
        name = type(node.op).__name__
        args = [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]
    return {"call": name, "args": [_call(argument) for argument in args], "keywords": keywords}


def rebuild_distribution(described: Any) -> Any:
    if not isinstance(described, dict):
        return described if np.ndim(described) else float(described)
    name = described["call"]
    args = [rebuild_distribution(argument) for argument in described["args"]]
    keywords = {key: rebuild_distribution(value) for key, value in described["keywords"].items()}
    if name == "histogram":
        return stats.rv_histogram(tuple(args), density=True)
    if name in _OPERATIONS or name in _OF_SCIPY:
        return (_OPERATIONS.get(name) or getattr(stats, name))(*args, **keywords)
    family = getattr(stats, name)
    if not isinstance(family, stats.rv_continuous):
        raise ValueError(f"{name!r} is not a continuous distribution of SciPy")
    return (family if described.get("frozen") else stats.make_distribution(family))(
        *args, **keywords
    )


def distribution_text(given: Any) -> str:
    if isinstance(getattr(given, "dist", None), stats.rv_continuous):
        settings = [*map(str, given.args), *(f"{k}={v}" for k, v in given.kwds.items())]
        return f"scipy.stats.{given.dist.name}({', '.join(settings)})"
    if type(given).__module__.startswith("scipy.") and not isinstance(given, stats.rv_continuous):
        return " ".join(str(given).split())
    return type(given).__name__
