"""Adapt an independent proposal, then run exact chains on it, for all sources together."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.diagnostics import LARGEST_RHAT, mixing
from credfit.engine.algebra import effective_count, join, normalised, resample, select
from credfit.engine.chains.evidence import bridge
from credfit.engine.chains.moves import independent_steps
from credfit.engine.chains.tail_probe import TOLERATED_GAP, Probe, probe_tails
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
_SPLITS_AFTER = (4,)
_WALKS = 256
_MOST_BREADTH = 10
_LONGEST_RUN = 2.5  # times the planned length; chains that need more are sticking
_COSTLY_PIECE = 512  # offers between outcomes, where the user may well lose patience


class Group(NamedTuple):
    """The sources that are at the same stage."""

    target: Target
    sources: Indices
    modes: Indices
    pool: Pool

    @property
    def breadth(self) -> float:
        """Roughly how many modes share the draws, up to as many as can be afforded."""
        return _breadth(self.pool.proposals[-1], self.modes)

    @property
    def is_gaussian(self) -> Mask:
        """Whether the first proposal, Laplace's, serves as it is."""
        return self.pool.cost() < _ACCEPTED_COSTS[0]

    def take(self, rows: Indices) -> "Group":
        if len(rows) == len(self.sources):
            return self
        return Group(
            self.target.take(rows), self.sources[rows], self.modes[rows], self.pool.take(rows)
        )


