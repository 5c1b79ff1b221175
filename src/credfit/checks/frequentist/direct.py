"""The commonest case: least squares on one data set, from a start near the answer.

The engine's batches cost more to set up than such a fit takes. So try plain Gauss-Newton steps
on single numbers first, and leave to the engine whatever they do not settle beyond doubt.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.checks.frequentist.refit import FINE, ROUNDING
from credfit.problem.dual import SEED, Dual
from credfit.problem.predictors import map_arrays
from credfit.problem.terms.base import judged
from credfit.problem.terms.least_squares import LeastSquares

_ITERATIONS = 30
_SHORTEST = 0.01  # of a full step
_STEP = 1e-7  # of a value
_MANY = 500  # points, with which derivatives cost less than differences
_NEARLY = 1e-9  # in the log likelihood; enough once the values have settled to ``_DIGITS``
_DIGITS = 1e-7
_BLURRED = 1e-12  # in the log likelihood; differences cannot be relied on to gain less
_ENTANGLED = 1e8  # a marginal variance over a conditional one; normal equations lose that much
_ENOUGH_TO_JUDGE = 20  # degrees of freedom


class Direct(NamedTuple):
    """In the coordinates of all parameters, any fitted scatter among them."""

    point: Floats
    log_likelihood: float
    factor: Floats  # factor @ factor.T is the covariance
    chi2: float


def direct_maximum(term: LeastSquares, start: Floats) -> Direct | None:
    """None unless the steps converge, inside the bounds, on a fit that explains the data."""
    parameters = term.parameters
    size = len(start) - (term.scatter is not None)
    if parameters.units or term.dataset.unit is not None or any(term.dataset.x_units):
        return None
    if not size or math.isnan(start[:size].sum()):
        return None
    try:
        return _Fit(term, size).run(start[:size])
    except Exception:  # the engine finds out whether the model or only its derivative fails
        return None


def looks_like_noise(y: Floats, residuals: Floats, parameters: int) -> bool:
    """For data without errors: whether the residuals are small and show no pattern."""
    squares, count = residuals @ residuals, len(y)
    return bool(
        count >= _ENOUGH_TO_JUDGE + parameters
        and squares < 0.25 * count * y.var()
        and residuals[1:] @ residuals[:-1] < 2.5 * squares / math.sqrt(count)
    )


class _Fit:
    def __init__(self, term: LeastSquares, size: int) -> None:
        self.term, self.size, self.layout = term, size, term.dataset.layout
        self.slots, self.fixed = term.parameters.taken_by(term.signature)
        self.weight = 1.0 if term.scatter is not None else 1 / term.points.settings["sd"]
        self._moves = np.eye(size, size + 1)
        self.x = map_arrays(term.dataset.x, _read_only)

    def run(self, point: Floats) -> Direct | None:
        size, count, is_scaled = self.size, self.layout.count, self.term.scatter is not None
        low, high = self.term.parameters.low[:size], self.term.parameters.high[:size]
        is_bounded = any(map(math.isfinite, low.tolist() + high.tolist()))
        # Differences are quicker, but for the fewest parameters. The last look is always exact.
        exact, earlier = size <= 2 or count > _MANY, 0.0
        rows, gram = self._linearise(point, exact)
        for _ in range(_ITERATIONS):
            squares, gradient = gram.item(-1), gram[size, :size]
            variance = squares / count if is_scaled else 1.0
            inverse = np.linalg.inv(gram[:size, :size])
            step = inverse.dot(gradient)
            promise = 0.5 * float(step.dot(gradient)) / variance
            shrinkage = min(promise / earlier, 1.0) if earlier else 1.0
            left = promise * max(shrinkage, 1e-4)
            if exact and _has_arrived(point, step, left, shrinkage):
                if is_bounded and not ((point + step > low) & (point + step < high)).all():
                    return None
                if not self._is_sound(point, rows[size], gram, inverse):
                    return None
                return self._result(point + step, squares - 2 * promise * variance, inverse)
            exact = exact or left < _BLURRED
            exact, reach = exact or _has_arrived(point, step, left * shrinkage, shrinkage**2), 1.0
            while True:
                ahead = point + step
                if not is_bounded or ((ahead > low) & (ahead < high)).all():
                    rows, gram = self._linearise(ahead, exact)
                    gain = 0.5 * (squares - gram.item(-1)) / variance
                    if gain > 0.25 * reach * promise - ROUNDING:
                        break
                reach, step = 0.4 * reach, 0.4 * step
                if reach < _SHORTEST:
                    return None
            point, earlier = ahead, promise
        return None

    def _linearise(self, point: Floats, exact: bool) -> tuple[Floats, Floats]:
        """The weighted derivatives and then the residuals as rows, and their products."""
        rows = np.empty((self.size + 1, *self.layout.shape))
        if exact:
            curve = self._call([Dual(value, {row: SEED}) for row, value in enumerate(point)])
            for row in range(self.size):
                rows[row] = curve.derivatives[row]
            rows[-1] = curve.value
        else:
            steps = _STEP * (np.abs(point) + (point == 0))
            stencil = point[:, None] + steps[:, None] * self._moves
            rows[...] = self._call(stencil.reshape(stencil.shape + (1,) * (rows.ndim - 1)))
        rows = rows.reshape(self.size + 1, -1)[:, self.layout.used]
        if not exact:
            rows[:-1] -= rows[-1]
            rows[:-1] /= steps[:, None]
        np.subtract(self.term.points.y, rows[-1], out=rows[-1])
        rows *= self.weight
        return rows, rows.dot(rows.T)

    def _call(self, values: Any) -> Any:
        arguments = {name: values[slot] for name, slot in self.slots.items()}
        return self.term.signature.call((self.x,), arguments | self.fixed)

    def _is_sound(self, point: Floats, residuals: Floats, gram: Floats, inverse: Floats) -> bool:
        y, squares = self.term.points.y, gram[-1, -1]
        curve = np.empty(self.layout.shape)
        curve[...] = self._call(point)
        gaps = (y - curve.ravel()[self.layout.used]) * self.weight - residuals
        entanglement = (inverse.diagonal() * gram.diagonal()[:-1]).tolist()
        if not (gaps @ gaps < 1e-14 * squares and all(0 < e < _ENTANGLED for e in entanglement)):
            return False
        if self.term.scatter is None:
            return bool(judged(squares, len(y)) > 0)
        return looks_like_noise(y, residuals, self.size)

    def _result(self, point: Floats, squares: float, inverse: Floats) -> Direct | None:
        term, count, factor = self.term, self.layout.count, np.linalg.cholesky(inverse)
        if term.scatter is None:
            return Direct(
                point, float(term._from_squares(np.array(squares), None)), factor, squares
            )
        scatter, parameters = math.sqrt(squares / count), term.parameters
        if not (
            parameters.logarithmic[-1]
            and parameters.low[-1] < math.log(scatter)
            and parameters.high[-1] == math.inf
        ):
            return None
        whole = np.zeros((self.size + 1,) * 2)
        whole[:-1, :-1], whole[-1, -1] = scatter * factor, math.sqrt(0.5 / count)
        log_likelihood = float(term._from_squares(np.array(squares), None, scatter))
        return Direct(np.append(point, math.log(scatter)), log_likelihood, whole, count)


def _has_arrived(point: Floats, step: Floats, left: float, shrinkage: float) -> bool:
    """Whether a step will do as the last, if the square of the next is ``shrinkage`` of its own."""
    if not FINE <= left < _NEARLY:
        return left < FINE
    pairs = zip(step.tolist(), point.tolist(), strict=True)
    return all(move * move * shrinkage < (_DIGITS * value) ** 2 for move, value in pairs)


def _read_only(array: Any) -> Any:
    array = array.astype(float) if array.dtype.kind == "i" else array.view()
    array.flags.writeable = False
    return array
