"""``Catalogue.derive``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from credfit.engine.bulk.dealing import CHAINS
from credfit.errors import InputError
from credfit.files.shelves import shelf_for
from credfit.priors.adapters import as_prior
from credfit.problem.draws import ByName
from credfit.results.catalogue import Catalogue
from credfit.results.many.column import Column
from credfit.results.many.rows import STATISTICS, statistics_of
from credfit.units import unit_of


def derived_column(cat: Catalogue, name: str, function: Callable[..., Any]) -> Column:
    survey, plan = cat._survey, cat._plan
    given = survey.priors
    fixed = {key: as_prior(key, prior) for key, prior in given.items() if _is_number(prior)}
    varying = cat._known
    if name in varying or name in fixed:
        raise InputError(f"{name!r} is already a parameter")
    units = {key: cat._unit(key) for key in varying} | {key: unit_of(given[key]) for key in fixed}
    named = ByName(
        function,
        {key: row for row, key in enumerate(varying)},
        fixed,  # type: ignore[arg-type]
        {key: unit for key, unit in units.items() if unit is not None},
        f"function for {name!r}",
    )
    shelf = shelf_for(8 * len(cat) * plan.draws)
    statistics, converged = np.full((len(cat), len(STATISTICS)), np.nan), cat.converged
    for block, rows in enumerate(plan.blocks(len(cat))):
        if not (own := converged[rows]).any():
            continue
        values = np.zeros((len(varying), own.sum() * plan.draws))
        for row, key in enumerate(varying):
            if key in named.names:
                values[row] = cat._block(key, block)[own].ravel()
        named.learn(values)
        draws = np.full((len(own), plan.draws), np.nan)
        draws[own] = named(values).reshape(-1, plan.draws)
        chains = draws[own].reshape(own.sum(), 1, CHAINS, -1)
        statistics[rows][own] = statistics_of(chains, {})[:, 0]
        shelf.put(block, {"draws": draws})
    return Column(shelf, "draws", statistics, named.unit, function)


def _is_number(given: Any) -> bool:
    return isinstance(given, int | float | np.number | np.ndarray) and not np.ndim(given)
