"""Gaussian points that are correlated: by a covariance matrix, by calibration, or by both.

After whitening, the residuals have the covariance 1 + A.T @ A, where A has a row for each
calibration component. So the factors are integrated out through the small matrix 1 + A @ A.T,
unless they are parameters.
"""

from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import EPSILON, times, triangular_root
from credfit.engine.differences import Expansion
from credfit.noise.base import LOG_ROOT_TAU
from credfit.problem.covariance import Whitening
from credfit.problem.parameters import Parameters
from credfit.problem.part import Part
from credfit.problem.points import Points
from credfit.problem.signature import Signature
from credfit.problem.terms.base import Term
from credfit.problem.terms.factors import Factors

_LEAST_ROWS = 128  # so that reading a large matrix does not take longer than multiplying by it


class _Frame(NamedTuple):
    """Each row's axes, on which the noise apart from calibration is standard normal."""

    points: Points
    whitening: Whitening | None
    weight: Floats  # (rows or 1, points)

    def forward(self, vectors: Floats) -> Floats:
        """Whiten (rows, vectors, points)."""
        if self.points.present is not None:
            vectors = np.where(self.points.present[:, None], vectors, 0.0)
        turned = vectors if self.whitening is None else self.whitening.forward(vectors)
        return turned * self.weight[:, None]

    def backward(self, vectors: Floats) -> Floats:
        """The transpose of ``forward``."""
        vectors = vectors * self.weight[:, None]
        return vectors if self.whitening is None else self.whitening.backward(vectors)

    def offsets(self, model: Floats) -> Floats:
        return self.forward((self.points.y - model)[:, None])[:, 0]

    @property
    def log_height(self) -> Any:
        log_weights = np.log(self.weight)
        if self.whitening is None:
            return self.points.masked(log_weights - LOG_ROOT_TAU).sum(axis=-1)
        constant = self.whitening.log_determinant - self.points.count * LOG_ROOT_TAU
        return log_weights.sum(axis=-1) + constant


class _Solution(NamedTuple):
    """The calibration components that suit the data best, and what they leave."""

    spreads: Floats  # A, (rows, components, points)
    gains: Floats  # turns whitened residuals into components
    components: Floats
    left: Floats


