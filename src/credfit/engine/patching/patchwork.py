"""Many plain Student-t components, which together can take any shape in a few dimensions."""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import diagonal_of, effective_count, join, resample, select

_FREEDOM = 5
_POINTS_AT_ONCE = 4000


class Patchwork(NamedTuple):
    """Of one source, on the whole real line. Points are (coordinates, count)."""

    shares: Floats  # (patches,), in any scale
    centres: Floats  # (patches, coordinates)
    shapes: Floats  # (patches, coordinates, coordinates)

    def worth(self, total: float) -> "Patchwork":
        return self._replace(shares=self.shares * (total / self.shares.sum()))

    def largest(self, count: int) -> "Patchwork":
        return select(self, (-self.shares).argsort()[:count])

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        counts = rng.multinomial(count, self.worth(1).shares)
        steps = rng.standard_normal((self.centres.shape[1], count))
        steps *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, count))
        pieces = zip(
            self.centres, _roots(self.shapes), np.split(steps, counts.cumsum()[:-1], 1), strict=True
        )
        return np.hstack([centre[:, None] + root @ piece for centre, root, piece in pieces])

    def terms(self, points: Floats) -> Floats:
        """Each patch's part of the density: (patches, count)."""
        roots, half = _roots(self.shapes), len(points) / 2
        heights = self.worth(1).shares / diagonal_of(roots).prod(axis=1)
        heights *= math.gamma(_FREEDOM / 2 + half) / math.gamma(_FREEDOM / 2)
        heights /= (math.pi * _FREEDOM) ** half
        squares = np.empty((len(roots), points.shape[1]))
        for row, inverse, centre in zip(squares, np.linalg.inv(roots), self.centres, strict=True):
            white = inverse @ (points - centre[:, None])
            np.einsum("dn,dn->n", white, white, out=row)
        terms: Floats = heights[:, None] * (1 + squares / _FREEDOM) ** -(_FREEDOM / 2 + half)
        return terms

    def log_density(self, points: Floats) -> Floats:
        chunks = np.array_split(points, 1 + points.shape[1] // _POINTS_AT_ONCE, axis=1)
        return np.log(np.concatenate([self.terms(chunk).sum(axis=0) for chunk in chunks]))

    def refitted(self, points: Floats, weights: Floats) -> "Patchwork":
        """A step of expectation and maximisation. Patches with few points change little."""
        parts = self.terms(points)
        parts *= weights / (parts.sum(axis=0) + 1e-300)
        shares = parts.sum(axis=1)
        kept = shares > 1e-5 * shares.sum()
        parts, (_, centres, shapes) = parts[kept] / shares[kept, None], select(self, kept)
        counts = effective_count(parts)[:, None]
        trust = counts / (counts + 2 * len(points) + 2)
        centres = centres + trust * (parts @ points.T - centres)
        offsets = points - centres[..., None]
        shapes = shapes + trust[..., None] * ((offsets * parts[:, None]) @ offsets.mT - shapes)
        return Patchwork(shares[kept], centres, shapes)

    def patched(self, places: Floats, share: float) -> "Patchwork":
        """With a new patch on each place, shaped like the one that covers it best."""
        shapes = self.shapes[self.terms(places).argmax(axis=0)]
        return join([self.worth(1), Patchwork(np.full(len(shapes), share), places.T, shapes)], 0)


def covering(cloud: Floats, count: int, rng: np.random.Generator) -> Patchwork:
    """Patches on ``count`` random points of a cloud, each shaped by the points near it."""
    white, size = np.linalg.solve(_roots(_shape(cloud)), cloud), cloud.shape[1]
    seeds = white[:, resample(np.ones((1, size)), count, rng)[0]]
    distances = np.square(white - seeds.T[..., None]).sum(axis=1)
    near = [cloud[:, row] for row in distances.argsort(axis=1)[:, : size // count]]
    centres, shapes = [part.mean(axis=1) for part in near], [_shape(part) for part in near]
    patchwork = Patchwork(np.ones(count), np.array(centres), np.array(shapes))
    return patchwork.refitted(cloud, np.ones(size)).worth(1)


def _shape(points: Floats) -> Floats:
    return np.atleast_2d(np.cov(points, ddof=0))


def _roots(shapes: Floats) -> Floats:
    """Cholesky factors, of matrices that may be singular."""
    return np.linalg.cholesky(shapes + np.eye(shapes.shape[-1]) * (1e-11 * shapes + 1e-24))
