"""credfit and emcee on the problems with real error bars."""

from statistics import median

from benchmarks import noise_problems
from benchmarks.runners.with_credfit import over_seeds, time_call

SEEDS = 5


def credfit(name, workers):
    return over_seeds(noise_problems.PROBLEMS[name]().fit, workers)


def emcee(name, draws, seed, cap, walkers, moves):
    from benchmarks.runners import with_emcee

    log_density = noise_problems.PROBLEMS[name]().log_density
    chains = with_emcee.sample(log_density, draws[:walkers], seed, cap, moves=moves)
    optimum = draws[log_density(draws).argmax()]
    return with_emcee.with_burn_in(chains, log_density, optimum, seed, cap)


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
