"""Send short random walks into the tails, where a proposal cannot see its own gaps.

Importance sampling learns of a region only by landing in it. These walks take their steps
from the draws themselves, so they go where the proposal's shape does not.
"""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import gather, normalised, resample
from credfit.engine.chains.moves import accepted, differential_offers, nudged_offers, retuned
from credfit.engine.chains.verdict import unevenness
from credfit.engine.proposals.learning import Lesson
from credfit.engine.proposals.proposal import Proposal
from credfit.engine.proposals.tail_boost import TailBoost
from credfit.engine.target import Target

TOLERATED_GAP = 0.006  # of a variance, in places that the proposal covers thinly
_THIN_COVER, _BARE_COVER = np.log([8, 25])  # of a weight over the mean
_LEAST_FAVOURED_MASS = 2e-3
SHORT_WALK = 6  # longer ones also follow the proposal's shape, which takes them down a funnel
_LOCAL = 0.5
_SHARE_OF_LESSON = 0.35


class Probe(NamedTuple):
    """Where the walks went. The weights make them draws from the posterior."""

    points: Floats
    log_density: Floats
    weights: Floats
    distance: Floats  # of the most extreme coordinate, in deviations

    def gaps(
        self, target: Target, proposal: Proposal, log_evidence: Floats
    ) -> tuple[Floats, Floats]:
        covered = proposal.log_density(target, self.points, target.log_prior(self.points))
        return self.gaps_in(covered, log_evidence)

    def gaps_in(self, log_proposal: Floats, log_evidence: Floats) -> tuple[Floats, Floats]:
        """The share of the mass that a proposal barely covers, and of a variance thinly."""
        log_weight = self.log_density - log_evidence[:, None] - log_proposal
        slack = unevenness(self.points.shape[1])
        leverage = (1 + self.distance * self.distance) / slack
        return (
            np.vecdot(self.weights, log_weight > _BARE_COVER),
            np.vecdot(self.weights, leverage * (log_weight > _THIN_COVER + np.log(slack))),
        )

    def added_to(self, lesson: Lesson) -> Lesson:
        weights = (1 - _SHARE_OF_LESSON) * lesson.weights, _SHARE_OF_LESSON * self.weights
        return Lesson(
            np.concatenate([lesson.points, self.points], axis=2),
            np.concatenate([lesson.log_density, self.log_density], axis=1),
            np.concatenate(weights, axis=1),
            lesson.independence,
        )


def probe_tails(
    target: Target,
    lesson: Lesson,
    proposal: Proposal,
    rng: np.random.Generator,
    *,
    walks: int,
    steps: int = SHORT_WALK,
) -> Probe:
    """Walk on the posterior with its tails raised, starting from the weighted draws."""
    raised = TailBoost.of(lesson.points, lesson.log_density, lesson.weights[:, None])

    def boost(points: Floats, log_density: Floats) -> Floats:
        return raised(points, log_density)[:, 0]

    favour = _favour_light_parts(lesson, proposal)
    chances = lesson.weights * favour * np.exp(boost(lesson.points, lesson.log_density))
    starts = resample(chances, walks, rng)
    starts = gather(starts, _tail_by_tail(gather(lesson.points, starts), raised))
    points, log_density = gather(lesson.points, starts), gather(lesson.log_density, starts)
    level, scale, visited = log_density + boost(points, log_density), 0.8, []
    for step in range(1, steps + 1):
        log_ratio: Floats | float = 0.0
        is_nudge = steps > SHORT_WALK and step % 4 == 1
        if is_nudge and proposal.wide is not None:
            offers, log_ratio = nudged_offers(points, proposal.wide, rng)
        else:
            offers = differential_offers(points, points, scale, rng, _partners(points, rng))
        offered = target.log_density(offers)
        offered_level = offered + boost(offers, offered)
        taken = accepted(offered_level - level + log_ratio, rng)
        points = np.where(taken[:, None], offers, points)
        log_density = np.where(taken, offered, log_density)
        level = np.where(taken, offered_level, level)
        scale = scale if is_nudge else retuned(scale, taken, 0.3, eagerness=3)
        if step in (steps // 2, 3 * steps // 4, steps):
            visited.append((points, log_density))
    points, log_density = (np.concatenate(part, axis=-1) for part in zip(*visited, strict=True))
    log_weight = -boost(points, log_density) - np.tile(np.log(gather(favour, starts)), len(visited))
    return Probe(points, log_density, normalised(log_weight), raised.distance(points)[:, 0])


def _partners(points: Floats, rng: np.random.Generator) -> Indices:
    """Often neighbours in the same tail, so that steps run along it, wherever it has turned."""
    sources, _, walks = points.shape
    spread = np.where(rng.random(walks) < _LOCAL, walks // 24, walks)
    return (np.arange(walks) + rng.integers(-spread, spread + 1, (sources, 2, walks))) % walks


def _tail_by_tail(points: Floats, raised: TailBoost) -> Indices:
    """An order in which points that are extreme in the same way stand together."""
    distance = (points - raised.centre.mT) / raised.sd.mT
    both_ways = np.concatenate([distance, -distance], axis=1)
    return (both_ways.argmax(axis=1) + np.tanh(0.1 * both_ways.max(axis=1))).argsort(axis=1)


def _favour_light_parts(lesson: Lesson, proposal: Proposal) -> Floats:
    """Extra starts for a light mode or component, whose own tails would go unexplored."""
    favour = np.ones_like(lesson.weights)
    if (mixture := proposal.mixtures[0]).log_weight.shape[1] > 1:
        shares = normalised(mixture.log_terms(lesson.points), axis=1)
        masses = shares @ lesson.weights[..., None]
        favour = (shares * (masses + _LEAST_FAVOURED_MASS) ** -0.75).sum(axis=1)
    return favour
