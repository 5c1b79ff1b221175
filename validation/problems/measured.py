"""Real measurements: the line of Hogg, Bovy and Lang, the FIRAS spectrum, DustPedia galaxies."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.constants import c, h, k, parsec

from validation.problem import FitProblem, data_file, log_normal
from validation.problems.exact import line, quadratic
from validation.reference import grid_truth, linear_truth
from validation.truth import on_grid

JANSKY, SOLAR_MASS = 1e-26, 1.98841e30
OPACITY_AT_250 = 0.64  # m² / kg
BANDS = {"PACS_100": 100, "PACS_160": 160, "SPIRE_250": 250, "SPIRE_350": 350, "SPIRE_500": 500}
GALAXIES = 10


def hogg(model, names, first_point):
    table = np.loadtxt(data_file("hogg2010/data_allerr.dat"), delimiter="&")
    x, y, errors = table[first_point - 1 :, 1:4].T
    find_truth = partial(linear_truth, names=names)
    return FitProblem(model=model, x=x, y=y, errors=errors, priors={}, find_truth=find_truth)


def planck(frequency, temperature):
    """In Jy / sr."""
    return 2 * h * frequency**3 / c**2 / np.expm1(h * frequency / (k * temperature)) / JANSKY


def firas():
    table = np.loadtxt(data_file("firas/firas_monopole_spec_v1.txt"))

    def model(wavenumber, temperature):
        return planck(100 * c * wavenumber, temperature) / 1e6

    return FitProblem(
        model=model,
        x=table[:, 0],
        y=table[:, 1],
        errors=table[:, 3] / 1000,
        priors={"temperature": (1, 10)},
        find_truth=partial(grid_truth, window={"temperature": (2.724, 2.726)}, counts=4000),
    )


@cache
def galaxies():
    """Ten with five usable bands, evenly spaced in rank from the brightest to the faintest."""
    table = pd.read_csv(data_file("dustpedia/DustPedia_Combined_Photometry_2.2.csv"))
    for band in BANDS:
        flagged = table[f"{band}_flag"].str.contains("[CAN]", na=False)
        table = table[table[band].notna() & (table[f"{band}_err"] > 0) & ~flagged]
    ranked = table.sort_values("SPIRE_250", ascending=False)
    return ranked.iloc[np.linspace(0, len(ranked) - 1, GALAXIES).astype(int)]


def dustpedia(rank, counts=(800, 220, 80)):
    galaxy = galaxies().iloc[rank]
    wavelengths = np.array(list(BANDS.values()), float)
    y = galaxy[list(BANDS)].to_numpy(float)
    errors = galaxy[[f"{band}_err" for band in BANDS]].to_numpy(float)
    per_solar_mass = OPACITY_AT_250 * SOLAR_MASS / (galaxy["dist"] * 1e6 * parsec) ** 2
    box = {"log_mass": (2, 10), "temperature": (5, 60), "beta": (0, 4)}

    def model(micron, log_mass, temperature, beta):
        emission = (250 / micron) ** beta * planck(1e6 * c / micron, temperature)
        return 10**log_mass * per_solar_mass * emission

    def log_likelihood(log_mass, temperature, beta):
        # Chi-square is a parabola in the mass, which spares the grid an axis of bands.
        unit = model(wavelengths, 0, temperature[..., None], beta[..., None]) / errors
        mass = 10**log_mass
        gain = mass * (unit @ (y / errors) - mass / 2 * np.sum(unit**2, axis=-1))
        return gain + log_normal(y, 0, errors).sum()

    return FitProblem(
        model=model,
        x=wavelengths,
        y=y,
        errors=errors,
        priors=box,
        find_truth=lambda _: on_grid(log_likelihood, box, counts),
    )


BUILDERS = {
    "hogg-1": partial(hogg, line, "mb", 5),
    "hogg-2": partial(hogg, line, "mb", 1),
    "hogg-3": partial(hogg, quadratic, "qmb", 5),
    "firas": firas,
    **{f"dustpedia-{rank}": partial(dustpedia, rank) for rank in range(GALAXIES)},
}
