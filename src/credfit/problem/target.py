"""Priors and a likelihood, joined into a target for the engine."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.monitor import Monitor
from credfit.engine.target import Target
from credfit.errors import InputError
from credfit.problem.economy.stand_in import StandIn
from credfit.problem.function import probe_rows
from credfit.problem.likelihood import CHUNK_VALUES, Evaluator, Likelihood
from credfit.problem.symmetry import mirror_candidates

_LOOP_SECONDS = 0.02  # between looks at the clock, when calls go one at a time
_STANDS_FOR_ZERO = -1e250  # people write -1e300 for -inf
_LEAST_SIZE_FOR_SINGLE = 50  # data values; with fewer, the checks cost more than is saved


@dataclass
class Tally:
    """Shared by a target and all that are taken from it."""

    evaluations: int = 0
    met_nan: bool = False


class PosteriorTarget(Target):
    """The posterior of each of a likelihood's sources. They share their priors.

    ``owners`` says which of the likelihood's sources these are; None if it has no such axis.
    """

    def __init__(self, likelihood: Likelihood, hint: Floats, monitor: Monitor) -> None:
        self.likelihood, self.monitor = likelihood, monitor
        self.parameters = parameters = likelihood.parameters
        self.evaluator = Evaluator()
        self.tally = Tally()
        self.given_starts: Floats | None = None  # values (parameters, count), beside the hint
        self.guess_scale = np.ones((len(hint), 1))
        self.single_offset: float | None = None  # in ln L, while the model runs in float32
        self.stand_in: StandIn | None = None
        self.sources = likelihood.sources
        self.owners = np.arange(self.sources) if likelihood.is_stacked else None
        self.hint = hint[None]
        self.low, self.high = parameters.low[None], parameters.high[None]
        self.improper = np.isinf(parameters.width)
        self.unranged = self.improper & ~likelihood.nuisance()
        self.width = np.where(self.improper & parameters.logarithmic, 5.0, parameters.width)[None]
        self.linear = np.zeros_like(self.improper)

    def prepare(self, rng: np.random.Generator, *, may_batch: bool) -> None:
        """Call the user's function for the first time, and settle how to batch it."""
        self.parameters.walls.normalise(partial(self._draw_freely, rng))
        self._bind(rng)
        functions = self.likelihood.functions
        for function in functions:
            if not may_batch:
                function.layouts = ()
            # Agreement on nothing but NaN or -inf proves little, so look for a finite row.
            for _ in range(4):
                probes = self.probes(rng)
                if np.isfinite(function.choose_layout(probes)).any():
                    break
        self.likelihood.measure(probes)
        self.batched = all(function.layout is not None for function in functions)
        self.size = self.likelihood.size

    def _bind(self, rng: np.random.Generator) -> None:
        """Make the likelihood's functions, if it does not have them yet."""

    def take(self, sources: Indices) -> Self:
        if self.owners is None:
            return self
        part = copy.copy(self)
        part.owners, part.sources = self.owners[sources], len(sources)
        return part

    def probes(self, rng: np.random.Generator, near: Floats | None = None) -> Floats:
        """Values for a test batch: prior draws, most of them replaced by any ``near`` ones."""
        # So many values go a row at a time anyway, and each row shows much.
        least = 4 if self.likelihood.size > CHUNK_VALUES else 7
        rows = probe_rows({self.dimension, *self._data_lengths()}, least)
        points = self.draw_inside(rng, rows)
        if near is not None:
            points[:, 2:] = near[:, rng.integers(near.shape[1], size=rows - 2)]
        elif np.isfinite(self.hint).any():
            hinted = np.where(np.isfinite(self.hint[0]), self.hint[0], points[:, 0])
            walls = self.parameters.walls
            if np.all(walls.allow(hinted[:, None])):
                points[:, 0] = hinted
            elif np.isfinite(self.hint[0, walls.rows]).all():
                raise InputError("the start breaks an order or a constraint of the priors")
        self.tally.evaluations += 2 * rows
        return self.parameters.values(points)

    def _data_lengths(self) -> Sequence[int]:
        return self.parameters.vector_lengths

    def mirrors(self) -> tuple[Indices, Floats]:
        return mirror_candidates(self.parameters.names)

    def log_prior(self, points: Floats) -> Floats:
        return self.parameters.log_prior(points)

    def log_likelihood(self, points: Floats, wanted: Mask) -> Floats:
        owners = self.owners
        if owners is not None:
            wanted = np.broadcast_to(wanted, (self.sources, wanted.shape[1]))
            points = np.broadcast_to(points, (self.sources, *points.shape[1:]))
            owners = owners.repeat(np.count_nonzero(wanted, axis=1))
        result, places = np.full(wanted.shape, -np.inf), np.flatnonzero(wanted)
        flat = points.transpose(1, 0, 2).reshape(self.dimension, -1)
        points = flat if len(places) == wanted.size else flat.take(places, axis=1)
        values = self.parameters.values(points)
        if values.size:
            if self.stand_in is None:
                found = self.at_values(values, owners)
            else:
                found = self._by_stand_in(self.stand_in, points, values)
            self.tally.met_nan |= not (found < np.inf).all()
            usable = (found > _STANDS_FOR_ZERO) & (found < np.inf)
            result.reshape(-1)[places] = np.where(usable, found, -np.inf)
        return result

    def _by_stand_in(self, stand_in: StandIn, points: Floats, values: Floats) -> Floats:
        found, is_trusted = stand_in.judged(points, values)
        trusted = int(np.count_nonzero(is_trusted))
        self.tally.evaluations += trusted * stand_in.calls_model
        self.monitor.advance(trusted)
        if trusted < len(found):
            found[~is_trusted] = self.at_values(values[:, ~is_trusted], None)
        return found

    def with_likelihood(self, points: Floats) -> tuple[Floats, Floats]:
        """Those of (coordinates, count) that have a likelihood, and its logarithm."""
        found = self.log_likelihood(points[None], self.log_prior(points[None]) > -np.inf)[0]
        return points[:, found > -np.inf], found[found > -np.inf]

    @property
    def may_use_single_precision(self) -> bool:
        return self.batched and self.has_residuals and self.size >= _LEAST_SIZE_FOR_SINGLE

    def in_single_precision(self, points: Floats, exact: Floats, tolerance: float) -> Self | None:
        """A copy whose model runs in float32, if its ln L at these points is within an rms error.

        NumPy's ``exp`` is then four times as fast, and ``sin`` ten. Residuals and sums stay in
        double precision.
        """
        single = copy.copy(self)
        single.single_offset = 0.0
        errors = single.log_likelihood(points[None], np.ones((1, len(exact)), bool))[0] - exact
        if len(errors) < 4 or not errors.std() < tolerance:
            return None
        # Rounding x shifts ln L by a constant, which would pass into the evidence.
        single.single_offset = float(errors.mean())
        return single

    def at_values(self, values: Floats, owners: Indices | None) -> Floats:
        """The log likelihood of values (parameters, rows), as it comes."""
        chunks = [
            (values[:, rows], None if owners is None else owners[rows])
            for rows in self.chunks(values.shape[1])
        ]
        method = "__call__" if self.single_offset is None else "with_single_precision"
        found = np.concatenate(self.evaluate(method, chunks, values.shape[1]))
        return found - self.single_offset if self.single_offset else found

    def chunks(self, rows: int, cost: int = 1) -> list[slice]:
        """Cut a batch whose rows each take ``cost`` evaluations."""
        most = max(CHUNK_VALUES // self.size, self.likelihood.least_rows) // cost
        if not self.batched:
            seconds = cost * sum(
                function.seconds_per_call for function in self.likelihood.functions
            )
            most = min(most, int(_LOOP_SECONDS / max(seconds, 1e-6)))
        most = max(1, most)
        return [slice(first, first + most) for first in range(0, rows, most)]

    def evaluate(self, method: str, chunks: Sequence[Any], evaluations: int) -> list[Any]:
        """Run a method of the likelihood on each chunk, keeping count and time."""
        results = []
        counted = 0
        for done, result in enumerate(self.evaluator.map(self.likelihood, method, chunks), 1):
            results.append(result)
            more = evaluations * done // len(chunks) - counted
            counted += more
            self.tally.evaluations += more
            self.monitor.advance(more)
        return results

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self.parameters.walls.draw(partial(self._draw_freely, rng), count)[None]

    def draw_inside(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws (coordinates, count) that keep to every wall, as guesses by themselves need not."""
        walls = self.parameters.walls
        if not walls.rows:
            return self._draw_freely(rng, count)
        for tries in (4, 100, 5000):
            points: Floats = self.draw(rng, tries * count)[0]
            if (inside := np.flatnonzero(walls.allow(points))).size:
                return points.take(np.resize(inside, count), axis=1)
        raise InputError("no parameter set tried keeps to the constraints; give prior ranges")

    def _draw_freely(self, rng: np.random.Generator, count: int) -> Floats:
        points = self.parameters.draw(rng, count)
        if self.improper.any():
            points[self.improper] = self._guess(rng, count)[self.improper]
        return points

    def _guess(self, rng: np.random.Generator, count: int) -> Floats:
        """Guesses over many scales and both signs; most are around the hint, if there is one."""
        shape = self.dimension, count
        low, high, hint = self.low.T, self.high.T, self.hint.T
        sizes = self.likelihood.guess(rng, self.dimension * count).reshape(shape) * self.guess_scale
        guesses = np.where(rng.random(shape) < 0.3 * rng.random(count) + 0.1, -sizes, sizes)
        guesses = np.where(self.parameters.logarithmic[:, None], np.log(np.abs(sizes)), guesses)
        reach = 10 ** rng.uniform(-1.5, 0.5, count)
        nudged = hint + reach * rng.standard_normal(shape) * np.where(hint, np.abs(hint), 1.0)
        wild = rng.random(shape) < np.maximum(rng.uniform(-1, 1, count), 0)
        guesses = np.where(wild | np.isnan(hint), guesses, nudged)
        guesses = np.where(guesses > low, guesses, low + np.abs(sizes))
        return np.where(guesses < high, guesses, high - np.abs(sizes))

    def check_peak(self, point: Floats) -> None:
        """Raise InputError if the highest peak shows that the problem has no answer."""

    def withdraws_assumption(self, draws: Floats, rng: np.random.Generator) -> bool:
        """Whether the draws refute something assumed in ``prepare``, so that it is dropped."""
        return False

    def undefined_share(self, rng: np.random.Generator) -> float:
        """The share of the prior in which the likelihood is NaN."""
        count = int(np.clip(1e6 // self.size, 100, 2000)) if self.batched else 200
        values = self.parameters.values(self.draw_inside(rng, count))
        owners = None if self.owners is None else np.resize(self.owners, count)
        return float(np.mean(~(self.at_values(values, owners) < np.inf)))
