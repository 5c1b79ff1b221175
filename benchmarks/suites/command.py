"""What the command adds to the same fit in a script."""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import processes
from benchmarks.problem import build
from benchmarks.reference import reference
from benchmarks.scoring import TARGET_ESS
from benchmarks.tables import print_header, print_row
from validation.harness import MOST_ERRORS

PEAK = "height*exp(-0.5*((x - centre)/width)^2) + slope*x + offset"
FORMULAS = {"line": "slope*x + offset", "peak": PEAK, "much_data": PEAK}
PROBLEMS, SAMPLERS = list(FORMULAS), ["credfit"]
WAYS, REPEATS = ["command", "library"], 3
CAPTION = f"""\
Seconds for the whole process, from a CSV file to the printed result: the median of {REPEATS} each,
taken in turn. The command is given a formula. The script calls `cf.read`, and `cf.fit` with the
same model as a NumPy function."""


def seconds(way, arguments, truth, cores):
    finished = processes.run(f"command:{way}", arguments, cores)
    converged, means = finished.result
    for name, known in truth.marginals.items():
        allowed = MOST_ERRORS * known.sd * np.sqrt(1 / TARGET_ESS + 1 / known.ess)
        if not (converged and abs(means[name] - known.mean) < allowed):
            raise processes.RunFailed(f"the {way} is wrong in {name}")
    return finished.seconds


def measure(name, cores):
    problem, truth = build(f"fit/{name}"), reference(f"fit/{name}").truth
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "table.csv"))
        table = np.column_stack([problem.x, problem.y, problem.errors])
        np.savetxt(path, table, "%.9g", ",", header="x,y,err", comments="")
        fit = {"formula": FORMULAS[name], "model": problem.model, "ranges": problem.ranges}
        rounds = [
            [seconds(way, fit | {"path": path, "seed": seed}, truth, cores) for way in WAYS]
            for seed in range(REPEATS)
        ]
    return problem.y.size, *map(median, zip(*rounds, strict=True))


def run(options):
    if problems := options.chosen_problems(PROBLEMS):
        columns = ["Problem", "Rows", "`credfit fit`", "Script", "Command / script"]
        print_header("The command", CAPTION, columns)
        for name in problems:
            rows, ours, script = measure(name, options.cores)
            times = f"{ours:.3g} s", f"{script:.3g} s", f"{ours / script:.2f}x"
            print_row([name, f"{rows:,}", *times])
