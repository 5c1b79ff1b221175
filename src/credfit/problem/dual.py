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
    "radians": (lambda r, a: math.pi / 180,),
    "deg2rad": (lambda r, a: math.pi / 180,),
    "erf": (lambda r, a: (2 / math.sqrt(math.pi)) * np.exp(-a * a),),
    "erfc": (lambda r, a: (-2 / math.sqrt(math.pi)) * np.exp(-a * a),),
    "expit": (lambda r, a: r * (1.0 - r),),
}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "sign"}


class Dual(NDArrayOperatorsMixin):
    """An array and its derivatives by parameter index. What it cannot do raises TypeError."""

    __slots__ = ("derivatives", "value")

    def __init__(self, value: Any, derivatives: dict[int, Any]) -> None:
        self.value = value
        self.derivatives = derivatives

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("converting to an array would lose the derivatives")

    def __bool__(self) -> bool:
        raise TypeError("a batch has no single truth value")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # `out` is ignored: `total += term` rebinds total to the result.
        if method != "__call__" or options.keys() - {"out"}:
            return NotImplemented
        plain = [given.value if type(given) is Dual else given for given in inputs]
        if ufunc.__name__ in _COMPARISONS:
            return ufunc(*plain)
        if ufunc.__name__ not in _PARTIALS:
            return NotImplemented
        result = plain[0] ** plain[1] if ufunc is np.power else ufunc(*plain)
        derivatives: dict[int, Any] = {}
        for given, partial in zip(inputs, _PARTIALS[ufunc.__name__], strict=True):
            if type(given) is Dual:
                factor = None if partial is None else partial(result, *plain)
                for index, inner in given.derivatives.items():
                    term = inner if factor is None else factor if inner is SEED else inner * factor
                    derivatives[index] = derivatives[index] + term if index in derivatives else term
        return Dual(result, derivatives)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function is not np.where or len(arguments) != 3 or options:
            return NotImplemented
        condition = arguments[0]
        yes, no = (part if type(part) is Dual else Dual(part, {}) for part in arguments[1:])
        derivatives = {
            index: np.where(condition, yes.derivatives.get(index, 0), no.derivatives.get(index, 0))
            for index in yes.derivatives | no.derivatives
        }
        return Dual(np.where(condition, yes.value, no.value), derivatives)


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
