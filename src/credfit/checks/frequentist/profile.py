"""The profile likelihood: the best fit with one parameter held."""

import math
from collections.abc import Callable

import numpy as np

from credfit.arrays import Floats
from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.refit import refit

_GROWTH = 8.0
_FARTHEST = 1e7  # errors; a profile that is still level there never rises
_FARTHEST_LOGARITHM = 40.0


class Profiler:
    """One coordinate's profile. Each fit starts from the nearest one before it."""

    def __init__(self, maximum: Maximum, row: int) -> None:
        self.maximum, self.row = maximum, row
        self.held = np.arange(len(maximum.point)) == row
        self.origin = float(maximum.point[row])
        covariance = maximum.factor @ maximum.factor[row]
        self._along = np.nan_to_num(covariance / covariance[row], posinf=0.0, neginf=0.0)
        self._known = {self.origin: (maximum.point, 0.0)}

    def at(self, coordinate: float) -> tuple[Floats, float]:
        """The best point there, and twice the fall of the log likelihood."""
        if coordinate not in self._known:
            maximum, target = self.maximum, self.maximum.target
            usable = [known for known, (_, fall) in self._known.items() if fall < math.inf]
            nearest = min(usable, key=lambda known: abs(known - coordinate))
            start = self._known[nearest][0]
            tries = np.array([start + self._along * (coordinate - nearest), start, maximum.point])
            tries[:, self.row] = coordinate
            tries = maximum.just_inside(maximum.off_bounds(tries, self.held))
            best = target.log_density(tries.T[None])[0].argmax()
            ends = refit(target, tries[best, None], self.held, 1e-7)
            fall = max(0.0, 2 * (maximum.value - float(ends.value[0])))
            self._known[coordinate] = ends.point[0], fall
        return self._known[coordinate]

    def end(self, side: float, rise: float) -> float:
        """Where twice the fall of the log likelihood reaches ``rise``, or else the bound."""
        goal = math.sqrt(rise)
        first = goal * self.maximum.strides[self.row]
        return self.crossing(side, lambda at: math.sqrt(self.at(at)[1]), goal, first, 1e-4)

    def crossing(
        self,
        side: float,
        score: Callable[[float], float],
        goal: float,
        first: float,
        tolerance: float,
    ) -> float:
        """Where ``score``, which is zero at the maximum and about linear, reaches ``goal``."""
        target = self.maximum.target
        bound = float((target.low if side < 0 else target.high)[0, self.row])
        is_logarithm = target.parameters.logarithmic[self.row]
        farthest = _FARTHEST_LOGARITHM if is_logarithm else _FARTHEST * first
        limit = min(abs(bound - self.origin), max(farthest, first))
        if self.maximum.sides[self.row] == side or limit == 0:
            return bound
        inner, outer, distance, last = 0.0, math.inf, min(first, limit), (0.0, 0.0)
        for iteration in range(100):
            found = score(self.origin + side * distance)
            if abs(found - goal) < tolerance:
                return self.origin + side * min(distance * goal / found, limit)
            if found < goal and distance == limit:
                return bound
            inner, outer = (distance, outer) if found < goal else (inner, distance)
            if inner > (1 - 0.2 * tolerance) * outer:
                break
            slope = (found - last[1]) / (distance - last[0])
            last = distance, found
            distance = distance + (goal - found) / slope if slope > 0 else math.inf
            if outer == math.inf:
                distance = min(distance, _GROWTH * inner, limit)
            elif not inner < distance < outer or iteration % 4 == 3:
                distance = (inner + outer) / 2 if inner else outer / _GROWTH
        return self.origin + side * outer
