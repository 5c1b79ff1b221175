"""Tests of the truths' ranks among posterior draws, which are uniform if all is right.

``ranks`` has an entry for each simulated problem: a number, or an array for its parameters.
"""

import math

import numpy as np
from scipy import special, stats

FALSE_ALARM = 1e-3  # the chance that a right method misses one target
LEVELS = 0.68, 0.95
DEGREES = 1, 2, 3, 4  # a shift, a wrong width, a skew, wrong tails


def rank(rng, draws, truth):
    """Uniform on (0, 1) if the truth is one more draw, even where there are ties."""
    below, tied = np.sum(draws < truth), np.sum(draws == truth)
    return float((below + rng.random() * (tied + 1)) / (len(draws) + 1))


def uniformity(ranks):
    """The p-value of Neyman's smooth test, for the worst of its degrees."""
    scores = [
        np.divide(*_pooled([special.eval_legendre(k, 2 * r - 1) for r in ranks], 1 / (2 * k + 1)))
        for k in DEGREES
    ]
    return min(1.0, 2 * len(DEGREES) * stats.norm.sf(np.abs(scores).max()))


def uniformity_by_parameter(ranks):
    """For (problems, parameters). Pooled, one parameter's bias could hide another's."""
    tests = [stats.kstest(column, "uniform").pvalue for column in (*ranks.T, *abs(2 * ranks.T - 1))]
    return min(1.0, min(tests) * len(tests))


def coverage(ranks, level):
    """The share of the truths within the central ``level``, and its error."""
    return _pooled([np.abs(2 * each - 1) < level for each in ranks], level * (1 - level))


def describe(ranks):
    within = (f"{100 * p:.0f} %: {100 * coverage(ranks, p)[0]:.1f} %" for p in LEVELS)
    p_value = uniformity_by_parameter(ranks)
    return f"Truths within {'; within '.join(within)}; p of uniform ranks: {p_value:.2g}."


def _pooled(samples, variance):
    """The mean of each problem's mean, and its error, for terms that each have ``variance``.

    Problems are independent and their parameters are not, so the error comes from the scatter
    between problems. That of independent terms is its floor, as a few can agree by chance.
    """
    means = [np.mean(sample) for sample in samples]
    floor = variance * np.mean([1 / np.size(sample) for sample in samples])
    return np.mean(means), math.sqrt(max(np.var(means), floor) / len(means))
