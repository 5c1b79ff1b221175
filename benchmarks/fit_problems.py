"""Seven everyday fits with simulated data. Importing this module loads NumPy only."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import fit_models
from benchmarks.problem import FitProblem, simulate


def line() -> FitProblem:
    parameters = {"slope": (2, -10, 10), "offset": (1, -50, 50)}
    return simulate(fit_models.line, np.linspace(0, 10, 50), 1.0, parameters)


def peak(points: int) -> FitProblem:
    parameters = {
        "height": (5, 0, 20),
        "centre": (4.2, 0, 10),
        "width": (0.5, 0.05, 3),
        "slope": (0.2, -2, 2),
        "offset": (1, -10, 10),
    }
    return simulate(fit_models.peak_on_slope, np.linspace(0, 10, points), 0.5, parameters)


def blackbody() -> FitProblem:
    """Five Herschel bands at a signal-to-noise of 2 to 6: a long, curved degeneracy."""
    parameters = {"log_flux": (0, -5, 5), "temperature": (22, 5, 60), "beta": (1.8, 0, 4)}
    wavelength = np.array([100.0, 160, 250, 350, 500])
    errors = [0.4, 0.35, 0.17, 0.1, 0.07]
    return simulate(fit_models.modified_blackbody, wavelength, errors, parameters)


def exponentials() -> FitProblem:
    """The two decay times have separate ranges, so that they cannot swap."""
    parameters = {
        "fast": (5, 0, 20),
        "fast_time": (0.6, 0.05, 1.5),
        "slow": (3, 0, 20),
        "slow_time": (3, 1.5, 10),
        "offset": (0.5, -5, 5),
    }
    return simulate(fit_models.two_exponentials, np.linspace(0, 10, 100), 0.05, parameters)


def spectrum(model, peaks: int, points: int) -> FitProblem:
    """Peaks on a slope, each with a window of its own, ten units wide, for its centre."""
    rng = np.random.default_rng(peaks)
    parameters = {}
    for index in range(peaks):
        low, high = 10 * index, 10 * (index + 1)
        parameters[f"h{index + 1}"] = (rng.uniform(3, 8), 0, 20)
        parameters[f"c{index + 1}"] = (rng.uniform(low + 3, high - 3), low, high)
        parameters[f"w{index + 1}"] = (rng.uniform(0.6, 1.4), 0.1, 5)
    parameters |= {"slope": (0.02, -1, 1), "offset": (1, -10, 10)}
    return simulate(model, np.linspace(0, 10 * peaks, points), 0.5, parameters)


PROBLEMS: dict[str, Callable[[], FitProblem]] = {
    "line": line,
    "peak": partial(peak, 300),
    "blackbody": blackbody,
    "exponentials": exponentials,
    "four_peaks": partial(spectrum, fit_models.four_peaks, 4, 1000),
    "ten_peaks": partial(spectrum, fit_models.ten_peaks, 10, 2000),
    "much_data": partial(peak, 100_000),
}
