"""What it costs to judge a fit, beside the fit itself."""

from benchmarks import processes
from benchmarks.tables import print_header, print_row, rounded

FITS = ["line", "peak", "blackbody", "exponentials", "four_peaks", "much_data"]
NOISES = ["counts", "limits", "student", "skewed"]
PROBLEMS = [*FITS, *NOISES, "memory"]
SAMPLERS = ["credfit"]
MEMORY_POINTS = 1_000_000
CAPTION = """\
Warm milliseconds, the median over seeds. The check is what `print(post)` adds. It refits a few
dozen simulated data sets in the last four rows, whose noise has no chi-square law."""


def print_costs(options):
    if not (names := options.chosen_problems([*FITS, *NOISES])):
        return
    columns = ["Problem", "Fit", "Check in print", "Check / fit", "goodness_of_fit", "loo"]
    print_header("Judging a fit", CAPTION, columns)
    for name in names:
        times = processes.run("judging:costs", {"name": name}, options.cores).result
        fit, check, *others = (rounded(1000 * seconds) for seconds in times)
        print_row([name, fit, check, f"{times[1] / times[0]:.0%}", *others])


def print_memory(options):
    caption = (
        f"A line through {MEMORY_POINTS:,} points. Memory is the most that each call holds at once."
    )
    print_header("Judging much data", caption, ["Call", "Time", "Memory"])
    found = processes.run("judging:memory", {"points": MEMORY_POINTS}, options.cores).result
    for call, (seconds, size) in found.items():
        print_row([f"`{call}`", f"{rounded(seconds)} s", f"{size / 1e6:.0f} MB"])


def run(options):
    print_costs(options)
    if options.chosen_problems(["memory"]):
        print_memory(options)