@dataclass(frozen=True)
class FastPath:
    """``keep`` receives each source's latest outcome, and ``escalate`` those that need more."""

    rng: np.random.Generator
    ess: int
    monitor: Monitor
    keep: Callable[[int, Outcome], None]
    escalate: Callable[[int, Pool], None]

    def pilot(self, target: Target, proposal: Proposal, modes: Indices) -> Group:
        count = round(min(640, self.ess // 2) * _breadth(proposal, modes) ** 0.5) // 32 * 32
        self.monitor.stage("testing the proposal", count)
        pool = Pool.of(proposal, proposal.draw(target, self.rng, count))
        return Group(target, np.arange(target.sources), modes, pool)

    def run(self, piloted: Group) -> None:
        self._choose(piloted, 0)

    def _choose(self, group: Group, rounds: int) -> None:
        """Sample where the newest proposal is good enough, and adapt elsewhere."""
        cost = group.pool.cost()
        ready = (cost < _ACCEPTED_COSTS[rounds]) & np.isfinite(group.pool.log_evidence)
        probe = None
        if rounds and ready.any():
            probe = self._probe(group, group.pool.lesson(group.breadth))
            _, gap = probe.gaps(group.target, group.pool.proposals[-1], group.pool.log_evidence)
            ready &= gap < TOLERATED_GAP
        if len(rows := np.flatnonzero(ready)):
            self._sample(group.take(rows), cost[rows], rounds)
        if len(rows := np.flatnonzero(~ready)):
            self._adapt(group.take(rows), rounds, probe and select(probe, rows))

    def _probe(self, group: Group, lesson: Lesson) -> Probe:
        walks = (128 if _is_costly(group.target) else _WALKS) * group.breadth**0.5
        return probe_tails(
            group.target, lesson, group.pool.proposals[-1], self.rng, walks=round(walks)
        )

    def _adapt(self, group: Group, rounds: int, probe: Probe | None = None) -> None:
        target, sources, modes, pool = group
        if rounds + 1 == len(_ACCEPTED_COSTS) or np.isinf(pool.log_evidence).any():
            for row, source in enumerate(sources):
                self.escalate(int(source), pool.take(np.array([row])))
            return
        count = group.breadth * max(min(self.ess // 2, 1000), 150 * target.dimension)
        count = 32 * math.ceil(count / 32)
        self.monitor.stage("adapting the proposal", count)
        lesson = pool.lesson(group.breadth)
        if probe is None and (rounds or not _is_costly(target)):
            probe = self._probe(group, lesson)
        if probe is not None:
            lesson = probe.added_to(lesson)
        split = rounds in _SPLITS_AFTER
        proposal = learn(target, pool.proposals[-1], modes, lesson, self.rng, split=split)
        pool = pool.with_round(target, proposal, proposal.draw(target, self.rng, count))
        self._choose(group._replace(pool=pool), rounds + 1)

    def _sample(self, group: Group, cost: Floats, rounds: int) -> None:
        """Run chains on a frozen proposal. Its own pilot draws are the first offers."""
        target, pool = group.target, group.pool
        chains = 4 if self.ess < 1000 else 8
        proposal, offers, blend = pool.proposals[-1], pool.batches[-1], pool.blend
        first = resample(normalised(blend.log_weight), chains, self.rng)
        state = blend._replace(log_proposal=pool.log_proposals[:, -1]).pick(first)
        pilot = offers.log_density.shape[1]
        margin = 1.05 + 0.04 * math.log(target.dimension) + 2 / math.sqrt(self.ess)
        wanted = planned = margin * self.ess * _most_of(cost)
        piece = _COSTLY_PIECE if _is_costly(target) else math.inf
        self.monitor.stage("sampling", round(wanted) - pilot)
        trace = None
        while True:
            length = offers.log_density.shape[1]
            more = max(1, math.ceil(min(wanted - length, piece) / (2 * chains))) * 2 * chains
            fresh = proposal.draw(group.target, self.rng, more)
            offers, length = join([offers, fresh], axis=-1), length + more
            steps = independent_steps(state, offers if trace is None else fresh, self.rng)
            trace = steps if trace is None else join([trace, steps], axis=-1)
            state = select(trace, np.s_[..., -1])
            lack, doubted = self._judge(group, offers, trace)
            if length < wanted and (lack > 1).all():
                continue
            # Rather than try again and hope, learn from the very draws that failed.
            doubted |= lack * length > _LONGEST_RUN * max(planned, 1000)
            if len(rows := np.flatnonzero(doubted)):
                failed = group.take(rows)
                unpooled = select(offers, np.s_[rows, ..., pilot:])
                seen = failed.pool.with_draws(failed.target, unpooled)
                self._adapt(failed._replace(pool=seen), rounds)
            if not len(rows := np.flatnonzero((lack > 1) & ~doubted)):
                return
            wanted = length * (_most_of(lack[rows]) + 0.06)
            group = group.take(rows)
            proposal, offers = select(proposal, rows), select(offers, rows)
            trace, state = select(trace, rows), select(state, rows)

    def _judge(self, group: Group, offers: Batch, trace: Batch) -> tuple[Floats, Mask]:
        """Hand over each outcome. Returns how much its chains must grow, and any doubt."""
        count, chains, steps = trace.log_density.shape
        shown = group.target.present(trace.points)
        mixed = mixing(shown)
        lack = np.maximum(shortfall(mixed, self.ess), np.where(mixed.rhat < LARGEST_RHAT, 0, 1.25))
        lack = lack.max(axis=1)
        log_weight = offers.log_weight
        doubted = misses_a_tail(offers.points, log_weight)
        efficiency = np.fmax(mixed.bulk_ess.min(axis=1) / (chains * steps), 0.01)
        offered = log_weight.reshape(count, steps, chains).mT
        log_evidence, error = bridge(offered, trace.log_weight, efficiency)
        for row, source in enumerate(group.sources.tolist()):
            findings = (Finding(Fault.FEW_DRAWS),) if lack[row] > 1 or doubted[row] else ()
            outcome = Outcome(shown[row], findings, float(log_evidence[row]), float(error[row]))
            self.keep(source, outcome)
        return lack, doubted


def _breadth(proposal: Proposal, modes: Indices) -> float:
    if not modes.any():
        return 1.0
    weights = normalised(proposal.laplace.log_weight)
    by_mode = np.zeros_like(weights)
    np.add.at(by_mode, (np.arange(len(modes))[:, None], modes), weights)
    return float(min(effective_count(by_mode).mean(), _MOST_BREADTH))


def _is_costly(target: Target) -> bool:
    return not target.batched or target.size >= 20_000


def _most_of(needs: Floats) -> float:
    """A need that covers most sources; the others get an extension."""
    return float(np.sort(needs)[4 * len(needs) // 5])
