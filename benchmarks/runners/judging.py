"""Time a fit, and then each way of judging it."""

import time
import tracemalloc

import numpy as np

import credfit as cf
from benchmarks import fit_models, fit_problems

SEEDS, ENOUGH_SECONDS = 8, 3.0


def fitter(name):
    if name in fit_problems.PROBLEMS:
        return fit_problems.PROBLEMS[name]().fit
    from validation.goodness import CASES, as_given  # loads SciPy

    case, rng = CASES[name], np.random.default_rng(0)
    truth = {key: prior.median() for key, prior in case.priors.items()}
    data = case.measure(rng, case.x, case.model(case.x, **truth))
    return lambda **options: cf.fit(case.model, data, priors=as_given(case.priors), **options)


def timed(call, *arguments, **options):
    began = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - began, result


def costs(name):
    """Seconds for the fit, its quick check, the full check and LOO."""
    fit, rows = fitter(name), []
    while len(rows) < SEEDS and np.sum(rows) < ENOUGH_SECONDS:
        seconds, post = timed(fit, seed=len(rows), workers=1, progress=False)
        check = timed(getattr, post, "fit_check")[0]
        rows.append([seconds, check, timed(post.goodness_of_fit)[0], timed(post.loo)[0]])
    return np.median(rows[1:] or rows, axis=0).tolist()  # the first pays for imports


def memory(points):
    """For each call, its seconds and the most bytes that it held."""
    x = np.linspace(0, 10, points)
    y = np.random.default_rng(0).normal(fit_models.line(x, 2, 1), 1)
    found = {}

    def measure(name, call):
        tracemalloc.start()
        seconds, result = timed(call)
        found[name] = seconds, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    post = measure("cf.fit", lambda: cf.fit(fit_models.line, x, y, 1, seed=0, workers=1))
    measure("print(post)", post.__repr__)
    measure("post.goodness_of_fit()", post.goodness_of_fit)
    measure("post.loo()", post.loo)
    return found
