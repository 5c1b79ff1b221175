"""The chains of a hierarchy, and how their moves are tuned."""

from collections.abc import Iterator

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.diagnostics import mixing
from credfit.engine.algebra import select
from credfit.engine.hierarchy import moves
from credfit.engine.hierarchy.conditional import Conditional, log_population
from credfit.engine.hierarchy.flow import Flow
from credfit.engine.hierarchy.moves import Reference, Sources
from credfit.engine.hierarchy.ridges import Ridges, ridges_for
from credfit.engine.hierarchy.sites import Sites
from credfit.engine.hierarchy.surrogate import surrogate_peak
from credfit.engine.hierarchy.target import Hierarchy, Hyper

_APPROACHES, _MOST_APPROACHES, _APPROACH_SWEEPS = 5, 60, 6
_PERSISTENT, _MOMENTUM = 1.2, 0.5  # a random walk has 1 for the first, and a settled one less
_SETBACK = 3.0  # in log density
_KEPT = 24  # states of each epoch
_SNAPSHOTS = 16  # of single chains, for the sites
_CYCLE = 8  # iterations, with two offers from the population or the source's own fit
_FAR_BETTER = 15.0  # in log density
_SOURCE_ACCEPTANCE, _HYPER_ACCEPTANCE = 0.35, 0.3


