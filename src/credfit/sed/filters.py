"""A filter's curve, and the convention by which fluxes through it are quoted."""

from collections.abc import Callable
from functools import cached_property, partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.problem.predictors import as_floats
from credfit.sed.models import blackbody
from credfit.sed.quadrature import Rule, for_smooth_spectra
from credfit.sed.quantities import plain

_RESOLUTION = 2000  # the least at which a curve is integrated, however coarse its table
_MOST_NEGATIVE = 0.05  # of the peak: measured curves dip a little below zero
_HOT_STAR = partial(blackbody, log_solid_angle=0.0, T=1e4)
# Observatories that do not quote fluxes for a flat spectrum: (at, reference).
_CONVENTIONS: dict[str, tuple[float, Any]] = {
    **{f"herschel_pacs_{band}": (band, -1) for band in (70, 100, 160)},
    **{f"herschel_spire_{band}": (band, -1) for band in (250, 350, 500)},
    "spitzer_mips_24": (23.68, _HOT_STAR),
    "spitzer_mips_70": (71.42, _HOT_STAR),
    "spitzer_mips_70_dpe": (71.42, _HOT_STAR),
    "spitzer_mips_160": (155.9, _HOT_STAR),
}


class Filter:
    """A response curve, straight between its points and zero outside them.

    Args:
        wavelength: In µm, or a Quantity, which may be a frequency. In any order.
        response: On any scale.
        counting: ``"photon"`` if the response is the signal for each photon, so that the flux
            is weighted by dν / ν; ``"energy"`` if it is for each joule, and the weight is dν.
        reference: The spectrum for which the quoted flux is the true one at ``at``: the index
            of ν^index, or a function of the wavelength in µm. 0 is the AB system.
        at: The wavelength at which fluxes are quoted. With a flat reference it is only a
            label, and by default the band's mean.
    """

    def __init__(
        self,
        wavelength: Any,
        response: Any,
        *,
        counting: Literal["photon", "energy"] = "photon",
        reference: float | Callable[..., Any] = 0,
        at: Any = None,
        name: str = "filter",
    ) -> None:
        if counting not in ("photon", "energy"):
            raise InputError(f"counting is 'photon' or 'energy', not {counting!r}")
        self.name = name
        self.wavelength, self.response = _checked_curve(wavelength, response, name)
        grid, weights = _trapezoids(self.wavelength, self.response)
        if counting == "energy":
            weights /= grid
        if at is None and reference != 0:
            raise InputError(f"{name}: say with at= at which wavelength its fluxes are quoted")
        at = np.average(grid, weights=weights) if at is None else plain(at, "at", "um")
        self.at = float(at)
        if not grid[0] <= self.at <= grid[-1]:
            raise InputError(
                f"{name}: at={self.at:g} µm lies outside its curve, which runs from "
                f"{grid[0]:g} to {grid[-1]:g} µm; check the units of both"
            )
        if callable(reference):
            relative = np.asarray(reference(grid) / reference(np.array([self.at])))
        else:
            relative = (self.at / grid) ** reference
        self.full_rule = Rule(grid, weights / (weights @ relative))

    @classmethod
    def named(cls, name: str, **convention: Any) -> "Filter":
        """One of ``filter_names()``, with its observatory's ``reference`` and ``at``."""
        known = {each.lower(): each for each in filter_names()}
        if name.lower() not in known:
            import difflib

            nearest = difflib.get_close_matches(name.lower(), known, n=3, cutoff=0.5)
            hint = f" Did you mean {' or '.join(known[n] for n in nearest)}?" if nearest else ""
            raise InputError(
                f"there is no filter called {name!r}.{hint} credfit.sed.filter_names() lists "
                "them, and credfit.sed.Filter.read takes a file"
            )
        name = known[name.lower()]
        angstroms, response = np.loadtxt(_library() / f"{name}.par", usecols=(0, 1), unpack=True)
        at, reference = _CONVENTIONS.get(name, (None, 0))
        convention = {"at": at, "reference": reference, "name": name} | convention
        return cls(angstroms / 1e4, response, **convention)

    @classmethod
    def read(
        cls,
        path: str | PathLike[str],
        *,
        unit: Any = None,
        columns: tuple[str, str] = ("col1", "col2"),
        **convention: Any,
    ) -> "Filter":
        """From a table's ``columns`` of wavelength and response: by default, its first two.

        ``unit`` is that of the wavelengths, and is needed unless the file states it.
        """
        from credfit.files.reading.column_units import as_unit, checked_unit
        from credfit.files.reading.columns import ReadOptions, open_columns

        with open_columns(path, columns, ReadOptions()) as table:
            wavelength, response = map(table.plain, columns)
            unit = as_unit(wavelength.unit) if unit is None else checked_unit(unit)
            if unit is None:
                raise InputError("give the unit of its wavelengths, such as unit='AA' or 'um'")
            convention.setdefault("name", Path(path).stem)
            return cls(wavelength.values << unit, response.values, **convention)

    @cached_property
    def small_rule(self) -> Rule:
        return for_smooth_spectra(self.full_rule)

    def __repr__(self) -> str:
        return f"<Filter {self.name} at {self.at:.4g} µm>"


