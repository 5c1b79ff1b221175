"""Judge a whole catalogue: ``python -m validation.catalogue [--sources N]``.

The sources are drawn from the prior, from non-detections to a signal-to-noise of 100. So the
ranks of their truths must be uniform, and each posterior must agree with its quadrature.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np

import credfit as cf
from validation.harness import effective_size, judge
from validation.ranks import FALSE_ALARM, describe, uniformity_by_parameter
from validation.survey_truth import truth_of
from validation.surveys import PRIORS, WAVELENGTHS, dust, from_the_prior

ESS = 400
LEAST_CONVERGED = 0.995
# A sample sd is skewed where the posterior has a long tail, so five errors are passed by chance
# far more often than a normal's would be.
MOST_WRONG = 0.002


@dataclass(frozen=True)
class Report:
    """All but ``converged`` are of the sources that converged."""

    converged: float
    ranks: np.ndarray  # (sources, parameters)
    ess: np.ndarray
    deviations: dict[str, np.ndarray]  # in Monte Carlo errors
    wrong: dict[int, str]

    def faults(self):
        count = len(self.ranks)
        if self.converged < LEAST_CONVERGED:
            yield f"only {100 * self.converged:.1f} % converged"
        if uniformity_by_parameter(self.ranks) < FALSE_ALARM:
            yield "the ranks are not uniform"
        if len(self.wrong) > max(1, MOST_WRONG * count):
            yield f"{len(self.wrong)} sources are wrong"
        for label, found in self.deviations.items():
            # A bias under a quarter of one source's Monte Carlo error is of no consequence.
            if abs(found.mean()) > 0.25 + 4 / np.sqrt(count):
                yield f"{label} is biased by {found.mean():+.2f} errors"


def examine(survey, seed=0, workers=None):
    data = WAVELENGTHS, survey.y, survey.errors
    cat = cf.fit_many(dust, *data, priors=PRIORS, seed=seed, workers=workers, progress=False)
    ranks, sizes, deviations, wrong = [], [], [], {}
    for source in np.flatnonzero(cat.converged).tolist():
        post = cat.source(source)
        ranks.append(np.mean(post.draws < survey.truth[source], axis=0))
        sizes.append(min(effective_size(c, "bulk") for c in np.moveaxis(post.chains, -1, 0)))
        judgement = judge(post, truth_of(survey.y[source], survey.errors[source]), ess=ESS)
        deviations.append(judgement.deviations)
        if judgement.faults:
            wrong[source] = judgement.faults[0]
    by_label = {label: np.array([each[label] for each in deviations]) for label in deviations[0]}
    return Report(cat.converged.mean(), np.array(ranks), np.array(sizes), by_label, wrong)


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m validation.catalogue", description=__doc__)
    parser.add_argument("--sources", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, help="processes (default: all cores)")
    given = parser.parse_args(argv)
    if given.sources < 10:
        parser.error("--sources must be at least 10")
    report = examine(from_the_prior(given.sources, given.seed), given.seed, given.workers)
    print(
        f"{100 * report.converged:.2f} % of {given.sources} sources converged. By ArviZ, their "
        f"median ESS is {np.median(report.ess):.0f}, and the least {report.ess.min():.0f}.\n"
        f"{describe(report.ranks)}\n\n"
        "| Against quadrature, in Monte Carlo errors | Mean | Rms | Worst |\n|---|---|---|---|"
    )
    for label, z in report.deviations.items():
        print(f"| {label} | {z.mean():+.2f} | {np.sqrt(np.mean(z**2)):.2f} | {abs(z).max():.1f} |")
    print(f"\nWrong by over five errors: {len(report.wrong)}")
    for source, fault in list(report.wrong.items())[:10]:
        print(f"- source {source}: {fault}")
    faults = list(report.faults())
    print("FAILED: " + "; ".join(faults) if faults else "Passed.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
