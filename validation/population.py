"""Judge population fits: ``python -m validation.population [PART ...] [--runs N]``.

"quadrature" and "numpyro" hold the hyperparameters of 300 faint sources against an integration and
a long run of NUTS (which needs the bench extra). "default", "narrow" and "edge" are
simulation-based calibration: under the default hyperpriors, with spreads near zero, and with a
population piled against its priors' edges. "dustpedia" fits real galaxies with a shared
calibration.
"""

import argparse
import sys
from functools import cache

import numpy as np

import credfit as cf
from validation.harness import effective_size, judge
from validation.population_truth import (
    NAMES,
    POPULATION,
    hyper_truth,
    members,
    moments,
    with_moments,
)
from validation.problem import MissingData
from validation.ranks import FALSE_ALARM, describe, uniformity_by_parameter
from validation.surveys import (
    HIGH,
    LOW,
    PRIORS,
    WAVELENGTHS,
    dust,
    observe,
    warm_dust_is_steeper,
)
from validation.truth import Truth, from_weights

SOURCES, SIMULATED_SOURCES, ESS = 300, 20, 400
# Ranges of the first four of NAMES.
HYPERPRIORS = {
    "default": None,
    "narrow": [(18, 30), (1.4, 2.2), (0, 0.3), (0, 0.02)],
    "edge": [(45, 48.5), (0.55, 0.75), (1, 4), (0.05, 0.2)],
}
PARTS = ["quadrature", "numpyro", *HYPERPRIORS, "dustpedia"]
CALIBRATION = [0.07, 0.07, 0.055, 0.055, 0.055]  # of the five Herschel bands


def fit(survey, hyperpriors=None, **options):
    priors, data = PRIORS | (hyperpriors or {}), (WAVELENGTHS, survey.y, survey.errors)
    return cf.fit_population(
        dust, *data, priors=priors, population=POPULATION, progress=False, **options
    )


@cache
def faint_sources(seed):
    survey = warm_dust_is_steeper(SOURCES)
    return survey, fit(survey, seed=seed, ess=4 * ESS).hyper


def numpyro_truth(survey, seed):
    from validation.population_numpyro import long_run

    marginals = {}
    for name, chains in zip(
        NAMES, np.moveaxis(moments(long_run(survey, seed)), -1, 0), strict=True
    ):
        ess = min(effective_size(chains), effective_size(chains, "sd"))
        marginals[name] = from_weights(chains.ravel(), None, ess)
    return Truth(marginals)


def against_a_reference(part, seed):
    survey, hyper = faint_sources(seed)
    truth = hyper_truth(survey) if part == "quadrature" else numpyro_truth(survey, seed)
    judgement = judge(hyper, truth, ess=ESS)
    print("| | credfit | Reference | Its ESS | Mean and sd, off by errors |\n|---|---|---|---|---|")
    for name, known in truth.marginals.items():
        off = ", ".join(f"{judgement.deviations[f'{m} of {name}']:+.1f}" for m in ("mean", "sd"))
        print(
            f"| {name} | {hyper[name].mean():.3f} ± {hyper[name].std():.3f} | "
            f"{known.mean:.3f} ± {known.sd:.3f} | {known.ess:.0f} | {off} |"
        )
    return list(judgement.faults)


def simulate(ranges, rng):
    """A survey whose population is drawn from its hyperpriors, and that population's moments."""
    correlation = rng.uniform(-1, 1)
    if ranges is None:
        hyper = np.array([*rng.standard_normal(2), *abs(rng.standard_normal(2)), correlation])
    else:
        hyper = with_moments(rng.uniform(*np.transpose(ranges)), correlation)
    own = members(hyper, *rng.standard_normal((2, SIMULATED_SOURCES)))
    truth = np.column_stack([rng.uniform(LOW[0], HIGH[0], SIMULATED_SOURCES), own])
    return observe(truth, rng), moments(hyper)


def ranks(case, runs, seed):
    """Of the hyperparameters and the first source's own, in the runs that converged."""
    ranges, found = HYPERPRIORS[case], []
    hyperpriors = dict(zip(NAMES, ranges or (), strict=False))
    for run in range(runs):
        rng = np.random.default_rng([seed, PARTS.index(case), run])
        survey, truth = simulate(ranges, rng)
        try:
            pop = fit(survey, hyperpriors, seed=rng, ess=100, workers=1)
        except cf.NotConverged as error:
            print(f"Run {run} was refused: {error}", flush=True)
            continue
        draws = [*(pop.hyper[name] for name in NAMES), *(pop[name][0] for name in PRIORS)]
        found.append(
            [np.mean(d < t) for d, t in zip(draws, [*truth, *survey.truth[0]], strict=True)]
        )
    return np.array(found).reshape(-1, len(NAMES) + len(PRIORS))


def calibrate(case, runs, seed):
    found = ranks(case, runs, seed)
    faults = [f"{runs - len(found)} runs were refused"] if len(found) < 0.98 * runs else []
    if not len(found):
        return faults
    print(f"{len(found)} of {runs} runs converged. {describe(found)}")
    is_uniform = uniformity_by_parameter(found) > FALSE_ALARM
    return faults if is_uniform else [*faults, "the ranks are not uniform"]


def dustpedia(seed):
    from validation import galaxies

    table, y, errors = galaxies.dustpedia()
    chosen, model = np.isfinite(y).any(axis=1), galaxies.herschel_model()
    calibration = CALIBRATION, galaxies.HERSCHEL
    pop = cf.fit_population(
        model,
        cf.Dataset(model.wavelengths, y[chosen], errors[chosen], calibration=calibration),
        priors=galaxies.DUSTPEDIA_PRIORS,
        constants={"distance": table["dist"].to_numpy()[chosen]},
        population=POPULATION,
        seed=seed,
    )
    print(f"{pop.converged.sum()} of {len(pop)} galaxies converged.\n{pop.hyper}")
    return [] if pop.converged.mean() >= 0.995 else ["too few galaxies converged"]


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m validation.population", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--runs", type=int, default=100, help="for each calibration")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args(argv)
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no part {min(unknown)!r}")
    if given.runs < 10:
        parser.error("--runs must be at least 10")
    failed = False
    for part in given.parts or PARTS:
        print(f"\n## {part}\n", flush=True)
        try:
            if part in HYPERPRIORS:
                faults = calibrate(part, given.runs, given.seed)
            elif part == "dustpedia":
                faults = dustpedia(given.seed)
            else:
                faults = against_a_reference(part, given.seed)
        except (MissingData, ModuleNotFoundError) as error:
            print(f"Left out: {error}")
            continue
        except cf.NotConverged as error:
            faults = [str(error)]
        print("FAILED: " + "; ".join(faults) if faults else "Passed.", flush=True)
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
