"""Metropolis-Hastings moves for many chains at once."""

import math
from typing import TYPE_CHECKING

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import gather, join, log_sum
from credfit.engine.proposals.mixture import Mixture
from credfit.engine.proposals.proposal import Batch, Proposal
from credfit.engine.target import Target

if TYPE_CHECKING:
    from credfit.engine.chains.jumps import Jumps

_FEW_CHAINS = 8  # plain floats are quicker than rows this short


def independent_steps(state: Batch, offers: Batch, rng: np.random.Generator) -> Batch:
    """Run the chains at ``state`` through offers drawn from the proposal, dealt out in turn.

    The result has the count axis replaced by (chains, steps).
    """
    sources, chains = state.log_density.shape
    dealt = offers.log_weight.reshape(sources, -1, chains)
    log_weight = dealt.transpose(1, 0, 2).reshape(-1, sources * chains)
    bids = log_weight + rng.standard_exponential(log_weight.shape)
    accepted = _acceptances(state.log_weight.ravel(), bids, log_weight)
    latest = np.maximum.accumulate(accepted * np.arange(1, len(bids) + 1)[:, None], axis=0)
    indices = latest.T.reshape(sources, chains, -1) * chains + np.arange(chains)[:, None]
    return join([state, offers], axis=-1).pick(indices)


def _acceptances(current: Floats, bids: Floats, log_weight: Floats) -> Mask:
    """For (steps, chains): whether a bid beats the weight of the last offer taken."""
    accepted = np.empty(bids.shape, dtype=bool)
    if len(current) > _FEW_CHAINS:
        for bid, offered, taken in zip(bids, log_weight, accepted, strict=True):
            np.putmask(current, np.greater(bid, current, taken), offered)
        return accepted
    for chain, level in enumerate(current.tolist()):
        flags = bytearray()
        for bid, offered in zip(
            bids[:, chain].tolist(), log_weight[:, chain].tolist(), strict=True
        ):
            flags.append(is_taken := bid > level)
            level = offered if is_taken else level
        accepted[:, chain] = np.frombuffer(flags, bool)
    return accepted


def differential_offers(
    points: Floats,
    archive: Floats,
    scale: float,
    rng: np.random.Generator,
    partners: Indices | None = None,
) -> Floats:
    """Symmetric offers: each point plus a multiple of the difference of two archived ones.

    The multiples span a wide range, and some offers change only a few coordinates, since
    no one size suits the neck of a funnel and its mouth.
    """
    sources, dimension, count = points.shape
    if partners is None:
        partners = rng.integers(archive.shape[2], size=(sources, 2, count))
    pairs = gather(archive, partners)
    kind = rng.random((sources, 1, count))
    multiple = scale / np.sqrt(dimension) * np.exp(0.8 * rng.standard_normal(kind.shape))
    multiple = np.where(kind < 0.1, 1.0, multiple)  # carries a point from mode to mode
    changed = (kind < 0.75) | (rng.random(points.shape) < min(0.5, 2 / dimension))
    offers: Floats = points + changed * multiple * (pairs[:, :, 0] - pairs[:, :, 1])
    return offers


def accepted(log_ratio: Floats, rng: np.random.Generator) -> Mask:
    return log_ratio + rng.standard_exponential(log_ratio.shape) > 0


def retuned(scale: float, taken: Mask, goal: float, eagerness: float = 1) -> float:
    """A step size moved toward the one whose acceptance is ``goal``."""
    return scale * math.exp(eagerness * (np.count_nonzero(taken) / max(taken.size, 1) - goal))


def nudged_offers(
    points: Floats, mixture: Mixture, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Offers that follow the mixture's shape, and their log proposal ratio."""
    terms = mixture.log_terms(points)
    component = (terms + rng.gumbel(size=terms.shape)).argmax(axis=1)
    offers, log_ratio = mixture.nudge(rng, points, component)
    return offers, log_ratio + log_sum(terms, axis=1) - log_sum(mixture.log_terms(offers), axis=1)


class LocalMoves:
    """Crank-Nicolson and differential-evolution steps, which free chains that offers miss."""

    def __init__(
        self, target: Target, rng: np.random.Generator, jumps: "Jumps | None" = None
    ) -> None:
        self.target, self.rng, self.jumps = target, rng, jumps
        self.scale = 1.0

    def run(
        self, state: Batch, proposal: Proposal, archive: Floats, steps: int, *, tune: bool
    ) -> Batch:
        """Take ``steps`` steps, in each of which every chain makes one move or the other.

        Then each tries one jump between modes, if there are any.
        """
        rng = self.rng
        points, log_density, _ = state
        for _ in range(steps):
            is_nudge = rng.random(log_density.shape) < 0.65
            nudged, log_ratio = nudged_offers(points, proposal.mixtures[0], rng)
            differential = differential_offers(points, archive, self.scale, rng)
            offers = np.where(is_nudge[:, None], nudged, differential)
            offered = self.target.log_density(offers)
            taken = accepted(offered - log_density + np.where(is_nudge, log_ratio, 0.0), rng)
            points = np.where(taken[:, None], offers, points)
            log_density = np.where(taken, offered, log_density)
            if tune:
                self.scale = min(3.0, retuned(self.scale, taken[~is_nudge], 0.25))
        if self.jumps is not None:
            offers = self.jumps.offers(points, rng)
            offered = self.target.log_density(offers)
            taken = accepted(offered - log_density, rng)
            points = np.where(taken[:, None], offers, points)
            log_density = np.where(taken, offered, log_density)
        log_proposal = proposal.log_density(self.target, points, self.target.log_prior(points))
        return Batch(points, log_density, log_proposal)
