"""The posterior of a ``FitProblem``, in the forms that the peers take."""

from contextlib import contextmanager

import numpy as np

CHUNK_VALUES = 32_000  # a batch of this size stays in the processor's cache


def scalar_density(problem):
    low, high = problem.box
    log_likelihood = problem.log_likelihood

    def log_density(point):
        if ((point < low) | (point > high)).any():
            return -np.inf
        return log_likelihood(np, point.tolist())

    return log_density


def batched_density(problem):
    if not problem.batches:
        one = scalar_density(problem)
        return lambda points: np.array([one(point) for point in points])
    low, high = problem.box
    rows = max(1, CHUNK_VALUES // problem.y.size)
    as_columns = (..., *[None] * problem.y.ndim)

    def log_density(points):
        values = np.full(len(points), -np.inf)
        inside = np.flatnonzero(((points > low) & (points < high)).all(axis=1))
        for first in range(0, inside.size, rows):
            chunk = inside[first : first + rows]
            values[chunk] = problem.log_likelihood(np, list(points[chunk].T[as_columns]))
        return np.fmax(values, -np.inf)  # emcee refuses NaN

    return log_density


def logits(problem, points):
    low, high = problem.box
    return np.log(points - low) - np.log(high - points)


def from_logits(problem, logits, xp=np):
    """The points, and the log of their Jacobian up to a constant."""
    low, high = problem.box
    shares = 1 / (1 + xp.exp(-logits))
    return shares * (high - low) + low, xp.log(shares * (1 - shares)).sum(axis=-1)


@contextmanager
def in_place_of_numpy(xp, model):
    model.__globals__["np"] = xp
    try:
        yield
    finally:
        model.__globals__["np"] = np


class Whitened:
    """Unbounded coordinates in which ``draws`` of the posterior have unit covariance.

    NUTS with a unit mass here is NUTS with the ideal dense mass, and has nothing left to learn.
    """

    def __init__(self, problem, draws):
        self.problem = problem
        self.centre = logits(problem, draws).mean(axis=0)
        self.factor = np.linalg.cholesky(np.atleast_2d(np.cov(logits(problem, draws).T))).T

    def points(self, positions):
        return from_logits(self.problem, self.centre + np.dot(positions, self.factor))[0]

    def log_density(self, position, xp):
        """Trace the user's own model with the array library ``xp``."""
        unbounded = self.centre + xp.dot(position, self.factor)
        point, log_jacobian = from_logits(self.problem, unbounded, xp)
        with in_place_of_numpy(xp, self.problem.model):
            fit = self.problem.log_likelihood(xp, [point[i] for i in range(self.centre.size)])
        return fit + log_jacobian


class Centred(Whitened):
    """Unbounded coordinates with their origin at ``optimum``, whose shape is left to be learned.

    They share one unit, the typical posterior sd. Without it, the fixed ridge that BlackJAX adds
    to its estimate of the covariance would swamp a narrow posterior.
    """

    def __init__(self, problem, draws, optimum):
        self.problem = problem
        self.centre = logits(problem, optimum)
        self.factor = float(np.exp(np.log(logits(problem, draws).std(axis=0)).mean()))
