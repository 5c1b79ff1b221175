"""The target of a log density that has its prior written inside it."""

import math

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.monitor import Monitor
from credfit.problem.likelihood import Likelihood
from credfit.problem.target import PosteriorTarget

_OUTWARD_STEPS = 12  # each eight times the last
_BISECTIONS = 22
_DIGITS = 5  # a wall that somebody typed has no more, unless it is a multiple of pi
_TESTS = 12
_JUST = 1e-11  # of the way from the start to the wall


class DensityTarget(PosteriorTarget):
    """Finds the box in ``if not 0 < a < 10: return -inf``, and treats it as the prior's range.

    That spreads the search over the box, and suits a posterior that is piled against a wall.
    """

    def __init__(
        self, likelihood: Likelihood, hint: Floats, monitor: Monitor, walkers: Floats
    ) -> None:
        super().__init__(likelihood, hint, monitor)
        self.given_starts = walkers if walkers.shape[1] > 1 else None
        self._may_have_box, self._height = True, 0.0

    @property
    def has_evidence(self) -> bool:
        return False

    def prepare(self, rng: np.random.Generator, *, may_batch: bool) -> None:
        super().prepare(rng, may_batch=may_batch)
        if self._may_have_box and self._is_alive(self.hint.T)[0]:
            self._use_box(*self._confirmed(self._walls_from_start(), rng))

    def log_prior(self, points: Floats) -> Floats:
        inside = ((points > self.low[..., None]) & (points < self.high[..., None])).all(axis=-2)
        return np.where(inside, self._height, -np.inf)

    def withdraws_assumption(self, draws: Floats, rng: np.random.Generator) -> bool:
        """Drop the box if, where the posterior lies, the density goes on past one of its walls."""
        walls = np.concatenate([self.low[0], self.high[0]])
        if not self._leaks(walls, draws[:, rng.integers(draws.shape[1], size=_TESTS)], rng).any():
            return False
        self._may_have_box = False
        self._use_box(self.parameters.low, self.parameters.high)
        return True

    def _draw_freely(self, rng: np.random.Generator, count: int) -> Floats:
        points = self._guess(rng, count)
        rows = ~self.improper
        points[rows] = rng.uniform(self.low.T[rows], self.high.T[rows], (rows.sum(), count))
        return points

    def _use_box(self, low: Floats, high: Floats) -> None:
        self.low, self.high, self.width = low[None], high[None], (high - low)[None]
        self.improper = self.unranged = np.isinf(self.width[0])
        self._height = -float(np.log(self.width[0, ~self.improper]).sum())

    def _is_alive(self, points: Floats) -> Mask:
        return self.log_likelihood(points[None], np.ones((1, points.shape[1]), bool))[0] > -np.inf

    def _along(self, bases: Floats, walls: Indices, places: Floats) -> Mask:
        """Whether there is a density with each wall's coordinate moved to its place."""
        points = np.repeat(bases, len(places) // bases.shape[1], axis=1)
        points[walls % self.dimension, np.arange(len(places))] = places
        return self._is_alive(points)

    def _walls_from_start(self) -> Floats:
        """The lower walls and then the upper ones, along the axes; infinite where there is none."""
        start, sides = np.tile(self.hint[0], 2), np.repeat([-1.0, 1.0], self.dimension)
        inner, outer = start.copy(), sides * np.inf
        step = 0.3 * sides * (np.abs(start) + (start == 0))
        for _ in range(_OUTWARD_STEPS):
            if len(open_ := np.flatnonzero(np.isinf(outer))):
                places = start[open_] + step[open_]
                alive = self._along(self.hint.T, open_, places)
                inner[open_[alive]], outer[open_[~alive]] = places[alive], places[~alive]
                step *= 8
        found = np.flatnonzero(np.isfinite(outer))
        for _ in range(_BISECTIONS if len(found) else 0):
            places = (inner[found] + outer[found]) / 2
            alive = self._along(self.hint.T, found, places)
            inner[found[alive]], outer[found[~alive]] = places[alive], places[~alive]
        walls = sides * np.inf
        for wall in found:
            walls[wall] = _typed_number(inner[wall], outer[wall], walls[wall])
        # An underflow also ends a density, but not at exactly a typed number.
        if len(found := np.flatnonzero(np.isfinite(walls))):
            just_inside = walls[found] + _JUST * (start - walls)[found]
            is_sharp = self._along(self.hint.T, found, just_inside)
            walls[found] = np.where(is_sharp, walls[found], sides[found] * np.inf)
        return walls

    def _confirmed(self, walls: Floats, rng: np.random.Generator) -> list[Floats]:
        """Without the walls that move with the other coordinates, as in ``a + b < 1``."""
        low, high = np.split(walls, 2)
        others = self._guess(rng, _TESTS)
        spread = low[:, None] + (high - low)[:, None] * rng.beta(0.4, 0.4, others.shape)
        bases = np.hstack([self.hint.T, np.where(np.isfinite(spread), spread, others)])
        sides = np.repeat([-np.inf, np.inf], self.dimension)
        leaks = self._leaks(walls, bases, rng)
        if self.given_starts is not None:
            both = np.concatenate([self.given_starts.min(axis=1), self.given_starts.max(axis=1)])
            leaks |= np.sign(both - walls) == np.sign(sides)
        return np.split(np.where(leaks, sides, walls), 2)

    def _leaks(self, walls: Floats, bases: Floats, rng: np.random.Generator) -> Mask:
        """Whether there is a density just past each wall, or further, from any of the bases."""
        leaks = np.zeros(len(walls), dtype=bool)
        if len(found := np.flatnonzero(np.isfinite(walls))):
            outward = (walls - np.tile(self.hint[0], 2))[found]
            shape = bases.shape[1], len(found)
            beyond = np.where(
                np.arange(shape[0])[:, None] % 2, 10 ** rng.uniform(-1, 1.5, shape), _JUST
            )
            places = (walls[found] + beyond * outward).ravel()
            leaks[found] = (
                self._along(bases, np.tile(found, shape[0]), places).reshape(shape).any(axis=0)
            )
        return leaks


def _typed_number(inner: float, outer: float, otherwise: float) -> float:
    """The simplest number between two ends that somebody might have typed."""
    low, high = sorted((inner, outer))
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{digits}e}") for digits in range(_DIGITS))
    candidates = (0.0, round(2 * middle / math.pi) * math.pi / 2, *rounded)
    return next((number for number in candidates if low <= number <= high), otherwise)
