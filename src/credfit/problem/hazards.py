"""Data that pass a Dataset's checks, but would spoil the fit of this model under these priors."""

import math
from typing import Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import InputError
from credfit.noise.base import ERROR_BAR
from credfit.problem.dataset import Dataset
from credfit.problem.function import agree
from credfit.problem.model import Model
from credfit.problem.parameters import Parameters
from credfit.problem.predictors import arrays_in, gaps_in, map_arrays
from credfit.problem.signature import Signature

_SMALLEST, _LARGEST = 1e-145, 1e145  # their squares still leave room for sums


def refuse_hazards(
    signature: Signature, parameters: Parameters, dataset: Dataset, probes: Floats
) -> None:
    _refuse_extreme_size(parameters, dataset)
    if len(dataset.shape) == 1 and not dataset.layout.leading:
        _refuse_spoiling_gap(signature, parameters, dataset, probes)


def _refuse_extreme_size(parameters: Parameters, dataset: Dataset) -> None:
    """y itself may have any size, but not a parameter or a fitted width that follows it."""
    size = float(np.abs(dataset.y).max())
    if _SMALLEST < size < _LARGEST:
        return
    for name, values in dataset.points.settings.items():
        if dataset.noise.kinds.get(name) is ERROR_BAR:
            size = max(size, float(np.max(values)))
    if _SMALLEST < size < _LARGEST or size == 0 or dataset.whitening is not None:
        return
    if any(p.logarithmic or not _SMALLEST < p.width < _LARGEST for p in parameters.priors):
        raise InputError(
            f"y reaches {size:.2g}, whose square is beyond floating point. Fit it in another "
            f"unit: divide y and its errors by 1e{math.floor(math.log10(size))}"
        )


def _refuse_spoiling_gap(
    signature: Signature, parameters: Parameters, dataset: Dataset, probes: Floats
) -> None:
    """The model gets x whole, which is harmless if a NaN there changes no point that is in use."""
    x, (count,) = dataset.x, dataset.shape
    is_table = hasattr(x, "isna")
    gaps = np.zeros(count, dtype=bool)
    for array in [np.where(x.isna(), np.nan, 0.0)] if is_table else arrays_in(x):
        gaps |= gaps_in(array, dataset.shape)
    if gaps.all() or not gaps.any():
        return

    def curves(x: Any, points: int) -> Floats | None:
        try:
            return Model(signature, parameters, x, probes).loop(probes).reshape(-1, points)
        except Exception:  # the fit itself reports a model that fails with and without the gaps
            return None

    without = x[~gaps] if is_table else map_arrays(x, lambda array: _without(array, gaps))
    expected, found = curves(without, count - int(gaps.sum())), curves(x, count)
    if expected is None or len(expected) != probes.shape[1]:
        return
    in_use = np.arange(count)[dataset.layout.used]
    if (
        found is None
        or not agree(found[:, ~gaps], expected)
        or np.isnan(found[:, in_use[gaps[in_use]]]).all(axis=0).any()
    ):
        raise InputError(
            f"x is NaN in row {gaps.argmax()} (counting from 0), and the model does not pass over "
            "that. Take such rows out of x, y and the errors"
        )


def _without(array: Any, gaps: Mask) -> Any:
    if len(gaps) not in array.shape:
        return array
    return array.compress(~gaps, axis=array.shape.index(len(gaps)))
