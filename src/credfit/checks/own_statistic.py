"""A user's statistic of the data, or of the data and the model's curve."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.checks.misfit import Columns
from credfit.errors import InputError
from credfit.problem.function import real_array
from credfit.problem.measurements import Measurements


class OwnStatistic:
    """``function(y)`` or ``function(y, model)`` of one data set, whose arrays have ``shape``."""

    def __init__(
        self,
        function: Callable[..., Any],
        likelihood: Measurements,
        columns: Columns,
        shape: tuple[int, ...],
    ) -> None:
        self._function, self._likelihood = function, likelihood
        self._columns, self._shape = columns, shape
        self._takes_model = _required_arguments(function) == 2

    def __call__(self, data: Floats, values: Floats) -> Floats:
        """(rows, 1), for data (rows, points) and values (parameters, rows)."""
        tables = [data, self._likelihood.predict(values)] if self._takes_model else [data]
        rows = zip(*(table[:, self._columns] for table in tables), strict=True)
        return np.array([[self._of_one(arrays)] for arrays in rows])

    def at_best_fit(self, data: Measurements, values: Floats, _: Indices | None) -> Floats:
        return self(data.y, values)

    def _of_one(self, arrays: tuple[Floats, ...]) -> float:
        result = self._function(*(array.reshape(self._shape).copy() for array in arrays))
        number = real_array(result, "statistic")
        if number.size != 1:
            raise InputError(
                f"the statistic must return one number, but returned shape {number.shape}"
            )
        if np.isnan(number):
            raise InputError("the statistic returned NaN, for the data or for a replicate of them")
        return float(number.item())


def _required_arguments(function: Any) -> int:
    if not callable(function):
        raise InputError(f"the statistic must be a function of y, not {function!r}")
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # built-ins such as max
        return 1
    count = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    if count > 2:
        raise InputError("the statistic takes (y) or (y, model), and no other required argument")
    return count
