"""Real error bars and priors, against the same log density written by hand for emcee."""

from benchmarks import noise_problems, processes
from benchmarks.fit_contest import DE, Tuning, print_warm
from benchmarks.tables import print_header, print_row, rounded

PROBLEMS = list(noise_problems.PROBLEMS)
SAMPLERS = ["credfit", "emcee-de", "emcee-kde"]
SHAPES = ["line", "peak"]
TUNINGS = {f"noise/{name}": Tuning(128, 256, 1, behind=DE) for name in PROBLEMS}
CAPTION = """\
emcee has the likelihood written by hand, with nuisance parameters integrated out and the covariance
factorised; credfit's time includes both. The model is a peak on a slope at 300 points, except with
x errors (200)."""
PLAIN_CAPTION = """\
credfit's seconds with each noise, and the ratio to a plain Gaussian fit of the same data: a line
at 50 points, and a peak on a slope at 300. `scatter` fits one more parameter than the plain fit,
and `outliers-fitted` two."""


def run(options):
    print_warm("Real error bars and priors", CAPTION, TUNINGS, SAMPLERS, options)
    kinds = options.chosen_problems(noise_problems.NOISES)
    if kinds and options.chosen_samplers(["credfit"]):
        print_header("Each noise beside a plain fit", PLAIN_CAPTION, ["Noise", *SHAPES])
        for kind in kinds:
            arguments = {"kind": kind, "shapes": SHAPES, "workers": options.workers}
            pairs = processes.run("noise:beside_plain", arguments, options.cores).result
            print_row([kind, *(f"{rounded(own)} s ({own / plain:.1f}x)" for plain, own in pairs)])
