"""A prior given as a table."""

from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.priors.base import Prior, Settled
from credfit.units import in_unit, unit_of


class Tabulated(Settled):
    """Straight lines between the ``density`` at each of ``values``, and zero outside them.

    The density is per unit of the parameter, and need not be normalised.
    """

    def __init__(self, values: Any, density: Any) -> None:
        self.unit = unit_of(values)
        try:
            knots = np.array(in_unit(values, self.unit, "a value"), dtype=float)
            heights = np.array(in_unit(density, unit_of(density), "a density"), dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Tabulated needs two arrays of numbers: {error}") from None
        if knots.ndim != 1 or knots.shape != heights.shape or len(knots) < 2:
            raise InputError(
                "Tabulated needs two rows of equal length, two or more, not shapes "
                f"{knots.shape} and {heights.shape}"
            )
        if knots[0] > knots[-1]:
            knots, heights = knots[::-1], heights[::-1]
        if not (np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
            raise InputError("Tabulated needs finite values that are in order and all different")
        if not (((heights >= 0) & (heights < np.inf)).all() and heights.any()):
            raise InputError("Tabulated needs a finite density that is not negative, nor all zero")
        first, last = np.flatnonzero(heights)[[0, -1]]
        kept = slice(max(first - 1, 0), last + 2)
        self.values: Floats = knots[kept]
        heights = heights[kept] / heights.max()
        areas = np.diff(self.values) * (heights[1:] + heights[:-1]) / 2
        self.density: Floats = heights / areas.sum()
        self._below = np.concatenate([[0.0], areas.cumsum() / areas.sum()])
        self._rises = np.diff(self.density) / np.diff(self.values)
        self.support = float(self.values[0]), float(self.values[-1])
        self.width = float(np.ptp(self._quantile(np.array([0.025, 0.975]))))

    def log_density(self, coordinate: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.interp(coordinate, self.values, self.density, 0.0, 0.0))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self._quantile(rng.random(count))

    def between(self, low: float, high: float) -> Prior:
        knots = np.concatenate(
            [[low], self.values[(self.values > low) & (self.values < high)], [high]]
        )
        return Tabulated(knots, np.interp(knots, self.values, self.density))

    def slope(self, coordinate: Floats) -> tuple[Floats, Floats]:
        # Straight pieces have no curvature of their own, so take a Gaussian's of this width.
        rise = self._rises[self._piece(self.values, coordinate)]
        gradient = rise / np.interp(coordinate, self.values, self.density)
        return gradient, np.full_like(coordinate, (4 / self.width) ** 2)

    def _piece(self, edges: Floats, places: Floats) -> Any:
        return (edges.searchsorted(places, side="right") - 1).clip(0, len(self._rises) - 1)

    def _quantile(self, probability: Floats) -> Floats:
        piece = self._piece(self._below, probability)
        area, height = probability - self._below[piece], self.density[piece]
        reached = np.sqrt(np.maximum(height * height + 2 * self._rises[piece] * area, 0))
        quantile: Floats = self.values[piece] + 2 * area / np.maximum(height + reached, 1e-300)
        return quantile

    def __repr__(self) -> str:
        return (
            f"Tabulated({len(self.values)} values from {self.values[0]:g} to {self.values[-1]:g})"
        )