class Correlated(Term):
    def __init__(self, part: Part, signature: Signature, parameters: Parameters) -> None:
        super().__init__(part, signature, parameters)
        calibration, count = self.dataset.calibration, self.dataset.layout.count
        self._calibrated = Factors(self)
        self._loadings: Floats = np.empty((0, count))
        if calibration is not None and not self._calibrated:
            self._loadings = calibration.loadings
        self._whitening = self.dataset.whitening
        self._is_grouped = self._whitening is None and bool(calibration and calibration.is_grouped)
        self.log_concave = self.additive = calibration is None
        self.is_quadratic = calibration is None and not self.fitted
        self.size *= 1 if self._is_grouped else 1 + len(self._loadings) // 2
        is_shared = self._whitening is not None and self._whitening.matrix.ndim == 2
        self.least_rows = min(_LEAST_ROWS, 2**22 // self.size) if is_shared else 1
        if self._whitening is not None and not is_shared:
            self.size *= count

    def of_curve(self, curve: Floats, values: Floats, sources: Indices | None) -> Floats:
        model = self._calibrated(curve, values[..., None])
        return self._log_likelihood(self._frame(values, sources), model)

    @property
    def may_thin(self) -> bool:
        return self._whitening is None and not self._calibrated

    def keep_only(self, chosen: Indices) -> None:
        super().keep_only(chosen)
        self._loadings = self._loadings[:, chosen]

    def whitened(self, vectors: Floats) -> Floats:
        return self._frame(np.empty((0, 1)), None).forward(vectors[:, None])[:, 0]

    def of_squares(self, squares: Floats, values: Floats) -> Floats:
        result: Floats = self._frame(values, None).log_height - 0.5 * squares
        return result

    def weights(self, curve: Floats, values: Floats) -> Floats:
        return np.sqrt(_precisions(self._frame(values, None)))[0]

    def _log_likelihood(self, frame: _Frame, model: Floats) -> Floats:
        offsets = frame.offsets(model)
        squares = np.vecdot(offsets, offsets)
        if self._is_grouped:  # the small matrix is diagonal
            signal = frame.forward(model[:, None])[:, 0]
            pulls = (signal * offsets) @ self._loadings.T
            sizes = 1 + (signal * signal) @ (self._loadings**2).T
            squares *= 1 + 64 * EPSILON  # or rounding could leave a huge misfit negative
            squares += (np.log(sizes) - pulls * pulls / sizes).sum(axis=1)
        elif len(self._loadings):
            # With the residuals as a last row, the factor's last pivot is what they leave.
            rows = np.concatenate([self._spreads(frame, model), offsets[:, None]], axis=1)
            gram, usable = _plus_identity(rows)
            pivots = np.linalg.cholesky(gram).diagonal(axis1=1, axis2=2)
            squares = pivots[:, -1] ** 2 - 1 + 2 * np.log(pivots[:, :-1]).sum(axis=1)
            squares[~usable] = np.nan
        return np.where(squares < np.inf, frame.log_height - 0.5 * squares, np.nan)

    def linearise(
        self, points: Floats, steps: Floats | None, exact: bool, sources: Indices | None
    ) -> Expansion:
        values = self.parameters.values(points.T)
        frame, curve = (
            self._frame(values, sources),
            self._dual_curve(points, values, steps, sources),
        )
        curve = self._calibrated(curve, self._dual_columns(values))
        spreads, gains, components, left = self._solve(frame, curve.value)
        jacobian = np.zeros((*points.shape, left.shape[1]))
        for index, derivative in curve.derivatives.items():
            jacobian[:, index] = frame.points.masked(derivative)
        jacobian[~np.isfinite(jacobian)] = 0.0
        whitened = frame.forward(jacobian * (1 + components @ self._loadings)[:, None])
        # A larger model has larger calibration errors, which lowers the density's height.
        widening = (frame.backward(gains) * self._loadings).sum(axis=1)
        gradient = times(whitened, left) - times(jacobian, widening)
        absorbed = whitened @ gains.mT
        root = np.concatenate([whitened - absorbed @ spreads, absorbed], axis=2).mT
        widths = np.zeros_like(jacobian[:, :, : left.shape[1] * bool(self.fitted)])
        for name, (slot, factor) in self.fitted.items():
            per_coordinate = values[slot, :, None] if self.parameters.logarithmic[slot] else 1
            growth = 1.0 if frame.whitening is None else frame.whitening.growth
            rate = frame.points.settings[name] * factor * per_coordinate * growth * frame.weight**2
            rate = rate if frame.whitening else frame.points.masked(rate)
            expected = 1 - (spreads * gains).sum(axis=1)
            gradient[:, slot] += np.vecdot(left * left - expected, rate * np.ones_like(left))
            widths[:, slot] += np.sqrt(2) * expected * rate
        root = triangular_root(np.concatenate([root, widths.mT], axis=1))
        return Expansion(points, self._log_likelihood(frame, curve.value), gradient, root)

    def pointwise(self, values: Floats, sources: Indices | None) -> Floats:
        frame = self._frame(values, sources)
        spreads, gains, _, left = self._solve(frame, self._model(values, sources))
        absorbed = (frame.backward(spreads) * frame.backward(gains)).sum(axis=1)
        precision = _precisions(frame) - absorbed
        pull = frame.backward(left[:, None])[:, 0]
        terms = 0.5 * (np.log(precision) - pull * pull / precision) - LOG_ROOT_TAU
        masked: Floats = frame.points.masked(terms)
        return masked

    def residuals(self, values: Floats, sources: Indices | None) -> Floats:
        frame, model = self._frame(values, sources), self._model(values, sources)
        offsets, spreads = frame.offsets(model), self._spreads(frame, model)
        sizes, axes = np.linalg.eigh(_plus_identity(spreads)[0])
        directions = axes.mT @ spreads
        shrink = times(directions, offsets) / (sizes + np.sqrt(sizes))
        offsets = offsets - times(directions.mT, shrink)
        if frame.whitening is not None:
            offsets = frame.whitening.turn_back(offsets[:, None])[:, 0]
        residuals: Floats = frame.points.masked(offsets, np.nan)
        return residuals

    def simulate(self, values: Floats, sources: Indices | None, rng: np.random.Generator) -> Floats:
        frame, model = self._frame(values, sources), self._model(values, sources)
        noise: Floats = rng.standard_normal(model.shape) / frame.weight
        if frame.whitening is not None:
            noise = frame.whitening.undo(noise[:, None])[:, 0]
        factors = 1 + rng.standard_normal((len(model), len(self._loadings))) @ self._loadings
        replicates: Floats = frame.points.masked(model * factors + noise, np.nan)
        return replicates

    def _model(self, values: Floats, sources: Indices | None) -> Floats:
        model: Floats = self._calibrated(self.curve(values, sources), values[..., None])
        return model

    def _frame(self, values: Floats, sources: Indices | None) -> _Frame:
        points = self._points(values[..., None], sources)
        ones = np.ones((1, points.y.shape[-1]))
        if self._whitening is None:
            return _Frame(points, None, ones / points.noise.spread(None, **points.settings))
        whitening = self._whitening.at(sources)
        scatter = points.settings.get("scatter", 0.0)
        return _Frame(points, whitening, ones / np.sqrt(1 + whitening.growth * scatter**2))

    def _spreads(self, frame: _Frame, model: Floats) -> Floats:
        return frame.forward(model[:, None] * self._loadings)

    def _solve(self, frame: _Frame, model: Floats) -> _Solution:
        offsets, spreads = frame.offsets(model), self._spreads(frame, model)
        gains = np.linalg.inv(_plus_identity(spreads)[0]) @ spreads
        components = times(gains, offsets)
        return _Solution(spreads, gains, components, offsets - times(spreads.mT, components))


def _precisions(frame: _Frame) -> Floats:
    """The diagonal of the inverse covariance, apart from calibration."""
    if frame.whitening is None:
        return frame.weight**2
    diagonal: Floats = ((frame.weight**2)[:, None] @ frame.whitening.matrix**2)[:, 0]
    return diagonal


def _plus_identity(rows: Floats) -> tuple[Floats, Any]:
    """1 + rows @ rows.T, fit to be factorised whatever the rounding, and where it is finite."""
    gram, identity = rows @ rows.mT, np.eye(rows.shape[1])
    usable = np.abs(gram).sum(axis=(1, 2)) < 1e300
    gram[~usable] = 0.0
    return gram * (
        1 + 8 * (len(identity) + np.sqrt(rows.shape[2])) * EPSILON * identity
    ) + identity, usable
