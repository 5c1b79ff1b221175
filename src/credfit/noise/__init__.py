"""How measurements scatter around the model. Pass one of these as ``errors``.

Each setting is a number, an array with a value for each point, or the name of a parameter
to fit.
"""

from typing import TYPE_CHECKING

from credfit.lazy import loader
from credfit.noise.base import Noise
from credfit.noise.gaussian import Gaussian

if TYPE_CHECKING:
    from credfit.noise.outliers import Outliers
    from credfit.noise.positive import LogNormal, Poisson
    from credfit.noise.skewed import Asymmetric, SplitNormal
    from credfit.noise.student import StudentT

__all__ = [
    "Asymmetric",
    "Gaussian",
    "LogNormal",
    "Noise",
    "Outliers",
    "Poisson",
    "SplitNormal",
    "StudentT",
]

_HOMES = {
    "Asymmetric": "skewed",
    "LogNormal": "positive",
    "Outliers": "outliers",
    "Poisson": "positive",
    "SplitNormal": "skewed",
    "StudentT": "student",
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = loader(__name__, _HOMES), __all__.copy
