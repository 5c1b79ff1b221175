"""Adapt an independent proposal to one source, then run exact chains on it."""

import math
from collections.abc import Callable

import numpy as np

from credfit.arrays import Indices
from credfit.diagnostics import LARGEST_RHAT, mixing
from credfit.engine.algebra import join, normalised, resample, select
from credfit.engine.chains.evidence import bridge
from credfit.engine.chains.moves import independent_steps
from credfit.engine.chains.tail_probe import SHORT_WALK, TOLERATED_GAP, Probe, probe_tails
from credfit.engine.chains.verdict import misses_a_tail, shortfall
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Fault, Finding, Outcome
from credfit.engine.proposals.adaptation import Pool
from credfit.engine.proposals.learning import Lesson, learn
from credfit.engine.proposals.proposal import Batch, Proposal
from credfit.engine.target import Target

# The longest autocorrelation time that is accepted after each round of adaptation. It
# rises because a round costs about as much as one more unit of it.
_ACCEPTED_COSTS = (1.9, 2.3, 3.0, 3.6, 4.4, 5.4, 7.0)
_COST_PER_COORDINATE, _HIGHEST_COST = 0.17, 18.0
_SPLITS_AFTER = (4,)
_DRAWS_PER_COORDINATE = 150  # in a round
_WALKS, _LONG_WALK = 256, 20
_MOST_BREADTH = 10
_LONGEST_RUN = 2.5  # times the planned length; chains that need more are sticking
_COSTLY_PIECE = 512  # offers between outcomes, where the user may well lose patience


