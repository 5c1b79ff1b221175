"""Luminosity distances, quick enough to be looked up at every call of a model."""

from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError

_HIGHEST_REDSHIFT = 1100
_NODES, _TABLE_SIZE = 128, 4096  # astropy integrates for each node; a spline fills the table
# By identity, since a cosmology has no hash. Holding each one keeps its identity from being reused.
_tables: dict[int, tuple[Any, Floats, Floats]] = {}
_MOST_TABLES = 16


def luminosity_distance(z: Any, distance: Any, cosmology: Any) -> Any:
    """In Mpc: ``distance`` if it is given, or else that of ``z``, which is NaN below 0."""
    if distance is not None:
        return distance
    if np.ndim(z) == 0 and z <= 0:
        raise InputError(
            "a dust mass needs a distance: give distance (in Mpc), or a redshift z above 0 "
            f"(it is {z:g}). credfit.sed.greybody needs neither"
        )
    log_stretch, ratio = _table(cosmology)
    found = z * np.exp(np.interp(np.log1p(z), log_stretch, ratio, left=np.nan, right=np.nan))
    return float(found) if found.ndim == 0 else found.astype(np.result_type(z, np.float32))


def _table(cosmology: Any) -> tuple[Floats, Floats]:
    """ln(distance / z), which is nearly straight against ln(1 + z)."""
    if id(cosmology) not in _tables:
        from astropy.cosmology import FLRW, Planck18
        from scipy.interpolate import CubicSpline

        used = Planck18 if cosmology is None else cosmology
        if not isinstance(used, FLRW):
            raise InputError(f"cosmology must be one of astropy's, such as WMAP9, not {used!r}")
        nodes = np.linspace(0, np.log1p(_HIGHEST_REDSHIFT), _NODES)
        z = np.expm1(nodes[1:])
        ratio = used.luminosity_distance(z).to_value("Mpc") / z
        spline = CubicSpline(nodes, np.log([used.hubble_distance.to_value("Mpc"), *ratio]))
        fine = np.linspace(0, nodes[-1], _TABLE_SIZE)
        if len(_tables) >= _MOST_TABLES:
            _tables.clear()
        _tables[id(cosmology)] = cosmology, fine, spline(fine)
    return _tables[id(cosmology)][1:]
