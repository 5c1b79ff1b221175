"""Whether a sampler finds the heavy, narrow one of two Gaussians at -3 and +3 on every axis."""

import time

import numpy as np

from benchmarks.runners.with_nested import PREPARE, prior_transform
from credfit.errors import NotConverged
from validation.problems import PROBLEMS

# Twice nautilus's live points, and eight times dynesty's. Their bounds enclose their live points,
# so this many in a row on the light side show that none is left on the heavy one.
LOST_AFTER = 4000
LEAST_SHARE = 0.5  # of the posterior, where the truth is 0.9


class Settled(BaseException):
    """Carries whether the mode was found. Not an Exception, so that no sampler swallows it."""


def on_heavy_side(points):
    return points.sum(axis=-1) < 0


def watched(problem):
    """The log likelihood, which ends the run once its outcome is plain."""
    light_peak = problem.log_likelihood_at(np.full(len(problem.scalar_priors), 3.0))
    unvisited = 0

    def log_likelihood(points):
        nonlocal unvisited
        values = problem.log_likelihood_at(points)
        # A point above all of the light mode outlives it.
        if (values > light_peak).any():
            raise Settled(True)
        unvisited = 0 if on_heavy_side(points).any() else unvisited + values.size
        if unvisited >= LOST_AFTER:
            raise Settled(False)
        return values

    return log_likelihood


def finds_mode(sampler, problem, seed):
    if sampler == "credfit":
        try:
            return on_heavy_side(problem.run(seed, workers=1).draws).mean() > LEAST_SHARE
        except NotConverged:
            return False
    priors = list(problem.scalar_priors.values())
    run = PREPARE[sampler](watched(problem), prior_transform(priors), len(priors), 1, seed)
    try:
        result = run()
    except Settled as settled:
        return settled.args[0]
    return np.average(on_heavy_side(result.points), weights=result.weights) > LEAST_SHARE


def outcomes(sampler, name, cap, most_seeds):
    """One for each seed begun within ``cap``. Cutting a run off would favour the quick outcome."""
    found, began = [], time.process_time()
    while len(found) < most_seeds and time.process_time() - began < cap:
        found.append(bool(finds_mode(sampler, PROBLEMS[name], seed=len(found))))
    return found
