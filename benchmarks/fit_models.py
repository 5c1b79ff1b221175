"""The models of the ``fits`` suite, written as a user would write them.

They use only arithmetic and ``np.exp``/``np.expm1``, so that the peers that compile can trace the
very same functions.
"""

import numpy as np

SECOND_RADIATION_CONSTANT = 14387.77  # hc/k, in µm K


def gaussian(x, height, centre, width):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2)


def line(x, slope, offset):
    return slope * x + offset


def peak_on_slope(x, height, centre, width, slope, offset):
    return gaussian(x, height, centre, width) + slope * x + offset


def modified_blackbody(wavelength, log_flux, temperature, beta):
    """Flux at ``wavelength`` (µm) of dust whose flux at 250 µm is ``exp(log_flux)``."""
    scale = SECOND_RADIATION_CONSTANT / temperature
    planck_ratio = np.expm1(scale / 250) / np.expm1(scale / wavelength)
    return np.exp(log_flux) * (250 / wavelength) ** (3 + beta) * planck_ratio


def two_exponentials(t, fast, fast_time, slow, slow_time, offset):
    return fast * np.exp(-t / fast_time) + slow * np.exp(-t / slow_time) + offset


def four_peaks(x, h1, c1, w1, h2, c2, w2, h3, c3, w3, h4, c4, w4, slope, offset):
    return (
        gaussian(x, h1, c1, w1)
        + gaussian(x, h2, c2, w2)
        + gaussian(x, h3, c3, w3)
        + gaussian(x, h4, c4, w4)
        + slope * x
        + offset
    )


def ten_peaks(
    x,
    h1, c1, w1, h2, c2, w2, h3, c3, w3, h4, c4, w4, h5, c5, w5,
    h6, c6, w6, h7, c7, w7, h8, c8, w8, h9, c9, w9, h10, c10, w10,
    slope, offset,
):  # fmt: skip
    return (
        gaussian(x, h1, c1, w1)
        + gaussian(x, h2, c2, w2)
        + gaussian(x, h3, c3, w3)
        + gaussian(x, h4, c4, w4)
        + gaussian(x, h5, c5, w5)
        + gaussian(x, h6, c6, w6)
        + gaussian(x, h7, c7, w7)
        + gaussian(x, h8, c8, w8)
        + gaussian(x, h9, c9, w9)
        + gaussian(x, h10, c10, w10)
        + slope * x
        + offset
    )
