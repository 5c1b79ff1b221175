"""From a target and its peaks to an outcome for each source."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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
from credfit.engine.target import Target

_SURPRISE = 3.0  # in log mass


def sample(
    target: Target,
    peaks: Peaks,
    rng: np.random.Generator,
    ess: int,
    monitor: Monitor,
    keep: Callable[[int, Outcome], None],
) -> dict[int, Peaks]:
    """Sample every source, calling ``keep(source, outcome)`` whenever there is a better one.

    Returns the peaks of the sources for which the fallback may have found more.
    """
    schedule = _Schedule(rng, ess, monitor, keep)
    if target.sources == 1 and peaks.mirrored.any() and (fold := find_fold(target, peaks, rng)):
        schedule.run_folded(target, peaks, fold)
        return {}
    return schedule.run(target, peaks)


@dataclass(frozen=True)
class _Schedule:
    rng: np.random.Generator
    ess: int
    monitor: Monitor
    keep: Callable[[int, Outcome], None]
    is_retry: bool = False

    def run(self, target: Target, peaks: Peaks) -> dict[int, Peaks]:
        hard: dict[int, Pool] = {}
        fast_path = FastPath(self.rng, self.ess, self.monitor, self.keep, hard.__setitem__)
        piloted = fast_path.pilot(
            target, laplace_proposal(target, peaks), group_peaks(target, peaks)
        )
        if target.sources == 1 and not piloted.is_gaussian[0] and self._run_traced(target, peaks):
            return {}
        fast_path.run(piloted)
        return {
            source: self._run_hard(
                source, target.take(np.array([source])), select(peaks, [source]), pool
            )
            for source, pool in hard.items()
        }

    def _run_traced(self, target: Target, peaks: Peaks) -> bool:
        """A catalogue's route, which follows a curved ridge far sooner than adaptation does."""
        from credfit.engine.bulk.sampling import MOST_COORDINATES, sample_in_bulk
        from credfit.engine.bulk.search import trimmed

        if not target.has_residuals or target.dimension > MOST_COORDINATES:
            return False
        peaks, is_hard = trimmed(peaks)
        found = sample_in_bulk(target, peaks, ~is_hard, self.ess, self.rng, self.monitor)
        if found.done[0]:
            evidence = float(found.log_evidence[0]), float(found.log_evidence_error[0])
            self.keep(0, Outcome(target.present(found.chains)[0], (), *evidence))
        return bool(found.done[0])

    def run_folded(self, target: Target, peaks: Peaks, fold: Fold) -> None:
        inside = select(peaks, np.s_[:, fold.contains(peaks.point.mT)[0]])
        unfolding = replace(self, keep=lambda _, kept: self.keep(0, fold.unfolded(kept, self.rng)))
        with target.restricted(region=fold.contains):
            unfolding.run(target, inside)

    def _run_hard(self, source: int, target: Target, peaks: Peaks, pool: Pool) -> Peaks:
        # Most programs never get here, so they need not load these.
        from credfit.engine.chains.fallback import Fallback
        from credfit.engine.chains.projection import Projected, has_thin_valley

        def keep(outcome: Outcome) -> None:
            self.keep(source, outcome)

        has_plateaus = target.has_residuals and target.unranged.any()
        with target.restricted(floor=plateau_floor(peaks) if has_plateaus else None):
            if not has_thin_valley(target, peaks):
                found = Fallback(target, self.rng, self.ess, self.monitor, keep).run(peaks, pool)
                if not found.log_mass[0, 0] > peaks.log_mass[0, 0] + _SURPRISE or self.is_retry:
                    return found
                # The search had missed the main mode, so it may have missed more.
                search = Search(target, self.rng)
                search.peaks = found._replace(hits=np.zeros_like(found.hits))
                found = search.run()
                again = replace(self, keep=lambda _, kept: keep(kept), is_retry=True)
                return again.run(target, found).get(0, found)
            projected = Projected(target, peaks.point[0, 0])
            replace(self, keep=lambda _, kept: keep(kept)).run(projected, projected.project(peaks))
        return peaks
