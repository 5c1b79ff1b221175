"""Each parameter's prior, on a grid around its posterior."""

from typing import TYPE_CHECKING

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.checks.prior import draw_prior, without_prior
from credfit.plots import density
from credfit.plots.records import PriorCurve
from credfit.problem.densities import VectorFunction
from credfit.problem.likelihood import CHUNK_VALUES, Likelihood

if TYPE_CHECKING:
    from credfit.results.posterior import Posterior

_GRID = 200
_DRAWS, _WALLED_DRAWS, _WALLED_BINS = 2000, 100_000, 40
_WIDEST = 5  # a prior is shown whole if it is at most this many times as wide as the posterior


@np.errstate(all="ignore")
def prior_curves(post: "Posterior") -> tuple[PriorCurve, ...]:
    """There are none for a log density, which holds its prior in itself."""
    likelihood, parameters = post._likelihood, post._likelihood.parameters
    if isinstance(likelihood.functions[0], VectorFunction):
        return ()
    count = _WALLED_DRAWS if parameters.walls.rows else _DRAWS
    drawn = draw_prior(parameters, post._fitted_values()[:, 0], post._stream(), count)
    improper, curves = without_prior(parameters), []
    for row, (prior, values) in enumerate(zip(parameters.priors, post.unwrapped.T, strict=False)):
        log = density.is_logarithmic(values)
        own = None if improper[row] or prior.periodic else density.scaled(drawn[row], log)
        low, high = _extent(density.spread_of(density.scaled(values, log)), own)
        grid = density.unscaled(np.linspace(low, high, _GRID), log)
        inside = prior.periodic | ((grid > prior.support[0]) & (grid < prior.support[1]))
        coordinate = np.log(grid) if prior.logarithmic else grid
        log_prior: Floats = np.zeros(_GRID)
        if not prior.flat:
            log_prior[inside] = prior.log_density(coordinate[inside])
        log_prior -= coordinate if prior.logarithmic else 0
        if own is not None and row in parameters.walls.rows:
            log_prior = _from_draws(own, density.scaled(grid, log)) - (np.log(grid) if log else 0)
        log_prior[~inside] = -np.inf
        exact = None
        if len(parameters.names) == 1:
            exact = _log_likelihood(likelihood, grid, inside)
        name = parameters.names[row]
        curves.append(PriorCurve(name, grid, log, log_prior, not improper[row], exact))
    return tuple(curves)


def _extent(posterior: density.Spread, prior_draws: Floats | None) -> tuple[float, float]:
    span = posterior.high - posterior.low
    low, high = posterior.low - span / 2, posterior.high + span / 2
    if prior_draws is None or not np.isfinite(prior_draws).any():
        return low, high
    first, last = np.nanquantile(prior_draws, (0.002, 0.998))
    first, last = min(first, posterior.low), max(last, posterior.high)
    if last - first > _WIDEST * span:
        first, last = max(first, low), min(last, high)
    return first - 0.04 * (last - first), last + 0.04 * (last - first)


def _from_draws(draws: Floats, grid: Floats) -> Floats:
    """A constraint reshapes a prior in ways that only its draws show."""
    counts, edges = np.histogram(draws[np.isfinite(draws)], _WALLED_BINS)
    return np.log(np.interp(grid, (edges[1:] + edges[:-1]) / 2, counts))


def _log_likelihood(likelihood: Likelihood, grid: Floats, allowed: Mask) -> Floats:
    """NaN where the prior rules a value out, since that must not reach the model."""
    parameters, found = likelihood.parameters, np.full(len(grid), np.nan)
    coordinates = parameters.coordinates(grid[None])
    rows = np.flatnonzero(allowed & (parameters.log_prior(coordinates) > -np.inf))
    values, size = parameters.values(coordinates), max(1, CHUNK_VALUES // likelihood.size)
    for chunk in (rows[first : first + size] for first in range(0, len(rows), size)):
        found[chunk] = likelihood(values[:, chunk])
    return found
