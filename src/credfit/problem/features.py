"""Starts that put some part of the model on a feature that a fit has left unexplained.

Among thousands of points, a narrow line hardly changes chi-square, and a random start almost
never lands on it. But it stands out in the residuals.
"""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.problem.parameters import Parameters

_MOST_FEATURES = 3
_BEYOND_CHANCE = 1.3  # deviations, over the highest that noise is expected to reach
_WIDEST = 1 / 16  # of the points; random starts find anything wider
_WIDTHS = (0.3, 1.0)  # of a feature's whole extent


class Feature(NamedTuple):
    significance: float
    place: float
    extent: float


def find_features(x: Floats, residuals: Floats) -> list[Feature]:
    """The strongest runs of like residuals, over windows of every width. ``x`` is in order."""
    count = len(x)
    sums = np.concatenate([[0.0], (residuals / np.sqrt(np.mean(residuals**2))).cumsum()])
    least = math.sqrt(2 * math.log(count)) + _BEYOND_CHANCE
    windows = []
    for width in 2 ** np.arange(int(math.log2(max(1, _WIDEST * count))) + 1):
        stride = max(1, width // 2)
        scores = np.abs(sums[width::stride] - sums[:-width:stride]) / math.sqrt(width)
        strong = np.flatnonzero(scores > least)
        for index in strong[scores[strong].argsort()[-8 * _MOST_FEATURES :]]:
            windows.append((scores[index], index * stride, index * stride + width))
    kept: list[tuple[float, int, int]] = []
    for score, first, end in sorted(windows, reverse=True):
        if all(end <= 2 * low - high or first >= 2 * high - low for _, low, high in kept):
            kept.append((score, first, end))
    return [
        Feature(score, x[first:end].mean(), x[min(end, count - 1)] - x[first - (end == count)])
        for score, first, end in kept[:_MOST_FEATURES]
    ]


def starts_on(feature: Feature, values: Floats, parameters: Parameters, shaping: Mask) -> Floats:
    """Values (parameters, count): any parameter might be its place, and any other its width."""
    low, high = np.array([prior.support for prior in parameters.priors]).T
    starts = []
    for place in np.flatnonzero(shaping & (low < feature.place) & (feature.place < high)):
        starts.append(moved := values.copy())
        moved[place] = feature.place
        for width in np.multiply(_WIDTHS, feature.extent):
            sizes = np.clip(width, low + 0.01 * np.abs(low), high)
            for row in np.flatnonzero(shaping & (sizes < 4 * width) & (sizes < high)):
                if row != place:
                    starts.append(moved.copy())
                    starts[-1][row] = sizes[row]
    return np.array(starts).reshape(-1, len(values)).T
