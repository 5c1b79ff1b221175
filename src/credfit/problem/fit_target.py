"""The target of a fit, whose residuals let the search use least squares."""

from collections.abc import Sequence

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import EPSILON, column_norms, diagonal
from credfit.engine.differences import Expansion
from credfit.errors import InputError
from credfit.problem.measurements import Measurements
from credfit.problem.target import PosteriorTarget


class FitTarget(PosteriorTarget):
    """The posterior of a model's parameters, given measurements."""

    likelihood: Measurements
    has_residuals = True

    def prepare(self, rng: np.random.Generator, *, may_batch: bool) -> None:
        self.likelihood.bind(self.probes(rng))
        super().prepare(rng, may_batch=may_batch)
        self.linear = self._find_linear(rng)
        self.single_peaked = bool((self.linear | self.likelihood.nuisance()).all()) and all(
            prior.log_concave for prior in self.parameters.priors
        )

    def _data_lengths(self) -> Sequence[int]:
        return self.likelihood.dataset.shape

    def adequacy(self, points: Floats, log_density: Floats) -> Floats:
        return self.likelihood.adequacy(log_density - self.log_prior(points[..., None])[:, 0])

    def check_peak(self, point: Floats) -> None:
        index = self.likelihood.scatter
        if index is None or not self.improper[index]:
            return
        if self.parameters.values(point[:, None])[index, 0] < 2 * self.likelihood.least_scatter:
            raise InputError(
                "the model passes exactly through every point, so the scatter cannot be "
                "estimated: give errors, or a prior for 'scatter'"
            )

    def expand(self, points: Floats, previous: Expansion | None, *, exact: bool) -> Expansion:
        if self.likelihood.function.differentiable:
            cost = 3
            chunks = [(points[rows], None, exact) for rows in self.chunks(len(points), 2)]
        else:
            cost, steps = self.dimension + 1, self._steps(points, previous)
            chunks = [(points[rows], steps[rows], exact) for rows in self.chunks(len(points), cost)]  # type: ignore[misc]
        parts = self.evaluate("linearise", chunks, len(points) * cost)
        if len(parts) > 1:
            parts = [[np.concatenate(field) for field in zip(*parts, strict=True)]]
        points, value, gradient, root = parts[0]
        self.met_nan |= not np.isfinite(value).all()
        value = value + self.log_prior(points.T)
        if slope := self.parameters.slope(points):
            gradient = gradient + slope[0]
            root = np.concatenate([root, diagonal(np.sqrt(slope[1]))], axis=1)
        return Expansion(points, value, gradient, root)

    def _steps(self, points: Floats, previous: Expansion | None) -> Floats:
        """Forward-difference steps, toward the roomier side of the prior."""
        extent = self.extent(points)
        steps = 1e-6 * extent
        if previous is not None:
            # A hundredth of a deviation stands clear of an integrator's own noise.
            deviation = 1 / column_norms(previous.root)
            extent = np.maximum(extent, np.minimum(deviation, 1))  # a value may pass near zero
            steps = np.minimum(np.clip(1e-2 * deviation, 1e-8 * extent, 1e-4 * extent), deviation)
        steps = np.maximum(np.where(self.linear, 0.1 * extent, steps), 64 * EPSILON * abs(points))
        above, below = self.high - points, points - self.low
        return np.where(above >= below, np.minimum(steps, above / 2), -np.minimum(steps, below / 2))

    def _find_linear(self, rng: np.random.Generator) -> Mask:
        """The parameters in which the model is jointly linear: amplitudes and offsets."""
        candidates = np.flatnonzero(~(self.parameters.logarithmic | self.likelihood.nuisance()))
        ends = self.draw(rng, 4 if self.improper.any() else 2)[0]
        single = np.eye(self.dimension, dtype=bool)[candidates]
        linear = np.zeros(self.dimension, dtype=bool)
        linear[candidates] = self._are_linear(ends, single)
        if linear.sum() < 2 or self._are_linear(ends, linear[None])[0]:
            return linear
        # Some multiply each other, so keep those that go together.
        kept = np.zeros_like(linear)
        for one in np.eye(self.dimension, dtype=bool)[linear]:
            if self._are_linear(ends, (kept | one)[None])[0]:
                kept |= one
        return kept

    def _are_linear(self, ends: Floats, sets: Mask) -> Mask:
        """Whether the model is straight along each set of parameters, between pairs of draws."""
        bent, moved = np.zeros((2, len(sets)), dtype=bool)
        for here, there in zip(ends.T[::2], ends.T[1::2], strict=True):
            for rows in self.chunks(len(sets), 2):
                move = sets[rows] * (there - here)
                points = np.concatenate([here[None], here + 0.375 * move, here + move])
                (found,) = self.evaluate(
                    "predict", [(self.parameters.values(points.T),)], len(points)
                )
                between, far = (found[1:] - found[0]).reshape(2, len(move), -1)
                change = np.abs(far).max(axis=1)
                rounding = 64 * EPSILON * np.abs(found[0]).max()
                bent[rows] |= np.abs(between - 0.375 * far).max(axis=1) > 1e-9 * change + rounding
                moved[rows] |= (change > 1e4 * rounding) & (change < np.inf)
        return moved & ~bent
