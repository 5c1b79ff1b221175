"""Draws from the priors alone."""

from collections.abc import Collection
from functools import partial

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.problem.parameters import Parameters


def without_prior(parameters: Parameters) -> Mask:
    """The parameters whose prior is improper, or may be tied by a constraint to one that is."""
    improper: Mask = np.isinf(parameters.width)
    walled = list(parameters.walls.rows)
    improper[walled] |= improper[walled].any()
    return improper


def names_without_prior(parameters: Parameters, rows: Collection[int]) -> str:
    """Those among ``rows``, as a message would list them; empty if there are none."""
    improper = without_prior(parameters)
    return ", ".join(repr(parameters.names[row]) for row in sorted(rows) if improper[row])


@np.errstate(all="ignore")
def draw_prior(
    parameters: Parameters, stand_in: Floats, rng: np.random.Generator, count: int
) -> Floats:
    """Values (parameters, count). Those without a prior stay at their values in ``stand_in``."""
    improper = without_prior(parameters)
    draw_freely = partial(_draw_freely, parameters, improper, stand_in, rng)
    return parameters.values(parameters.walls.draw(draw_freely, count))


def _draw_freely(
    parameters: Parameters, improper: Mask, stand_in: Floats, rng: np.random.Generator, count: int
) -> Floats:
    points = parameters.draw(rng, count)
    points[improper] = parameters.coordinates(stand_in[:, None])[improper]
    return points
