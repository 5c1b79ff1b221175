"""A formula as a list of ufunc calls, and the Python function that makes them in turn."""

import keyword
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

# An operand is a number, or the variable that holds an argument or an earlier step's result.
Operand = float | str

_MULTIPLIED_POWERS = {*range(-16, 0), *range(1, 17)}
# With fewer values than this, a batch has so many rows that terms in x alone cost next to nothing.
_LEAST_REMEMBERED_SIZE = 2000
_CHEAP = {np.add, np.subtract, np.multiply, np.divide, np.negative, np.square, np.absolute}


class _Step(NamedTuple):
    ufunc: np.ufunc
    operands: tuple[Operand, ...]


class Remembered:
    """A costly ufunc of x alone, which keeps its last result for each precision."""

    def __init__(self, ufunc: np.ufunc) -> None:
        self.ufunc = ufunc
        self._last: dict[np.dtype[Any], tuple[list[Any], Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Remembered, (self.ufunc,)

    def __call__(self, *operands: Any) -> Any:
        arrays = [operand for operand in operands if not isinstance(operand, float)]
        is_plain = all(type(array) is np.ndarray for array in arrays)
        if not (arrays and is_plain) or arrays[0].size < _LEAST_REMEMBERED_SIZE:
            return self.ufunc(*operands)
        last = self._last.get(arrays[0].dtype)
        if last is None or not all(map(np.array_equal, operands, last[0])):
            last = [np.array(operand) for operand in operands], self.ufunc(*operands)
            last[1].flags.writeable = False
            self._last[arrays[0].dtype] = last
        return last[1]


class Calculation:
    """Each distinct step is made once, and its result is dropped after its last use."""

    def __init__(self) -> None:
        self.arguments: dict[str, str] = {}  # each one's variable, in order of appearance
        self._steps: dict[_Step, str] = {}
        self._of_x_alone: set[Operand] = set()

    def argument(self, name: str) -> str:
        return self.arguments.setdefault(name, f"_a{len(self.arguments)}")

    def predictor(self, index: int | None = None) -> str:
        """x, or one of the several in it."""
        variable = self.argument("x") + ("" if index is None else f"[{index}]")
        self._of_x_alone.add(variable)
        return variable

    def apply(self, ufunc: np.ufunc, *operands: Operand) -> Operand:
        """A ufunc even for an operator: on plain floats, 1/0 raises and (-1)**0.5 is complex."""
        if ufunc is np.power and operands[1] in _MULTIPLIED_POWERS:
            return self._whole_power(operands[0], int(operands[1]))
        result = self._steps.setdefault(_Step(ufunc, operands), f"_s{len(self._steps)}")
        if all(isinstance(each, float) or each in self._of_x_alone for each in operands):
            self._of_x_alone.add(result)
        return result

    def _whole_power(self, base: Operand, exponent: int) -> Operand:
        """By multiplying, which is many times as fast as NumPy's ``power``."""
        if exponent < 0:
            return self.apply(np.divide, 1.0, self._whole_power(base, -exponent))
        if exponent == 1:
            return base
        even = self.apply(np.square, self._whole_power(base, exponent // 2))
        return self.apply(np.multiply, even, base) if exponent % 2 else even

    def compiled(self, result: Operand, names: Sequence[str], label: str) -> Callable[..., Any]:
        """The function of ``names``. No typed text is compiled, and it reaches only its ufuncs."""
        last_uses = {used: step for step in self._steps for used in step.operands}
        results = set(self._steps.values())
        # A signature may hold a name such as lambda only where it is passed by position.
        by_position = ["/"] * any(map(keyword.iskeyword, names))
        lines = [f"def formula({', '.join([*map(self.argument, names), *by_position])}):"]
        scope: dict[str, Any] = {"__builtins__": {}}
        for step, variable in self._steps.items():
            is_remembered = variable in self._of_x_alone and step.ufunc not in _CHEAP
            scope[f"_f{variable}"] = Remembered(step.ufunc) if is_remembered else step.ufunc
            lines.append(f"{variable} = _f{variable}({', '.join(map(str, step.operands))})")
            lines += [f"del {v}" for v in results & {*step.operands} if last_uses[v] == step]
        exec(compile("\n ".join([*lines, f"return {result}"]), "<formula>", "exec"), scope)
        function: Callable[..., Any] = scope.pop("formula")
        code = function.__code__
        function.__code__ = code.replace(co_varnames=(*names, *code.co_varnames[len(names) :]))
        function.__name__ = function.__qualname__ = label
        return function
