"""Integrate a posterior whose prior is a standard normal, from a known draw and a global scan.

The truth of a simulation is an exact draw from its posterior. A search that starts there meets
each mode as often as that mode's weight says, however narrow it is. The answer is an importance
sample, so what seeded the proposal affects its error and not its expectation.
"""

import numpy as np

from validation.mixture import Mixture, covering
from validation.truth import normalise

WALKERS = 24  # in each crowd
STEPS = 60
SCAN = 1500  # draws from the prior
ROUND = 1500  # draws that teach the proposal
ROUNDS = 10
LONG_ROUNDS = 2
COVERING_POWER = 0.75  # the proposal is fitted to a flattened posterior, to cover the tails
WANTED_ESS = 5000
MOST_DRAWS = 25_000
HEAVIEST = 0.008  # the largest share of the weight that one draw may have
UNCOVERED = 0.004  # the share of known draws that may lie where a draw would be heavier


def integrate(rng, log_density, truth, hints=None, effort=1):
    """Points and their log weights, whose mean weight is the integral; None if it is in doubt.

    ``hints`` are points that another method takes for draws.
    """
    scan = rng.standard_normal((SCAN * effort, truth.size))
    starts = [truth, *scan[np.argsort(-log_density(scan))[: 2 * effort - 1]]]
    crowds = _walk(rng, log_density, np.array(starts), STEPS * min(effort, 3))
    witnesses = np.vstack([truth, rng.choice(crowds[0], 200)])
    parts = [covering(rng, crowd, 3) for crowd in crowds]
    if hints is not None:
        parts.append(covering(rng, hints, 24).worth(len(parts)))
        # A few far draws can rule a variance, so the proposal must meet them all.
        order = np.argsort(hints, axis=0)
        extremes = hints[np.unique([order[:10], order[-10:]])]
        witnesses = np.vstack([witnesses, extremes, rng.choice(hints, 1500)])
    return _sample(rng, log_density, Mixture.join(*parts), witnesses, effort)


def _sample(rng, log_density, mixture, witnesses, effort):
    """Short rounds teach the proposal; a long one is the answer, if no weight spoils it."""
    heights, rounds = log_density(witnesses), ROUNDS * min(effort, 2)
    is_long, long_rounds, efficiency = False, 0, 0.0
    for done in range(rounds + LONG_ROUNDS):
        count = (
            effort * min(WANTED_ESS / efficiency, MOST_DRAWS) if is_long else ROUND * effort**0.5
        )
        proposal = _guarded(mixture)
        points = proposal.draw(rng, int(count))
        log_target, log_proposal = log_density(points), proposal.log_density(points)
        weights, log_sum = normalise(log_target - log_proposal)
        efficiency = 1 / np.sum(weights**2) / len(points)
        # The weight that each witness would have had, had it been drawn.
        unmet = np.exp(np.minimum(heights - proposal.log_density(witnesses) - log_sum, 50))
        if is_long:
            if max(weights.max(), unmet[0], np.quantile(unmet, 1 - UNCOVERED)) < HEAVIEST:
                return points, log_target - log_proposal
            if (long_rounds := long_rounds + 1) == LONG_ROUNDS:
                break
        excess = np.concatenate([weights, unmet]) * len(points)
        is_long = done >= rounds - 1 or (done >= effort and efficiency > 0.25 and excess.max() < 30)
        flattened, _ = normalise(COVERING_POWER * log_target - log_proposal)
        heaviest = np.argsort(-excess)[:4]
        thin_places = np.vstack([points, witnesses])[heaviest[excess[heaviest] > 12]]
        mixture = _improved(mixture, points, flattened, thin_places)
    return None


def _improved(mixture, points, weights, thin_places):
    # Capping keeps one lucky point from taking over, and the power keeps small components alive.
    mixture = mixture.refitted(points[:6000], np.minimum(weights[:6000], 0.02))
    mixture = mixture._replace(shares=mixture.shares**0.8).worth(1)
    shapes = mixture.shapes[mixture.terms(thin_places).argmax(axis=0)]
    return mixture.join(Mixture(np.full(len(shapes), 0.03), thin_places, shapes))


def _walk(rng, log_density, starts, steps):
    """The later places of a crowd of differential-evolution walkers around each start."""
    crowds, size = starts.shape

    def heights_at(points):
        return log_density(points.reshape(-1, size)).reshape(points.shape[:-1])

    # Each crowd begins as wide, along each axis, as the density allows.
    scales = 4.0 ** -np.arange(15)
    probes = starts[:, None, None] + scales[:, None, None] * np.eye(size)
    with np.errstate(invalid="ignore"):
        is_gentle = np.abs(heights_at(probes) - heights_at(starts)[:, None, None]) < 2
    widths = np.where(is_gentle, scales[:, None], scales[-1]).max(axis=1)
    places = starts[:, None] + widths[:, None] * rng.standard_normal((crowds, WALKERS, size)) / 2
    places = np.where(np.isfinite(heights_at(places))[..., None], places, starts[:, None])
    heights, trail = heights_at(places), []
    for _ in range(steps):
        gaps = places[:, rng.permutation(WALKERS)] - places[:, rng.permutation(WALKERS)]
        offers = places + gaps * rng.lognormal(-np.log(size) / 2, 0.7, (crowds, WALKERS, 1))
        offered = heights_at(offers)
        accepted = heights - rng.exponential(size=heights.shape) < offered
        places = np.where(accepted[..., None], offers, places)
        heights = np.where(accepted, offered, heights)
        trail.append(places)
    return np.concatenate(trail[steps // 2 :: 2], axis=1)


def _guarded(mixture):
    """With a share of the prior, and a wider copy of the largest components."""
    size = mixture.means.shape[1]
    largest = mixture.take(np.argsort(-mixture.shares)[:4])
    wide = largest._replace(shapes=9 * largest.shapes).worth(0.08)
    prior = Mixture(np.array([0.08]), np.zeros((1, size)), np.eye(size)[None])
    return mixture.worth(0.84).join(wide, prior)
