"""Importance sampling for many sources at once. Those that are done leave."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.diagnostics import LARGEST_RHAT, Mixing, mixing
from credfit.engine.algebra import (
    diagonal_of,
    effective_count,
    join,
    log_sum,
    normalised,
    resample,
    select,
)
from credfit.engine.bulk.cloud import Cloud, Frame
from credfit.engine.bulk.dealing import CHAINS, deal, steps_for
from credfit.engine.bulk.learning import fitted
from credfit.engine.bulk.profiles import traced, G
from credfit.engine.chains.verdict import misses_a_tail, shortfall
from credfit.engine.modes.peaks import Peaks
from credfit.engine.proposals.proposal import Batch, Broad, laplace_proposal
from credfit.engine.target import Target

MOST_COORDINATES = 16
_MOST_PEAKS = 12
_NEGLIGIBLE = -9.0  # a peak's log share
_SLOTS = 128  # a batch is cut into equal runs, each drawn from one component
_BROAD_SLOTS = 3
_MARGIN = G("MG", 1.5)  # of Kish's count over the ESS: dealing loses some, and the measure is noisy
# The most offers for each effective draw, on the traced proposal and on each one learned after it.
_PATIENCE = (G("PA", 5.0), 8.0, 14.0, 24.0)
_HELD_VALUES = 2**21
LOG = []


class Bulk(NamedTuple):
    """Only the rows that are ``done`` mean anything."""

    done: Mask
    chains: Floats  # (sources, coordinates, chains, steps)
    mixed: Mixing
    log_evidence: Floats
    log_evidence_error: Floats


class _Plan(NamedTuple):
    """Each source's frozen proposal."""

    sources: Indices
    frame: Frame
    broad: Broad
    cloud: Cloud
    slots: Indices  # the component of each; one past the last stands for the broad one


