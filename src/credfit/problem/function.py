"""Call a user's function on many parameter sets, in one batch where that is shown to be right."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.problem.parameters import Parameters
from credfit.units import in_unit

# How the math module reports what NumPy would return as NaN.
_DOMAIN_MESSAGES = ("math domain error", "expected a positive", "expected a nonnegative")
_AGREEMENT = 1e-9  # relative: room for another order of summation, and no more


class BatchingFailed(Exception):
    """A function that batched at first gave itself away; the run must start again in a loop."""


class UserFunction(ABC):
    """A function of the parameters that returns ``outputs`` numbers.

    A *layout* is one way to hand it a batch. Values have shape (parameters, rows).
    """

    layouts: Sequence[str]
    outputs: int = 1
    differentiable = False
    in_single_precision = False  # only a model heeds it
    role: str  # what messages call the function

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.layout: str | None = None
        self.seconds_per_call = 0.0

    @abstractmethod
    def _call_one(self, values: Floats) -> Any:
        """The function's result for one parameter set."""

    @abstractmethod
    def _flatten(self, result: Any) -> Floats:
        """A result of ``_call_one`` as (outputs,)."""

    @abstractmethod
    def _call_batch(self, values: Floats, layout: str) -> Floats:
        """The function's results for a batch, as (rows, outputs). May raise anything."""

    def __call__(self, values: Floats) -> Floats:
        if self.layout is None:
            return self.loop(values)
        try:
            results = self._call_batch(values.copy(), self.layout)
        except Exception as error:
            raise BatchingFailed from error
        # `if np.any(a < 0): return nan` fails a whole batch for the sake of one row.
        if not (self.in_single_precision or np.isfinite(results[:, 0]).any()):
            rows = slice(None, None, max(1, len(results) // 3))
            if not agree(results[rows], self.loop(values[:, rows])):
                raise BatchingFailed
        return results

    def loop(self, values: Floats) -> Floats:
        results = np.empty((values.shape[1], self.outputs))
        for row, one in enumerate(values.T):
            try:
                results[row] = self._flatten(self._call_one(one))
            except Exception as error:
                if not is_undefined(error):
                    error.add_note(
                        f"The {self.role} was called with {self.parameters.describe(one)}"
                    )
                    raise
                results[row] = np.nan
        return results

    def choose_layout(self, values: Floats) -> Floats:
        """Adopt the first layout that agrees with single calls, and return their results."""
        started = time.perf_counter()
        expected = self.loop(values)
        self.seconds_per_call = (time.perf_counter() - started) / len(expected)
        self.layout = next(
            (layout for layout in self.layouts if self._batch_agrees(values, layout, expected)),
            None,
        )
        if self.layout is None:
            self._refuse_random(values, expected)
        return expected

    def recheck(self, values: Floats) -> None:
        """Hold the batch against single calls once more, where it matters most."""
        if self.layout and not self._batch_agrees(values, self.layout, self.loop(values)):
            raise BatchingFailed

    def _batch_agrees(self, values: Floats, layout: str, expected: Floats) -> bool:
        with suppress(Exception):
            return agree(self._call_batch(values.copy(), layout), expected)
        return False

    def _refuse_random(self, values: Floats, expected: Floats) -> None:
        for row in np.argsort(~np.isfinite(expected).all(axis=1), kind="stable")[:3]:
            if not agree(self.loop(values[:, [row]]), expected[[row]]):
                raise InputError(
                    f"the {self.role} gave two different answers for the same input "
                    f"({self.parameters.describe(values[:, row])}), so it is random or keeps "
                    "state; draw any random numbers once, outside it"
                )


def probe_rows(lengths: Collection[int], least: int = 7) -> int:
    """The length of a test batch: one that cannot be taken for any of these axes."""
    return next(rows for rows in itertools.count(least) if rows not in lengths)


def agree(results: Floats, expected: Floats, tolerance: float = _AGREEMENT) -> bool:
    """Whether two (rows, outputs) arrays are the same but for rounding."""
    gaps = np.abs(results - expected).max(axis=1)
    if np.isfinite(gaps).all():
        sizes = np.maximum(expected.max(axis=1), -expected.min(axis=1))
        return bool((gaps <= tolerance * sizes).all())
    finite = np.isfinite(expected)
    size = np.abs(np.where(finite, expected, 0.0)).max(axis=1, keepdims=True)
    close = np.abs(results - expected) <= tolerance * size
    return bool(np.where(finite, close, ~np.isfinite(results)).all())


def is_undefined(error: Exception) -> bool:
    """Whether an exception is Python's way of returning NaN or overflowing."""
    return isinstance(error, ArithmeticError) or (
        type(error) is ValueError and str(error).startswith(_DOMAIN_MESSAGES)
    )


def real_array(result: Any, role: str) -> Floats:
    """A function's result as float64, with NaN where it is masked."""
    if type(result) is not np.ndarray:
        result = in_unit(result, None, f"what the {role} returns")
    array = np.asarray(result)
    if array.dtype.kind not in "fiub":
        found = "complex numbers" if array.dtype.kind == "c" else f"a {type(result).__name__}"
        raise InputError(f"the {role} must return real numbers, but returned {found}")
    if type(result) is not np.ndarray and hasattr(result, "filled"):
        return np.asarray(result.astype(float).filled(np.nan))
    return array.astype(float, copy=False)
