"""The models of the ``fields`` suite, written as a scientist would write them.

All but the diode are plain array arithmetic, so that the peers that compile trace these very ones.
"""

import math

import numpy as np
from scipy import optimize

ORBITAL_PERIOD = 3.52  # days
POPULATION = 5000
THERMAL_VOLTAGE = 0.02585  # V, at 300 K


def transit(t, midpoint, radius, distance, impact, darkening, baseline):
    """A small planet on a circular orbit. Lengths are in stellar radii."""
    phase = 2 * np.pi * (t - midpoint) / ORBITAL_PERIOD
    separation = np.sqrt((distance * np.sin(phase)) ** 2 + (impact * np.cos(phase)) ** 2)
    inside = np.clip((1 + radius - separation) / (2 * radius), 0, 1)
    covered = radius**2 * inside**2 * (3 - 2 * inside)
    mu = np.sqrt(np.maximum(1 - (separation / (1 + radius)) ** 2, 1e-12))
    return baseline * (1 - covered * (1 - darkening * (1 - mu)) / (1 - darkening / 3))


def radial_velocity(t, period, amplitude, eccentricity, periastron, phase, systemic):
    mean_anomaly = 2 * np.pi * t / period + phase
    anomaly = mean_anomaly + eccentricity * np.sin(mean_anomaly)
    for _ in range(5):
        excess = anomaly - eccentricity * np.sin(anomaly) - mean_anomaly
        anomaly = anomaly - excess / (1 - eccentricity * np.cos(anomaly))
    true_anomaly = 2 * np.arctan2(
        np.sqrt(1 + eccentricity) * np.sin(anomaly / 2),
        np.sqrt(1 - eccentricity) * np.cos(anomaly / 2),
    )
    wobble = np.cos(true_anomaly + periastron) + eccentricity * np.cos(periastron)
    return systemic + amplitude * wobble


def rotation_curve(galaxy, mass_to_light, v200, concentration):
    """Gas, a stellar disc and an NFW halo, in kpc and km/s."""

    def enclosed(s):
        return np.log1p(s) - s / (1 + s)

    scaled = galaxy["radius"] / (v200 / 0.7)
    halo = v200**2 * enclosed(concentration * scaled) / (scaled * enclosed(concentration))
    return np.sqrt(galaxy["gas"] ** 2 + mass_to_light * galaxy["disc"] ** 2 + halo)


def hill(dose, bottom, top, ec50, steepness):
    return bottom + (top - bottom) / (1 + (ec50 / dose) ** steepness)


def inhibited_rate(concentrations, vmax, km, ki):
    substrate, inhibitor = concentrations
    return vmax * substrate / (km * (1 + inhibitor / ki) + substrate)


def epidemic(days, contact, recovery, seeds):
    """The number ill in an SIR model, by one Runge-Kutta step from each count to the next."""

    def rates(healthy, ill):
        infections = contact * healthy * ill / POPULATION
        return -infections, infections - recovery * ill

    healthy, ill, history = POPULATION - seeds, seeds, []
    for dt in days[1:] - days[:-1]:
        h1, i1 = rates(healthy, ill)
        h2, i2 = rates(healthy + dt / 2 * h1, ill + dt / 2 * i1)
        h3, i3 = rates(healthy + dt / 2 * h2, ill + dt / 2 * i2)
        h4, i4 = rates(healthy + dt * h3, ill + dt * i3)
        healthy = healthy + dt / 6 * (h1 + 2 * h2 + 2 * h3 + h4)
        ill = ill + dt / 6 * (i1 + 2 * i2 + 2 * i3 + i4)
        history.append(ill)
    return np.hstack([seeds, *history])


def double_slit(position, intensity, centre, width, spacing, background):
    """Slits in µm, lit at 633 nm, on a screen 1 m away that is ruled in mm."""
    angle = (position - centre) / 633
    return intensity * (np.sinc(width * angle) * np.cos(np.pi * spacing * angle)) ** 2 + background


def damped_oscillator(t, amplitude, damping, frequency, phase, rest):
    return amplitude * np.exp(-damping * t) * np.cos(2 * np.pi * frequency * t + phase) + rest


def moffat(pixels, peak, x0, y0, core, beta, sky):
    x, y = pixels
    return peak * (1 + ((x - x0) ** 2 + (y - y0) ** 2) / core**2) ** -beta + sky


def xray_spectrum(energy, norm, index, column, line_counts, line_energy):
    """Counts in each channel (keV) from an absorbed power law and an unresolved iron line."""
    line = line_counts * 0.133 * np.exp(-0.5 * ((energy - line_energy) / 0.15) ** 2)
    return np.exp(-2.4 * column * energy ** (-8 / 3)) * norm * energy**-index + line + 0.05


def langmuir(pressure, capacity, affinity):
    return capacity * affinity * pressure / (1 + affinity * pressure)


def gompertz(hours, initial, gain, rate, lag):
    return initial + gain * np.exp(-np.exp(rate * np.e / gain * (lag - hours) + 1))


def pendulum(length, g):
    return 2 * np.pi * np.sqrt(length / g)


def log_spline(basis, **coefficients):
    return np.exp(np.hstack(list(coefficients.values())) @ basis)


def ring_down(t, amplitude, lifetime, offset):
    return amplitude * np.exp(-t / lifetime) + offset


def diode(voltages, saturation, ideality, resistance):
    """The current through a diode and its series resistance, which has to be solved for."""

    def excess(junction, voltage):
        current = saturation * math.expm1(junction / (ideality * THERMAL_VOLTAGE))
        return junction + current * resistance - voltage

    junctions = np.array([optimize.brentq(excess, 0, v, args=(v,)) for v in voltages])
    return saturation * np.expm1(junctions / (ideality * THERMAL_VOLTAGE))
