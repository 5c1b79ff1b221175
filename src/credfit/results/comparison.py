"""Several models of the same data, side by side."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from credfit.checks.hypotheses import finite_exp, strength
from credfit.engine.algebra import normalised
from credfit.errors import InputError
from credfit.problem.signature import check_names
from credfit.results.formatting import note_lines, table, with_error
from credfit.results.loo import Loo, standard_error
from credfit.results.printed import Printed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printed):
    """Models of the same data, ranked.

    Attributes:
        names: From the best model to the worst.
        log_evidence: ln Z by name; empty unless every model has one.
        log_evidence_error: Its Monte Carlo error, by name.
        loo: Leave-one-out results by name; empty unless every model was fitted to points.
        notes: What limits the comparison.
    """

    names: tuple[str, ...]
    log_evidence: Mapping[str, float]
    log_evidence_error: Mapping[str, float]
    loo: Mapping[str, Loo]
    notes: tuple[str, ...]

    @property
    def best(self) -> str:
        """The name of the model that ranks first."""
        return self.names[0]

    @property
    def ranked_by(self) -> str:
        """``"evidence"`` if every model has one, and otherwise ``"loo"``."""
        return "evidence" if self.log_evidence else "loo"

    @property
    def probability(self) -> dict[str, float]:
        """If one of these models is true, and all were equally probable before the data."""
        logs = np.array(list(self.log_evidence.values()))
        shares = normalised(logs).tolist() if len(logs) else []
        return dict(zip(self.log_evidence, shares, strict=True))

    def bayes_factor(self, name: str, other: str) -> float:
        """How many times better ``name`` predicted the data than ``other`` did."""
        check_names([name, other], self.names, "bayes_factor")
        if not self.log_evidence:
            raise InputError(f"there is no Bayes factor: {self.notes[0]}")
        return finite_exp(self.log_evidence[name] - self.log_evidence[other])

    def summary(self) -> "pd.DataFrame":
        """A row per model. Bayes factors and differences are against the best one."""
        import pandas as pd

        rows = [self._row(name) for name in self.names]
        return pd.DataFrame(rows, index=pd.Index(self.names, name="model"))

    def _row(self, name: str) -> dict[str, float]:
        row = {}
        if self.log_evidence:
            row["log_evidence"] = self.log_evidence[name]
            row["log_evidence_error"] = self.log_evidence_error[name]
            row["bayes_factor"] = self.bayes_factor(name, self.best)
            row["probability"] = self.probability[name]
        if self.loo:
            own = self.loo[name]
            gains = own.pointwise - self.loo[self.best].pointwise
            row |= {"elpd_loo": own.elpd, "elpd_loo_error": own.error, "p_loo": own.p_loo}
            row["elpd_difference"] = float(gains.sum())
            row["elpd_difference_error"] = standard_error(gains)
        return row

    def __repr__(self) -> str:
        rows = [["", *["ln Z", "Bayes factor", "probability"] * bool(self.log_evidence)]]
        rows[0] += ["LOO elpd", "difference"] * bool(self.loo)
        for name in self.names:
            row, cells = self._row(name), [name]
            if self.log_evidence:
                cells.append(with_error(row["log_evidence"], row["log_evidence_error"]))
                cells += [_small(row["bayes_factor"]), _small(row["probability"])]
            if self.loo:
                difference = with_error(row["elpd_difference"], row["elpd_difference_error"])
                cells += [f"{row['elpd_loo']:.1f}", "" if name == self.best else difference]
            rows.append(cells)
        return "\n".join([self._verdict(), *table(rows), *note_lines(self.notes)])

    def _verdict(self) -> str:
        best, second = self.names[:2]
        if self.log_evidence:
            log = self.log_evidence[best] - self.log_evidence[second]
            if log > 2 * math.hypot(*(self.log_evidence_error[name] for name in (best, second))):
                return f"The evidence for {best!r} over {second!r} is {strength(log)}."
            return f"The evidence does not tell {best!r} from {second!r}."
        row = self._row(second)
        is_clear = -row["elpd_difference"] > max(2 * row["elpd_difference_error"], 4)
        return f"{best!r} predicts left-out points best" + (
            "." if is_clear else f", but not clearly better than {second!r}."
        )


def _small(number: float) -> str:
    return f"{number:.3g}" if number > 1e-300 else "< 1e-300"
