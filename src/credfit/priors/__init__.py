"""Prior distributions. A tuple, a number or a SciPy distribution serves as one too."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'credfit.priors' has no attribute {name!r}")
        return getattr(import_module(f"credfit.priors.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
