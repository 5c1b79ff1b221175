"""Uncertain factors that multiply the model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.matrices import check_symmetric
from credfit.priors import Normal
from credfit.problem.layout import Layout
from credfit.problem.predictors import as_floats
from credfit.problem.signature import suffixed
from credfit.units import in_unit

_NAME = "calibration"
_NEGLIGIBLE = 1e-6  # of the largest eigenvalue: what printing a singular matrix leaves


class Calibration(NamedTuple):
    """The factors are ``1 + z @ loadings``, for independent standard normal z.

    Where they cannot be integrated out, each z becomes a parameter with one of ``priors``:
    a group's own factor, or the amplitude of one of a matrix's eigenvectors.
    """

    loadings: Floats  # (components, points)
    priors: dict[str, Normal]

    @property
    def is_grouped(self) -> bool:
        """Whether no two components touch the same point."""
        return bool((np.count_nonzero(self.loadings, axis=0) <= 1).all())


def as_calibration(given: Any, layout: Layout) -> Calibration | None:
    """None if all its uncertainties are zero."""
    if isinstance(given, Calibration):  # a catalogue's, of which each source keeps every factor
        return given._replace(loadings=given.loadings[:, layout.used])
    if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) < 2:
        found = _by_group(*given, layout)
    elif isinstance(given, Mapping):
        raise InputError("calibration by group is a pair: ({group: deviation}, groups)")
    elif (numbers := as_floats(in_unit(given, None, _NAME), _NAME)).ndim == 2:
        found = _from_matrix(layout.matrix(numbers, "the calibration matrix"))
    elif numbers.ndim == 0:
        found = _by_group(numbers, np.full(layout.shape, ""), layout)
    else:
        raise InputError(
            "calibration with a value for each point must say which points share a factor: "
            "give (deviations, groups), or a matrix"
        )
    return found if found.priors else None


def _by_group(sd: Any, groups: Any, layout: Layout) -> Calibration:
    if np.size(groups) != layout.size:
        raise InputError(
            f"calibration needs a group for each of {layout.size} points, not {np.size(groups)}"
        )
    labels = np.asarray(groups).ravel()[layout.used].tolist()
    if isinstance(sd, Mapping):
        if lacking := [label for label in labels if label not in sd]:
            raise InputError(f"calibration has no deviation for the group {lacking[0]!r}")
        sd = as_floats([in_unit(sd[label], None, _NAME) for label in labels], _NAME)
    else:
        sd = layout.numbers(sd, _NAME)
    if sd.ndim > 1:
        raise InputError("calibration must be the same for all sources")
    advice = "it is a relative deviation, from 0 to under 1: 5 % is 0.05"
    layout.refuse(~((sd >= 0) & (sd < 1)), sd, _NAME, advice)
    loadings, priors = [], {}
    for group in dict.fromkeys(labels):
        if (own := sd * [label == group for label in labels]).any():
            loadings.append(own)
            priors[suffixed(_NAME, group)] = Normal(1.0, float(own.max()))
    if len(priors) < len(loadings):
        raise InputError("calibration's groups must differ in their letters or digits")
    return Calibration(np.array(loadings), priors)


def _from_matrix(matrix: Floats) -> Calibration:
    if matrix.ndim > 2:
        raise InputError("calibration must be the same for all sources")
    check_symmetric(matrix, "the calibration matrix")
    # As correlations, so that a small uncertainty beside a large one is not taken for rounding.
    sd = np.sqrt(matrix.diagonal())
    scale = np.where(sd > 0, sd, 1.0)
    sizes, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
    if sizes[0] < -10 * _NEGLIGIBLE * sizes[-1]:
        raise InputError(
            "the calibration matrix is not positive semi-definite: its smallest eigenvalue is "
            f"{np.linalg.eigvalsh(matrix)[0]:.3g}"
        )
    kept = sizes > _NEGLIGIBLE * sizes[-1]
    loadings = (axes[:, kept] * np.sqrt(sizes[kept])).T[::-1] * sd
    return Calibration(loadings, {suffixed(_NAME, k): Normal(0.0, 1.0) for k in range(kept.sum())})
