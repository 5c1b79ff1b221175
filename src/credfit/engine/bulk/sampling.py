"""Importance sampling for many sources at once. Those that are done leave."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.diagnostics import LARGEST_RHAT, Mixing, mixing
from credfit.engine.algebra import (
    diagonal_of,
    effective_count,
    gather,
    join,
    log_sum,
    normalised,
    resample,
    select,
)
from credfit.engine.bulk.cloud import Cloud, Frame, Frozen
from credfit.engine.bulk.dealing import CHAINS, deal, least_worth, steps_for
from credfit.engine.bulk.learning import fitted
from credfit.engine.bulk.profiles import traced
from credfit.engine.bulk.search import MOST_PEAKS
from credfit.engine.chains.tail_probe import TOLERATED_GAP, probe_tails
from credfit.engine.chains.verdict import has_wild_weights, shortfall
from credfit.engine.modes.peaks import Peaks
from credfit.engine.monitor import Monitor
from credfit.engine.proposals.learning import Lesson
from credfit.engine.proposals.proposal import Proposal, laplace_proposal
from credfit.engine.target import Target

MOST_COORDINATES = 16
_MARGIN = 1.35  # of Kish's count over the ESS: dealing loses some, and the measure is noisy
_MOMENT_MARGIN = 1.1
_DEALS = 2
_WALKS = 256
# From this ESS up, tails and peaks show that are too light for a trace or a search to find.
_PRECISE = 800
# The most offers for each effective draw, on the traced proposal and on each one learned after it.
_PATIENCE = (8.0, 12.0, 20.0, 40.0)
_LESSON = 6  # draws for each slot
_SLOTS = 128
_HELD_VALUES = 2**22


class Bulk(NamedTuple):
    """Only the rows that are ``done`` mean anything."""

    done: Mask
    chains: Floats  # (sources, coordinates, chains, steps)
    mixed: Mixing
    log_evidence: Floats
    log_evidence_error: Floats


class _Plan(NamedTuple):
    """Each source's proposal."""

    sources: Indices
    frame: Frame
    laplace: Proposal
    frozen: Frozen


class _Offers(NamedTuple):
    points: Floats
    log_weight: Floats


class _Lesson(NamedTuple):
    rows: Indices  # of the plan
    points: Floats
    weights: Floats


