"""``Catalogue.summary`` and ``Catalogue.write``."""

import os
from typing import Any

import numpy as np
import pandas as pd

from credfit.arrays import Floats
from credfit.checks.goodness import verdicts
from credfit.diagnostics.summaries import summarise
from credfit.files.writing import write_table
from credfit.results.catalogue import Catalogue
from credfit.results.many.rows import FIGURES, STATISTICS

_IN_UNITS = "mean", "sd", "median", "low", "high", "mcse"


def summary(cat: Catalogue, level: float, shortest: bool) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name, own in cat._columns.items():
        columns |= {f"{name}_{which}": own.statistic(which) for which in STATISTICS}
        if level != 0.95 or shortest:
            columns[f"{name}_low"], columns[f"{name}_high"] = _ranges(cat, name, level, shortest)
    columns["points"] = cat._survey.data.counts
    columns |= {figure: cat._figure(figure) for figure in FIGURES if figure != "evaluations"}
    columns["verdict"] = np.where(cat.converged, verdicts(cat.p_value), "not converged")
    columns["ess"] = np.min([columns[f"{name}_ess"] for name in cat._plan.names], axis=0)
    columns |= {"converged": cat.converged, "problem": cat.problems}
    return pd.DataFrame(columns, index=pd.Index(cat.ids, name="source"))


def write_summary(cat: Catalogue, path: str | os.PathLike[str], level: float) -> None:
    units = {f"{name}_{end}": unit for name, unit in cat.units.items() for end in _IN_UNITS}
    write_table(cat.summary(level), path, units)


def _ranges(cat: Catalogue, name: str, level: float, shortest: bool) -> Floats:
    """(2, sources). A periodic parameter's circle may be each source's own."""
    shared, own = cat._plan.circles.get(cat.names.index(name)), cat._survey.own_priors.get(name)
    ends = np.full((2, len(cat)), np.nan)

    def fill(rows: slice, draws: Floats, circle: tuple[float, float] | None) -> None:
        found = summarise(draws[:, None], {0: circle} if circle else {}, level, shortest=shortest)
        ends[:, rows] = found["low"][:, 0], found["high"][:, 0]

    for block, rows in enumerate(cat._plan.blocks(len(cat))):
        draws = cat._block(name, block)
        if shared is None or own is None:
            fill(rows, draws, shared)
            continue
        for source, each in enumerate(draws, rows.start):
            if not cat.problems[source]:
                fill(slice(source, source + 1), each[None], own[source].support)
    return ends
