"""Reference posteriors for models in which some parameters enter linearly.

Given the others, those parameters and an unknown scatter have a closed-form posterior, so
only a few dimensions are left to a grid or to importance sampling.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from validation.problem import FitProblem

CHUNK = 500


@dataclass(frozen=True)
class Separable:
    problem: FitProblem
    linear: tuple[str, ...]

    def columns(self, others):
        """The whitened design matrix with the data as its last column: (batch, points, k + 1)."""
        problem = self.problem
        others = {name: np.asarray(value)[:, None] for name, value in others.items()}
        zeros = dict.fromkeys(self.linear, 0.0)
        with np.errstate(all="ignore"):
            base = problem.model(problem.x, **others, **zeros)
            parts = [
                problem.model(problem.x, **others, **zeros | {name: 1.0}) - base
                for name in self.linear
            ]
            stacked = np.stack(np.broadcast_arrays(*parts, problem.y - base), axis=-1)
        return stacked / np.reshape(1.0 if problem.errors is None else problem.errors, (-1, 1))

    def triangles(self, others):
        """The R of each batch member's QR. Its last entry squared is the least chi-square."""
        count = len(next(iter(others.values())))
        chunks = (
            {name: value[first : first + CHUNK] for name, value in others.items()}
            for first in range(0, count, CHUNK)
        )
        return np.concatenate([np.linalg.qr(self.columns(chunk), mode="r") for chunk in chunks])

    @property
    def freedom(self):
        return self.problem.y.size - len(self.linear)

    @np.errstate(all="ignore")
    def log_marginal(self, triangles):
        """ln L integrated over the linear parameters, and over ln scatter if that is unknown."""
        diagonal = np.abs(np.diagonal(triangles, axis1=1, axis2=2))
        half, errors = self.freedom / 2, self.problem.errors
        total = -np.log(diagonal[:, :-1]).sum(axis=1) - half * np.log(2 * np.pi)
        if errors is None:
            total += special.gammaln(half) - np.log(2) - half * np.log(diagonal[:, -1] ** 2 / 2)
        else:
            errors = np.broadcast_to(errors, self.problem.y.shape)
            total -= diagonal[:, -1] ** 2 / 2 + np.sum(np.log(errors))
        return np.where(np.isfinite(total), total, -np.inf)

    @np.errstate(all="ignore")
    def complete(self, others, rng):
        """Draw the remaining parameters. Returns all values, and ln(L / the draw's density)."""
        triangles = self.triangles(others)
        log_weights = self.log_marginal(triangles)
        triangles[np.isinf(log_weights)] = np.eye(len(self.linear) + 1)
        values, noise = dict(others), rng.standard_normal((len(triangles), len(self.linear)))
        if self.problem.errors is None:
            chi = np.sqrt(rng.chisquare(self.freedom, len(triangles)))
            values["scatter"] = np.abs(triangles[:, -1, -1]) / chi
            noise *= values["scatter"][:, None]
            log_weights += np.log(values["scatter"])
        right = triangles[:, :-1, -1] + noise
        solution = np.linalg.solve(triangles[:, :-1, :-1], right[..., None])[..., 0]
        return values | dict(zip(self.linear, solution.T, strict=True)), log_weights
