"""What a target needs of a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.problem.function import UserFunction
from credfit.problem.parameters import Parameters


class Likelihood(ABC):
    """A log likelihood of the user's parameter values. Workers get a copy of it."""

    parameters: Parameters
    function: UserFunction
    size: int  # array elements that one evaluation works on

    @abstractmethod
    def __call__(self, values: Floats) -> Floats:
        """(rows,) for values of shape (parameters, rows); NaN where it is undefined."""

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
