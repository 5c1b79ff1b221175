"""The likelihood of one or several data sets under their models."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import column_norms
from credfit.engine.differences import Expansion
from credfit.errors import InputError
from credfit.noise.base import ANY
from credfit.problem.function import UserFunction
from credfit.problem.likelihood import CHUNK_VALUES, Likelihood
from credfit.problem.parameters import Parameters
from credfit.problem.predictors import arrays_in
from credfit.problem.terms.base import Term
from credfit.problem.terms.least_squares import LeastSquares


class Measurements(Likelihood):
    """The product of its ``terms``, one for each data set, by label.

    ``values`` are (parameters, rows). With several sources, ``sources`` (rows,) says whose data
    each row is held against. Results for each point are (rows, points), with the data sets
    side by side; ``columns`` says where.
    """

    def __init__(self, terms: Sequence[Term], parameters: Parameters) -> None:
        self.terms = {term.part.label: term for term in terms}
        self.parameters = parameters
        self.least_rows = max(term.least_rows for term in terms)
        counts = {term.points.y.shape[:-1] for term in terms}
        if len(counts) > 1:
            raise InputError("the data sets must all have the same number of sources")
        self.sources = (*counts.pop(), 1)[0]
        self.is_stacked = terms[0].points.y.ndim > 1
        self.is_least_squares = all(type(term) is LeastSquares for term in terms)
        self.is_quadratic = all(term.is_quadratic for term in terms)
        self._only = terms[0] if len(terms) == 1 else None
        self.size = sum(term.size for term in terms)
        self._widths = sorted(
            {
                found.slot
                for term in terms
                for name, found in term.fitted.items()
                if term.dataset.noise.kinds.get(name, ANY).is_width and found.slot is not None
            }
        )

    @property
    def functions(self) -> list[UserFunction]:
        return [term.function for term in self.terms.values()]

    @property
    def columns(self) -> dict[str, slice]:
        ends = np.cumsum([0, *(term.dataset.layout.count for term in self.terms.values())]).tolist()
        return dict(zip(self.terms, map(slice, ends, ends[1:]), strict=True))

    @property
    def y(self) -> Floats:
        """The measured values, (points,) or (sources, points); NaN where a source has none."""
        points = [term.points for term in self.terms.values()]
        return np.concatenate([each.masked(each.y, np.nan) for each in points], axis=-1)

    @property
    def approximate(self) -> bool:
        return any(term.approximate for term in self.terms.values())

    def bind(self, probes: Floats) -> None:
        for term in self.terms.values():
            term.bind(probes)
        self.size = sum(term.size for term in self.terms.values())

    def __call__(self, values: Floats, sources: Indices | None = None) -> Floats:
        if self._only is not None:
            return self._only.log_likelihood(values, sources)
        total: Floats = sum(term.log_likelihood(values, sources) for term in self.terms.values())  # type: ignore[assignment]
        return total

    def predict(self, values: Floats) -> Floats:
        """The models at the points in use, without any calibration factor."""
        return self._side_by_side("predict", values, None)

    def pointwise(self, values: Floats, sources: Indices | None = None) -> Floats:
        """Each point's log likelihood given all the others, as leave-one-out needs.

        These sum to the log likelihood unless points are correlated.
        """
        return self._side_by_side("pointwise", values, sources)

    def residuals(self, values: Floats, sources: Indices | None = None) -> Floats:
        """Whitened: independent and standard normal if the model is right.

        Counts have deviance residuals, and a limit the mean of the residuals that it allows.
        """
        return self._side_by_side("residuals", values, sources)

    def simulate(
        self, rng: np.random.Generator, values: Floats, sources: Indices | None = None
    ) -> Floats:
        """A replicate of the data for each row. Limits are measured anew, as if they were not."""
        return self._side_by_side("simulate", values, sources, rng)

    def replicated(self, y: Floats) -> "Measurements":
        """This likelihood of one source, with replicates (sources, points) as its sources."""
        terms = []
        for term, columns in zip(self.terms.values(), self.columns.values(), strict=True):
            terms.append(other := copy.copy(term))
            other.use(term.points.replicated(y[:, columns]))
        return Measurements(terms, self.parameters)

    def curves(self, values: Floats) -> Floats:
        """The models wherever they are needed."""
        if self._only is not None:
            return self._only.curve(values)
        return np.hstack([term.curve(values) for term in self.terms.values()])

    def by_term(self, curves: Floats) -> dict[Term, Floats]:
        """Each data set's part of (rows, points)."""
        return {self.terms[label]: curves[:, own] for label, own in self.columns.items()}

    def linearise(
        self, points: Floats, steps: Floats | None, exact: bool, sources: Indices | None = None
    ) -> Expansion:
        """Expand around ``points`` (rows, parameters), by differences if need be."""
        if type(self._only) is LeastSquares:
            return self._only.linearise(points, steps, exact, sources)
        parts = [term.linearise(points, steps, True, sources) for term in self.terms.values()]
        _, value, gradient, root = parts[0]
        for part in parts[1:]:
            value, gradient = value + part.value, gradient + part.gradient
            root = np.concatenate([root, part.root], axis=1)
        if rows := self._widths:
            # A width is far from quadratic. Take the curvature whose Newton step lands where
            # that of a Gaussian would peak; at the peak, that is the Fisher information.
            scale = np.where(self.parameters.logarithmic[rows], 1.0, points[:, rows])
            excess = 2 * gradient[:, rows] / (column_norms(root[..., rows]) ** 2 * scale)
            stiffer = excess / np.log1p(np.maximum(excess, -0.95))
            root[..., rows] *= np.sqrt(np.where(stiffer < np.inf, stiffer, 1.0))[:, None]
        return Expansion(points, value, gradient, root)

    def linearise_in_single_precision(self, points: Floats, *more: Any) -> Expansion:
        with self.single_precision():
            found = self.linearise(points, *more)
        # What overflows in float32 may be fine in float64.
        return found if np.isfinite(found.value).all() else self.linearise(points, *more)

    def adequacy(self, values: Floats, log_likelihood: Floats, sources: Indices | None) -> Floats:
        """1 where every data set is explained, -1 where one is not, and else 0."""
        if type(self._only) is LeastSquares:
            return self._only.adequacy_from(log_likelihood, sources)
        verdicts = np.where(log_likelihood > -np.inf, 1.0, -1.0)
        if len(rows := np.flatnonzero(verdicts > 0)):
            for term in self.terms.values():
                found = term.adequacy(values[:, rows], None if sources is None else sources[rows])
                verdicts[rows] = np.minimum(verdicts[rows], found)
        return verdicts

    def refine(self, values: Floats, tolerance: float, sources: Indices | None = None) -> bool:
        return any([term.refine(values, sources, tolerance) for term in self.terms.values()])

    def nuisance(self) -> Mask:
        mask = np.zeros(len(self.parameters.names), dtype=bool)
        for term in self.terms.values():
            if type(term) is LeastSquares and term.scatter is not None:
                mask[term.scatter] = True
        return mask

    def guess(self, rng: np.random.Generator, count: int) -> Floats:
        """Sizes that suit a place in x, a length or rate in x, a level of y, or a pure number."""
        datasets = [term.dataset for term in self.terms.values()]
        predictors = [a.ravel() for d in datasets for a in arrays_in(d.x) if a.dtype.kind in "fi"]
        x = np.concatenate([a[:: len(a) // 256 + 1] for a in predictors] or [np.ones(1)])
        x = x[np.isfinite(x)] if np.isfinite(x).any() else np.ones(1)
        span = float(np.ptp(x)) or 1.0
        level = max(float(np.abs(dataset.y).max()) for dataset in datasets) or 1.0
        each = -(-count // 7)
        kinds = [
            super().guess(rng, each),
            10 ** rng.uniform(-0.5, 0.7, each),
            rng.choice(x, each) + rng.normal(0, 0.02 * span, each),
            span * 10 ** rng.uniform(-2.2, 0.3, each),
            10 ** rng.uniform(-0.5, 2.2, each) / span,
            level * 10 ** rng.uniform(-1.5, 0.5, each),
            span ** rng.integers(-3, 3, each) * level ** rng.integers(-1, 2, each),
        ]
        return rng.permutation(np.concatenate(kinds))[:count]

    def _side_by_side(
        self, method: str, values: Floats, sources: Indices | None, *more: Any
    ) -> Floats:
        if self.is_stacked and sources is None and method != "predict":
            raise InputError("with several sources, say whose data each parameter set is for")
        return np.hstack(
            [in_chunks(term, method, values, sources, *more) for term in self.terms.values()]
        )


def in_chunks(
    term: Term, method: str, values: Floats, sources: Indices | None, *more: Any
) -> Floats:
    """One of a term's results for each point, for any number of rows."""
    result = np.empty((values.shape[1], term.dataset.layout.count))
    size = max(term.least_rows, CHUNK_VALUES // term.size)
    with np.errstate(all="ignore"):
        for first in range(0, len(result), size):
            rows = slice(first, first + size)
            owners = None if sources is None else sources[rows]
            result[rows] = getattr(term, method)(values[:, rows], owners, *more)
    return result
