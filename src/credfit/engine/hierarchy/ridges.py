"""Independent offers along the thin, curved ridges that some sources have."""

from typing import NamedTuple, Self

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import diagonal_of, join, normalised, select, small_inverse, times
from credfit.engine.bulk.cloud import Cloud, Frame, Frozen
from credfit.engine.bulk.profiles import log_masses, traced
from credfit.engine.differences import Expansion
from credfit.engine.hierarchy.conditional import Conditional
from credfit.engine.hierarchy.moves import Reference
from credfit.engine.hierarchy.target import Hierarchy, Hyper
from credfit.engine.modes.climb import Ascent, climb
from credfit.engine.modes.peaks import as_peaks
from credfit.engine.target import Target

_EVENNESS, _WIDE_SHARE, _WIDENING = 0.6, 0.3, 2.5
_THIN_COVER, _MISSED_MASS = np.log(5), 3e-4
_SLOTS = 128
_PIECE = 1024  # sources
_WIDTH = 12.0  # so that the box adds next to no curvature


class Ridges(NamedTuple):
    """For each of ``sources``, a cloud over its places, which hardly depend on the population."""

    sources: Indices
    frame: Frame
    frozen: Frozen

    @classmethod
    def of(cls, sources: Indices, cloud: Cloud, rng: np.random.Generator) -> "Ridges":
        # No weights are checked here, so the tails get more, and every component a wide twin.
        weight = cloud.weight**_EVENNESS
        weight /= weight.sum(axis=1, keepdims=True)
        wide = Cloud(_WIDE_SHARE * weight, cloud.mean, _WIDENING * cloud.factor)
        cloud = join([cloud._replace(weight=weight - wide.weight), wide], axis=1)
        dimension = cloud.mean.shape[2]
        identity = np.broadcast_to(np.eye(dimension), (len(sources), dimension, dimension))
        frame = Frame(np.zeros(identity.shape[:2]), identity, identity)
        return cls(sources, frame, Frozen.of(cloud, frame, _SLOTS, rng))

    def offers(self, places: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """New places, and their log proposal ratio."""
        frozen, chains = self.frozen, places.shape[1]
        counts = np.maximum(np.count_nonzero(~frozen.is_broad, axis=1), 1)[:, None]
        slots = np.arange(len(counts))[:, None], rng.integers(counts, size=(len(counts), chains))
        chosen = frozen._replace(centres=frozen.centres[slots], factors=frozen.factors[slots])
        offers = chosen.draw(1, rng)[..., 0]
        both = np.concatenate([places.transpose(2, 0, 1), offers], axis=2)
        log_density = np.log(frozen.density(self.frame, both)).T
        return offers.transpose(1, 2, 0), log_density[:chains] - log_density[chains:]


def ridges_for(
    hierarchy: Hierarchy,
    hyper: Hyper,
    weights: Floats,
    guess: Conditional,
    reference: Reference,
    rng: np.random.Generator,
) -> list[Ridges]:
    """For the sources with a tail that ``reference`` misses. The rest is of one chain."""
    found = []
    for first in range(0, hierarchy.sources, _PIECE):
        sources = np.arange(first, min(first + _PIECE, hierarchy.sources))
        own = np.s_[..., sources]
        cloud = _traced(_Given(hierarchy, hyper, weights[0, sources], sources), select(guess, own))
        if len(rows := np.flatnonzero(_is_missed(cloud, select(reference, own)))):
            found.append(Ridges.of(sources[rows], select(cloud, rows), rng))
    return found


def _traced(target: "_Given", guess: Conditional) -> Cloud:
    centre, count = guess.mean[:, 0].T, target.sources
    summits = climb(target, centre, np.arange(count), Ascent(0.05, 20, margin=np.inf))
    peaks = as_peaks(summits, np.ones((count, 1), dtype=bool), hits=1)
    root = np.tril(guess.root[:, :, 0].transpose(2, 0, 1))
    return traced(target, peaks, Frame(centre, root.mT, small_inverse(root).mT))


def _is_missed(cloud: Cloud, reference: Reference) -> Mask:
    log_mass = log_masses(cloud)
    log_height = log_mass - np.log(diagonal_of(cloud.factor)).sum(axis=2)
    log_ratio = log_height - reference.log_density(cloud.mean.T).T
    is_thin = log_ratio > log_ratio[:, :1] + _THIN_COVER
    missed: Mask = np.vecdot(normalised(log_mass), is_thin) > _MISSED_MASS
    return missed


class _Given(Target):
    """Some sources' posteriors, given the population. It is only ever expanded."""

    batched = has_residuals = True

    def __init__(self, hierarchy: Hierarchy, hyper: Hyper, weights: Floats, own: Indices) -> None:
        self._hierarchy, self._hyper, self._weights, self._own = hierarchy, hyper, weights, own
        self.sources, shape = len(own), (1, hierarchy.dimension)
        self.low, self.high = np.full(shape, -np.inf), np.full(shape, np.inf)
        self.width = np.full(shape, _WIDTH)
        self.improper = self.unranged = self.linear = np.zeros(hierarchy.dimension, dtype=bool)

    def take(self, sources: Indices) -> Self:
        return type(self)(self._hierarchy, self._hyper, self._weights[sources], self._own[sources])

    def expand(self, points: Floats, previous: Expansion | None, *, exact: bool) -> Expansion:
        hierarchy, hyper = self._hierarchy, self._hyper
        own, members = hierarchy.dimension, hierarchy.members
        shared = np.repeat(hyper.shared.T, len(points), axis=1)
        value, gradient, root = hierarchy.expand(np.vstack([points.T, shared]), self._own)
        rows = np.zeros((len(points), members, own))
        rows[..., :members] = np.sqrt(self._weights)[:, None, None] * small_inverse(hyper.factor)
        pull = times(rows[..., :members], hyper.mean - points[:, :members])
        return Expansion(
            points,
            value - 0.5 * np.vecdot(pull, pull),
            gradient[:, :own] + times(rows.mT, pull),
            np.concatenate([root[..., :own], rows], axis=1),
        )

    def log_prior(self, points: Floats) -> Floats:
        raise NotImplementedError

    def log_likelihood(self, points: Floats, wanted: Mask) -> Floats:
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        raise NotImplementedError