def sample_in_bulk(
    target: Target, peaks: Peaks, wanted: Mask, ess: int, rng: np.random.Generator
) -> Bulk:
    sampler = _Sampler(target, ess, rng)
    peaks = peaks._replace(
        log_mass=np.where(peaks.log_share > _NEGLIGIBLE, peaks.log_mass, -np.inf)
    )
    counts = np.count_nonzero(peaks.log_mass > -np.inf, axis=1)
    for fewest, most in ((1, 1), (2, 3), (4, _MOST_PEAKS)):
        group = np.flatnonzero(wanted & (counts >= fewest) & (counts <= most))
        size = max(1, _HELD_VALUES // (4 * ess * (target.dimension + 2)))
        for rows in np.array_split(group, -(-len(group) // size)) if len(group) else ():
            own = select(peaks, np.s_[rows, : counts[rows].max()])
            frame = Frame(own.point[:, 0], own.root[:, 0], own.factor[:, 0])
            part = target.take(rows)
            broad = laplace_proposal(part, own).broad
            sampler.run(_planned(rows, frame, broad, traced(part, own, frame), rng), 0)
    return sampler.found


def _planned(
    sources: Indices, frame: Frame, broad: Broad, cloud: Cloud, rng: np.random.Generator
) -> _Plan:
    """Round the weights to whole slots, and drop the components that get none."""
    count = cloud.weight.shape[1]
    rest = np.maximum(1 - cloud.weight.sum(axis=1, keepdims=True) - _BROAD_SLOTS / _SLOTS, 0)
    chosen = resample(np.hstack([cloud.weight, rest]), _SLOTS - _BROAD_SLOTS, rng)
    flat = chosen + (count + 1) * np.arange(len(chosen))[:, None]
    shares = np.bincount(flat.ravel(), minlength=len(chosen) * (count + 1)).reshape(-1, count + 1)
    kept = (-shares[:, :-1]).argsort(axis=1)[:, : np.count_nonzero(shares[:, :-1], axis=1).max()]
    cloud = cloud._replace(weight=shares[:, :-1] / _SLOTS)
    cloud = select(cloud, (np.arange(len(chosen))[:, None], kept))
    ends = cloud.weight.cumsum(axis=1) * _SLOTS
    slots = np.count_nonzero(ends[:, None] <= np.arange(_SLOTS)[:, None], axis=2)
    return _Plan(sources, frame, broad, cloud, slots)


class _Sampler:
    def __init__(self, target: Target, ess: int, rng: np.random.Generator) -> None:
        self.target, self.ess, self.rng = target, ess, rng
        count = target.sources
        chains = np.empty((count, target.dimension, CHAINS, steps_for(ess)))
        mixed = Mixing(*np.empty((3, *chains.shape[:2])))
        self.found = Bulk(np.zeros(count, dtype=bool), chains, mixed, *np.empty((2, count)))

    def run(self, plan: _Plan, rounds: int) -> None:
        """Draw until each source is done, or has shown that its proposal must be learned anew."""
        needed = _MARGIN * self.ess
        offers = self._draw(plan, needed * (1.4 + rounds))
        LOG.append((rounds, len(plan.sources)))
        while True:
            count, log_weight = offers.log_density.shape[1], offers.log_weight
            weights = normalised(log_weight)
            effective = effective_count(weights) * (log_weight.max(axis=1) > -np.inf)
            wanted = count * np.maximum(needed / effective, 1)
            failed = ~(wanted < _PATIENCE[rounds] * self.ess * 1.2)
            if len(rows := np.flatnonzero((effective >= needed) & ~failed)):
                failed[rows] = misses_a_tail(offers.points[rows], log_weight[rows])
                rows = rows[~failed[rows]]
                self._finish(plan.sources[rows], offers.points[rows], weights[rows])
                done = plan.sources[rows]
                self.found.log_evidence[done] = log_sum(log_weight[rows]) - np.log(count)
                self.found.log_evidence_error[done] = np.sqrt(1 / effective[rows] - 1 / count)
            if rounds + 1 < len(_PATIENCE) and len(
                rows := np.flatnonzero(failed & (effective > 0))
            ):
                self.run(self._learned(select(plan, rows), select(offers, rows)), rounds + 1)
            if not len(rows := np.flatnonzero(~failed & ~self.found.done[plan.sources])):
                return
            plan, offers = select(plan, rows), select(offers, rows)
            more = max(1.05 * float(np.median(wanted[rows])) - count, 0.2 * count)
            offers = join([offers, self._draw(plan, more)], axis=-1)

    def _draw(self, plan: _Plan, count: float) -> Batch:
        target, (_, frame, broad, cloud, slots) = self.target.take(plan.sources), plan
        each, components = max(1, round(count / _SLOTS)), cloud.weight.shape[1]
        points = cloud.draw(frame, slots % components, each, self.rng)
        first = int((slots == components).argmax(axis=1).min())
        others = broad.draw(target, self.rng, (_SLOTS - first) * each)
        last = points[:, :, first:]
        np.copyto(
            last, others.reshape(last.shape), where=slots[:, None, first:, None] == components
        )
        points = points.reshape(*points.shape[:2], -1)
        log_prior = target.log_prior(points)
        density = cloud.density(frame, points)
        density += _broad_density(target, plan, points, log_prior) * (
            1 - cloud.weight.sum(axis=1, keepdims=True)
        )
        log_proposal = np.log(density, out=density) + _log_scale(frame)
        return Batch(points, target.log_density(points, log_prior), log_proposal)

    def _finish(self, sources: Indices, points: Floats, weights: Floats) -> None:
        if not len(sources):
            return
        chains, worth = deal(points, weights, steps_for(self.ess), self.rng)
        mixed = mixing(self.target.present(chains))
        done = ((shortfall(mixed, self.ess) <= 1) & (mixed.rhat < LARGEST_RHAT)).all(axis=1)
        LOG.append((-1, len(sources)))
        self.found.done[sources] = done & (worth >= self.ess)
        self.found.chains[sources] = chains
        for kept, measure in zip(self.found.mixed, mixed, strict=True):
            kept[sources] = measure

    def _learned(self, plan: _Plan, offers: Batch) -> _Plan:
        target, (sources, frame, broad, cloud, _) = self.target.take(plan.sources), plan
        weights = normalised(np.fmax(0.9 * offers.log_density - offers.log_proposal, -np.inf))
        density = _broad_density(target, plan, offers.points, target.log_prior(offers.points))
        learned = fitted(cloud, frame, offers.points, weights, density)
        # The tails keep their place, though few draws have fallen there.
        learned = learned._replace(weight=0.8 * learned.weight + 0.2 * cloud.weight)
        return _planned(sources, frame, broad, learned, self.rng)


def _broad_density(target: Target, plan: _Plan, points: Floats, log_prior: Floats) -> Floats:
    """On the frame's axes."""
    log_density = plan.broad.log_density(target, points, log_prior) - _log_scale(plan.frame)
    density: Floats = np.exp(log_density.clip(-80, 80))
    return density


def _log_scale(frame: Frame) -> Floats:
    scale: Floats = np.log(np.abs(diagonal_of(frame.root))).sum(axis=1, keepdims=True)
    return scale
