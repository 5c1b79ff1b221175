"""Metropolis-Hastings and Gibbs moves, each for all chains and sources at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import choose, diagonal_of, join, small_inverse, times
from credfit.engine.chains.moves import accepted
from credfit.engine.hierarchy.conditional import Conditional, distances, log_population
from credfit.engine.hierarchy.target import Hierarchy, Hyper

GuessAt = Callable[[Hyper, Floats], Conditional]

_FREEDOM = 8.0
_SHORT_STEPS = 0.15  # their share


class Sources(NamedTuple):
    """The state of some sources. Every array ends in (chains, sources)."""

    points: Floats
    log_local: Floats
    weights: Floats  # of a Student-t population's precision; ones for a normal one


class Reference(NamedTuple):
    """A Student-t to turn around, for each column of the last axis."""

    mean: Floats  # (coordinates, 1, columns)
    factor: Floats  # (coordinates, coordinates, columns)
    whitener: Floats
    step: Floats  # (columns,); at 1, offers are independent

    @classmethod
    def of(cls, mean: Floats, covariance: Floats, step: Floats) -> "Reference":
        """From (columns, coordinates) and (columns, coordinates, coordinates)."""
        factor = np.linalg.cholesky(covariance)
        both = (np.moveaxis(each, 0, 2).copy() for each in (factor, np.linalg.inv(factor)))
        return cls(mean.T[:, None], *both, step)  # type: ignore[call-arg]

    def log_density(self, points: Floats) -> Floats:
        """Up to a constant for each column."""
        here = np.einsum("ijs,jcs->ics", self.whitener, points - self.mean)
        return -(_FREEDOM + len(here)) / 2 * np.log(_FREEDOM + np.square(here).sum(axis=0))

    def offers(
        self, points: Floats, rng: np.random.Generator, *, varied: bool = False
    ) -> tuple[Floats, Floats]:
        """By t-preconditioned Crank-Nicolson, and their log proposal ratio.

        If ``varied``, some steps are short, to free a chain from a corner of the posterior.
        """
        step = self.step
        if varied:
            step = step * np.minimum(rng.random(points.shape[1:]) / _SHORT_STEPS, 1) ** 2
        here = np.einsum("ijs,jcs->ics", self.whitener, points - self.mean)
        power, before = (_FREEDOM + len(here)) / 2, _FREEDOM + np.einsum("ics,ics->cs", here, here)
        size = step * np.sqrt(before / 2 / rng.standard_gamma(power, before.shape))
        there = np.sqrt(1 - step**2) * here + size * rng.standard_normal(here.shape)
        after = _FREEDOM + np.einsum("ics,ics->cs", there, there)
        offers = self.mean + np.einsum("ijs,jcs->ics", self.factor, there)
        return offers, power * np.log(after / before)


def move_sources(
    target: Hierarchy,
    hyper: Hyper,
    state: Sources,
    sources: Indices,
    offers: Floats,
    log_ratio: Floats | float,
    rng: np.random.Generator,
) -> tuple[Sources, Mask]:
    """Take or refuse each source's offer."""
    points, log_local, weights = state
    offered = target.log_local(offers, hyper.shared, sources)
    nearer = 0.5 * weights * (distances(points, hyper) - distances(offers, hyper))
    taken = accepted(offered - log_local + nearer + log_ratio, rng)
    points, log_local = np.where(taken, offers, points), np.where(taken, offered, log_local)
    return Sources(points, log_local, weights), taken


def population_offers(
    hyper: Hyper, state: Sources, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws from the population, and from about the prior for the other coordinates."""
    members, offers = hyper.mean.shape[1], rng.standard_normal(state.points.shape)
    before = state.weights * distances(state.points, hyper)
    before += np.square(state.points[members:]).sum(axis=0)
    log_ratio = 0.5 * (np.square(offers).sum(axis=0) - before)
    spread = hyper.factor @ (offers[:members] / np.sqrt(state.weights)).swapaxes(0, 1)
    offers[:members] = (hyper.mean[..., None] + spread).swapaxes(0, 1)
    return offers, log_ratio


def archive_offers(points: Floats, archive: Floats, rng: np.random.Generator) -> Floats:
    """Steps between two draws of a source's own fit, which carry it from mode to mode."""
    first, second = rng.integers(archive.shape[1], size=(2, points.shape[1]))
    multiple = np.where(rng.random(points.shape[1:]) < 0.5, 1.0, rng.random(points.shape[1:]) ** 2)
    offers: Floats = points + multiple * (archive[:, first] - archive[:, second])
    return offers


def carry(
    target: Hierarchy,
    guess_at: GuessAt,
    hyper: Hyper,
    guess: Conditional,
    state: Sources,
    offer: Hyper,
    log_ratio: Floats,
    rng: np.random.Generator,
) -> tuple[Hyper, Conditional, Sources, Mask]:
    """Take or refuse an offer of the hyperparameters, with every source in its old place."""
    before, log_prior = target.log_hyperprior(join([hyper, offer], axis=0)).reshape(2, -1)
    offer = choose(log_prior > -np.inf, offer, hyper)
    offered = guess_at(offer, state.weights)
    points = offered.points(guess.places(state.points))
    log_local = target.log_local(points, offer.shared, np.arange(target.sources))
    change = log_local - state.log_local + offered.log_volume - guess.log_volume
    change += log_population(points, offer, state.weights)
    change -= log_population(state.points, hyper, state.weights)
    taken = accepted(change.sum(axis=1) + log_prior - before + log_ratio, rng)
    refused = np.flatnonzero(~taken)
    for new, old in zip((*offered, points, log_local), (*guess, *state[:2]), strict=True):
        new[..., refused, :] = old[..., refused, :]
    return choose(taken, offer, hyper), offered, Sources(points, log_local, state.weights), taken


def centred(
    log_prior: Callable[[Hyper], Floats], hyper: Hyper, state: Sources, rng: np.random.Generator
) -> Hyper:
    """Hold the sources still, and offer the population that a conjugate prior would give."""
    (chains, members), weights = hyper.mean.shape, state.weights
    points, total = state.points[:members].swapaxes(0, 1), weights.sum(axis=1, keepdims=True)
    centre = times(points, weights) / total
    offsets = points - centre[..., None]
    # Bartlett's triangle, upside down so that its inverse is a lower one for the covariance.
    triangle = np.tril(rng.standard_normal((chains, members, members)), -1)
    freedom = weights.shape[1] - members + np.arange(members)
    triangle += np.sqrt(rng.chisquare(freedom, (chains, members)))[..., None] * np.eye(members)
    try:
        scatter = np.linalg.cholesky((offsets * weights[:, None]) @ offsets.mT)
    except np.linalg.LinAlgError:
        return hyper
    factor = scatter @ small_inverse(triangle)
    mean = centre + times(factor, rng.standard_normal(centre.shape)) / np.sqrt(total)
    offer = Hyper(mean, factor, hyper.shared)
    both = join([hyper, offer], axis=0)
    log_volume = np.log(diagonal_of(both.factor)) @ np.arange(1.0, members + 1)
    before, after = (log_prior(both) + log_volume).reshape(2, -1)
    return choose(accepted(after - before, rng), offer, hyper)


def reweighted(freedom: float, hyper: Hyper, state: Sources, rng: np.random.Generator) -> Sources:
    """A Student-t is a normal whose precision is drawn anew for each source."""
    rate = (freedom + distances(state.points, hyper)) / 2
    shape = (freedom + hyper.mean.shape[1]) / 2
    return state._replace(weights=rng.standard_gamma(shape, rate.shape) / rate)
