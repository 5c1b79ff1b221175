"""The shape of a thermal spectrum, computed so that nothing overflows even in float32.

All of it is arithmetic that dual numbers can pass through, which gives fits exact derivatives.
"""

import math
from typing import Any

import numpy as np

PLANCK, LIGHT, BOLTZMANN = 6.62607015e-34, 299792458.0, 1.380649e-23  # SI, exact
HC_OVER_K = 1e6 * PLANCK * LIGHT / BOLTZMANN  # µm K
# B = exp(LOG_RADIANCE) / wavelength³ / (exp(x) - 1), in Jy / sr with the wavelength in µm.
LOG_RADIANCE = math.log(2 * PLANCK * LIGHT * 1e18 * 1e26)
LOG_TEN = math.log(10)

_STEPS_IF_THIN, _STEPS_IF_OPAQUE = 3, 5  # of Newton's method
# Above this, 1 - exp(-x) loses under two digits.
_LEAST_WITHOUT_EXPM1 = 0.02


def _weak(value: Any) -> Any:
    """A single number as Python's own, which unlike NumPy's does not widen a float32 array."""
    return float(value) if type(value) is np.float64 else value


def log(value: Any) -> Any:
    return _weak(np.log(value))


def _one_minus_exp(exponent: Any) -> Any:
    # Without AVX-512, expm1 takes twice as long as exp in float64, and nine times in float32.
    if type(exponent) is np.ndarray and exponent.max(initial=-1) < -_LEAST_WITHOUT_EXPM1:
        return 1 - np.exp(exponent)
    return -np.expm1(exponent)


class Shape:
    """λ^(-3-β) (1 - exp(-τ)) / τ / (exp(hc / λkT) - 1), with τ = (λ0 / λ)^β and λ in µm.

    Without ``lambda0``, τ is negligible. With ``alpha``, the spectrum goes on toward short
    wavelengths as λ^α from where it has that slope. At redshift ``z``, wavelengths are observed
    ones: the shape is that of cooler dust, which turns opaque at a longer wavelength.
    """

    def __init__(
        self, T: Any, beta: Any, z: Any = 0.0, lambda0: Any = None, alpha: Any = None
    ) -> None:
        self._beta, self._alpha = beta, alpha
        self._scale = HC_OVER_K * (1 + z) / T  # x = hc / λkT is this over the wavelength
        self._log_lambda0 = None if lambda0 is None else log(lambda0 * (1 + z))
        self._junction = None if alpha is None else self.with_slope(alpha)

    def __call__(self, wavelength: Any, log_amplitude: Any) -> Any:
        exponent, divisor = self._parts(wavelength)
        return np.exp(exponent + log_amplitude) / divisor

    def log(self, wavelength: Any) -> Any:
        exponent, divisor = self._parts(wavelength)
        return exponent - log(divisor)

    def with_slope(self, slope: Any) -> Any:
        """The wavelength at which d ln S / d ln λ has this value.

        There, x / (1 - exp(-x)) = 3 + slope + β τ / (exp(τ) - 1). With β ≥ 0, the left side
        rises with x and the right side falls, so there is one root.
        """
        beta = self._beta
        x = 3 + slope + (beta if self._log_lambda0 is None else beta / 2)
        for _ in range(_STEPS_IF_THIN if self._log_lambda0 is None else _STEPS_IF_OPAQUE):
            emitted = _one_minus_exp(-x)
            excess = x / emitted - (3 + slope)
            rate = (1 + x - x / emitted) / emitted
            if self._log_lambda0 is None:
                excess = excess - beta
            else:
                depth = self._depth(log(self._scale / x))
                source = depth / _one_minus_exp(-depth)
                thinness = source * np.exp(-depth)
                excess = excess - beta * thinness
                rate = rate + beta * beta * thinness * (source - 1) / x
            x = x - excess / rate
        return _weak(self._scale / x)

    def _depth(self, log_wavelength: Any) -> Any:
        return np.exp(self._beta * (self._log_lambda0 - log_wavelength))

    def _parts(self, wavelength: Any) -> tuple[Any, Any]:
        """The shape as exp(exponent) / divisor. The exponent holds all that may be extreme."""
        log_wavelength = log(wavelength)
        if self._junction is None:
            minus_x = self._scale * (-1 / wavelength)
            exponent = (-3 - self._beta) * log_wavelength + minus_x
        else:
            minus_x = -self._scale / np.maximum(wavelength, self._junction)
            along = self._alpha * log_wavelength
            log_wavelength = np.maximum(log_wavelength, log(self._junction))
            exponent = (-3 - self._beta - self._alpha) * log_wavelength + minus_x + along
        divisor = _one_minus_exp(minus_x)
        if self._log_lambda0 is not None:
            depth = self._depth(log_wavelength)
            divisor = divisor * (depth / _one_minus_exp(-depth))
        return _weak(exponent), divisor
