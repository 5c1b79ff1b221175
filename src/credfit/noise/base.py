"""What every noise provides, and what it gets for free."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.noise.slopes import Slopes, numeric_slopes

LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_SPREAD_DRAWS = 24
_FOLD = 8


class Kind(NamedTuple):
    """What a setting may be."""

    rule: str
    low: float = -math.inf
    high: float = math.inf
    may_be_low: bool = False
    in_y_units: bool = True
    is_width: bool = False  # the density stretches with it

    def allows(self, values: Floats) -> Mask:
        above = values >= self.low if self.may_be_low else values > self.low
        return above & (values < self.high)


ERROR_BAR = Kind("errors must be positive and finite", 0, is_width=True)
ADDED_WIDTH = Kind("it must be finite and not negative", 0, may_be_low=True, is_width=True)
POSITIVE = Kind("it must be positive and finite", 0, in_y_units=False)
ANY = Kind("it must be finite")


class Noise(ABC):
    """Independent noise. A subclass needs only ``log_density`` and ``simulate``.

    The keywords given to the constructor are the *settings*. Every method receives them by
    name, as numbers or arrays that broadcast against ``y`` and ``model``, and works point by
    point. Limits need ``log_cdf`` too.
    """

    kinds: ClassVar[Mapping[str, Kind]] = {}
    log_concave: ClassVar[bool] = False  # in the model, so a linear model has one peak
    additive: ClassVar[bool] = False  # y minus the model is noise that is about Gaussian
    takes_scatter: ClassVar[bool] = False  # Gaussian blur of the model adds to `scatter`
    mean_square: ClassVar[float] = 1.0  # the most that a squared residual is on average
    covariance: Any = None

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def log_density(self, y: Any, model: Any, *args: Any, **settings: Any) -> Any:
        """The normalised log density of measuring ``y``."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator, model: Any, *args: Any, **settings: Any) -> Any:
        """A measurement for each element of ``model``."""

    def log_cdf(self, y: Any, model: Any, *args: Any, **settings: Any) -> Any:
        """The log probability of measuring ``y`` or less."""
        raise NotImplementedError

    def log_sf(self, y: Any, model: Any, *args: Any, **settings: Any) -> Any:
        """The log probability of measuring ``y`` or more."""
        return np.log(-np.expm1(self.log_cdf(y, model, **settings)))

    @property
    def has_cdf(self) -> bool:
        return type(self).log_cdf is not Noise.log_cdf

    def total(self, y: Any, model: Any, *args: Any, **settings: Any) -> Any:
        """``log_density`` summed over the last axis."""
        return self.log_density(y, model, **settings).sum(axis=-1)

    def residuals(self, y: Any, model: Any, *args: Any, **settings: Any) -> Any:
        """Standard normal under this noise; without a CDF, signed roots of the deviance."""
        if self.has_cdf:
            return normal_score(
                self.log_cdf(y, model, **settings), self.log_sf(y, model, **settings)
            )
        drop = self.log_density(y, y, **settings) - self.log_density(y, model, **settings)
        return np.sign(y - model) * np.sqrt(2 * np.maximum(drop, 0))

    def spread(self, model: Any, *args: Any, **settings: Any) -> Any:
        """Roughly how far the model must move for the density to change much."""
        shape = np.broadcast_shapes(np.shape(model), *map(np.shape, settings.values()))
        copies = np.broadcast_to(model, (_SPREAD_DRAWS, *shape))
        # A fixed stream: the optimiser needs the same answer for the same question.
        draws = self.simulate(np.random.default_rng(0), copies, **settings)
        low, high = np.quantile(np.asarray(draws, dtype=float), (0.16, 0.84), axis=0)
        return np.where(high > low, (high - low) / 2, 0.1 * np.abs(model) + 1e-300)

    def slopes(
        self, y: Any, model: Any, fitted: Collection[str], *args: Any, **settings: Any
    ) -> Slopes:
        """For the optimiser: derivatives by ``"model"`` and by each ``fitted`` setting."""
        top = self.log_density(y, y, **settings)
        spread = self.spread(model, **settings)
        return numeric_slopes(self.log_density, y, model, settings, fitted, spread, top)

    def adequacy(
        self, y: Any, model: Any, fitted: Collection[str], *args: Any, **settings: Any
    ) -> Any:
        """1 for each row that the model explains and 0 if unsure; None leaves it to chi-square."""
        return None

    def impossible(self, y: Floats) -> tuple[Mask, str] | None:
        """Which values of y this noise can never give, and why."""
        return None

    def default_prior(self, setting: str, settings: Mapping[str, Any]) -> Any:
        """The prior of a fitted setting that the user gave none; None if one is required."""
        return None

    def __repr__(self) -> str:
        shown = (
            f"{name}={value!r}" if np.ndim(value) == 0 else f"{name}=[...]"
            for name, value in self.settings.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def summed(terms: Any, count: int) -> Any:
    """The sum over ``count`` points of terms that may be the same for them all."""
    terms = np.atleast_1d(terms)
    return terms.sum(axis=-1) * (count / terms.shape[-1])


def log_product(factors: Any) -> Any:
    """The sum of the logarithms over the last axis. Multiplying first spares most of them."""
    count = factors.shape[-1] // _FOLD
    if count < 4:
        return np.log(factors).sum(axis=-1)
    folded = factors[..., : _FOLD * count].reshape(*factors.shape[:-1], _FOLD, count).prod(axis=-2)
    total = np.log(folded).sum(axis=-1) + np.log(factors[..., _FOLD * count :]).sum(axis=-1)
    if (spoilt := ~((folded.min(axis=-1) > 1e-290) & (total < np.inf))).any():
        return np.where(spoilt, np.log(factors).sum(axis=-1), total)
    return total


def normal_score(log_cdf: Floats, log_sf: Floats) -> Floats:
    """The standard normal value with these tails, from whichever is smaller and so exact."""
    from scipy.special import ndtri_exp

    score: Floats = np.where(log_cdf < log_sf, 1, -1) * ndtri_exp(np.minimum(log_cdf, log_sf))
    return score


def log_normal_cdf(z: Any) -> Any:
    from scipy.special import log_ndtr

    return log_ndtr(z)
