"""Where the hyperparameters would lie if the sites were exact, which calls no model."""

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.hierarchy.conditional import Conditional, log_population
from credfit.engine.hierarchy.sites import Sites
from credfit.engine.hierarchy.target import Hierarchy, Hyper
from credfit.engine.modes.climb import Ascent, climb
from credfit.engine.target import Target

_HELD_SOURCES = 2**15


def surrogate_peak(
    hierarchy: Hierarchy, sites: Sites, weights: Floats, start: Floats
) -> tuple[Floats, Floats]:
    """The peak near ``start``, and the covariance there."""
    target = _Surrogate(hierarchy, sites, weights, len(start))
    summit = climb(target, start[None], np.zeros(1, np.intp), Ascent(0.05, 25, margin=np.inf))
    root = summit.root[0]
    return summit.point[0], np.linalg.inv(root.T @ root + 0.25 * np.eye(len(start)))


class _Surrogate(Target):
    batched = True

    def __init__(self, hierarchy: Hierarchy, sites: Sites, weights: Floats, count: int) -> None:
        self._hierarchy, self._sites, self._weights = hierarchy, sites, weights
        members = hierarchy.members
        diagonal = Hyper(np.zeros((1, members)), np.eye(members)[None], np.zeros((1, 0))).vectors
        self.low, self.high = np.full((1, count), -np.inf), np.full((1, count), np.inf)
        if not hierarchy.is_pinned:
            self.low[0, np.flatnonzero(diagonal)] = 0.0
        self.width = np.full((1, count), 4.0)
        self.improper = self.unranged = self.linear = np.zeros(count, dtype=bool)

    def log_prior(self, points: Floats) -> Floats:
        hyper = self._hierarchy.hyper(points[0].T)
        if self._hierarchy.is_pinned:
            return self._hierarchy.log_hyperprior(hyper)[None]
        # As a density of the factor, the prior has a spike where a row vanishes, but no mass there.
        widths = (
            0.5 * np.log(np.vecdot(hyper.factor, hyper.factor)) @ np.arange(hyper.mean.shape[1])
        )
        return (self._hierarchy.log_hyperprior(hyper) + widths)[None]

    def log_likelihood(self, points: Floats, wanted: Mask) -> Floats:
        vectors = points[0].T
        pieces = np.array_split(vectors, min(len(vectors), self._piece_count(len(vectors))))
        found = np.concatenate([self._marginal(piece) for piece in pieces])
        return np.where(wanted & np.isfinite(found), found, -np.inf)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        raise NotImplementedError("a climb is given its start")

    def _piece_count(self, rows: int) -> int:
        return 1 + rows * self._hierarchy.sources // _HELD_SOURCES

    def _marginal(self, vectors: Floats) -> Floats:
        hyper, sites = self._hierarchy.hyper(vectors), self._sites
        weights = np.broadcast_to(self._weights, (len(vectors), len(self._weights)))
        guess, own = Conditional.of(sites, hyper, weights), self._hierarchy.dimension
        centre = np.broadcast_to(sites.centre[:own, None], guess.mean.shape)
        each = 0.5 * np.square(guess.places(centre)).sum(axis=0) + guess.log_volume
        each += log_population(centre, hyper, weights)
        moved = hyper.shared[..., None] - sites.centre[own:]
        slope = sites.gradient[own:] - 0.5 * np.einsum(
            "ijs,cjs->cis", sites.curvature[own:, own:], moved
        )
        total: Floats = each.sum(axis=1) + (slope * moved).sum(axis=(1, 2))
        return total
