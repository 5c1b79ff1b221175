"""Derivatives of a pointwise log density, in the form that the optimiser takes."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

MODEL = "model"
_STEP = 1e-4


class Slope(NamedTuple):
    """One input's part in each point's gradient and curvature.

    A point's curvature is the outer product of the inputs' ``shared``, plus the squares of
    their ``alone`` on the diagonal. So it is never negative.
    """

    score: Any
    shared: Any = None
    alone: Any = None


Slopes: TypeAlias = dict[str, Slope]


def numeric_slopes(
    function: Callable[..., Any],
    y: Any,
    model: Any,
    settings: Mapping[str, Any],
    fitted: Collection[str],
    spread: Any,
    top: Any,
) -> Slopes:
    """Slopes by differences. ``top`` is about the most that the function is for any model."""
    here = function(y, model, **settings)

    def differences(name: str, value: Any, step: Any) -> tuple[Any, Any]:
        step = (value + step) - value
        ends = ({MODEL: model, **settings, name: value + move} for move in (step, -step))
        rise, fall = (function(y, end.pop(MODEL), **end) - here for end in ends)
        # At the edge of what the noise allows, only one side has a density.
        rise, fall = (
            np.where(np.isfinite(rise), rise, -fall),
            np.where(np.isfinite(fall), fall, -rise),
        )
        return _finite((rise - fall) / (2 * step)), _finite(-(rise + fall) / step**2)

    score, _ = differences(MODEL, model, np.maximum(_STEP * spread, 1e-12 * np.abs(model)))
    # A wide step rounds off kinks. In a heavy tail, where even that finds no curvature, take
    # the parabola that has this slope and rises to the top.
    _, wide = differences(MODEL, model, spread)
    parabola = score**2 / (2 * np.fmax(top - here, 0) + 0.3)
    slopes = {MODEL: Slope(score, np.sqrt(np.maximum(wide, parabola)))}
    for name in fitted:
        value = settings[name]
        score, curvature = differences(name, value, _STEP * np.abs(value) + 1e-300)
        # A width's curvature is steadier in its logarithm, and a level's as it is.
        least = np.fmin(np.abs(curvature), np.abs(curvature - score / value))
        slopes[name] = Slope(score, alone=np.sqrt(least))
    return slopes


def _finite(array: Any) -> Any:
    return np.where(np.isfinite(array), array, 0.0)
