"""Stand-ins for the user's own code and objects, which no file holds.

Each knows enough for a result to be put together and printed, and refuses to do more.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from keyword import iskeyword
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from credfit.errors import InputError
from credfit.noise import Noise
from credfit.noise.base import ANY, ERROR_BAR, Kind
from credfit.priors.base import Settled

_ROLES: dict[str, Any] = {
    "leading": inspect.Parameter.POSITIONAL_ONLY,
    "required": inspect.Parameter.KEYWORD_ONLY,
    "optional": inspect.Parameter.KEYWORD_ONLY,
    "others": inspect.Parameter.VAR_KEYWORD,
}
_DEFAULTS = inspect.Parameter.empty, None


def name_of(thing: Any) -> str:
    """Unlike a repr, it holds no address or path, so it is the same in every process."""
    thing = getattr(thing, "func", thing)  # through functools.partial
    return str(getattr(thing, "__name__", type(thing).__name__))


class NotSaved(InputError):
    """Something was asked of a loaded result that takes code of the user's own."""


def not_saved(what: str, remedy: str) -> NotSaved:
    return NotSaved(f"{what} is not in the saved file, which holds no code; {remedy}")


def load_with(keyword: str) -> str:
    return f"give it again, as in credfit.load(path, {keyword}=...)"


@dataclass(frozen=True)
class UnsavedObject:
    name: str

    def __repr__(self) -> str:
        return f"<{self.name}, not saved>"


def unsaved_in(value: Any) -> UnsavedObject | None:
    """The first that a container holds, at any depth."""
    value = vars(value) if isinstance(value, SimpleNamespace) else value
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    if isinstance(value, Mapping | list | tuple):
        parts = value.values() if isinstance(value, Mapping) else value
        return next(filter(None, map(unsaved_in, parts)), None)
    return value if isinstance(value, UnsavedObject) else None


class UnsavedFunction:
    """It has the ``arguments`` that ``arguments_of`` found."""

    def __init__(self, what: str, remedy: str, arguments: Mapping[str, str]) -> None:
        self._message = what, remedy
        if any(map(iskeyword, arguments)):  # a formula's lambda can only go by position
            arguments = dict.fromkeys(arguments, "leading")
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(name, _ROLES[role], default=_DEFAULTS[role == "optional"])
                for name, role in arguments.items()
            ]
        )

    def __call__(self, /, *args: Any, **values: Any) -> NoReturn:
        raise not_saved(*self._message)


def unsaved_derivation(name: str, arguments: Mapping[str, str]) -> UnsavedFunction:
    remedy = f"give it again to a Posterior, as in derive({name}=...)"
    return UnsavedFunction(f"the function for {name!r}", remedy, arguments)


def arguments_of(function: Callable[..., Any], leading: int = 0) -> dict[str, str]:
    """The role of each argument. The ``leading`` ones, such as x, are not parameters."""
    roles: dict[str, str] = {}
    for name, argument in inspect.signature(function).parameters.items():
        if argument.kind is argument.VAR_KEYWORD:
            roles[name] = "others"
        elif argument.kind is not argument.VAR_POSITIONAL:
            role = "required" if argument.default is argument.empty else "optional"
            roles[name] = "leading" if len(roles) < leading else role
    return roles


class UnsavedPrior(Settled):
    def __init__(self, name: str, support: tuple[float, float], width: float, **traits: Any):
        self.name, self.support, self.width = name, support, width
        self.logarithmic, self.periodic = traits["logarithmic"], traits["periodic"]
        self.unit = traits["unit"]

    def log_density(self, *args: Any) -> NoReturn:
        raise not_saved(f"the prior {self.name}", load_with("priors"))

    def draw(self, *args: Any) -> NoReturn:
        self.log_density()

    def __repr__(self) -> str:
        return self.name


class UnsavedNoise(Noise):
    def __init__(
        self, name: str, kinds: Mapping[str, Sequence[Any]], defaults: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.name, self._defaults = name, defaults
        # Two kinds are told from the others by identity.
        known = {kind: kind for kind in (ANY, ERROR_BAR)}
        own = {setting: Kind(*kind) for setting, kind in kinds.items()}
        vars(self).update(
            kinds={setting: known.get(kind, kind) for setting, kind in own.items()},
            takes_scatter=True,
        )

    def log_density(self, *args: Any, **settings: Any) -> NoReturn:
        raise not_saved(f"the noise {self.name}", load_with("noise"))

    simulate = log_cdf = spread = log_density

    def default_prior(self, setting: str, settings: Mapping[str, Any]) -> Any:
        return self._defaults.get(setting)

    def __repr__(self) -> str:
        return self.name + super().__repr__().removeprefix(type(self).__name__)
