"""Improve a proposal by importance sampling, pooling the draws of the latest rounds."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import effective_count, join, log_sum, normalised, select
from credfit.engine.proposals.learning import Lesson
from credfit.engine.proposals.proposal import Batch, Proposal
from credfit.engine.target import Target

_ROUNDS_KEPT = 3  # each must be evaluated at the draws of all the others
_SCARCE = 5  # effective draws for each coordinate of each mode
_SOFTENINGS = (0.7, 0.5, 0.35, 0.2, 0.1, 0.03, 0.01, 1e-3, 1e-5)


class Pool(NamedTuple):
    """One source's draws, weighted as if they came from the blend of all their proposals."""

    proposals: list[Proposal]
    batches: list[Batch]
    log_proposals: Floats  # (sources, proposals, draws): each proposal at every draw
    blend: Batch  # every draw, with the blend's density as its proposal's

    @classmethod
    def of(cls, proposal: Proposal, batch: Batch) -> "Pool":
        return cls([proposal], [batch], batch.log_proposal[:, None], batch)

    def with_round(self, target: Target, proposal: Proposal, batch: Batch) -> "Pool":
        """Add a new proposal and its draws, and forget the oldest."""
        proposals, batches, table, blend = self
        if len(proposals) == _ROUNDS_KEPT:
            rest = np.s_[..., batches[0].log_density.shape[1] :]
            proposals, batches = proposals[1:], batches[1:]
            table, blend = table[:, 1:][rest], select(blend, rest)
        row = proposal.log_density(target, blend.points, target.log_prior(blend.points))
        table = np.concatenate([table, row[:, None]], axis=1)
        grown = Pool(
            [*proposals, proposal], [*batches, select(batch, np.s_[..., :0])], table, blend
        )
        return grown.with_draws(target, batch)

    def with_draws(self, target: Target, batch: Batch) -> "Pool":
        """Add draws from the newest proposal."""
        log_prior = target.log_prior(batch.points)
        older = [each.log_density(target, batch.points, log_prior) for each in self.proposals[:-1]]
        column = np.stack([*older, batch.log_proposal], axis=1)
        table = np.concatenate([self.log_proposals, column], axis=2)
        batches = [*self.batches[:-1], join([self.batches[-1], batch], axis=-1)]
        counts = np.array([each.log_density.shape[1] for each in batches])
        log_blend = log_sum(table + np.log(counts / counts.sum())[:, None], axis=1)
        blend = join([self.blend, batch], axis=-1)._replace(log_proposal=log_blend)
        return Pool(self.proposals, batches, table, blend)

    @property
    def log_evidence(self) -> Floats:
        result: Floats = log_sum(self.blend.log_weight) - np.log(self.blend.log_density.shape[1])
        return result

    def cost(self) -> float:
        """The autocorrelation time that chains on the newest proposal would have.

        A chain leaves a point with a chance that follows from the weights alone. Draws from
        other rounds count, so a proposal cannot look good by never reaching a tail.
        """
        log_weight = self.blend.log_weight[0]
        log_ratio = self.log_proposals[0, -1] - self.blend.log_density[0] + self.log_evidence
        ratios = np.exp(np.fmax(np.fmin(log_ratio, 50), -50))  # proposal over posterior
        order = ratios.argsort()
        ratios, weights = ratios[order], normalised(log_weight)[order]
        rest = np.maximum(1 - weights.cumsum(), 0)
        leaves = (weights * ratios).cumsum() + ratios * rest
        return float(weights @ (2 / np.minimum(leaves + 1e-30, 1))) - 1

    def lesson(self, modes: float) -> Lesson:
        """The weighted draws, with the weights softened where too few would carry them."""
        points, log_weight = self.blend.points, self.blend.log_weight
        weights = normalised(log_weight)
        for softening in _SOFTENINGS:
            scarce = effective_count(weights) < modes * _SCARCE * (points.shape[1] + 3)
            if not scarce.any():
                break
            weights[scarce] = normalised(softening * log_weight[scarce])
        return Lesson(points, self.blend.log_density, np.where(log_weight > -np.inf, weights, 0.0))
