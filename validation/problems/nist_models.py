"""The 27 models of NIST's nonlinear regression set, each with the parameters that are linear."""

import numpy as np
from numpy import exp, pi

from validation.symmetry import Symmetry


def bennett(x, b1, b2, b3):
    return b1 * (b2 + x) ** (-1 / b3)


def saturation(x, b1, b2):
    return b1 * (1 - exp(-b2 * x))


def chwirut(x, b1, b2, b3):
    return exp(-b1 * x) / (b2 + b3 * x)


def power_law(x, b1, b2):
    return b1 * x**b2


def enso(x, b1, b2, b3, b4, b5, b6, b7, b8, b9):
    def cycle(period, cosine, sine):
        return cosine * np.cos(2 * pi * x / period) + sine * np.sin(2 * pi * x / period)

    return b1 + cycle(12, b2, b3) + cycle(b4, b5, b6) + cycle(b7, b8, b9)


def eckerle(x, b1, b2, b3):
    return b1 / b2 * exp(-0.5 * ((x - b3) / b2) ** 2)


def gauss(x, b1, b2, b3, b4, b5, b6, b7, b8):
    return b1 * exp(-b2 * x) + b3 * exp(-(((x - b4) / b5) ** 2)) + b6 * exp(-(((x - b7) / b8) ** 2))


def cubic_ratio(x, b1, b2, b3, b4, b5, b6, b7):
    return (b1 + b2 * x + b3 * x**2 + b4 * x**3) / (1 + b5 * x + b6 * x**2 + b7 * x**3)


def quadratic_ratio(x, b1, b2, b3, b4, b5):
    return (b1 + b2 * x + b3 * x**2) / (1 + b4 * x + b5 * x**2)


def lanczos(x, b1, b2, b3, b4, b5, b6):
    return b1 * exp(-b2 * x) + b3 * exp(-b4 * x) + b5 * exp(-b6 * x)


def mgh09(x, b1, b2, b3, b4):
    return b1 * (x**2 + x * b2) / (x**2 + x * b3 + b4)


def mgh10(x, b1, b2, b3):
    return b1 * exp(b2 / (x + b3))


def mgh17(x, b1, b2, b3, b4, b5):
    return b1 + b2 * exp(-x * b4) + b3 * exp(-x * b5)


def misra1b(x, b1, b2):
    return b1 * (1 - (1 + b2 * x / 2) ** -2)


def misra1c(x, b1, b2):
    return b1 * (1 - (1 + 2 * b2 * x) ** -0.5)


def misra1d(x, b1, b2):
    return b1 * b2 * x / (1 + b2 * x)


def nelson(x, b1, b2, b3):
    return b1 - b2 * x[0] * exp(-b3 * x[1])


def rat42(x, b1, b2, b3):
    return b1 / (1 + exp(b2 - b3 * x))


def rat43(x, b1, b2, b3, b4):
    return b1 / (1 + exp(b2 - b3 * x)) ** (1 / b4)


def roszman(x, b1, b2, b3, b4):
    return b1 - b2 * x - np.arctan(b3 / (x - b4)) / pi


MODELS = {
    # Lower difficulty
    "Chwirut1": (chwirut, ""),
    "Chwirut2": (chwirut, ""),
    "DanWood": (power_law, "b1"),
    "Gauss1": (gauss, "b1 b3 b6"),
    "Gauss2": (gauss, "b1 b3 b6"),
    "Lanczos3": (lanczos, "b1 b3 b5"),
    "Misra1a": (saturation, "b1"),
    "Misra1b": (misra1b, "b1"),
    # Average
    "ENSO": (enso, "b1 b2 b3 b5 b6 b8 b9"),
    "Gauss3": (gauss, "b1 b3 b6"),
    "Hahn1": (cubic_ratio, "b1 b2 b3 b4"),
    "Kirby2": (quadratic_ratio, "b1 b2 b3"),
    "Lanczos1": (lanczos, "b1 b3 b5"),
    "Lanczos2": (lanczos, "b1 b3 b5"),
    "MGH17": (mgh17, "b1 b2 b3"),
    "Misra1c": (misra1c, "b1"),
    "Misra1d": (misra1d, "b1"),
    "Nelson": (nelson, "b1 b2"),
    "Roszman1": (roszman, "b1 b2"),
    # Higher
    "Bennett5": (bennett, "b1"),
    "BoxBOD": (saturation, "b1"),
    "Eckerle4": (eckerle, "b1"),
    "MGH09": (mgh09, "b1"),
    "MGH10": (mgh10, "b1"),
    "Rat42": (rat42, "b1"),
    "Rat43": (rat43, "b1"),
    "Thurber": (cubic_ratio, "b1 b2 b3 b4"),
}

SYMMETRIES = {
    gauss: Symmetry((("b4", "b3", "b5"), ("b7", "b6", "b8")), (("b5",), ("b8",))),
    lanczos: Symmetry((("b2", "b1"), ("b4", "b3"), ("b6", "b5"))),
    mgh17: Symmetry((("b4", "b2"), ("b5", "b3"))),
    eckerle: Symmetry(flips=(("b2", "b1"),)),
}
