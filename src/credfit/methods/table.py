"""One-dimensional densities, tabulated on adaptive grids: one row for each chain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices

_TOLERANCE = 0.01  # the share of the mass that a table may misplace
_MOST_REFINEMENTS = 14
_CELLS_SPLIT = 4
_CUTS = np.arange(1, 6) / 6


class Table(NamedTuple):
    """A density whose logarithm is linear within each cell. All fields are (rows, cells)."""

    left: Floats
    width: Floats
    start: Floats  # the log density at the left edge, up to a constant
    rise: Floats  # its change across the cell
    mass: Floats

    def quantile(self, probability: Floats) -> Floats:
        """Invert each row's CDF; NaN for a row that has no mass."""
        cdf = self.mass.cumsum(axis=1)
        level = probability * cdf[:, -1]
        cell = _cells_below(cdf, level)
        rise = self.rise[cell]
        share = ((cdf[cell] - level) / self.mass[cell]).clip(0, 1)  # what lies to the right
        # Measure from the cell's higher edge, so that no exponential overflows.
        fall = _fall(rise)
        depth = np.log1p(np.where(rise > 0, share, 1 - share) * np.expm1(fall)) / fall
        point: Floats = self.left[cell] + self.width[cell] * np.where(rise > 0, 1 - depth, depth)
        return point

    def log_density(self, point: Floats) -> Floats:
        cell = _cells_below(self.left[:, 1:], point)
        across = (point - self.left[cell]) / self.width[cell]
        inside = (across > -1e-9) & (across < 1 + 1e-9)
        return np.where(inside, self.start[cell] + self.rise[cell] * across, -np.inf)


def tabulate(log_density: Callable[[Floats], Floats], nodes: Floats, ends: Floats) -> Table:
    """Tabulate between ``ends`` (rows, 2), adding to ``nodes`` (rows, count) where needed.

    The ends are never evaluated: a density may be singular on a bound, and a model may
    fail far from where its parameters belong.
    """
    heights = np.hstack([np.full(ends.shape, -np.inf), log_density(nodes)])
    nodes = np.hstack([ends, nodes])
    rows = np.arange(len(nodes))[:, np.newaxis]
    for remaining in reversed(range(_MOST_REFINEMENTS + 1)):
        order = nodes.argsort(axis=1)
        nodes, heights = nodes[rows, order], heights[rows, order]
        with np.errstate(all="ignore"):
            relative = heights - heights.max(axis=1, keepdims=True)
            table = _interpolate(nodes, relative)
            doubt = _doubt(table.width, relative)
        if not remaining or not (doubt.sum(axis=1) > _TOLERANCE * table.mass.sum(axis=1)).any():
            break
        worst = rows, np.argpartition(doubt, -_CELLS_SPLIT, axis=1)[:, -_CELLS_SPLIT:]
        cuts = table.left[worst][..., np.newaxis] + table.width[worst][..., np.newaxis] * _CUTS
        added = cuts.reshape(len(nodes), -1)
        nodes, heights = np.hstack([nodes, added]), np.hstack([heights, log_density(added)])
    return table


def _interpolate(nodes: Floats, heights: Floats) -> Table:
    width = nodes[:, 1:] - nodes[:, :-1]
    before, after = heights[:, :-1], heights[:, 1:]
    # Toward an end or a point of no density, decay gently, so that the whole cell is in reach.
    start = np.where(before > -np.inf, before, after - width)
    rise = np.where(after > -np.inf, after, before - width) - start
    fall = _fall(rise)
    mass = np.exp(np.maximum(before, after)) * width * np.expm1(fall) / fall
    return Table(nodes[:, :-1], width, start, rise, np.fmax(mass, 0))


def _doubt(width: Floats, heights: Floats) -> Floats:
    """How much mass each cell may have wrong, judged by the curvature at its two edges."""
    rise = heights[:, 1:] - heights[:, :-1]
    slope = rise / width
    curvature = np.full(heights.shape, np.nan)
    curvature[:, 1:-1] = (slope[:, :-1] - slope[:, 1:]) / (width[:, 1:] + width[:, :-1])
    # How far a parabola stands above the chord, at the middle of the cell.
    quarter_square = width**2 / 4
    left, right = curvature[:, :-1] * quarter_square, curvature[:, 1:] * quarter_square
    error = np.fmin(np.maximum(np.abs(left), np.abs(right)), 1)
    # A peak narrower than the grid shows only as a parabola that rises above both edges.
    bulge = np.minimum(left, right)
    hidden = np.fmax(np.maximum(4 * bulge - np.abs(rise), 0) ** 2 / (16 * bulge), 0)
    top = np.minimum(np.maximum(heights[:, :-1], heights[:, 1:]) + hidden, 50)
    doubt: Floats = np.fmax(np.exp(top) * width * error, 0)
    return doubt


def _fall(rise: Floats) -> Floats:
    """The change from a cell's higher edge to its lower, kept off zero to divide by."""
    return -np.maximum(np.abs(rise), 1e-100)


def _cells_below(edges: Floats, level: Floats) -> tuple[Indices, Indices]:
    """The index, in each row, of the first edge that ``level`` does not exceed."""
    return np.arange(len(edges)), (edges < level[:, np.newaxis]).sum(axis=1)
