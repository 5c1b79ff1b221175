"""The chains of a hierarchy, and how their moves are tuned."""

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import select
from credfit.engine.bulk.dealing import CHAINS
from credfit.engine.hierarchy import moves
from credfit.engine.hierarchy.conditional import Conditional, SiteSums, log_population
from credfit.engine.hierarchy.moves import Reference, Sources
from credfit.engine.hierarchy.surrogate import surrogate_peak
from credfit.engine.hierarchy.target import Hierarchy, Hyper

import os

G = lambda k, v: type(v)(os.environ.get(k, v))
_APPROACHES, _APPROACH_SWEEPS = 4, 6
_SNAPSHOTS = 6  # for the sites, in each epoch
_CARRIES = G("CA", 2)
_CYCLE = 4  # iterations between offers from the population, and from the sources' own fits
_SOURCE_ACCEPTANCE, _HYPER_ACCEPTANCE = 0.35, G("HA", 0.3)
_SLOW_SHARE, _SLOW_PACE, _EXTRA_SWEEPS = 0.1, 0.15, 3


class Sampler:
    """``archive`` has draws of each source's own fit, (coordinates and shared, draws, sources)."""

    def __init__(self, target: Hierarchy, archive: Floats, rng: np.random.Generator) -> None:
        self.target, self.rng, self._archive = target, rng, archive[: target.dimension]
        self._everyone, self._slow = np.arange(target.sources), np.empty(0, np.intp)
        self._iteration = 0
        members, own = target.members, target.dimension
        spread = archive[:members].std(axis=(1, 2))
        start = target.start(archive[:members].mean(axis=(1, 2)), 0.7 * spread)
        shared = np.array([np.median(each) for each in archive[own:]])
        self.hyper = Hyper(*(np.repeat(each[None], CHAINS, axis=0) for each in (*start, shared)))
        points = archive[:own, :CHAINS].copy()
        log_local = target.log_local(points, self.hyper.shared, self._everyone)
        self.state = Sources(points, log_local, np.ones(log_local.shape))
        sums = SiteSums(target, archive.mean(axis=1))
        for draw in range(2 * CHAINS):
            sums.add(archive[:, draw])
        self._sites = sums.sites()
        identity = np.broadcast_to(np.eye(own), (target.sources, own, own))
        steps = np.full(target.sources, 0.7)
        self._places = Reference.of(np.zeros((target.sources, own)), identity, steps)

    def approach(self) -> None:
        """Bring the chains near the posterior by leaps, which need not keep it invariant."""
        target, rng = self.target, self.rng
        for _ in range(_APPROACHES):
            peak, covariance = self._surrogate()
            vectors = rng.multivariate_normal(peak, covariance, CHAINS, method="cholesky")
            is_inside = target.log_hyperprior(Hyper.of(vectors, target.members)) > -np.inf
            self._leap(Hyper.of(np.where(is_inside[:, None], vectors, peak), target.members))
            for _ in range(_APPROACH_SWEEPS):
                self._sweep(self._conditional(), tune=True)
            sums = SiteSums(target, self._sites.centre)
            self._snapshot(sums)
            self._sites = sums.sites()
        peak, covariance = self._surrogate()
        self._hypers = Reference.of(peak[None], covariance[None], np.array([0.5]))

    def tune(self, iterations: int) -> None:
        """Run an epoch of burn-in, and learn the moves from it."""
        target, own = self.target, self.target.dimension
        sums, vectors, kept = SiteSums(target, self._sites.centre), [], []
        paces = np.zeros(target.sources)
        for iteration in range(iterations):
            paces += self.step(tune=True) / iterations
            if iteration >= iterations // 3:
                vectors.append(self.hyper.vectors)
                if (iterations - iteration - 1) % max(1, iterations // 24) == 0:
                    kept.append((self.hyper, self.state))
        for self.hyper, self.state in kept[:: -max(1, len(kept) // _SNAPSHOTS)][::-1]:
            self._snapshot(sums)
        self._sites = sums.sites()
        places = np.hstack(
            [Conditional.of(self._sites, h, s.weights).places(s.points) for h, s in kept]
        ).transpose(2, 0, 1)
        mean, covariance = _shrunk(places, np.zeros(own), np.eye(own), 0.5 * places.shape[2])
        self._places = Reference.of(mean, covariance, self._places.step)
        seen = np.vstack(vectors).T[None]
        mean, covariance = _shrunk(seen, None, self._surrogate()[1], seen.shape[2] / 10)
        self._hypers = Reference.of(mean, covariance, self._hypers.step)
        slowest = paces.argsort()[: max(8, round(_SLOW_SHARE * target.sources))]
        self._slow = np.sort(slowest[paces[slowest] < _SLOW_PACE])

    def step(self, *, tune: bool = False) -> Floats:
        """One iteration. Returns how far each source's own move went, where 1 is all the way."""
        target, rng = self.target, self.rng
        self.hyper = moves.centred(target.log_hyperprior, self.hyper, self.state, rng)
        if target.freedom is not None:
            self.state = moves.reweighted(target.freedom, self.hyper, self.state, rng)
        guess = self._conditional()
        for _ in range(_CARRIES):
            vectors, log_ratio = self._hypers.offers(self.hyper.vectors.T[..., None], rng)
            offer = Hyper.of(vectors[..., 0].T, target.members)
            self.hyper, guess, self.state, taken = moves.carry(
                target, self._sites, self.hyper, guess, self.state, offer, log_ratio[:, 0], rng
            )
            if tune:
                self._hypers = _retuned(self._hypers, taken[:, None], _HYPER_ACCEPTANCE, 0.2)
        return self._sweep(guess, tune=tune)

    def _sweep(self, guess: Conditional, *, tune: bool) -> Floats:
        target, rng, hyper = self.target, self.rng, self.hyper
        self.state, taken = self._turned(guess, self._places, self.state, self._everyone)
        paces: Floats = taken.mean(axis=0) * self._places.step**2
        if tune:
            self._places = _retuned(self._places, taken, _SOURCE_ACCEPTANCE, 0.4)
        self._iteration += 1
        if (turn := self._iteration % (2 * _CYCLE)) in (0, _CYCLE):
            offers = (
                moves.population_offers(hyper, self.state, rng)
                if turn
                else (moves.archive_offers(self.state.points, self._archive, rng), 0.0)
            )
            self.state, _ = moves.move_sources(
                target, hyper, self.state, self._everyone, *offers, rng
            )
        if len(slow := self._slow):
            own = np.s_[..., slow]
            guess, reference, state = (select(a, own) for a in (guess, self._places, self.state))
            for _ in range(_EXTRA_SWEEPS):
                state, _ = self._turned(guess, reference, state, slow)
            self.state.points[own], self.state.log_local[own] = state[:2]
        return paces

    def _turned(
        self, guess: Conditional, reference: Reference, state: Sources, sources: Indices
    ) -> tuple[Sources, Floats]:
        places, log_ratio = reference.offers(guess.places(state.points), self.rng)
        offers = guess.points(places)
        return moves.move_sources(
            self.target, self.hyper, state, sources, offers, log_ratio, self.rng
        )

    def _conditional(self) -> Conditional:
        return Conditional.of(self._sites, self.hyper, self.state.weights)

    def _surrogate(self) -> tuple[Floats, Floats]:
        weights, start = self.state.weights.mean(axis=0), self.hyper.vectors[0]
        return surrogate_peak(self.target, self._sites, weights, start)

    def _snapshot(self, sums: SiteSums) -> None:
        for points, shared in zip(self.state.points.swapaxes(0, 1), self.hyper.shared, strict=True):
            sums.add(np.vstack([points, np.repeat(shared[:, None], points.shape[1], axis=1)]))

    def _leap(self, hyper: Hyper) -> None:
        """Each source goes to a draw from its guess, unless it is better off where it is."""
        self.hyper, (points, _, weights) = hyper, self.state
        drawn = self._conditional().points(self.rng.standard_normal(points.shape))
        stays, goes = (
            self.target.log_local(p, hyper.shared, self._everyone) for p in (points, drawn)
        )
        gain = log_population(drawn, hyper, weights) - log_population(points, hyper, weights)
        taken = ~(goes + gain < stays)
        self.state = Sources(np.where(taken, drawn, points), np.where(taken, goes, stays), weights)


def _retuned(reference: Reference, taken: Floats, goal: float, eagerness: float) -> Reference:
    step = reference.step * np.exp(eagerness * (taken.mean(axis=0) - goal))
    return reference._replace(step=step.clip(1e-4, 1))


def _shrunk(
    seen: Floats, mean: Floats | None, covariance: Floats, worth: float
) -> tuple[Floats, Floats]:
    """Moments of (columns, coordinates, count), drawn toward a guess as far as they are few."""
    trust = worth / (worth + 3 * seen.shape[1])
    centre = seen.mean(axis=2)
    centre = centre if mean is None else trust * centre + (1 - trust) * mean
    offsets = seen - centre[..., None]
    return centre, trust * offsets @ offsets.mT / seen.shape[2] + (1 - trust) * covariance
