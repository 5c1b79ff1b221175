"""Upper tail probabilities without SciPy, which printing a fit must not load."""

import math

import numpy as np
from numpy.typing import ArrayLike

from credfit.arrays import Floats

_PRECISION = 1e-14


def chi_square_tail(chi2: ArrayLike, dof: ArrayLike) -> Floats:
    """The probability of a chi-square this large or larger. ``dof`` need not be whole."""
    halves = np.multiply(dof, 0.5), np.multiply(chi2, 0.5)
    return np.asarray(np.frompyfunc(_upper_gamma, 2, 1)(*halves), dtype=float)


def student_tail(t: Floats, dof: Floats) -> Floats:
    """Student's upper tail, by Wallace's (1959) normal approximation; for ten or more ``dof``."""
    z = np.sign(t) * np.sqrt(dof * np.log1p(t * t / dof)) * (8 * dof + 1) / (8 * dof + 3)
    return np.asarray(0.5 * np.frompyfunc(math.erfc, 1, 1)(z * math.sqrt(0.5)), dtype=float)


def _upper_gamma(a: float, x: float) -> float:
    """The regularised upper incomplete gamma function."""
    if not (a > 0 and x >= 0):
        return math.nan
    if x in (0, math.inf):
        return float(x == 0)
    height = math.exp(a * math.log(x) - x - math.lgamma(a))
    if x < a + 1:
        term = total = 1 / a
        while term > _PRECISION * total:
            a += 1
            term *= x / a
            total += term
        return 1 - height * total
    # Legendre's continued fraction, from a depth at which it has long converged.
    rest = 0.0
    for depth in range(int(10 + 100 / x + 4 * math.sqrt(a)), 0, -1):
        rest = depth * (a - depth) / (x + 2 * depth + 1 - a + rest)
    return height / (x + 1 - a + rest)
