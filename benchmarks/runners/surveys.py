"""credfit on whole surveys, at its defaults, with the whole call on the clock."""

import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import credfit as cf
from benchmarks.runners.with_credfit import largest_size, time_call
from validation.surveys import PRIORS, WAVELENGTHS, dust, from_the_prior, warm_dust_is_steeper


class Fitted(NamedTuple):
    seconds: float
    largest_size: int  # bytes, of the calling process
    converged: float  # the share of the sources
    judged: dict[int, SimpleNamespace]  # by source: what it takes to judge a posterior


def _answer(post):
    members = "names", "chains", "log_evidence", "log_evidence_error"
    return SimpleNamespace(**{name: getattr(post, name) for name in members})


def catalogue(sources, judged, workers, store=False):
    """``judged`` lists the sources whose posteriors are wanted."""
    survey = from_the_prior(sources)

    def fit(survey, **options):
        data = WAVELENGTHS, survey.y, survey.errors
        return cf.fit_many(dust, *data, priors=PRIORS, seed=0, progress=False, **options)

    with tempfile.TemporaryDirectory() as folder:
        # Imports are left out, as they are for the peers. Starting the workers is not.
        fit(survey[:4], workers=1, store=Path(folder, "first") if store else None)
        began = time.perf_counter()
        cat = fit(survey, workers=workers, store=Path(folder, "store") if store else None)
        seconds, size = time.perf_counter() - began, largest_size()
        answers = {i: _answer(cat.source(i)) for i in judged if cat.converged[i]}
        return Fitted(seconds, size, float(cat.converged.mean()), answers)


def population(sources, seeds, workers):
    """A Call for each seed's hyperparameters, and the most memory that the process held."""
    survey = warm_dust_is_steeper(sources)
    data = WAVELENGTHS, survey.y, survey.errors

    def call(**options):
        options |= {"priors": PRIORS, "population": ["T", "beta"], "progress": False}
        return cf.fit_population(dust, *data, **options).hyper

    return [time_call(call, seed, workers) for seed in seeds], largest_size()
