"""Spotting numbers such as -999 that stand in for a missing value."""

import numpy as np

from credfit.arrays import Floats

_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 10) for part in range(5)]
_HUGE = [1e20, 1e30, 1e32, 1e38, 1e99, 9.99e99]
_FILLERS = np.array([*_NINES, *_HUGE, *(-v for v in (*_NINES, *_HUGE, 9.99, 9.999, 32768.0))])


def find_fillers(values: Floats, keep: list[float]) -> tuple[list[float], list[float]]:
    """The usual fillers in a column: those that stand apart from it, and those that blend in.

    A 99 among numbers of its own size is too common to mention, unless it is the largest and
    repeats. A -99 is always mentioned.
    """
    low, high = values.min(), values.max()
    possible = np.setdiff1d(_FILLERS, keep)
    possible = possible[(possible >= low) & ((possible < 0) | (high in possible))]
    present = [float(v) for v in possible[possible <= high] if (values == v).any()]
    if not present:
        return [], []
    others = np.sort(values[~np.isin(values, present)])
    apart = [filler for filler in present if _stands_apart(filler, others)]
    doubtful = [v for v in present if v <= -99 or (v > 0 and np.count_nonzero(values == v) > 1)]
    return apart, [filler for filler in doubtful if filler not in apart]


def _stands_apart(filler: float, others: Floats) -> bool:
    if others.size == 0:
        return True
    if filler < 0 <= others[0]:
        return True
    gap = filler - others[-1] if filler > 0 else others[0] - filler
    return bool(gap > max(2 * np.diff(others).max(initial=0.0), 0.1 * abs(filler)))
