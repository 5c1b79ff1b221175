"""The target of a fit, whose residuals let the search use least squares."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import EPSILON, column_norms, triangular_root
from credfit.engine.differences import Expansion
from credfit.errors import InputError
from credfit.problem.likelihood import Evaluator
from credfit.problem.measurements import Measurements
from credfit.problem.structure import find_linear, find_sizes
from credfit.problem.target import PosteriorTarget
from credfit.problem.terms.least_squares import LeastSquares

_LEAST_FOR_CLUES = 400  # points; with fewer, the scouts cover every one
_COARSE_ERROR = 0.02  # rms, in ln L


class FitTarget(PosteriorTarget):
    """The posterior of a model's parameters, given the measurements of each source."""

    likelihood: Measurements
    has_residuals = True

    def prepare(self, rng: np.random.Generator, *, may_batch: bool) -> None:
        super().prepare(rng, may_batch=may_batch)
        terms = self.likelihood.terms.values()
        self._differentiable = all(term.function.differentiable for term in terms)
        self.expands_coarsely = self._differentiable
        is_additive = all(term.additive for term in terms)
        is_concave = all(term.log_concave for term in terms)
        of_noise = self.of_noise
        if (unknown := self.unranged & ~of_noise & np.isnan(self.hint[0])).any():
            for _ in range(2):  # one parameter may hide another until its size is known
                find_sizes(self, rng, unknown & ~self.parameters.logarithmic)
        linear = np.zeros_like(of_noise)
        if is_additive or is_concave:
            linear = find_linear(self, rng, ~of_noise)
        self.linear = linear & is_additive
        self.single_peaked = (
            is_concave
            and bool((linear | of_noise).all())
            and all(prior.log_concave and not prior.periodic for prior in self.parameters.priors)
            and not self.parameters.walls.rows
            # Limits may leave a level plateau, which only the full checks would notice.
            and not (any(term.points.has_limits for term in terms) and self.unranged.any())
        )

    @cached_property
    def of_noise(self) -> Mask:
        """The parameters that no model takes."""
        mask = np.ones(self.dimension, dtype=bool)
        for term in self.likelihood.terms.values():
            for slot in self.parameters.taken_by(term.signature)[0].values():
                mask[slot] = False
        return mask

    @property
    def shaping(self) -> Mask:
        return ~(self.linear | self.of_noise)

    def _bind(self, rng: np.random.Generator) -> None:
        self.likelihood.bind(self.probes(rng))

    def _data_lengths(self) -> Sequence[int]:
        return [length for term in self.likelihood.terms.values() for length in term.dataset.shape]

    def adequacy(self, points: Floats, log_density: Floats) -> Floats:
        log_likelihood = log_density - self.log_prior(points[..., None])[:, 0]
        values = self.parameters.values(points.T)
        return self.likelihood.adequacy(values, log_likelihood, self.owners)

    def leaves_no_pattern(self, points: Floats) -> Mask:
        values, terms = self.parameters.values(points.T), self.likelihood.terms.values()
        return np.all([term.leaves_no_pattern(values, self.owners) for term in terms], axis=0)

    def clues(self, point: Floats) -> Floats:
        starts, values = [super().clues(point)], self.parameters.values(point[:, None])
        for term in self.likelihood.terms.values():
            x = term.abscissa
            if self.owners is not None or x is None or len(x) < _LEAST_FOR_CLUES:
                continue
            from credfit.problem.features import find_features, starts_on

            order = x.argsort(kind="stable")
            residuals = np.nan_to_num(term.residuals(values, None)[0, order])
            starts += [
                starts_on(feature, values[:, 0], self.parameters, self.shaping)
                for feature in find_features(x[order], residuals)
            ]
        return self.parameters.coordinates(np.hstack(starts))

    def thinned(self, size: int, rng: np.random.Generator) -> Self | None:
        if self.owners is not None:
            return None
        share, values = size / self.size, self.parameters.values(self.draw_inside(rng, 3))
        terms = [term.thinned(share, values, rng) for term in self.likelihood.terms.values()]
        if sum(term.size for term in terms) > 2 * size:
            return None
        part = copy.copy(self)
        part.likelihood, part.evaluator = Measurements(terms, self.parameters), Evaluator()
        part.size = part.likelihood.size
        return part

    def coarse(self, peak: Floats, root: Floats, rng: np.random.Generator) -> Self:
        if not self.may_use_single_precision:
            return self
        near = peak[:, None] + np.linalg.inv(root) @ rng.standard_normal((len(peak), 12))
        return self.in_single_precision(*self.with_likelihood(near), _COARSE_ERROR) or self

    def check_peak(self, point: Floats) -> None:
        for term in self.likelihood.terms.values():
            if type(term) is LeastSquares and term.scatter is not None:
                scatter = self.parameters.values(point[:, None])[term.scatter, 0]
                if self.improper[term.scatter] and scatter < 2 * term.least_scatter:
                    raise InputError(
                        "the model passes exactly through every point, so the scatter cannot be "
                        f"estimated: give errors, or a prior for "
                        f"{self.parameters.names[term.scatter]!r}"
                    )

    def expand(self, points: Floats, previous: Expansion | None, *, exact: bool) -> Expansion:
        if self.owners is not None and self.sources != len(points):  # many points of one source
            return self.take(np.zeros(len(points), np.intp)).expand(points, previous, exact=exact)
        steps = None if self._differentiable else self._steps(points, previous)
        if not self.parameters.walls.rows:
            return self._expand(points, steps, exact)
        # What lies beyond a wall must not reach the model.
        points = points if exact else self.parameters.walls.sort(points.T).T
        inside = np.flatnonzero(self.log_prior(points.T) > -np.inf)
        value, gradient = np.full(len(points), -np.inf), np.zeros_like(points)
        if steps is not None:
            steps = self._within_walls(points[inside], steps[inside])
        root = np.zeros((len(points), self.dimension, self.dimension))
        if len(inside):
            found = self.take(inside)._expand(points[inside], steps, True)
            value[inside], gradient[inside] = found.value, found.gradient
            root[inside] = triangular_root(np.concatenate([found.root, root[inside]], axis=1))
        return Expansion(points, value, gradient, root)

    def expand_likelihood(self, points: Floats) -> Expansion:
        """Without the priors, at one point for each source."""
        steps = None if self._differentiable else self._steps(points, None)
        return self._linearised(points, steps, True)

    def _linearised(self, points: Floats, steps: Floats | None, exact: bool) -> Expansion:
        cost = 3 if steps is None else self.dimension + 1
        chunks = [
            (points[rows], _rows(steps, rows), exact, _rows(self.owners, rows))
            for rows in self.chunks(len(points), 2 if steps is None else cost)
        ]
        method = "linearise" if self.single_offset is None else "linearise_in_single_precision"
        parts = self.evaluate(method, chunks, len(points) * cost)
        if len(parts) > 1:
            parts = [[np.concatenate(field) for field in zip(*parts, strict=True)]]
        return Expansion(*parts[0])

    def _expand(self, points: Floats, steps: Floats | None, exact: bool) -> Expansion:
        points, value, gradient, root = self._linearised(points, steps, exact)
        self.tally.met_nan |= not np.isfinite(value).all()
        value = value + self.log_prior(points.T)
        if slope := self.parameters.slope(points):
            gradient = gradient + slope[0]
            root = np.concatenate([root, slope[1]], axis=1)
        return Expansion(points, value, gradient, root)

    def _within_walls(self, points: Floats, steps: Floats) -> Floats:
        """Turn back and shorten the steps that would cross a wall."""
        for _ in range(40):
            ends = points[..., None] + steps[..., None] * np.eye(self.dimension)
            if not (crosses := self.log_prior(ends) == -np.inf).any():
                break
            steps = np.where(crosses, -0.5 * steps, steps)
        return steps

    def _steps(self, points: Floats, previous: Expansion | None) -> Floats:
        """Forward-difference steps, toward the roomier side of the prior."""
        extent = self.extent(points)
        # Without a range, the extent is the value's own size, and that may be a Julian date.
        steps = np.where(self.unranged, 3e-10, 1e-6) * extent
        if previous is not None:
            # A hundredth of a deviation stands clear of an integrator's own noise.
            deviation = 1 / column_norms(previous.root)
            extent = np.maximum(extent, np.minimum(deviation, 1))  # a value may pass near zero
            steps = np.clip(1e-2 * deviation, 1e3 * EPSILON * extent, 1e-4 * extent)
        steps = np.maximum(np.where(self.linear, 0.1 * extent, steps), 64 * EPSILON * abs(points))
        above, below = self.high - points, points - self.low
        return np.where(above >= below, np.minimum(steps, above / 2), -np.minimum(steps, below / 2))


def _rows(array: Any, rows: slice) -> Any:
    return None if array is None else array[rows]
