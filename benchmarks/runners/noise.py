"""credfit with each noise, and with Gaussian errors on the same data."""

from statistics import median

from benchmarks import noise_problems
from benchmarks.runners.with_credfit import time_call

SEEDS = 5


def beside_plain(kind, shapes, workers):
    """For each model, the median seconds with Gaussian errors and with this noise."""
    seconds = []
    for shape in shapes:
        problem = noise_problems.independent(kind, shape)
        pairs = [
            [time_call(fit, seed, workers).seconds for fit in (problem.fit_plainly, problem.fit)]
            for seed in range(SEEDS)
        ]
        seconds.append([median(column) for column in zip(*pairs, strict=True)])
    return seconds
