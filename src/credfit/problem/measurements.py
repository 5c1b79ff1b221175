"""The likelihood of measurements under a model, and its derivatives."""

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import EPSILON, triangular_root
from credfit.engine.differences import Expansion
from credfit.errors import InputError
from credfit.problem.dataset import Dataset, arrays_in
from credfit.problem.function import BatchingFailed
from credfit.problem.likelihood import Likelihood
from credfit.problem.model import Model
from credfit.problem.noise import Gaussian
from credfit.problem.parameters import Parameters
from credfit.problem.signature import Signature

SCATTER = "scatter"


class Measurements(Likelihood):
    """A model, a data set and its noise."""

    function: Model

    def __init__(self, signature: Signature, parameters: Parameters, dataset: Dataset) -> None:
        self.signature, self.parameters, self.dataset = signature, parameters, dataset
        fitted = dataset.errors is None and SCATTER in parameters.slots
        self.scatter = parameters.names.index(SCATTER) if fitted else None
        sd = dataset.errors
        if sd is None:
            sd = np.full(len(dataset.y), float(parameters.fixed.get(SCATTER, 1)))
            if not 0 < sd[0] < np.inf:
                raise InputError(f"{SCATTER} must be positive and finite, not {sd[0]}")
        self.noise = Gaussian(sd)
        self.size = int(np.prod(dataset.shape))
        self._picks: Indices | slice = dataset.used
        # Residuals below this are rounding, not noise.
        self.least_scatter = max(8 * EPSILON * float(np.abs(dataset.y).max()), 1e-150)

    def bind(self, probes: Floats) -> None:
        """Call the model for the first time, to learn how its output lines up with y."""
        self.function = Model(self.signature, self.parameters, self.dataset.x, probes)
        order = np.arange(self.function.outputs, dtype=float).reshape(self.function.shape)
        conformed = self.dataset.conform(order, "the model's output")
        if order.size != conformed.size:
            self._picks = conformed.ravel()[self.dataset.used].astype(np.intp)

    def predict(self, values: Floats) -> Floats:
        """The model at the points in use, (rows, points)."""
        return self.function(values)[:, self._picks]

    def __call__(self, values: Floats) -> Floats:
        residuals = self.noise.residuals(self.dataset.y, self.predict(values))
        squares = np.einsum("ij,ij->i", residuals, residuals)
        scale = 1.0 if self.scatter is None else values[self.scatter]
        result = self.noise.log_likelihood(squares, scale)
        return np.where(squares < np.inf, result, np.nan)

    def linearise(self, points: Floats, steps: Floats | None, exact: bool) -> Expansion:
        """Expand around ``points`` (rows, parameters), by differences if given ``steps``."""
        values = self.parameters.values(points.T)
        rows, dimension = points.shape
        jacobian = np.zeros((rows, dimension, self.noise.points))
        if steps is None:
            prediction = self._differentiate(values, jacobian)
        else:
            prediction = self._difference(points, steps, jacobian)
        residuals = self.noise.residuals(self.dataset.y, prediction)
        squares = np.einsum("ij,ij->i", residuals, residuals)
        gradient = (jacobian @ residuals[..., None])[..., 0]
        if not np.isfinite(gradient).all():  # 0 * inf, as in the derivative of x**b at x = 0
            jacobian[~np.isfinite(jacobian)] = 0.0
            gradient = (jacobian @ residuals[..., None])[..., 0]
        root = triangular_root(jacobian.transpose(0, 2, 1))
        if self.scatter is None:
            return Expansion(points, self.noise.log_likelihood(squares), gradient, root)
        return self._with_scatter(Expansion(points, squares, gradient, root), self.scatter, exact)

    def _differentiate(self, values: Floats, jacobian: Floats) -> Floats:
        try:
            prediction, derivatives = self.function.differentiate(values)
        except Exception as error:
            raise BatchingFailed from error
        for index, derivative in derivatives.items():
            np.multiply(derivative[:, self._picks], self.noise.weight, out=jacobian[:, index])
            if self.parameters.logarithmic[index]:
                jacobian[:, index] *= values[index, :, None]
        return prediction[:, self._picks]

    def _difference(self, points: Floats, steps: Floats, jacobian: Floats) -> Floats:
        varied = np.flatnonzero(~self.nuisance())
        stencil = np.repeat(points.T[:, :, None], len(varied) + 1, axis=2)
        stencil[varied, :, np.arange(1, len(varied) + 1)] += steps.T[varied]
        taken = ((points + steps) - points)[:, varied, None]
        predictions = self.predict(self.parameters.values(stencil.reshape(len(stencil), -1)))
        predictions = predictions.reshape(len(points), len(varied) + 1, -1)
        jacobian[:, varied] = (predictions[:, 1:] - predictions[:, :1]) * self.noise.weight / taken
        return predictions[:, 0]

    def _with_scatter(self, unscaled: Expansion, index: int, exact: bool) -> Expansion:
        """Bring in the fitted scale, first moving it to the residuals' size if that gains much.

        Newton steps alone would take one iteration for each factor of two.
        """
        points, squares, gradient, root = unscaled
        prior, count = self.parameters.priors[index], self.noise.points
        matching = np.maximum(np.sqrt(squares / count), self.least_scatter)
        options = np.stack([points[:, index], np.log(matching) if prior.logarithmic else matching])
        scales = np.exp(options) if prior.logarithmic else options
        values = self.noise.log_likelihood(squares, scales)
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

    def nuisance(self) -> Mask:
        return np.equal(
            np.arange(len(self.parameters.names)), -1 if self.scatter is None else self.scatter
        )

    def adequacy(self, log_likelihood: Floats) -> Floats:
        """1 where chi-square is as small as the errors promise, else -1; 0 without errors."""
        count = self.noise.points
        typical = self.noise.log_likelihood(np.array(count + 4 * np.sqrt(2 * count)))
        return np.where(log_likelihood > typical, 1.0, -1.0) * (self.scatter is None)

    def guess(self, rng: np.random.Generator, count: int) -> Floats:
        """Sizes that suit a place in x, a length or rate in x, a level of y, or a pure number."""
        predictors = [a.ravel() for a in arrays_in(self.dataset.x) if a.dtype.kind in "fi"]
        x = np.concatenate([a[:: len(a) // 256 + 1] for a in predictors] or [np.ones(1)])
        x = x[np.isfinite(x)] if np.isfinite(x).any() else np.ones(1)
        span = float(np.ptp(x)) or 1.0
        level = float(np.abs(self.dataset.y).max()) or 1.0
        kinds = [
            super().guess(rng, count),
            10 ** rng.uniform(-0.5, 0.7, count),
            rng.choice(x, count) + rng.normal(0, 0.02 * span, count),
            span * 10 ** rng.uniform(-2.2, 0.3, count),
            10 ** rng.uniform(-0.5, 2.2, count) / span,
            level * 10 ** rng.uniform(-1.5, 0.5, count),
            span ** rng.integers(-3, 3, count) * level ** rng.integers(-1, 2, count),
        ]
        chosen: Floats = np.choose(rng.integers(len(kinds), size=count), kinds)
        return chosen
