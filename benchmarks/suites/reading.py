"""Reading a million rows of text, beside pandas."""

import tempfile
from math import isclose
from pathlib import Path
from statistics import median

from benchmarks import processes
from benchmarks.tables import print_header, print_row

PROBLEMS = ["commas", "full-precision", "labels-and-gaps", "semicolons", "spaces", "comments"]
SAMPLERS = ["credfit", "pandas"]
REPEATS = 3
CAPTION = f"""\
CPU seconds for 1,000,000 rows, imports left out: the median of {REPEATS} fresh processes each,
taken in turn. `cf.read` finds the layout, looks for fillers, checks the errors and makes a Dataset.
`pandas.read_csv` is told the separator and the decimal mark, and checks nothing."""


def measure(problem, cores):
    with tempfile.TemporaryDirectory() as folder:
        arguments = {"problem": problem, "path": Path(folder, "table.csv")}
        processes.run("reading:write", arguments, cores)
        runs = [
            processes.run("reading:seconds", arguments | {"reader": reader}, cores).result
            for reader in SAMPLERS * REPEATS
        ]
    times, sums = zip(*runs, strict=True)
    if not isclose(min(sums), max(sums), rel_tol=1e-12):
        raise processes.RunFailed(f"the readers disagree on {problem}")
    return median(times[::2]), median(times[1::2])


def run(options):
    problems = options.chosen_problems(PROBLEMS)
    if not problems:
        return
    print_header("Reading", CAPTION, ["File", "cf.read", "pandas.read_csv", "credfit / pandas"])
    for problem in problems:
        ours, theirs = measure(problem, options.cores)
        print_row([problem, f"{ours:.3g} s", f"{theirs:.3g} s", f"{ours / theirs:.2f}x"])
