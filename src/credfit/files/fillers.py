"""Spotting numbers such as -999 that stand in for a missing value."""

import math
from collections.abc import Sequence

import numpy as np

from credfit.arrays import Floats

_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 10) for part in range(5)]
_HUGE = [1e20, 1e30, 1e32, 1e38, 1e99, 9.99e99, 9.969209968386869e36]  # the last is netCDF's
_FILLERS = [*_NINES, *_HUGE, *(-v for v in (*_NINES, *_HUGE, 9.99, 9.999, 32767.0, 32768.0))]
_NEIGHBOURS = 10
# How seldom real values may hit a filler for it to be refused. People choose one that is out of
# their range, and few ranges end below 99.
_CHANCE, _CHANCE_FOR_99 = 0.02, 0.002


def find_fillers(values: Floats, keep: Sequence[float]) -> tuple[list[float], list[float]]:
    """The usual fillers in a column: those that are unlikely as measurements, and the doubtful.

    A 99 among numbers of its own size is too common to mention, unless it is the largest and
    repeats. So is a 999 in a count of rows.
    """
    low, high = float(values.min()), float(values.max())
    possible = [v for v in _FILLERS if low - 1e-6 * abs(low) <= v <= high + 1e-6 * abs(high)]
    if not (possible := [v for v in possible if v not in keep]):
        return [], []
    ordered = np.sort(values)
    wanted = np.array(possible, dtype=values.dtype)
    counts = ordered.searchsorted(wanted, "right") - ordered.searchsorted(wanted)
    present = {filler: int(count) for filler, count in zip(possible, counts, strict=True) if count}
    if not present:
        return [], []
    others = ordered[~np.isin(ordered, wanted[counts > 0])]
    unlikely, doubtful = [], []
    for filler, count in present.items():
        in_step = _in_step(filler, others)
        if _stands_apart(filler, others) or not (in_step or _by_chance(filler, count, others)):
            unlikely.append(filler)
        elif filler <= -99 or (filler >= 999 and not in_step) or (count > 1 and filler >= high):
            doubtful.append(filler)
    return unlikely, doubtful


def _stands_apart(filler: float, others: Floats) -> bool:
    if others.size == 0 or filler < 0 <= others[0]:
        return True
    gap = filler - others[-1] if filler > 0 else others[0] - filler
    return bool(gap > max(2 * np.diff(others).max(initial=0.0), 0.1 * abs(filler)))


def _around(filler: float, others: Floats, count: int) -> Floats:
    middle = int(others.searchsorted(filler))
    return others[max(middle - count, 0) : middle + count]


def _in_step(filler: float, others: Floats) -> bool:
    """Whether it has its place in an even grid, as the last of 0, 111, ... 999 has."""
    steps = np.diff(np.unique(np.append(_around(filler, np.unique(others), 3), filler)))
    return len(steps) > 1 and bool(np.ptp(steps) < 0.01 * steps[0])


def _by_chance(filler: float, count: int, others: Floats) -> bool:
    """Whether values as dense and as rounded as its neighbours may well hit it ``count`` times."""
    near = _around(filler, others, max(_NEIGHBOURS, 2 * count))
    places = next((n for n in range(12) if np.allclose(near, near.round(n), 1e-12, 0)), 12)
    span = max(float(near[-1]), filler) - min(float(near[0]), filler)
    expected = len(near) / (span * 10**places + 1)
    if count <= expected:
        return True
    # The first term of Poisson's tail, and the geometric series that bounds the rest.
    first = math.exp(count * math.log(expected) - expected - math.lgamma(count + 1))
    chance = first / (1 - expected / (count + 1))
    return chance > (_CHANCE_FOR_99 if -99 < filler < 999 else _CHANCE)
