"""A model whose x, constants or priors differ from source to source."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.problem.dual import Dual
from credfit.problem.model import Model
from credfit.problem.parameters import Parameters
from credfit.problem.points import FEW_POINTS
from credfit.problem.predictors import map_arrays
from credfit.problem.prior_maps import Stretch, Warp
from credfit.problem.signature import Signature


class Differences(NamedTuple):
    """Every array has the sources on its first axis."""

    sources: int
    x: Any  # None if they share it
    constants: Mapping[str, Floats]
    stretches: Mapping[str, Stretch]
    warps: Mapping[str, Warp]

    @property
    def maps(self) -> dict[str, Stretch | Warp]:
        return {**self.stretches, **self.warps}

    @property
    def any(self) -> bool:
        return self.x is not None or bool(self.constants or self.stretches or self.warps)

    def own_values(self, parameters: Parameters, values: Floats, sources: Indices) -> Floats:
        """Values (sources, parameters, count) under the shared priors, under their own."""
        values = values.copy() if self.maps else values
        for name, onto_own in self.maps.items():
            row = parameters.slots[name]
            values[:, row] = onto_own(values[:, row], sources[:, None])
        return values


class SourceModel(Model):
    """Its values have one row more, with the index of each one's source.

    In the layout "apart", each source has a call of its own, for models that need their
    constants as plain numbers.
    """

    def __init__(
        self,
        differences: Differences,
        signature: Signature,
        parameters: Parameters,
        x: Any,
        probes: Floats,
    ) -> None:
        self._own = differences
        super().__init__(signature, parameters, x, self.tagged(probes, None))
        whole = ["across", "shared"] if self.outputs <= FEW_POINTS else ["shared", "across"]
        self.layouts = [*whole, "tiled", *["apart"] * differences.any]

    def tagged(self, values: Floats, sources: Indices | None) -> Floats:
        if not self._own.any:
            return values
        return np.vstack([values, np.zeros(values.shape[1]) if sources is None else sources])

    def choose_layout(self, values: Floats) -> Floats:
        return super().choose_layout(self._spread(values))

    def recheck(self, values: Floats) -> None:
        super().recheck(self._spread(values))

    def differentiate(self, values: Floats) -> tuple[Floats, dict[int, Floats]]:
        if self.layout == "apart":
            raise TypeError("differences are quicker than dual numbers, one source at a time")
        return super().differentiate(values)

    def _spread(self, values: Floats) -> Floats:
        """Untagged values are dealt out among the sources."""
        if len(values) > len(self.parameters.names):
            return values
        rows = values.shape[1]
        return self.tagged(values, np.arange(rows) * self._own.sources // rows)

    def _call_batch(self, values: Floats, layout: str) -> Floats:
        if layout != "apart":
            return super()._call_batch(values, layout)
        found = []
        for run in np.split(values, np.flatnonzero(np.diff(values[-1])) + 1, axis=1):
            columns = [*self._columns(run[:-1], "shared"), run[-1, 0]]
            found.append(self._as_rows(self._call(self._x, columns), run.shape[1], "shared"))
        return np.concatenate(found)

    def _call(self, x: Any, values: Any) -> Any:
        own, arguments = self._own, self._arguments(values)
        if own.any:
            tags = values[-1].value if type(values[-1]) is Dual else values[-1]
            sources = tags.astype(np.intp)
            arguments |= {name: constant_of(each, sources) for name, each in own.constants.items()}
            for name, onto_own in own.maps.items():
                arguments[name] = onto_own(arguments[name], sources)
            if own.x is not None:
                x = map_arrays(own.x, lambda array: _of(array, sources))
        return self.signature.call((x,), arguments)


def constant_of(values: Any, sources: Any) -> Any:
    """Integers come as Python's own, or in a batch as floats, since NumPy's overflow silently."""
    own = values[sources]
    if own.dtype.kind == "f":
        return own
    return own.astype(float) if own.ndim else int(own)


def _of(x: Any, sources: Any) -> Any:
    """The x of one source, or of a row or a column of them."""
    if sources.ndim == 1:
        return np.moveaxis(x, 0, -1).take(sources, axis=-1)
    return x.take(sources.ravel() if sources.ndim else sources, axis=0)
