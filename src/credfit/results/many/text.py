"""What a catalogue says of its sources as a whole, in print and in a report."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from credfit.checks.goodness import POOR
from credfit.results.formatting import labelled, plus_minus, to_precision

if TYPE_CHECKING:
    from credfit.results.catalogue import Catalogue

_PRINTED_PROBLEMS = 3


def poor_fits(cat: "Catalogue") -> tuple[int, float]:
    """How many there are, and how many chance alone would give."""
    return int(np.count_nonzero(cat.p_value < POOR)), POOR * int(np.count_nonzero(cat.p_value >= 0))


def verdict_lines(cat: "Catalogue") -> list[str]:
    good = int(cat.converged.sum())
    lines = [f"{good} of {len(cat)} sources converged, with {cat._plan.draws} draws each."]
    common = Counter(cat.problems[~cat.converged]).most_common()
    lines += [f"- {count}: {problem}" for problem, count in common[:_PRINTED_PROBLEMS]]
    if rest := sum(count for _, count in common[_PRINTED_PROBLEMS:]):
        lines.append(f"- {rest} with other problems, which the summary lists")
    poor, by_chance = poor_fits(cat)
    if by_chance:
        lines.append(f"Poor fits: {poor}, where chance alone gives {round(by_chance, 2):.8g}.")
    if split := np.count_nonzero(cat._figure("modes") > 1):
        lines.append(f"{split} have separate modes, so a mean may lie between them.")
    return lines


def overview(cat: "Catalogue") -> list[list[str]]:
    """A row for each parameter, over the converged sources."""
    rows, converged = [["", "typical median", "typical sd", "95 % of the medians"]], cat.converged
    for name, own in cat._columns.items():
        typical = float(np.median(own.statistic("sd")[converged]))
        ends = np.quantile(
            own.statistic("median")[converged], (0.5, 0.025, 0.975), method="nearest"
        )
        middle, low, high = (to_precision(end, typical) for end in ends)
        rows.append([labelled(name, own.unit), middle, plus_minus(typical), f"{low} to {high}"])
    return rows
