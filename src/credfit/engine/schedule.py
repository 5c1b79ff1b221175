"""From one source's target and peaks to its outcome, by the cheapest route that serves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from credfit.engine.algebra import select
from credfit.engine.chains.fast_path import FastPath
from credfit.engine.modes.confinement import plateau_floor
from credfit.engine.modes.peaks import Peaks, group_peaks
from credfit.engine.modes.search import Search
from credfit.engine.modes.symmetry import Fold, find_fold
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Outcome
from credfit.engine.proposals.adaptation import Pool
from credfit.engine.proposals.proposal import laplace_proposal
from credfit.engine.proposals.recentring import recentred
from credfit.engine.target import Target

_SURPRISE = 3.0  # in log mass
_CHEAP_SIZE = 1000  # data values, under which evaluations cost less than adapting does
_FEW_PEAKS = 3
_MOST_BY_WEIGHTS = 12  # coordinates in which weighted draws alone soon find the mass


def sample(
    target: Target,
    peaks: Peaks,
    rng: np.random.Generator,
    ess: int,
    monitor: Monitor,
    keep: Callable[[Outcome], None],
) -> Peaks:
    """Calls ``keep`` whenever there is a better outcome. Returns the peaks, with any new ones."""
    schedule = _Schedule(rng, ess, monitor, keep)
    if peaks.mirrored.any() and (fold := find_fold(target, peaks, rng)):
        schedule.run_folded(target, peaks, fold)
        return peaks
    return schedule.run(target, peaks)


@dataclass(frozen=True)
class _Schedule:
    rng: np.random.Generator
    ess: int
    monitor: Monitor
    keep: Callable[[Outcome], None]
    is_retry: bool = False
    has_floor: bool = False  # plateaus far below the peak are cut off

    def run(self, target: Target, peaks: Peaks) -> Peaks:
        fast_path, is_patched = self._piloted(target, peaks), False
        if not fast_path.laplace_serves:
            if target.has_residuals and self._run_traced(target, peaks):
                return peaks
            is_one_hill = peaks.log_mass.size == 1 and target.dimension > _MOST_BY_WEIGHTS
            if is_one_hill and (moved := recentred(target, peaks, self.rng)):
                fast_path = min(fast_path, self._piloted(target, moved), key=attrgetter("cost"))
            is_patched = _suits_patches(target, peaks)
        if (is_patched and self._run_patched(target, peaks, fast_path.pool)) or fast_path.run():
            return peaks
        floor = plateau_floor(peaks) if target.has_residuals and target.unranged.any() else None
        schedule = self if floor is None else replace(self, has_floor=True)
        with target.restricted(floor=floor):
            return schedule._run_hard(target, peaks, fast_path.pool, may_patch=not is_patched)

    def _piloted(self, target: Target, peaks: Peaks) -> FastPath:
        laplace, modes = laplace_proposal(target, peaks), group_peaks(target, peaks)
        return FastPath(target, laplace, modes, self.rng, self.ess, self.monitor, self.keep)

    def _run_traced(self, target: Target, peaks: Peaks) -> bool:
        """A catalogue's route, which follows a curved ridge far sooner than adaptation does."""
        from credfit.engine.bulk.sampling import MOST_COORDINATES, sample_in_bulk
        from credfit.engine.bulk.search import trimmed

        if target.dimension > MOST_COORDINATES:
            return False
        peaks, is_hard = trimmed(peaks)
        found = sample_in_bulk(target, peaks, ~is_hard, self.ess, self.rng, self.monitor)
        if found.done[0]:
            evidence = float(found.log_evidence[0]), float(found.log_evidence_error[0])
            self.keep(Outcome(target.present(found.chains)[0], (), *evidence))
        return bool(found.done[0])

    def _run_patched(self, target: Target, peaks: Peaks, pool: Pool) -> bool:
        from credfit.engine.patching.sampling import sample_by_patches

        laplace = pool.proposals[0]
        if found := sample_by_patches(target, peaks, laplace, self.rng, self.ess, self.monitor):
            self.keep(found)
        return found is not None

    def run_folded(self, target: Target, peaks: Peaks, fold: Fold) -> None:
        inside = select(peaks, np.s_[:, fold.contains(peaks.point.mT)[0]])
        unfolding = replace(self, keep=lambda kept: self.keep(fold.unfolded(kept, self.rng)))
        with target.restricted(region=fold.contains):
            unfolding.run(target, inside)

    def _run_hard(self, target: Target, peaks: Peaks, pool: Pool, *, may_patch: bool) -> Peaks:
        # Most programs never get here, so they need not load these.
        from credfit.engine.chains.fallback import Fallback
        from credfit.engine.chains.projection import Projected, has_thin_valley

        if has_thin_valley(target, peaks):
            projected = Projected(target, peaks.point[0, 0])
            self.run(projected, projected.project(peaks))
            return peaks
        # Without a range or a floor, the prior's share of the offers would guard nothing.
        may_patch = may_patch and (self.has_floor or not target.unranged.any())
        if may_patch and self._run_patched(target, peaks, pool):
            return peaks
        found = Fallback(target, self.rng, self.ess, self.monitor, self.keep).run(peaks, pool)
        if not found.log_mass[0, 0] > peaks.log_mass[0, 0] + _SURPRISE or self.is_retry:
            return found
        # The search had missed the main mode, so it may have missed more.
        search = Search(target, self.rng)
        search.peaks = found._replace(hits=np.zeros_like(found.hits))
        return replace(self, is_retry=True).run(target, search.run())


def _suits_patches(target: Target, peaks: Peaks) -> bool:
    """Whether to try them before adaptation, which takes fewer evaluations but fails more often."""
    from credfit.engine.chains.projection import has_thin_valley

    is_ragged = target.has_residuals or peaks.log_mass.size > _FEW_PEAKS
    is_cheap = target.batched and target.size < _CHEAP_SIZE and not target.unranged.any()
    return is_ragged and is_cheap and not has_thin_valley(target, peaks)
