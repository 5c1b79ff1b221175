"""From a typed formula to a Python function that can do nothing but arithmetic."""

import ast
import difflib
import keyword
import re
import unicodedata
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.files.reading.conditions import ORDERINGS

MOST_CHARACTERS = 4000
MOST_LEVELS = 150

# A function's name in a formula, and the name of its ufunc.
_NUMPY_FUNCTIONS = {
    **{name: name for name in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt")},
    **{name: name for name in ("sign", "floor", "ceil", "hypot", "heaviside", "radians")},
    **{name: name for name in ("degrees", "power", "minimum", "maximum", "arctan2")},
    **{
        prefix + name: ("arc" if prefix else "") + name
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
        for prefix in ("", "a", "arc")
    },
    "ln": "log",
    "abs": "absolute",
    "pow": "power",
    "min": "minimum",
    "max": "maximum",
    "atan2": "arctan2",
}
_SCIPY_FUNCTIONS = {"erf": "erf", "erfc": "erfc", "gamma": "gamma", "lgamma": "gammaln"}
FUNCTIONS = sorted({*_NUMPY_FUNCTIONS, *_SCIPY_FUNCTIONS})
# These are functions before a bracket, and common names for parameters elsewhere.
_ALSO_NAMES = {"gamma", "min", "max", "minimum", "maximum", "power", "floor"}
_OPERATORS: dict[type[ast.operator], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_SPELLINGS = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "²": "**2", "³": "**3"})
_LEFT_SIDE = re.compile(r"^(?:y|[yf] ?\( ?x ?\)) ?=", re.IGNORECASE)
_MODULE = re.compile(r"\b(?:np|numpy|math)\.")
_COMPARISON = re.compile("([<>]=?)")
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")


@dataclass(frozen=True)
class Formula:
    function: Callable[..., Any]  # of x, then the parameters in order of appearance
    parameters: tuple[str, ...]  # as the function calls them
    uses_x: bool
    notes: tuple[str, ...]


def python_name(name: str) -> str:
    """The name of a parameter in the function: ``lambda`` becomes ``lambda_``."""
    name = unicodedata.normalize("NFKC", name)
    return name + "_" if keyword.iskeyword(name.rstrip("_")) else name


def typed_name(name: str) -> str:
    """The inverse of ``python_name``."""
    return name[:-1] if keyword.iskeyword(name.rstrip("_")) else name


def with_typed_names(text: str, *, pad: bool = False) -> str:
    """Show ``lambda_`` as it was typed; ``pad`` keeps a table's columns in line."""

    def restore(word: re.Match[str]) -> str:
        in_table = pad and text.startswith("  ", word.end())
        return typed_name(word[0]).ljust(len(word[0]) if in_table else 0)

    return re.sub(r"\b\w+_\b", restore, text)


def parse_formula(text: str, predictors: int = 1) -> Formula:
    """Compile ``text``, or raise InputError if it is anything but arithmetic.

    Several ``predictors`` are called x1, x2 and so on, and the function gets them as a tuple.
    """
    builder = _Builder(predictors)
    body = builder.build(_syntax_tree(text), level=0)
    parameters = tuple(name for name in builder.names if name != "x")
    if not parameters:
        raise InputError("the formula has no parameter to fit; name one, as m and b in 'm*x + b'")
    note = "in the formula, e is a parameter; write exp(1) for Euler's number"
    function = builder.compiled(body, ["x", *parameters], text)
    return Formula(function, parameters, "x" in builder.names, (note,) * ("e" in parameters))


def parse_expression(text: str) -> Callable[..., Any]:
    """A function of the parameters that ``text`` names, and of nothing else."""
    builder = _Builder()
    body = builder.build(_syntax_tree(text), level=0)
    return builder.compiled(body, list(builder.names), text)


def parse_condition(text: str) -> Callable[..., Any]:
    """The same for a comparison of expressions, such as ``0 < a + b < 1``."""
    _check_length(text)
    sides, signs = _COMPARISON.split(text)[::2], _COMPARISON.findall(text)
    if not 0 < len(signs) <= MOST_LEVELS:
        raise InputError("write a comparison with < or >, as in 'a + b < 1'")
    builder = _Builder()
    parts = [builder.build(_syntax_tree(side), level=0) for side in sides]
    body, *others = (
        builder.call(ORDERINGS[sign], [left, right])
        for left, sign, right in zip(parts, signs, parts[1:], strict=False)
    )
    for other in others:
        body = builder.call(np.logical_and, [body, other])
    return builder.compiled(body, list(builder.names), text)


def parse_constant(text: str) -> float:
    """The value of arithmetic that has no names in it but pi."""
    body = _Builder().build(_syntax_tree(text), level=0)
    if not (isinstance(body, ast.Constant) and isinstance(body.value, float)):
        raise InputError(f"{text!r} is not a number")
    return body.value


def _check_length(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"the formula is longer than {MOST_CHARACTERS} characters")


def _syntax_tree(text: str) -> ast.expr:
    _check_length(text)
    source = _LEFT_SIDE.sub("", " ".join(text.translate(_SPELLINGS).split())).strip()
    if stray := re.search(r"[^\w .,()*/+-]", source):
        raise InputError(
            f"the formula cannot contain {stray[0]!r}: it takes numbers, names, + - * / ^, "
            "round brackets and known functions"
        )
    source = _WORD.sub(lambda word: python_name(word[0]), _MODULE.sub("", source))
    try:
        with warnings.catch_warnings(action="error", category=SyntaxWarning):
            return ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise InputError("the formula is nested too deeply") from None
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise InputError("the formula is nested too deeply") from None
        hint = (
            "its brackets do not match"
            if source.count("(") != source.count(")")
            else "write out every operator, as in '2*a*x + b'"
        )
        raise InputError(f"cannot read the formula {text[:80]!r}: {hint}") from None


