"""What follows from a dust model's parameters. ``derive`` hands these their arguments by name."""

import math
from functools import cache
from typing import Any

import numpy as np

from credfit.sed.models import FLUX_AT, KAPPA, KAPPA_AT, MEGAPARSEC, log_amplitude_of_one_sun
from credfit.sed.quantities import physical
from credfit.sed.thermal import LIGHT, LOG_TEN, Shape, log

SOLAR_LUMINOSITY = 3.828e26  # W
# From ∫ S / λ d ln λ at 1 Mpc, in Jy / µm, to solar luminosities.
_LOG_TO_SUNS = math.log(4 * math.pi * MEGAPARSEC**2 * 1e-26 * 1e6 * LIGHT / SOLAR_LUMINOSITY)


@physical(None)
def log_dust_mass(
    flux: Any,
    T: Any,
    beta: Any,
    z: Any = 0.0,
    distance: Any = None,
    lambda0: Any = None,
    alpha: Any = None,
    flux_at: Any = FLUX_AT,
    kappa: Any = KAPPA,
    kappa_at: Any = KAPPA_AT,
    cosmology: Any = None,
) -> Any:
    """log10 of the solar masses at which ``modified_blackbody`` equals this ``greybody``."""
    per_mass = log_amplitude_of_one_sun(beta, z, distance, kappa, kappa_at, cosmology)
    return (log(flux) - Shape(T, beta, z, lambda0, alpha).log(flux_at) - per_mass) / LOG_TEN


@physical(None)
def log_infrared_luminosity(
    log_mass: Any,
    T: Any,
    beta: Any,
    lambda0: Any = None,
    alpha: Any = None,
    kappa: Any = KAPPA,
    kappa_at: Any = KAPPA_AT,
    shortest: Any = 8.0,
    longest: Any = 1000.0,
) -> Any:
    """log10 of the solar luminosities that the dust emits between two rest wavelengths."""
    shape = Shape(T, beta, 0.0, lambda0, alpha)
    per_mass = log_amplitude_of_one_sun(beta, 0.0, 1.0, kappa, kappa_at, None)
    span, total = log(longest / shortest), 0.0
    # A node at a time, so that a whole catalogue's draws need no array larger than themselves.
    for node, weight in _gauss_legendre():
        wavelength = shortest * (longest / shortest) ** ((1 + node) / 2)
        total = total + shape(wavelength, per_mass) * (weight / wavelength)
    return log_mass + (log(total * span / 2) + _LOG_TO_SUNS) / LOG_TEN


@physical("um")
def peak_wavelength(T: Any, beta: Any = 0.0, lambda0: Any = None) -> Any:
    """The rest wavelength, in µm, at which the flux density per unit frequency is greatest."""
    return Shape(T, beta, 0.0, lambda0).with_slope(0.0)


@cache
def _gauss_legendre() -> list[list[float]]:
    return np.transpose(np.polynomial.legendre.leggauss(48)).tolist()
