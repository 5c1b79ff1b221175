"""Errors in x, and the distribution of the true x that goes with them."""

from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.noise.base import ADDED_WIDTH
from credfit.priors import LogNormal, Normal, Prior
from credfit.units import with_unit

if TYPE_CHECKING:
    from credfit.problem.dataset import Dataset

_MOST_COMPONENTS = 4


class XErrors(NamedTuple):
    """The measured x of the points in use, and the mixture of Gaussians that gives the true x.

    ``components`` names each one's mean, its deviation, and the log of its weight over the
    first one's. ``priors`` has a default for each of those names.
    """

    x: Floats
    sd: Floats
    correlation: Floats | None
    unit: Any
    components: list[tuple[str, str, str | None]]
    priors: dict[str, Prior]


def as_x_errors(dataset: "Dataset", errors: Any, correlation: Any, count: int) -> XErrors:
    layout, given = dataset.layout, dataset.x
    if not (
        isinstance(given, np.ndarray) and given.dtype.kind in "fi" and given.size == layout.size
    ):
        raise InputError("x_errors need one predictor: x must have a number for each y")
    if not (isinstance(count, Integral) and 1 <= count <= _MOST_COMPONENTS):
        raise InputError(f"x_components is 1 to {_MOST_COMPONENTS}, not {count!r}")
    if layout.count < 3 * count > 3:
        raise InputError(f"{layout.count} points are too few for {count} x_components")
    (unit,) = dataset.x_units
    x, sd = layout.numbers(given, "x"), layout.numbers(errors, "x_errors", unit)
    if layout.leading and max(np.ndim(errors), np.ndim(correlation)) > len(layout.shape):
        raise InputError("x_errors must be the same for all sources, as x is")
    layout.refuse(np.isinf(x), x, "x", "with x_errors it must be finite")
    layout.refuse(~ADDED_WIDTH.allows(sd), sd, "the x error", ADDED_WIDTH.rule)
    if not sd.any():
        raise InputError("x_errors are all zero; leave them out")
    if correlation is not None:
        correlation = np.where(sd > 0, _checked_correlation(dataset, correlation), 0.0)
    found = XErrors(x, sd, correlation, unit, [], {})
    spread = float(np.sqrt(x.var() + np.mean(sd**2))) / count
    # Several components each keep near their own share of x, which tells them apart.
    reach, doubt = (3 * spread, 1.0) if count == 1 else (spread, 0.7)
    for index, members in enumerate(np.array_split(np.sort(x), count)):
        suffix = "" if count == 1 else f"_{index + 1}"
        mean, width, weight = (f"x_{name}{suffix}" for name in ("mean", "sd", "log_weight"))
        found.components.append((mean, width, weight if index else None))
        found.priors[mean] = Normal(with_unit(members.mean(), unit), with_unit(reach, unit))
        found.priors[width] = LogNormal(with_unit(spread, unit), doubt)
        if index:
            found.priors[weight] = Normal(0.0, 1.0)
    return found


def _checked_correlation(dataset: "Dataset", given: Any) -> Floats:
    if not dataset.noise.takes_scatter or "sd" in dataset.fitted:
        raise InputError(
            "xy_correlation is that of two Gaussian errors of known size, so it cannot be "
            f"combined with {dataset.noise!r}"
        )
    correlation = dataset.layout.numbers(given, "xy_correlation")
    rule = "it must lie between -1 and 1"
    dataset.layout.refuse(~(np.abs(correlation) < 1), correlation, "xy_correlation", rule)
    return correlation
