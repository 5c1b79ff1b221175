"""The posterior of a ``FitProblem``, in the forms that the peers take."""

from contextlib import contextmanager

import numpy as np

from benchmarks import fit_models

CHUNK_VALUES = 32_000  # a batch of this size stays in the processor's cache


def bounds(problem):
    return np.array(list(problem.ranges.values())).T


def log_likelihood(problem, parameters):
    residuals = (problem.y - problem.model(problem.x, *parameters)) * (1 / problem.errors)
    return -0.5 * (residuals * residuals).sum(axis=-1)


def scalar_density(problem):
    low, high = bounds(problem)
    weights = 1 / problem.errors

    def log_density(point):
        if ((point < low) | (point > high)).any():
            return -np.inf
        residuals = (problem.y - problem.model(problem.x, *point.tolist())) * weights
        return -0.5 * (residuals @ residuals)

    return log_density


def batched_density(problem):
    low, high = bounds(problem)
    weights = 1 / problem.errors
    rows = max(1, CHUNK_VALUES // problem.y.size)

    def log_density(points):
        values = np.full(len(points), -np.inf)
        inside = np.flatnonzero(((points > low) & (points < high)).all(axis=1))
        for first in range(0, inside.size, rows):
            chunk = inside[first : first + rows]
            residuals = problem.model(problem.x, *points[chunk].T[..., None]) - problem.y
            residuals *= weights
            values[chunk] = -0.5 * np.vecdot(residuals, residuals)
        return values

    return log_density


class Whitened:
    """Unbounded coordinates in which ``draws`` of the posterior have unit covariance.

    NUTS with a unit mass here is NUTS with the ideal dense mass, and has nothing left to learn.
    """

    def __init__(self, problem, draws):
        self.problem = problem
        self.low, self.high = bounds(problem)
        logits = self.logits(draws)
        self.centre = logits.mean(axis=0)
        self.factor = np.linalg.cholesky(np.cov(logits.T)).T

    def logits(self, points):
        return np.log(points - self.low) - np.log(self.high - points)

    def shares(self, position, xp):
        """How far along its prior range each parameter lies."""
        return 1 / (1 + xp.exp(-self.centre - xp.dot(position, self.factor)))

    def parameters(self, positions):
        return self.low + (self.high - self.low) * self.shares(positions, np)

    def log_density(self, position, xp):
        """Trace the user's own model with the array library ``xp``."""
        shares = self.shares(position, xp)
        point = shares * (self.high - self.low) + self.low
        with models_use(xp):
            fit = log_likelihood(self.problem, [point[i] for i in range(self.low.size)])
        return fit + xp.log(shares * (1 - shares)).sum()


class Centred(Whitened):
    """Unbounded coordinates with their origin at ``optimum``, whose shape is left to be learned.

    They share one unit, the typical posterior sd. Without it, the fixed ridge that BlackJAX adds
    to its estimate of the covariance would swamp a narrow posterior.
    """

    def __init__(self, problem, draws, optimum):
        super().__init__(problem, draws)
        self.centre = self.logits(optimum)
        self.factor = float(np.exp(np.log(self.logits(draws).std(axis=0)).mean()))


@contextmanager
def models_use(xp):
    fit_models.np = xp
    try:
        yield
    finally:
        fit_models.np = np
