"""The likelihood of many points, from the model at a few of them.

Over a posterior, a curve of a thousand points varies in a few dozen directions. Its values at
somewhat more points than that fix the whole curve, and what they leave unexplained shows when
they do not. This is the reduced-order quadrature of Canizares et al. (2015), oversampled.
"""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.problem.economy.snapshots import Neighbourhood, Snapshots, has_curves
from credfit.problem.economy.span import Span
from credfit.problem.economy.stand_in import StandIn
from credfit.problem.likelihood import CHUNK_VALUES
from credfit.problem.measurements import Measurements
from credfit.problem.model import Model
from credfit.problem.terms.base import Term

_LEAST_POINTS = 90
_MANY_POINTS = 5000  # their posterior is sharp, so fewer snapshots may do
_STRETCH = 2.2
_RESOLUTION = 0.2  # of the tolerance
_FULLEST = 0.65  # axes over snapshots; beyond it, more snapshots would show more axes
_OVERSAMPLING, _SPARE_POINTS = 1.5, 4
_LEAST_FOR_SINGLE = 12  # points
_LEAST_SAVING = 2.5


class _Reader(NamedTuple):
    """Reads one data set's coefficients off its model at a few points."""

    span: Span
    model: Model
    centre: Floats
    # The first rows give the coefficients, and the others what those leave unexplained.
    matrix: Floats

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        size, count = max(1, CHUNK_VALUES // len(self.centre)), len(self.span.axes)
        found = np.hstack(
            [
                self.matrix @ (self.model(values[:, first : first + size]) - self.centre).T
                for first in range(0, values.shape[1], size)
            ]
        )
        unexplained = np.einsum("kn,kn->n", found[count:], found[count:])
        return self.span.log_likelihood(found[:count], values), np.sqrt(unexplained) + unexplained


class FewPoints(StandIn):
    calls_model = True

    def __init__(self, around: Neighbourhood, readers: list[_Reader], others: list[Term]) -> None:
        self._around, self._readers, self._others = around, readers, others

    def __call__(self, points: Floats, values: Floats) -> tuple[Floats, Floats]:
        total, error = np.zeros((2, points.shape[1]))
        for reader in self._readers:
            found, doubt = reader(values)
            total, error = total + found, error + doubt
        for term in self._others:
            total += term.log_likelihood(values, None)
        # Elsewhere the curve may have a feature that lies between the few points.
        return total, np.where(self._around.holds(points), error, np.inf)


def learn_few_points(around: Neighbourhood, tolerance: float) -> FewPoints | None:
    target, likelihood = around.target, around.target.likelihood
    count = around.count * (4 * target.dimension + 20)
    counts = [count // 2] * (target.size > _MANY_POINTS) + [count, 2 * count]
    if not (
        isinstance(likelihood, Measurements) and target.batched and has_curves(target, counts[0])
    ):
        return None
    terms = list(likelihood.terms.values())
    large = [term for term in terms if term.dataset.layout.count >= _LEAST_POINTS]
    if not large:
        return None
    snapshots = Snapshots(around, _STRETCH, of_curves=True)
    for wanted in counts:
        if not (has_curves(target, wanted) and snapshots.grow_to(wanted)):
            return None
        values, curves = snapshots.values, likelihood.by_term(snapshots.found)
        spans = [Span(term, values, curves[term], _RESOLUTION * tolerance) for term in large]
        if max(len(span.axes) for span in spans) <= _FULLEST * wanted:
            readers = [_reader(span, values, curves[span.term], tolerance) for span in spans]
            usable = [reader for reader in readers if reader is not None]
            others = [term for term in terms if term not in large]
            return FewPoints(around, usable, others) if len(usable) == len(large) else None
    return None


def _reader(span: Span, values: Floats, curves: Floats, tolerance: float) -> _Reader | None:
    count, size = span.axes.shape
    if not 0 < _LEAST_SAVING * (_OVERSAMPLING * count + _SPARE_POINTS) < size or not count:
        return None
    chosen, chances = _telling_points(span.axes)
    model = span.term.function_at(chosen, values[:, :7], curves[:7, chosen])
    if model is None:
        return None
    left, sizes, right = np.linalg.svd((span.axes[:, chosen] / np.sqrt(chances)).T)
    if not sizes[-1] > 1e-3:
        return None
    spare = np.sqrt(len(chosen) / (len(chosen) - count)) * left[:, count:].T
    matrix = np.vstack([(right.T / sizes) @ left[:, :count].T, spare])
    matrix *= span.weights[chosen] / np.sqrt(chances)
    if len(chosen) >= _LEAST_FOR_SINGLE:
        model.in_single_precision = True
        errors = matrix @ (model(values[:, :7]) - curves[:7, chosen]).T
        model.in_single_precision = bool(np.abs(errors).max() ** 2 * len(chosen) < tolerance**2)
    return _Reader(span, model, span.centre[chosen], matrix)


def _telling_points(axes: Floats) -> tuple[Indices, Floats]:
    """Points taken evenly by their leverage, and the chance that each had."""
    wanted = _OVERSAMPLING * len(axes) + _SPARE_POINTS
    chances = np.einsum("kn,kn->n", axes, axes) + 1e-12
    for _ in range(4):
        chances = np.minimum(1, chances * (wanted / chances.sum()))
    chances[[0, -1]] = 1  # many a model refers to the ends of its x
    steps = np.floor(chances.cumsum() - 0.5)
    chosen = np.concatenate([[0], 1 + np.flatnonzero(steps[1:] != steps[:-1])])
    return chosen, chances[chosen]
