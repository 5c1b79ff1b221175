"""Prior distributions. A tuple, a number or a SciPy distribution serves as one too."""

from typing import TYPE_CHECKING

from credfit.lazy import loader
from credfit.priors.base import Prior
from credfit.priors.standard import LogNormal, LogUniform, Normal, Periodic, Uniform
from credfit.priors.vector import Vector

if TYPE_CHECKING:
    from credfit.priors.joint import Constraint, JointNormal, Ordered
    from credfit.priors.tabulated import Tabulated
    from credfit.priors.truncated import Truncated

__all__ = [
    "Constraint",
    "JointNormal",
    "LogNormal",
    "LogUniform",
    "Normal",
    "Ordered",
    "Periodic",
    "Prior",
    "Tabulated",
    "Truncated",
    "Uniform",
    "Vector",
]

_HOMES = {
    "Constraint": "joint",
    "JointNormal": "joint",
    "Ordered": "joint",
    "Tabulated": "tabulated",
    "Truncated": "truncated",
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = loader(__name__, _HOMES), __all__.copy
