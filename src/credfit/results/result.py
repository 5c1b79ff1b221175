"""What results have in common: they can be saved, with what they learned from their model."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from credfit.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from credfit.results.origin import Origin

_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    # Saved with the result, so that it can be printed and drawn without its model.
    _recalled: dict[str, Any] = field(default_factory=dict)
    _has_model: bool = True

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one netCDF file, which ``credfit.load`` and ArviZ open. It holds no code."""
        from credfit.results.saved.kinds import save

        return save(self, path)

    def to_datatree(self) -> "xr.DataTree":
        """The groups of the saved file that ArviZ reads: the draws, and the data."""
        from credfit.results.saved.kinds import as_datatree

        return as_datatree(self)

    @property
    def _origin(self) -> "Origin":
        from credfit.results.origin import origin_of

        return self._recall("origin", lambda: origin_of(self._likelihood))  # type: ignore[attr-defined]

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
