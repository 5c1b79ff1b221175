"""Maximum-likelihood fits and bootstraps. Every program starts at the same point."""

import time
from statistics import median

import numpy as np

from benchmarks.fit_problems import PROBLEMS

BOOTSTRAP_SETS = 3000
START_OFFSET = 3.0  # standard errors from the truth, about what a glance at a plot gives
LEAST_CALLS = 3


def credfit_fit(problem, start):
    import credfit

    def fit():
        found = credfit.maximum_likelihood(
            problem.model, problem.x, problem.y, problem.errors, start=start
        )
        return list(found.values.values()), list(found.errors.values())

    return fit


def lmfit_fit(problem, start):
    """``minimize`` on a residual function, which is quicker than lmfit's ``Model``."""
    import lmfit

    def residuals(parameters):
        return (problem.model(problem.x, **parameters.valuesdict()) - problem.y) / problem.errors

    def fit():
        found = lmfit.minimize(residuals, lmfit.create_params(**start), scale_covar=False).params
        return [found[name].value for name in start], [found[name].stderr for name in start]

    return fit


def lmfit_model_fit(problem, start):
    import lmfit

    def fit():
        model = lmfit.Model(problem.model)
        x = {model.independent_vars[0]: problem.x}
        found = model.fit(problem.y, weights=1 / problem.errors, scale_covar=False, **x, **start)
        return [found.params[n].value for n in start], [found.params[n].stderr for n in start]

    return fit


def iminuit_fit(problem, start):
    from iminuit import Minuit
    from iminuit.cost import LeastSquares

    def fit():
        cost = LeastSquares(problem.x, problem.y, problem.errors, problem.model)
        found = Minuit(cost, **start).migrad().hesse()
        return list(found.values), list(found.errors)

    return fit


FITS = {
    "credfit": credfit_fit,
    "lmfit": lmfit_fit,
    "lmfit-model": lmfit_model_fit,
    "iminuit": iminuit_fit,
}


def reference(problem):
    """SciPy's best fit and errors, from the truth."""
    from scipy.optimize import curve_fit

    truth = list(problem.truth.values())
    values, covariance = curve_fit(
        problem.model, problem.x, problem.y, truth, problem.errors, absolute_sigma=True
    )
    return values, np.sqrt(np.diag(covariance))


def start_of(problem):
    """Off the truth on alternate sides, by a few errors but at most a fifth of each value."""
    truth = np.array(list(problem.truth.values()))
    offsets = np.minimum(START_OFFSET * reference(problem)[1], 0.2 * np.abs(truth) + 0.1)
    start = truth + offsets * (-1) ** np.arange(len(truth))
    return dict(zip(problem.truth, start.tolist(), strict=True))


def timed(call, seconds, clock=time.perf_counter):
    """The median time of calls after the first, and the last result."""
    result, times = call(), []
    while len(times) < LEAST_CALLS or sum(times) < seconds:
        started = clock()
        result = call()
        times.append(clock() - started)
    return median(times), result


def one_fit(name, program, seconds):
    """Seconds, and how far the fit is from the reference in standard errors."""
    problem = PROBLEMS[name]()
    took, (values, _) = timed(FITS[program](problem, start_of(problem)), seconds)
    best, errors = reference(problem)
    return took, float(np.max(np.abs(values - best) / errors))


def credfit_bootstrap(problem):
    import credfit

    arguments = problem.model, problem.x, problem.y, problem.errors
    start = dict(zip(problem.truth, reference(problem)[0], strict=True))
    return lambda: (
        credfit.maximum_likelihood(*arguments, start=start).bootstrap(BOOTSTRAP_SETS).draws
    )


def curve_fit_bootstrap(problem, sets):
    """The usual loop. A set that ``curve_fit`` gives up on is left out."""
    import warnings
    from contextlib import suppress

    from scipy.optimize import curve_fit

    warnings.simplefilter("ignore")
    best, rng = reference(problem)[0], np.random.default_rng(0)
    curve = problem.model(problem.x, *best)

    def loop():
        draws = []
        for y in curve + problem.errors * rng.standard_normal((sets, len(curve))):
            with suppress(RuntimeError):
                found = curve_fit(
                    problem.model, problem.x, y, best, problem.errors, check_finite=False
                )
                draws.append(found[0])
        return np.array(draws)

    return loop


def bootstrap(name, program, seconds, peer_sets):
    """Seconds for all the sets, and each parameter's quartiles."""
    problem = PROBLEMS[name]()
    if program == "credfit":
        took, draws = timed(credfit_bootstrap(problem), seconds)
    else:
        took, draws = timed(curve_fit_bootstrap(problem, peer_sets), seconds)
        took *= BOOTSTRAP_SETS / peer_sets
    return took, np.quantile(draws, (0.25, 0.5, 0.75), axis=0)
