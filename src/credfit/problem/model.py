"""A model function, bound to the x at which it is evaluated."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.errors import InputError
from credfit.problem.dual import SEED, Dual
from credfit.problem.function import UserFunction, agree, is_undefined, real_array
from credfit.problem.parameters import Parameters
from credfit.problem.predictors import map_arrays
from credfit.problem.signature import Signature

_MANY_FOR_ACROSS = 200  # outputs, from which the rows are better kept on the first axis


class Model(UserFunction):
    """``model(x, **parameters)``, with its output flattened.

    In the layout "shared", all rows see one read-only x. In "tiled", each row has its own
    copy, for models that write into x or add terms to ``np.zeros_like(x)``. In "across", the
    rows run along a last axis, which is faster when there are few points.
    """

    layouts: Sequence[str] = ("shared", "tiled")
    role = "model"

    def __init__(
        self, signature: Signature, parameters: Parameters, x: Any, probes: Floats
    ) -> None:
        super().__init__(parameters)
        self.signature = signature
        self._slots, self._fixed = parameters.taken_by(signature)
        self.slots = [slot for slot in self._slots.values() if isinstance(slot, int)]
        self._x = map_arrays(x, lambda a: _frozen(a.astype(float) if a.dtype.kind == "i" else a))
        try:
            self.shape = self._find_shape(probes)
        except (IndexError, TypeError):  # the model indexes with x, so it needs the integers
            self._x = map_arrays(x, _frozen)
            self.shape = self._find_shape(probes)
        self.outputs = math.prod(self.shape)

    def choose_layout(self, values: Floats) -> Floats:
        expected = super().choose_layout(values)
        if self.layout is not None:
            with suppress(Exception):
                found, derivatives = self.differentiate(values)
                self.differentiable = agree(found, expected) and bool(derivatives or not self.slots)
        return expected

    def at_outputs(self, outputs: Indices, values: Floats, expected: Floats) -> "Model | None":
        """This model with x cut down to some of its points; None unless it gives ``expected``.

        It does not if a point depends on the others, as in a convolution.
        """
        if self.layout is None:  # it may be compiled code, which does not check its lengths
            return None
        part = copy.copy(self)
        part.__dict__.pop("_single_precision_inputs", None)
        part._x = map_arrays(self._x, lambda array: _frozen(_at(array, outputs, self.shape)))
        part.shape, part.outputs = outputs.shape, len(outputs)
        layouts = ["across"] * (len(outputs) < _MANY_FOR_ACROSS) + [self.layout]
        agreeing = (layout for layout in layouts if part._batch_agrees(values, layout, expected))
        part.layout = next(agreeing, None)
        return part if part.layout else None

    def tagged(self, values: Floats, sources: Indices | None) -> Floats:
        """``values``, with whatever else it takes to evaluate each for its source."""
        return values

    def differentiate(self, values: Floats) -> tuple[Floats, dict[int, Floats]]:
        """The predictions, and their derivatives by parameter index, each (rows, outputs)."""
        layout, rows = self.layout, values.shape[1]
        if self.in_single_precision:
            x, values = self._rounded(values, layout)
        else:
            x, values = self._batch_x(rows, layout), values.copy()
        columns = [Dual(c, {i: SEED}) for i, c in enumerate(self._columns(values, layout))]
        result = self._call(x, columns)
        if type(result) is not Dual:  # no free parameter is the model's
            result = Dual(result, {})
        slopes = {i: self._as_rows(part, rows, layout) for i, part in result.derivatives.items()}
        return self._as_rows(result.value, rows, layout), slopes

    def _find_shape(self, probes: Floats) -> tuple[int, ...]:
        for values in probes.T:
            try:
                return real_array(self._call_one(values), self.role).shape
            except Exception as error:
                if not is_undefined(error):
                    error.add_note(f"The model was called with {self.parameters.describe(values)}")
                    raise
        raise InputError(
            "the model overflows or is undefined at every parameter set tried, such as "
            + self.parameters.describe(probes[:, 0])
        )

    def _call(self, x: Any, values: Any) -> Any:
        return self.signature.call((x,), self._arguments(values))

    def _arguments(self, values: Any) -> dict[str, Any]:
        return {name: values[slot] for name, slot in self._slots.items()} | self._fixed

    def _call_one(self, values: Floats) -> Any:
        return self._call(map_arrays(self._x, np.ndarray.copy), values.copy())

    def _flatten(self, result: Any) -> Floats:
        array = real_array(result, self.role)
        if array.size not in (1, self.outputs):
            raise InputError(f"the model returned shape {array.shape}, but earlier {self.shape}")
        return array.ravel()

    def _call_batch(self, values: Floats, layout: str) -> Floats:
        if self.in_single_precision:
            with suppress(Exception):
                return self._call_with(*self._rounded(values, layout), layout)
        return self._call_with(self._batch_x(values.shape[1], layout), values, layout)

    def _call_with(self, x: Any, values: Floats, layout: str) -> Floats:
        return self._as_rows(self._call(x, self._columns(values, layout)), values.shape[1], layout)

    def _batch_x(self, rows: int, layout: str | None) -> Any:
        return _for_batch(self._x, rows, layout)

    def _rounded(self, values: Floats, layout: str | None) -> tuple[Any, Floats]:
        """A batch's x and values, in single precision."""
        x, low, high = self._single_precision_inputs
        rounded = np.minimum(np.maximum(values.astype(np.float32), low), high)
        return _for_batch(x, values.shape[1], layout), rounded

    @cached_property
    def _single_precision_inputs(self) -> tuple[Any, Any, Any]:
        """x, and bounds that keep a rounded value inside its prior."""
        low, high = np.array([prior.support for prior in self.parameters.priors], np.float32).T
        x = map_arrays(
            self._x, lambda a: _frozen(a.astype(np.float32)) if a.dtype.kind == "f" else a
        )
        return x, np.nextafter(low, high)[:, None], np.nextafter(high, low)[:, None]

    def _columns(self, values: Floats, layout: str | None) -> Floats:
        if layout == "across":
            return values
        return values.reshape(values.shape + (1,) * max(1, len(self.shape)))

    def _as_rows(self, result: Any, rows: int, layout: str | None) -> Floats:
        is_single = self.in_single_precision and type(result) is np.ndarray
        array: Floats = result if is_single else real_array(result, self.role)
        if layout == "across":
            return np.broadcast_to(array, (*self.shape, rows)).reshape(self.outputs, rows).T
        if array.size != rows * self.outputs:
            spread = np.empty((rows, *(self.shape or (1,))))
            spread[...] = array
            array = spread
        return array.reshape(rows, self.outputs)


def _for_batch(x: Any, rows: int, layout: str | None) -> Any:
    if layout == "shared":
        return map_arrays(x, np.ndarray.view)
    if layout == "across":
        return map_arrays(x, lambda array: array[..., None])
    return map_arrays(x, lambda array: np.repeat(array[None], rows, axis=0))


def _at(array: Any, outputs: Indices, shape: tuple[int, ...]) -> Any:
    """An array's entries for some outputs, along whichever of its axes run over them."""
    axes = len(shape)
    if array.shape[-axes:] == shape:
        return array.reshape(*array.shape[:-axes], -1)[..., outputs]
    if array.shape[:axes] == shape:
        return array.reshape(-1, *array.shape[axes:])[outputs]
    if array.ndim == axes and all(a in (1, b) for a, b in zip(array.shape, shape, strict=True)):
        return np.broadcast_to(array, shape)[np.unravel_index(outputs, shape)]
    return array


def _frozen(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view
