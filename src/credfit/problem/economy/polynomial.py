"""A polynomial in the parameters, in place of a model that is costly to call.

It stands for the model's curve where there is one, which takes a far lower degree than the log
likelihood itself. Leaving each snapshot out in turn shows how good it is, and a point's leverage
how much worse it is there.
"""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.problem.economy.snapshots import Neighbourhood, Snapshots, has_curves
from credfit.problem.economy.span import Span
from credfit.problem.economy.stand_in import StandIn
from credfit.problem.measurements import Measurements

_STRETCH = 1.6
_RESOLUTION = 0.1  # of the tolerance
_SNAPSHOTS_PER_TERM, _SPARE_SNAPSHOTS = 1.6, 12
_MOST_SNAPSHOTS = 0.3  # of the ESS
_HIGHEST_DEGREE = 7
_WALL_PROBES, _WALL_STRETCH = 24, 2.5
_LEAST_PROGRESS = 2.5  # the factor by which a degree must cut the error
_LARGEST_CURVE = 3000  # beyond it, only least squares gain by standing in for the curve


@dataclass
class Polynomial(StandIn):
    around: Neighbourhood
    degree: int
    spans: list[Span]  # empty if it stands for the log likelihood
    whitener: Floats  # of the monomials, over the snapshots
    weights: Floats  # (outputs, whitened monomials)
    error: float  # at a point without leverage
    reach: float  # the distance of the farthest snapshot

    def __call__(self, points: Floats, values: Floats) -> tuple[Floats, Floats]:
        features = self.whitener @ _monomials(self.around, points, self.degree)
        leverage = np.einsum("kn,kn->n", features, features)
        found = _log_likelihood(self.spans, self.weights @ features, values)
        # An error grows faster than the leverage does, being of a higher degree.
        error = self.error * (1 + leverage) ** (0.5 + 0.5 / self.degree)
        # A perfect fit to the peak says nothing of another mode, or of a plateau.
        return found, np.where(self.around.distance(points) <= self.reach, error, np.inf)


def learn_polynomial(around: Neighbourhood, tolerance: float, ess: int) -> Polynomial | None:
    """Raise the degree until the error is small enough, if that takes few snapshots."""
    found = _of_least_degree(around, tolerance, ess)
    return None if found is None or _meets_wall(around) else found


def _meets_wall(around: Neighbourhood) -> bool:
    """Whether the likelihood ends near the peak, which a polynomial would not show."""
    probes = around.draw(_WALL_PROBES, _WALL_STRETCH)
    return len(around.target.with_likelihood(probes)[1]) < probes.shape[1]


def _of_least_degree(around: Neighbourhood, tolerance: float, ess: int) -> Polynomial | None:
    target, likelihood = around.target, around.target.likelihood
    most = _MOST_SNAPSHOTS * ess
    of_curves = (
        isinstance(likelihood, Measurements)
        and has_curves(target, _snapshots_for(target.dimension, 3))
        and all(t.is_quadratic or t.size <= _LARGEST_CURVE for t in likelihood.terms.values())
    )
    snapshots, best = Snapshots(around, _STRETCH, of_curves=of_curves), None
    for degree in range(2, _HIGHEST_DEGREE + 1):
        count = _snapshots_for(target.dimension, degree)
        if count > most or (of_curves and not has_curves(target, count)):
            break
        if around.count > 1 or not snapshots.grow_to(count) or len(snapshots.found) < count:
            return None
        latest = _fitted(around, snapshots, degree, of_curves, tolerance)
        if latest is None or latest.error < 0.2 * tolerance:
            return latest
        if best is not None and not _LEAST_PROGRESS * latest.error < best.error:
            break
        best = latest
    return best if best is not None and best.error < 0.6 * tolerance else None


def _snapshots_for(dimension: int, degree: int) -> int:
    return round(_SNAPSHOTS_PER_TERM * math.comb(dimension + degree, degree)) + _SPARE_SNAPSHOTS


def _fitted(
    around: Neighbourhood, snapshots: Snapshots, degree: int, of_curves: bool, tolerance: float
) -> Polynomial | None:
    values, outputs, spans = snapshots.values, snapshots.found.T, []
    if of_curves and isinstance(likelihood := around.target.likelihood, Measurements):
        spans = [
            Span(term, values, curves, _RESOLUTION * tolerance)
            for term, curves in likelihood.by_term(snapshots.found).items()
        ]
        outputs = np.vstack([span.coefficients for span in spans])
    features, root = np.linalg.qr(_monomials(around, snapshots.points, degree).T)
    weights, leverage = outputs @ features, np.vecdot(features, features)
    left_out = outputs - (outputs - weights @ features.T) / (1 - leverage)
    errors = _log_likelihood(spans, left_out, values) - _log_likelihood(spans, outputs, values)
    error = float(np.sqrt(np.mean(errors * errors * (1 - leverage) ** (1 + 1 / degree))))
    if not error < math.inf:
        return None
    reach = float(around.distance(snapshots.points).max())
    return Polynomial(around, degree, spans, np.linalg.inv(root).T, weights, error, reach)


def _log_likelihood(spans: list[Span], outputs: Floats, values: Floats) -> Floats:
    if not spans:
        return outputs[0]
    parts = np.split(outputs, np.cumsum([len(span.axes) for span in spans[:-1]], dtype=int))
    pairs = zip(spans, parts, strict=True)
    return np.sum([span.log_likelihood(part, values) for span, part in pairs], axis=0)


def _monomials(around: Neighbourhood, points: Floats, degree: int) -> Floats:
    """(terms, count), of the offsets from the peak on its own axes."""
    axes = around.roots[0] @ (points - around.centres[0, :, None]) / (2 * _STRETCH)
    rows = [np.ones((1, points.shape[1]))]
    for power in range(1, degree + 1):
        lower, last = _recipe(len(axes), power)
        rows.append(rows[-1][lower] * axes[last])
    return np.concatenate(rows)


@lru_cache(maxsize=32)
def _recipe(dimension: int, power: int) -> tuple[Indices, Indices]:
    """Each monomial of this power is one of the power below, times an axis."""
    below, these = (
        list(itertools.combinations_with_replacement(range(dimension), each))
        for each in (power - 1, power)
    )
    place = {monomial: row for row, monomial in enumerate(below)}
    return np.array([place[each[:-1]] for each in these]), np.array([each[-1] for each in these])
