"""``cf.fit``."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from credfit.errors import InputError
from credfit.fitting.options import Method, Seed, checked_options
from credfit.fitting.run import run
from credfit.priors import LogUniform, Vector
from credfit.priors.adapters import FLAT
from credfit.problem.dataset import Dataset
from credfit.problem.fit_target import FitTarget
from credfit.problem.measurements import SCATTER, Measurements
from credfit.problem.parameters import Parameters
from credfit.problem.signature import Signature, by_name, check_names
from credfit.results.posterior import Posterior


def fit(
    model: Callable[..., Any],
    x: Any,
    y: Any,
    errors: Any = None,
    *,
    priors: Mapping[str, Any] | None = None,
    start: Mapping[str, Any] | None = None,
    method: Method = "auto",
    ess: int = 2000,
    seed: Seed = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
    workers: int | None = None,
) -> Posterior:
    """The posterior of ``model(x, a, b, ...)`` given measurements ``y``.

    Args:
        errors: Gaussian standard deviations. With None, one is fitted, as ``scatter``.
        priors: By name: a range ``(low, high)``, a fixed number, one of ``credfit.priors``
            or a SciPy distribution. A parameter without one is flat and unbounded.
        start: A hint, by name. The search looks elsewhere too.
        method: ``"auto"``, ``"metropolis"``, ``"gibbs"``, or one of ``credfit.methods``.
        ess: The smallest effective sample size wanted.
        seed: The same seed gives the same draws.
        max_seconds: Return what exists after this long, marked as not converged.
        progress: False hides the bar that appears after a second.
        workers: Processes for a slow model; all cores by default.

    Raises:
        InputError: The data, priors or model cannot be used.
        NotConverged: The result could not be trusted.
    """
    options = checked_options(method, ess, seed, max_seconds, progress, workers)
    priors = by_name(priors, "priors")
    signature = Signature(model, priors.keys() - ({SCATTER} if errors is None else set()), 1)
    dataset = Dataset(x, y, errors)
    wanted: dict[str, Any] = dict.fromkeys(signature.names, FLAT)
    if errors is None:
        if SCATTER in signature.known:
            raise InputError(
                f"the model has a parameter named {SCATTER!r}, which is also the name of the "
                "deviation that is fitted when there are no errors; rename it, or give errors"
            )
        wanted[SCATTER] = LogUniform(0, math.inf)
    check_names(priors, list(dict.fromkeys([*signature.known, *wanted])), "priors")
    if any(isinstance(prior, Vector) for prior in priors.values()):
        raise InputError("a model's parameters are single numbers; Vector is for cf.sample")
    parameters = Parameters(wanted | dict(priors), logarithms=options.sampler is None)
    hint = parameters.hint(by_name(start, "start"))
    return run(FitTarget, Measurements(signature, parameters, dataset), hint, options)
