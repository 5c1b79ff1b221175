"""The model between the data points, if it can be trusted there, and else at them."""

from collections.abc import Callable

import numpy as np

from credfit.arrays import Floats, at_most, evenly
from credfit.plots.records import BAND_LEVELS, Curves
from credfit.problem.draws import predict
from credfit.problem.function import agree
from credfit.problem.predictors import map_arrays
from credfit.problem.terms.base import Term
from credfit.results.showing.measured import as_measured, settings_at

_DRAWN = 40
_FIRST_GRID, _MOST_GRID, _HALVINGS = 100, 4000, 8
_KINK = 0.002  # of the curve's height: a straight segment may be this far off
_SAME = 1e-4  # an ODE solver's steps may depend on the grid

# From x (count,) and values (parameters, rows), to (rows, count).
Model = Callable[[Floats, Floats], Floats]


def along_x(term: Term, series: tuple[int, int] | None) -> Model:
    """For y with several series, ``series`` is the axis that counts them and one's index."""

    def model(x: Floats, values: Floats) -> Floats:
        given = map_arrays(term.dataset.x, lambda own: x.reshape(_stretched(own.shape)))
        curves = predict(term.signature, term.parameters, given, values)
        if series is not None:
            curves = np.moveaxis(curves, 1 + series[0], 0)[series[1]]
        return as_measured(term, curves.reshape(len(curves), len(x)), settings_at(term, values))

    return model


def _stretched(shape: tuple[int, ...]) -> list[int]:
    longest = int(np.argmax(shape)) if shape else 0
    return [-1 if axis == longest else 1 for axis in range(max(len(shape), 1))]


def smooth_curves(
    model: Model, x: Floats, at_x: Floats, ends: tuple[float, float], best: Floats, draws: Floats
) -> Curves | None:
    """None unless the model gives on a finer grid what it gave at the data's ``x``.

    One that indexes with x, integrates over filters or divides by its own sum does not.
    """
    _, rows = np.unique(x, return_index=True)
    rows = rows[at_most(len(rows), _FIRST_GRID)]
    pieces = [np.linspace(*ends, _FIRST_GRID), x[rows]]
    if ends[1] > 10 * ends[0] > 0:
        pieces.append(np.geomspace(*ends, _FIRST_GRID))
    probes = np.hstack([best, draws[:, evenly(draws.shape[1], 2)]])
    try:
        grid = _refined(model, np.unique(np.concatenate(pieces)), probes)
        if not agree(model(grid, best)[:, grid.searchsorted(x[rows])], at_x[None, rows], _SAME):
            return None
        return summarised(grid, model(grid, draws))
    except Exception:  # the user's code, on an x that it was never promised to work on
        return None


def _refined(model: Model, grid: Floats, probes: Floats) -> Floats:
    """Halve the steps beside any point that is off the line between its neighbours."""
    for _ in range(_HALVINGS):
        curves = np.nan_to_num(model(grid, probes), posinf=0.0, neginf=0.0)
        share = (grid[1:-1] - grid[:-2]) / (grid[2:] - grid[:-2])
        off = np.abs(curves[:, :-2] * (1 - share) + curves[:, 2:] * share - curves[:, 1:-1])
        height = np.ptp(curves, axis=1, keepdims=True) + 1e-9 * np.abs(curves).max()
        bent = np.flatnonzero((off > _KINK * height).any(axis=0))
        steps = np.union1d(bent, bent + 1)
        if not steps.size or len(grid) + len(steps) > _MOST_GRID:
            break
        grid = np.union1d(grid, (grid[steps] + grid[steps + 1]) / 2)
    return grid


def summarised(x: Floats | None, curves: Floats) -> Curves:
    """Of ``curves`` (draws, values). Where some draws are undefined, the others speak."""
    ordered = np.sort(np.where(np.isfinite(curves), curves, np.nan), axis=0)
    counts = np.count_nonzero(~np.isnan(ordered), axis=0)

    def quantile(share: float) -> Floats:
        rows = np.round(share * (counts - 1)).astype(int).clip(0)
        return np.take_along_axis(ordered, rows[None], axis=0)[0]

    median = quantile(0.5)
    offsets = np.nan_to_num(ordered - median)
    shift = offsets.sum(axis=0) / counts
    return Curves(
        x=x,
        median=median,
        bands=np.array([[quantile(0.5 + s * p / 2) for s in (-1, 1)] for p in BAND_LEVELS]),
        mean=median + shift,
        sd=np.sqrt(((offsets**2).sum(axis=0) / counts - shift**2).clip(0)),
        drawn=curves[at_most(len(curves), _DRAWN)],
    )
