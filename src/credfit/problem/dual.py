"""Exact derivatives of a NumPy function, by passing dual numbers through it.

Each parameter's derivative travels only through the terms that contain it, so the Jacobian
of a sum of peaks costs about three evaluations, however many peaks there are.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_Partial = Callable[..., Any] | None  # of (result, *arguments); None stands for one


def _power_by_base(result: Any, base: Any, exponent: Any) -> Any:
    if np.ndim(exponent) == 0:
        return exponent * (base if exponent == 2 else base ** (exponent - 1.0))
    return exponent * result / base


def _digamma(argument: Any) -> Any:
    from scipy.special import digamma

    return digamma(argument)


_PARTIALS: dict[str, tuple[_Partial, ...]] = {
    "add": (None, None),
    "subtract": (None, lambda r, a, b: -1.0),
    "multiply": (lambda r, a, b: b, lambda r, a, b: a),
    "divide": (lambda r, a, b: 1.0 / b, lambda r, a, b: r * (-1.0 / b)),
    "power": (_power_by_base, lambda r, a, b: r * np.log(a)),
    "remainder": (None, lambda r, a, b: -np.floor(a / b)),
    "maximum": (lambda r, a, b: 1.0 * (a >= b), lambda r, a, b: 1.0 * (a < b)),
    "minimum": (lambda r, a, b: 1.0 * (a <= b), lambda r, a, b: 1.0 * (a > b)),
    "hypot": (lambda r, a, b: a / r, lambda r, a, b: b / r),
    "arctan2": (lambda r, a, b: b / (a * a + b * b), lambda r, a, b: -a / (a * a + b * b)),
    "logaddexp": (lambda r, a, b: np.exp(a - r), lambda r, a, b: np.exp(b - r)),
    "positive": (None,),
    "negative": (lambda r, a: -1.0,),
    "absolute": (lambda r, a: np.sign(a),),
    "square": (lambda r, a: 2.0 * a,),
    "sqrt": (lambda r, a: 0.5 / r,),
    "cbrt": (lambda r, a: r / (3.0 * a),),
    "reciprocal": (lambda r, a: -r * r,),
    "exp": (lambda r, a: r,),
    "exp2": (lambda r, a: r * math.log(2),),
    "expm1": (lambda r, a: r + 1.0,),
    "log": (lambda r, a: 1.0 / a,),
    "log1p": (lambda r, a: 1.0 / (1.0 + a),),
    "log2": (lambda r, a: (1 / math.log(2)) / a,),
    "log10": (lambda r, a: (1 / math.log(10)) / a,),
    "sin": (lambda r, a: np.cos(a),),
    "cos": (lambda r, a: -np.sin(a),),
    "tan": (lambda r, a: 1.0 + r * r,),
    "arcsin": (lambda r, a: 1.0 / np.sqrt(1.0 - a * a),),
    "arccos": (lambda r, a: -1.0 / np.sqrt(1.0 - a * a),),
    "arctan": (lambda r, a: 1.0 / (1.0 + a * a),),
    "sinh": (lambda r, a: np.cosh(a),),
    "cosh": (lambda r, a: np.sinh(a),),
    "tanh": (lambda r, a: 1.0 - r * r,),
    "arcsinh": (lambda r, a: 1.0 / np.sqrt(1.0 + a * a),),
    "arccosh": (lambda r, a: 1.0 / np.sqrt(a * a - 1.0),),
    "arctanh": (lambda r, a: 1.0 / (1.0 - a * a),),
    "degrees": (lambda r, a: 180 / math.pi,),
    "rad2deg": (lambda r, a: 180 / math.pi,),
    "radians": (lambda r, a: math.pi / 180,),
    "deg2rad": (lambda r, a: math.pi / 180,),
    "erf": (lambda r, a: (2 / math.sqrt(math.pi)) * np.exp(-a * a),),
    "erfc": (lambda r, a: (-2 / math.sqrt(math.pi)) * np.exp(-a * a),),
    "ndtr": (lambda r, a: np.exp(-0.5 * a * a) / math.sqrt(math.tau),),
    "gamma": (lambda r, a: r * _digamma(a),),
    "gammaln": (lambda r, a: _digamma(a),),
    "expit": (lambda r, a: r * (1.0 - r),),
}
_LEVEL = {  # their slope is zero wherever they have one
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "isfinite", "isnan"),
    *("sign", "floor", "ceil", "rint", "heaviside"),
}


def _operator(ufunc: np.ufunc, *, reflected: bool = False) -> Any:
    """An arithmetic method that skips NumPy's dispatch, which costs more than a small array."""
    partials = _PARTIALS[ufunc.__name__]
    if reflected:
        return lambda self, other: _applied(ufunc, partials, (other, self))
    return lambda self, *other: _applied(ufunc, partials, (self, *other))


