"""A corner plot beside corner.py's, and the picture of a fit to a million points."""

from benchmarks import processes
from benchmarks.tables import Cost, print_comparison, print_header, print_row, rounded

CORNERS = {
    "corner_png": (3000, "png"),
    "corner_pdf": (3000, "pdf"),
    "corner_long": (100_000, "png"),
}
PROBLEMS = [*CORNERS, "million"]
SAMPLERS = ["credfit", "corner"]
PARAMETERS, POINTS = 10, 1_000_000
CORNER_CAPTION = f"""\
Warm seconds of CPU time to draw and save {PARAMETERS} parameters, the less of two runs. There are
3000 draws, or 100,000 in the last row. Both show titles and quantiles; corner.py is otherwise at
its defaults."""


def print_corners(options):
    def measure(name, program, _):
        draws, kind = CORNERS[name]
        arguments = {"program": program, "parameters": PARAMETERS, "draws": draws, "kind": kind}
        peer = program != "credfit"
        return Cost(processes.run("plots:corner", arguments, options.cores, peer=peer).result)

    problems, programs = options.chosen_problems(CORNERS), options.chosen_samplers(SAMPLERS)
    print_comparison("A corner plot", CORNER_CAPTION, problems, programs, measure)


def print_million(options):
    caption = f"`plot.fit()` of a line through {POINTS:,} points, with the bands worked out anew."
    print_header("The plot of much data", caption, ["File", "CPU time", "Size"])
    found = processes.run("plots:much_data", {"points": POINTS}, options.cores).result
    for kind, (seconds, size) in found.items():
        print_row([kind, f"{rounded(seconds)} s", f"{size / 1e3:.0f} kB"])


def run(options):
    print_corners(options)
    if options.chosen_problems(["million"]) and options.chosen_samplers(["credfit"]):
        print_million(options)
