"""Gaussian noise in which some points are bad."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from credfit.engine.algebra import log_add
from credfit.noise.base import (
    ADDED_WIDTH,
    ANY,
    ERROR_BAR,
    LOG_ROOT_TAU,
    Kind,
    Noise,
    log_normal_cdf,
    log_product,
)
from credfit.noise.gaussian import SCATTER, width_slope
from credfit.noise.slopes import MODEL, Slope, Slopes
from credfit.priors import LogUniform, Uniform

_FRACTION = Kind("it must lie between 0 and 1", 0, 1, in_y_units=False)
_WIDTHS = 3.0, 3000.0  # the default prior of the bad points' width, in typical errors


class _Component(NamedTuple):
    share: Any
    offset: Any
    variance: Any

    @property
    def log_height(self) -> Any:
        return np.log(self.share / np.sqrt(self.variance)) - LOG_ROOT_TAU

    @property
    def log_density(self) -> Any:
        return self.log_height - self.offset**2 * (0.5 / self.variance)

    def log_tail(self, sign: int) -> Any:
        return np.log(self.share) + log_normal_cdf(sign * self.offset / np.sqrt(self.variance))


class Outliers(Noise):
    """Each point is good or, with probability ``fraction``, bad.

    A good point is Gaussian around the model, with variance ``sd**2 + scatter**2``. A bad one
    has ``width**2`` more. Given a ``centre``, bad points ignore the model, and lie around that
    with variance ``sd**2 + width**2``. By default ``fraction`` is fitted, uniform up to a half,
    and so is ``width``, log-uniform from 3 to 3000 times the median ``sd``.
    """

    takes_scatter = True
    kinds = {
        "sd": ERROR_BAR,
        "fraction": _FRACTION,
        "width": ADDED_WIDTH,
        "centre": ANY,
        SCATTER: ADDED_WIDTH,
    }

    def __init__(
        self,
        sd: Any,
        fraction: Any = "outlier_fraction",
        width: Any = "outlier_width",
        *,
        centre: Any = None,
        scatter: Any = None,
    ) -> None:
        optional = {"centre": centre, SCATTER: scatter}
        given = {name: value for name, value in optional.items() if value is not None}
        super().__init__(sd=sd, fraction=fraction, width=width, **given)

    def spread(self, model: Any, sd: Any, scatter: Any = 0.0, **others: Any) -> Any:
        return np.sqrt(sd * sd + scatter * scatter)

    def log_density(self, y: Any, model: Any, **settings: Any) -> Any:
        good, bad = _components(y, model, **settings)
        return log_add(good.log_density, bad.log_density)

    def total(self, y: Any, model: Any, **settings: Any) -> Any:
        if "centre" in settings:
            return super().total(y, model, **settings)
        # With the bad Gaussian's exponential taken out, what is left can never underflow.
        good, bad = _components(y, model, **settings)
        squares, precision = np.square(good.offset, out=good.offset), 1 / bad.variance
        terms = squares * (0.5 * (precision - 1 / good.variance))
        np.exp(np.maximum(terms, -100.0, out=terms), out=terms)  # exp is slow where it underflows
        terms *= good.share / np.sqrt(good.variance)
        terms += bad.share * np.sqrt(precision)
        fall = 0.5 * np.vecdot(squares, np.broadcast_to(precision, squares.shape))
        return log_product(terms) - fall - squares.shape[-1] * LOG_ROOT_TAU

    def log_cdf(self, y: Any, model: Any, **settings: Any) -> Any:
        return np.logaddexp(*(part.log_tail(1) for part in _components(y, model, **settings)))

    def log_sf(self, y: Any, model: Any, **settings: Any) -> Any:
        return np.logaddexp(*(part.log_tail(-1) for part in _components(y, model, **settings)))

    def log_bad(self, y: Any, model: Any, tail: int = 0, **settings: Any) -> Any:
        """The log density of a point being bad and at ``y``; or below (tail 1) or above (-1)."""
        bad = _components(y, model, **settings)[1]
        return bad.log_tail(tail) if tail else bad.log_density

    def simulate(self, rng: np.random.Generator, model: Any, **settings: Any) -> Any:
        good, bad = _components(0.0, model, **settings)
        is_bad = rng.random(np.shape(model)) < bad.share
        sd = np.sqrt(np.where(is_bad, bad.variance, good.variance))
        return sd * rng.standard_normal(is_bad.shape) - np.where(is_bad, bad.offset, good.offset)

    def slopes(self, y: Any, model: Any, fitted: Collection[str], **settings: Any) -> Slopes:
        good, bad = _components(y, model, **settings)
        follows = "centre" not in settings
        p_bad = 1 / (1 + np.exp(np.minimum(good.log_density - bad.log_density, 700)))
        p_good = 1 - p_bad
        pull, bad_pull = good.offset / good.variance, bad.offset / bad.variance
        # What would be known if each point's kind were, less what doubt about that costs.
        known = p_good / good.variance + follows * p_bad / bad.variance
        doubt = p_good * p_bad * (pull - follows * bad_pull) ** 2
        curvature = np.maximum(known - doubt, 0.5 * known)
        slopes = {MODEL: Slope(p_good * pull + follows * p_bad * bad_pull, np.sqrt(curvature))}
        for name in fitted:
            if name == "fraction":
                score = (p_bad - bad.share) / (bad.share * good.share)
                slopes[name] = Slope(score, alone=np.abs(score))
            elif name == "centre":
                slopes[name] = Slope(p_bad * bad_pull, alone=np.sqrt(p_bad / bad.variance))
            else:
                in_good = (name != "width") * p_good / good.variance
                in_bad = (name != SCATTER or follows) * p_bad / bad.variance
                one = width_slope(good.offset * pull, settings[name] * in_good)
                other = width_slope(bad.offset * bad_pull, settings[name] * in_bad)
                slopes[name] = Slope(one.score + other.score, alone=one.alone + other.alone)
        return slopes

    def adequacy(self, y: Any, model: Any, fitted: Collection[str], **settings: Any) -> Any:
        if "sd" in fitted or SCATTER in fitted:
            return 0.0
        # Any fit passes if its bad points may be many, so ask that most be good.
        is_near = np.abs(y - model) < 3 * self.spread(model, **settings)
        return 1.0 * (is_near.mean(axis=-1) > 0.75)

    def default_prior(self, setting: str, settings: Mapping[str, Any]) -> Any:
        if setting == "fraction":
            return Uniform(0, 0.5)
        if setting == "width" and not isinstance(settings["sd"], str):
            return LogUniform(*(float(np.median(settings["sd"])) * end for end in _WIDTHS))
        return None


def _components(
    y: Any, model: Any, sd: Any, fraction: Any, width: Any, centre: Any = None, scatter: Any = 0.0
) -> tuple[_Component, _Component]:
    good = _Component(1 - fraction, y - model, sd * sd + scatter * scatter)
    if centre is None:
        return good, _Component(fraction, good.offset, good.variance + width * width)
    return good, _Component(fraction, y - centre, sd * sd + width * width)