def filter_names() -> list[str]:
    """The filters that come with astro-sedpy."""
    return sorted(path.stem for path in _library().glob("*.par"))


def _library() -> Path:
    # Importing sedpy would load astropy and two stellar spectra, for the sake of a text file.
    package = find_spec("sedpy")
    assert package is not None and package.origin is not None
    return Path(package.origin).parent / "data" / "filters"


def _checked_curve(wavelength: Any, response: Any, name: str) -> tuple[Floats, Floats]:
    wavelength = as_floats(plain(wavelength, f"the wavelength of {name}", "um"), "wavelength")
    response = as_floats(response, "response")
    if wavelength.ndim != 1 or wavelength.shape != response.shape or len(wavelength) < 2:
        raise InputError(
            f"{name} needs two or more wavelengths and a response for each, but their shapes "
            f"are {wavelength.shape} and {response.shape}"
        )
    usable = np.isfinite(wavelength) & np.isfinite(response) & (wavelength > 0)
    if not usable.all():
        row = usable.argmin()
        raise InputError(
            f"{name} has the response {response[row]:g} at the wavelength {wavelength[row]:g} "
            f"(point {row + 1}); both must be finite, and the wavelength positive"
        )
    if not response.max() > 0 or response.min() < -_MOST_NEGATIVE * response.max():
        raise InputError(
            f"the response of {name} runs from {response.min():g} to {response.max():g}; it "
            "must be positive, and not in logarithms"
        )
    # A sharp edge repeats a wavelength, and the order of those two points must survive.
    rising = slice(None, None, 1 if wavelength[0] < wavelength[-1] else -1)
    order = wavelength[rising].argsort(kind="stable")
    return wavelength[rising][order], np.maximum(response[rising][order], 0)


def _trapezoids(wavelength: Floats, response: Floats) -> Rule:
    """∫ response d ln λ, with each interval of the table cut into steps that are fine enough."""
    steps = np.ceil(np.diff(np.log(wavelength)) * _RESOLUTION).astype(int).clip(1)
    rows = np.interp(np.arange(steps.sum() + 1), [0, *steps.cumsum()], np.arange(len(response)))
    grid, height = (np.interp(rows, np.arange(len(c)), c) for c in (wavelength, response))
    widths = np.diff(np.log(grid), prepend=np.log(grid[0]), append=np.log(grid[-1]))
    weights = height * (widths[:-1] + widths[1:]) / 2
    if not weights.any():
        raise InputError("a filter's curve has no width; give a single wavelength as a number")
    return Rule(grid[weights > 0], weights[weights > 0])
