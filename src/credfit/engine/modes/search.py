"""Find every mode that matters, by climbing from more and more starts."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import diagonal_of, gather, select
from credfit.engine.modes.climb import Ascent, climb
from credfit.engine.modes.draft import Draft
from credfit.engine.modes.peaks import MOST_PEAKS, Peaks, as_peaks, merge
from credfit.engine.modes.scouting import scout
from credfit.engine.modes.settling import (
    FIRST_STARTS,
    MOST_STARTS,
    Settling,
    has_changed,
    stands_alone,
)
from credfit.engine.modes.symmetry import find_mirrors
from credfit.engine.outcome import Fault, Finding
from credfit.engine.target import Target

_MOST_ROUNDS = 12  # reached where hardly any start has a density
_REFINED = 16  # the heaviest peaks, which get as many iterations as they need
_SCOUTED_IN_FULL = 4000  # data values; with more, too few scouts could be afforded
_SAME_HEIGHT = 0.1
_MOST_CLUES = 16
_LEAST_RACE = 64  # starts


class Search:
    """One search of all of a target's sources. ``peaks`` is usable after any interruption."""

    def __init__(self, target: Target, rng: np.random.Generator, effort: float = 1.0) -> None:
        """``effort`` scales what is spent on a fit that is poor, or that cannot be judged."""
        self.target, self.rng, self._effort = target, rng, effort
        self.peaks: Peaks | None = None
        self.findings: list[tuple[Finding, ...]] = [()] * target.sources
        self._ascent = Ascent(margin=25 + 3 * target.dimension, merge=True)
        self._settling = Settling(target, effort)
        self._mirrored_value = np.full(target.sources, -np.inf)
        self._oversampling, self._is_exhausted = 1, False

    @cached_property
    def _draft(self) -> Draft:
        return Draft(self.target, self.rng)

    def run(self) -> Peaks:
        """Search until each source is settled. A source with no density has log_mass -inf."""
        target, settling = self.target, self._settling
        going = np.ones(target.sources, dtype=bool)
        count, has_scouted = FIRST_STARTS, target.single_peaked
        peaks = self._explore(going, count, first=True)
        scouted_at = np.full(target.sources, np.nan)  # the height that scouts set out to beat
        for _ in range(_MOST_ROUNDS):
            is_unbeaten = np.abs(peaks.value[:, 0] - scouted_at) < _SAME_HEIGHT
            adequacy = settling.adequacy(peaks, is_unbeaten)
            going &= np.array([not found for found in self.findings])
            going = settling.needs_starts(going, peaks, adequacy)
            doubtful = going | ((adequacy < 1) & (not has_scouted))
            if not doubtful.any() or (self._is_exhausted and not (peaks.value > -np.inf).any()):
                break
            if few := settling.few_more(going, peaks, adequacy):
                peaks = self._explore(going, min(few, count))
                continue
            if going.any():
                if (adequacy[going] == 0).any():
                    count = max(count, settling.starts_if_unsure - FIRST_STARTS)
                is_race = target.sources == 1 and bool(stands_alone(peaks, adequacy)[0])
                if is_race:  # one large round is quicker than several small ones
                    count = max(count, min(settling.lacking(peaks), 4 * count))
                is_race = is_race and count >= _LEAST_RACE
                peaks = self._explore(going, min(count, MOST_STARTS // 2), is_race=is_race)
                count *= 2
            doubtful &= ~(is_unbeaten & stands_alone(peaks, adequacy))
            before, scouted_at = peaks.log_mass, np.where(doubtful, peaks.value[:, 0], scouted_at)
            peaks, has_scouted = self._scout(peaks, doubtful, max(8, min(count // 4, 48))), True
            going |= doubtful & has_changed(before, peaks.log_mass)
        self.peaks = self._within_walls(self._refine(self._follow_clues(peaks)))
        return self.peaks

    def absorb(self, starts: Floats, *, hits: float = 1, mirrored: bool = False) -> Peaks:
        """Climb from (sources, coordinates, count), where not NaN, and merge what is found."""
        return self._add(self._climb(starts, self._ascent, hits=hits, mirrored=mirrored))

    def _absorb_by_draft(self, starts: Floats, ascent: Ascent) -> Peaks:
        """With most of the way climbed on the draft, if there is one."""
        alive = starts[0].T[~np.isnan(starts[0, 0])]
        if (drafted := self._draft.summits(alive, ascent, self.peaks)) is None:
            return self._add(self._climb(starts, ascent, hits=1))
        summits, count = drafted
        self._settling.starts += count
        if not summits.hits.size or summits.log_mass[0, 0] == -np.inf:
            return self.peaks or summits
        found = self._climb(summits.point.mT, replace(ascent, warm=True, race=False))
        return self._add(found._replace(hits=summits.hits), is_counted=True)

    def _add(self, found: Peaks, *, is_counted: bool = False) -> Peaks:
        if not is_counted:
            self._settling.starts += np.vecdot(found.hits, found.value > -np.inf)
        self.peaks = merge(self.target, [found] if self.peaks is None else [self.peaks, found])
        return self.peaks

    def _climb(
        self, starts: Floats, ascent: Ascent, *, hits: float = 0, mirrored: bool = False
    ) -> Peaks:
        started = ~np.isnan(starts[:, 0])
        best = None if self.peaks is None else self.peaks.value.max(axis=1)
        summits = climb(self.target, starts.mT[started], started.nonzero()[0], ascent, best=best)
        return as_peaks(summits, started, hits=hits, mirrored=mirrored)

    def _explore(
        self, wanted: Mask, count: int, *, first: bool = False, is_race: bool = False
    ) -> Peaks:
        target = self.target
        starts = target.draw(self.rng, count * self._oversampling)
        if first and not np.isnan(target.hint).all():
            starts[..., 0] = np.where(np.isnan(target.hint), starts[..., 0], target.hint)
            if self._draft.is_thinned:
                self.absorb(starts[..., :1], hits=0)  # it may point at what few points do not show
        elif self._oversampling > 1:
            is_dead = target.log_density(starts) == -np.inf
            starts = gather(starts, is_dead.argsort(axis=1)[:, :count])
        before = self._settling.starts.copy()
        ascent = replace(self._ascent, race=True) if is_race else self._ascent
        peaks = self._absorb_by_draft(np.where(wanted[:, None, None], starts, np.nan), ascent)
        if ((self._settling.starts - before)[wanted] < count / 2).any():  # much is excluded
            most = 2**24 // (count * max(target.size, target.dimension)) if target.batched else 8
            self._is_exhausted = target.batched and self._oversampling >= most
            self._oversampling = max(1, min(8 * self._oversampling, most))
        return self._reflect(peaks)

    def _scout(self, peaks: Peaks, wanted: Mask, count: int) -> Peaks:
        rows = np.flatnonzero(wanted & (peaks.log_mass[:, 0] > -np.inf))
        if not len(rows):
            return peaks
        target, known, draft = self.target.take(rows), select(peaks, rows), self._draft
        if draft.peaks is not None and target.size > _SCOUTED_IN_FULL:
            target, known = draft.target, draft.peaks
        evaluations = int(np.clip(self._effort * min(1.5e6 / target.cost, 60_000), 400, None))
        on_draft = target is draft.target
        if self.target.sources == 1:
            target = target.coarse(known.point[0, 0], known.root[0, 0], self.rng)
        starts = np.full((len(wanted), target.dimension, count), np.nan)
        starts[rows] = scout(target, known, self.rng, evaluations, count)
        if np.isnan(starts).all():
            return peaks
        return self._reflect(
            self._absorb_by_draft(starts, self._ascent) if on_draft else self.absorb(starts)
        )

    def _follow_clues(self, peaks: Peaks) -> Peaks:
        """Climb from where the highest peak's residuals point, for as long as that helps."""
        target = self.target
        for _ in range(_MOST_ROUNDS if target.sources == 1 and not target.single_peaked else 0):
            top = peaks.value[0].max()
            if (
                top == -np.inf
                or not (clues := target.clues(peaks.point[0, peaks.value[0].argmax()])).size
            ):
                break
            found = target.log_density(clues[None])[0]
            best = (-found).argsort()[: int(np.clip(1e6 // target.cost, 4, _MOST_CLUES))]
            if not len(best := best[found[best] > -np.inf]):
                break
            peaks = self._reflect(self.absorb(clues[None, :, best], hits=0))
            if not peaks.value[0].max() > top + 1:
                break
        return peaks

    def _reflect(self, peaks: Peaks) -> Peaks:
        """Add the mirror images of a heaviest peak that is new."""
        is_new = np.abs(peaks.value[:, 0] - self._mirrored_value) > _SAME_HEIGHT
        wanted = is_new & ~peaks.mirrored[:, 0]
        if self.target.single_peaked or not wanted.any():
            return peaks
        self._mirrored_value = peaks.value[:, 0]
        target, tops = self.target, peaks.point[:, 0]
        screen = self._draft.target if self._draft.is_thinned else None
        orbits = {
            source: mirrors.closure(target.take(np.array([source])), tops[source])
            for source, mirrors in find_mirrors(target, peaks, wanted, screen).items()
        }
        counts = {source: len(orbit.orders) for source, orbit in orbits.items()}
        for source in np.flatnonzero(wanted).tolist():
            too_many = counts.get(source, 0) > MOST_PEAKS
            self.findings[source] = (Finding(Fault.TOO_MANY_MODES),) if too_many else ()
        if not orbits:
            return peaks
        starts = np.full((*tops.shape, max(counts.values())), np.nan)
        for source, orbit in orbits.items():
            starts[source, :, : counts[source]] = orbit.images(tops[source, :, None])[..., 0].T
        return self.absorb(starts[..., :MOST_PEAKS], hits=0, mirrored=True)

    def _refine(self, peaks: Peaks) -> Peaks:
        """Finish the climbs that matter, and replace updated curvatures by measured ones."""
        target = self.target
        is_measured = target.has_residuals or (target.batched and target.dimension < 12)
        rough = (peaks.log_mass > -np.inf) & ~(peaks.converged & is_measured)
        rough[:, _REFINED:] = False
        if not rough.any():
            return peaks
        ascent = replace(
            self._ascent, exact=True, merge=False, iterations=400 if target.has_residuals else 20
        )
        starts = np.where(rough[:, None], peaks.point.mT, np.nan)
        refined = self._climb(starts, ascent)
        refined = refined._replace(hits=peaks.hits, mirrored=peaks.mirrored)
        replaced = refined.log_mass > -np.inf
        others = peaks._replace(log_mass=np.where(replaced, -np.inf, peaks.log_mass))
        self.peaks = merge(target, [others, refined])
        return self._reflect(self.peaks)

    def _within_walls(self, peaks: Peaks) -> Peaks:
        """Narrow a heaviest peak whose density ends, on both sides, well inside its width."""
        if self.target.has_residuals or not self.target.unranged.any():
            return peaks
        root, point = peaks.root[:, 0], peaks.point[:, 0, :, None]
        for _ in range(60):
            axes = np.linalg.inv(root)
            found = self.target.log_density(point + 0.7 * np.concatenate([axes, -axes], axis=2))
            walled = np.isinf(found).reshape(len(root), 2, -1).all(axis=1) & (
                peaks.value[:, :1] > -np.inf
            )
            if not walled.any():
                break
            root = root * np.where(walled, 2.0, 1.0)[..., None]
        log_mass = peaks.log_mass.copy()
        log_mass[:, 0] -= np.log(diagonal_of(root) / diagonal_of(peaks.root[:, 0])).sum(axis=1)
        root = np.concatenate([root[:, None], peaks.root[:, 1:]], axis=1)
        order = np.arange(len(root))[:, None], (-log_mass).argsort(axis=1, kind="stable")
        return select(peaks._replace(root=root, log_mass=log_mass), order)
