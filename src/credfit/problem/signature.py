"""Read parameter names from a function."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from credfit.errors import InputError


class Signature:
    """The arguments of a user's function that are parameters, and how to pass them.

    An argument with a default counts only if it has a prior. ``leading`` arguments at the
    front are not parameters: a model's x is one.
    """

    def __init__(
        self, function: Callable[..., Any], with_prior: Collection[str], leading: int = 0
    ) -> None:
        if not callable(function):
            raise InputError(f"expected a function as the first argument, not {function!r}")
        try:
            arguments = list(inspect.signature(function).parameters.values())
        except ValueError:
            raise InputError(f"{function!r} has no signature; wrap it in a function") from None
        named = [a for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)]
        if len(named) < leading:
            raise InputError("the model needs named arguments, x first: model(x, a, b)")
        taken, named = {a.name for a in named[:leading]}, named[leading:]
        self.known = [a.name for a in named]
        self.names = [a.name for a in named if a.default is a.empty or a.name in with_prior]
        if any(a.kind is a.VAR_KEYWORD for a in arguments):
            self.names += [name for name in with_prior if name not in {*self.known, *taken}]
        if not self.names and any(a.kind is a.VAR_POSITIONAL for a in arguments):
            raise InputError("parameters need names: write them out instead of *args")
        self._positional = {a.name: a.default for a in named if a.kind is a.POSITIONAL_ONLY}
        self._function = function
        self.aliases: Mapping[str, str] = {}  # where the problem knows one by another name

    def call(self, leading: tuple[Any, ...], values: dict[str, Any]) -> Any:
        """Call the function. ``values`` is consumed."""
        positional = [values.pop(name, default) for name, default in self._positional.items()]
        return self._function(*leading, *positional, **values)


def check_names(given: Iterable[str], known: Collection[str], role: str) -> None:
    """Refuse a name that is not known, and suggest the nearest that is."""
    for name in given:
        if name not in known:
            import difflib

            by_case = {other.lower(): other for other in known}
            nearest = difflib.get_close_matches(str(name).lower(), by_case, n=1, cutoff=0.4)
            hint = f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
            raise InputError(
                f"{role} names {name!r}, which is not a parameter.{hint} "
                f"The parameters are: {', '.join(known) or 'none'}"
            )


def by_name(given: Any, role: str) -> Mapping[str, Any]:
    """``priors`` or ``start`` as a mapping, empty if not given."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{role} must be a dict by parameter name, not a {type(given).__name__}")
    return given


def suffixed(name: str, label: Any) -> str:
    """The name of one data set's or group's own copy, which a function can take as an argument."""
    suffix = re.sub(r"\W+", "_", str(label))
    return f"{name}_{suffix}" if suffix else name
