"""``Posterior.derive``."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.files.saved.unsaved import UnsavedFunction

if TYPE_CHECKING:
    from credfit.results.posterior import Posterior


class Derivations(dict[str, Callable[..., Any]]):
    """The functions behind derived columns. Being lambdas must not keep a result from pickling."""

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return Derivations, (), cloudpickle.dumps(dict(self))

    def __setstate__(self, state: bytes) -> None:
        import cloudpickle

        self.update(cloudpickle.loads(state))


def derive(post: "Posterior", functions: Mapping[str, Callable[..., Any]]) -> "Posterior":
    result = post
    for name, function in functions.items():
        if isinstance(result._derivations.get(name), UnsavedFunction):
            result = _with_function_back(result, name, function)
            continue
        if name in result or name in post._likelihood.parameters.fixed:
            raise InputError(f"{name!r} is already a parameter")
        values = np.vstack([result.draws, result._best]).T
        derived, unit = result._apply(function, values, f"function for {name!r}")
        result = with_column(result, name, function, derived[:-1], unit, derived[-1])
    return result


def with_column(
    post: "Posterior",
    name: str,
    function: Callable[..., Any],
    draws: Floats,
    unit: Any,
    best: float = np.nan,
) -> "Posterior":
    undefined = np.count_nonzero(~np.isfinite(draws))
    notes = [f"{name!r} is NaN or infinite in {undefined} of the draws"] * bool(undefined)
    return replace(
        post,
        names=(*post.names, name),
        draws=np.column_stack([post.draws, draws]),
        notes=(*post.notes, *notes),
        _slots={**post._slots, name: len(post.names)},
        units=post.units if unit is None else {**post.units, name: unit},
        _best=np.append(post._best, best),
        _derivations=Derivations({**post._derivations, name: function}),
    )


def _with_function_back(post: "Posterior", name: str, function: Callable[..., Any]) -> "Posterior":
    """For a column that was loaded from a file, which holds its draws but not its function."""
    derived, _ = post._apply(function, post.draws.T, f"function for {name!r}")
    if not np.allclose(derived, post.draws[:, post._slots[name]], 1e-6, 0, equal_nan=True):
        raise InputError(f"{name!r} is already a parameter, and this function gives other values")
    return replace(post, _derivations=Derivations({**post._derivations, name: function}))
