"""Points that are independent, given the parameters: any noise, with limits."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import diagonal, triangular_root
from credfit.engine.differences import Expansion
from credfit.noise import Gaussian
from credfit.noise.slopes import MODEL, Slopes
from credfit.problem.dual import Dual
from credfit.problem.parameters import Parameters
from credfit.problem.part import Part
from credfit.problem.points import Points
from credfit.problem.signature import Signature
from credfit.problem.terms.base import Term
from credfit.problem.terms.factors import Factors

Block = dict[int, Any]  # a row of the curvature's root for each point, by coordinate


class Independent(Term):
    """Any calibration factors are parameters here."""

    def __init__(self, part: Part, signature: Signature, parameters: Parameters) -> None:
        super().__init__(part, signature, parameters)
        noise, self._calibrated = self.dataset.noise, Factors(self)
        self.additive = noise.additive
        self.log_concave = noise.log_concave and not self._calibrated
        self.log_concave &= not self.fitted or isinstance(noise, Gaussian)

    def of_curve(self, curve: Floats, values: Floats, sources: Indices | None) -> Floats:
        columns = values[..., None]
        total: Floats = self._points(columns, sources).total(self._calibrated(curve, columns))
        return total

    def pointwise(self, values: Floats, sources: Indices | None) -> Floats:
        points, model = self._prepare(values, sources)
        terms: Floats = points.log_terms(model)
        return terms

    def residuals(self, values: Floats, sources: Indices | None) -> Floats:
        points, model = self._prepare(values, sources)
        residuals: Floats = points.residuals(model)
        return residuals

    def simulate(self, values: Floats, sources: Indices | None, rng: np.random.Generator) -> Floats:
        points, model = self._prepare(values, sources)
        drawn = np.asarray(points.noise.simulate(rng, model, **points.settings), dtype=float)
        replicates: Floats = points.masked(drawn, np.nan)
        return replicates

    def bad_probability(self, values: Floats, sources: Indices | None) -> Floats:
        """For Outliers noise: the probability that each point is bad."""
        points, model = self._prepare(values, sources)
        probability: Floats = np.exp(log_bad(points, model) - points.log_terms(model))
        return probability

    def adequacy(self, values: Floats, sources: Indices | None) -> Any:
        points, model = self._prepare(values, sources)
        own = points.noise.adequacy(points.y, model, self.fitted, **points.settings)
        return super().adequacy(values, sources) if own is None else own

    @property
    def may_thin(self) -> bool:
        return self.has_curve and not self._calibrated

    def linearise(
        self, points: Floats, steps: Floats | None, exact: bool, sources: Indices | None
    ) -> Expansion:
        values = self.parameters.values(points.T)
        columns = self._dual_columns(values)
        model = self._calibrated(self._dual_curve(points, values, steps, sources), columns)
        log_terms, _, blocks = chained(self._points(columns, sources), model)
        return assembled(points, log_terms, blocks)

    def _prepare(self, values: Floats, sources: Indices | None) -> tuple[Points, Floats]:
        columns = values[..., None]
        return self._points(columns, sources), self._calibrated(
            self.curve(values, sources), columns
        )


def chained(points: Points, model: Dual) -> tuple[Dual, Slopes, list[Block]]:
    """Carry derivatives through the noise, from a model and settings that are dual numbers.

    The first block is what the inputs share, and the others are each setting's own.
    """
    duals = {name: given for name, given in points.settings.items() if type(given) is Dual}
    plain = {name: given.value for name, given in duals.items()}
    points = points._replace(settings={**points.settings, **plain})
    slopes = points.slopes(model.value, duals)
    duals[MODEL] = model
    gradient, shared, blocks = {}, {}, []  # type: ignore[var-annotated]
    for name, (score, together, alone) in slopes.items():
        _add(gradient, score, duals[name].derivatives)
        if together is not None:
            _add(shared, together, duals[name].derivatives)
        if alone is not None:
            blocks.append(_add({}, alone, duals[name].derivatives))
    return Dual(points.log_terms(model.value), gradient), slopes, [shared, *blocks]


def assembled(points: Floats, log_terms: Dual, blocks: Iterable[Block]) -> Expansion:
    """Sum over the data points."""
    rows, count = log_terms.value.shape
    scores = _as_array(log_terms.derivatives, points.shape, count)
    roots, alone = [], np.zeros_like(points)
    for block in blocks:
        if len(block) == 1:
            ((index, entries),) = block.items()
            alone[:, index] += _as_array({0: entries * entries}, (rows, 1), count).sum(axis=(1, 2))
        elif block:
            roots.append(_as_array(block, points.shape, count).mT)
    root = triangular_root(np.concatenate([*roots, diagonal(np.sqrt(alone))], axis=1))
    return Expansion(points, log_terms.value.sum(axis=1), scores.sum(axis=2), root)


def log_bad(points: Points, model: Floats) -> Any:
    """The part of each point's likelihood in which it is an outlier."""
    noise: Any = points.noise
    terms = noise.log_bad(points.y, model, **points.settings)
    for marked, tail in ((points.upper, 1), (points.lower, -1)):
        if marked is not None:
            terms = np.where(marked, noise.log_bad(points.y, model, tail, **points.settings), terms)
    return points.masked(terms, np.nan)


def _add(total: Block, factor: Any, derivatives: Mapping[int, Any]) -> Block:
    for index, derivative in derivatives.items():
        total[index] = total[index] + factor * derivative if index in total else factor * derivative
    return total


def _as_array(block: Block, shape: tuple[int, ...], count: int) -> Floats:
    array = np.zeros((*shape, count))
    for index, entries in block.items():
        array[:, index] = entries
    if not np.isfinite(array.sum()):  # 0 * inf, as in the derivative of x**b at x = 0
        array[~np.isfinite(array)] = 0.0
    return array
