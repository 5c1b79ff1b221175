"""Flux densities in Jy, at observed wavelengths in µm."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from credfit.sed.distances import luminosity_distance
from credfit.sed.quantities import physical
from credfit.sed.thermal import LOG_RADIANCE, LOG_TEN, Shape, log

KAPPA, KAPPA_AT = 0.192, 350.0  # m² / kg, at this many µm
FLUX_AT = 250.0
SOLAR_MASS, MEGAPARSEC = 1.988409870698051e30, 3.0856775814913673e22  # kg, m


@physical("Jy")
def blackbody(wavelength: Any, log_solid_angle: Any, T: Any, z: Any = 0.0) -> Any:
    """A blackbody whose own temperature is ``T``.

    Args:
        log_solid_angle: log10 of the steradians that it fills on the sky, which for a star is
            π (radius / distance)². With 0, the result is the intensity in Jy / sr.
    """
    return Shape(T, 0.0, z)(_floats(wavelength), LOG_TEN * log_solid_angle + LOG_RADIANCE)


@physical("Jy")
def modified_blackbody(
    wavelength: Any,
    log_mass: Any,
    T: Any,
    beta: Any,
    z: Any = 0.0,
    distance: Any = None,
    lambda0: Any = None,
    alpha: Any = None,
    kappa: Any = KAPPA,
    kappa_at: Any = KAPPA_AT,
    cosmology: Any = None,
) -> Any:
    """Dust at one temperature, whose opacity goes as frequency to the power ``beta``.

    Args:
        log_mass: log10 of the dust's mass in solar masses.
        distance: The luminosity distance. By default, that of ``z`` in ``cosmology``.
        lambda0: The rest wavelength at which the optical depth is 1. By default, it is thin.
        alpha: The slope of a power law, λ^α, that takes over toward the mid-infrared.
        kappa: The opacity in m² / kg, at the rest wavelength ``kappa_at``.
        cosmology: One of astropy's; by default, Planck18.
    """
    per_mass = log_amplitude_of_one_sun(beta, z, distance, kappa, kappa_at, cosmology)
    return Shape(T, beta, z, lambda0, alpha)(_floats(wavelength), LOG_TEN * log_mass + per_mass)


@physical("Jy")
def greybody(
    wavelength: Any,
    flux: Any,
    T: Any,
    beta: Any,
    z: Any = 0.0,
    lambda0: Any = None,
    alpha: Any = None,
    flux_at: Any = FLUX_AT,
    distance: Any = None,
) -> Any:
    """``modified_blackbody``, scaled to ``flux`` at the observed wavelength ``flux_at``.

    ``distance`` changes nothing here. A fit that is given one hands it on to ``log_dust_mass``.
    """
    shape = Shape(T, beta, z, lambda0, alpha)
    return flux * shape(_floats(wavelength), -shape.log(flux_at))


MODELS: dict[str, Callable[..., Any]] = {
    "blackbody": blackbody,
    "modified_blackbody": modified_blackbody,
    "greybody": greybody,
}


def log_amplitude_of_one_sun(
    beta: Any, z: Any, distance: Any, kappa: Any, kappa_at: Any, cosmology: Any
) -> Any:
    """What scales a ``Shape`` to (1 + z) M κ B / distance², for a solar mass of dust."""
    log_stretch = log(1 + z)
    return beta * (log(kappa_at) + log_stretch) + (
        4 * log_stretch
        - 2 * log(luminosity_distance(z, distance, cosmology))
        + (log(kappa) + LOG_RADIANCE + math.log(SOLAR_MASS / MEGAPARSEC**2))
    )


def _floats(wavelength: Any) -> Any:
    return np.asarray(wavelength, float) if isinstance(wavelength, list | tuple) else wavelength
