"""The textbook samplers, for teaching and for checking the default engine."""

from credfit.errors import InputError
from credfit.methods.gibbs import Gibbs
from credfit.methods.metropolis import Metropolis

__all__ = ["Gibbs", "Metropolis"]


def as_method(method: str | Metropolis | Gibbs) -> Metropolis | Gibbs | None:
    """The sampler that ``method=`` asks for; None for the default engine."""
    match method:
        case Metropolis() | Gibbs():
            return method
        case "auto":
            return None
        case "metropolis":
            return Metropolis()
        case "gibbs":
            return Gibbs()
    raise InputError(
        "method must be 'auto', 'metropolis', 'gibbs', cf.methods.Metropolis(...) or "
        f"cf.methods.Gibbs(...), not {method!r}"
    )
