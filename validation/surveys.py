"""Simulated dust in five Herschel bands. Importing this module loads NumPy only."""

from dataclasses import dataclass

import numpy as np

WAVELENGTHS = np.array([100.0, 160, 250, 350, 500])
NOISE = np.array([4, 2.5, 1, 0.8, 0.6])  # so a flux at 250 µm is about its signal-to-noise
PRIORS = {"log_flux": (np.log(0.3), np.log(100)), "T": (8.0, 50.0), "beta": (0.5, 3.0)}
LOW, HIGH = np.transpose(list(PRIORS.values()))
HC_OVER_K = 14387.77  # µm K


def dust(wavelength, log_flux, T, beta, xp=np):
    """A modified blackbody with the flux ``exp(log_flux)`` at 250 µm, in the library ``xp``."""
    scale = HC_OVER_K / T
    power_law = xp.exp(log_flux + (3 + beta) * xp.log(250 / wavelength))
    return power_law * (xp.exp(scale / 250) - 1) / (xp.exp(scale / wavelength) - 1)


@dataclass(frozen=True)
class Survey:
    """``y`` and ``errors`` are (sources, bands), and ``truth`` is (sources, parameters)."""

    y: np.ndarray
    errors: np.ndarray
    truth: np.ndarray

    def __len__(self):
        return len(self.y)

    def __getitem__(self, sources):
        return Survey(self.y[sources], self.errors[sources], self.truth[sources])


def observe(truth, rng):
    """The depth varies from source to source, and says nothing about their parameters."""
    depths, scatter = rng.spawn(2)
    errors = NOISE * depths.uniform(0.8, 1.25, (len(truth), 1))
    return Survey(scatter.normal(dust(WAVELENGTHS, *truth.T[..., None]), errors), errors, truth)


def from_the_prior(sources, seed=0):
    """From non-detections to a signal-to-noise of 100. A smaller survey starts a larger one."""
    rng = np.random.default_rng(seed)
    return observe(rng.uniform(LOW, HIGH, (sources, len(PRIORS))), rng)


def warm_dust_is_steeper(sources, seed=0):
    """Faint sources (signal-to-noise 5 to 15) whose T and beta are correlated at +0.5."""
    rng = np.random.default_rng(seed)
    first, second = rng.standard_normal((2, sources))
    T, beta = 22 + 3 * first, 1.8 + 0.25 * (0.5 * first + 0.75**0.5 * second)
    truth = np.column_stack([np.log(rng.uniform(5, 15, sources)), T, beta])
    return observe(truth.clip(LOW, HIGH), rng)
