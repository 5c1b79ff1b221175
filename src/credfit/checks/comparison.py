"""Whether fits can be compared."""

import numpy as np

from credfit.checks.misfit import limited
from credfit.problem.measurements import Measurements


def difference_in_data(one: Measurements, other: Measurements) -> str | None:
    """How the measurements of two fits differ, if they do. Their noise is part of the model."""
    if one.y.shape != other.y.shape:
        return f"one has {one.y.size} points and the other {other.y.size}"
    if _units(one) != _units(other):
        return "their y are in different units"
    if (differs := ~np.isclose(one.y, other.y, rtol=1e-14, atol=0)).any():
        first = int(differs.argmax())
        return f"point {first} in use is {one.y[first]} in one and {other.y[first]} in the other"
    if not np.array_equal(limited(one), limited(other)):
        return "they mark different points as limits"
    if not np.array_equal(_measured_x(one), _measured_x(other)):
        return "with x_errors the x are measurements too, and these fits do not share them"
    return None


def _units(likelihood: Measurements) -> set[object]:
    return {term.dataset.unit for term in likelihood.terms.values()}


def _measured_x(likelihood: Measurements) -> list[float]:
    errors = [term.dataset.x_errors for term in likelihood.terms.values()]
    return [x for each in errors if each is not None for x in each.x.tolist()]
