"""One parameter or derived quantity of a catalogue."""

import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

from credfit.arrays import Floats
from credfit.files.shelves import Shelf
from credfit.results.many.rows import STATISTICS


class Column(NamedTuple):
    """Where the draws (sources, draws) of one parameter are kept, for each block."""

    shelf: Shelf
    key: str
    statistics: Floats  # (sources, STATISTICS)
    unit: Any
    function: Callable[..., Any] | None = None  # of a derived quantity

    def statistic(self, name: str) -> Floats:
        return self.statistics[:, STATISTICS.index(name)]

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _column, (cloudpickle.dumps(self.function), *self[:-1])  # it may be a lambda


def _column(function: bytes, *fields: Any) -> Column:
    return Column._make([*fields, pickle.loads(function)])
