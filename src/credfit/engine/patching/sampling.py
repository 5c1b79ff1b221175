"""Importance sampling from a mixture that gains a patch wherever it proves thin.

This is incremental mixture importance sampling (Raftery and Bao 2010), with random walks to show
the places that no offer has met.
"""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics import mixing
from credfit.engine.algebra import (
    effective_count,
    join,
    log_add,
    log_sum,
    normalised,
    resample,
    select,
)
from credfit.engine.bulk.dealing import deal, least_worth, steps_for
from credfit.engine.chains.projection import Projected
from credfit.engine.chains.tail_probe import probe_tails
from credfit.engine.chains.verdict import mixing_findings
from credfit.engine.modes.peaks import Peaks
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Outcome
from credfit.engine.patching.open_space import OpenSpace
from credfit.engine.patching.patchwork import Patchwork, covering
from credfit.engine.proposals.learning import Lesson
from credfit.engine.proposals.proposal import Batch, Proposal
from credfit.engine.target import Target

_MOST_COORDINATES = 10
_MOST_PEAKS, _NEGLIGIBLE_SHARE = 150, 1e-4
_WALKERS, _STEPS = 24, 30  # around each peak
_PROBES, _GLANCE_STEPS, _PROBE_STEPS = 512, 8, 20  # walks before a long round, and after it
_ROUND, _ROUNDS, _LONG_ROUNDS = 2500, 24, 5
_COVERING_POWER = 0.6  # patches are fitted to a flattened posterior, so that they cover its tails
_BROAD_SHARE, _WIDE_SHARE, _PEAKS_SHARE = 0.1, 0.08, 0.05
_THIN = 12.0  # a weight over the mean
_NEW_PATCHES, _NEW_SHARE, _MOST_PATCHES = 8, 0.02, 150
_MARGIN, _MOMENT_MARGIN = 1.5, 1.1  # of the weights' worth over the ESS
_MOST_OFFERS = 30  # for each effective draw
_HEAVIEST = 5.0  # effective draws that one offer may stand for
_UNCOVERED = 0.001  # of a variance, that may lie where an offer would be heavier
_LEAST_ESS = 1000  # with fewer offers, the checks would see too little
_DEALS = 2


class _Witnesses(NamedTuple):
    """Places that walks have reached."""

    points: Floats
    log_density: Floats
    importance: Floats  # the share of the mass that each stands for, times its leverage


def sample_by_patches(
    target: Target,
    peaks: Peaks,
    laplace: Proposal,
    rng: np.random.Generator,
    ess: int,
    monitor: Monitor,
) -> Outcome | None:
    """For one source. None if this route does not suit it, or its checks are never passed."""
    is_crowded = np.exp(peaks.log_share[0, _MOST_PEAKS:]).sum() > _NEGLIGIBLE_SHARE
    if target.dimension > _MOST_COORDINATES or is_crowded:
        return None
    heaviest = select(peaks, (0, np.flatnonzero(peaks.log_mass[0, :_MOST_PEAKS] > -np.inf)))
    return _Sampler(target, laplace, rng, ess, monitor).run(heaviest)


