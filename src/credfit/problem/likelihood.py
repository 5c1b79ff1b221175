"""What a target needs of a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.problem.function import UserFunction
from credfit.problem.parameters import Parameters

CHUNK_VALUES = 32_000  # the temporaries of a chunk this size stay in cache


class Likelihood(ABC):
    """A log likelihood of the user's parameter values. Workers get a copy of it."""

    parameters: Parameters
    size: int  # array elements that one evaluation works on
    sources = 1
    is_least_squares = False
    is_quadratic = False  # it follows from fixed sums of squared residuals
    is_stacked = False  # its data have a source axis
    least_rows = 1  # in a chunk, where fewer would waste a large matrix product

    @property
    @abstractmethod
    def functions(self) -> Sequence[UserFunction]:
        """The user's functions that it calls."""

    @abstractmethod
    def __call__(self, values: Floats, sources: Indices | None = None) -> Floats:
        """(rows,) for values of shape (parameters, rows); NaN where it is undefined.

        With several sources, ``sources`` says whose data each row is held against.
        """

    @contextmanager
    def single_precision(self) -> Iterator[None]:
        for function in self.functions:
            function.in_single_precision = True
        try:
            yield
        finally:
            for function in self.functions:
                function.in_single_precision = False

    def with_single_precision(self, values: Floats, sources: Indices | None = None) -> Floats:
        with self.single_precision():
            found = self(values, sources)
        # What overflows in float32 may be fine in float64.
        if len(rows := np.flatnonzero(~np.isfinite(found))):
            found[rows] = self(values[:, rows], None if sources is None else sources[rows])
        return found

    def recheck(self, values: Floats) -> None:
        """Raise BatchingFailed unless batches agree with single calls at these values."""
        for function in self.functions:
            function.recheck(values)

    @property
    def approximate(self) -> bool:
        """Whether it integrates numerically, so that ``refine`` may have work to do."""
        return False

    def refine(self, values: Floats, tolerance: float, sources: Indices | None = None) -> bool:
        """Integrate more finely if the log likelihood at any of these is off by more."""
        return False

    def measure(self, values: Floats) -> None:  # noqa: B027
        """Settle ``size``, if it is not known until the function has been called."""

    def guess(self, rng: np.random.Generator, count: int) -> Floats:
        """Sizes that a parameter without a prior might have."""
        return 10 ** rng.normal(0, 1.5, count)

    def nuisance(self) -> Mask:
        """The parameters that belong to the noise, which the data always confine."""
        return np.zeros(len(self.parameters.names), dtype=bool)


class Evaluator:
    """Runs a likelihood's methods on chunks of a batch. This one does so in this process."""

    def map(self, likelihood: Likelihood, method: str, chunks: Sequence[Any]) -> Iterator[Any]:
        run = getattr(likelihood, method)
        return (run(*chunk) for chunk in chunks)

    def close(self) -> None:  # noqa: B027
        """Drop any copies of the likelihood."""
