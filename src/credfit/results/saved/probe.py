"""What the model, noise and priors gave at a few parameter sets: the test of those given later."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from credfit.arrays import Floats, at_most, evenly
from credfit.engine.monitor import Monitor
from credfit.errors import InputError
from credfit.files.saved.unsaved import NotSaved
from credfit.problem.function import agree, probe_rows
from credfit.problem.likelihood import Likelihood
from credfit.problem.measurements import Measurements
from credfit.problem.survey import Survey
from credfit.problem.target import PosteriorTarget

PROBES = 5
_MOST_POINTS = 500  # the log likelihood covers the others
# Room for another release of a library, or of an integrator that the model calls.
_PREDICTIONS, _LOG_DENSITY, _ROUNDING = 1e-6, 0.01, 1e-9


@np.errstate(all="ignore")
def probe(likelihood: Likelihood, values: Floats) -> dict[str, Any]:
    """At ``values`` (parameters, sets). What would take code that is missing is left out."""
    terms = likelihood.terms.values() if isinstance(likelihood, Measurements) else ()
    if not all(hasattr(term, "function") for term in terms):
        likelihood.bind(values)  # type: ignore[attr-defined]
    layouts = [function.layout for function in likelihood.functions]
    try:
        # One call for each set, since a run that was cut short has not yet tested its batches.
        for function in likelihood.functions:
            function.layout = None
        return _evaluate(likelihood, values) | {"batched": [each is not None for each in layouts]}
    finally:
        for function, layout in zip(likelihood.functions, layouts, strict=True):
            function.layout = layout


def _evaluate(likelihood: Likelihood, values: Floats) -> dict[str, Any]:
    parameters, found = likelihood.parameters, {"values": values}
    if isinstance(likelihood, Measurements):
        curves = likelihood.predict(values)
        count = curves.shape[1]
        found["predictions"] = curves[:, at_most(count, _MOST_POINTS)]
    with suppress(NotSaved):
        found["log_likelihood"] = likelihood(values)
    with suppress(NotSaved):
        log_prior = parameters.log_prior(parameters.coordinates(values))
        found["log_prior"] = log_prior + parameters.walls.log_share
    return found


def verify(likelihood: Likelihood, saved: Mapping[str, Any]) -> None:
    """Raise InputError unless a likelihood that was stated anew gives what was ``saved``."""
    if not saved:
        raise InputError("the model failed when the result was saved, so it cannot be checked")
    values = saved["values"]
    found = probe(likelihood, values)
    if "predictions" in saved:
        now, then = found["predictions"], saved["predictions"]
        with np.errstate(all="ignore"):
            if not agree(now, then, _PREDICTIONS):
                gaps = np.where(np.isfinite(then), np.abs(now - then), np.isfinite(now))
                row, point = np.unravel_index(gaps.argmax(), gaps.shape)
                raise InputError(
                    f"it predicts {now[row, point]:.9g} where the saved model gave "
                    f"{then[row, point]:.9g}, at {likelihood.parameters.describe(values[:, row])}"
                )
    for key in sorted(found.keys() & saved.keys() & {"log_likelihood", "log_prior"}):
        now, then = (
            np.where(np.isfinite(each[key]), each[key], -np.inf) for each in (found, saved)
        )
        if (differs := ~np.isclose(now, then, _ROUNDING, _LOG_DENSITY)).any():
            row = differs.argmax()
            raise InputError(
                f"the {key.replace('_', ' ')} is {now[row]:.9g} where the saved one was "
                f"{then[row]:.9g}, at {likelihood.parameters.describe(values[:, row])}"
            )


def verify_survey(survey: Survey, recalled: Mapping[str, Any]) -> None:
    for source, saved in recalled.get("probes", {0: {}}).items():
        verify(survey.likelihood_of(source), saved)


@np.errstate(all="ignore")
def prepare(likelihood: Likelihood, draws: Floats, batched: list[bool], seed: int | None) -> None:
    """Settle what a run does first, on its ``draws``. What would not batch then is not tried."""
    parameters = likelihood.parameters
    lengths = [len(draws), *parameters.vector_lengths]
    if isinstance(likelihood, Measurements):
        lengths += [length for term in likelihood.terms.values() for length in term.dataset.shape]
    values = draws[:, evenly(draws.shape[1], probe_rows(lengths))]
    for function, was_batched in zip(likelihood.functions, batched, strict=True):
        if was_batched:
            function.choose_layout(values)
    likelihood.measure(values)
    with suppress(NotSaved):
        target = PosteriorTarget(likelihood, np.full(len(draws), np.nan), Monitor())
        parameters.walls.normalise(partial(target._draw_freely, np.random.default_rng(seed)))
