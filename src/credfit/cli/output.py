"""A fit's result as text or as JSON."""

import json
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import credfit
from credfit import Posterior
from credfit.cli.formula import typed_name

if TYPE_CHECKING:
    from credfit import Estimate


def as_text(posterior: Posterior, notes: Sequence[str], estimate: "Estimate | None") -> str:
    parts = [str(posterior)]
    if estimate is not None:
        parts.append(str(estimate))
        if estimate.converged:
            parts.append(str(credfit.side_by_side(posterior, estimate)))
    return "\n".join([with_typed_names("\n\n".join(parts), pad=True), *notes])


def as_json(
    posterior: Posterior, rows_left_out: int, notes: Sequence[str], estimate: "Estimate | None"
) -> str:
    result: dict[str, Any] = {
        "parameters": _parameters(posterior),
        "log_evidence": _strict(posterior.log_evidence),
        "log_evidence_error": _strict(posterior.log_evidence_error),
        "converged": bool(posterior.converged),
        "goodness_of_fit": _goodness(posterior),
        "points": posterior.points,
        "rows_left_out": rows_left_out,
        "problems": [with_typed_names(problem) for problem in posterior.problems],
        "notes": [*map(with_typed_names, posterior.notes), *notes],
    }
    if estimate is not None:
        result["frequentist"] = _frequentist(estimate)
    return json.dumps(result, indent=2, allow_nan=False)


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


def with_typed_names(text: str, *, pad: bool = False) -> str:
    """Show ``lambda_`` as it was typed; ``pad`` keeps a table's columns in line."""

    def restore(word: re.Match[str]) -> str:
        in_table = pad and text.startswith("  ", word.end())
        return typed_name(word[0]).ljust(len(word[0]) if in_table else 0)

    return re.sub(r"\b\w+_\b", restore, text)


def _strict(value: float | None) -> float | None:
    """JSON has no NaN or infinity."""
    return float(value) if value is not None and math.isfinite(value) else None
