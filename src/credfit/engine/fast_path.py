"""Adapt an independent proposal, then run exact chains on it, for all sources together."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.diagnostics import LARGEST_RHAT, mixing, pareto_k
from credfit.engine import verdict
from credfit.engine.adaptation import Pool
from credfit.engine.algebra import join, normalised, resample, select
from credfit.engine.evidence import bridge
from credfit.engine.learning import learn
from credfit.engine.monitor import Monitor
from credfit.engine.moves import independent_steps
from credfit.engine.outcome import Fault, Finding, Outcome
from credfit.engine.proposal import Batch, Proposal
from credfit.engine.target import Target

# The longest autocorrelation time that is accepted after each round of adaptation. It
# rises because each round costs about as much as one more unit of it.
_ACCEPTED_COSTS = (2.6, 3.0, 3.6, 4.4, 5.4, 7.0)
_EXTENSIONS = 4
_LARGEST_PARETO_K = 0.7
_HARMLESS_WEIGHT = 8.0  # of the mean: below this, the shape of the weights' tail is moot


@dataclass(frozen=True)
class FastPath:
    """``keep`` receives each source's latest outcome, and ``escalate`` those that need more."""

    rng: np.random.Generator
    ess: int
    monitor: Monitor
    keep: Callable[[int, Outcome], None]
    escalate: Callable[[int, Pool], None]

    def run(self, target: Target, proposal: Proposal, modes: Indices) -> None:
        sources = np.arange(target.sources)
        dimension = target.dimension
        pilot = max(256, min(640, self.ess // 2)) // 32 * 32
        self.monitor.stage("testing the proposal", pilot)
        pool = Pool.of(proposal, proposal.draw(target, self.rng, pilot))
        for done, accepted_cost in enumerate(_ACCEPTED_COSTS, 1):
            costs = pool.costs()
            ready = costs.min(axis=1) < accepted_cost
            for best in np.unique(costs.argmin(axis=1)[ready]):
                rows = np.flatnonzero(ready & (costs.argmin(axis=1) == best))
                self._sample(
                    target.take(rows), sources[rows], pool.take(rows), best, costs[rows, best]
                )
            if ready.all():
                return
            rows = np.flatnonzero(~ready)
            target, sources, pool, modes = (
                target.take(rows),
                sources[rows],
                pool.take(rows),
                modes[rows],
            )
            if done < len(_ACCEPTED_COSTS):
                count = (max(min(self.ess // 2, 1000), 150 * dimension) // 32 + 1) * 32
                self.monitor.stage("adapting the proposal", count)
                lesson = pool.lesson(power=1 / (1 + 0.6 / math.sqrt(dimension)))
                proposal = learn(
                    target, pool.proposals[-1], modes, lesson, self.rng, split=done in (3, 4)
                )
                pool = pool.with_round(target, proposal, proposal.draw(target, self.rng, count))
        for row, source in enumerate(sources):
            self.escalate(source, pool.take(np.array([row])))

    def _sample(
        self, target: Target, sources: Indices, pool: Pool, best: int, cost: Floats
    ) -> None:
        """Run chains on a frozen proposal. Its own pilot draws are the first offers."""
        chains = 4 if self.ess < 1000 else 8
        proposal, blend = pool.proposals[best], pool.blended()
        first = resample(normalised(blend.log_weight), chains, self.rng)
        state = blend._replace(log_proposal=pool.log_proposals[:, best]).pick(first)
        offers = pool.batches[best]
        margin = 1.1 + 0.04 * math.log(target.dimension) + 1 / math.sqrt(self.ess)
        wanted = margin * self.ess * float(np.quantile(cost, 0.8))
        trace = None
        for extension in range(_EXTENSIONS + 1):
            more = (
                max(0, math.ceil((wanted - offers.log_density.shape[1]) / (2 * chains)))
                * 2
                * chains
            )
            self.monitor.stage("sampling", more)
            fresh = [proposal.draw(target, self.rng, more)] if more else []
            offers = join([offers, *fresh], axis=-1)
            steps = independent_steps(state, offers if trace is None else fresh[0], self.rng)
            trace = steps if trace is None else join([trace, steps], axis=-1)
            state = select(trace, np.s_[..., -1])
            shortfall = self._judge(sources, offers, trace, pool)
            hopeless = np.isinf(shortfall) | ((shortfall > 1) & (extension == _EXTENSIONS))
            hopeless |= shortfall * offers.log_density.shape[1] > 3 * _ACCEPTED_COSTS[-1] * max(
                self.ess, 400
            )
            for row in np.flatnonzero(hopeless):
                one = np.array([row])
                seen = pool.take(one).with_round(
                    target.take(one), select(proposal, one), select(offers, one)
                )
                self.escalate(sources[row], seen)
            rows = np.flatnonzero((shortfall > 1) & ~hopeless)
            if not len(rows):
                return
            wanted = offers.log_density.shape[1] * (np.quantile(shortfall[rows], 0.8) + 0.08)
            target, sources, pool = target.take(rows), sources[rows], pool.take(rows)
            proposal, offers, trace, state = (
                select(part, rows) for part in (proposal, offers, trace, state)
            )

    def _judge(self, sources: Indices, offers: Batch, trace: Batch, pool: Pool) -> Floats:
        """Hand over each outcome, and return the factor by which its chains must grow."""
        count, chains, steps = trace.log_density.shape
        mixed = mixing(trace.points)
        lack = np.maximum(
            verdict.shortfall(mixed, self.ess), np.where(mixed.rhat < LARGEST_RHAT, 0, 1.3)
        )
        log_weight = offers.log_weight
        shortfall = np.where(_has_wild_weights(log_weight), np.inf, lack.max(axis=1))
        efficiency = np.nan_to_num(mixed.bulk_ess.min(axis=1) / (chains * steps)).clip(0.01, 1)
        offered = log_weight.reshape(count, steps, chains).mT
        log_evidence, error = bridge(offered, trace.log_weight, efficiency)
        for row, source in enumerate(sources):
            findings = (Finding(Fault.FEW_DRAWS),) if shortfall[row] > 1 else ()
            self.keep(
                source,
                Outcome(trace.points[row], findings, float(log_evidence[row]), float(error[row])),
            )
        return shortfall


def _has_wild_weights(log_weight: Floats) -> Mask:
    """Whether the proposal may be missing a tail that the chains have yet to feel."""
    wild: Mask = normalised(log_weight).max(axis=1) * log_weight.shape[1] > _HARMLESS_WEIGHT
    if wild.any():
        wild &= ~(pareto_k(log_weight) < _LARGEST_PARETO_K)
    return wild
