"""One p-value, and evidence that runs from against a null to very strongly for it."""

import numpy as np
from scipy import stats

import credfit as cf


def constant(x, flux):
    return flux


def main():
    null, noise, distance = 40, 14, 2.5
    print(f"{'measurements':>12}{'p-value':>9}{'Bayes factor for the null':>27}")
    counts, tests, p_values = (10, 100, 10_000, 1_000_000), [], []
    for count in counts:
        # Their mean holds all that the measurements say about the flux.
        error = noise / np.sqrt(count)
        mean = null + distance * error
        priors = {"flux": cf.priors.Normal(null, 20)}
        test = cf.fit(constant, [0], [mean], error, priors=priors, seed=1).test(flux=null)
        p_value = 2 * stats.norm.sf(mean, null, error)
        side = "for" if test.bayes_factor > 1 else "against"
        print(f"{count:12}{p_value:9.4f}{test.bayes_factor:27.3g}  {side}: {test.strength}")
        tests.append(test)
        p_values.append(p_value)
    cf.plots.accumulation(counts, tests, p_values).savefig("lindley_paradox.png")


if __name__ == "__main__":
    main()
