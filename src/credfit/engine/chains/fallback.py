"""Sample one hard posterior with many chains, in rounds that refit the proposal between them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.diagnostics import LARGEST_RHAT, mixing
from credfit.engine.algebra import effective_count, gather, join, normalised, resample, select
from credfit.engine.chains.evidence import bridge
from credfit.engine.chains.jumps import find_jumps
from credfit.engine.chains.moves import LocalMoves, independent_steps
from credfit.engine.chains.tail_probe import Probe, probe_tails
from credfit.engine.chains.tempering import temper
from credfit.engine.chains.verdict import Round, drift_findings, mixing_findings, shortfall
from credfit.engine.modes.peaks import Peaks, group_peaks
from credfit.engine.modes.search import Search
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Fault, Finding, Outcome
from credfit.engine.proposals.adaptation import Pool
from credfit.engine.proposals.learning import Lesson, learn
from credfit.engine.proposals.proposal import Batch, Proposal, laplace_proposal
from credfit.engine.target import Target

_COST_THAT_NEEDS_TEMPERING = 6.0
_CYCLES = (12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024)
_FIRST_TO_FORGO = 256  # by then the proposal has stopped improving
_OFFERS_PER_CYCLE = 6
_CYCLES_PER_BATCH = 16
_LESSON_SIZE = 12_000
_GAP_PER_CYCLE = 4e-5  # posterior mass that the proposal covers thinly
_SETTLING_ROUNDS = 12  # at most; they stay short while the evidence is rising fast
_LARGE_RISE = 0.08
_LEAST_GAIN = 0.05  # in mean log density
_GOOD_ACCEPTANCE = 0.5
_DRAWS_PER_TERM = 25  # effective, for each coordinate of each component


@dataclass(frozen=True)
class _Stretch:
    """What the chains did in one round."""

    trace: Batch  # the state after each cycle
    offered: Floats  # the log weights of the independent offers, (1, chains, offers)
    offers: Batch  # a sample of them
    acceptance: float  # of those offers


@dataclass(frozen=True)
class Fallback:
    """``keep`` receives the outcome of each round."""

    target: Target
    rng: np.random.Generator
    ess: int
    monitor: Monitor
    keep: Callable[[Outcome], None]

    def run(self, peaks: Peaks, pool: Pool) -> Peaks:
        """Returns the peaks, with any that turned up on the way."""
        target, rng = self.target, self.rng
        archive = pool.blend.pick(resample(normalised(pool.blend.log_weight), 2000, rng))
        proposal = pool.proposals[-1]
        is_blind = np.isinf(pool.log_evidence[0])  # no offer had any density
        if is_blind or not pool.cost() < _COST_THAT_NEEDS_TEMPERING:
            particles = temper(target, proposal.broad, rng, self.monitor)
            if is_blind and particles is None:
                stuck = np.tile(peaks.point[0, 0, :, None, None], (1, 4, 100))
                self.keep(Outcome(stuck, (Finding(Fault.FEW_DRAWS),)))
                return peaks
            if particles is not None:
                # Tempering tends to stop short of a narrow part, and offers to stay in it.
                narrow = self._some(archive, 0 if is_blind else particles.shape[2] // 4)
                archive = join([proposal.evaluate(target, particles), narrow], axis=-1)
            peaks = self._climb_from(archive, peaks)
            proposal = laplace_proposal(target, peaks)
        visited = self._finish(proposal, peaks, archive)
        return self._climb_from(visited, peaks)

    def _climb_from(self, batch: Batch, peaks: Peaks) -> Peaks:
        search = Search(self.target, self.rng)
        search.peaks = peaks
        return search.absorb(self._some(batch, 16 if self.target.batched else 4).points)

    @property
    def _chains(self) -> int:
        return 128 if self.target.batched and self.target.size < 4096 else 48

    def _some(self, batch: Batch, count: int) -> Batch:
        return batch.pick(self.rng.permutation(batch.log_density.shape[1])[None, :count])

    def _finish(self, proposal: Proposal, peaks: Peaks, archive: Batch) -> Batch:
        """Returns some of the states that the chains visited."""
        state = self._some(archive, self._chains)
        modes = group_peaks(self.target, peaks)
        local = LocalMoves(self.target, self.rng, find_jumps(self.target, peaks, modes))
        worth = 0.2 * archive.log_density.size
        lesson, _ = self._lesson(proposal, archive, worth, None)
        proposal = learn(self.target, proposal, modes, lesson, self.rng)
        earlier, acceptance, plan = None, 0.0, list(_CYCLES)
        for number in range(len(plan) + _SETTLING_ROUNDS):
            cycles = 2 * round(plan[0] * max(1, self.ess / 2000) / 2)
            steps = 1 if acceptance > 0.25 else 2 if acceptance > 0.08 else 3
            self.monitor.stage(
                "running chains", cycles * self._chains * (_OFFERS_PER_CYCLE + steps)
            )
            state = local.run(state, proposal, archive.points, 6 * steps, tune=True)
            stretch = self._run_round(state, proposal, local, archive.points, cycles, steps)
            state, acceptance = select(stretch.trace, np.s_[..., -1]), stretch.acceptance
            record = self._record(stretch)
            rise = np.inf if earlier is None else record.log_evidence - earlier.log_evidence
            is_settling = rise > _LARGE_RISE and number < _SETTLING_ROUNDS
            archive = self._remembered(archive, stretch.trace, 0.3 if is_settling else 1.5)
            worth = record.ess + (0.2 if is_settling else 0.6) * worth
            lesson, probe = self._lesson(proposal, archive, worth, stretch.offers)
            gap = probe.gaps(self.target, proposal, np.array([record.log_evidence]))[0][0]
            plan = plan if is_settling else plan[1:]
            if self._judge(record, earlier, gap) or not plan or _is_hopeless(record, plan):
                break
            earlier = record
            # A new fit is a gamble, so one that serves is kept while the chains only run longer.
            if gap > _GAP_PER_CYCLE * cycles or record.ess < 0.6 * record.chains[0].size:
                proposal = learn(self.target, proposal, modes, lesson, self.rng)
                if acceptance < _GOOD_ACCEPTANCE and not is_settling:
                    proposal = self._split(proposal, modes, lesson, worth)
        return archive

    def _remembered(self, archive: Batch, trace: Batch, memory: float) -> Batch:
        """The chains' past states, with ``memory`` times as many older ones.

        A proposal fitted to where the chains stand would flush them out of rare places, and
        then forget those places. So it learns from their past, and from much of it.
        """
        past = Batch(*(field[..., 2:-2].reshape(*field.shape[:-2], -1) for field in trace))
        kept = self._some(archive, round(memory * past.log_density.size))
        return self._some(join([kept, past], axis=-1), _LESSON_SIZE)

    def _run_round(
        self,
        state: Batch,
        proposal: Proposal,
        local: LocalMoves,
        archive: Floats,
        cycles: int,
        local_steps: int,
    ) -> _Stretch:
        """Cycles of independent offers and local moves, on a frozen proposal."""
        chains = state.log_density.shape[1]
        dealt = _OFFERS_PER_CYCLE * chains
        offered, ends, acceptances = [], [], []
        for done in range(0, cycles, _CYCLES_PER_BATCH):
            count = min(_CYCLES_PER_BATCH, cycles - done) * dealt
            offers = proposal.draw(self.target, self.rng, count)
            offered.append(offers.log_weight.reshape(1, -1, chains).mT)
            if not done:
                sample = offers
            for first in range(0, count, dealt):
                hand = select(offers, np.s_[..., first : first + dealt])
                steps = independent_steps(state, hand, self.rng)
                acceptances.append(np.mean(np.diff(steps.log_proposal) != 0))
                state = select(steps, np.s_[..., -1])
                state = local.run(state, proposal, archive, local_steps, tune=False)
                ends.append(select(state, np.s_[..., None]))
        return _Stretch(
            join(ends, axis=-1),
            np.concatenate(offered, axis=2),
            sample,
            float(np.mean(acceptances)),
        )

    def _lesson(
        self, proposal: Proposal, archive: Batch, worth: float, offers: Batch | None
    ) -> tuple[Lesson, Probe]:
        """The chains' states and the weighted offers, each by what it is worth, and a probe."""
        count = archive.log_density.size
        weights = np.full((1, count), min(worth, count) / count)
        if offers is not None:
            of_offers = normalised(offers.log_weight)
            archive = join([archive, offers], axis=-1)
            weights = np.concatenate([weights, of_offers * effective_count(of_offers)], axis=1)
        total = float(weights.sum())
        independence = min(1.0, 2 * total / float(effective_count(weights)[0]))
        lesson = Lesson(archive.points, archive.log_density, weights / total, independence)
        probe = probe_tails(
            self.target,
            lesson,
            proposal,
            self.rng,
            walks=12 * self._chains,
            steps=self._chains // 4,
        )
        return probe.added_to(lesson), probe

    def _split(self, proposal: Proposal, modes: Indices, lesson: Lesson, worth: float) -> Proposal:
        """Twice the components, if the draws can pay for them and they fit clearly better."""
        target, components = self.target, proposal.mixtures[0].log_weight.shape[1]
        if components > 8 or worth < components * _DRAWS_PER_TERM * target.dimension:
            return proposal
        finer = learn(target, proposal, modes, lesson, self.rng, split=True)
        finer = learn(target, finer, modes, lesson, self.rng)
        points = gather(lesson.points, resample(lesson.weights, 1000, self.rng))
        log_prior = target.log_prior(points)
        gains = finer.log_density(target, points, log_prior) - proposal.log_density(
            target, points, log_prior
        )
        return (
            finer
            if gains.mean() > _LEAST_GAIN + 4 * components * target.dimension / worth
            else proposal
        )

    def _record(self, stretch: _Stretch) -> Round:
        chains = self.target.present(stretch.trace.points)[0]
        mixed = mixing(chains)
        ess = float(np.fmax(mixed.bulk_ess.min(), 1.0))
        efficiency = min(1, ess / chains[0].size)
        evidence = bridge(stretch.offered[0], stretch.trace.log_weight[0], efficiency)
        return Round(chains, mixed, ess, *evidence)

    def _judge(self, record: Round, earlier: Round | None, gap: float) -> bool:
        """Hand over a round's outcome, and say whether it is final."""
        chains, error = record.chains, record.log_evidence_error
        findings = mixing_findings(record.mixed, self.ess)
        # Over a long round the local moves fill a gap that a short one would leave empty.
        if earlier is None or gap > _GAP_PER_CYCLE * chains.shape[2]:
            findings.append(Finding(Fault.DRIFTING))
        elif not findings:
            findings = drift_findings(earlier, record, has_evidence=self.target.has_evidence)
        if earlier is not None and not findings:
            chains = _trimmed(chains, float(shortfall(record.mixed, self.ess).max()), self.ess)
            # What the last round added, and what it may have missed, are errors too.
            error = math.hypot(error, (record.log_evidence - earlier.log_evidence) / 2, gap)
        self.keep(Outcome(chains, tuple(findings), record.log_evidence, error))
        return not findings


def _is_hopeless(record: Round, plan: list[int]) -> bool:
    """Whether even the longest round would leave the chains far from agreeing."""
    if plan[0] < _FIRST_TO_FORGO:
        return False
    excess = (float(record.mixed.rhat.max()) ** 2 - 1) / (LARGEST_RHAT**2 - 1)
    return excess > 3 * plan[-1] / plan[0]


def _trimmed(chains: Floats, lack: float, ess: int) -> Floats:
    """Leave out the chains that only the checks needed, if the rest still pass."""
    kept = chains[:, : max(16, int(2.5 * lack * chains.shape[1]))]
    return chains if mixing_findings(mixing(kept), ess) else kept
