"""Log likelihoods and log densities that users write themselves."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.errors import InputError
from credfit.problem.function import UserFunction, real_array
from credfit.problem.likelihood import Likelihood
from credfit.problem.parameters import Parameters
from credfit.problem.signature import Signature
from credfit.units import in_unit, unit_of, with_unit


class _ScalarFunction(UserFunction):
    """A function that returns one number for each parameter set."""

    def _flatten(self, result: Any) -> Floats:
        # emcee lets a function return (log density, blobs...).
        array = real_array(result[0] if isinstance(result, tuple) else result, self.role)
        if array.size != 1:
            raise InputError(
                f"the {self.role} must return one number, but returned shape {array.shape}; "
                "sum over the data points"
            )
        return array.ravel()

    def _as_rows(self, result: Any, rows: int) -> Floats:
        return real_array(result, self.role).reshape(rows, 1)


class NamedFunction(_ScalarFunction):
    """``log_likelihood(a, b, ...)``.

    In a batch, a scalar parameter is (rows,) or, in the layout "columns", (rows, 1), which
    broadcasts against data. A vector is (rows, size), or (size, rows) if "transposed".
    """

    def __init__(
        self,
        signature: Signature,
        parameters: Parameters,
        role: str,
        *,
        units: Mapping[str, Any],
        any_unit: bool = False,
    ) -> None:
        super().__init__(parameters)
        self._units = {name: unit for name, unit in units.items() if name in signature.names}
        self._any_unit = any_unit
        self.unit: Any = None  # of the results, where they may have any
        self.role = role
        self._signature = signature
        self._slots, self._fixed = parameters.taken_by(signature)
        has_vector = any(isinstance(slot, slice) for slot in self._slots.values())
        self.layouts = ("rows", "columns", "transposed") if has_vector else ("rows", "columns")

    def _call_one(self, values: Floats) -> Any:
        values = values.copy()
        return self._call({name: values[slot] for name, slot in self._slots.items()})

    def _call_batch(self, values: Floats, layout: str) -> Floats:
        arguments = {}
        for name, slot in self._slots.items():
            if isinstance(slot, slice):
                arguments[name] = values[slot] if layout == "transposed" else values[slot].T
            else:
                arguments[name] = values[slot, :, None] if layout == "columns" else values[slot]
        return self._as_rows(self._call(arguments), values.shape[1])

    def _call(self, arguments: dict[str, Any]) -> Any:
        arguments |= self._fixed
        for name, unit in self._units.items():
            arguments[name] = with_unit(arguments[name], unit)
        result = self._signature.call((), arguments)
        if not self._any_unit:
            return result
        if self.unit is None:
            self.unit = unit_of(result)
        return in_unit(result, self.unit, f"one result of the {self.role}")


class VectorFunction(_ScalarFunction):
    """``log_density(theta, *args)``.

    In a batch, theta is (rows, size), (size, rows) if "transposed", or (size, rows, 1) in
    the layout "columns", whose unpacked elements broadcast against data.
    """

    role = "log density"
    layouts = ("rows", "transposed", "columns")

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], parameters: Parameters
    ) -> None:
        super().__init__(parameters)
        self._function, self._args = function, args

    def _call_one(self, values: Floats) -> Any:
        return self._function(values.copy(), *self._args)

    def _call_batch(self, values: Floats, layout: str) -> Floats:
        theta = {"rows": values.T, "transposed": values, "columns": values[..., None]}[layout]
        return self._as_rows(self._function(theta, *self._args), values.shape[1])


class OwnLikelihood(Likelihood):
    """A user's function, taken as the log likelihood."""

    def __init__(self, function: UserFunction) -> None:
        self.function = function
        self.parameters = function.parameters
        self.size = len(self.parameters.names)

    @property
    def functions(self) -> list[UserFunction]:
        return [self.function]

    def __call__(self, values: Floats, sources: Indices | None = None) -> Floats:
        return self.function(values)[:, 0]

    def measure(self, values: Floats) -> None:
        """Infer how much data hide in the function from the memory that a batch takes.

        That bounds the chunks and the search's budget. A clock would do too, but then one
        seed could give two results.
        """
        if self.function.layout is None:
            return
        import tracemalloc

        ours = not tracemalloc.is_tracing()
        tracemalloc.start()
        try:
            tracemalloc.reset_peak()
            before = tracemalloc.get_traced_memory()[0]
            self.function(values)
            taken = tracemalloc.get_traced_memory()[1] - before
        finally:
            if ours:
                tracemalloc.stop()
        # About three temporaries of 8-byte values are alive at once. Small allocations vary
        # from call to call, so the result is rounded to a power of four.
        elements = max(taken / (24 * values.shape[1]), 64)
        self.size = max(self.size, 4 ** round(np.log2(elements) / 2))
        # A function with a Python loop inside, such as an integrator, pays mostly for each call.
        self.least_rows = min(1024, max(1, 2**18 // self.size))
