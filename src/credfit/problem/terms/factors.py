"""Calibration factors that are parameters, where they cannot be integrated out."""

from typing import Any

from credfit.problem.terms.base import Term


class Factors:
    """Multiplies a model, which may be a dual number. False if there are none."""

    def __init__(self, term: Term) -> None:
        self._each = []
        if (calibration := term.dataset.calibration) is not None:
            pairs = zip(calibration.priors.items(), calibration.loadings, strict=True)
            self._each = [
                (term._input(name, None), prior.mean, loading / prior.sd)
                for (name, prior), loading in pairs
                if name in term.signature.aliases
            ]

    def __bool__(self) -> bool:
        return bool(self._each)

    def __call__(self, model: Any, columns: Any) -> Any:
        if not self._each:
            return model
        return model * sum(((f(columns) - mean) * rate for f, mean, rate in self._each), 1.0)
