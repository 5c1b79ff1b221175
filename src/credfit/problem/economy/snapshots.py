"""Exact evaluations around the peaks, from which a stand-in learns."""

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import column_norms
from credfit.engine.modes.peaks import Peaks
from credfit.problem.measurements import Measurements
from credfit.problem.target import PosteriorTarget

_LEAST_SHARE = np.log(0.02)
_MOST_PEAKS = 3
_TRIES = (2, 8, 50)  # draws for each one wanted, where the prior cuts a peak
_REACH = 6.0  # marginal deviations


class Neighbourhood:
    """Laplace's approximations of the heaviest peaks. Of mirror images, only one is sampled."""

    def __init__(self, target: PosteriorTarget, peaks: Peaks, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        heavy = int(np.count_nonzero(peaks.log_share[0, :_MOST_PEAKS] > _LEAST_SHARE))
        self.count = 1 if peaks.mirrored[0, 0] else max(1, heavy)
        self.centres, self.roots = peaks.point[0, : self.count], peaks.root[0, : self.count]
        self._factors = np.linalg.inv(self.roots)
        self._reaches = _REACH * column_norms(self._factors.mT)

    def draw(self, count: int, stretch: float) -> Floats:
        """Points (coordinates, count) inside the prior; fewer if it holds hardly any."""
        for tries in _TRIES:
            shape = self.count, self.target.dimension, -(-tries * count // self.count)
            offsets = stretch * self._factors @ self.rng.standard_normal(shape)
            points = (self.centres[..., None] + offsets).transpose(1, 2, 0).reshape(shape[1], -1)
            points = points[:, self.target.log_prior(points[None])[0] > -np.inf]
            if points.shape[1] >= count:
                break
        return points[:, :count]

    def distance(self, points: Floats) -> Floats:
        """From the heaviest peak, in its deviations."""
        return column_norms(self.roots[0] @ (points - self.centres[0, :, None]))

    def holds(self, points: Floats) -> Mask:
        near = np.abs(points - self.centres[..., None]) < self._reaches[..., None]
        return np.asarray(near.all(axis=1).any(axis=0))


class Snapshots:
    """The first is at the heaviest peak. Any at which the model is undefined are left out."""

    def __init__(self, around: Neighbourhood, stretch: float, *, of_curves: bool) -> None:
        self.target, self._around, self._stretch = around.target, around, stretch
        self._method = "curves" if of_curves else "__call__"
        self.points = np.empty((self.target.dimension, 0))
        self.found = np.empty((0, self.target.size if of_curves else 1))

    @property
    def values(self) -> Floats:
        return self.target.parameters.values(self.points)

    def grow_to(self, count: int) -> bool:
        """Whether there are now about that many."""
        target, had = self.target, len(self.found)
        points = self._around.draw(count - had, self._stretch)
        if points.shape[1] < count - had:
            return False
        if not had:
            points[:, 0] = self._around.centres[0]
        values = target.parameters.values(points)
        chunks = [(values[:, rows],) for rows in target.chunks(count - had)]
        found = np.concatenate(target.evaluate(self._method, chunks, count - had))
        found = found.reshape(count - had, -1)
        usable = np.abs(found.sum(axis=1)) < 1e150
        if not (had or usable[0]):
            return False
        found = found if usable.all() else found[usable]
        self.points = np.hstack([self.points, points[:, usable]])
        self.found = np.vstack([self.found, found]) if had else found
        return len(self.found) > 0.9 * count


def has_curves(target: PosteriorTarget, snapshots: int) -> bool:
    """Whether the likelihood follows from model curves, and that many of them fit in memory."""
    likelihood = target.likelihood
    return (
        isinstance(likelihood, Measurements)
        and all(term.has_curve for term in likelihood.terms.values())
        and snapshots * sum(term.dataset.layout.count for term in likelihood.terms.values())
        <= 2**23
    )
