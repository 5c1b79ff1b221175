"""Maps that carry one shared prior onto each source's own.

The engine then sees one prior for them all, and the evidence stays as it is.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.diagnostics.normal import normal_quantile
from credfit.engine.modes.peaks import VALLEY_DEPTH
from credfit.priors import LogNormal, LogUniform, Normal, Prior, Uniform
from credfit.problem.dual import Dual

_REACH, _STEP = 6.0, 1 / 128  # of a table, in normal scores
_SCORES = np.arange(-_REACH, _REACH + _STEP / 2, _STEP)
_KNOTS, _EVEN_KNOTS = 1024, 2048
_TAIL = np.geomspace(1e-3, 1e3, 512)  # in the prior's widths
_MOST_MISPLACED = 0.02  # the mean relative error of a table's density, under the posterior
_SLICES = 25  # of equal probability, in which a posterior's density is measured


class Stretch(NamedTuple):
    """The straight map from the first source's prior."""

    offset: Floats  # (sources,), in the prior's coordinate
    scale: Floats
    logarithmic: bool

    def __call__(self, values: Any, sources: Any) -> Any:
        if self.logarithmic:
            return np.exp(self.offset[sources] + self.scale[sources] * np.log(values))
        return self.offset[sources] + self.scale[sources] * values

    def inverse(self) -> "Stretch":
        return Stretch(-self.offset / self.scale, 1 / self.scale, self.logarithmic)


def stretch_onto(priors: Sequence[Prior]) -> Stretch | None:
    """None unless the priors are all of one kind, and differ only in place and size."""
    first, kinds = priors[0], {type(prior) for prior in priors}
    if len(kinds) > 1 or not kinds <= {Uniform, LogUniform, Normal, LogNormal}:
        return None
    places, sizes = np.array([(_place(prior), prior.width) for prior in priors]).T
    if np.isfinite(sizes).all():
        scale = sizes / sizes[0]
    elif len({tuple(np.isfinite(prior.bounds)) for prior in priors}) == 1:
        scale = np.ones(len(priors))  # flat, and open on the same side
    else:
        return None
    return Stretch(places - scale * places[0], scale, first.logarithmic)


def _place(prior: Prior) -> float:
    if isinstance(prior, Normal):
        return prior.mean
    if isinstance(prior, LogNormal):
        return float(np.log(prior.median))
    return next((end for end in prior.bounds if np.isfinite(end)), 0.0)


class Warp:
    """The map from a standard normal, through a table of each prior's quantiles.

    A table is not exact, so ``correction`` holds each source's draws against its own prior.
    """

    def __init__(self, priors: Sequence[Prior]) -> None:
        self._priors = priors
        self._table = np.array([_quantiles(prior) for prior in priors])
        self._rises = np.diff(self._table) / _STEP

    @staticmethod
    def suits(priors: Sequence[Prior]) -> bool:
        is_alike = len({prior.logarithmic for prior in priors}) == 1
        return is_alike and all(prior.width < np.inf and not prior.periodic for prior in priors)

    def __call__(self, scores: Any, sources: Any) -> Any:
        coordinates, _ = self._along(scores, sources)
        return np.exp(coordinates) if self._priors[0].logarithmic else coordinates

    def correction(self, scores: Floats, sources: Indices) -> Floats:
        """What to add to each ln Z, given draws (sources, draws); NaN if they cannot be trusted."""
        coordinates, rises = self._along(scores, sources[:, None])
        pairs = zip(sources, coordinates, strict=True)
        exact = np.array([self._priors[source].log_density(own) for source, own in pairs])
        ratio = np.exp(exact + scores**2 / 2) * rises * np.sqrt(2 * np.pi)
        mean = ratio.mean(axis=1)
        is_sound = np.abs(ratio / mean[:, None] - 1).mean(axis=1) < _MOST_MISPLACED
        is_sound &= np.isfinite(exact).all(axis=1)
        is_sound &= np.abs(scores).max(axis=1) < _REACH - 0.5
        return np.where(is_sound, np.log(mean), np.nan)

    def _along(self, scores: Any, sources: Any) -> tuple[Any, Floats]:
        """The coordinates, and their slopes."""
        plain = scores.value if type(scores) is Dual else scores
        cell = np.clip(((plain + _REACH) / _STEP).astype(np.intp), 0, len(_SCORES) - 2)
        rises = self._rises[sources, cell] * (np.abs(plain) < _REACH)
        return self._table[sources, cell] + rises * (scores - _SCORES[cell]), rises


def count_humps(draws: Floats) -> Indices:
    """How many parts, with valleys between, each source's draws (sources, draws) fall into."""
    edges = np.quantile(draws, np.linspace(0, 1, _SLICES + 1), axis=1).T
    heights = -np.log(np.diff(edges))
    before = np.maximum.accumulate(heights, axis=1)
    after = np.maximum.accumulate(heights[:, ::-1], axis=1)[:, ::-1]
    is_low = heights < np.minimum(before, after) - VALLEY_DEPTH
    humps: Indices = 1 + np.count_nonzero(is_low[:, 1:] & ~is_low[:, :-1], axis=1)
    return humps


def _quantiles(prior: Prior) -> Floats:
    """At ``_SCORES``. The knots of the integral follow the prior's own draws, and its tails."""
    (low, high), width = prior.bounds, prior.width
    draws = prior.draw(np.random.default_rng(0), _KNOTS)
    first, last = draws.min(), draws.max()
    ends = first - width * _TAIL, last + width * _TAIL, [low, high]
    knots = np.concatenate([draws, np.linspace(first, last, _EVEN_KNOTS), *ends])
    knots = np.unique(knots[np.isfinite(knots) & (knots >= low) & (knots <= high)])
    areas = np.exp(prior.log_density((knots[1:] + knots[:-1]) / 2)) * np.diff(knots)
    areas /= areas.sum()
    # Each side is summed from its own end, where the shares are small.
    below, above = np.append(0, areas.cumsum()), np.append(areas[::-1].cumsum()[::-1], 0)
    scores = normal_quantile(np.minimum(below, above).clip(1e-300, 0.5))
    return np.interp(_SCORES, np.where(below < above, scores, -scores), knots)
