"""Spotting numbers such as -999 that stand in for a missing value."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from credfit.arrays import Floats, Mask

_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 10) for part in range(5)]
_HUGE = [1e20, 1e30, 1e31, 1e32, 1e38, 1e99, 9.99e99, 9.969209968386869e36]  # the last is netCDF's
_FILLERS = [*_NINES, *_HUGE, *(-v for v in (*_NINES, *_HUGE, 9.99, 9.999, 32767.0, 32768.0))]
_ROUND = [-(10.0**power) for power in range(3, 11)]  # common as settings, so only if far off
_NEIGHBOURS = 10
_CACHED_KEYS = 2**15
# How seldom real values may hit a filler for it to be refused. People choose one that is out of
# their range, and few ranges end below 99.
_CHANCE, _CHANCE_FOR_99 = 0.02, 0.002


def find_fillers(
    values: Floats, span: tuple[float, float], used: Mask, keep: Sequence[float]
) -> tuple[list[float], list[float]]:
    """The usual fillers in the used rows: those unlikely as measurements, and the doubtful.

    A 99 among numbers of its own size is too common to mention, unless it is the largest and
    repeats. So is a 999 in a count of rows.
    """
    largest = float(np.finfo(values.dtype).max)
    possible = [v for v in _FILLERS + _ROUND if abs(v) < largest and v not in keep]
    possible = [v for v in possible if span[0] <= float(values.dtype.type(v)) <= span[1]]
    if not (possible and _holds_any(values, possible, used)):
        return [], []
    ordered = values[used]
    ordered.sort()
    high, wanted = ordered[-1], np.array(possible, values.dtype)
    firsts, ends = (ordered.searchsorted(wanted, side) for side in ("left", "right"))
    present = {v: int(count) for v, count in zip(possible, ends - firsts, strict=True) if count}
    others = np.delete(ordered, np.concatenate([*map(np.arange, firsts, ends)]))
    unlikely, doubtful = [], []
    for filler, count in present.items():
        in_step = _in_step(filler, count, others)
        if filler in _ROUND:
            if not in_step and _stands_apart(filler, others):
                unlikely.append(filler)
        elif _stands_apart(filler, others) or not (in_step or _by_chance(filler, count, others)):
            unlikely.append(filler)
        elif filler <= -99 or (filler >= 999 and not in_step) or (count > 1 and filler >= high):
            doubtful.append(filler)
    return unlikely, doubtful


def _holds_any(values: Floats, fillers: list[float], used: Mask) -> bool:
    """Sixteen bits of each number rule out nearly all of a long column."""
    wanted, words = np.array(fillers, values.dtype), values.itemsize // 2
    may_match = np.zeros(2**16, dtype=bool)
    may_match[wanted.view(np.uint16)[words - 2 :: words]] = True
    keys = np.ascontiguousarray(values).view(np.uint16)[words - 2 :: words]
    for first in range(0, len(keys), _CACHED_KEYS):
        rows = slice(first, first + _CACHED_KEYS)
        suspects = values[rows][may_match.take(keys[rows]) & used[rows]]
        if (wanted[:, None] == suspects).any():
            return True
    return False


def _stands_apart(filler: float, others: Floats) -> bool:
    if others.size == 0 or filler < 0 <= others[0]:
        return True
    gap = filler - others[-1] if filler > 0 else others[0] - filler
    return bool(gap > 0.1 * abs(filler) and gap > 2 * np.diff(others).max(initial=0.0))


def _around(filler: float, others: Floats, count: int) -> Floats:
    middle = int(others.searchsorted(filler))
    return others[max(middle - count, 0) : middle + count]


def _in_step(filler: float, count: int, others: Floats) -> bool:
    """Whether it has its place in an even grid, as the last of 0, 111, ... 999 has."""
    # In such a grid, three values on each side lie within this many rows.
    near = _around(filler, np.unique(_around(filler, others, 3 * count)), 3)
    repeats = others.searchsorted(near, "right") - others.searchsorted(near)
    steps = np.diff(np.sort(np.append(near, np.float64(filler))))
    return len(steps) > 1 and bool(np.ptp(steps) < 0.01 * steps[0] and (repeats == count).all())


def _last_place(value: Any) -> float:
    """The step to which a number was rounded: 0.01 for 3.25, and 1 for 300."""
    return 10.0 ** -min(len(np.format_float_positional(value).partition(".")[2]), 17)


def _by_chance(filler: float, count: int, others: Floats) -> bool:
    """Whether values as dense and as rounded as its neighbours may well hit it ``count`` times."""
    near = _around(filler, others, max(_NEIGHBOURS, 2 * count))
    steps = np.minimum([_last_place(value) for value in near], _last_place(filler))
    span = max(float(near[-1]), filler) - min(float(near[0]), filler)
    expected = float(steps.sum() / (span + steps.max()))
    if count <= expected:
        return True
    # The first term of Poisson's tail, and the geometric series that bounds the rest.
    first = math.exp(count * math.log(expected) - expected - math.lgamma(count + 1))
    chance = first / (1 - expected / (count + 1))
    return chance > (_CHANCE_FOR_99 if -99 < filler < 999 else _CHANCE)
