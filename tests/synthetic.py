"""A catalogue of two-dimensional posteriors of differing shapes, for the engine by itself."""

from functools import cache

import numpy as np

from credfit.engine.target import Target
from validation.truth import on_grid


def gaussian(a, b, k):
    return -0.5 * (((a - 1 - k) / 0.4) ** 2 + ((b - k * (a - 1 - k)) / 0.5) ** 2)


def piled(a, b, k):
    return -(1 + k) * a - 0.5 * (b + k) ** 2


def banana(a, b, k):
    return -0.5 * (((a - 4) / 0.7) ** 2 + ((b + 2 - 0.4 * (1 + k) * (a - 4) ** 2) / 0.3) ** 2)


def two_modes(a, b, k):
    near, far = (a - 2) ** 2 + (b + 3) ** 2, (a - 6) ** 2 + (b - 3) ** 2
    return np.logaddexp(-near / 0.4, -far / 0.3 - 0.5 * k)


SHAPES = (gaussian, piled, banana, two_modes)


def box(k):
    return {"a": (0.0, 8.0 + k), "b": (-8.0, 8.0 + 2 * k)}


@cache
def truth(shape, k):
    return on_grid(lambda a, b: shape(a, b, k), box(k), (1200, 300))


class Shapes(Target):
    """Each source is a shape and its variant ``k``, with a uniform prior on a box of its own."""

    batched = True

    def __init__(self, members):
        self.members, self.sources = list(members), len(members)
        ends = np.array([list(box(k).values()) for _, k in members])
        self.low, self.high = ends[..., 0], ends[..., 1]
        self.width = self.high - self.low
        self.hint = np.full(self.low.shape, np.nan)
        self.improper = self.unranged = self.linear = np.zeros(2, dtype=bool)

    def log_prior(self, points):
        inside = ((points >= self.low[..., None]) & (points <= self.high[..., None])).all(axis=1)
        return np.where(inside, -np.log(self.width).sum(axis=1, keepdims=True), -np.inf)

    def log_likelihood(self, points, wanted):
        members = self.members * len(points) if self.sources == 1 else self.members
        values = [shape(*own, k) for (shape, k), own in zip(members, points, strict=True)]
        return np.where(wanted, values, -np.inf)

    def draw(self, rng, count):
        return self.low[..., None] + self.width[..., None] * rng.random((*self.low.shape, count))

    def take(self, sources):
        return Shapes([self.members[source] for source in sources])
