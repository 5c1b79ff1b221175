"""A fit's result as text or as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import credfit
from credfit import Posterior
from credfit.errors import InputError

if TYPE_CHECKING:
    from credfit import Catalogue, Estimate


def as_text(posterior: Posterior, estimate: "Estimate | None") -> str:
    """Each note is printed once."""
    parts = [str(posterior)]
    if estimate is not None:
        parts.append(_without_notes(estimate, posterior.notes))
        if estimate.converged:
            both = credfit.side_by_side(posterior, estimate)
            parts.append(_without_notes(both, [*posterior.notes, *estimate.notes]))
    return "\n\n".join(parts)


def _without_notes(result: Any, printed: Sequence[str]) -> str:
    return str(replace(result, notes=tuple(note for note in result.notes if note not in printed)))


def as_json(record: dict[str, Any]) -> str:
    return json.dumps(record, indent=2, allow_nan=False)


def record_of(result: Any) -> dict[str, Any]:
    """What --json says of any result."""
    if isinstance(result, credfit.Estimate):
        return _frequentist(result)
    return posterior_record(result) if isinstance(result, Posterior) else catalogue_record(result)


def catalogue_text(catalogue: "Catalogue", *, with_rows: bool) -> str:
    parts = [str(catalogue)]
    if with_rows:
        shown = [f"{name}_{end}" for name in catalogue.names for end in ("mean", "sd")]
        rows = catalogue.summary()[[*shown, "verdict"]].reset_index()
        parts.insert(0, rows.to_string(index=False, na_rep="", float_format="{:.6g}".format))
    return "\n\n".join(parts)


def catalogue_record(catalogue: "Catalogue") -> dict[str, Any]:
    rows = catalogue.summary().reset_index().to_dict("records")
    result = {
        "sources": [
            {key: _strict(cell) if isinstance(cell, float) else cell for key, cell in row.items()}
            for row in rows
        ],
        "sources_converged": int(catalogue.converged.sum()),
        "notes": list(catalogue.notes),
    }
    return posterior_record(catalogue.hyper) | result if hasattr(catalogue, "hyper") else result


def posterior_record(posterior: Posterior, estimate: "Estimate | None" = None) -> dict[str, Any]:
    result: dict[str, Any] = {
        "parameters": _parameters(posterior),
        "log_evidence": _strict(posterior.log_evidence),
        "log_evidence_error": _strict(posterior.log_evidence_error),
        "converged": bool(posterior.converged),
        "goodness_of_fit": _goodness(posterior),
        "points": posterior.points,
        "rows_left_out": _left_out(posterior),
        "problems": list(posterior.problems),
        "notes": list(posterior.notes),
    }
    if estimate is not None:
        result["frequentist"] = _frequentist(estimate)
    return result


def _left_out(posterior: Posterior) -> int | None:
    try:
        return sum(data.layout.left_out for data in posterior.datasets.values())
    except InputError:  # a population's, or that of a log likelihood, has no data of its own
        return None


def _parameters(result: "Posterior | Estimate") -> dict[str, dict[str, float | None]]:
    statistics = result.statistics()
    return {
        name: {key: _strict(column[row]) for key, column in statistics.items()}
        for row, name in enumerate(result.names)
    }


def _frequentist(estimate: "Estimate") -> dict[str, Any]:
    notes = [*estimate.notes, *(estimate._interval_notes() if estimate.converged else ())]
    return {
        "parameters": _parameters(estimate) if estimate.converged else None,
        "chi2": _strict(estimate.chi2),
        "dof": estimate.dof,
        "p_value": _strict(estimate.p_value),
        "converged": estimate.converged,
        "problems": list(estimate.problems),
        "notes": notes,
    }


def _goodness(posterior: Posterior) -> dict[str, str | float | None] | None:
    if (check := posterior.fit_check) is None:
        return None
    numbers = {key: _strict(getattr(check, key)) for key in ("calibrated_p_value", "chi2", "dof")}
    return {"verdict": check.verdict, **numbers}


def _strict(value: float | None) -> float | None:
    """JSON has no NaN or infinity."""
    return float(value) if value is not None and math.isfinite(value) else None
