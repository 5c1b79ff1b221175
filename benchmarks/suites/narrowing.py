"""How often a heavy mode is found as it narrows. Nothing here is timed."""

from benchmarks import processes
from benchmarks.tables import print_header, print_row

RATIOS = {"two-gaussians-heavy-narrow": 2} | {f"narrowing-{r}": r for r in (2.5, 3, 4, 6)}
PROBLEMS = list(RATIOS)
# One seed of nautilus takes half a minute.
ONLY_IF_NAMED = [name for name, ratio in RATIOS.items() if ratio not in (3, 4)]
SAMPLERS = ["credfit", "dynesty", "nautilus"]
MOST_SEEDS, SECONDS = 20, 3
CAPTION = f"""\
Two Gaussians in 8 dimensions; the one with 90 % of the mass is narrower by the given ratio. Each
cell counts the seeds on which that mode was found, at the sampler's defaults. A peer is stopped at
its first point above the light mode's peak (found), or once it has long drawn on the light side
only (lost). Up to {MOST_SEEDS} seeds are begun within `--cap` seconds for each cell (default \
{SECONDS}), and each runs to its end."""


def run(options):
    def count(name, sampler):
        arguments = {"sampler": sampler, "name": name, "most_seeds": MOST_SEEDS}
        arguments["cap"] = options.cap_or(SECONDS)
        found = processes.run("narrow_mode:outcomes", arguments, options.cores[-1:]).result
        return f"{sum(found)} of {len(found)}"

    problems = options.chosen_problems(PROBLEMS)
    samplers = options.chosen_samplers(SAMPLERS)
    if problems:
        print_header("A narrowing mode", CAPTION, ["Problem", "Ratio", *samplers])
        for name in problems:
            print_row([name, f"{RATIOS[name]:g}", *(count(name, each) for each in samplers)])
