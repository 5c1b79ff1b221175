"""What a catalogue knows of each source, apart from its draws."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.diagnostics import Mixing, mean_error, mixing
from credfit.diagnostics.summaries import Circles, summarise, unwrap

STATISTICS = "mean", "sd", "median", "low", "high", "mcse", "ess", "rhat"
FIGURES = "log_evidence", "log_evidence_error", "chi2", "dof", "p_value", "modes", "evaluations"
HEAVY_MODE = 0.01  # the least weight of a mode that counts
CUT_SHORT = "the run was cut short before its turn"


def statistics_of(chains: Floats, circles: Circles, mixed: Mixing | None = None) -> Floats:
    """``STATISTICS``, on a last axis, of (sources, parameters, chains, steps)."""
    draws = chains.reshape(*chains.shape[:2], chains.shape[2] * chains.shape[3])
    series = unwrap(draws, circles).reshape(chains.shape)
    mixed = mixing(series, tails=False) if mixed is None or circles else mixed
    columns = summarise(draws, circles).values()
    return np.stack([*columns, mean_error(series), mixed.bulk_ess, mixed.rhat], axis=-1)


def draws_key(parameter: int) -> str:
    return f"draws_{parameter}"


def shelved(draws: Floats) -> dict[str, Floats]:
    """A block's draws (parameters, sources, draws), under the names that a shelf has for them."""
    return {draws_key(row): each for row, each in enumerate(draws)}


class Fitted(NamedTuple):
    """What was found for those ``sources`` that converged, among the ones that were tried."""

    sources: Indices
    draws: Floats  # (sources, parameters, draws)
    statistics: Floats  # (sources, parameters, STATISTICS)
    figures: Mapping[str, Any]  # by the names in FIGURES


class Rows:
    """The results of some sources, blank until they are filled in.

    A source has converged if it has no problem.
    """

    def __init__(self, count: int, parameters: int) -> None:
        self.statistics = np.full((count, parameters, len(STATISTICS)), np.nan)
        self.figures = np.full((count, len(FIGURES)), np.nan)
        self.problems = np.full(count, None)
        self.problems.fill(CUT_SHORT)  # one string, where np.full would make a copy for each

    def __getitem__(self, figure: str) -> Floats:
        return self.figures[:, FIGURES.index(figure)]

    def arrays(self) -> dict[str, Any]:
        problems = self.problems.astype(str)
        return {"statistics": self.statistics, "figures": self.figures, "problems": problems}

    def fill(self, rows: slice, arrays: Mapping[str, Any]) -> None:
        self.statistics[rows], self.figures[rows] = arrays["statistics"], arrays["figures"]
        self.problems[rows] = arrays["problems"]