def sample_in_bulk(
    target: Target,
    peaks: Peaks,
    wanted: Mask,
    ess: int,
    rng: np.random.Generator,
    monitor: Monitor | None = None,
) -> Bulk:
    sampler = _Sampler(target, ess, rng, monitor or Monitor())
    counts = np.isfinite(peaks.log_mass).sum(axis=1)
    size = max(1, _HELD_VALUES // (4 * ess * (target.dimension + 2)))
    for fewest, most in ((1, 1), (2, 3), (4, MOST_PEAKS if ess < _PRECISE else 0)):
        group = np.flatnonzero(wanted & (counts >= fewest) & (counts <= most))
        for rows in np.array_split(group, -(-len(group) // size)) if len(group) else ():
            own, part = select(peaks, np.s_[rows, : counts[rows].max()]), target.take(rows)
            frame = Frame(own.point[:, 0], own.root[:, 0], own.factor[:, 0])
            frozen = Frozen.of(traced(part, own, frame), frame, sampler.slots, rng)
            sampler.run(_Plan(rows, frame, laplace_proposal(part, own), frozen))
    return sampler.found


class _Sampler:
    def __init__(
        self, target: Target, ess: int, rng: np.random.Generator, monitor: Monitor
    ) -> None:
        self.target, self.ess, self.rng = target, ess, rng
        self.slots, self.monitor = _SLOTS * min(max(ess // 400, 1), 4), monitor
        count = target.sources
        chains = np.empty((count, target.dimension, CHAINS, steps_for(ess)))
        mixed = Mixing(*np.empty((3, *chains.shape[:2])))
        self.found = Bulk(np.zeros(count, dtype=bool), chains, mixed, *np.empty((2, count)))

    def run(self, plan: _Plan) -> None:
        """Only draws from a frozen proposal count, so that none is fitted to its own luck."""
        for rounds, patience in enumerate(
            limits := _PATIENCE[: 2 if self.target.sources == 1 else None]
        ):
            lessons = self._sample(plan, (2.2 + rounds) * self.ess, patience * self.ess)
            if not lessons or patience == limits[-1]:
                return
            lesson = join(lessons, axis=0)
            plan = self._learned(select(plan, lesson.rows), lesson)

    def _sample(self, plan: _Plan, first: float, most: float) -> list[_Lesson]:
        """Draw until each source is done, or has shown that it needs a better proposal."""
        offers, places, lessons = self._draw(plan, first), np.arange(len(plan.sources)), []
        if self.ess >= _PRECISE:
            lesson, has_gap = self._probed(plan, offers)
            if len(rows := np.flatnonzero(has_gap)):
                lessons.append(self._lesson(rows, lesson.points[rows], lesson.weights[rows]))
            if not len(places := np.flatnonzero(~has_gap)):
                return lessons
            plan, offers = select(plan, places), select(offers, places)
        while True:
            count = offers.log_weight.shape[1]
            lack, weights = self._finish(plan.sources, offers)
            going = ~self.found.done[plan.sources] & ~np.isnan(lack)
            failed = going & ~(count * np.maximum(lack, 1.2) < most)
            if len(rows := np.flatnonzero(failed)):
                lessons.append(self._lesson(places[rows], offers.points[rows], weights[rows]))
            if not len(rows := np.flatnonzero(going & ~failed)):
                return lessons
            plan, offers, places = select(plan, rows), select(offers, rows), places[rows]
            more = count * max(1.05 * float(np.median(lack[rows])) - 1, 0.3)
            offers = join([offers, self._draw(plan, more)], axis=-1)

    def _probed(self, plan: _Plan, offers: _Offers) -> tuple[Lesson, Mask]:
        """A profile misses a tail that is heavy only by its width. Random walks do not."""
        target, (points, log_weight) = self.target.take(plan.sources), offers
        log_density = log_weight + _log_proposal(target, plan, points, target.log_prior(points))
        lesson = Lesson(points, log_density, normalised(log_weight))
        probe = probe_tails(target, lesson, plan.laplace, self.rng, walks=_WALKS)
        covered = _log_proposal(target, plan, probe.points, target.log_prior(probe.points))
        _, gap = probe.gaps_in(covered, log_sum(log_weight) - np.log(log_weight.shape[1]))
        return probe.added_to(lesson), gap > TOLERATED_GAP

    def _lesson(self, rows: Indices, points: Floats, weights: Floats) -> _Lesson:
        """Thinned by the roots of the weights, so that both the heavy and the light are kept."""
        roots = np.sqrt(weights)
        kept = resample(roots, _LESSON * self.slots, self.rng)
        return _Lesson(rows, gather(points, kept), normalised(np.log(gather(roots, kept))))

    def _draw(self, plan: _Plan, count: float) -> _Offers:
        target, frozen = self.target.take(plan.sources), plan.frozen
        each = max(1, round(count / self.slots))
        self.monitor.stage("sampling", each * self.slots)
        points = frozen.draw(each, self.rng)
        first = int(frozen.is_broad.argmax(axis=1).min())
        last, is_broad = points[:, :, first:], frozen.is_broad[:, None, first:, None]
        others = plan.laplace.broad.draw(target, self.rng, (self.slots - first) * each)
        np.copyto(last, others.reshape(last.shape), where=is_broad)
        points = points.reshape(*points.shape[:2], -1)
        log_prior = target.log_prior(points)
        log_weight = target.log_density(points, log_prior)
        log_weight -= _log_proposal(target, plan, points, log_prior)
        return _Offers(points, np.fmax(log_weight, -np.inf))

    def _finish(self, sources: Indices, offers: _Offers) -> tuple[Floats, Floats]:
        """Deal out those that have enough. Returns how much the offers must grow, and weights."""
        found, (points, log_weight) = self.found, offers
        top, count = log_weight.max(axis=1), log_weight.shape[1]
        weights = np.exp(np.maximum(log_weight - top[:, None], -300))
        total = weights.sum(axis=1)
        weights /= total[:, None]
        effective = effective_count(weights)
        lack = _MARGIN * self.ess / effective
        if not len(rows := np.flatnonzero(lack <= 1)):
            return lack, weights
        lack[rows] = _MOMENT_MARGIN * self.ess / least_worth(points[rows], weights[rows])
        lack[rows[has_wild_weights(log_weight[rows], weights[rows], points.shape[1])]] = np.inf
        if not len(rows := np.flatnonzero(lack <= 1)):
            return lack, weights
        own = sources[rows]
        found.log_evidence[own] = top[rows] + np.log(total[rows] / count)
        found.log_evidence_error[own] = np.sqrt(1 / effective[rows] - 1 / count)
        # The weights have vouched for the ESS. Its measure on so few draws is noisy, and a result
        # must pass that too.
        for _ in range(_DEALS):
            self._deal(sources[rows], points[rows], weights[rows])
            if not len(rows := rows[~found.done[sources[rows]]]):
                break
        return lack, weights

    def _deal(self, sources: Indices, points: Floats, weights: Floats) -> None:
        chains = deal(points, weights, steps_for(self.ess), self.rng)
        mixed = mixing(chains, tails=self.target.sources == 1)
        has_mixed = (shortfall(mixed, self.ess) <= 1) & (mixed.rhat < LARGEST_RHAT)
        self.found.done[sources], self.found.chains[sources] = has_mixed.all(axis=1), chains
        for kept, measure in zip(self.found.mixed, mixed, strict=True):
            kept[sources] = measure

    def _learned(self, plan: _Plan, lesson: _Lesson) -> _Plan:
        target, cloud = self.target.take(plan.sources), plan.frozen.cloud
        density = _broad_density(target, plan, lesson.points, target.log_prior(lesson.points))
        learned = fitted(cloud, plan.frame, lesson.points, lesson.weights, density)
        # The tails keep their place, though few draws have fallen there.
        learned = Cloud(0.7 * learned.weight + 0.3 * cloud.weight, *learned[1:])
        return plan._replace(frozen=Frozen.of(learned, plan.frame, self.slots, self.rng))


def _log_proposal(target: Target, plan: _Plan, points: Floats, log_prior: Floats) -> Floats:
    density = _broad_density(target, plan, points, log_prior)
    density *= plan.frozen.is_broad.mean(axis=1, keepdims=True)
    density += plan.frozen.density(plan.frame, points)
    log_density: Floats = np.log(density, out=density) + _log_scale(plan.frame)
    return log_density


def _broad_density(target: Target, plan: _Plan, points: Floats, log_prior: Floats) -> Floats:
    """On the frame's axes."""
    log_density = plan.laplace.broad.log_density(target, points, log_prior) - _log_scale(plan.frame)
    density: Floats = np.exp(log_density.clip(-80, 80, out=log_density), out=log_density)
    return density


def _log_scale(frame: Frame) -> Floats:
    scale: Floats = np.log(np.abs(diagonal_of(frame.root))).sum(axis=1, keepdims=True)
    return scale
