"""A Dataset as plain values: the arguments that make it again."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from credfit import noise as noises
from credfit.errors import InputError
from credfit.files.saved.priors import describe_priors, rebuild_priors
from credfit.files.saved.unsaved import UnsavedNoise
from credfit.noise import Noise
from credfit.problem.calibration import Calibration
from credfit.problem.dataset import Dataset
from credfit.problem.per_source import numbers
from credfit.problem.predictors import with_units

_OURS = set(noises.__all__) - {"Noise"}


def describe_dataset(dataset: Dataset) -> dict[str, Any]:
    x, calibration = with_units(dataset.x, dataset.x_units), dataset.calibration
    if calibration is not None:
        # Not the matrix: another LAPACK may turn its eigenvectors, which can be parameters.
        loadings = np.zeros((len(calibration.loadings), dataset.layout.size))
        loadings[:, dataset.layout.used] = calibration.loadings
        calibration = calibration._replace(loadings=loadings)
    described = describe_arguments(dataset.given | {"x": x, "calibration": calibration})
    if described.get("noise", {}).get("kind") == "unsaved":
        settings = {**dataset.noise.settings, **dataset.points.settings}
        defaults = {name: dataset.noise.default_prior(name, settings) for name in dataset.fitted}
        described["noise"]["defaults"] = describe_priors(defaults)
    return described


def describe_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a Dataset or a catalogue, once x is in arrays and the calibration is resolved."""
    described: dict[str, Any] = {}
    for name, given in arguments.items():
        if isinstance(given, Noise):
            described["noise"] = _describe_noise(given)
        elif isinstance(given, Calibration):
            described[name] = {"loadings": given.loadings, "priors": describe_priors(given.priors)}
        elif name == "x":
            described[name] = given
        elif given is not None:
            described[name] = _plain(given, name)
    return described


def rebuild_arguments(described: Mapping[str, Any], noise: Any = None) -> dict[str, Any]:
    """``noise`` takes the place of one of the user's own class. It gets the saved settings."""
    arguments = {"errors": None, **described}
    if saved := arguments.pop("noise", None):
        arguments["errors"] = _rebuild_noise(noise, **saved)
    if calibration := arguments.get("calibration"):
        priors = rebuild_priors(calibration["priors"])
        arguments["calibration"] = Calibration(calibration["loadings"], priors)
    return arguments


def _plain(given: Any, name: str) -> Any:
    if given is None or isinstance(given, str | int | float | np.number):
        return given
    return numbers(given, name)


def _describe_noise(noise: Noise) -> dict[str, Any]:
    name = type(noise).__name__
    settings = {key: _plain(given, key) for key, given in noise.settings.items()}
    described = {"settings": settings, "covariance": _plain(noise.covariance, "covariance")}
    if name in _OURS and type(noise) is getattr(noises, name):
        return {"kind": name, **described}
    kinds = {setting: list(kind) for setting, kind in noise.kinds.items()}
    name = noise.name if isinstance(noise, UnsavedNoise) else name
    return {"kind": "unsaved", "name": name, "kinds": kinds, **described}


def _rebuild_noise(
    own: Any, kind: str, settings: dict[str, Any], covariance: Any, **traits: Any
) -> Noise:
    if kind in _OURS:
        matrix = {} if covariance is None else {"covariance": covariance}
        return getattr(noises, kind)(**settings, **matrix)
    if own is None:
        defaults = rebuild_priors(traits.get("defaults", {}))
        own = UnsavedNoise(traits["name"], traits["kinds"], defaults)
    elif not isinstance(own, Noise):
        raise InputError(f"noise must be a {traits['name']}(...), not {own!r}")
    noise: Noise = copy.copy(own)
    noise.settings, noise.covariance = settings, covariance
    return noise
