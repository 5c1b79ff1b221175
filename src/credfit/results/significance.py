"""``Estimate.test``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from credfit.checks.frequentist import significance
from credfit.errors import InputError
from credfit.results.estimate import Estimate
from credfit.results.frequentist import Significance
from credfit.results.options import check_choice, checked_count

_SIMULATES = {"auto": None, "theory": False, "simulation": True}
_SIDES = {"two-sided": 0, "greater": 1, "less": -1}


def test(
    estimate: Estimate,
    null: Estimate | Mapping[str, Any] | None,
    values: Mapping[str, Any],
    alternative: str,
    method: str,
    n: int,
    seed: Any,
) -> Significance:
    check_choice("alternative", alternative, _SIDES)
    check_choice("method", method, _SIMULATES)
    maximum, side = estimate._maximum, _SIDES[alternative]
    options = _SIMULATES[method], checked_count(n), estimate._seed(seed)
    if isinstance(null, Estimate):
        if values or side:
            raise InputError("a test of a simpler model takes no null values, and has no side")
        null._need_model("a test against a simpler model")
        statistic, simple = _gain_over(estimate, null), null._maximum
        tested = simple.run(
            lambda: maximum.run(
                lambda: significance.nested_p_value(maximum, simple, statistic, *options)
            )
        )
        return Significance("that the simpler model is right", alternative, *tested)
    if not isinstance(null, Mapping | None) or not (given := {**(null or {}), **values}):
        raise InputError("give null values, as in test(m=0), or a simpler model's Estimate")
    if side and len(given) > 1:
        raise InputError("a one-sided test is of one parameter")
    if any(np.ndim(value) for value in given.values()):
        raise InputError("a null value is one number")
    rows = {
        estimate._row(name): float(estimate._coordinates(name, v)[0]) for name, v in given.items()
    }
    tested = maximum.run(lambda: significance.null_p_value(maximum, rows, side, *options))
    words = ", ".join(f"{name} {'=≤≥'[side]} {value:.12g}" for name, value in given.items())
    return Significance(words, alternative, *tested)


def _gain_over(estimate: Estimate, simpler: Estimate) -> float:
    own, other = estimate._maximum.target, simpler._maximum.target
    if not np.array_equal(own.likelihood.y, other.likelihood.y):
        raise InputError("the two estimates are of different data")
    if other.dimension >= own.dimension:
        raise InputError(
            "the null must be the model with fewer parameters: write full.test(simpler)"
        )
    if (gain := estimate.log_likelihood - simpler.log_likelihood) < -1e-3:
        raise InputError(
            "the simpler model fits better, so it is not a special case of the other, or the "
            "other missed its maximum; credfit.compare judges models that are not nested"
        )
    return max(0.0, 2 * gain)
