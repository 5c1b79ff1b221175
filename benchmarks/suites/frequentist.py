"""One maximum-likelihood fit, and a bootstrap of it."""

import numpy as np

from benchmarks import processes
from benchmarks.tables import Cost, print_comparison

PROBLEMS = ["line", "peak", "blackbody", "exponentials", "four_peaks"]
FITTERS, BOOTSTRAPPERS = ["credfit", "lmfit", "lmfit-model", "iminuit"], ["credfit", "curve_fit"]
SAMPLERS = [*FITTERS, "curve_fit"]
SECONDS = 0.3
PEER_SETS = 300
SAME_FIT = 0.1  # standard errors
# Five Monte Carlo errors of a Gaussian's quartile, over the distance between its quartiles.
SAME_QUARTILES = 5 * 1.36 / 1.35 * np.sqrt(1 / PEER_SETS + 1 / 3000)
FIT_CAPTION = """\
Milliseconds for the values and errors, with the statement of the problem. All start at the same
point, about three errors from the truth, with no bounds and no derivatives. lmfit is `minimize` on
a residual function, and lmfit-model is `Model.fit`; iminuit is `LeastSquares` with HESSE."""
BOOTSTRAP_CAPTION = f"""\
Seconds to simulate and refit 3000 data sets; credfit's include the first fit. The loop over
`scipy.optimize.curve_fit` starts each set at the best fit. It is scaled from {PEER_SETS} sets."""


def run(options):
    quartiles = {}

    def call(function, name, program, **more):
        arguments = {"name": name, "program": program, "seconds": options.cap_or(SECONDS), **more}
        target, peer = f"frequentist:{function}", program != "credfit"
        return processes.run(target, arguments, options.cores, peer=peer).result

    def fit(name, program, _):
        seconds, distance = call("one_fit", name, program)
        if not distance < SAME_FIT:
            return Cost(note=f"{distance:.2g} errors from the best fit")
        return Cost(1000 * seconds)

    def bootstrap(name, program, _):
        seconds, found = call("bootstrap", name, program, peer_sets=PEER_SETS)
        first = quartiles.setdefault(name, found)
        if not (np.abs(found - first) < SAME_QUARTILES * (first[2] - first[0])).all():
            return Cost(note="its quartiles differ from credfit's, so one of the two is wrong")
        return Cost(seconds)

    problems = options.chosen_problems(PROBLEMS)
    fitters, bootstrappers = map(options.chosen_samplers, (FITTERS, BOOTSTRAPPERS))
    print_comparison("One maximum-likelihood fit", FIT_CAPTION, problems, fitters, fit, unit=" ms")
    print_comparison("A bootstrap of 3000", BOOTSTRAP_CAPTION, problems, bootstrappers, bootstrap)