def _ufunc(name: str) -> np.ufunc:
    if name in _NUMPY_FUNCTIONS:
        ufunc: np.ufunc = getattr(np, _NUMPY_FUNCTIONS[name])
    elif name in _SCIPY_FUNCTIONS:
        from scipy import special

        ufunc = getattr(special, _SCIPY_FUNCTIONS[name])
    else:
        near = difflib.get_close_matches(name.lower(), FUNCTIONS, n=1, cutoff=0.7)
        hint = f"did you mean {near[0]}?" if near else f"the functions are {', '.join(FUNCTIONS)}"
        raise InputError(
            f"{typed_name(name)} is not a known function (to multiply, write "
            f"{typed_name(name)}*(...)); {hint}"
        )
    return ufunc


class _Builder:
    """Builds a new tree from the allowed parts of a parsed one, working out its constant parts."""

    def __init__(self, predictors: int = 1) -> None:
        self._numbered = [f"x{i + 1}" for i in range(predictors)] if predictors > 1 else []
        self.names: dict[str, None] = {}  # in order of appearance
        self.ufuncs: dict[str, np.ufunc] = {}
        self.uses_euler = False

    def build(self, node: ast.expr, level: int) -> ast.expr:
        if level > MOST_LEVELS:
            raise InputError(f"the formula is nested too deeply (over {MOST_LEVELS} operations)")
        level += 1
        match node:
            case ast.Constant(int() | float() as value):
                # An int too large for a float raises, but its text gives inf.
                return _constant(float(str(value)) if value < 10**400 else np.inf, node)
            case ast.Name("pi" | "π"):
                return ast.Constant(np.pi)
            case ast.Name(name):
                return self._variable(name)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.build(operand, level)
            case ast.UnaryOp(ast.USub(), operand):
                return self._apply(np.negative, [self.build(operand, level)], node)
            case ast.BinOp(ast.Name("e"), ast.Pow(), right):
                exponent = self.build(right, level)
                # e^2 is an eccentricity or a coefficient; e^(-x/t) is an exponential.
                if isinstance(exponent, ast.Constant):
                    return self._apply(np.power, [self._variable("e"), exponent], node)
                self.uses_euler = True
                return self._apply(np.exp, [exponent], node)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                operands = [self.build(left, level), self.build(right, level)]
                return self._apply(_OPERATORS[type(operator)], operands, node)
            case ast.Call(ast.Name(name), arguments, []):
                ufunc = _ufunc(name)
                if len(arguments) != ufunc.nin:
                    raise InputError(f"{name} takes {('one argument', 'two')[ufunc.nin - 1]}")
                return self._apply(ufunc, [self.build(a, level) for a in arguments], node)
        raise InputError(
            f"the formula may hold only arithmetic and known functions, not {_quote(node)}; "
            "write products with *, and decimals with a point"
        )

    def compiled(self, body: ast.expr, arguments: list[str], text: str) -> Callable[..., Any]:
        """Only nodes that were built here are compiled, and they can reach only their ufuncs."""
        if not arguments:
            raise InputError("it names no parameter")
        if "e" in arguments and self.uses_euler:
            raise InputError("the formula has e both as a parameter and in e^(...); use exp(...)")
        tree = ast.parse(f"lambda {', '.join(arguments)}: 0", mode="eval")
        assert isinstance(tree.body, ast.Lambda)
        tree.body.body = body
        code = compile(ast.fix_missing_locations(tree), "<formula>", "eval")
        function = eval(code, {"__builtins__": {}, **self.ufuncs})
        function.__name__ = function.__qualname__ = " ".join(text.split())
        return function

    def call(self, ufunc: np.ufunc, operands: list[ast.expr]) -> ast.expr:
        name = f"_{ufunc.__name__}"
        self.ufuncs[name] = ufunc
        return ast.Call(ast.Name(name, ast.Load()), operands, [])

    def _variable(self, name: str) -> ast.expr:
        if name in self._numbered:
            self.names["x"] = None
            index = ast.Constant(self._numbered.index(name))
            return ast.Subscript(ast.Name("x", ast.Load()), index, ast.Load())
        if name == "x" and self._numbered:
            raise InputError(f"with several --x, they are called {', '.join(self._numbered)}")
        if name == "y":
            raise InputError("the formula predicts y, so it cannot contain y")
        if name.startswith("_"):
            raise InputError(f"a parameter's name must start with a letter, unlike {name}")
        if name in FUNCTIONS and name not in _ALSO_NAMES:
            raise InputError(f"{name} is a function; write {name}(...)")
        self.names[name] = None
        return ast.Name(name, ast.Load())

    def _apply(self, ufunc: np.ufunc, operands: list[ast.expr], node: ast.expr) -> ast.expr:
        """A ufunc even for an operator: on plain floats, 1/0 raises and (-1)**0.5 is complex."""
        constants = [operand.value for operand in operands if isinstance(operand, ast.Constant)]
        if len(constants) == len(operands):
            with np.errstate(all="ignore"):
                return _constant(float(ufunc(*np.array(constants))), node)
        if ufunc is np.power and isinstance(operands[1], ast.Constant) and constants == [2.0]:
            ufunc, operands = np.square, operands[:1]
        return self.call(ufunc, operands)


def _constant(value: float, node: ast.expr) -> ast.expr:
    if not np.isfinite(value):
        raise InputError(f"in the formula, {_quote(node)} is too large or is not a number")
    return ast.Constant(value)


def _quote(node: ast.expr) -> str:
    try:
        return repr(ast.unparse(node)[:60])
    except (RecursionError, ValueError):
        return "one part"
