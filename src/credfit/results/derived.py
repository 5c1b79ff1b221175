"""``Posterior.derive``."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.errors import InputError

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
        if name in result or name in post._likelihood.parameters.fixed:
            raise InputError(f"{name!r} is already a parameter")
        values = np.vstack([result.draws, result._best]).T
        derived, unit = result._apply(function, values, f"function for {name!r}")
        if undefined := np.count_nonzero(~np.isfinite(derived[:-1])):
            note = f"{name!r} is NaN or infinite in {undefined} of the draws"
            result = replace(result, notes=(*result.notes, note))
        result = replace(
            result,
            names=(*result.names, name),
            draws=np.column_stack([result.draws, derived[:-1]]),
            _slots={**result._slots, name: len(result.names)},
            units=result.units if unit is None else {**result.units, name: unit},
            _best=np.append(result._best, derived[-1]),
            _derivations=Derivations({**result._derivations, name: function}),
        )
    return result
