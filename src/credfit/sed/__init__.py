"""Thermal spectra in physical units, and any spectrum as seen through real filters.

Plain numbers are in µm, K, Mpc and Jy. Astropy Quantities may be in any equivalent unit.
"""

from typing import TYPE_CHECKING

from credfit.lazy import loader
from credfit.sed.derived import log_dust_mass, log_infrared_luminosity, peak_wavelength
from credfit.sed.models import MODELS, blackbody, greybody, modified_blackbody

if TYPE_CHECKING:
    from credfit.sed.filters import Filter, filter_names
    from credfit.sed.photometry import Photometry, through_filters

__all__ = [
    "MODELS",
    "Filter",
    "Photometry",
    "blackbody",
    "filter_names",
    "greybody",
    "log_dust_mass",
    "log_infrared_luminosity",
    "modified_blackbody",
    "peak_wavelength",
    "through_filters",
]

_HOMES = {
    "Filter": "filters",
    "Photometry": "photometry",
    "filter_names": "filters",
    "through_filters": "photometry",
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = loader(__name__, _HOMES), __all__.copy
