"""Evaluate a user's function at every draw of a posterior."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.priors import Vector
from credfit.priors.adapters import FLAT
from credfit.problem.dataset import arrays_in, as_predictors
from credfit.problem.densities import NamedFunction
from credfit.problem.function import BatchingFailed, UserFunction, probe_rows
from credfit.problem.measurements import Measurements
from credfit.problem.model import Model
from credfit.problem.parameters import Parameters
from credfit.problem.signature import Signature, check_names
from credfit.problem.target import CHUNK_VALUES


def predict(measurements: Measurements, x: Any, values: Floats) -> Floats:
    """The model at ``x`` for each column of ``values``."""
    x = as_predictors(x)
    with np.errstate(all="ignore"):
        model = Model(measurements.signature, measurements.parameters, x, values)
        curves = _at_each(model, values, model.shape).reshape(-1, *model.shape)
    if model.shape or len(arrays := arrays_in(x)) != 1:
        return curves
    return np.multiply.outer(curves, np.ones(arrays[0].shape))  # a constant is a curve too


def apply_by_name(
    function: Callable[..., Any],
    slots: Mapping[str, int | slice],
    fixed: Mapping[str, float],
    values: Floats,
    role: str,
) -> Floats:
    """A function of the parameters that it names, for each column of ``values``."""
    signature = Signature(function, [*slots, *fixed])
    check_names(signature.names, [*slots, *fixed], f"the {role}")
    layout = {
        name: Vector(FLAT, slot.stop - slot.start) if isinstance(slot, slice) else FLAT
        for name, slot in slots.items()
    }
    parameters = Parameters(layout | dict(fixed))
    with np.errstate(all="ignore"):
        named = NamedFunction(signature, parameters, role)
        return _at_each(named, values, parameters.vector_lengths)[:, 0]


def _at_each(function: UserFunction, values: Floats, lengths: tuple[int, ...]) -> Floats:
    rows = probe_rows(lengths)
    function.choose_layout(values[:, np.linspace(0, values.shape[1] - 1, rows).astype(int)])
    results = np.empty((values.shape[1], function.outputs))
    size = max(1, CHUNK_VALUES // max(function.outputs, 64))
    for first in range(0, len(results), size):
        chunk = values[:, first : first + size]
        try:
            results[first : first + size] = function(chunk)
        except BatchingFailed:
            results[first : first + size] = function.loop(chunk)
    return results
