"""Fit many data sets whose truth is drawn from the prior: ``python -m validation.goodness``.

The calibrated p-value must then be uniform, and credible ranges must cover at their level.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

import credfit as cf
from validation.ranks import FALSE_ALARM, LEVELS


@dataclass(frozen=True)
class Case:
    """``measure(rng, x, curve)`` makes the Dataset. Priors are frozen SciPy distributions."""

    model: Callable
    x: np.ndarray
    priors: dict
    measure: Callable
    statistic: Callable | None = None


def line(x, m, b):
    return m * x + b


def parabola(x, a, b, c):
    return a + b * x + c * x**2


def greybody(x, log_flux, temperature, beta):
    planck = np.expm1(14387.77 / 250 / temperature) / np.expm1(14387.77 / x / temperature)
    return np.exp(log_flux) * (250 / x) ** (3 + beta) * planck


def constant(x, level):
    return level + 0 * x


def between(low, high):
    return stats.uniform(low, high - low)


def gaussian(sd):
    return lambda rng, x, curve: cf.Dataset(x, rng.normal(curve, sd), sd)


def skewed(rng, x, curve):
    widths = rng.choice([-0.3, 15], len(x), p=[0.3 / 15.3, 15 / 15.3])
    y = curve + widths * np.abs(rng.standard_normal(len(x)))
    return cf.Dataset(x, y, cf.noise.SplitNormal(0.3, 15))


def counts(rng, x, curve):
    return cf.Dataset(x, rng.poisson(curve), cf.noise.Poisson())


def student(rng, x, curve):
    return cf.Dataset(x, curve + rng.standard_t(3, len(x)), cf.noise.StudentT(1, 3))


def censored(rng, x, curve):
    y = rng.normal(curve, 1)
    return cf.Dataset(x, np.maximum(y, 3), 1, upper_limits=y < 3)


def correlated(rng, x, curve):
    covariance = np.exp(-np.abs(x - x[:, None]) * 5)
    y = rng.multivariate_normal(curve * rng.normal(1, 0.1), covariance)
    return cf.Dataset(x, y, cf.noise.Gaussian(covariance=covariance), calibration=0.1)


def neighbours(y, model):
    offsets = y - model
    return offsets[1:] @ offsets[:-1]


def span(count):
    return np.linspace(0, 1, count)


BANDS = np.array([100.0, 160, 250, 350, 500])
DUST = {"log_flux": between(-0.5, 1), "temperature": between(15, 35), "beta": between(1, 2.5)}
LINE = {"m": between(5, 15), "b": between(-2, 4)}
CASES = {
    "parabola": Case(parabola, span(5), dict.fromkeys("abc", between(-50, 50)), gaussian(1)),
    "tight_priors": Case(parabola, span(5), dict.fromkeys("abc", stats.norm(0, 2)), gaussian(1)),
    "greybody": Case(greybody, BANDS, DUST, gaussian(np.array([0.2, 0.15, 0.08, 0.05, 0.03]))),
    "skewed": Case(constant, span(3), {"level": between(0, 200)}, skewed),
    "counts": Case(line, span(60), {"m": between(0, 0.6), "b": between(0.2, 0.5)}, counts),
    "student": Case(line, span(10), LINE, student),
    "limits": Case(line, span(15), LINE, censored),
    "correlated": Case(line, span(8), LINE, correlated),
    "own_statistic": Case(line, span(10), LINE, gaussian(1), neighbours),
}


@dataclass(frozen=True)
class Trials:
    """A row for each data set. ``ranks`` is the share of the draws below each true value."""

    predictive: np.ndarray
    calibrated: np.ndarray
    quick: np.ndarray
    ranks: np.ndarray

    def coverage(self, level):
        return (np.abs(self.ranks - 0.5) < level / 2).mean(axis=0)

    def failures(self):
        sets = len(self.ranks)
        found = {"uniformity": stats.kstest(self.calibrated, "uniform").pvalue}
        ends = {"poor": self.calibrated < 0.025, "overfit": self.calibrated > 0.975}
        found |= {end: stats.binomtest(hit.sum(), sets, 0.025).pvalue for end, hit in ends.items()}
        for level in LEVELS:
            hits = np.rint(self.coverage(level) * sets).astype(int)
            least = min(stats.binomtest(hit, sets, level).pvalue for hit in hits)
            found[f"coverage at {level}"] = least * len(hits)
        return [name for name, p_value in found.items() if not p_value > FALSE_ALARM]


def run(case, sets, replicates):
    rng, rows = np.random.default_rng(0), []
    for _ in range(sets):
        truth = {name: prior.rvs(random_state=rng) for name, prior in case.priors.items()}
        data = case.measure(rng, case.x, case.model(case.x, **truth))
        post = cf.fit(case.model, data, priors=as_given(case.priors), seed=rng, progress=False)
        full = post.goodness_of_fit(case.statistic, replicates=replicates)
        ranks = [np.mean(post[name] < value) for name, value in truth.items()]
        rows.append(
            (full.p_value, full.calibrated_p_value, post.fit_check.calibrated_p_value, ranks)
        )
    return Trials(*map(np.array, zip(*rows, strict=True)))


def as_given(priors):
    """As a user would state them."""
    return {
        name: prior.support() if prior.dist.name == "uniform" else cf.priors.Normal(*prior.args)
        for name, prior in priors.items()
    }


def _tails(p_values):
    return f"{np.mean(p_values < 0.025):.1%}, {np.mean(p_values > 0.975):.1%}"


def main():
    parser = argparse.ArgumentParser(prog="python -m validation.goodness", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sets", type=int, default=1000)
    parser.add_argument("--replicates", type=int, default=400, help="of each data set")
    given = parser.parse_args()
    print("Shares called poor and overfit; KS p-values of uniformity; coverage by parameter.\n")
    print("| Case | Predictive | Calibrated | KS | Quick | KS | 68 % | 95 % | Failed |")
    print("|---" * 9 + "|")
    failed = False
    for name in given.cases:
        trials = run(CASES[name], given.sets, given.replicates)
        cells = [name, _tails(trials.predictive)]
        for p_values in (trials.calibrated, trials.quick):
            cells += [_tails(p_values), f"{stats.kstest(p_values, 'uniform').pvalue:.2g}"]
        cells += [", ".join(f"{c:.1%}" for c in trials.coverage(level)) for level in LEVELS]
        print("|", " | ".join([*cells, ", ".join(trials.failures())]), "|", flush=True)
        failed |= bool(trials.failures())
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
