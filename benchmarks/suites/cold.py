"""What a script pays: the whole process, the import, and memory."""

from statistics import median

from benchmarks import processes
from benchmarks.contests import credfit_cold
from benchmarks.scoring import cold_cost
from benchmarks.suites import fits
from benchmarks.tables import print_header, print_row

SMALL_FITS = ["line", "peak", "blackbody", "exponentials"]
PROBLEMS = [*SMALL_FITS, "import", "memory"]
SAMPLERS = fits.SAMPLERS
IMPORT_REPEATS = 11
MEMORY_POINTS = 1_000_000
CAPTION = """\
Seconds for the whole process. credfit's is the median of three, from launch to exit. A peer's is
from launch until it is ready to sample, plus its sampling scaled to an ESS of 2000, with the
advantages of the warm table. Much of emcee's is importing SciPy, which is optional for it."""


def print_imports(options):
    # credfit loads its names on first use, so the bare import alone would flatter it.
    statements = {
        "import numpy": {"module": "numpy"},
        "import credfit": {"module": "credfit"},
        "from credfit import fit": {"module": "credfit", "name": "fit"},
    }
    rounds = [
        [
            processes.run("imports:seconds_to_import", arguments, options.cores).result
            for arguments in statements.values()
        ]
        for _ in range(IMPORT_REPEATS)
    ]
    medians = [median(times) for times in zip(*rounds, strict=True)]
    caption = f"The median of {IMPORT_REPEATS} fresh processes each, taken in turn."
    print_header("Import", caption, ["Statement", "Time", "Ratio to NumPy's"])
    for statement, seconds in zip(statements, medians, strict=True):
        print_row([f"`{statement}`", f"{seconds:.3f} s", f"{seconds / medians[0]:.2f}x"])


def print_memory(options):
    caption = "One peak on a slope, 5 parameters: the largest resident size of the whole process."
    print_header("Memory", caption, ["Points", "Peak memory", "Time", "Converged"])
    arguments = {"points": MEMORY_POINTS}
    size, call = processes.run("with_credfit:peak_memory", arguments, options.cores).result
    converged = "yes" if call.converged else "no"
    print_row([f"{MEMORY_POINTS:,}", f"{size / 1e6:.0f} MB", f"{call.seconds:.3g} s", converged])


def run(options):
    fits.compare("Fits, cold", CAPTION, SMALL_FITS, options, credfit_cold, cold_cost)
    if options.chosen_samplers(["credfit"]):
        tables = {"import": print_imports, "memory": print_memory}
        for name in options.chosen_problems(tables):
            tables[name](options)
