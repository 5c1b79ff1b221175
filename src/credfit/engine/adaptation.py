"""Improve a proposal by importance sampling, pooling the draws of every round."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import effective_count, join, log_sum, normalised, select
from credfit.engine.learning import Lesson
from credfit.engine.proposal import Batch, Proposal
from credfit.engine.target import Target

_SOFTENINGS = (0.7, 0.5, 0.35, 0.2, 0.1, 0.03, 0.01, 1e-3, 1e-5)


class Pool(NamedTuple):
    """All draws so far, weighted as if they came from the blend of all their proposals."""

    proposals: list[Proposal]
    batches: list[Batch]
    log_proposals: Floats  # (sources, proposals, draws): each proposal at every draw
    blend: Batch  # every draw, with the blend's density as its proposal's

    @classmethod
    def of(cls, proposal: Proposal, batch: Batch) -> "Pool":
        return cls([proposal], [batch], batch.log_proposal[:, None], batch)

    def with_round(self, target: Target, proposal: Proposal, batch: Batch) -> "Pool":
        old = self.blend.points
        new_at_old = proposal.log_density(target, old, target.log_prior(old))
        log_prior = target.log_prior(batch.points)
        at_new = [each.log_density(target, batch.points, log_prior) for each in self.proposals]
        table = np.block(
            [
                [self.log_proposals, np.stack(at_new, axis=1)],
                [new_at_old[:, None], batch.log_proposal[:, None]],
            ]
        )
        batches = [*self.batches, batch]
        counts = np.array([each.log_density.shape[1] for each in batches])
        log_blend = log_sum(table + np.log(counts / counts.sum())[:, None], axis=1)
        blend = join([self.blend, batch], axis=-1)._replace(log_proposal=log_blend)
        return Pool([*self.proposals, proposal], batches, table, blend)

    def take(self, sources: Indices) -> "Pool":
        return Pool(
            [select(proposal, sources) for proposal in self.proposals],
            [select(batch, sources) for batch in self.batches],
            self.log_proposals[sources],
            select(self.blend, sources),
        )

    def costs(self) -> Floats:
        """The autocorrelation time that each proposal's chains would have, (sources, proposals).

        A chain leaves a point with a chance that follows from the weights alone. Draws from
        all rounds count, so a proposal cannot look good by never reaching a tail.
        """
        blend = self.blend
        weights = normalised(blend.log_weight)
        log_evidence = log_sum(blend.log_weight) - np.log(weights.shape[1])
        log_ratio = self.log_proposals - (blend.log_density - log_evidence[:, None])[:, None]
        ratios = np.exp(np.nan_to_num(log_ratio).clip(-50, 50))  # proposal over posterior
        order = ratios.argsort(axis=2)
        ratios = np.take_along_axis(ratios, order, axis=2)
        weights = np.take_along_axis(weights[:, None], order, axis=2)
        leaves = (weights * ratios).cumsum(axis=2) + ratios * (1 - (weights).cumsum(axis=2)).clip(0)
        costs: Floats = np.vecdot(weights, 2 / leaves.clip(1e-30, 1)) - 1
        return costs

    def lesson(self) -> Lesson:
        """The weighted draws, with the weights softened where too few would carry them."""
        points, log_weight = self.blend.points, self.blend.log_weight
        weights = normalised(log_weight)
        for softening in _SOFTENINGS:
            scarce = effective_count(weights) < 10 * points.shape[1] + 30
            if not scarce.any():
                break
            weights[scarce] = normalised(softening * log_weight[scarce])
        return Lesson(points, self.blend.log_density, np.where(log_weight > -np.inf, weights, 0.0))
