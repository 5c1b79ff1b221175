"""What a script pays: the whole process, the import, and memory."""

from statistics import median

from benchmarks import processes
from benchmarks.contests import credfit_cold
from benchmarks.fit_contest import run_peer
from benchmarks.reference import reference
from benchmarks.scoring import cold_cost
from benchmarks.suites import fits
from benchmarks.tables import print_comparison, print_header, print_row

SMALL_FITS = ["line", "peak", "blackbody", "exponentials"]
PROBLEMS = [*SMALL_FITS, "import", "memory"]
# The BlackJAX that tunes itself is left out: it has more to compile as well as more to do.
SAMPLERS = ["credfit", "blackjax-pretuned", "nutpie", *fits.EMCEE]
IMPORT_REPEATS = 11
MEMORY_POINTS = 1_000_000
CAPTION = """\
Seconds for the whole process. credfit's is the median of three, from launch to exit. A peer's is
from launch until it is ready to sample, plus its sampling scaled to an ESS of 2000, set up as in
the warm table. Much of emcee's is importing SciPy, which is optional for it."""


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
    def measure(name, sampler, _):
        key = f"fit/{name}"
        truth = reference(key).truth
        if sampler == "credfit":
            return credfit_cold("fit", key, truth, options)
        first, *_ = run_peer(key, fits.TUNINGS[key], sampler, options)
        return cold_cost(first, list(truth.marginals), truth)

    problems, samplers = options.chosen_problems(SMALL_FITS), options.chosen_samplers(SAMPLERS)
    print_comparison("Fits, cold", CAPTION, problems, samplers, measure)
    if options.chosen_samplers(["credfit"]):
        tables = {"import": print_imports, "memory": print_memory}
        for name in options.chosen_problems(tables):
            tables[name](options)
