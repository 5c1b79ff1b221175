"""Evaluate a user's function at every draw of a posterior."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.priors import Vector
from credfit.priors.adapters import FLAT
from credfit.problem.densities import NamedFunction
from credfit.problem.function import BatchingFailed, UserFunction, probe_rows
from credfit.problem.likelihood import CHUNK_VALUES
from credfit.problem.model import Model
from credfit.problem.parameters import Parameters
from credfit.problem.predictors import arrays_in
from credfit.problem.signature import Signature, check_names


def predict(signature: Signature, parameters: Parameters, x: Any, values: Floats) -> Floats:
    """The model at ``x`` for each column of ``values``."""
    with np.errstate(all="ignore"):
        model = Model(signature, parameters, x, values)
        _learn(model, values, probe_rows(model.shape))
        curves = _at_each(model, values).reshape(-1, *model.shape)
    if model.shape or len(arrays := arrays_in(x)) != 1:
        return curves
    return np.multiply.outer(curves, np.ones(arrays[0].shape))  # a constant is a curve too


class ByName:
    """A function of the parameters that it names. It gets them with their units."""

    def __init__(
        self,
        function: Callable[..., Any],
        slots: Mapping[str, int | slice],
        fixed: Mapping[str, float],
        units: Mapping[str, Any],
        role: str,
    ) -> None:
        signature = Signature(function, [*slots, *fixed])
        self.names = signature.names
        check_names(self.names, [*slots, *fixed], f"the {role}")
        layout = {
            name: Vector(FLAT, slot.stop - slot.start) if isinstance(slot, slice) else FLAT
            for name, slot in slots.items()
        }
        self._function = NamedFunction(
            signature, Parameters(layout | dict(fixed)), role, units=units, any_unit=True
        )

    @property
    def unit(self) -> Any:
        """The unit of its results, once it has been called."""
        return self._function.unit

    @property
    def batched(self) -> bool:
        return self._function.layout is not None

    def learn(self, values: Floats, rows: int = 7) -> None:
        """Settle how to batch it, by a test on about this many of ``values``."""
        with np.errstate(all="ignore"):
            _learn(
                self._function, values, probe_rows(self._function.parameters.vector_lengths, rows)
            )

    def __call__(self, values: Floats) -> Floats:
        """A result for each column of ``values``."""
        with np.errstate(all="ignore"):
            return _at_each(self._function, values)[:, 0]


def _learn(function: UserFunction, values: Floats, rows: int) -> None:
    function.choose_layout(values[:, np.linspace(0, values.shape[1] - 1, rows).astype(int)])


def _at_each(function: UserFunction, values: Floats) -> Floats:
    results = np.empty((values.shape[1], function.outputs))
    size = max(1, CHUNK_VALUES // max(function.outputs, 64))
    for first in range(0, len(results), size):
        chunk = values[:, first : first + size]
        try:
            results[first : first + size] = function(chunk)
        except BatchingFailed:
            results[first : first + size] = function.loop(chunk)
    return results
