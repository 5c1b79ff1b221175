"""The highest point of each source's density."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.modes.climb import Ascent, climb
from credfit.engine.modes.newton import barrier_slope
from credfit.engine.modes.peaks import Peaks
from credfit.engine.target import Target

_CANDIDATES = 4
_NEAR_TOP = 3.0  # the search's barrier can hold a peak this far under its own maximum
_TIED = 0.03  # mirror images differ by rounding, which reaches this where errors are tiny


def highest_point(
    target: Target, peaks: Peaks, draws: Floats | None, tilt: Floats, tolerance: float = 1e-10
) -> Floats:
    """Maximise log density + tilt @ point for one source, from its peaks and any draws.

    Of equal maxima, the one nearest the hint is returned. ``tolerance`` is on the log density.
    """
    candidates = peaks.point[0, peaks.log_mass[0] > -np.inf]
    if len(candidates) == 1:  # the search's last expansion gives the first step for nothing
        factor, point = peaks.factor[0, 0], candidates[0]
        barrier = barrier_slope(target, peaks.point)[0, 0]
        pull = (peaks.gradient[0, 0] - barrier + tilt) @ factor
        moved = point + factor @ pull
        if pull @ pull < 0.3 and target.log_prior(moved[None, :, None])[0, 0] > -np.inf:
            candidates = moved[None] if target.has_residuals else candidates
    if draws is not None:
        some = [*draws.argmin(axis=1), *draws.argmax(axis=1), *range(0, draws.shape[1], 100)]
        candidates = np.vstack([candidates, draws.T[some[:200]]])
    ascent = Ascent(
        tolerance=tolerance,
        iterations=200 if target.has_residuals else 30,
        barrier=False,
        exact=target.has_residuals or (target.batched and target.dimension < 12),
        tilt=tilt,
        warm=True,
    )
    if len(candidates) == 1:
        only: Floats = climb(target, candidates, np.zeros(1, np.intp), ascent).point[0]
        return only
    values = target.log_density(candidates.T[None])[0] + candidates @ tilt
    sizes = np.abs(candidates) + np.abs(target.hint) + 1e-300
    distance = np.nansum(((candidates - target.hint) / sizes) ** 2, axis=1)
    tied = values >= values.max() - _NEAR_TOP
    nearest = np.where(tied, distance, np.inf).argmin()
    chosen = np.unique(
        [nearest, *(-values).argsort()[: min(_CANDIDATES if target.batched else 1, tied.sum())]]
    )
    ends = climb(target, candidates[chosen], np.zeros(len(chosen), np.intp), ascent)
    values = ends.value + ends.point @ tilt
    favoured = (chosen == nearest) & np.isfinite(target.hint).any()
    best: Floats = ends.point[(values + _TIED * favoured).argmax()]
    return best
