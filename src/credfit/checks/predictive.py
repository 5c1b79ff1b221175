"""The posterior predictive check: the data against replicates of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, evenly
from credfit.checks.misfit import HELD_VALUES, Columns, limited
from credfit.problem.measurements import Measurements

# From data (rows, points) and the values (parameters, rows) behind them, to (rows, groups).
Discrepancy = Callable[[Floats, Floats], Floats]

_KEPT_VALUES = 2**22


class Predictive(NamedTuple):
    observed: Floats  # (replicates, groups), since a statistic may depend on the draw
    simulated: Floats
    replicates: Floats  # (rows, points): the first ones, as many as there is room for

    @property
    def p_value(self) -> Floats:
        share: Floats = (self.simulated >= self.observed).mean(axis=0)
        return share


def replicates(
    likelihood: Measurements, values: Floats, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """A few columns of ``values`` at a time, with a data set simulated from each.

    A replicate that keeps to a limit is reported as that limit, as the measurement was.
    """
    y, (upper, lower) = likelihood.y, limited(likelihood)
    size = max(1, HELD_VALUES // y.size)
    for first in range(0, values.shape[1], size):
        chunk = values[:, first : first + size]
        drawn = likelihood.simulate(rng, chunk)
        drawn[:, upper] = np.maximum(drawn[:, upper], y[upper])
        drawn[:, lower] = np.minimum(drawn[:, lower], y[lower])
        yield chunk, drawn


@np.errstate(all="ignore")
def predictive_check(
    likelihood: Measurements,
    draws: Floats,
    groups: Sequence[Columns],
    count: int,
    rng: np.random.Generator,
    discrepancy: Discrepancy | None = None,
) -> Predictive:
    """Hold the data against ``count`` replicates from ``draws`` (parameters, draws)."""
    # Shuffled, so that the replicates that are kept do not all come from one chain.
    chosen: Indices = rng.permutation(evenly(draws.shape[1], count))
    values, y = draws[:, chosen], likelihood.y
    measure = discrepancy or _standard_squares(likelihood, values, groups, rng)
    observed: list[Floats] = []
    simulated, kept = [], []
    room = max(1, _KEPT_VALUES // y.size)
    for chunk, drawn in replicates(likelihood, values, rng):
        simulated.append(measure(drawn, chunk))
        if discrepancy is not None or not observed:
            observed.append(measure(np.broadcast_to(y, drawn.shape), chunk))
        if room > 0:
            kept.append(drawn[:room])
            room -= len(drawn)
    at_data = np.resize(np.concatenate(observed), (count, len(groups)))
    return Predictive(at_data, np.concatenate(simulated), np.concatenate(kept))


def _standard_squares(
    likelihood: Measurements, values: Floats, groups: Sequence[Columns], rng: np.random.Generator
) -> Discrepancy:
    """The sum of squares, in deviations of the replicates from their mean at each point.

    Those come from replicates of their own. The ones that set a mean lie nearer to it than the
    data can, which at many points would make every fit look poor.
    """
    origin, count = likelihood.y, values.shape[1]
    total, squares = np.zeros((2, origin.size))
    for index, (_, drawn) in enumerate(replicates(likelihood, values, rng)):
        origin = origin if index else drawn[0].copy()  # so that a large level rounds nothing away
        drawn -= origin
        total += drawn.sum(axis=0)
        squares += np.einsum("ij,ij->j", drawn, drawn)
    mean = origin + total / count
    variance = (squares - total**2 / count) / (count - 1)
    is_constant = variance <= 0

    def measure(data: Floats, _: Floats) -> Floats:
        terms = (data - mean) ** 2 / variance
        # Where no replicate differed, one that does counts as if it had been among them.
        terms[:, is_constant] = count * (data[:, is_constant] != mean[is_constant])
        return np.stack([terms[:, columns].sum(axis=1) for columns in groups], axis=1)

    return measure
