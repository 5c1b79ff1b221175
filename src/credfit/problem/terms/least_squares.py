"""The commonest fit, in as few array operations as it can take."""

from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import EPSILON, triangular_root
from credfit.engine.differences import Expansion
from credfit.noise.base import LOG_ROOT_TAU
from credfit.problem.parameters import Parameters
from credfit.problem.part import Part
from credfit.problem.points import Points, of_sources
from credfit.problem.signature import Signature
from credfit.problem.terms.base import judged
from credfit.problem.terms.independent import Independent


class LeastSquares(Independent):
    """Gaussian errors and nothing else. They are known, or all equal to the fitted ``scatter``."""

    is_quadratic = True

    def __init__(self, part: Part, signature: Signature, parameters: Parameters) -> None:
        super().__init__(part, signature, parameters)
        self.scatter: int | None = None
        if self.fitted:
            self.scatter, unit = self.fitted["sd"]
            # Residuals below this are rounding, not noise.
            largest = float(np.abs(self.points.y).max())
            self.least_scatter = max(8 * EPSILON * largest / unit, 1e-150)
        self.use(self.points)

    def use(self, points: Points) -> None:
        self.points, self._count = points, points.count
        sd = self.fitted["sd"].factor if self.fitted else points.settings["sd"]
        sd = sd if np.ndim(sd) else np.full(points.y.shape[-1], sd)
        self._weight = points.masked(1 / sd)
        self._log_height = points.masked(-LOG_ROOT_TAU - np.log(sd)).sum(axis=-1)

    def of_curve(self, curve: Floats, values: Floats, sources: Indices | None) -> Floats:
        residuals = self._unscaled_residuals(curve, sources)
        return self.of_squares(np.einsum("ij,ij->i", residuals, residuals), values, sources)

    def whitened(self, vectors: Floats) -> Floats:
        return vectors * self._weight

    def of_squares(self, squares: Floats, values: Floats, sources: Indices | None = None) -> Floats:
        scale = None if self.scatter is None else values[self.scatter]
        return np.where(squares < np.inf, self._from_squares(squares, sources, scale), np.nan)

    def adequacy_from(self, log_likelihood: Floats, sources: Indices | None) -> Floats:
        """``adequacy``, without a call of the model."""
        log_height, count = self._constants(sources)
        verdict: Floats = judged(2 * (log_height - log_likelihood), count) * (self.scatter is None)
        return verdict

    def linearise(
        self, points: Floats, steps: Floats | None, exact: bool, sources: Indices | None
    ) -> Expansion:
        curve = self._dual_curve(points, self.parameters.values(points.T), steps, sources)
        weight = of_sources(self._weight, sources)
        jacobian = np.zeros((*points.shape, weight.shape[-1]))
        for index, derivative in curve.derivatives.items():
            np.multiply(derivative, weight, out=jacobian[:, index])
        residuals = self._unscaled_residuals(curve.value, sources)
        squares = np.einsum("ij,ij->i", residuals, residuals)
        gradient = (jacobian @ residuals[..., None])[..., 0]
        if not np.isfinite(gradient).all():  # 0 * inf, as in the derivative of x**b at x = 0
            jacobian[~np.isfinite(jacobian)] = 0.0
            gradient = (jacobian @ residuals[..., None])[..., 0]
        root = triangular_root(jacobian.transpose(0, 2, 1))
        if self.scatter is None:
            return Expansion(points, self._from_squares(squares, sources), gradient, root)
        unscaled = Expansion(points, squares, gradient, root)
        return self._with_scatter(unscaled, self.scatter, exact, sources)

    def _unscaled_residuals(self, curve: Floats, sources: Indices | None) -> Floats:
        residuals: Floats = of_sources(self.points.y, sources) - curve
        weight = of_sources(self._weight, sources)
        residuals *= weight
        if self.points.present is not None and np.isnan(residuals).any():
            residuals[weight == 0] = 0.0  # the model may be undefined where there is no point
        return residuals

    def _constants(self, sources: Indices | None) -> tuple[Any, Any]:
        """The log likelihood of a perfect fit at unit scale, and the number of points."""
        return of_sources(self._log_height, sources, 0), of_sources(self._count, sources, 0)

    def _from_squares(self, squares: Floats, sources: Indices | None, scale: Any = None) -> Floats:
        log_height, count = self._constants(sources)
        if scale is not None:
            log_height, squares = log_height - count * np.log(scale), squares / scale**2
        result: Floats = log_height - 0.5 * squares
        return result

    def _with_scatter(
        self, unscaled: Expansion, index: int, exact: bool, sources: Indices | None
    ) -> Expansion:
        """Bring in the fitted scale, first moving it to the residuals' size if that gains much.

        Newton steps alone would take one iteration for each factor of two.
        """
        points, squares, gradient, root = unscaled
        prior, count = self.parameters.priors[index], self._constants(sources)[1]
        matching = np.fmax(np.sqrt(squares / count), self.least_scatter)
        options = np.stack([points[:, index], np.log(matching) if prior.logarithmic else matching])
        scales = np.exp(options) if prior.logarithmic else options
        values = self._from_squares(squares, sources, scales)
        scores = values + prior.log_density(options)
        low, high = prior.bounds
        moves = (scores[1] > scores[0] + 2) & (options[1] > low) & (options[1] < high)
        chosen = (moves & (not exact)).astype(np.intp), np.arange(len(points))
        scale = scales[chosen]
        points = points.copy()
        points[:, index] = options[chosen]
        per_coordinate = 1.0 if prior.logarithmic else 1 / scale
        gradient = gradient / scale[:, None] ** 2
        gradient[:, index] = count * ((matching / scale) ** 2 - 1) * per_coordinate
        own_row = np.zeros_like(points)
        own_row[:, index] = np.sqrt(2 * count) * per_coordinate
        root = np.concatenate([root / scale[:, None, None], own_row[:, None]], axis=1)
        return Expansion(points, values[chosen], gradient, root)
