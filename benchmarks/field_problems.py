"""Fits from many fields, with simulated data and the broad priors of a first analysis."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import interpolate

from benchmarks import field_models as models
from benchmarks import noises
from benchmarks.problem import LOG, PERIODIC, FitProblem, simulate

TURN = 2 * np.pi


def transit():
    parameters = {
        "midpoint": (0.004, -0.05, 0.05),
        "radius": (0.11, 0.01, 0.3),
        "distance": (8.8, 2, 30),
        "impact": (0.5, 0, 1),
        "darkening": (0.55, 0, 1),
        "baseline": (1.0002, 0.99, 1.01),
    }
    return simulate(models.transit, np.linspace(-0.15, 0.15, 400), 5e-4, parameters)


def radial_velocity():
    """The period's range holds some fifty peaks, of which one matters."""
    rng = np.random.default_rng(1)
    parameters = {
        "period": (17.3, 3, 100, LOG),
        "amplitude": (25, 0, 100),
        "eccentricity": (0.3, 0, 0.8),
        "periastron": (2.5, 0, TURN, PERIODIC),
        "phase": (3.4, 0, TURN, PERIODIC),
        "systemic": (4, -50, 50),
        "jitter": (3, 0, 20),
    }
    days, errors = np.sort(rng.uniform(-80, 80, 60)), rng.uniform(1.5, 3, 60)
    return simulate(models.radial_velocity, days, noises.Jitter(errors), parameters)


def rotation_curve():
    """Weak data: the disc and the halo trade against each other."""
    radius = np.linspace(0.8, 20, 25)
    galaxy = {
        "radius": radius,
        "gas": 40 * (1 - np.exp(-radius / 8)),
        "disc": 420 * radius / (radius**2 + 16) ** 0.75,
    }
    parameters = {
        "mass_to_light": (0.5, 0.1, 2, LOG),
        "v200": (120, 20, 500, LOG),
        "concentration": (8, 1, 50, LOG),
    }
    return simulate(models.rotation_curve, galaxy, 6.0, parameters)


def dose_response():
    parameters = {
        "bottom": (5, -50, 50),
        "top": (95, 50, 200),
        "ec50": (3e-7, 1e-10, 1e-3, LOG),
        "steepness": (1.2, 0.2, 5),
        "scatter": (6, 0.1, 100, LOG),
    }
    molar = np.repeat(np.logspace(-9, -4.5, 10), 3)
    return simulate(models.hill, molar, noises.UnknownScatter(), parameters)


def enzyme():
    substrate, inhibitor = np.meshgrid([1.0, 2, 5, 10, 20, 50, 100, 200], [0.0, 5, 15, 50])
    parameters = {
        "vmax": (42, 0.1, 1e4, LOG),
        "km": (14, 0.01, 1e4, LOG),
        "ki": (8, 0.01, 1e4, LOG),
    }
    x = substrate.ravel(), inhibitor.ravel()
    return simulate(models.inhibited_rate, x, noises.LogNormal(0.08), parameters)


def epidemic():
    parameters = {
        "contact": (0.55, 0.05, 1.2),
        "recovery": (0.2, 0.02, 0.6),
        "seeds": (6, 0.5, 100, LOG),
    }
    return simulate(models.epidemic, np.arange(0.0, 40, 2), noises.Poisson(), parameters)


def diffraction():
    parameters = {
        "intensity": (1, 0, 5),
        "centre": (0.4, -3, 3),
        "width": (42, 10, 100),
        "spacing": (250, 100, 500),
        "background": (0.03, -0.5, 0.5),
    }
    return simulate(models.double_slit, np.linspace(-25, 25, 500), 0.02, parameters)


def oscillator():
    parameters = {
        "amplitude": (2, 0, 10),
        "damping": (0.25, 0.01, 5, LOG),
        "frequency": (1.3, 0.1, 5),
        "phase": (2.2, 0, TURN, PERIODIC),
        "rest": (0.1, -2, 2),
    }
    seconds = np.linspace(0, 10, 250)
    return simulate(models.damped_oscillator, seconds, noises.StudentT(0.15, 4), parameters)


def star_image():
    parameters = {
        "peak": (400, 1, 1e5, LOG),
        "x0": (15.2, 0, 31),
        "y0": (17.6, 0, 31),
        "core": (3.2, 0.5, 10),
        "beta": (2.8, 1.1, 10),
        "sky": (100, 0, 1000),
    }
    pixels = tuple(np.meshgrid(np.arange(32.0), np.arange(32.0)))
    return simulate(models.moffat, pixels, 10.0, parameters)


def xray_spectrum():
    """Most channels hold a few counts."""
    parameters = {
        "norm": (30, 0.1, 1e4, LOG),
        "index": (1.8, 0, 4),
        "column": (0.6, 0.01, 10, LOG),
        "line_counts": (35, 0, 200),
        "line_energy": (6.4, 5.5, 7.5),
    }
    return simulate(models.xray_spectrum, np.arange(0.5, 10, 0.05), noises.Poisson(), parameters)


def isotherm():
    """Weak data: seven points that stop short of saturation, with no error bars."""
    parameters = {
        "capacity": (4, 0.1, 100, LOG),
        "affinity": (0.8, 1e-3, 100, LOG),
        "scatter": (0.12, 1e-3, 10, LOG),
    }
    bar = np.array([0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0])
    return simulate(models.langmuir, bar, noises.UnknownScatter(), parameters)


def growth():
    parameters = {
        "initial": (3, 0, 6),
        "gain": (6, 1, 12),
        "rate": (0.5, 0.01, 3),
        "lag": (5, 0, 24),
        "scatter": (0.15, 0.01, 5, LOG),
    }
    return simulate(models.gompertz, np.linspace(0, 30, 31), noises.UnknownScatter(), parameters)


def pendulum():
    return simulate(models.pendulum, np.array([0.25, 0.5, 1.0]), 0.02, {"g": (9.81, 1, 30)})


def spline():
    """A continuum whose logarithm is a cubic spline with 100 coefficients."""
    knots = np.r_[0, 0, 0, np.linspace(0, 1, 98), 1, 1, 1]
    basis = interpolate.BSpline.design_matrix(np.linspace(0, 1, 1000), knots, 3).toarray()
    values = 2 + np.sin(np.arange(100) / 6) + 0.3 * np.random.default_rng(1).standard_normal(100)
    parameters = {f"c{index}": (value, -5, 8) for index, value in enumerate(values)}
    return simulate(models.log_spline, basis.T.copy(), 0.3, parameters)


def ring_down():
    parameters = {
        "amplitude": (1.5, 0, 10),
        "lifetime": (22, 1, 500, LOG),
        "offset": (0.02, -1, 1),
    }
    return simulate(models.ring_down, np.linspace(0, 100, 1_000_000), 0.05, parameters)


def diode():
    parameters = {
        "saturation": (2e-9, 1e-14, 1e-5, LOG),
        "ideality": (1.7, 1, 3),
        "resistance": (4, 0.01, 100, LOG),
    }
    problem = simulate(models.diode, np.linspace(0.3, 1, 20), noises.LogNormal(0.03), parameters)
    return replace(problem, batches=False)


PROBLEMS: dict[str, Callable[[], FitProblem]] = {
    build.__name__: build
    for build in (
        *(transit, radial_velocity, rotation_curve, dose_response, enzyme, epidemic),
        *(diffraction, oscillator, star_image, xray_spectrum, isotherm, growth),
        *(pendulum, spline, ring_down, diode),
    )
}
