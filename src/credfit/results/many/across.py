"""The posterior of a statistic across a sample: its value for draw k of every source."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import InputError
from credfit.problem.signature import Signature, check_names
from credfit.units import in_unit, unit_of, with_unit

if TYPE_CHECKING:
    from credfit.results.catalogue import Catalogue

_NAMES_TAKEN = {"mean": 1, "sd": 1, "median": 1, "correlation": 2}
_HELD_VALUES = 2**25


def across(cat: "Catalogue", statistic: Any, names: Sequence[str], chosen: Mask) -> Any:
    known = cat._known
    check_names(names, known, "across")
    if callable(statistic):
        if names:
            return _by_draw(cat, lambda values: statistic(*values), names, chosen)
        signature = Signature(statistic, known)
        check_names(signature.names, known, "the statistic")
        return _by_draw(
            cat,
            lambda values: signature.call((), dict(zip(signature.names, values, strict=True))),
            signature.names,
            chosen,
        )
    if not (isinstance(statistic, str) and statistic in _NAMES_TAKEN):
        raise InputError(f"the statistic is a function, or one of: {', '.join(_NAMES_TAKEN)}")
    if len(names) != (taken := _NAMES_TAKEN[statistic]):
        example = ", ".join(map(repr, (statistic, *(2 * cat.names)[:taken])))
        raise InputError(f"{statistic!r} takes {taken} of the names, as in across({example})")
    if statistic == "median":
        return _by_draw(cat, lambda values: np.median(values[0]), names, chosen)
    if statistic != "mean" and chosen.sum() < 2:
        raise InputError(f"{statistic!r} needs two or more converged sources")
    mean, covariance = _moments(zip(*(cat._pieces(name, chosen) for name in names), strict=True))
    if statistic == "correlation":
        return covariance[0, 1] / np.sqrt(covariance[0, 0]) / np.sqrt(covariance[1, 1])
    found = mean[0] if statistic == "mean" else np.sqrt(covariance[0, 0])
    return with_unit(found, cat._unit(names[0]))


def _moments(pieces: Iterable[Sequence[Floats]]) -> tuple[Floats, Floats]:
    """Means (names, draws) and covariances (names, names, draws), a block at a time."""
    count = 0
    for piece in pieces:
        values = np.array(piece)
        if not count:  # offsets from one source keep every digit of an epoch
            origin, total, products = values[:, :1].copy(), 0.0, 0.0
        values -= origin
        count += values.shape[1]
        total += values.sum(axis=1)
        products += np.einsum("isk,jsk->ijk", values, values)
    mean: Any = total / count
    return origin[:, 0] + mean, (products - count * mean[:, None] * mean) / max(1, count - 1)


def _by_draw(
    cat: "Catalogue", function: Callable[[list[Any]], Any], names: Sequence[str], chosen: Mask
) -> Any:
    step, results = max(1, _HELD_VALUES // (int(chosen.sum()) * max(1, len(names)))), []
    for first in range(0, cat._plan.draws, step):
        draws = range(cat._plan.draws)[first : first + step]
        slabs = [
            np.hstack([piece[:, draws].T for piece in cat._pieces(name, chosen)]) for name in names
        ]
        slabs = [with_unit(slab, cat._unit(name)) for slab, name in zip(slabs, names, strict=True)]
        results += [function([slab[row] for slab in slabs]) for row in range(len(draws))]
    unit = unit_of(results)
    return with_unit(np.array(in_unit(results, unit, "one value of the statistic")), unit)
