"""credfit's side of each comparison, which is the same in every suite."""

from benchmarks import processes
from benchmarks.scoring import credfit_cost

COLD_SEEDS = 3


def credfit_calls(runner, key, options, seeds=None):
    arguments = {"key": key, "workers": options.workers, "seeds": seeds}
    return processes.run(f"with_credfit:{runner}", arguments, options.cores)


def credfit_warm(runner, key, truth, options):
    calls = credfit_calls(runner, key, options).result
    return credfit_cost(calls, truth, [call.seconds for call in calls])


def credfit_cold(runner, key, truth, options):
    runs = [credfit_calls(runner, key, options, [seed]) for seed in range(COLD_SEEDS)]
    return credfit_cost([run.result[0] for run in runs], truth, [run.seconds for run in runs])
