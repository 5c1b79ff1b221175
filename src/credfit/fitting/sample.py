"""``cf.sample`` and ``cf.sample_density``."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.fitting.options import Method, Seed, checked_options
from credfit.fitting.run import run
from credfit.priors.adapters import FLAT
from credfit.problem.densities import NamedFunction, OwnLikelihood, VectorFunction
from credfit.problem.density_target import DensityTarget
from credfit.problem.given_priors import GivenPriors
from credfit.problem.parameters import Parameters
from credfit.problem.signature import Signature, by_name, check_names
from credfit.problem.target import PosteriorTarget
from credfit.results.posterior import Posterior

_MOST_WALKERS = 128  # that the search climbs from


def sample(
    log_likelihood: Callable[..., Any],
    priors: Mapping[Any, Any] | None = None,
    *,
    start: Mapping[str, Any] | None = None,
    method: Method = "auto",
    ess: int = 2000,
    seed: Seed = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
    workers: int | None = None,
) -> Posterior:
    """The posterior and evidence of ``log_likelihood(a, b, ...)``.

    A parameter whose prior is a ``credfit.priors.Vector`` arrives as an array. The options
    are those of ``fit``.
    """
    options = checked_options(method, ess, seed, max_seconds, progress, workers)
    given, start = GivenPriors(priors), by_name(start, "start")
    priors = given.single
    signature = Signature(log_likelihood, priors)
    check_names(priors, list(dict.fromkeys(signature.known + signature.names)), "priors")
    wanted = {name: priors.get(name, FLAT) for name in signature.names}
    parameters = given.parameters(wanted, start, logarithms=options.sampler is None)
    function = NamedFunction(signature, parameters, "log likelihood", units=parameters.units)
    hint = parameters.hint(start)
    return run(PosteriorTarget, OwnLikelihood(function), hint, options)


def sample_density(
    log_density: Callable[..., Any],
    start: Any,
    *,
    args: Sequence[Any] = (),
    names: Sequence[str] | None = None,
    method: Method = "auto",
    ess: int = 2000,
    seed: Seed = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
    workers: int | None = None,
) -> Posterior:
    """Draws from ``log_density(theta, *args)``, the function that emcee takes. No evidence.

    ``start`` is one vector, or emcee's array of walkers. ``names`` labels its elements, which
    are otherwise ``theta[0]`` and so on. The options are those of ``fit``.
    """
    options = checked_options(method, ess, seed, max_seconds, progress, workers)
    try:
        walkers = np.atleast_2d(np.array(start, dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"start must be a vector of numbers, not {start!r}") from None
    if walkers.ndim > 2 or not walkers.size:
        raise InputError(f"start must have shape (parameters,), not {walkers.shape}")
    count = walkers.shape[1]
    names = [f"theta[{index}]" for index in range(count)] if names is None else list(names)
    if len(names) != count or len(set(names)) != count:
        raise InputError(f"names must be {count} different names, one for each value of start")
    parameters = Parameters(dict.fromkeys(names, FLAT))
    function = VectorFunction(log_density, tuple(args), parameters)
    hint = parameters.hint(dict(zip(names, walkers[0], strict=True)))
    if not np.isfinite(walkers).all():
        raise InputError("start must hold finite numbers only")
    kind = partial(DensityTarget, walkers=walkers[:: -(-len(walkers) // _MOST_WALKERS)].T)
    return run(kind, OwnLikelihood(function), hint, options)
