"""Any prior, cut to a range and normalised again."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.priors.adapters import as_prior
from credfit.priors.base import Prior, Settled
from credfit.units import in_one_unit, in_unit

_LEAST_SHARE = 1e-300
_LEAST_FOR_REJECTION = 1e-4


class Truncated(Settled):
    """``prior`` between ``low`` and ``high``, and zero elsewhere."""

    def __init__(self, prior: Any, low: Any = -math.inf, high: Any = math.inf) -> None:
        whole = as_prior("Truncated", prior)
        if not isinstance(whole, Prior) or whole.periodic:
            raise InputError(f"{prior!r} cannot be truncated")
        self.unit = whole.unit
        if self.unit is None:  # such as a SciPy distribution, which has no other way to get one
            self.unit, (low, high) = in_one_unit("the range", low, high)
        low, high = (float(in_unit(end, self.unit, "the range")) for end in (low, high))
        self.support = max(low, whole.support[0]), min(high, whole.support[1])
        if not (low < high and self.support[0] < self.support[1]):
            raise InputError(f"the range ({low}, {high}) leaves nothing of {prior!r}")
        self._whole = whole
        self.logarithmic, self.flat = whole.logarithmic, whole.flat
        self.log_concave = whole.log_concave
        self._part = whole.between(*self.support) or _Cut(whole, self.support, self.bounds)
        self.width = self._part.width

    def log_density(self, coordinate: Floats) -> Floats:
        return self._part.log_density(coordinate)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self._part.draw(rng, count)

    def slope(self, coordinate: Floats) -> tuple[Floats, Floats]:
        return self._part.slope(coordinate)

    def between(self, low: float, high: float) -> Prior:
        return Truncated(self._whole, low, high)

    def __repr__(self) -> str:
        return f"Truncated({self._whole!r}, {self.support[0]!r}, {self.support[1]!r})"


class _Cut(Settled):
    """By the distribution function where the prior has one, and else by quadrature."""

    def __init__(
        self, whole: Prior, support: tuple[float, float], bounds: tuple[float, float]
    ) -> None:
        self._whole, self.support = whole, support
        self._quantile: Callable[[Floats], Floats] | None = None
        if tails := whole.tails():
            # Work in the nearer tail, where small probabilities are not lost to rounding.
            share, self._quantile = tails[bool(tails[0].share(bounds[0]) > 0.5)]
            self._ends = [float(share(end)) for end in bounds]
        else:
            self._ends = [0.0, _integral(whole, *bounds)]
        self._share, self._inside = abs(self._ends[1] - self._ends[0]), bounds
        if not self._share > (_LEAST_SHARE if tails else _LEAST_FOR_REJECTION):
            raise InputError(f"the range {support} holds next to none of {whole!r}")
        draws = self.draw(np.random.default_rng(0), 200)
        self.width = float(np.ptp(np.quantile(draws, (0.025, 0.975))))

    def log_density(self, coordinate: Floats) -> Floats:
        return self._whole.log_density(coordinate) - math.log(self._share)

    def slope(self, coordinate: Floats) -> tuple[Floats, Floats]:
        return self._whole.slope(coordinate)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        low, high = self._inside
        if self._quantile is not None:
            shares = min(self._ends) + self._share * rng.random(count)
            return self._quantile(shares).clip(low, high)
        kept = np.empty(0)
        while len(kept) < count:
            tried = self._whole.draw(rng, min(int(1.2 * count / self._share) + 8, 2**20))
            kept = np.concatenate([kept, tried[(tried > low) & (tried < high)]])
        return kept[:count]


def _integral(prior: Prior, low: float, high: float) -> float:
    """Piece by piece between the prior's own quantiles, so that no narrow part is missed."""
    from scipy.integrate import quad

    if math.isinf(prior.width):
        raise InputError(f"{prior!r} is improper, so it cannot be normalised in a range")
    knots = np.quantile(prior.draw(np.random.default_rng(0), 2000), np.linspace(0, 1, 21))
    edges = np.unique(np.concatenate([[low, high], knots.clip(low, high)]))
    pieces = (
        quad(lambda value: math.exp(prior.log_density(np.array([value]))[0]), start, end)[0]
        for start, end in zip(edges[:-1], edges[1:], strict=True)
    )
    return float(sum(pieces))
