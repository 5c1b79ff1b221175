"""A Gaussian guess at where each source lies, given the population.

Holding a source's place within that guess, rather than its coordinates, lets the population move
and carry its sources along. That is the centred form where data are strong, the non-centred one
where they are weak, and between the two direction by direction (Papaspiliopoulos et al. 2003).
A poor guess costs time, never accuracy.
"""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import diagonal_of, small_inverse, times
from credfit.engine.hierarchy.target import Hierarchy, Hyper

_LEAST_CURVATURE = 1e-3


class Sites(NamedTuple):
    """Each source's ``log_local`` as a parabola, in its own and then the shared coordinates."""

    centre: Floats  # (coordinates, sources)
    gradient: Floats
    curvature: Floats  # (coordinates, coordinates, sources)


class SiteSums:
    """Averages expansions over where the chains have been."""

    def __init__(self, target: Hierarchy, origin: Floats) -> None:
        self._target, self._origin = target, origin
        size = len(origin), target.sources
        self._count, self._offset, self._pull = np.zeros(size[1]), *np.zeros((2, *size[::-1]))
        self._curvature = np.zeros((*size[::-1], size[0]))

    def add(self, points: Floats) -> None:
        gradient, curvature = self._target.expand(points)
        offset = (points - self._origin).T
        usable = np.isfinite(gradient.sum(axis=1) + curvature.sum(axis=(1, 2)))
        gradient[~usable], curvature[~usable], offset[~usable] = 0.0, 0.0, 0.0
        self._count += usable
        self._offset += offset
        self._pull += gradient + times(curvature, offset)
        self._curvature += curvature

    def sites(self) -> Sites:
        count = np.maximum(self._count, 1)[:, None]
        offset, curvature = self._offset / count, self._curvature / count[..., None]
        gradient = self._pull / count - times(curvature, offset)
        own = np.arange(self._target.members, self._target.dimension)
        curvature[:, own, own] += _LEAST_CURVATURE
        return Sites(
            self._origin + offset.T, gradient.T.copy(), np.moveaxis(curvature, 0, 2).copy()
        )


class Conditional(NamedTuple):
    """Arrays end in (chains, sources). A source's *place* is standard normal in the guess."""

    centre: Floats
    root: Floats  # lower triangular, of the precision
    shift: Floats  # the place of ``centre``, negated
    log_volume: Floats

    @classmethod
    def of(cls, sites: Sites, hyper: Hyper, weights: Floats) -> "Conditional":
        """``weights`` multiply the population's precision, for each source of a Student-t."""
        members, dimension = hyper.mean.shape[1], len(sites.centre) - hyper.shared.shape[1]
        whitener = small_inverse(hyper.factor)
        precision = whitener.mT @ whitener
        root = np.empty((dimension, dimension, *weights.shape))
        root[...] = sites.curvature[:dimension, :dimension, None]
        root[:members, :members] += precision.transpose(1, 2, 0)[..., None] * weights
        pull = np.empty(root.shape[1:])
        pull[...] = sites.gradient[:dimension, None]
        away = hyper.mean[..., None] - sites.centre[:members]
        pull[:members] += (precision @ away).swapaxes(0, 1) * weights
        if hyper.shared.shape[1]:
            moved = hyper.shared[..., None] - sites.centre[dimension:]
            pull -= np.einsum("ijs,cjs->ics", sites.curvature[:dimension, dimension:], moved)
        volume = np.ones(weights.shape)
        for row in range(dimension):
            for earlier in range(row):
                root[row:, row] -= root[row:, earlier] * root[row, earlier]
                pull[row] -= root[row, earlier] * pull[earlier]
            pivot = np.sqrt(root[row, row])
            root[row:, row] /= pivot
            pull[row] /= pivot
            volume *= pivot
        return cls(sites.centre[:dimension, None], root, pull, -np.log(volume))

    def points(self, places: Floats) -> Floats:
        offsets = places + self.shift
        for row in reversed(range(len(offsets))):
            offsets[row] /= self.root[row, row]
            offsets[:row] -= self.root[row, :row] * offsets[row]
        return offsets + self.centre

    def places(self, points: Floats) -> Floats:
        offsets, places = points - self.centre, -self.shift
        for row in range(len(offsets)):
            places[: row + 1] += self.root[row, : row + 1] * offsets[row]
        return places


def distances(points: Floats, hyper: Hyper) -> Floats:
    """Each source's squared distance from the population's mean, (chains, sources)."""
    offsets = points[: hyper.mean.shape[1]].swapaxes(0, 1) - hyper.mean[..., None]
    whitened = small_inverse(hyper.factor) @ offsets
    return np.einsum("cis,cis->cs", whitened, whitened)


def log_population(points: Floats, hyper: Hyper, weights: Floats) -> Floats:
    log_volume = np.log(diagonal_of(hyper.factor)).sum(axis=1, keepdims=True)
    return -0.5 * weights * distances(points, hyper) - log_volume
