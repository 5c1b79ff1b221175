"""What a posterior's priors alone imply, and how far the data moved them."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from credfit.arrays import Floats
from credfit.checks.predictive import replicates
from credfit.checks.prior import draw_prior, names_without_prior, without_prior
from credfit.errors import InputError
from credfit.priors.base import ONE_SIGMA
from credfit.problem.signature import Signature
from credfit.results.draws import Draws
from credfit.results.formatting import by_parameter

if TYPE_CHECKING:
    import pandas as pd

    from credfit.results.posterior import Posterior

_SHIFT_DRAWS = 20_000


def rows_behind(post: "Posterior", names: Collection[str]) -> set[int]:
    """The columns of these names, and of all that any derived one is made from."""
    rows: set[int] = set()
    for name in post._slots.keys() & set(names):
        rows.update(np.atleast_1d(np.arange(len(post.names))[post._slots[name]]).tolist())
        if name in post._derivations:
            earlier = [other for other in post._slots if other != name]
            rows |= rows_behind(post, Signature(post._derivations[name], earlier).names)
    return rows


def lacking_prior(post: "Posterior", rows: Collection[int]) -> str:
    """The names, for a message, of those among ``rows`` that cannot be drawn from a prior."""
    parameters = post._likelihood.parameters
    fitted = len(parameters.names)
    unknown = [row for row in rows if row >= fitted and post.names[row] not in post._derivations]
    improper = names_without_prior(parameters, [row for row in rows if row < fitted])
    return improper or ", ".join(repr(post.names[row]) for row in unknown)


def prior_values(
    post: "Posterior", rows: Collection[int], count: int, rng: np.random.Generator
) -> Floats:
    """Prior draws (columns, count), of which only ``rows`` are meant to be used."""
    parameters = post._likelihood.parameters
    fitted = len(parameters.names)
    values = np.repeat(post.draws[0, :, None], count, axis=1)
    values[:fitted] = draw_prior(parameters, post.draws[0, :fitted], rng, count)
    for row in sorted(rows):
        if function := post._derivations.get(post.names[row]):
            values[row] = post._apply(function, values, f"function for {post.names[row]!r}")[0]
    return values


def _proper_values(post: "Posterior", columns: int, count: int, rng: np.random.Generator) -> Floats:
    """Prior draws of the first ``columns``."""
    if names := lacking_prior(post, range(columns)):
        raise InputError(f"an improper prior has no draws; give {names} a range")
    return prior_values(post, range(columns), count, rng)[:columns]


def prior_draws(post: "Posterior", count: int, rng: np.random.Generator) -> Draws:
    draws = _proper_values(post, len(post.names), count, rng).T
    return PriorDraws(post.names, draws, post._slots, units=post.units, _circles=post._circles)


class PriorDraws(Draws):
    def __repr__(self) -> str:
        return "\n".join([f"{len(self.draws)} draws from the prior", *self._table()])


def prior_predictive(post: "Posterior", count: int, rng: np.random.Generator) -> Floats:
    likelihood = post._measurements()
    values = _proper_values(post, len(likelihood.parameters.names), count, rng)
    return np.concatenate([drawn for _, drawn in replicates(likelihood, values, rng)])


def prior_shift(post: "Posterior", rng: np.random.Generator) -> "pd.DataFrame":
    """Quantiles stand in for moments, which a heavy-tailed prior lacks."""
    parameters = post._likelihood.parameters
    fitted = len(parameters.names)
    prior = prior_values(post, (), _SHIFT_DRAWS, rng)[:fitted]
    prior[without_prior(parameters)] = np.nan
    (low, before, high), (first, after, last) = (
        np.quantile(values, ONE_SIGMA, axis=1) for values in (prior, post.unwrapped.T[:fitted])
    )
    columns = {
        "prior_median": before,
        "prior_width": (high - low) / 2,
        "median": after,
        "width": (last - first) / 2,
        "shift": 2 * (after - before) / (high - low),
        "narrowing": (high - low) / (last - first),
    }
    return by_parameter(parameters.names, columns)
