"""The families of curve. x runs from 0 to 1, in a unit that each problem chooses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from validation.calibration.priors import ANGLE, BOUNDED, POSITIVE, REAL, SCALE, Range


@dataclass(frozen=True)
class Family:
    model: Callable
    ranges: dict[str, Range]
    linear: bool = False  # in every parameter
    positive: bool = False  # so it can be a rate of counts, or a log-normal's median
    smooth: bool = False  # and defined at negative x too, so x can have errors
    any_x_unit: bool = True
    swaps: tuple[tuple[str, ...], ...] = ()  # terms that can trade places

    @property
    def weight(self):
        """How often it is drawn. Large nonlinear models take most of the time, so are rarer."""
        return 4 if self.linear or len(self.ranges) < 4 else 2 if len(self.ranges) == 4 else 1


FAMILIES: dict[str, Family] = {}


def family(*ranges, **traits):
    def register(model):
        names = model.__code__.co_varnames[1 : model.__code__.co_argcount]
        named = dict(zip(names, ranges, strict=True))
        FAMILIES[model.__name__.replace("_", "-")] = Family(model, named, **traits)
        return model

    return register


def coefficient(power=0):
    return Range(-5, 5, REAL, -power, 1)


def length(low, high, kinds=POSITIVE):
    return Range(low, high, kinds, x_power=1)


HEIGHT = Range(0.3, 10, POSITIVE, y_power=1)
FLOOR = Range(0.1, 3, POSITIVE, y_power=1)
PLACE = length(0.1, 0.9, BOUNDED)
WIDTH = length(0.02, 0.3)
TIME = length(0.05, 2)
PHASE = Range(0, 2 * np.pi, ANGLE)


def bell(x, centre, width):
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


@family(HEIGHT, positive=True)
def constant(x, level):
    return level + 0 * x


@family(coefficient(1), coefficient(), linear=True, smooth=True)
def line(x, m, b):
    return m * x + b


@family(*map(coefficient, range(3)), linear=True, smooth=True)
def parabola(x, c0, c1, c2):
    return c0 + c1 * x + c2 * x**2


@family(*map(coefficient, range(6)), linear=True)
def quintic(x, c0, c1, c2, c3, c4, c5):
    return c0 + x * (c1 + x * (c2 + x * (c3 + x * (c4 + x * c5))))


@family(*[coefficient()] * 7, linear=True, any_x_unit=False)
def harmonics(x, level, a1, b1, a2, b2, a3, b3):
    terms = enumerate([(a1, b1), (a2, b2), (a3, b3)], 1)
    return level + sum(a * np.cos(5 * k * x) + b * np.sin(5 * k * x) for k, (a, b) in terms)


@family(HEIGHT, Range(-2, 2, REAL), positive=True, any_x_unit=False)
def power_law(x, height, index):
    return height * (0.1 + 3 * x) ** index


@family(HEIGHT, Range(-1, 2, REAL), TIME, positive=True, any_x_unit=False)
def cut_off_power_law(x, height, index, cut):
    return height * (0.1 + 3 * x) ** index * np.exp(-x / cut)


@family(HEIGHT, length(0.1, 0.9, SCALE), Range(0, 2), Range(-3, 0), positive=True)
def broken_power_law(x, height, knee, rise, fall):
    return height * (x / knee) ** np.where(x < knee, rise, fall)


@family(TIME, positive=True, smooth=True)
def survival(x, time):
    return np.exp(-x / time)


@family(HEIGHT, TIME, positive=True, smooth=True)
def decay(x, height, time):
    return height * np.exp(-x / time)


@family(HEIGHT, TIME, FLOOR, positive=True)
def decay_to_a_floor(x, height, time, floor):
    return height * np.exp(-x / time) + floor


@family(TIME, HEIGHT, TIME, HEIGHT, positive=True, swaps=(("t1", "a1"), ("t2", "a2")))
def two_decays(x, t1, a1, t2, a2):
    return a1 * np.exp(-x / t1) + a2 * np.exp(-x / t2)


@family(HEIGHT, length(0.01, 0.2), length(0.1, 2), positive=True)
def rise_and_fall(x, height, rise, fall):
    return height * (1 - np.exp(-x / rise)) * np.exp(-x / fall)


@family(HEIGHT, TIME, Range(0.3, 2), positive=True)
def stretched_decay(x, height, time, power):
    return height * np.exp(-((x / time) ** power)) + 0.01 * height


@family(HEIGHT, PLACE, WIDTH, smooth=True)
def peak(x, height, centre, width):
    return height * bell(x, centre, width)


@family(HEIGHT, PLACE, length(0.005, 0.2), FLOOR, positive=True)
def lorentzian(x, height, centre, width, floor):
    return height / (1 + ((x - centre) / width) ** 2) + floor


@family(Range(0.05, 5, SCALE, y_power=1), PLACE, length(0.002, 0.02), FLOOR, positive=True)
def narrow_line(x, height, centre, width, floor):
    return height * bell(x, centre, width) + floor


@family(coefficient(), PLACE, WIDTH, coefficient(1), coefficient())
def peak_on_a_slope(x, height, centre, width, m, b):
    return height * bell(x, centre, width) + m * x + b


@family(
    *(PLACE, HEIGHT, WIDTH) * 2,
    FLOOR,
    positive=True,
    swaps=(("c1", "a1", "w1"), ("c2", "a2", "w2")),
)
def two_peaks(x, c1, a1, w1, c2, a2, w2, floor):
    return a1 * bell(x, c1, w1) + a2 * bell(x, c2, w2) + floor


@family(
    *(length(low, low + 0.3, BOUNDED) for low in (0.05, 0.35, 0.65)),
    *[HEIGHT] * 3,
    length(0.02, 0.1),
    FLOOR,
    positive=True,
)
def triplet(x, c1, c2, c3, a1, a2, a3, width, floor):
    return a1 * bell(x, c1, width) + a2 * bell(x, c2, width) + a3 * bell(x, c3, width) + floor


@family(Range(0.3, 10, POSITIVE, -3, 1), length(0.08, 1), positive=True)
def blackbody(x, size, T):
    return size * x**3 / (np.exp(x / T) - 1)


@family(HEIGHT, length(0.08, 0.5), Range(0.5, 3, REAL), positive=True, any_x_unit=False)
def dust(x, mass, T, beta):
    return mass * (0.1 + 2 * x) ** (3 + beta) / (np.exp((0.05 + x) / T) - 1)


@family(HEIGHT, length(0.02, 3), positive=True)
def saturation(x, top, half):
    return top * x / (half + x)


@family(FLOOR, HEIGHT, length(0.03, 1), Range(0.5, 4, SCALE), positive=True)
def dose_response(x, floor, height, half, steepness):
    return floor + height / (1 + (half / x) ** steepness)


@family(HEIGHT, PLACE, WIDTH, smooth=True)
def sigmoid(x, height, middle, width):
    return height * (1 + np.tanh((x - middle) / width)) / 2


@family(HEIGHT, Range(1, 20, SCALE, -1), PHASE, coefficient())
def sinusoid(x, height, frequency, phase, level):
    return height * np.sin(2 * np.pi * frequency * x + phase) + level


@family(HEIGHT, length(0.03, 1, SCALE), PHASE, coefficient(1), coefficient())
def wave_on_a_slope(x, height, period, phase, m, b):
    return height * np.sin(2 * np.pi * x / period + phase) + m * x + b


@family(HEIGHT, length(0.1, 0.5, SCALE), PHASE, TIME)
def ringing(x, height, period, phase, time):
    return height * np.exp(-x / time) * np.cos(2 * np.pi * x / period + phase)


@family(PLACE, coefficient(), coefficient(1), coefficient(1))
def broken_line(x, knee, level, before, after):
    return level + before * np.minimum(x - knee, 0) + after * np.maximum(x - knee, 0)


@family(PLACE, FLOOR, HEIGHT, positive=True)
def step(x, edge, floor, height):
    return floor + height * (x > edge)


@family(HEIGHT, Range(0.02, 0.6, SCALE), PLACE, WIDTH, Range(0.1, 1), positive=True)
def transit(x, flux, depth, middle, duration, ingress):
    covered = np.clip((1 - np.abs(x - middle) / duration) / ingress, 0, 1)
    return flux * (1 - depth * covered)


@family(FLOOR, Range(0.02, 1, SCALE), PLACE, length(0.03, 0.5), positive=True)
def microlensing(x, flux, impact, middle, time):
    squared = impact**2 + ((x - middle) / time) ** 2
    return flux * (squared + 2) / np.sqrt(squared * (squared + 4))
