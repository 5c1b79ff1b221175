"""Tell which mode each draw lies in."""

import itertools

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.modes.peaks import VALLEY_DEPTH, Peaks
from credfit.engine.proposals.proposal import laplace_proposal
from credfit.engine.target import Target

_MOST_TESTED = 12  # modes; the broken arcs of a ridge are few
_SAMPLE = 100


def label_draws(target: Target, peaks: Peaks, modes: Indices, draws: Floats) -> Indices:
    """For one source's draws (coordinates, count), given the mode of each peak."""
    laplace = laplace_proposal(target, peaks).laplace
    unlimited = laplace._replace(reach=np.full_like(laplace.reach, np.inf))
    labels = modes[unlimited.log_terms(draws[None])[0].argmax(axis=0)]
    found = np.unique(labels).tolist()
    if not 1 < len(found) <= _MOST_TESTED:
        return labels
    # Peaks far apart on one curved ridge seem separate, but their high draws meet.
    high = {label: _upper_half(target, draws[:, labels == label]) for label in found}
    scale = draws.std(axis=1)[:, None, None]
    merged = np.arange(len(modes))
    for one, other in itertools.combinations(found, 2):
        (points, levels), (others, other_levels) = high[one], high[other]
        apart = (((points[:, :, None] - others[:, None]) / scale) ** 2).sum(axis=0)
        i, j = np.unravel_index(apart.argmin(), apart.shape)
        path = points[:, i, None] + np.outer(others[:, j] - points[:, i], (0.21, 0.47, 0.74))
        if (
            target.log_density(path[None]).min()
            > min(levels[i], other_levels[j]) - VALLEY_DEPTH / 2
        ):
            merged[merged == merged[other]] = merged[one]
    return merged[labels]


def _upper_half(target: Target, draws: Floats) -> tuple[Floats, Floats]:
    points = draws[:, :: draws.shape[1] // _SAMPLE + 1]
    levels = target.log_density(points[None])[0]
    is_high = levels >= np.median(levels)
    return points[:, is_high], levels[is_high]
