"""Run problems with known answers over several seeds, and print a line for each problem."""

import argparse
import multiprocessing
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice, product

import numpy as np

from validation.problem import MissingData
from validation.problems import PROBLEMS
from validation.trial import Trial, Verdict, run_trial

LEGEND = """\
right, refused, wrong: runs; a wrong run is marked converged, and refusing an improper posterior
is right. worst: the largest deviation, in combined Monte Carlo errors. mean/err, lnZ/err: the
scatter over seeds divided by the reported error, ideally 1. The last three numbers are medians.
The exit status is 1 if any run is wrong or crashes."""
ROW = "{:<34} {:>5} {:>7} {:>5} {:>6} {:<26} {:>8} {:>7} {:>7} {:>8} {:>6}  {}"
COLUMNS = "problem right refused wrong worst in mean/err lnZ/err lnZ-err evals cpu-s message"
FAILURES = (Verdict.WRONG, Verdict.CRASHED)


def parse(arguments):
    parser = argparse.ArgumentParser("python -m validation", description=__doc__, epilog=LEGEND)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="NAME", help="as 'nist-*'")
    parser.add_argument("--seeds", type=int, default=10, metavar="N")
    parser.add_argument("--first-seed", type=int, default=0, metavar="K")
    parser.add_argument("--method", choices=["auto", "metropolis", "gibbs"], default="auto")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="runs at a time")
    parser.add_argument("--max-seconds", type=float, metavar="S", help="for each run")
    parser.add_argument("--list", action="store_true", help="print the names and stop")
    options = parser.parse_args(arguments)
    for pattern in options.patterns:
        if not PROBLEMS.matching(pattern):
            parser.error(f"no problem matches {pattern!r}; --list shows their names")
    if min(options.seeds, options.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")
    return options


def attempt(task, **options):
    name, seed = task
    try:
        return run_trial(PROBLEMS[name], seed, **options)
    except Exception as error:  # one crash should not hide the other results
        return Trial(seed, Verdict.CRASHED, f"{type(error).__name__}: {error}")


def scatter_ratio(estimates, errors):
    """The scatter over seeds in units of the reported error, pooled over any further axis."""
    if len(estimates) < 2:
        return np.nan
    ratios = np.var(estimates, axis=0, ddof=1) / np.mean(np.square(errors), axis=0)
    return np.sqrt(np.mean(ratios))


def median(values):
    known = [value for value in values if not np.isnan(value)]
    return np.median(known) if known else np.nan


def describe(trials):
    """The first message of each verdict, the gravest first."""
    notes = []
    for verdict in reversed(Verdict):
        alike = [trial for trial in trials if trial.verdict is verdict and trial.message]
        if alike:
            message = " ".join(alike[0].message.split())
            notes.append(f"{len(alike)} {verdict.value}, as seed {alike[0].seed}: {message}")
    return " | ".join(notes)


def row(name, trials):
    counts = Counter(trial.verdict for trial in trials)
    answered = [trial for trial in trials if trial.means is not None]
    evidenced = [trial for trial in answered if trial.log_evidence is not None]
    evidence_errors = [trial.log_evidence_error for trial in evidenced]
    numbers = [
        (scatter_ratio([t.means for t in answered], [t.mean_errors for t in answered]), ".2f"),
        (scatter_ratio([t.log_evidence for t in evidenced], evidence_errors), ".2f"),
        (median(evidence_errors), ".4f"),
        (median(trial.evaluations for trial in trials), ".0f"),
        (median(trial.seconds for trial in trials), ".2f"),
    ]
    deviation, quantity = max(trial.worst for trial in trials)
    return ROW.format(
        name,
        *(counts[verdict] for verdict in (Verdict.RIGHT, Verdict.REFUSED, Verdict.WRONG)),
        f"{deviation:.1f}",
        quantity,
        *("-" if np.isnan(number) else format(number, style) for number, style in numbers),
        describe(trials),
    ).rstrip()


def with_data(names):
    for name in names:
        try:
            PROBLEMS[name]
        except MissingData as missing:
            print(f"{name}: skipped, {missing}")
        else:
            yield name


def single_core_map(function, tasks, jobs):
    """Results in order, from workers with one thread each, so that CPU times mean what they say."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(function, tasks)


def main(arguments=None):
    options = parse(arguments)
    names = PROBLEMS.matching(*options.patterns)
    if options.list:
        print("\n".join(names))
        return 0
    names = list(with_data(names))
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    run = partial(
        attempt, method=options.method, max_seconds=options.max_seconds, workers=1, progress=False
    )
    totals = Counter()
    print(ROW.format(*COLUMNS.split()))
    results = single_core_map(run, product(names, seeds), options.jobs)
    for name in names:
        trials = list(islice(results, len(seeds)))
        totals.update(trial.verdict for trial in trials)
        print(row(name, trials), flush=True)
    print(", ".join(f"{totals[verdict]} {verdict.value}" for verdict in Verdict))
    return int(any(totals[verdict] for verdict in FAILURES))
