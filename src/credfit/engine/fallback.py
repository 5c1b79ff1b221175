"""Sample one hard posterior with many chains, in rounds that refit the proposal between them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.diagnostics import mixing
from credfit.engine.adaptation import Pool
from credfit.engine.algebra import gather, join, normalised, resample, select
from credfit.engine.evidence import bridge
from credfit.engine.learning import Lesson, learn
from credfit.engine.monitor import Monitor
from credfit.engine.moves import LocalMoves, independent_steps
from credfit.engine.outcome import Fault, Finding, Outcome
from credfit.engine.peaks import Peaks, group_peaks
from credfit.engine.proposal import Batch, Proposal, laplace_proposal
from credfit.engine.search import Search
from credfit.engine.target import Target
from credfit.engine.tempering import temper
from credfit.engine.verdict import Round, drift_findings, mixing_findings, shortfall

_COST_THAT_NEEDS_TEMPERING = 12.0
_CYCLES = (12, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024)
_OFFERS_PER_CYCLE = 6
_GOOD_ACCEPTANCE = 0.5
_DRAWS_PER_TERM = 25  # effective, for each coordinate of each component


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
        blend = pool.blended()
        points = gather(blend.points, resample(normalised(blend.log_weight), 2000, rng))
        costs = pool.costs()[0]
        proposal = pool.proposals[costs.argmin()]
        if not costs.min() < _COST_THAT_NEEDS_TEMPERING:
            particles = temper(target, proposal.broad, rng, self.monitor)
            points = points if particles is None else particles
            search = Search(target, rng)
            search.peaks = peaks
            peaks = search.absorb(self._some(points, 16 if target.batched else 4))
            proposal = laplace_proposal(target, peaks)
        self._finish(proposal, group_peaks(target, peaks), points)
        return peaks

    def _some(self, points: Floats, count: int) -> Floats:
        return points[..., self.rng.permutation(points.shape[2])[:count]]

    def _finish(self, proposal: Proposal, modes: Indices, archive: Floats) -> None:
        target, rng = self.target, self.rng
        chains = 128 if target.batched and target.size < 4096 else 48
        state = proposal.evaluate(target, self._some(archive, chains))
        local = LocalMoves(target, rng)
        worth, acceptance, earlier = 0.2 * archive.shape[2], 1.0, None
        local_steps, stretch = 1, max(1.0, self.ess / 2000)
        for planned in _CYCLES:
            cycles = 2 * round(planned * stretch / 2)
            self.monitor.stage(
                "running chains", cycles * chains * (_OFFERS_PER_CYCLE + local_steps)
            )
            proposal = self._refit(proposal, modes, archive, worth, acceptance)
            state = local.run(state, proposal, archive, 6 * local_steps, tune=True)
            offered, visited, ends = [], [], []
            for done in range(0, cycles, 16):
                offers = proposal.draw(
                    target, rng, min(16, cycles - done) * _OFFERS_PER_CYCLE * chains
                )
                offered.append(offers.log_weight.reshape(1, -1, chains).mT)
                for first in range(0, offers.log_density.shape[1], _OFFERS_PER_CYCLE * chains):
                    dealt = select(offers, np.s_[..., first : first + _OFFERS_PER_CYCLE * chains])
                    steps = independent_steps(state, dealt, rng)
                    visited.append(select(steps, np.s_[..., :2]))
                    state = local.run(
                        select(steps, np.s_[..., -1]), proposal, archive, local_steps, tune=False
                    )
                    ends.append(select(state, np.s_[..., None]))
            trace, between = join(ends, axis=-1), join(visited, axis=-1)
            acceptance = float(np.mean(np.diff(between.log_proposal)[..., ::2] != 0))
            earlier, worth, settled = self._judge(trace, np.concatenate(offered, axis=2), earlier)
            if settled:
                return
            archive = np.concatenate([trace.points, between.points[..., 1::2]], axis=3)
            archive = self._some(archive.reshape(1, target.dimension, -1), 20_000)
            local_steps = 1 if acceptance > 0.25 else 2 if acceptance > 0.08 else 4

    def _refit(
        self, proposal: Proposal, modes: Indices, archive: Floats, worth: float, acceptance: float
    ) -> Proposal:
        count = archive.shape[2]
        lesson = Lesson(archive, np.full((1, count), 1 / count), min(1.0, 2 * worth / count))
        components = 1 if proposal.learned is None else proposal.learned.log_weight.shape[1]
        affordable = worth > components * _DRAWS_PER_TERM * self.target.dimension
        split = acceptance < _GOOD_ACCEPTANCE and affordable and components <= 8
        proposal = learn(self.target, proposal, modes, lesson, self.rng, split=split, passes=4)
        for _ in range(2 if split else 0):
            proposal = learn(self.target, proposal, modes, lesson, self.rng, passes=3)
        return proposal

    def _judge(
        self, trace: Batch, offered: Floats, earlier: Round | None
    ) -> tuple[Round, float, bool]:
        """Hand over a round's outcome; return its record, its ESS, and whether it is final."""
        chains = trace.points[0]
        mixed = mixing(chains)
        worth = float(np.nan_to_num(mixed.bulk_ess.min(), nan=1.0))
        log_evidence, error = bridge(
            offered, trace.log_weight, np.array([min(1, worth / chains[0].size)])
        )
        record = Round(chains, float(log_evidence[0]), float(error[0]))
        findings = mixing_findings(mixed, self.ess)
        if earlier is None:
            findings.append(Finding(Fault.DRIFTING))
        elif not findings:
            findings = drift_findings(earlier, record, has_evidence=not self.target.improper.any())
        settled = not findings
        if settled:
            chains = _trimmed(chains, float(shortfall(mixed, self.ess).max()), self.ess)
        self.keep(Outcome(chains, tuple(findings), record.log_evidence, record.log_evidence_error))
        import os

        if os.environ.get("DEBUG"):
            print(
                "round", chains.shape, int(worth), mixed.rhat.max().round(3), record[1:], findings
            )
        return record, worth, settled


def _trimmed(chains: Floats, lack: float, ess: int) -> Floats:
    """Leave out the chains that only the checks needed, if the rest still pass."""
    kept = chains[:, : max(16, int(2.5 * lack * chains.shape[1]))]
    return chains if mixing_findings(mixing(kept), ess) else kept
