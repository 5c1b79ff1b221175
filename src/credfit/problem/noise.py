"""How measurements scatter around the model."""

import math

import numpy as np

from credfit.arrays import Floats


class Gaussian:
    """Independent Gaussian errors: ``sd`` at each point, times a common ``scale``.

    With errors given the scale is one. With none, ``sd`` is one and the scale is fitted.
    Predictions have shape (rows, points), and a fitted scale (rows,).
    """

    def __init__(self, sd: Floats) -> None:
        self.weight = 1 / sd
        self.points = len(sd)
        self._log_height = -float(np.log(sd).sum()) - 0.5 * len(sd) * math.log(math.tau)

    def residuals(self, y: Floats, prediction: Floats) -> Floats:
        """Measured minus predicted, in units of ``sd``."""
        residuals = y - prediction
        residuals *= self.weight
        return residuals

    def log_likelihood(self, squares: Floats, scale: Floats | float = 1.0) -> Floats:
        """The normalised log likelihood, from each row's sum of squared residuals."""
        result: Floats = self._log_height - self.points * np.log(scale) - 0.5 * squares / scale**2
        return result
