"""``cf.maximum_likelihood``."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from credfit.arrays import Mask
from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.optimum import maximise
from credfit.checks.frequentist.statement import state_likelihood
from credfit.errors import InputError, NotConverged
from credfit.fitting.wording import left_out_note
from credfit.problem.dataset import Dataset, as_dataset
from credfit.problem.part import Part, joint_parts
from credfit.results.estimate import Estimate
from credfit.results.options import as_seed


def maximum_likelihood(
    model: Callable[..., Any] | Mapping[str, tuple[Callable[..., Any], Dataset]],
    x: Any = None,
    y: Any = None,
    errors: Any = None,
    *,
    start: Mapping[str, Any] | None = None,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    separate: Collection[str] = (),
    seed: Any = 0,
) -> Estimate:
    """The parameters of ``model(x, a, b, ...)`` that make the measurements likeliest.

    Args:
        model: A function; or ``{label: (model, dataset)}``, as ``fit_joint`` takes, with no
            other data.
        x: The predictors, or a ``Dataset`` in place of ``x, y, errors``.
        errors: As in ``fit``. With None, the residuals give the ``scatter`` and the errors.
        start: By name. Unless the maximum next to it explains the data, a search follows.
        bounds: ``(low, high)`` by name. An end may be None or infinite.
        fixed: A value by name.
        separate: In a joint fit, the names that each data set has its own copy of.
        seed: For the search, and the result's simulations.

    Raises:
        InputError: The data, bounds or model cannot be used.
        NotConverged: There is no one maximum. The exception's ``posterior`` is the Estimate.
    """
    if isinstance(model, Mapping):
        if not (x is None and y is None and errors is None):
            raise InputError("a joint fit's dict already holds the data; give none beside it")
        parts = joint_parts(model, separate)
    elif separate:
        raise InputError("separate is for a joint fit, {label: (model, dataset)}")
    else:
        parts = [Part("", model, as_dataset(x, y, errors))]
    seed = as_seed(seed)
    maximum = maximise(*state_likelihood(parts, start, bounds, fixed), seed)
    estimate = Estimate(_problems(maximum), _notes(maximum), seed, maximum)
    if not estimate.converged:
        raise NotConverged("; ".join(estimate.problems), estimate)
    return estimate


def _problems(maximum: Maximum) -> tuple[str, ...]:
    if maximum.undetermined.any() and not maximum.sides.any():
        return (
            f"the data do not determine {_listed(maximum, maximum.undetermined)}: other values "
            "fit as well, so there is no one maximum. Fix a parameter, or give bounds",
        )
    if not maximum.converged:
        return (
            "the likelihood was still rising where the climb ended; a parameter may be running "
            "off, or pressing on a region where the model is undefined. Give bounds, or a start",
        )
    return ()


def _notes(maximum: Maximum) -> tuple[str, ...]:
    target = maximum.target
    notes = [note for term in target.terms for note in term.notes]
    if left_out := sum(term.dataset.layout.left_out for term in target.terms):
        notes.insert(0, left_out_note(left_out))
    if maximum.is_rounding:
        notes.append("the residuals are little more than rounding, so the errors are rough")
    for row in maximum.sides.nonzero()[0].tolist():
        if maximum.is_rounding and target.of_noise[row]:
            continue
        side = int(maximum.sides[row] > 0)
        name, bound = target.parameters.names[row], maximum.bound(row)
        is_given = bound == target.parameters.priors[row].support[side]
        where = f"{bound:.12g}" if is_given else "past which the data are impossible"
        notes.append(
            f"the best fit of {name!r} is on its {('lower', 'upper')[side]} bound, {where}; "
            "its error is one-sided, and the others' are with it held there"
        )
    if maximum.undetermined.any() and maximum.sides.any():
        notes.append(f"there, the data do not determine {_listed(maximum, maximum.undetermined)}")
    return tuple(dict.fromkeys(notes))


def _listed(maximum: Maximum, marked: Mask) -> str:
    return ", ".join(repr(maximum.target.parameters.names[row]) for row in np.flatnonzero(marked))
