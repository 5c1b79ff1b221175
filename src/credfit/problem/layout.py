"""Which points of y are in use, and how other arrays line up with them."""

import math
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.errors import InputError
from credfit.problem.predictors import as_floats, gaps_in, squeezed
from credfit.units import in_unit


class Layout:
    """Arrays of y's ``shape`` are flattened to the points in use: (points,) or (sources, points).

    A single source leaves its missing points out. Several keep them, marked in ``present``.
    """

    def __init__(self, measured: Floats, predictors: list[Any], *, stacked: bool) -> None:
        if stacked and not measured.ndim:
            raise InputError("y needs a first axis for the sources")
        self.leading, self.shape = measured.shape[: int(stacked)], measured.shape[int(stacked) :]
        self.size = math.prod(self.shape)
        absent = np.isnan(measured)
        missing = np.zeros(self.shape, dtype=bool) if stacked else absent
        for predictor in predictors:
            missing = missing | gaps_in(predictor, self.shape)
        self.left_out = int(np.count_nonzero(missing))
        if self.left_out == self.size or not measured.size:
            raise InputError("there are no data: y is empty, or every point is NaN or masked")
        self.used: Indices | slice = np.flatnonzero(~missing) if self.left_out else slice(None)
        self.count = self.size - self.left_out
        self.present: Mask | None = None
        if stacked and absent.any():
            self.present = ~self.flatten(absent, "y")

    def conform(self, array: Any, what: str, leading: tuple[int, ...] = ()) -> Any:
        """``array`` in the shape of y, without ever forming an n by n table."""
        shape = (*leading, *self.shape)
        if squeezed(array.shape) == squeezed(shape):
            return array.reshape(shape)
        try:
            return np.broadcast_to(array, shape)
        except ValueError:
            raise InputError(
                f"{what} has shape {array.shape}, which does not match y's shape {shape}"
            ) from None

    def flatten(self, array: Any, what: str) -> Any:
        """The points in use. The sources' axis is kept only if ``array`` has one."""
        leading = self.leading if array.ndim > len(self.shape) else ()
        return self.conform(array, what, leading).reshape(*leading, -1)[..., self.used]

    def numbers(self, given: Any, what: str, unit: Any = None) -> Floats:
        """``given`` at the points in use, as floats in ``unit``."""
        flat: Floats = self.flatten(as_floats(in_unit(given, unit, what), what), what)
        return flat

    def mask(self, given: Any, what: str) -> Mask | None:
        """``given`` at the points in use; None if it marks none."""
        if given is None:
            return None
        flags = as_floats(given, what)
        if not np.isin(flags[~np.isnan(flags)], (0, 1)).all() or 1 < flags.size < self.size:
            raise InputError(f"{what} must be true or false for each point, not a list of rows")
        marked: Mask = self.flatten(flags, what) == 1
        marked = marked if self.present is None else marked & self.present
        return marked if marked.any() else None

    def refuse(self, bad: Mask, values: Any, what: str, advice: str) -> None:
        """Raise an error that names the first point in use that is ``bad``."""
        if self.present is not None:
            bad = bad & self.present
        if bad.any():
            *source, first = np.unravel_index(int(bad.argmax()), bad.shape)
            flat = np.arange(self.size)[self.used][first]
            where = ", ".join(str(i) for i in np.unravel_index(flat, squeezed(self.shape) or 1))
            of = f" of source {source[0]}" if source else ""
            more = f" ({bad.sum()} points in all)" if bad.sum() > 1 else ""
            value = np.broadcast_to(values, bad.shape)[*source, first]
            raise InputError(
                f"{what} in row {where}{of} (counting from 0) is {value:g}{more}: {advice}"
            )

    def filled(self, values: Floats, filler: float) -> Floats:
        """``values``, with something harmless where a source has no point."""
        if self.present is None or (values.ndim == 1 and self.present.any(axis=0).all()):
            return values
        return np.where(self.present, values, filler)

    def matrix(self, given: Any, what: str) -> Floats:
        """A matrix over all of y's points, without the rows and columns of those not in use."""
        matrix = as_floats(given, what)
        if matrix.shape not in {(self.size,) * 2, (*self.leading, self.size, self.size)}:
            raise InputError(
                f"{what} has shape {matrix.shape}, but y has {self.size} points, so it must be "
                f"{self.size} by {self.size}"
            )
        return matrix[..., self.used, :][..., self.used]
