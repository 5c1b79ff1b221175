"""The few directions in which a data set's model curve varies over the posterior."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import triangular_root
from credfit.problem.likelihood import CHUNK_VALUES
from credfit.problem.terms.base import Term


class Span:
    """A curve is the first one given, plus coefficients times ``axes`` over ``weights``.

    The axes are orthonormal, so a coefficient is in units of the noise.
    """

    def __init__(self, term: Term, values: Floats, curves: Floats, resolution: float) -> None:
        """``curves`` (count, points) belong to ``values``, and the first to the peak."""
        self.term, self.centre = term, curves[0].copy()
        self.weights = term.weights(self.centre, values[:, :1])
        deviations = curves - self.centre
        deviations *= self.weights
        squares, mixes = np.linalg.eigh(deviations @ deviations.T)
        kept = squares > max(len(curves) * resolution**2, 1e-14 * squares[-1])
        sizes = np.sqrt(squares[kept])
        self.axes: Floats = (mixes[:, kept] / sizes).T @ deviations
        self.coefficients: Floats = (mixes[:, kept] * sizes).T  # (axes, count), of the curves
        self._shapes, self._root = self.axes / self.weights, None
        if term.is_quadratic:
            misfit = self.centre - term.points.y
            self._root = triangular_root(term.whitened(np.vstack([self._shapes, misfit])).T)

    def log_likelihood(self, coefficients: Floats, values: Floats) -> Floats:
        """For coefficients (axes, count). Least squares need never form the curves."""
        if self._root is not None:
            residuals = self._root[:, :-1] @ coefficients + self._root[:, -1:]
            return self.term.of_squares(np.einsum("kn,kn->n", residuals, residuals), values)
        result = np.empty(values.shape[1])
        size = max(self.term.least_rows, CHUNK_VALUES // self.term.size)
        for first in range(0, len(result), size):
            rows = slice(first, first + size)
            curves = coefficients[:, rows].T @ self._shapes
            curves += self.centre
            result[rows] = self.term.of_curve(curves, values[:, rows], None)
        return result
