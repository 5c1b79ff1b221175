"""``cf.side_by_side``."""

import numpy as np

from credfit.errors import InputError
from credfit.results.estimate import Estimate
from credfit.results.frequentist import SideBySide
from credfit.results.posterior import Posterior
from credfit.units import conversion

_COLUMNS = {
    "mean": "mean",
    "sd": "sd",
    "credible_low": "low",
    "credible_high": "high",
    "value": "value",
    "error": "error",
    "confidence_low": "low",
    "confidence_high": "high",
}


def side_by_side(posterior: Posterior, estimate: Estimate, level: float = 0.95) -> SideBySide:
    """The Bayesian and the frequentist answer to one problem, in one table."""
    if not (isinstance(posterior, Posterior) and isinstance(estimate, Estimate)):
        raise InputError("side_by_side takes a Posterior, then maximum_likelihood's Estimate")
    if not set(posterior.names) & set(estimate.names):
        raise InputError("the posterior and the estimate have no parameter in common")
    own = estimate._likelihood
    if not np.array_equal(getattr(posterior._likelihood, "y", own.y), own.y):
        raise InputError("the posterior and the estimate are of different data")
    names = tuple(dict.fromkeys([*posterior.names, *estimate.names]))
    units = {**estimate.units, **posterior.units}
    columns = {key: np.full(len(names), np.nan) for key in _COLUMNS}
    for result, keys in ((posterior, list(_COLUMNS)[:4]), (estimate, list(_COLUMNS)[4:])):
        found, rows = result.statistics(level), [names.index(name) for name in result.names]
        factors = [conversion(result.units.get(n), units.get(n), repr(n)) for n in result.names]
        for key in keys:
            columns[key][rows] = found[_COLUMNS[key]] * factors
    notes = [
        f"the {kind} is not converged"
        for kind, result in (("posterior", posterior), ("estimate", estimate))
        if not result.converged
    ]
    notes += dict.fromkeys([*posterior.notes, *estimate.notes, *estimate._interval_notes(level)])
    return SideBySide(names, columns, level, units, notes)