class Sampler:
    """``archive`` has draws of each source's own fit, (coordinates and shared, draws, sources)."""

    def __init__(
        self, target: Hierarchy, archive: Floats, chains: int, rng: np.random.Generator
    ) -> None:
        members, own = target.members, target.dimension
        self.target, self.rng, self._archive = target, rng, archive[:own]
        self._everyone, self._iteration = np.arange(target.sources), 0
        self._ridges: list[Ridges] = []
        self._held = self._everyone[:0]
        self._flow: Flow | None = None
        self._hyper_steps = np.full((2, 1), 0.5)
        spread = archive[:members].std(axis=(1, 2))
        start = target.start(archive[:members].mean(axis=(1, 2)), 0.7 * spread)
        shared = np.array([np.median(each) for each in archive[own:]])
        self.hyper = Hyper(*(np.repeat(each[None], chains, axis=0) for each in (*start, shared)))
        points = archive[:own, :chains].copy()
        log_local = target.log_local(points, self.hyper.shared, self._everyone)
        self.state = Sources(points, log_local, np.ones(log_local.shape))
        self._sites = Sites.at(target, archive.swapaxes(0, 1)[:_SNAPSHOTS], archive.mean(axis=1))
        identity = np.broadcast_to(np.eye(own), (target.sources, own, own))
        draws = self._archive.transpose(2, 0, 1)
        moments = _shrunk(draws, None, (draws.var(axis=2)[..., None] + 1e-12) * identity, 1e6)
        self._own_fits = Reference.of(*moments, np.ones(target.sources))
        steps = np.full(target.sources, 0.7)
        self._places = Reference.of(np.zeros((target.sources, own)), identity, steps)

    @property
    def evaluations_per_step(self) -> float:
        return len(self.hyper.mean) * ((3 + 2 / _CYCLE) * self.target.sources + len(self._held))

    def approach(self) -> None:
        """Bring the chains near the posterior by leaps, which need not keep it invariant.

        The surrogate is stiffer than the posterior, so its peak comes only part of the way each
        time. The leaps go on, with some momentum, while they keep to one direction.
        """
        target, rng, chains = self.target, self.rng, len(self.hyper.mean)
        peaks: list[Floats] = []
        for turn in range(_MOST_APPROACHES):
            peak, covariance = self._surrogate()
            if turn >= _APPROACHES:
                path = np.linalg.solve(np.linalg.cholesky(covariance), np.array([*peaks, peak]).T)
                strides = np.diff(path[:, -_APPROACHES - 1 :], axis=1)
                if np.square(strides.sum(axis=1)).sum() < _PERSISTENT * np.square(strides).sum():
                    break
                peak = peak + _MOMENTUM * (peaks[-1] - peaks[-2])
            vectors = rng.multivariate_normal(peak, covariance, chains, method="cholesky")
            is_inside = target.log_hyperprior(target.hyper(vectors)) > -np.inf
            safe = peak if turn < _APPROACHES else target.free(self.hyper)
            self._leap(target.hyper(np.where(is_inside[:, None], vectors, safe)), afresh=turn < 2)
            peaks.append(peak)
            guess = self._guess_at(self.hyper, self.state.weights)
            for _ in range(_APPROACH_SWEEPS):
                self._sweep(guess, tune=True)
            self._sites = self._sites_at([(self.hyper, self.state)])
        self._hypers = Reference.of(peak[None], covariance[None], self._hyper_steps[0])

    def _rescue(self) -> None:
        """In burn-in, a source may join another chain's far better mode."""
        for shift in (1, 2):
            others = np.roll(self.state.points, shift, axis=1)
            self.state, _ = self._move(self.state, self._everyone, others, -_FAR_BETTER)

    def tune(self, iterations: int) -> float:
        """Run an epoch of burn-in, and learn the moves from it. Returns its least ESS."""
        target, own = self.target, self.target.dimension
        self._rescue()
        vectors, kept = [], []
        for iteration in range(iterations):
            self.step(tune=True)
            if iteration >= iterations // 3:
                vectors.append(self.hyper.vectors)
                if iteration % -(-iterations // _KEPT) == 0:
                    kept.append((self.hyper, self.state))
        seen = np.array(vectors).T
        self._sites = self._sites_at(kept)
        middle = Hyper.of(seen.mean(axis=(1, 2))[None], target.members)
        weights = np.mean([state.weights for _, state in kept], axis=(0, 1))[None]
        places = np.hstack([self._guess_at(h, own.weights).places(own.points) for h, own in kept])
        moments = _shrunk(
            places.transpose(2, 0, 1), np.zeros(own), np.eye(own), places.shape[1] / 2
        )
        self._places = Reference.of(*moments, self._places.step)
        guess = self._guess_at(middle, weights)
        self._ridges = []  # so that two sets are never in memory together
        self._ridges = ridges_for(target, middle, weights, guess, self._places, self.rng)
        self._held = np.concatenate([self._held[:0], *(own.sources for own in self._ridges)])
        self._shape = guess if target.shared else select(guess, np.s_[..., self._held])
        if target.shared:
            snapshots = self._snapshots(kept, 3 * _SNAPSHOTS)
            self._flow = Flow.at(target, snapshots, guess.mean[:, 0], middle.vectors[0])
        self._local_covariance = self._surrogate()[1]
        return self.learn_hypers(seen)

    def learn_hypers(self, seen: Floats) -> float:
        """Turn the offers around these (coordinates, chains, steps). Returns their least ESS."""
        free = self.target.free(Hyper.of(seen.reshape(len(seen), -1).T, self.target.members))
        seen = free.T.reshape(-1, *seen.shape[1:])
        ess = np.nan_to_num(mixing(seen, tails=False).bulk_ess)
        flat, worth = seen.reshape(1, len(seen), -1), 3 * float(np.median(ess))
        mean, covariance = _shrunk(flat, None, self._local_covariance, worth)
        self._hypers = Reference.of(mean, covariance, self._hypers.step)
        return float(ess.min())

    def step(self, *, tune: bool = False) -> None:
        target, rng = self.target, self.rng
        if not target.is_pinned:
            self.hyper = moves.centred(target.log_hyperprior, self.hyper, self.state, rng)
        if target.freedom is not None:
            self.state = moves.reweighted(target.freedom, self.hyper, self.state, rng)
        # Rescaling throws a source off a thin ridge, but not rescaling it makes a funnel.
        guess = self._carry(0, self._guess_at, None, tune)
        self._sweep(guess, tune=tune)
        self._jump()
        if not self._ridges and self._flow is None:
            self._carry(1, self._guess_at, guess, tune)
            return
        guess = self._carry(1, self._held_at, None, tune)
        for ridges in self._ridges:
            rows = np.s_[..., ridges.sources]
            own, state = select(guess, rows), select(self.state, rows)
            places, log_ratio = ridges.offers(own.places(state.points), rng)
            state, _ = self._move(state, ridges.sources, own.points(places), log_ratio)
            self.state.points[rows], self.state.log_local[rows] = state[:2]

    def _carry(
        self, turn: int, guess_at: moves.GuessAt, guess: Conditional | None, tune: bool
    ) -> Conditional:
        reference = self._hypers._replace(step=self._hyper_steps[turn])
        vectors, log_ratio = reference.offers(self.target.free(self.hyper).T[..., None], self.rng)
        self.hyper, guess, self.state, taken = moves.carry(
            self.target,
            guess_at,
            self.hyper,
            guess or guess_at(self.hyper, self.state.weights),
            self.state,
            self.target.hyper(vectors[..., 0].T),
            log_ratio[:, 0],
            self.rng,
        )
        if tune:
            self._hyper_steps[turn] = _retuned(
                reference, taken[:, None], _HYPER_ACCEPTANCE, 0.2
            ).step
        return guess

    def _sweep(self, guess: Conditional, *, tune: bool) -> None:
        rng, everyone = self.rng, self._everyone
        places, log_ratio = self._places.offers(guess.places(self.state.points), rng, varied=True)
        self.state, taken = self._move(self.state, everyone, guess.points(places), log_ratio)
        if tune:
            self._places = _retuned(self._places, taken, _SOURCE_ACCEPTANCE, 0.4)

    def _jump(self) -> None:
        """Now and then, offers that reach another mode of a source."""
        rng, everyone = self.rng, self._everyone
        self._iteration += 1
        if self._iteration % (2 * _CYCLE) == _CYCLE:
            offers = self._own_fits.offers(self.state.points, rng)
            self.state, _ = self._move(self.state, everyone, *offers)
        elif self._iteration % _CYCLE == 0:
            offers = moves.population_offers(self.hyper, self.state, rng)
            self.state, _ = self._move(self.state, everyone, *offers)
        elif self._iteration % _CYCLE == _CYCLE // 2:
            steps = moves.archive_offers(self.state.points, self._archive, rng)
            self.state, _ = self._move(self.state, everyone, steps, 0.0)

    def _move(
        self, state: Sources, sources: Indices, offers: Floats, log_ratio: Floats | float
    ) -> tuple[Sources, Mask]:
        return moves.move_sources(
            self.target, self.hyper, state, sources, offers, log_ratio, self.rng
        )

    def _guess_at(self, hyper: Hyper, weights: Floats) -> Conditional:
        return Conditional.of(self._sites, hyper, weights)

    def _held_at(self, hyper: Hyper, weights: Floats) -> Conditional:
        if self._flow is not None:
            return self._shape.flowed(self._flow, hyper)
        return self._guess_at(hyper, weights).held(self._held, self._shape)

    def _surrogate(self) -> tuple[Floats, Floats]:
        weights, start = self.state.weights.mean(axis=0), self.target.free(self.hyper)[0]
        return surrogate_peak(self.target, self._sites, weights, start)

    def _sites_at(self, states: list[tuple[Hyper, Sources]]) -> Sites:
        snapshots = (points for points, _, _ in self._snapshots(states, _SNAPSHOTS))
        return Sites.at(self.target, snapshots, self._sites.centre)

    def _snapshots(
        self, states: list[tuple[Hyper, Sources]], most: int
    ) -> Iterator[tuple[Floats, Hyper, Floats]]:
        """Own and shared coordinates, hyperparameters and weights, of one chain after another."""
        chains = len(self.hyper.mean)
        count = min(most, chains * len(states))
        for pick in range(count):
            (hyper, state), chain = states[pick * len(states) // count], pick % chains
            shared = np.tile(hyper.shared[[chain]].T, self.target.sources)
            yield (
                np.vstack([state.points[:, chain], shared]),
                select(hyper, chain),
                state.weights[chain],
            )

    def _leap(self, hyper: Hyper, *, afresh: bool) -> None:
        """Each source is carried along or drawn afresh, unless it is better off where it is."""
        points, _, weights = self.state
        places = self._guess_at(self.hyper, weights).places(points)
        places = self.rng.standard_normal(points.shape) if afresh else places
        self.hyper, drawn = hyper, self._guess_at(hyper, weights).points(places)
        stays, goes = (
            self.target.log_local(each, hyper.shared, self._everyone) for each in (points, drawn)
        )
        gain = log_population(drawn, hyper, weights) - log_population(points, hyper, weights)
        taken = ~(goes + gain < stays - _SETBACK * (not afresh))
        self.state = Sources(np.where(taken, drawn, points), np.where(taken, goes, stays), weights)


def _retuned(reference: Reference, taken: Mask, goal: float, eagerness: float) -> Reference:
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
