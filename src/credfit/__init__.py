"""Fit models to measurements: the posterior, the evidence and a verdict from one call."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from credfit.errors import ConvergenceWarning, ImproperPosterior, InputError, NotConverged

if TYPE_CHECKING:
    from credfit import methods, noise, plots, priors, sed
    from credfit.fitting.compare import compare
    from credfit.fitting.diagnose import diagnose
    from credfit.fitting.fit import fit, fit_joint
    from credfit.fitting.fit_many import fit_many
    from credfit.fitting.fit_population import fit_population
    from credfit.fitting.load import load
    from credfit.fitting.maximum_likelihood import maximum_likelihood
    from credfit.fitting.overlay import overlay
    from credfit.fitting.read import read
    from credfit.fitting.sample import sample, sample_density
    from credfit.fitting.side_by_side import side_by_side
    from credfit.problem.dataset import Dataset
    from credfit.problem.per_source import PerSource
    from credfit.results.catalogue import Catalogue
    from credfit.results.diagnosis import Diagnosis
    from credfit.results.estimate import Estimate
    from credfit.results.mode import Mode
    from credfit.results.population import Population
    from credfit.results.posterior import Posterior

__all__ = [
    "Catalogue",
    "ConvergenceWarning",
    "Dataset",
    "Diagnosis",
    "Estimate",
    "ImproperPosterior",
    "InputError",
    "Mode",
    "NotConverged",
    "PerSource",
    "Population",
    "Posterior",
    "compare",
    "diagnose",
    "fit",
    "fit_joint",
    "fit_many",
    "fit_population",
    "load",
    "maximum_likelihood",
    "methods",
    "noise",
    "overlay",
    "plots",
    "priors",
    "read",
    "sample",
    "sample_density",
    "sed",
    "side_by_side",
]

# Each name is loaded when first used, so a program pays only for what it calls.
_HOMES = {
    "Catalogue": "results.catalogue",
    "Dataset": "problem.dataset",
    "Diagnosis": "results.diagnosis",
    "Estimate": "results.estimate",
    "Mode": "results.mode",
    "PerSource": "problem.per_source",
    "Population": "results.population",
    "Posterior": "results.posterior",
    "compare": "fitting.compare",
    "diagnose": "fitting.diagnose",
    "fit": "fitting.fit",
    "fit_joint": "fitting.fit",
    "load": "fitting.load",
    "fit_many": "fitting.fit_many",
    "fit_population": "fitting.fit_population",
    "maximum_likelihood": "fitting.maximum_likelihood",
    "overlay": "fitting.overlay",
    "read": "fitting.read",
    "sample": "fitting.sample",
    "sample_density": "fitting.sample",
    "side_by_side": "fitting.side_by_side",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            globals()[name] = getattr(import_module(f"credfit.{_HOMES[name]}"), name)
            return globals()[name]
        if name in __all__:
            return import_module(f"credfit.{name}")
        if name == "__version__":
            return import_module("importlib.metadata").version("credfit")
        raise AttributeError(f"module 'credfit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
