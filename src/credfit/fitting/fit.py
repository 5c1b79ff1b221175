"""``cf.fit`` and ``cf.fit_joint``, and the fit behind ``Posterior.update``."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from credfit.errors import InputError
from credfit.fitting.options import Method, Options, Seed, checked_options
from credfit.fitting.run import run
from credfit.problem.dataset import Dataset, as_dataset
from credfit.problem.fit_target import FitTarget
from credfit.problem.given_priors import GivenPriors
from credfit.problem.part import Part, joint_parts
from credfit.problem.signature import by_name
from credfit.problem.statement import state
from credfit.results.posterior import Posterior


def fit(
    model: Callable[..., Any],
    x: Any,
    y: Any = None,
    errors: Any = None,
    *,
    priors: Mapping[Any, Any] | None = None,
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
        model: Its signature names the parameters. One with a default and no prior stays there.
        x: The predictors, or a ``Dataset`` in place of ``x, y, errors``.
        y: The measurements, in any shape. NaN or a mask marks a missing point.
        errors: Gaussian standard deviations, or one of ``credfit.noise``. With None, one
            deviation is fitted, as ``scatter``.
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
    parts = [Part("", model, as_dataset(x, y, errors))]
    return _fit_parts(parts, GivenPriors(priors), start, options)


def fit_joint(
    data: Mapping[str, tuple[Callable[..., Any], Dataset]],
    *,
    priors: Mapping[Any, Any] | None = None,
    separate: Collection[str] = (),
    start: Mapping[str, Any] | None = None,
    method: Method = "auto",
    ess: int = 2000,
    seed: Seed = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
    workers: int | None = None,
) -> Posterior:
    """One posterior from several data sets, given as ``{label: (model, dataset)}``.

    Parameters with equal names are shared, noise settings too. For a name in ``separate``, each
    data set has its own, called ``name_label``; a prior or start under the plain name serves
    them all. The other arguments are those of ``fit``.
    """
    options = checked_options(method, ess, seed, max_seconds, progress, workers)
    return _fit_parts(joint_parts(data, separate), GivenPriors(priors), start, options)


def _fit_parts(
    parts: Sequence[Part],
    priors: GivenPriors,
    start: Any,
    options: Options,
    earlier: Posterior | None = None,
) -> Posterior:
    logarithms = options.sampler is None
    likelihood, start = state(parts, priors, by_name(start, "start"), logarithms=logarithms)
    if likelihood.is_stacked:
        raise InputError("these data hold several sources, and a fit is of one")
    hint = likelihood.parameters.hint(start)
    refit = partial(update, priors, start)
    return run(FitTarget, likelihood, hint, options, refit, earlier)


def update(
    priors: GivenPriors,
    start: Mapping[str, Any],
    earlier: Posterior,
    parts: Sequence[Part],
    more_priors: Any,
    *options: Any,
) -> Posterior:
    more = GivenPriors(more_priors)
    parameters = earlier._likelihood.parameters
    if old := more.single.keys() & {*parameters.slots, *parameters.fixed}:
        raise InputError(f"the prior of {min(old)!r} is the posterior that is being updated")
    priors = GivenPriors(priors.entries | more.entries)
    return _fit_parts(parts, priors, start, checked_options("auto", *options), earlier)
