"""Turn what users write as a prior into a ``Prior``."""

import math
from numbers import Real
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.priors.base import Prior, Settled, Tail
from credfit.priors.standard import Normal, Uniform
from credfit.units import in_unit, unit_of

FLAT = Uniform(-math.inf, math.inf)


class SciPyPrior(Settled):
    """A continuous SciPy distribution, frozen or of the newer classes."""

    def __init__(self, distribution: Any) -> None:
        self._distribution = distribution
        self._quantile = getattr(distribution, "ppf", None) or distribution.icdf
        median = self._quantile(0.5)
        if np.ndim(median) or not np.isfinite(median):
            raise InputError("the SciPy distribution must be of one number, with valid settings")
        # The pmf of a transformed distribution recurses for ever, so ask only at a spike.
        is_spike = hasattr(distribution, "pmf") and distribution.logpdf(median) == np.inf
        if is_spike and distribution.pmf(median) > 0:
            raise InputError(_DISCRETE)
        low, high = distribution.support()
        self.support = float(low), float(high)
        self.width = float(self._quantile(0.9) - self._quantile(0.1))

    def log_density(self, coordinate: Floats) -> Floats:
        return np.asarray(self._distribution.logpdf(coordinate), dtype=float)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return np.asarray(self._quantile(rng.random(count)), dtype=float)

    def tails(self) -> tuple[Tail, Tail]:
        given = self._distribution
        upper = (given.sf, given.isf) if hasattr(given, "sf") else (given.ccdf, given.iccdf)
        return Tail(given.cdf, self._quantile), Tail(*upper)


class InValues(Settled):
    """A logarithmic prior, with the parameter's own value as the coordinate."""

    def __init__(self, prior: Prior) -> None:
        self._prior, self.unit, self.support = prior, prior.unit, prior.support
        if math.isfinite(prior.width):
            self.width = float(np.ptp(self.draw(np.random.default_rng(0), 16)))

    def log_density(self, coordinate: Floats) -> Floats:
        logarithm = np.log(coordinate)
        return self._prior.log_density(logarithm) - logarithm

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return np.exp(self._prior.draw(rng, count))


_DISCRETE = "a discrete distribution cannot be a prior: parameters are continuous"


def as_prior(name: str, given: Any) -> Prior | float:
    """The prior that ``given`` stands for, or the number at which it fixes the parameter."""
    try:
        return _convert(given)
    except InputError as error:
        raise InputError(f"the prior of {name!r}: {error}") from None


def _convert(given: Any) -> Prior | float:
    if isinstance(given, Prior):
        return given
    if (unit := unit_of(given)) is not None:
        if isinstance(given, tuple | list) or given.shape:
            if len(given) == 2:
                return Uniform(*given)
        else:
            given = in_unit(given, unit, "it")
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if isinstance(given, Real):
        if math.isnan(given):
            raise InputError("a parameter cannot be fixed at NaN")
        return given if isinstance(given, int) else float(given)
    if isinstance(given, tuple | list) and len(given) == 2:
        if not all(isinstance(end, Real) for end in given):
            raise InputError(f"{given!r} must be two plain numbers; an open end is float('inf')")
        return Uniform(*given)
    if type(given).__name__ == "rv_histogram":  # it has no settings to give
        given = given()
    if hasattr(given, "freeze") or isinstance(given, type):
        raise InputError("give the distribution its settings, as in stats.norm(0, 1)")
    if hasattr(given, "logpdf") and hasattr(given, "support"):
        return _own_twin(given) or SciPyPrior(given)
    if hasattr(given, "pmf"):
        raise InputError(_DISCRETE)
    raise InputError(
        f"{given!r} is not a prior; give (low, high), a number, one of credfit.priors "
        "or a SciPy distribution of one variable"
    )


def _own_twin(frozen: Any) -> Prior | None:
    """The same distribution among ours, if there is one: SciPy takes 0.1 ms for each call."""
    name = getattr(getattr(frozen, "dist", None), "name", None)
    if name == "norm" and np.ndim(sd := frozen.std()) == 0 and sd > 0:
        return Normal(float(frozen.mean()), float(sd))
    if name == "uniform" and np.ndim((ends := frozen.support())[0]) == 0 and ends[0] < ends[1]:
        return Uniform(*map(float, ends))
    return None
