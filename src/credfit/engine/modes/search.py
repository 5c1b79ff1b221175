"""Find every mode that matters, by climbing from more and more starts."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import column_norms, diagonal_of, gather, select, times
from credfit.engine.modes.climb import Ascent, climb
from credfit.engine.modes.draft import Draft
from credfit.engine.modes.peaks import MOST_PEAKS, Peaks, as_peaks, group_peaks, merge
from credfit.engine.modes.scouting import scout
from credfit.engine.modes.symmetry import find_mirrors
from credfit.engine.outcome import Fault, Finding
from credfit.engine.target import Target

_FIRST_STARTS = 16
_MOST_STARTS = 2048
_MOST_ROUNDS = 12  # reached where hardly any start has a density
_LEAST_HITS = 8  # on the peaks that matter, together
_AMPLE_HITS = 40  # enough, even if most starts end elsewhere
_HITS_ON_EACH = 3
_STARTS_PER_MODE = 32
_STARTS_IF_POOR = 128  # a fit that is poor is the best sign of a better one elsewhere
_MATTERS = 0.005  # a mode's share of the mass
_REFINED = 16  # the heaviest peaks, which get as many iterations as they need
_SCOUTED_IN_FULL = 4000  # data values; with more, too few scouts could be afforded
_UNANIMOUS = 0.7  # of the starts
_IDENTIFIED = 0.15  # a deviation over the prior's extent


class Search:
    """One search of all of a target's sources. ``peaks`` is usable after any interruption."""

    def __init__(self, target: Target, rng: np.random.Generator, effort: float = 1.0) -> None:
        """``effort`` scales what is spent on a fit that is poor, or that cannot be judged."""
        self.target, self.rng = target, rng
        self.peaks: Peaks | None = None
        self.findings: list[tuple[Finding, ...]] = [()] * target.sources
        self._ascent = Ascent(margin=25 + 3 * target.dimension, merge=True)
        self._starts = np.zeros(target.sources)
        self._mirrored_value = np.full(target.sources, -np.inf)
        self._oversampling, self._is_exhausted = 1, False
        dimension, per_call = target.dimension, _cost(target)
        per_step = 3 if target.has_residuals and target.batched else dimension + 1
        self._most_starts = int(np.clip(2**21 / (per_call * per_step), 64, _MOST_STARTS))
        # Without errors, the commonest peak may be a poor fit that nothing gives away.
        self._starts_if_unsure = 64 if target.has_residuals and per_call <= 1000 else 0
        self._effort = effort

    @cached_property
    def _draft(self) -> Draft:
        return Draft(self.target, self.rng)

    def run(self) -> Peaks:
        """Search until each source is settled. A source with no density has log_mass -inf."""
        target = self.target
        going = np.ones(target.sources, dtype=bool)
        count, scouted = _FIRST_STARTS, target.single_peaked
        peaks = self._explore(going, count, first=True)
        for _ in range(_MOST_ROUNDS):
            adequacy = self._adequacy(peaks)
            going = self._needs_starts(going, peaks, adequacy)
            doubtful = going | ((adequacy < 1) & (not scouted))
            if not doubtful.any():
                break
            if self._is_exhausted and not (peaks.value > -np.inf).any():
                break
            if few := self._few_more(going, peaks, adequacy):
                peaks = self._explore(going, min(few, count), first=False)
                continue
            if going.any():
                if (adequacy[going] == 0).any():
                    count = max(count, self._starts_if_unsure - _FIRST_STARTS)
                peaks = self._explore(going, min(count, _MOST_STARTS // 2), first=False)
                count *= 2
            before = peaks.log_mass
            peaks = self._scout(peaks, doubtful, max(8, min(count // 4, 48)))
            scouted = True
            going |= doubtful & _has_changed(before, peaks.log_mass)
        self.peaks = self._within_walls(self._refine(peaks))
        return self.peaks

    def _adequacy(self, peaks: Peaks) -> Floats:
        """Where the errors are fitted, chi-square says nothing, so ask for more of the rest."""
        target, top = self.target, peaks.point[:, 0]
        adequacy = target.adequacy(top, peaks.value[:, 0])
        is_plain = (adequacy == 0) & (peaks.hits[:, 0] >= _UNANIMOUS * np.maximum(self._starts, 1))
        if not (is_plain.any() and target.has_residuals):
            return adequacy
        spread = column_norms(np.linalg.inv(peaks.root[:, 0]).mT) / target.extent(top)
        is_plain &= ((spread < _IDENTIFIED) | target.linear).all(axis=1)
        return np.where(is_plain & target.leaves_no_pattern(top), 1.0, adequacy)

    def _needs_starts(self, going: Mask, peaks: Peaks, adequacy: Floats) -> Mask:
        going = going & ~self._is_settled(peaks, adequacy)
        if not self.target.single_peaked:
            least = np.where(adequacy < 0, _STARTS_IF_POOR, self._starts_if_unsure)
            going |= (adequacy < 1) & (
                self._starts < np.minimum(self._effort * least, self._most_starts)
            )
        # A best peak that few starts have reached may well have a better neighbour.
        limit = np.where(peaks.hits[:, 0] < _HITS_ON_EACH, 4, 1) * self._most_starts
        return going & (self._starts < np.minimum(limit, _MOST_STARTS))

    def _few_more(self, going: Mask, peaks: Peaks, adequacy: Floats) -> int:
        """The starts that should do if every fit is good and just short of hits; else 0."""
        hits, starts = peaks.hits[going, 0], self._starts[going]
        is_short = (adequacy[going] > 0) & (hits >= starts / 8) & (hits < _LEAST_HITS)
        if not going.any() or not (is_short & (starts >= _FIRST_STARTS / 2)).all():
            return 0
        return max(6, int((starts * ((_LEAST_HITS + 1) / hits - 1)).max()))

    def absorb(self, starts: Floats, *, hits: float = 1, mirrored: bool = False) -> Peaks:
        """Climb from (sources, coordinates, count), where not NaN, and merge what is found."""
        found = self._climb(starts, self._ascent, hits=hits, mirrored=mirrored)
        if hits:
            self._starts += (found.value > -np.inf).sum(axis=1)
        return self._merge(found)

    def _absorb_by_draft(self, starts: Floats) -> Peaks:
        """``absorb``, with most of the way climbed on the draft if there is one."""
        alive = starts[0].T[~np.isnan(starts[0, 0])]
        if (drafted := self._draft.summits(alive, self._ascent, self.peaks)) is None:
            return self.absorb(starts)
        summits, count = drafted
        self._starts += count
        if not summits.hits.size or summits.log_mass[0, 0] == -np.inf:
            return self.peaks or summits
        ascent = replace(self._ascent, warm=True)
        found = self._climb(summits.point.mT, ascent, hits=0, mirrored=False)
        return self._merge(found._replace(hits=summits.hits))

    def _merge(self, found: Peaks) -> Peaks:
        self.peaks = merge(self.target, [found] if self.peaks is None else [self.peaks, found])
        return self.peaks

    def _climb(self, starts: Floats, ascent: Ascent, *, hits: float, mirrored: bool) -> Peaks:
        started = ~np.isnan(starts[:, 0])
        best = None if self.peaks is None else self.peaks.value.max(axis=1)
        summits = climb(self.target, starts.mT[started], started.nonzero()[0], ascent, best=best)
        return as_peaks(summits, started, hits=hits, mirrored=mirrored)

    def _explore(self, wanted: Mask, count: int, *, first: bool) -> Peaks:
        target = self.target
        starts = target.draw(self.rng, count * self._oversampling)
        if first:
            starts[..., 0] = np.where(np.isnan(target.hint), starts[..., 0], target.hint)
        elif self._oversampling > 1:
            starts = gather(
                starts, (-target.log_density(starts) == np.inf).argsort(axis=1)[:, :count]
            )
        before = self._starts.copy()
        if first and self._draft.is_thinned and not np.isnan(target.hint).all():
            self.absorb(starts[..., :1], hits=0)  # it may point at what few points do not show
        peaks = self._absorb_by_draft(np.where(wanted[:, None, None], starts, np.nan))
        if ((self._starts - before)[wanted] < count / 2).any():  # much of the prior is excluded
            most = 2**24 // (count * max(target.size, target.dimension)) if target.batched else 8
            self._is_exhausted = target.batched and self._oversampling >= most
            self._oversampling = max(1, min(8 * self._oversampling, most))
        return self._reflect(peaks)

    def _scout(self, peaks: Peaks, wanted: Mask, count: int) -> Peaks:
        rows = np.flatnonzero(wanted & (peaks.log_mass[:, 0] > -np.inf))
        if not len(rows):
            return peaks
        starts = np.full((len(wanted), self.target.dimension, count), np.nan)
        target, known, draft = self.target, select(peaks, rows), self._draft
        if draft.is_thinned and draft.peaks is not None and target.size > _SCOUTED_IN_FULL:
            target, known = draft.target, draft.peaks
        evaluations = self._scouts(target)
        if target is draft.target:
            target, absorb = draft.coarse(known, evaluations), self._absorb_by_draft
        else:
            target, absorb = (
                target.coarse(peaks.point[0, 0], peaks.root[0, 0], self.rng),
                self.absorb,
            )
        starts[rows] = scout(target.take(rows), known, self.rng, evaluations, count)
        return peaks if np.isnan(starts).all() else self._reflect(absorb(starts))

    def _scouts(self, target: Target) -> int:
        return int(np.clip(self._effort * min(1.5e6 / _cost(target), 60_000), 400, None))

    def _reflect(self, peaks: Peaks) -> Peaks:
        """Add the mirror images of a heaviest peak that is new."""
        wanted = (np.abs(peaks.value[:, 0] - self._mirrored_value) > 0.1) & ~peaks.mirrored[:, 0]
        if self.target.single_peaked or not wanted.any():
            return peaks
        self._mirrored_value = peaks.value[:, 0]
        target, tops = self.target, peaks.point[:, 0]
        orbits = {
            source: mirrors.closure(target.take(np.array([source])), tops[source])
            for source, mirrors in find_mirrors(target, peaks, wanted).items()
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

    def _is_settled(self, peaks: Peaks, adequacy: Floats) -> Mask:
        # The peaks along a ridge, or short of a funnel's end, count as one mode.
        members = (
            group_peaks(self.target, peaks)[:, None, :] == np.arange(peaks.hits.shape[1])[:, None]
        )
        hits = times(members, peaks.hits)
        mirrored = times(members, peaks.mirrored)
        separate = (times(members, np.exp(peaks.log_share)) > _MATTERS) & ~mirrored
        modes = separate.sum(axis=1) + mirrored.any(axis=1)
        # Beside a fit that explains the data, starts that end far below it are no rivals.
        rivals = np.where(
            adequacy > 0, np.maximum(hits.sum(axis=1), self._starts / 3), self._starts
        )
        settled: Mask = (
            (np.vecdot(hits, separate | mirrored) >= np.clip(rivals / 3, _LEAST_HITS, _AMPLE_HITS))
            & ((hits >= _HITS_ON_EACH) | ~separate).all(axis=1)
            & ((modes == 1) | (self._starts >= _STARTS_PER_MODE * modes))
        )
        return settled | np.array([bool(found) for found in self.findings])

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
        refined = self._climb(starts, ascent, hits=0, mirrored=False)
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


def _cost(target: Target) -> int:
    """Of one evaluation, in data values."""
    return target.size if target.batched else max(target.size, 2000)


def _has_changed(before: Floats, after: Floats) -> Mask:
    """Whether a peak that matters has appeared."""
    level = after[:, :1] + np.log(_MATTERS)
    changed: Mask = (after > level).sum(axis=1) != (before > level).sum(axis=1)
    return changed
