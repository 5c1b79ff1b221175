"""A spectrum as seen through filters: a model of the fluxes that a catalogue quotes."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.problem.dual import each_array
from credfit.sed.filters import Filter
from credfit.sed.models import MODELS
from credfit.sed.quadrature import Rule, on_even_grid
from credfit.sed.quantities import parsed, plain
from credfit.units import unit_of

# How far x may be from a band's own wavelength: people call WISE's 11.8 µm band 11.56, or 12.
_NEAR = 0.15


def through_filters(
    spectrum: Callable[..., Any],
    filters: Iterable[Any],
    *,
    smooth: bool | None = None,
    resolution: float = 1000,
) -> "Photometry":
    """A model with the parameters of ``spectrum``, whose x is its own ``wavelengths``.

    Args:
        spectrum: ``spectrum(wavelength, ...)``, a flux density per unit frequency, given µm.
        filters: For each band, a name from ``filter_names()``, a ``Filter``, or a single
            wavelength.
        smooth: Whether the spectrum is as smooth as a thermal one, so that a few wavelengths
            a band are enough. By default, only the models of ``credfit.sed`` are taken to be.
        resolution: Otherwise, it is sampled at this λ / Δλ.
    """
    if not callable(spectrum):
        raise InputError(f"expected a function as the first argument, not {spectrum!r}")
    if not 1 <= resolution <= 1e6:
        raise InputError(f"resolution is λ / Δλ, from 1 to a million, not {resolution}")
    given = [filters] if isinstance(filters, str | Filter) else list(filters)
    if not given:
        raise InputError("filters is empty")
    is_smooth = _bare(spectrum) in MODELS.values() if smooth is None else smooth
    return Photometry(spectrum, [_band(each) for each in given], None if is_smooth else resolution)


class Photometry:
    """The model that ``through_filters`` makes: a spectrum's flux in each band.

    Attributes:
        wavelengths: Where the bands' fluxes are quoted, in µm. This is the model's x.
        spectrum: The function that is integrated.
        grid: The wavelengths at which it is evaluated.
    """

    def __init__(
        self, spectrum: Callable[..., Any], bands: list[Filter | float], resolution: float | None
    ) -> None:
        self.spectrum, self.bands = spectrum, tuple(bands)
        self.wavelengths = np.array([b.at if isinstance(b, Filter) else b for b in bands])
        self.wavelengths.flags.writeable = False
        self.__signature__ = inspect.signature(spectrum)
        self.__name__ = f"{getattr(_bare(spectrum), '__name__', 'spectrum')} through filters"
        self.output_unit = getattr(_bare(spectrum), "output_unit", None)
        if resolution is None:
            self.grid, self._matrix = self._joined(lambda band: band.small_rule)
        else:
            self.grid, self._matrix = self._joined(
                lambda band: on_even_grid(band.full_rule, resolution)
            )

    def __call__(self, x: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._integrate(self.grid, self._matrix, x, args, kwargs)

    def grid_error(self, *args: Any, **kwargs: Any) -> float:
        """The largest relative error that the grid causes at these parameters, or arrays of them.

        It is measured against the spectrum at every point of the filters' curves.
        """
        args = tuple(_as_column(value) for value in args)
        kwargs = {name: _as_column(value) for name, value in kwargs.items()}
        full = self._joined(lambda band: band.full_rule)
        exact = self._integrate(*full, self.wavelengths, args, kwargs)
        found = self(self.wavelengths, *args, **kwargs)
        return float(np.max(np.abs(found - exact)[exact != 0] / np.abs(exact[exact != 0])))

    def _joined(self, rule_of: Callable[[Filter], Rule]) -> tuple[Floats, Floats]:
        rules = [
            rule_of(band) if isinstance(band, Filter) else Rule(np.array([band]), np.ones(1))
            for band in self.bands
        ]
        grid = np.unique(np.concatenate([rule.wavelengths for rule in rules]))
        grid.flags.writeable = False
        columns = [
            np.bincount(grid.searchsorted(rule.wavelengths), rule.weights, len(grid))
            for rule in rules
        ]
        return grid, np.column_stack(columns)

    def _integrate(self, grid: Any, matrix: Floats, x: Any, args: Any, kwargs: Any) -> Any:
        given = np.asarray(plain(x, "x", "um"))
        # A catalogue sets x as a column against rows of parameters, which NumPy is quicker at.
        is_column = given.shape == (len(self.bands), 1)
        self._check(given.T if is_column else given)
        precision = np.result_type(given, np.float32)
        grid, matrix = grid.astype(precision), matrix.astype(precision, copy=False)
        grid = grid[:, None] if is_column else grid
        fluxes = self.spectrum(
            grid if unit_of(x) is None else grid << parsed("um"), *args, **kwargs
        )
        if (unit := unit_of(fluxes)) is not None and unit.is_equivalent(parsed("W / m3")):
            raise InputError(f"the spectrum must be per unit frequency, but it is in {unit}")

        def project(values: Any) -> Any:
            if np.ndim(values) < grid.ndim or values.shape[-grid.ndim] != len(grid):
                values = values * np.ones(grid.shape, precision)  # it was flat
            return matrix.T @ values if is_column else values @ matrix

        return each_array(project, fluxes)

    def _check(self, x: Floats) -> None:
        fits = x.dtype.kind in "fiu" and x.shape[-1:] == self.wavelengths.shape
        if not (fits and (np.abs(x / self.wavelengths - 1) < _NEAR).all()):
            raise InputError(
                "this model gives one flux for each of its bands, so x must be its .wavelengths ("
                f"{', '.join(f'{value:.4g}' for value in self.wavelengths)} µm), in that order. "
                "For other wavelengths, call its .spectrum"
            )

    def __repr__(self) -> str:
        return f"<{self.__name__}: {len(self.bands)} bands, from {len(self.grid)} wavelengths>"


def _bare(spectrum: Callable[..., Any]) -> Callable[..., Any]:
    return spectrum.func if isinstance(spectrum, partial) else spectrum


def _band(given: Any) -> Filter | float:
    if isinstance(given, Filter):
        return given
    if isinstance(given, str):
        return Filter.named(given)
    wavelength = plain(given, "a band's wavelength", "um")
    if not (isinstance(wavelength, int | float | np.number) and 0 < float(wavelength) < np.inf):
        raise InputError(f"a band is a filter's name, a Filter or a wavelength, not {given!r}")
    return float(wavelength)


def _as_column(value: Any) -> Any:
    return np.asanyarray(value)[..., None] if np.ndim(value) else value
