"""Changes of order and sign that leave a posterior as it is.

Interchangeable terms and signs that do not matter multiply the modes faster than random starts
can find them, or a proposal can learn them. So the search adds a peak's images, and the
sampler works on one of them and deals its draws out over the rest.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import select
from credfit.engine.modes.peaks import MOST_PEAKS, Peaks
from credfit.engine.outcome import Outcome
from credfit.engine.target import Target

_SYMMETRIC = 0.05  # in log density: rounding can reach this where the errors are tiny
_TESTS = 8


class Mirrors(NamedTuple):
    """Each image of a point is ``signs * point[order]``; both are (mirrors, coordinates)."""

    orders: Indices
    signs: Floats

    def images(self, points: Floats) -> Floats:
        """(mirrors, coordinates, count) for points (coordinates, count)."""
        return points[self.orders] * self.signs[..., None]

    def closure(self, target: Target, point: Floats) -> "Mirrors":
        """These in every combination that keeps ``point`` inside the prior, up to a limit."""
        newest = (np.arange(len(point)) + 1.0)[None]  # a signed order stands for its mirror
        known = {newest[0].tobytes(): newest[0]}
        while len(newest) and len(known) <= MOST_PEAKS:
            codes = self.images(newest.T).mT.reshape(-1, len(point))
            images = _decoded(codes).images(point[:, None])[..., 0]
            inside = codes[target.log_prior(images.T[None])[0] > -np.inf]
            fresh = {key: code for code in inside if (key := code.tobytes()) not in known}
            known |= fresh
            newest = np.array(list(fresh.values()))
        return _decoded(np.array(list(known.values())))


def _decoded(codes: Floats) -> Mirrors:
    return Mirrors(np.abs(codes).astype(np.intp) - 1, np.sign(codes))


def find_mirrors(
    target: Target, peaks: Peaks, wanted: Mask, screen: Target | None = None
) -> dict[int, Mirrors]:
    """For each wanted source that has any, the mirrors that turn its heaviest peak into another.

    ``screen`` has some of the data only, and cheaply rules most candidates out.
    """
    candidates = Mirrors(*target.mirrors())
    top = peaks.point[:, 0, :, None]
    images = (top[:, candidates.orders, 0] * candidates.signs).mT
    offsets = peaks.root[:, 0] @ (images - top)
    distinct = np.einsum("sdn,sdn->sn", offsets, offsets) > 4
    holds = wanted[:, None] & distinct & (target.log_prior(images) > -np.inf)
    points = np.concatenate([top, images], axis=2)
    for judge in filter(None, (screen, target)):
        if not holds.any():
            return {}
        found = judge.log_likelihood(points, np.concatenate([wanted[:, None], holds], axis=1))
        holds = np.abs(found[:, 1:] - found[:, :1]) < _SYMMETRIC
    if not holds.any():
        return {}
    # An image on the same hill is no new mode.
    between = 0.53 * top + 0.47 * images
    level = target.log_likelihood(between, holds & (target.log_prior(between) > -np.inf))
    holds &= level < found[:, :1] - 1
    return {
        source: select(candidates, holds[source])
        for source in np.flatnonzero(holds.any(axis=1)).tolist()
    }


class Fold(NamedTuple):
    """The part of one source's space that is nearer to a peak than to any of its images."""

    group: Mirrors
    point: Floats
    root: Floats

    def contains(self, points: Floats) -> Mask:
        """For points (1, coordinates, count)."""
        distances = np.empty((len(self.group.orders), points.shape[2]))
        for row, (order, signs) in enumerate(zip(*self.group, strict=True)):
            offsets = self.root @ (points[0, order] * signs[:, None] - self.point[:, None])
            distances[row] = np.einsum("dn,dn->n", offsets, offsets)
        return distances.argmin(axis=0)[None] == 0

    def unfolded(self, outcome: Outcome, rng: np.random.Generator) -> Outcome:
        chosen = rng.integers(len(self.group.orders), size=outcome.chains.shape[1:])
        orders = self.group.orders[chosen].transpose(2, 0, 1)
        signs = self.group.signs[chosen].transpose(2, 0, 1)
        chains = np.take_along_axis(outcome.chains, orders, axis=0) * signs
        if outcome.log_evidence is None:
            return replace(outcome, chains=chains)
        log_evidence = outcome.log_evidence + float(np.log(len(self.group.orders)))
        return replace(outcome, chains=chains, log_evidence=log_evidence)


def find_fold(target: Target, peaks: Peaks, rng: np.random.Generator) -> Fold | None:
    """For one source, if its prior and its likelihood both have the symmetry everywhere."""
    mirrors = find_mirrors(target, peaks, np.ones(1, dtype=bool)).get(0)
    if mirrors is None:
        return None
    point, bounds = peaks.point[0, 0], np.stack([target.low[0], target.high[0]], axis=1)
    if not (np.sort(mirrors.images(bounds), axis=2) == bounds).all():
        return None
    near = point[:, None] + 3 * peaks.factor[0, 0] @ rng.standard_normal((len(point), _TESTS))
    tests = np.concatenate([near, target.draw(rng, _TESTS)[0]], axis=1)
    images = mirrors.images(tests).transpose(1, 0, 2).reshape(1, len(point), -1)
    found = target.log_density(images).reshape(-1, tests.shape[1])
    if not np.allclose(found, target.log_density(tests[None]), rtol=1e-3, atol=2 * _SYMMETRIC):
        return None
    group = mirrors.closure(target, point)
    # A mirror that leaves the peak in place would cut it in two.
    offsets = peaks.root[0, 0] @ (group.images(point[:, None])[1:, :, 0] - point).T
    if not (np.vecdot(offsets.T, offsets.T) > 4).all():
        return None
    return Fold(group, point, peaks.root[0, 0])
