"""credfit as a user calls it: no start, no settings, and the whole call on the clock."""

import re
import time
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import fit_problems
from benchmarks.problem import build

LEAST_SEEDS, MOST_SEEDS, ENOUGH_SECONDS, MOST_SECONDS = 3, 9, 1.0, 8.0
TIME_LIMIT = 60  # seconds, past which a fit has failed


class Call(NamedTuple):
    """The seconds, and the members of the Posterior that it takes to judge it."""

    seconds: float
    names: tuple[str, ...]
    chains: np.ndarray
    best: dict[str, float]
    converged: bool
    evaluations: int
    log_evidence: float | None
    log_evidence_error: float | None


def time_call(call, seed, workers) -> Call:
    began = time.perf_counter()
    post = call(seed=seed, workers=workers)
    seconds = time.perf_counter() - began
    members = {name: getattr(post, name) for name in Call._fields[1:]}
    return Call(seconds, **members | {"best": dict(post.best)})


def over_seeds(call, workers, seeds=None) -> list[Call]:
    """Time the given seeds, or else as many as a steady median needs."""
    if seeds is not None:
        return [time_call(call, seed, workers) for seed in seeds]
    calls = []
    for seed in range(MOST_SEEDS):
        spent = sum(done.seconds for done in calls)
        if spent > (ENOUGH_SECONDS if seed >= LEAST_SEEDS else MOST_SECONDS):
            break
        calls.append(time_call(call, seed, workers))
    return calls


def fit(key, **options):
    """The chains come back in the problem's coordinates, as the peers' do."""
    problem = build(key)
    calls = over_seeds(partial(problem.fit, max_seconds=TIME_LIMIT), **options)
    return [call._replace(chains=problem.coordinates(call.chains, call.names)) for call in calls]


def known_answer(key, **options):
    from validation.problems import PROBLEMS  # loads SciPy, which a plain fit must not pay for

    return over_seeds(PROBLEMS[key].run, **options)


def largest_size():
    """The most bytes that this process has held."""
    # Not ru_maxrss, which starts from the size of the process that launched this one.
    with open("/proc/self/status") as status:
        return 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", status.read())[1])


def peak_memory(points):
    call = time_call(fit_problems.peak(points).fit, seed=0, workers=1)
    return largest_size(), call
