"""Prior distributions. A tuple, a number or a SciPy distribution serves as one too."""

from credfit.priors.base import Prior
from credfit.priors.standard import LogNormal, LogUniform, Normal, Uniform
from credfit.priors.vector import Vector

__all__ = ["LogNormal", "LogUniform", "Normal", "Prior", "Uniform", "Vector"]
