"""A Gaussian guess at where each source lies, given the population.

Holding a source's place within that guess, rather than its coordinates, lets the population move
and carry its sources along. That is the centred form where data are strong, the non-centred one
where they are weak, and between the two direction by direction (Papaspiliopoulos et al. 2003).
A poor guess costs time, never accuracy.
"""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import diagonal_of, small_inverse
from credfit.engine.hierarchy.flow import Flow
from credfit.engine.hierarchy.sites import Sites
from credfit.engine.hierarchy.target import Hyper


class Conditional(NamedTuple):
    """Arrays end in (chains, sources). A source's *place* is about standard normal in the guess."""

    mean: Floats
    root: Floats  # lower triangular, of the precision
    shear: Floats  # applied after it, as the product of its two triangles; it may have no rows
    log_volume: Floats

    @classmethod
    def of(cls, sites: Sites, hyper: Hyper, weights: Floats) -> "Conditional":
        """``weights`` multiply the population's precision, for each source of a Student-t."""
        members, own = hyper.mean.shape[1], len(sites.centre) - hyper.shared.shape[1]
        whitener = small_inverse(hyper.factor)
        precision = whitener.mT @ whitener
        root = np.empty((own, own, *weights.shape))
        root[...] = sites.curvature[:own, :own, None]
        root[:members, :members] += precision.transpose(1, 2, 0)[..., None] * weights
        pull = np.empty(root.shape[1:])
        pull[...] = sites.gradient[:own, None]
        away = hyper.mean[..., None] - sites.centre[:members]
        pull[:members] += (precision @ away).swapaxes(0, 1) * weights
        if hyper.shared.shape[1]:
            moved = hyper.shared[..., None] - sites.centre[own:]
            pull -= np.einsum("ijs,cjs->ics", sites.curvature[:own, own:], moved)
        volume = np.ones(weights.shape)
        for row in range(own):
            for earlier in range(row):
                root[row:, row] -= root[row:, earlier] * root[row, earlier]
                pull[row] -= root[row, earlier] * pull[earlier]
            pivot = np.sqrt(root[row, row])
            root[row:, row] /= pivot
            pull[row] /= pivot
            volume *= pivot
        mean = sites.centre[:own, None] + _solved(root, pull)
        return cls(mean, root, root[:0], -np.log(volume))

    def held(self, sources: Indices, shape: "Conditional") -> "Conditional":
        """With these sources in a fixed ``shape``, so that they only shift. It changes self."""
        self.root[..., sources], self.log_volume[:, sources] = shape.root, shape.log_volume
        return self

    def flowed(self, flow: Flow, hyper: Hyper) -> "Conditional":
        """This guess, of one chain at the flow's origin, carried to each of ``hyper``."""
        moved = hyper.vectors - flow.origin
        shear, drift = (np.tensordot(moved, each, 1) for each in (flow.rates, flow.drift))
        path = drift
        for order in (3, 2):  # the first terms of the flow's exponential
            path = drift + np.einsum("cijs,cjs->cis", shear, path) / order
        mean = self.mean + path.swapaxes(0, 1)
        shear, own = np.moveaxis(shear, 0, 2), np.arange(len(mean))
        log_volume = self.log_volume + shear[own, own].sum(axis=0)
        shear[own, own] = np.exp(shear[own, own])
        return Conditional(mean, self.root.repeat(len(moved), axis=2), shear, log_volume)

    def points(self, places: Floats) -> Floats:
        offsets, shear = _solved(self.root, places.copy()), self.shear
        for row in range(len(shear)):
            offsets[row] = (shear[row, row:] * offsets[row:]).sum(axis=0)
        for row in reversed(range(1, len(shear))):
            offsets[row] += (shear[row, :row] * offsets[:row]).sum(axis=0)
        return offsets + self.mean

    def places(self, points: Floats) -> Floats:
        offsets, shear = points - self.mean, self.shear
        for row in range(1, len(shear)):
            offsets[row] -= (shear[row, :row] * offsets[:row]).sum(axis=0)
        for row in reversed(range(len(shear))):
            offsets[row] -= (shear[row, row + 1 :] * offsets[row + 1 :]).sum(axis=0)
            offsets[row] /= shear[row, row]
        places = self.root[-1] * offsets[-1]
        for row in range(len(offsets) - 1):
            places[: row + 1] += self.root[row, : row + 1] * offsets[row]
        return places


def _solved(root: Floats, vectors: Floats) -> Floats:
    """The inverse of the root's transpose times the vectors, in place."""
    for row in reversed(range(len(vectors))):
        vectors[row] /= root[row, row]
        vectors[:row] -= root[row, :row] * vectors[row]
    return vectors


def distances(points: Floats, hyper: Hyper) -> Floats:
    """Each source's squared distance from the population's mean, (chains, sources)."""
    offsets = points[: hyper.mean.shape[1]].swapaxes(0, 1) - hyper.mean[..., None]
    whitened = small_inverse(hyper.factor) @ offsets
    return np.einsum("cis,cis->cs", whitened, whitened)


def log_population(points: Floats, hyper: Hyper, weights: Floats) -> Floats:
    log_volume = np.log(diagonal_of(hyper.factor)).sum(axis=1, keepdims=True)
    return -0.5 * weights * distances(points, hyper) - log_volume
