"""A sinusoid of unknown period in sparse data, with hundreds of aliases inside the prior."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage, stats

from validation.problem import FitProblem
from validation.reference import log_prior, tabulated_sample, weighted_truth
from validation.separable import Separable

AMPLITUDE = 1.5


def with_phase(t, amplitude, period, phase, offset):
    return offset + amplitude * np.sin(2 * np.pi * t / period + phase)


def with_cosine(t, sine, cosine, period, offset):
    angle = 2 * np.pi * t / period
    return offset + sine * np.sin(angle) + cosine * np.cos(angle)


def aliases(periods, log_weights, span):
    """The stretches of period that hold over 0.3 % of the mass, by label."""
    frequencies = 1 / periods
    edges = np.arange(0, frequencies.max() + 1 / span, 0.25 / span)
    masses, _ = np.histogram(frequencies, edges, weights=np.exp(log_weights - log_weights.max()))
    masses /= masses.sum()
    runs = ndimage.find_objects(ndimage.label(ndimage.binary_dilation(masses > 1e-4))[0])

    def between(low, high, values):
        return (low <= 1 / values["period"]) & (1 / values["period"] < high)

    return {
        f"period {2 / (edges[run.start] + edges[run.stop]):.4g}": partial(
            between, edges[run.start], edges[run.stop]
        )
        for (run,) in runs
        if masses[run].sum() > 0.003
    }


def find_truth(problem, shortest, longest):
    separable = Separable(replace(problem, model=with_cosine), ("sine", "cosine", "offset"))
    edges = 1 / np.linspace(1 / shortest, 1 / longest, 40_000)
    values, log_weights = tabulated_sample(separable, {"period": edges})
    if problem.model is with_phase:
        sine, cosine = values.pop("sine"), values.pop("cosine")
        values["amplitude"] = np.hypot(sine, cosine)
        values["phase"] = np.arctan2(cosine, sine) % (2 * np.pi)
        log_weights -= np.log(values["amplitude"])  # the Jacobian of polar coordinates
    log_weights += log_prior(problem.priors, values)
    modes = aliases(values["period"], log_weights, np.ptp(problem.x))
    return weighted_truth(values, log_weights, modes)


def sinusoid(model, *, seed, points, period, error, period_prior, nightly=False):
    rng = np.random.default_rng(seed)
    if nightly:
        # Nearly the same hour each night, so frequencies one per day apart fit nearly as well.
        t = np.sort(rng.choice(100, points, replace=False) + rng.normal(0, 0.008, points))
    else:
        t = np.sort(rng.uniform(0, 100, points))
    y = rng.normal(with_phase(t, AMPLITUDE, period, rng.uniform(0, 2 * np.pi), 0.7), error)
    if model is with_phase:
        priors = {"amplitude": (0, 10), "phase": (0, 2 * np.pi)}
    else:
        priors = {"sine": (-10, 10), "cosine": (-10, 10)}
    priors |= {"period": period_prior, "offset": (-10, 10)}
    shortest, longest = period_prior if isinstance(period_prior, tuple) else period_prior.support()
    return FitProblem(
        model=model,
        x=t,
        y=y,
        errors=error,
        priors=priors,
        find_truth=partial(find_truth, shortest=shortest, longest=longest),
    )


LOG_UNIFORM = stats.loguniform(0.3, 50)
DATA_SETS = {
    "sinusoid-a": dict(seed=1, points=30, period=3.7, error=0.3, period_prior=(0.5, 20)),
    "sinusoid-b": dict(seed=2, points=20, period=0.83, error=0.3, period_prior=LOG_UNIFORM),
    # Fewer than one draw in a hundred from this prior is as short as the true period.
    "sinusoid-c": dict(seed=3, points=25, period=0.61, error=0.4, period_prior=(0.3, 50)),
    "aliases-nightly": dict(
        seed=4, points=25, period=4.3, error=0.4, period_prior=LOG_UNIFORM, nightly=True
    ),
    "aliases-few-points": dict(seed=5, points=9, period=2.2, error=0.4, period_prior=LOG_UNIFORM),
}
BUILDERS = {
    f"{name}-{form}": partial(sinusoid, model, **settings)
    for name, settings in DATA_SETS.items()
    for form, model in {"phase": with_phase, "cosine": with_cosine}.items()
}