class _Sampler:
    def __init__(
        self,
        target: Target,
        laplace: Proposal,
        rng: np.random.Generator,
        ess: int,
        monitor: Monitor,
    ) -> None:
        self.target, self.laplace, self.rng, self.monitor = target, laplace, rng, monitor
        self.space, self.ess = OpenSpace(target, laplace.broad), ess
        self._aim = max(ess, _LEAST_ESS)
        # A valley that had to be straightened may go on far beyond where short walks end.
        self._probe_steps = _PROBE_STEPS * (4 if isinstance(target, Projected) else 1)

    def run(self, peaks: Peaks) -> Outcome | None:
        """Only fresh offers from a frozen mixture count, so that none is fitted to its own luck."""
        if (start := self._around(peaks)) is None:
            return None
        patchwork, witnesses = start
        on_peaks, long_rounds, least_cost = patchwork, 0, math.inf
        for done in range(_ROUNDS):
            proposal = _guarded(patchwork, on_peaks)
            offers = self._draw(proposal, _ROUND)
            if not (offers.log_weight > -np.inf).any():
                break
            cost = _MARGIN * _ROUND / float(effective_count(normalised(offers.log_weight)))
            least_cost = min(least_cost, cost)
            if done == _ROUNDS // 2 and least_cost > _MOST_OFFERS:
                break
            if done > 1 and cost < _MOST_OFFERS * (0.3 + 0.7 * done / _ROUNDS):
                witnesses = self._probe(offers, _GLANCE_STEPS)
                if self._gap(proposal, offers, witnesses, cost * self._aim) < 5 * _UNCOVERED:
                    offers, lack = self._draw_enough(proposal, 1.2 * cost * self._aim)
                    witnesses = self._probe(offers, self._probe_steps)
                    gap = self._gap(proposal, offers, witnesses, len(offers.log_density))
                    if lack <= 1 and gap < _UNCOVERED and (found := self._dealt(offers, gap)):
                        return found
                    if (long_rounds := long_rounds + 1) == _LONG_ROUNDS:
                        break
            patchwork = self._improved(patchwork, proposal, offers, witnesses)
        return None

    def _around(self, peaks: Peaks) -> tuple[Patchwork, _Witnesses] | None:
        """The first patches, on a crowd of walkers from each peak."""
        rng, (count, dimension) = self.rng, peaks.point.shape
        self.monitor.stage("adapting the proposal", count * _WALKERS * _STEPS)
        # A curvature says little of a kinked or flat peak's width, so the steps have many sizes.
        steps = rng.standard_normal((count, dimension, _WALKERS)) * np.geomspace(
            1e-3, 0.7, _WALKERS
        )
        tops = peaks.point[..., None]
        starts = np.array([self.space.opened(crowd) for crowd in tops + peaks.factor @ steps])
        starts = np.where(
            np.isfinite(starts), starts, self.space.opened(peaks.point.T).T[..., None]
        )
        if not np.isfinite(starts).all():
            return None
        places, heights = self.space.walk(starts.swapaxes(0, 1), _STEPS, rng)
        parts = [covering(crowd, 3 if count < 4 else 1, rng) for crowd in places.swapaxes(0, 1)]
        walked = _Witnesses(places.reshape(dimension, -1), heights.ravel(), np.zeros(heights.size))
        chosen = rng.permutation(heights.size)[:_ROUND]
        return join(parts, axis=0), select(walked, np.s_[..., chosen])

    def _draw(self, proposal: Patchwork, count: float) -> Batch:
        self.monitor.stage("sampling", round(count))
        broad = math.ceil(_BROAD_SHARE * count)
        own = proposal.draw(self.rng, round(broad / _BROAD_SHARE) - broad)
        points = np.hstack([own, self.space.draw_broadly(self.rng, broad)])
        is_lost = ~np.isfinite(points).all(axis=0)
        points[:, is_lost] = own[:, :1]
        log_density = np.where(is_lost, -np.inf, self.space.log_density(points))
        return Batch(points, log_density, self._log_proposal(proposal, points))

    def _log_proposal(self, proposal: Patchwork, points: Floats) -> Floats:
        return log_add(
            proposal.log_density(points) + math.log(1 - _BROAD_SHARE),
            self.space.log_broad(points) + math.log(_BROAD_SHARE),
        )

    def _draw_enough(self, proposal: Patchwork, count: float) -> tuple[Batch, float]:
        """Offers, and the factor by which they still fall short."""
        offers = self._draw(proposal, count)
        for _ in range(2):
            if not 1 < (lack := self._lack(offers)) < 2.5:
                return offers, lack
            more = self._draw(proposal, len(offers.log_density) * (1.2 * lack - 1))
            offers = join([offers, more], axis=-1)
        return offers, self._lack(offers)

    def _lack(self, offers: Batch) -> float:
        weights = normalised(offers.log_weight)
        worth = least_worth(self._coordinates(offers), weights[None])[0]
        needs = _MARGIN * weights @ weights, weights.max() / _HEAVIEST, _MOMENT_MARGIN / worth
        return float(self._aim * np.max(needs))

    def _coordinates(self, offers: Batch) -> Floats:
        """(1, coordinates, count). An offer without weight may have overflowed."""
        points = np.where(offers.log_density > -np.inf, offers.points, 0.0)
        return self.space.coordinates(points)[None]

    def _dealt(self, offers: Batch, gap: float) -> Outcome | None:
        weights, points = normalised(offers.log_weight), self._coordinates(offers)
        log_evidence = float(log_sum(offers.log_weight)) - math.log(len(weights))
        error = math.hypot(math.sqrt(max(float(weights @ weights) - 1 / len(weights), 0)), gap)
        for _ in range(_DEALS):
            dealt = deal(points, weights[None], steps_for(self.ess), self.rng)
            chains = self.target.present(dealt)[0]
            if not mixing_findings(mixing(chains), self.ess):
                return Outcome(chains, (), log_evidence, error)
        return None

    def _probe(self, offers: Batch, steps: int) -> _Witnesses:
        space, weights = self.space, normalised(offers.log_weight)
        log_density = np.fmax(offers.log_density - space.log_volume(offers.points), -np.inf)
        lesson = Lesson(self._coordinates(offers), log_density[None], weights[None])
        probe = probe_tails(self.target, lesson, self.laplace, self.rng, walks=_PROBES, steps=steps)
        places, leverage = space.opened(probe.points[0]), 1 + probe.distance[0] ** 2
        heights = probe.log_density[0] + space.log_volume(places)
        return _Witnesses(places, heights, probe.weights[0] * leverage)

    def _excess(self, proposal: Patchwork, offers: Batch, witnesses: _Witnesses) -> Floats:
        """The weights that the witnesses would have had as offers, over the mean weight."""
        log_mean = log_sum(offers.log_weight) - math.log(len(offers.log_density))
        log_weight = witnesses.log_density - self._log_proposal(proposal, witnesses.points)
        excess: Floats = np.exp(np.minimum(np.fmax(log_weight - log_mean, -np.inf), 50))
        return excess

    def _gap(self, proposal: Patchwork, offers: Batch, probe: _Witnesses, count: float) -> float:
        """The share of a variance that lies where one of ``count`` offers would be too heavy."""
        is_heavy = self._excess(proposal, offers, probe) > _HEAVIEST * count / self._aim
        return float(probe.importance @ is_heavy)

    def _improved(
        self, patchwork: Patchwork, proposal: Patchwork, offers: Batch, witnesses: _Witnesses
    ) -> Patchwork:
        """Refitted, and with new patches where the weights are largest."""
        excess = normalised(offers.log_weight) * len(offers.log_density)
        excess = np.concatenate([excess, self._excess(proposal, offers, witnesses)])
        heaviest = (-excess).argsort()[:_NEW_PATCHES]
        places = np.hstack([offers.points, witnesses.points])[:, heaviest[excess[heaviest] > _THIN]]
        # Thinned by the roots of the weights, so that both the heavy and the light are kept.
        roots = np.sqrt(_flattened(offers))
        kept, copies = np.unique(resample(roots[None], _ROUND, self.rng), return_counts=True)
        # Capping keeps one lucky offer from taking over, and the power keeps small patches alive.
        weights = np.minimum(normalised(np.log(copies * roots[kept])), 0.02)
        patchwork = patchwork.refitted(offers.points[:, kept], weights).largest(_MOST_PATCHES)
        return patchwork._replace(shares=patchwork.shares**0.8).patched(places, _NEW_SHARE)


def _flattened(offers: Batch) -> Floats:
    return normalised(np.fmax(_COVERING_POWER * offers.log_density - offers.log_proposal, -np.inf))


def _guarded(patchwork: Patchwork, on_peaks: Patchwork) -> Patchwork:
    """With wider copies of the largest patches, and the first ones, so that no mode is lost."""
    largest = patchwork.largest(4)
    wide = largest._replace(shapes=9 * largest.shapes)
    own = patchwork.worth(1 - _WIDE_SHARE - _PEAKS_SHARE)
    return join([own, wide.worth(_WIDE_SHARE), on_peaks.worth(_PEAKS_SHARE)], axis=0)
