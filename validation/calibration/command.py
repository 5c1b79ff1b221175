"""Fit random problems whose truths come from their priors, and report on the calibration."""

import argparse
import sys
from fnmatch import fnmatch
from functools import partial
from itertools import count, islice
from pathlib import Path

from validation.calibration.models import FAMILIES
from validation.calibration.outcome import PROBLEMS, attempt
from validation.calibration.problems import MEASURINGS, choose, random_problem
from validation.calibration.reference import Cache
from validation.calibration.report import item, missed_targets, report
from validation.command import single_core_map
from validation.trial import Verdict

CACHE = Path(__file__).resolve().parents[2] / ".calibration_cache"
LEGEND = f"""\
The exit status is 1 if a run is wrong but marked converged or crashes, if 0.5 % are refused, or
if the ranks or the coverage are off. Models: {", ".join(FAMILIES)}.
Noises: {", ".join(MEASURINGS)}."""


def parse(arguments):
    parser = argparse.ArgumentParser(
        "python -m validation.calibration", description=__doc__, epilog=LEGEND
    )
    add = parser.add_argument
    add("--problems", type=int, default=PROBLEMS, metavar="N")
    add("--first", type=int, default=0, metavar="INDEX", help="where the indices start")
    add("--only", type=int, metavar="INDEX", help="show one problem in full")
    add("--families", nargs="+", default=["*"], metavar="NAME", help="models or noises, as 'two-*'")
    add("--seed", type=int, default=0, help="another run of the same problems")
    add("--max-seconds", type=float, metavar="S", help="a longer fit counts as refused")
    add("--jobs", type=int, default=1, metavar="N", help="fits at a time")
    add("--cache", type=Path, default=CACHE, metavar="FOLDER", help="of the references")
    options = parser.parse_args(arguments)
    for pattern in options.families:
        if not matches([*FAMILIES, *MEASURINGS], [pattern]):
            parser.error(f"no model or noise matches {pattern!r}; --help lists them")
    if min(options.problems, options.jobs) < 1:
        parser.error("--problems and --jobs must be at least 1")
    if min(options.first, options.only or 0, options.seed) < 0:
        parser.error("--first, --only and --seed cannot be negative")
    return options


def matches(labels, patterns):
    return any(fnmatch(label, pattern) for label in labels for pattern in patterns)


def indices(first, patterns, number):
    wanted = (index for index in count(first) if matches(choose(index)[0], patterns))
    return list(islice(wanted, number))


def outcome_of(index, **options):
    return attempt(random_problem(index), **options)[0]


def show(index, folder, **options):
    problem = random_problem(index)
    print(f"{index}: {problem}\n{problem.experiment.dataset()!r}\n{problem.given_priors()}")
    outcome, posterior = attempt(problem, folder, **options)
    if posterior is not None:
        print(f"{posterior}\n\n{'':16}{'truth':>13}{'rank':>8}  reference's quantiles")
        known = Cache(folder, problem).load().truth
        for (name, value), rank in zip(problem.truth.items(), outcome.ranks, strict=True):
            points = known.marginals[name].quantiles.values() if known else ()
            print(f"{name:16}{value:13.6g}{rank:8.4f}", *(f"{point:12.6g}" for point in points))
        print(f"Reference: {outcome.reference or 'none'}", known.log_evidence if known else "")
        for label, z in sorted(outcome.deviations.items(), key=lambda pair: -abs(pair[1]))[:5]:
            print(f"{label} is off by {z:+.1f} errors")
    print(f"{outcome.verdict.value} in {outcome.seconds:.2f} s. {outcome.message}")
    return int(outcome.verdict is not Verdict.RIGHT)


def main(arguments=None):
    options = parse(arguments)
    settings = {"folder": options.cache, "seed": options.seed, "max_seconds": options.max_seconds}
    if options.only is not None:
        return show(options.only, **settings)
    chosen = indices(options.first, options.families, options.problems)
    run, outcomes = partial(outcome_of, **settings), []
    for outcome in single_core_map(run, chosen, options.jobs):
        outcomes.append(outcome)
        if outcome.verdict is not Verdict.RIGHT:
            print(outcome.verdict.value, item(outcome), file=sys.stderr)
        if len(outcomes) % 100 == 0:
            print(f"{len(outcomes)} of {len(chosen)} done", file=sys.stderr)
    print(report(outcomes))
    return int(any(missed_targets(outcomes)))
