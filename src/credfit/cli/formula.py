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

from credfit.cli.calculation import Calculation, Operand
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
    parameters: tuple[str, ...]
    uses_x: bool
    notes: tuple[str, ...]


def parameter_name(typed: str) -> str:
    """As Python reads a name: the micro sign and the Greek mu are one letter."""
    return unicodedata.normalize("NFKC", typed)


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
    uses_x = "x" in builder.names
    function = builder.compiled(body, ["x", *parameters], text)
    return Formula(function, parameters, uses_x, (note,) * ("e" in parameters))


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
        builder.steps.apply(ORDERINGS[sign], left, right)
        for left, sign, right in zip(parts, signs, parts[1:], strict=False)
    )
    for other in others:
        body = builder.steps.apply(np.logical_and, body, other)
    return builder.compiled(body, list(builder.names), text)


def parse_constant(text: str) -> float:
    """The value of arithmetic that has no names in it but pi."""
    body = _Builder().build(_syntax_tree(text), level=0)
    if not isinstance(body, float):
        raise InputError(f"{text!r} is not a number")
    return body


def _check_length(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"the formula is longer than {MOST_CHARACTERS} characters")


def _escaped(word: str) -> str:
    """For Python's parser, ``lambda`` becomes ``lambda_``, and that ``lambda__``."""
    name = parameter_name(word)
    return name + "_" if keyword.iskeyword(name.rstrip("_")) else name


def _unescaped(name: str) -> str:
    return name[:-1] if keyword.iskeyword(name.rstrip("_")) else name


def _syntax_tree(text: str) -> ast.expr:
    _check_length(text)
    source = _LEFT_SIDE.sub("", " ".join(text.translate(_SPELLINGS).split())).strip()
    if stray := re.search(r"[^\w .,()*/+-]", source):
        raise InputError(
            f"the formula cannot contain {stray[0]!r}: it takes numbers, names, + - * / ^, "
            "round brackets and known functions"
        )
    source = _WORD.sub(lambda word: _escaped(word[0]), _MODULE.sub("", source))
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
            f"{name} is not a known function (to multiply, write {name}*(...)); {hint}"
        )
    return ufunc


class _Builder:
    """Turns the allowed parts of a parsed tree into steps, working out its constant parts."""

    def __init__(self, predictors: int = 1) -> None:
        self._numbered = [f"x{i + 1}" for i in range(predictors)] if predictors > 1 else []
        self.steps = Calculation()
        self.names = self.steps.arguments
        self.uses_euler = False

    def build(self, node: ast.expr, level: int) -> Operand:
        if level > MOST_LEVELS:
            raise InputError(f"the formula is nested too deeply (over {MOST_LEVELS} operations)")
        level += 1
        match node:
            case ast.Constant(int() | float() as value):
                # An int too large for a float raises, but its text gives inf.
                return _constant(float(str(value)) if value < 10**400 else np.inf, node)
            case ast.Name("pi" | "π"):
                return np.pi
            case ast.Name(name):
                return self._variable(_unescaped(name))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.build(operand, level)
            case ast.UnaryOp(ast.USub(), operand):
                return self._apply(np.negative, [self.build(operand, level)], node)
            case ast.BinOp(ast.Name("e"), ast.Pow(), right):
                exponent = self.build(right, level)
                # e^2 is an eccentricity or a coefficient; e^(-x/t) is an exponential.
                if isinstance(exponent, float):
                    return self._apply(np.power, [self._variable("e"), exponent], node)
                self.uses_euler = True
                return self._apply(np.exp, [exponent], node)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                operands = [self.build(left, level), self.build(right, level)]
                return self._apply(_OPERATORS[type(operator)], operands, node)
            case ast.Call(ast.Name(name), arguments, []):
                ufunc = _ufunc(_unescaped(name))
                if len(arguments) != ufunc.nin:
                    raise InputError(f"{name} takes {('one argument', 'two')[ufunc.nin - 1]}")
                return self._apply(ufunc, [self.build(a, level) for a in arguments], node)
        raise InputError(
            f"the formula may hold only arithmetic and known functions, not {_quote(node)}; "
            "write products with *, and decimals with a point"
        )

    def compiled(self, result: Operand, arguments: list[str], text: str) -> Callable[..., Any]:
        if not arguments:
            raise InputError("it names no parameter")
        if "e" in arguments and self.uses_euler:
            raise InputError("the formula has e both as a parameter and in e^(...); use exp(...)")
        return self.steps.compiled(result, arguments, " ".join(text.split()))

    def _variable(self, name: str) -> Operand:
        if name in self._numbered:
            return self.steps.predictor(self._numbered.index(name))
        if name == "x" and self._numbered:
            raise InputError(f"with several --x, they are called {', '.join(self._numbered)}")
        if name == "y":
            raise InputError("the formula predicts y, so it cannot contain y")
        if name.startswith("_"):
            raise InputError(f"a parameter's name must start with a letter, unlike {name}")
        if name in FUNCTIONS and name not in _ALSO_NAMES:
            raise InputError(f"{name} is a function; write {name}(...)")
        return self.steps.predictor() if name == "x" else self.steps.argument(name)

    def _apply(self, ufunc: np.ufunc, operands: list[Operand], node: ast.expr) -> Operand:
        if all(isinstance(operand, float) for operand in operands):
            with np.errstate(all="ignore"):
                return _constant(float(ufunc(*np.array(operands))), node)
        return self.steps.apply(ufunc, *operands)


def _constant(value: float, node: ast.expr) -> float:
    if not np.isfinite(value):
        raise InputError(f"in the formula, {_quote(node)} is too large or is not a number")
    return value


def _quote(node: ast.expr) -> str:
    try:
        return repr(_WORD.sub(lambda word: _unescaped(word[0]), ast.unparse(node))[:60])
    except (RecursionError, ValueError):
        return "one part"