def _applied(ufunc: np.ufunc, partials: tuple[_Partial, ...], inputs: tuple[Any, ...]) -> "Dual":
    plain = [given.value if type(given) is Dual else given for given in inputs]
    result = plain[0] ** plain[1] if ufunc is np.power else ufunc(*plain)
    derivatives: dict[int, Any] = {}
    for given, partial in zip(inputs, partials, strict=True):
        if type(given) is Dual:
            factor = None if partial is None else partial(result, *plain)
            for index, inner in given.derivatives.items():
                term = inner if factor is None else factor if inner is SEED else inner * factor
                derivatives[index] = derivatives[index] + term if index in derivatives else term
    return Dual(result, derivatives)


class Dual(NDArrayOperatorsMixin):
    """An array and its derivatives by parameter index. What it cannot do raises TypeError."""

    __slots__ = ("derivatives", "value")

    def __init__(self, value: Any, derivatives: dict[int, Any]) -> None:
        self.value = value
        self.derivatives = derivatives

    # `total += term` rebinds total to the result.
    __add__ = __iadd__ = _operator(np.add)
    __sub__ = __isub__ = _operator(np.subtract)
    __mul__ = __imul__ = _operator(np.multiply)
    __truediv__ = __itruediv__ = _operator(np.divide)
    __pow__, __neg__ = _operator(np.power), _operator(np.negative)
    __radd__, __rsub__ = _operator(np.add, reflected=True), _operator(np.subtract, reflected=True)
    __rmul__ = _operator(np.multiply, reflected=True)
    __rtruediv__ = _operator(np.divide, reflected=True)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("converting to an array would lose the derivatives")

    def __bool__(self) -> bool:
        raise TypeError("a batch has no single truth value")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"out"}:
            return NotImplemented
        if ufunc.__name__ in _LEVEL:
            return ufunc(*(given.value if type(given) is Dual else given for given in inputs))
        partials = _PARTIALS.get(ufunc.__name__)
        return NotImplemented if partials is None else _applied(ufunc, partials, inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        rule = _FUNCTIONS.get(function.__name__)
        return NotImplemented if rule is None or options else rule(*arguments)


def _where(condition: Any, yes: Any, no: Any) -> Dual:
    yes, no = (part if type(part) is Dual else Dual(part, {}) for part in (yes, no))
    derivatives = {
        index: np.where(condition, yes.derivatives.get(index, 0), no.derivatives.get(index, 0))
        for index in yes.derivatives | no.derivatives
    }
    return Dual(np.where(condition, yes.value, no.value), derivatives)


def _clip(given: Any, low: Any, high: Any) -> Any:
    given = given if low is None else np.maximum(given, low)
    return given if high is None else np.minimum(given, high)


def _sinc(given: Dual) -> Dual:
    value = np.sinc(given.value)
    is_small = np.abs(given.value) < 1e-3  # the quotient would cancel
    quotient = (np.cos(np.pi * given.value) - value) / np.where(is_small, 1, given.value)
    slope = np.where(is_small, given.value * (-(np.pi**2) / 3), quotient)
    return Dual(value, {index: inner * slope for index, inner in given.derivatives.items()})


_FUNCTIONS: dict[str, Callable[..., Any]] = {"where": _where, "clip": _clip, "sinc": _sinc}
SEED = np.float64(1.0)  # a parameter's derivative by itself


def each_array(change: Any, given: Any) -> Any:
    """Index or reshape an array, or every array in a dual number."""
    if type(given) is not Dual:
        return change(given)
    shape = given.value.shape
    return Dual(
        change(given.value),
        {index: change(np.broadcast_to(d, shape)) for index, d in given.derivatives.items()},
    )
