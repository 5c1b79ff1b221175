"""Autocorrelation of the draws themselves, and the Monte Carlo errors that follow from it."""

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics.effective import (
    FEWEST_STEPS,
    autocovariance,
    centre,
    effective_size,
    split,
)

_DRAWS = (-2, -1)


@np.errstate(all="ignore")
def autocorrelation(chains: Floats) -> Floats:
    """The correlation of a chain with itself 0, 1, 2, ... steps later: (..., steps)."""
    if _too_short(chains):
        return np.full((*chains.shape[:-2], chains.shape[-1]), np.nan)
    deviations, _ = _standardise(chains)
    deviations -= deviations[..., :1].copy()  # so that a chain that never moves gives zeros
    covariance = autocovariance(deviations - deviations.mean(axis=-1, keepdims=True))
    covariance /= covariance[..., :1].copy()
    return covariance


@np.errstate(all="ignore")
def integrated_time(chains: Floats) -> Floats:
    """Steps per independent draw: 1 + 2 Σ autocorrelation, over Geyer's window."""
    if _too_short(chains):
        return np.full(chains.shape[:-2], np.nan)
    count, steps = chains.shape[-2:]
    time: Floats = count * (steps - steps % 2) / _ess_of_mean(_standardise(chains)[0])
    return time


@np.errstate(all="ignore")
def mean_error(chains: Floats) -> Floats:
    """The Monte Carlo standard error of the mean."""
    if _too_short(chains):
        return np.full(chains.shape[:-2], np.nan)
    deviations, unit = _standardise(chains)
    error: Floats = unit * deviations.std(axis=_DRAWS, ddof=1) / np.sqrt(_ess_of_mean(deviations))
    return error


@np.errstate(all="ignore")
def sd_error(chains: Floats) -> Floats:
    """The Monte Carlo standard error of the standard deviation, by the delta method."""
    if _too_short(chains):
        return np.full(chains.shape[:-2], np.nan)
    deviations, unit = _standardise(chains)
    squares = deviations**2
    variance_error = np.sqrt(squares.var(axis=_DRAWS) / _ess_of_mean(squares))
    error: Floats = unit * variance_error / (2 * np.sqrt(squares.mean(axis=_DRAWS)))
    return error


def _too_short(chains: Floats) -> bool:
    return bool(chains.shape[-1] < FEWEST_STEPS or chains.shape[-2] == 0)


def _standardise(chains: Floats) -> tuple[Floats, Floats]:
    """Deviations from the mean, in a unit that keeps their powers in range; and that unit."""
    deviations = chains - chains[..., :1, :1]
    unit = np.abs(deviations).max(axis=_DRAWS, keepdims=True)
    deviations = deviations / unit
    deviations -= deviations.mean(axis=_DRAWS, keepdims=True)
    return deviations, unit[..., 0, 0]


def _ess_of_mean(chains: Floats) -> Floats:
    halves = split(chains.reshape(-1, *chains.shape[-2:])).copy()
    return effective_size(halves, centre(halves)).reshape(chains.shape[:-2])
