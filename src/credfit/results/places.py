"""From the columns of a likelihood back to the user's own y."""

from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.problem.measurements import Measurements


class Point(NamedTuple):
    """One measurement that a check singles out.

    Attributes:
        label: Its data set, in a joint fit.
        place: Its index in the y that you gave.
        value: The figure that singles it out: a residual, or a Pareto k.
    """

    label: str
    place: Any
    value: float

    @property
    def name(self) -> str:
        """The point as text, such as ``north y[3]``."""
        place = ", ".join(map(str, np.atleast_1d(self.place)))
        return f"{self.label} y[{place}]".strip()


def largest(likelihood: Measurements, values: Floats, count: int) -> tuple[Point, ...]:
    """The points with the largest absolute values, leaving out NaN."""
    sizes = np.nan_to_num(np.abs(values), nan=-1.0)
    top = np.argpartition(-sizes, min(count, len(sizes)) - 1)[:count]
    found = []
    for column in sorted(top[sizes[top] >= 0], key=lambda column: -sizes[column]):
        label, own = next(item for item in likelihood.columns.items() if column < item[1].stop)
        layout = likelihood.terms[label].dataset.layout
        flat = np.arange(layout.size)[layout.used][column - own.start]
        place = tuple(map(int, np.unravel_index(flat, layout.shape)))
        found.append(Point(label, place[0] if len(place) == 1 else place, float(values[column])))
    return tuple(found)
