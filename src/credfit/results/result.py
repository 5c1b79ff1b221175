"""What every result of a fit has: a memory of what it has worked out from its model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from credfit.errors import InputError

_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    # Saved with the result, so that it can be printed and drawn without its model.
    _recalled: dict[str, Any] = field(default_factory=dict)
    _has_model: bool = True

    def _recall(self, key: str, compute: Callable[[], _Value]) -> _Value:
        """Plain data that take the model to compute, and that no derived column changes."""
        if key not in self._recalled:
            self._need_model("this")
            self._recalled[key] = compute()
        return self._recalled[key]

    def _need_model(self, task: str) -> None:
        if not self._has_model:
            raise InputError(
                f"{task} needs the model, and a saved file holds no code; "
                "load the result with credfit.load(path, model=...)"
            )
