"""Climb on a cheap likeness of one source's posterior, so that the real climbs start at the top."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import column_norms, select
from credfit.engine.modes.climb import Ascent, climb
from credfit.engine.modes.peaks import Peaks, as_peaks, group_peaks, merge
from credfit.engine.target import Target

_LEAST_POINTS, _POINTS_PER_COORDINATE = 128, 16
_MOST_THINNING, _LEAST_THINNING = 256, 2.5
_GROWTH = 8
_KEPT_DEPTH = 40.0  # a fit that is poor may rank its peaks otherwise on all the points
_MOST_KEPT = 32
_CLEAR_LEAD, _TIED = 10.0, 0.1  # in log density
_WELL_PLACED = 0.03  # a conditional deviation, over the prior's extent
_WORTH_SINGLE = 10_000  # data values in a batch


class Draft:
    """The posterior given some of the points, or in single precision, or both.

    Few points may not show a weak feature at all. So they are used only while they single out
    one peak and place it well; otherwise more are taken, and in the end all of them.
    """

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._whole, self._rng = target, rng
        least = max(_LEAST_POINTS, _POINTS_PER_COORDINATE * target.dimension)
        self._thin_to(max(least, target.size // _MOST_THINNING))

    def _thin_to(self, size: int) -> None:
        whole = self._whole
        is_worth_it = whole.sources == 1 and whole.batched and whole.size > _LEAST_THINNING * size
        self.target = (is_worth_it and whole.thinned(size, self._rng)) or whole
        self.is_thinned, self._size = self.target is not whole, size
        self.peaks: Peaks | None = None  # of the thinned target
        self._coarse: Target | None = None

    def _coarsened(self, known: Peaks | None, count: int) -> Target:
        """In single precision, if ``count`` points at once pay for testing that at a peak."""
        known = self.peaks if self.is_thinned else known
        if known is None or self._whole.sources > 1 or count * self.target.size < _WORTH_SINGLE:
            return self.target
        if self._coarse is None and known.log_mass[0, 0] > -np.inf:
            self._coarse = self.target.coarse(known.point[0, 0], known.root[0, 0], self._rng)
        return self._coarse or self.target

    def summits(
        self, starts: Floats, ascent: Ascent, known: Peaks | None
    ) -> tuple[Peaks, int] | None:
        """Where starts (count, coordinates) lead, and how many had a density; None if no use."""
        while True:
            target = self._coarsened(known, len(starts))
            if not self.is_thinned and (target is self.target or not target.expands_coarsely):
                return None
            target = target if target.expands_coarsely else self.target
            rivals = self.peaks if self.is_thinned else known
            best = None if rivals is None else rivals.value.max(axis=1)
            ends = climb(target, starts, np.zeros(len(starts), np.intp), ascent, best=best)
            found = as_peaks(ends, np.ones((1, len(starts)), bool), hits=1)
            found = merge(target, [found], _KEPT_DEPTH if self.is_thinned else None)
            if not self.is_thinned:
                break
            self.peaks = found if rivals is None else merge(target, [rivals, found])
            if self._is_telling(self.peaks):
                kept = found.value[0] > self.peaks.value.max() - _KEPT_DEPTH
                found = select(found, np.s_[:, np.flatnonzero(kept)[:_MOST_KEPT]])
                break
            self._thin_to(_GROWTH * self._size)
        return found, int(np.count_nonzero(ends.value > -np.inf))

    def _is_telling(self, peaks: Peaks) -> bool:
        target = self.target
        if peaks.log_mass[0, 0] == -np.inf:
            return False
        spread = 1 / (column_norms(peaks.root[0, 0]) * target.extent(peaks.point[:, 0])[0])
        if not (spread[target.shaping] < _WELL_PLACED).all():
            return False
        lead = peaks.value[0, 0] - peaks.value[0]
        is_rival = (lead < _CLEAR_LEAD) & (np.abs(lead) > _TIED)
        return not (is_rival.any() and group_peaks(target, peaks)[0, is_rival].any())
