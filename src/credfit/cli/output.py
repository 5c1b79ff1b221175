"""A fit's result as text or as JSON."""

import json
import math
from typing import TYPE_CHECKING, Any

import credfit
from credfit import Posterior
from credfit.cli.formula import typed_name, with_typed_names

if TYPE_CHECKING:
    from credfit import Estimate


def as_text(posterior: Posterior, estimate: "Estimate | None") -> str:
    parts = [str(posterior)]
    if estimate is not None:
        parts.append(str(estimate))
        if estimate.converged:
            parts.append(str(credfit.side_by_side(posterior, estimate)))
    return with_typed_names("\n\n".join(parts), pad=True)


def as_json(record: dict[str, Any]) -> str:
    return json.dumps(record, indent=2, allow_nan=False)


def record_of(result: Any) -> dict[str, Any]:
    """What --json says of any result."""
    return posterior_record(result) if isinstance(result, Posterior) else _frequentist(result)


def posterior_record(posterior: Posterior, estimate: "Estimate | None" = None) -> dict[str, Any]:
    result: dict[str, Any] = {
        "parameters": _parameters(posterior),
        "log_evidence": _strict(posterior.log_evidence),
        "log_evidence_error": _strict(posterior.log_evidence_error),
        "converged": bool(posterior.converged),
        "goodness_of_fit": _goodness(posterior),
        "points": posterior.points,
        "rows_left_out": sum(data.layout.left_out for data in posterior.datasets.values()),
        "problems": [with_typed_names(problem) for problem in posterior.problems],
        "notes": [*map(with_typed_names, posterior.notes)],
    }
    if estimate is not None:
        result["frequentist"] = _frequentist(estimate)
    return result


def _parameters(result: "Posterior | Estimate") -> dict[str, dict[str, float | None]]:
    statistics = result.statistics()
    return {
        typed_name(name): {key: _strict(column[row]) for key, column in statistics.items()}
        for row, name in enumerate(result.names)
    }


def _frequentist(estimate: "Estimate") -> dict[str, Any]:
    return {
        "parameters": _parameters(estimate) if estimate.converged else None,
        "chi2": _strict(estimate.chi2),
        "dof": estimate.dof,
        "p_value": _strict(estimate.p_value),
        "converged": estimate.converged,
        "problems": [*map(with_typed_names, estimate.problems)],
        "notes": [*map(with_typed_names, estimate.notes)],
    }


def _goodness(posterior: Posterior) -> dict[str, str | float | None] | None:
    if (check := posterior.fit_check) is None:
        return None
    numbers = {key: _strict(getattr(check, key)) for key in ("calibrated_p_value", "chi2", "dof")}
    return {"verdict": check.verdict, **numbers}


def _strict(value: float | None) -> float | None:
    """JSON has no NaN or infinity."""
    return float(value) if value is not None and math.isfinite(value) else None
