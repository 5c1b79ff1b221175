"""The distribution of the true x: a mixture of Gaussians whose settings are parameters."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.noise.base import LOG_ROOT_TAU
from credfit.problem.dual import Dual, each_array
from credfit.problem.parameters import Parameters
from credfit.problem.terms.base import Input
from credfit.problem.terms.independent import Block
from credfit.problem.x_errors import XErrors


class Population:
    """``columns`` holds each parameter as (rows, 1), in arrays or in dual numbers."""

    def __init__(
        self, errors: XErrors, find: Callable[[str, Any], Input], parameters: Parameters
    ) -> None:
        self._x, self._sd = errors.x, errors.sd
        self._inputs = [
            (
                find(mean, errors.unit),
                find(sd, errors.unit),
                find(weight, None) if weight else Input(None, 0.0),
            )
            for mean, sd, weight in errors.components
        ]
        for _, (slot, factor), _ in self._inputs:
            if not (factor > 0 if slot is None else parameters.priors[slot].support[0] >= 0):
                raise InputError("x_sd, the deviation of the true x, must be positive")
        self._origin = float(self._x.mean())
        self._powers: dict[bytes, Floats] = {}

    def components(self, columns: Any) -> tuple[Any, Any, Any]:
        """The mean, deviation and log share of each Gaussian, on a leading axis."""
        axes = np.eye(len(self._inputs))[..., None, None]
        mean, spread, log_weight = (
            sum(given(columns) * axis for given, axis in zip(inputs, axes, strict=True))
            for inputs in zip(*self._inputs, strict=True)
        )
        return mean, spread, log_weight - _log_total(log_weight)

    def log_weights(self, columns: Any, offsets: Floats) -> Any:
        """The quadrature weights (nodes, rows, points) of true x that are ``offsets`` errors away.

        Each has the density of that true x in it, and of the measured one given it.
        """
        steps = offsets[:, None, None]
        log_rule = np.log(offsets[1] - offsets[0]) - LOG_ROOT_TAU - 0.5 * steps**2
        if len(self._inputs) > 1 or not isinstance(columns, np.ndarray):
            return log_rule + self._log_density(columns, self._x + steps * self._sd, 0.0)
        # A parabola in x: one matrix product, instead of five passes over a large array.
        if (key := offsets.tobytes()) not in self._powers:
            x = self._x - self._origin + steps * self._sd
            rows = np.broadcast_arrays(x * x, x, 1.0, log_rule)
            self._powers = {key: np.array(rows).reshape(4, -1)}
        mean, spread, _ = (given(columns) for given in self._inputs[0])
        mean, variance, ones = mean - self._origin, spread * spread, np.ones_like(columns[0])
        terms = -0.5 / variance, mean / variance, log_normal(mean, variance), 1.0
        weights = np.hstack([term * ones for term in terms]) @ self._powers[key]
        return weights.reshape(len(ones), len(offsets), -1).transpose(1, 0, 2)

    def curvature(self, columns: Any) -> list[Block]:
        """What the measured x alone tell of their distribution."""
        blur = self._sd**2
        if len(self._inputs) > 1:
            return [getattr(self._log_density(columns, self._x, blur), "derivatives", {})]
        mean, spread, _ = (given(columns) for given in self._inputs[0])
        width = getattr(spread, "value", spread)
        variance = width * width + blur
        rates = (mean, 1 / np.sqrt(variance)), (spread, np.sqrt(2) * width / variance)
        return [(given * rate).derivatives for given, rate in rates if type(given) is Dual]

    def _log_density(self, columns: Any, x: Floats, blur: Any) -> Any:
        mean, spread, log_share = (
            each_array(lambda array: array[:, None], part) if x.ndim > 2 else part
            for part in self.components(columns)
        )
        return _log_total(log_share + log_normal(x - mean, spread * spread + blur))


def log_normal(offset: Any, variance: Any) -> Any:
    return offset * offset * (-0.5 / variance) - (0.5 * np.log(variance) + LOG_ROOT_TAU)


def _log_total(terms: Any) -> Any:
    """``log_sum`` over the first axis, for dual numbers too."""
    count = len(getattr(terms, "value", terms))
    parts = [each_array(lambda array, row=row: array[row], terms) for row in range(count)]
    return functools.reduce(np.logaddexp, parts)
