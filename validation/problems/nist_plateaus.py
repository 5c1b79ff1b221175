"""Where the NIST models level off, which decides whether flat priors must be refused.

Each entry is the form that a model tends to as some parameter runs away. It lists every
such limit that profiling found less than 40 below the peak in ln L; other models have none.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import exp, pi
from scipy import optimize


@dataclass(frozen=True)
class Plateau:
    reached_as: str
    model: Callable
    start: tuple[float, ...]
    # The valley narrows faster than it lengthens, so its mass is finite even with flat priors.
    finite_mass: bool = False

    def depth(self, x, y, least_squares):
        """How far below the peak the plateau lies in ln L, with the scatter profiled out."""
        fit = optimize.least_squares(lambda p: self.model(x, *p) - y, self.start, x_scale="jac")
        return y.size / 2 * np.log(2 * fit.cost / least_squares)


def last_point_only(x, a):
    return a * (x == x.max())


def one_cycle_and_parabola(x, period, *amplitudes):
    waves = [wave(2 * pi * x / p) for p in (12, period) for wave in (np.cos, np.sin)]
    return np.dot(amplitudes, [x**0, x, x**2, *waves])


def merged_peaks(x, a, rate, centre, width, *amplitudes):
    z = (x - centre) / width
    return a * exp(-rate * x) + np.polyval(amplitudes, z) * exp(-(z**2))


def merged_decays(x, offset, a, b, rate):
    return offset + (a + b * x) * exp(-rate * x)


def no_square_above(x, a, b, c):
    return a * x / (x**2 + b * x + c)


def hottest_only(x, a, b):
    return a - b * x[0] * last_point_only(x[1], 1)


def growth(x, a, rate):
    return a * exp(rate * x)


def capped_growth(x, a, rate, knee):
    return a * exp(rate * np.minimum(x - knee, 0))


def no_constant_below(x, a, b, c, d, e, f):
    return (a + b * x + c * x**2 + d * x**3) / (x + e * x**2 + f * x**3)


MERGED_PEAKS = Plateau(
    "b3 = -b6 -> inf", merged_peaks, (99, 0.011, 128, 28, 50, 0, 100), finite_mass=True
)
PLATEAUS = {
    "DanWood": Plateau("b2 -> inf", last_point_only, (5,)),
    "ENSO": Plateau("b7 -> inf", one_cycle_and_parabola, (44, 10, 0, 0, 3, 0.5, -1.6, 0.5)),
    "Gauss2": MERGED_PEAKS,
    "Gauss3": MERGED_PEAKS,
    "MGH17": Plateau("b2 = -b3 -> inf", merged_decays, (0.4, 0.5, 0.01, 0.017)),
    "Nelson": Plateau("b3 -> -inf", hottest_only, (2.5, 0.04)),
    "BoxBOD": Plateau("b2 -> inf", lambda x, a: a + 0 * x, (170,)),
    "MGH09": Plateau("b2 -> inf", no_square_above, (1, 4, 1)),
    "Rat42": Plateau("b1 -> inf", growth, (15, 0.02)),
    "Rat43": Plateau("b4 -> inf", capped_growth, (680, 0.3, 9)),
    "Thurber": Plateau("all -> inf", no_constant_below, (0, 1300, 900, 150, 0.5, 0.2)),
}