class FastPath:
    """Begins by testing Laplace's proposal. ``keep`` receives the latest outcome."""

    def __init__(
        self,
        target: Target,
        laplace: Proposal,
        modes: Indices,
        rng: np.random.Generator,
        ess: int,
        monitor: Monitor,
        keep: Callable[[Outcome], None],
    ) -> None:
        self.target, self.modes, self.rng = target, modes, rng
        self.ess, self.monitor, self.keep = ess, monitor, keep
        self._is_costly = not target.batched or target.size >= 20_000
        self._breadth = _breadth(laplace, modes)
        count = round(min(640, ess // 2) * self._breadth**0.5) // 32 * 32
        monitor.stage("testing the proposal", count)
        self.pool = Pool.of(laplace, laplace.draw(target, rng, count))
        self.cost = self.pool.cost()
        self._round = max(min(ess // 2, 1000), _DRAWS_PER_COORDINATE * target.dimension)

    @property
    def laplace_serves(self) -> bool:
        return self.cost < _ACCEPTED_COSTS[0]

    def run(self) -> bool:
        """Whether it reached a final outcome. If not, ``pool`` holds what it has learned."""
        # With many coordinates, learning costs more than the chains that it would shorten.
        least = min(_COST_PER_COORDINATE * self.target.dimension, _HIGHEST_COST)
        for rounds, accepted in enumerate(_ACCEPTED_COSTS):
            if np.isinf(self.pool.log_evidence[0]):
                break
            is_ready, probe = self.cost < max(accepted, least), None
            if is_ready and (rounds or not self.laplace_serves):
                # What was hard to learn may have a tail that short walks do not reach.
                is_long = rounds > 1 and not self._is_costly
                probe = self._probe(self.pool.lesson(self._breadth), is_long=is_long)
                _, gap = probe.gaps(self.target, self.pool.proposals[-1], self.pool.log_evidence)
                is_ready = bool(gap[0] < TOLERATED_GAP)
            if is_ready and self._sample():
                return True
            if accepted != _ACCEPTED_COSTS[-1]:
                self._adapt(rounds, None if is_ready else probe)
        return False

    def _probe(self, lesson: Lesson, *, is_long: bool = False) -> Probe:
        walks = round((128 if self._is_costly else _WALKS) * self._breadth**0.5)
        proposal, steps = self.pool.proposals[-1], _LONG_WALK if is_long else SHORT_WALK
        return probe_tails(self.target, lesson, proposal, self.rng, walks=walks, steps=steps)

    def _adapt(self, rounds: int, probe: Probe | None) -> None:
        target, pool = self.target, self.pool
        count = 32 * math.ceil(self._breadth * self._round / 32)
        self.monitor.stage("adapting the proposal", count)
        lesson = pool.lesson(self._breadth)
        if probe is None and (rounds or not self._is_costly):
            probe = self._probe(lesson)
        if probe is not None:
            lesson = probe.added_to(lesson)
        split = rounds in _SPLITS_AFTER
        proposal = learn(target, pool.proposals[-1], self.modes, lesson, self.rng, split=split)
        self.pool = pool.with_round(target, proposal, proposal.draw(target, self.rng, count))
        self.cost, self._breadth = self.pool.cost(), _breadth(proposal, self.modes)

    def _sample(self) -> bool:
        """Run chains on the frozen proposal. Its own pilot draws are the first offers."""
        target, pool = self.target, self.pool
        chains = 4 if self.ess < 1000 else 8
        proposal, offers, blend = pool.proposals[-1], pool.batches[-1], pool.blend
        first = resample(normalised(blend.log_weight), chains, self.rng)
        state = blend._replace(log_proposal=pool.log_proposals[:, -1]).pick(first)
        pilot = offers.log_density.shape[1]
        margin = 1.05 + 0.04 * math.log(target.dimension) + 2 / math.sqrt(self.ess)
        wanted = planned = margin * self.ess * self.cost
        piece = _COSTLY_PIECE if self._is_costly else math.inf
        self.monitor.stage("sampling", round(wanted) - pilot)
        trace = None
        while True:
            length = offers.log_density.shape[1]
            more = max(1, math.ceil(min(wanted - length, piece) / (2 * chains))) * 2 * chains
            fresh = proposal.draw(target, self.rng, more)
            offers, length = join([offers, fresh], axis=-1), length + more
            steps = independent_steps(state, offers if trace is None else fresh, self.rng)
            trace = steps if trace is None else join([trace, steps], axis=-1)
            state = select(trace, np.s_[..., -1])
            lack, is_doubted = self._judge(offers, trace)
            if length < wanted and lack > 1:
                continue
            if is_doubted or lack * length > _LONGEST_RUN * max(planned, 1000):
                # Rather than try again and hope, learn from the very draws that failed.
                self.pool = pool.with_draws(target, select(offers, np.s_[..., pilot:]))
                return False
            if lack <= 1:
                return True
            wanted = length * (lack + 0.06)

    def _judge(self, offers: Batch, trace: Batch) -> tuple[float, bool]:
        """Hand over the outcome. Returns how much the chains must grow, and any doubt."""
        _, chains, steps = trace.log_density.shape
        shown = self.target.present(trace.points)[0]
        mixed = mixing(shown)
        lack = np.maximum(shortfall(mixed, self.ess), np.where(mixed.rhat < LARGEST_RHAT, 0, 1.25))
        log_weight = offers.log_weight
        is_doubted = bool(misses_a_tail(offers.points, log_weight)[0])
        efficiency = float(np.fmax(mixed.bulk_ess.min() / (chains * steps), 0.01))
        evidence = bridge(log_weight.reshape(steps, chains).T, trace.log_weight[0], efficiency)
        findings = (Finding(Fault.FEW_DRAWS),) if lack.max() > 1 or is_doubted else ()
        self.keep(Outcome(shown, findings, *evidence))
        return float(lack.max()), is_doubted


def _breadth(proposal: Proposal, modes: Indices) -> float:
    """Roughly how many modes share the draws, up to as many as can be afforded."""
    if not modes.any():
        return 1.0
    by_mode = np.bincount(modes[0], normalised(proposal.laplace.log_weight[0]))
    return min(1 / float(by_mode @ by_mode), _MOST_BREADTH)
