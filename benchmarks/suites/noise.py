"""Real error bars and priors, against the same log density written by hand for emcee."""

from functools import cache

import numpy as np
from scipy import stats

from benchmarks import noise_problems, processes
from benchmarks.scoring import credfit_cost, warm_cost
from benchmarks.tables import print_comparison, print_header, print_row, rounded
from validation.truth import Truth, from_weights, normalise

PROBLEMS = list(noise_problems.PROBLEMS)
SAMPLERS = ["credfit", "emcee-de", "emcee-kde"]
SHAPES = ["line", "peak"]
WALKERS = {"de": 128, "kde": 256}
SECONDS = 1
CAPTION = """\
Seconds to a bulk ESS of 2000. credfit's is the median of a whole call with no start, evidence and
any factorisation included. emcee is vectorised, has the likelihood written by hand with nuisance
parameters integrated out and the covariance factorised, and starts at the peak. It pays for the
least burn-in that spreads a small ball, and for its sampling scaled to exactly that ESS. The model
is a peak on a slope at 300 points, except with x errors (200)."""
PLAIN_CAPTION = """\
credfit's seconds with each noise, and the ratio to a plain Gaussian fit of the same data: a line
at 50 points, and a peak on a slope at 300. `scatter` fits one more parameter than the plain fit,
and `outliers-fitted` two."""
DRAWS, ROUNDS, LAST_DRAWS = 1500, 10, 16_000


@cache
def reference(name):
    """The truth and draws, by adaptive importance sampling of the hand-written density."""
    problem, rng = noise_problems.PROBLEMS[name](), np.random.default_rng(0)
    mean, low, high = np.transpose(list(problem.parameters.values()))
    covariance = np.diag((high - low) / 100) ** 2
    for size in [DRAWS] * ROUNDS + [LAST_DRAWS]:
        proposal = stats.multivariate_t(mean, 1.3 * covariance, df=6, seed=rng)
        points = proposal.rvs(size)
        found = np.hstack([problem.log_density(p) for p in np.array_split(points, size // 100)])
        log_weights = found - proposal.logpdf(points)
        weights, _ = normalise(log_weights)
        while size == DRAWS and 1 / (weights @ weights) < 50:  # a few draws give no covariance
            log_weights /= 2
            weights, _ = normalise(log_weights)
        mean, covariance = weights @ points, np.cov(points.T, aweights=weights)
    ess = 1 / (weights @ weights)
    marginals = {
        name: from_weights(values, weights, ess)
        for name, values in zip(problem.parameters, points.T, strict=True)
    }
    return Truth(marginals), rng.choice(points, max(WALKERS.values()), replace=False, p=weights)


def run(options):
    def measure(name, sampler, _):
        truth, draws = reference(name)
        if sampler == "credfit":
            arguments = {"name": name, "workers": options.workers}
            calls = processes.run("noise:credfit", arguments, options.cores).result
            return credfit_cost(calls, truth, [call.seconds for call in calls])
        moves = sampler.removeprefix("emcee-")
        arguments = {"name": name, "draws": draws, "cap": options.cap_or(SECONDS)}
        arguments |= {"walkers": WALKERS[moves], "moves": moves}
        runs = processes.run_on_each_core("noise:emcee", arguments, options.cores)
        return warm_cost(runs, list(truth.marginals), truth)

    problems, samplers = options.chosen_problems(PROBLEMS), options.chosen_samplers(SAMPLERS)
    print_comparison("Real error bars and priors", CAPTION, problems, samplers, measure)
    if (kinds := options.chosen_problems(noise_problems.NOISES)) and "credfit" in samplers:
        print_header("Each noise beside a plain fit", PLAIN_CAPTION, ["Noise", *SHAPES])
        for kind in kinds:
            arguments = {"kind": kind, "shapes": SHAPES, "workers": options.workers}
            pairs = processes.run("noise:beside_plain", arguments, options.cores).result
            print_row([kind, *(f"{rounded(own)} s ({own / plain:.1f}x)" for plain, own in pairs)])
