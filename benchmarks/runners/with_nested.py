"""The nested samplers at their default numbers of live points, vectorised where they can be."""

import signal
import time
from typing import NamedTuple

import numpy as np

from validation.problem import DensityProblem
from validation.problems import PROBLEMS

LOWEST = -1e100  # stands in for NaN and -inf, which UltraNest refuses
MOST_DIMENSIONS_FOR_REGIONS = 20  # above this, UltraNest's manual calls for a step sampler


class Nested(NamedTuple):
    points: np.ndarray
    weights: np.ndarray
    log_evidence: float
    log_evidence_error: float


class Capped(BaseException):
    """Not an Exception, so that no sampler swallows it."""


def scalar_priors(problem):
    return problem.scalar_priors if isinstance(problem, DensityProblem) else problem.priors


def prior_transform(priors):
    """Map the unit cube to priors that are each a range or SciPy's log-uniform."""
    logged = np.array([not isinstance(prior, tuple) for prior in priors])
    low, high = np.transpose([p if isinstance(p, tuple) else np.log(p.support()) for p in priors])
    width = high - low

    def transform(cube):
        points = low + width * cube
        return np.exp(points, out=points, where=logged)

    return transform if logged.any() else lambda cube: low + width * cube


def log_likelihood_of(problem):
    """A function of points shaped (..., coordinates). A fit's last coordinate is its scatter."""
    if isinstance(problem, DensityProblem):
        return problem.log_likelihood_at

    def log_likelihood(points):
        *parameters, scatter = points.tolist() if points.ndim == 1 else points.T[..., None]
        residuals = (problem.y - problem.model(problem.x, *parameters)) / scatter
        log_scale = np.log(np.sqrt(2 * np.pi) * points[..., -1])
        return np.fmax(-0.5 * np.vecdot(residuals, residuals) - problem.y.size * log_scale, LOWEST)

    return log_likelihood


def prepare_nautilus(log_likelihood, transform, size, workers, seed=0):
    import nautilus

    def run():
        # The pool trains the networks; the likelihoods here are too cheap to send to one.
        pool = (None, workers) if workers > 1 else None
        sampler = nautilus.Sampler(
            transform, log_likelihood, n_dim=size, vectorized=True, pool=pool, seed=seed
        )
        sampler.run(n_eff=2000)
        points, log_weights, _ = sampler.posterior()
        return Nested(points, np.exp(log_weights), sampler.log_z, sampler.n_eff**-0.5)

    return run


def prepare_dynesty(log_likelihood, transform, size, workers, seed=0):
    import dynesty

    def run():
        rng = np.random.default_rng(seed)
        sampler = dynesty.NestedSampler(log_likelihood, transform, size, rstate=rng)
        sampler.run_nested(print_progress=False)
        found = sampler.results
        return Nested(found.samples, found.importance_weights(), found.logz[-1], found.logzerr[-1])

    return run


def prepare_ultranest(log_likelihood, transform, size, workers, seed=0):
    import ultranest
    from ultranest import mlfriends, popstepsampler

    def run():
        np.random.seed(seed)  # noqa: NPY002 - UltraNest draws from the global generator
        names = [f"p{index}" for index in range(size)]
        sampler = ultranest.ReactiveNestedSampler(names, log_likelihood, transform, vectorized=True)
        region = mlfriends.MLFriends
        if size > MOST_DIMENSIONS_FOR_REGIONS:
            region = mlfriends.RobustEllipsoidRegion
            sampler.stepsampler = popstepsampler.PopulationSimpleSliceSampler(
                popsize=400,
                nsteps=2 * size,
                generate_direction=popstepsampler.generate_mixture_random_direction,
            )
        found = sampler.run(show_status=False, viz_callback=False, region_class=region)
        sample = found["weighted_samples"]
        return Nested(sample["points"], sample["weights"], found["logz"], found["logzerr"])

    return run


PREPARE = {"nautilus": prepare_nautilus, "dynesty": prepare_dynesty, "ultranest": prepare_ultranest}


@np.errstate(all="ignore")
def sample(sampler, name, cap, workers):
    """Return the seconds taken after imports, and the result, which is None past ``cap``."""
    problem = PROBLEMS[name]
    priors = list(scalar_priors(problem).values())
    run = PREPARE[sampler](
        log_likelihood_of(problem), prior_transform(priors), len(priors), workers
    )

    def stop(*_):
        raise Capped

    signal.signal(signal.SIGALRM, stop)
    began = time.perf_counter()
    try:
        signal.setitimer(signal.ITIMER_REAL, cap)
        result = run()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except Capped:
        return cap, None
    return time.perf_counter() - began, result
