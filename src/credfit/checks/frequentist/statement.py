"""From bounds and fixed values to a likelihood, whose priors are flat and so move no maximum."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.noise.base import ANY
from credfit.priors import LogUniform, Uniform
from credfit.priors.adapters import FLAT
from credfit.problem.dataset import Dataset
from credfit.problem.given_priors import GivenPriors
from credfit.problem.measurements import Measurements
from credfit.problem.part import Part
from credfit.problem.signature import by_name, suffixed
from credfit.problem.statement import state

_SHAPES = 1.0, 1000.0  # for Student's dof: from Cauchy's distribution to all but Gauss's


@dataclass(frozen=True)
class _Open(Uniform):
    """A range with an infinite end, in which values are likely within ``size`` of ``near``."""

    near: float = 0.0
    size: float = 1.0

    @property
    def width(self) -> float:
        return self.size

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        near = min(max(self.near, self.low), self.high)
        return rng.uniform(max(self.low, near - self.size), min(self.high, near + self.size), count)


def state_likelihood(
    parts: Sequence[Part], start: Any, bounds: Any, fixed: Any
) -> tuple[Measurements, Floats]:
    """The likelihood, and the coordinates of the start: NaN where there is none.

    Only calibration factors keep their Gaussians, which are measurements of them.
    """
    start = by_name(start, "start")
    ranges: dict[str, Any] = {n: _range(n, ends) for n, ends in by_name(bounds, "bounds").items()}
    for name, value in by_name(fixed, "fixed").items():
        if name in ranges:
            raise InputError(f"{name!r} is both fixed and bounded")
        if np.ndim(value) or np.asarray(value).dtype.kind not in "fiu":
            raise InputError(f"{name!r} must be fixed at one number, not {value!r}")
        ranges[name] = value
    for part in parts:
        _add_noise_ranges(part, ranges)
    # A start frees an argument that has a default, as a prior does in a fit.
    copies = {suffixed(name, part.suffix) for part in parts for name in part.own}
    for name in start:
        if name not in copies and not str(name).startswith("calibration"):
            ranges.setdefault(name, FLAT)
    return _state(parts, ranges, start)


def restate_likelihood(
    parts: Sequence[Part], ranges: dict[str, Any], start: Mapping[str, Any]
) -> Measurements:
    """From the ranges and start that ``state_likelihood`` left in the parameters' ``given``."""
    for part in parts:
        _add_noise_ranges(part, ranges)
    return _state(parts, ranges, start)[0]


def _state(
    parts: Sequence[Part], ranges: dict[str, Any], start: Mapping[str, Any]
) -> tuple[Measurements, Floats]:
    try:
        plain = [_without_x_errors(part) for part in parts]
        likelihood, start = state(plain, GivenPriors(ranges), start, logarithms=True)
        hint = likelihood.parameters.hint(start)
    except InputError as error:
        raise InputError(_reworded(str(error))) from None
    if likelihood.is_stacked:
        raise InputError("these data hold several sources, and a fit is of one")
    if any(part.dataset.x_errors is not None for part in parts):
        from credfit.checks.frequentist.true_x import with_true_x

        likelihood = with_true_x(likelihood, parts)
    return likelihood, hint


def _range(name: str, ends: Any) -> Uniform:
    try:
        low, high = ends
        return Uniform(-math.inf if low is None else low, math.inf if high is None else high)
    except InputError as error:
        raise InputError(f"the bounds of {name!r}: {error}") from None
    except (TypeError, ValueError):
        raise InputError(
            f"the bounds of {name!r} must be two numbers, (low, high), not {ends!r}; "
            "maximum likelihood takes no priors, and one value goes in fixed"
        ) from None


def _add_noise_ranges(part: Part, ranges: dict[str, Any]) -> None:
    dataset, noise = part.dataset, part.dataset.noise
    for setting, name in dataset.fitted.items():
        kind = noise.kinds.get(setting, ANY)
        default = noise.default_prior(setting, {**noise.settings, **dataset.points.settings})
        if default is not None:
            ranges.setdefault(name, default if default.flat else LogUniform(*_SHAPES))
            continue
        ranges.setdefault(name, Uniform(kind.low, kind.high))
        near = float(dataset.y.mean()) if kind is ANY else 0.0
        size = float(dataset.y.std() or abs(dataset.y[0]) or 1) if kind.in_y_units else 1.0
        for alias in (name, suffixed(name, part.suffix)):
            if type(given := ranges.get(alias)) is Uniform and math.isinf(given.width):
                ranges[alias] = _Open(given.low, given.high, near, size)
                vars(ranges[alias]).update(unit=given.unit)
    if dataset.x_errors is not None and dataset.calibration is not None:
        # Naming the factors makes them parameters, which the true x can be profiled beside.
        for name, prior in dataset.calibration.priors.items():
            ranges.setdefault(suffixed(name, part.label), prior)


def _without_x_errors(part: Part) -> Part:
    if part.dataset.x_errors is None:
        return part
    dataset: Dataset = copy.copy(part.dataset)
    dataset.x_errors = None
    return part._replace(dataset=dataset)


def _reworded(message: str) -> str:
    for bayesian, own in (
        ("priors names", "start, bounds or fixed names"),
        ("its prior's range", "its bounds"),
        ("the prior of", "the range of"),
        ("; cut it with credfit.priors.Truncated", ""),
        ("and no prior", "and no start or bounds"),
    ):
        message = message.replace(bayesian, own)
    return message
