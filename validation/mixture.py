"""A mixture of Student-t distributions, as the proposal of an importance sampler."""

from typing import NamedTuple

import numpy as np
from scipy import special

FREEDOM = 5


class Mixture(NamedTuple):
    shares: np.ndarray  # (components,), in any scale
    means: np.ndarray  # (components, dimensions)
    shapes: np.ndarray  # (components, dimensions, dimensions)

    def join(self, *others):
        return Mixture(*map(np.concatenate, zip(self, *others, strict=True)))

    def take(self, chosen):
        return Mixture(*(array[chosen] for array in self))

    def worth(self, total):
        return self._replace(shares=self.shares * total / self.shares.sum())

    def draw(self, rng, count):
        chosen = rng.choice(len(self.shares), count, p=self.worth(1).shares)
        steps = rng.standard_normal((count, self.means.shape[1]))
        steps *= np.sqrt(FREEDOM / rng.chisquare(FREEDOM, (count, 1)))
        return self.means[chosen] + np.einsum("nij,nj->ni", _roots(self.shapes)[chosen], steps)

    def terms(self, points):
        """Each component's part of the density: (components, points)."""
        roots, size = _roots(self.shapes), self.means.shape[1]
        heights = self.worth(1).shares / np.prod(np.diagonal(roots, axis1=1, axis2=2), axis=1)
        heights *= special.poch(FREEDOM / 2, size / 2) / (np.pi * FREEDOM) ** (size / 2)
        columns = np.ascontiguousarray(points.T)
        squares = [
            np.square(inverse @ (columns - mean[:, None])).sum(axis=0)
            for inverse, mean in zip(np.linalg.inv(roots), self.means, strict=True)
        ]
        return heights[:, None] * (1 + np.array(squares) / FREEDOM) ** (-(FREEDOM + size) / 2)

    def log_density(self, points):
        chunks = np.array_split(points, 1 + len(points) // 4000)
        return np.log(np.concatenate([self.terms(chunk).sum(axis=0) for chunk in chunks]))

    def refitted(self, points, weights):
        """A step of expectation and maximisation. Components with few points change little."""
        parts = self.terms(points)
        parts *= weights / (parts.sum(axis=0) + 1e-300)
        shares = parts.sum(axis=1) + 1e-300
        parts /= shares[:, None]
        counts = parts.sum(axis=1) ** 2 / (np.square(parts).sum(axis=1) + 1e-300)
        trust = (counts / (counts + 2 * points.shape[1] + 2))[:, None]
        means = self.means + trust * (parts @ points - self.means)
        offsets = points - means[:, None]
        shapes = (offsets * parts[..., None]).transpose(0, 2, 1) @ offsets
        shapes = self.shapes + trust[..., None] * (shapes - self.shapes)
        return Mixture(shares, means, shapes).take(shares > 1e-6 * shares.sum())


def covering(rng, cloud, count):
    """Components on ``count`` random points of a cloud, each shaped by the points near it."""
    cloud = np.unique(cloud, axis=0)
    size = cloud.shape[1]
    white = np.linalg.solve(_roots(_shape(cloud)), cloud.T).T
    near = max(5 * size, len(cloud) // count)
    patches = [
        cloud[np.argsort(np.square(white - centre).sum(axis=1))[:near]]
        for centre in rng.choice(white, count)
    ]
    means, shapes = [patch.mean(axis=0) for patch in patches], map(_shape, patches)
    mixture = Mixture(np.ones(count), np.array(means), np.array(list(shapes)))
    for _ in range(3):
        mixture = mixture.refitted(cloud, np.ones(len(cloud)))
    return mixture.worth(1)


def _shape(points):
    return np.atleast_2d(np.cov(points.T, ddof=0))


def _roots(shapes):
    """Cholesky factors, of matrices that may be singular."""
    return np.linalg.cholesky(shapes + np.eye(shapes.shape[-1]) * (1e-12 * shapes + 1e-24))
