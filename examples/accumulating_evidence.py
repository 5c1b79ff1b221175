"""Is a flux above 40? The Bayes factor and the p-value, as measurements come in."""

import numpy as np
from scipy import stats

import credfit as cf


def constant(x, flux):
    return flux


def main():
    truth, error = 46, 14
    measured = np.random.default_rng(1).normal(truth, error, 64)
    print(f"{'points':>6}{'mean':>7}{'p-value':>10}{'P(flux > 40)':>14}{'Bayes factor':>14}")
    counts, tests, p_values = (1, 2, 4, 8, 16, 32, 64), [], []
    for count in counts:
        y = measured[:count]
        post = cf.fit(constant, np.arange(count), y, error, priors={"flux": (0, 200)}, seed=1)
        test = post.test(lambda flux: flux > 40)
        p_value = stats.norm.sf(y.mean(), 40, error / np.sqrt(count))
        factor = "> " * (test.bound == "lower") + f"{test.bayes_factor:.1f}"
        side = "for" if test.bayes_factor > 1 else "against"
        print(
            f"{count:6}{y.mean():7.1f}{p_value:10.4f}{test.probability:14.3f}{factor:>14}"
            f"  {side}: {test.strength}"
        )
        tests.append(test)
        p_values.append(p_value)
    cf.plots.accumulation(counts, tests, p_values).savefig("accumulating_evidence.png")


if __name__ == "__main__":
    main()
