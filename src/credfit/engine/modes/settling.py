"""Decide when a search has had starts enough."""

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import column_norms, times
from credfit.engine.modes.peaks import Peaks, group_peaks
from credfit.engine.target import Target

FIRST_STARTS = 16
MOST_STARTS = 2048
_LEAST_HITS = 8  # on the peaks that matter, together
_AMPLE_HITS = 40  # enough, even if most starts end elsewhere
_AMPLE_ALONE = 12  # on a good fit that nothing else comes near
_HITS_ON_EACH = 3
_RUGGED, _HITS_IF_RUGGED = 4, 5  # peaks, and hits on the highest
_STARTS_PER_MODE = 32
_STARTS_IF_POOR = 128  # a fit that is poor is the best sign of a better one elsewhere
_MATTERS = 0.005  # a mode's share of the mass
_UNANIMOUS = 0.5  # of the starts
_IDENTIFIED = 0.15  # a deviation over the prior's extent


class Settling:
    """``starts`` counts, for each source, those that had a density."""

    def __init__(self, target: Target, effort: float) -> None:
        self.target, self._effort = target, effort
        self.starts = np.zeros(target.sources)
        per_step = 3 if target.has_residuals and target.batched else target.dimension + 1
        self._most_starts = int(np.clip(2**21 / (target.cost * per_step), 64, MOST_STARTS))
        # Without errors, the commonest peak may be a poor fit that nothing gives away.
        self.starts_if_unsure = 64 if target.has_residuals and target.cost <= 1000 else 0

    def adequacy(self, peaks: Peaks, is_scouted: Mask) -> Floats:
        """The target's, but for a fit to noise, or one whose errors are fitted too.

        Chi-square cannot see a missed line among many points, and says nothing without errors.
        """
        target, top = self.target, peaks.point[:, 0]
        adequacy = target.adequacy(top, peaks.value[:, 0])
        is_rugged = self._is_rugged(peaks)
        adequacy = np.where(is_rugged, np.minimum(adequacy, 0), adequacy)
        is_plain = is_scouted | (peaks.hits[:, 0] >= _UNANIMOUS * np.maximum(self.starts, 1))
        is_plain &= (adequacy == 0) & ~is_rugged
        if not (is_plain.any() and target.has_residuals):
            return adequacy
        spread = column_norms(np.linalg.inv(peaks.root[:, 0]).mT) / target.extent(top)
        is_plain &= (spread < _IDENTIFIED)[:, target.shaping].all(axis=1)
        return np.where(is_plain & target.leaves_no_pattern(top), 1.0, adequacy)

    def needs_starts(self, going: Mask, peaks: Peaks, adequacy: Floats) -> Mask:
        going = going & ~self._is_settled(peaks, adequacy)
        if not self.target.single_peaked:
            least = np.where(adequacy < 0, _STARTS_IF_POOR, self.starts_if_unsure)
            least = np.minimum(self._effort * least, self._most_starts)
            going |= (adequacy < 1) & (self.starts < least)
        # A best peak that few starts have reached may well have a better neighbour.
        limit = np.where(peaks.hits[:, 0] < _HITS_ON_EACH, 4, 1) * self._most_starts
        return going & (self.starts < np.minimum(limit, MOST_STARTS))

    def few_more(self, going: Mask, peaks: Peaks, adequacy: Floats) -> int:
        """The starts that should do if every fit is good and just short of hits; else 0."""
        hits, starts = peaks.hits[going, 0], self.starts[going]
        is_short = (adequacy[going] > 0) & (hits >= starts / 8) & (hits < _LEAST_HITS)
        if not going.any() or not (is_short & (starts >= FIRST_STARTS / 2)).all():
            return 0
        return max(6, int((starts * ((_LEAST_HITS + 1) / hits - 1)).max()))

    def lacking(self, peaks: Peaks) -> int:
        """For one source: how many more starts should settle a peak that stands alone."""
        return int(self.starts[0] * (_AMPLE_ALONE / (peaks.hits[0].sum() + 1) - 1))

    def _is_settled(self, peaks: Peaks, adequacy: Floats) -> Mask:
        # The peaks along a ridge, or short of a funnel's end, count as one mode.
        labels = group_peaks(self.target, peaks)
        members = labels[:, None, :] == np.arange(peaks.hits.shape[1])[:, None]
        hits = times(members, peaks.hits)
        mirrored = times(members, peaks.mirrored)
        separate = (times(members, np.exp(peaks.log_share)) > _MATTERS) & ~mirrored
        modes = separate.sum(axis=1) + mirrored.any(axis=1)
        # Beside a fit that explains the data, starts that end far below it are no rivals.
        rivals = np.where(adequacy > 0, np.maximum(hits.sum(axis=1), self.starts / 3), self.starts)
        ample = np.where(stands_alone(peaks, adequacy), _AMPLE_ALONE, _AMPLE_HITS)
        enough = np.minimum(np.maximum(rivals / 3, _LEAST_HITS), ample)
        settled: Mask = (
            (np.vecdot(hits, separate | mirrored) >= enough)
            & ((hits >= _HITS_ON_EACH) | ~separate).all(axis=1)
            & ((modes == 1) | (self.starts >= _STARTS_PER_MODE * modes))
        )
        # Bumps of noise join into one mode too, but say nothing of a real one as narrow as they.
        on_highest = peaks.hits[np.arange(len(labels)), peaks.value.argmax(axis=1)]
        return settled & ((on_highest >= _HITS_IF_RUGGED) | ~self._is_rugged(peaks))

    def _is_rugged(self, peaks: Peaks) -> Mask:
        is_bump = peaks.converged & (peaks.log_mass > -np.inf) & ~peaks.mirrored
        rugged: Mask = (is_bump.sum(axis=1) >= _RUGGED) & self.target.has_residuals
        return rugged


def stands_alone(peaks: Peaks, adequacy: Floats) -> Mask:
    """Whether the heaviest peak explains the data and, but for mirror images, has no rival."""
    rivals = (peaks.log_mass > -np.inf) & ~(peaks.mirrored & peaks.mirrored[:, :1])
    return (adequacy > 0) & ~rivals[:, 1:].any(axis=1)


def has_changed(before: Floats, after: Floats) -> Mask:
    """Whether a peak that matters has appeared, given the log masses."""
    level = after[:, :1] + np.log(_MATTERS)
    changed: Mask = (after > level).sum(axis=1) != (before > level).sum(axis=1)
    return changed
