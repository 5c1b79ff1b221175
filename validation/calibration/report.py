"""Statistics of many outcomes, and the report in Markdown."""

import math

import numpy as np
from scipy import stats

from validation.calibration.outcome import MOST_ERRORS
from validation.ranks import FALSE_ALARM, LEVELS, coverage, uniformity
from validation.trial import Verdict

MOST_REFUSED = 0.005
SLOWEST = 5
COLUMNS = (
    "Problems | Refused | Wrong | No reference | Within 68 % | Within 95 % | p, parameters"
    " | p, ln L | ln Z, rms | In its errors | Median ms"
)


def rms(values):
    return math.sqrt(np.mean(np.square(values))) if len(values) else math.nan


def having(outcomes, *verdicts):
    return [outcome for outcome in outcomes if outcome.verdict in verdicts]


def ranks_of(outcomes):
    """Of the parameters and of ln L, for each run that gave an answer."""
    answered = having(outcomes, Verdict.RIGHT, Verdict.WRONG)
    return [each.ranks for each in answered], [each.likelihood_rank for each in answered]


def missed_targets(outcomes):
    if failed := having(outcomes, Verdict.WRONG, Verdict.CRASHED):
        yield f"{len(failed)} wrong but marked converged, or crashed"
    if (refused := len(having(outcomes, Verdict.REFUSED))) >= MOST_REFUSED * len(outcomes):
        yield f"{100 * refused / len(outcomes):.2f} % refused"
    ranks, likelihood_ranks = ranks_of(outcomes)
    if not ranks:
        return
    for name, found in {"the parameters": ranks, "ln L": likelihood_ranks}.items():
        if uniformity(found) < FALSE_ALARM:
            yield f"the ranks of {name} are not uniform"
    for level in LEVELS:
        share, error = coverage(ranks, level)
        if 2 * stats.norm.sf(abs(share - level) / error) < FALSE_ALARM:
            yield f"the {100 * level:.0f} % ranges hold {100 * share:.1f} % of the truths"


def row(label, outcomes):
    ranks, likelihood_ranks = ranks_of(outcomes)
    cells = [label, len(outcomes)]
    cells += [len(having(outcomes, verdict)) for verdict in (Verdict.REFUSED, Verdict.WRONG)]
    cells.append(len(ranks) - sum(each.reference is not None for each in outcomes))
    if ranks:
        shares = (100 * np.array(coverage(ranks, level)) for level in LEVELS)
        cells += [f"{share:.1f} ± {error:.1f}" for share, error in shares]
        cells += [f"{uniformity(found):.2g}" for found in (ranks, likelihood_ranks)]
    else:
        cells += ["-"] * 4
    if evidences := [each.evidence for each in outcomes if each.evidence]:
        misses, errors, reference_errors = np.transpose(evidences)
        cells += [f"{rms(misses):.3f}", f"{rms(misses / np.hypot(errors, reference_errors)):.2f}"]
    else:
        cells += ["-"] * 2
    cells.append(f"{1000 * np.median([each.seconds for each in outcomes]):.0f}")
    return f"| {' | '.join(map(str, cells))} |"


def table(title, groups):
    yield f"| {title} | {COLUMNS} |"
    yield "|---" * (COLUMNS.count("|") + 2) + "|"
    yield from (row(label, outcomes) for label, outcomes in groups.items())
    yield ""


def by_label(outcomes, position):
    labels = sorted({each.labels[position] for each in outcomes})
    return {name: [each for each in outcomes if each.labels[position] == name] for name in labels}


def item(outcome):
    text = f"- {outcome.index} ({outcome.description}; {outcome.seconds:.1f} s)"
    return " ".join([f"{text}:", *outcome.message.split()]) if outcome.message else text


def notes(outcomes):
    exact = [each for each in outcomes if each.reference == "exact"]
    deviations = [z for each in outcomes for z in each.deviations.values()]
    yield (
        f"{len(deviations)} means, deviations, quantiles and evidences were compared with a "
        f"reference. They miss by {rms(deviations):.2f} combined Monte Carlo errors rms, and a run "
        f"is wrong if any misses by {MOST_ERRORS:.1f}. The errors of ln Z in the tables include "
        "the reference's own."
    )
    if evidences := [each.evidence for each in exact if each.evidence]:
        misses, errors, _ = np.transpose(evidences)
        yield (
            f"On the {len(evidences)} problems with a closed form, ln Z misses by "
            f"{rms(misses):.1g} rms, or {rms(misses / errors):.2g} of its reported error."
        )
    fits, rest = np.sum([(each.seconds, each.reference_seconds) for each in outcomes], axis=0)
    yield f"The fits took {fits:.0f} s of CPU, and judging them {rest:.0f} s."
    yield ""


def report(outcomes):
    lines = [*table("", {"All": outcomes}), *notes(outcomes)]
    lines += [*table("Model", by_label(outcomes, 0)), *table("Noise", by_label(outcomes, 1))]
    lists = {
        "Wrong but marked converged": having(outcomes, Verdict.WRONG),
        "Crashed": having(outcomes, Verdict.CRASHED),
        "Refused": having(outcomes, Verdict.REFUSED),
        "Slowest": sorted(outcomes, key=lambda each: -each.seconds)[:SLOWEST],
    }
    for title, members in lists.items():
        if members:
            lines += [f"{title}:", "", *map(item, members), ""]
    missed = "; ".join(missed_targets(outcomes))
    return "\n".join([*lines, f"Missed: {missed}." if missed else "Every target is met."])
