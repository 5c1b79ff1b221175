"""Time credfit beside its peers, and print Markdown tables. Needs Linux and the bench extra."""

import argparse
import os
from dataclasses import replace
from importlib import import_module

from benchmarks import machine
from benchmarks.options import Options
from benchmarks.processes import RunFailed
from validation.problem import MissingData

SUITES = {
    name: import_module(f"benchmarks.suites.{name}")
    for name in (
        *("fits", "fields", "cores", "cold", "command", "noise", "unbatched", "posteriordb"),
        *("evidence", "narrowing", "frequentist", "judging", "plots", "reading"),
        *("catalogue", "population"),
    )
}
EPILOG = """\
For a quick look at credfit alone, with its answers checked, give --samplers credfit. Rows that take
many minutes, and peers that are well behind another, run only if they are named."""


def parse(argv):
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description=__doc__, epilog=EPILOG
    )
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--problems", nargs="+", metavar="NAME", help="only these rows")
    parser.add_argument("--samplers", nargs="+", metavar="NAME", help="only these columns")
    parser.add_argument("--cores", choices=["1", "all"], default="1")
    parser.add_argument(
        "--cap", type=float, metavar="SECONDS", help="how long a peer may sample one problem"
    )
    given = parser.parse_args(argv)

    def check(kind, names, known):
        if unknown := [name for name in names or [] if name not in known]:
            parser.error(f"no {kind} {unknown[0]!r}; choose from {', '.join(dict.fromkeys(known))}")

    check("suite", given.suites, SUITES)
    suites = [SUITES[name] for name in given.suites or SUITES]
    check("problem", given.problems, [name for suite in suites for name in suite.PROBLEMS])
    check("sampler", given.samplers, [name for suite in suites for name in suite.SAMPLERS])
    if given.cap is not None and not 0 < given.cap < float("inf"):
        parser.error("--cap must be a positive number of seconds")
    cores = sorted(os.sched_getaffinity(0))
    cores = cores if given.cores == "all" else cores[-1:]
    return suites, Options(cores, given.problems, given.samplers, given.cap)


def main(argv=None):
    suites, options = parse(argv)
    print(machine.describe(options.cores), flush=True)
    for suite in suites:
        if not options.chosen_samplers(suite.SAMPLERS):
            continue
        usual = [name for name in suite.PROBLEMS if name not in getattr(suite, "ONLY_IF_NAMED", ())]
        try:
            suite.run(replace(options, problems=options.problems or usual))
        except (MissingData, RunFailed) as error:
            print(f"\nThe rest of this suite was left out: {error}", flush=True)


if __name__ == "__main__":
    main()
