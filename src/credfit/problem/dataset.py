"""Measurements, checked and brought to float64."""

from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.diagnostics.normal import normal_quantile
from credfit.errors import InputError
from credfit.noise import Gaussian, Noise
from credfit.noise.base import ANY, ERROR_BAR
from credfit.problem.layout import Layout
from credfit.problem.per_source import SourceData, is_only_for_catalogue, own_copy
from credfit.problem.points import Points
from credfit.problem.predictors import arrays_in, as_floats, as_predictors
from credfit.units import in_unit, unit_of

if TYPE_CHECKING:
    from credfit.problem.calibration import Calibration
    from credfit.problem.covariance import Whitening
    from credfit.problem.x_errors import XErrors


class Dataset:
    """Measurements and all that is known of their errors. It stands in for ``x, y, errors``.

    Nothing shares memory with the caller. ``y`` holds the points in use, flattened; ``x``
    stays whole, since a model may need its full grid. ``given`` has the arguments as they came,
    since only a catalogue's call says that y's first axis is the sources.

    Args:
        errors: Gaussian standard deviations, one of ``credfit.noise``, or None to fit one.
        x_errors: Gaussian standard deviations of x. The true x are integrated out.
        xy_correlation: The correlation of each point's errors in x and y.
        x_components: How many Gaussians describe the distribution of the true x.
        upper_limits: True where y is not a measurement, but a value that it fell below.
        lower_limits: Likewise, a value that it lay above.
        limit_sigma: For limits that have no error: they are this many times the noise.
        limit_confidence: The same as a one-sided confidence, such as 0.95.
        calibration: The uncertainty of a factor on the model: a relative standard deviation,
            a pair ``(deviation, groups)``, or a relative covariance matrix.
    """

    _stacked = False
    notes: tuple[str, ...] = ()  # what ``cf.read`` assumed; every result repeats it
    labels: Mapping[str, str] = MappingProxyType({})  # the columns that "x" and "y" came from

    def __init__(
        self,
        x: Any,
        y: Any,
        errors: Any = None,
        *,
        x_errors: Any = None,
        xy_correlation: Any = None,
        x_components: int = 1,
        upper_limits: Any = None,
        lower_limits: Any = None,
        limit_sigma: Any = None,
        limit_confidence: Any = None,
        calibration: Any = None,
    ) -> None:
        arguments = {name: value for name, value in locals().items() if name != "self"}
        self.given: dict[str, Any] = {
            name: value if value is None else own_copy(value) for name, value in arguments.items()
        }
        try:
            self._check(**arguments)
        except InputError as error:
            if self._stacked or not self._suits_a_catalogue():
                raise
            self.__dict__ = {"given": self.given, "_refusal": str(error)}

    def _suits_a_catalogue(self) -> bool:
        """Whether what does not fit the whole of y, such as a matrix or groups, fits one source."""
        given = self.given
        if is_only_for_catalogue(given):
            return True  # the catalogue names any fault
        covariance = getattr(given["errors"], "covariance", None)
        limits = given["upper_limits"], given["lower_limits"]
        if all(
            each is None for each in (covariance, given["calibration"], given["x_errors"])
        ) and not any(np.ndim(marks) == 1 for marks in limits if marks is not None):
            return False
        with suppress(InputError):
            data = SourceData(given)
            if np.ndim(given["y"]) > 1 and len(data) > 1 and data.counts.max() > 1:
                return "_refusal" not in vars(Dataset(**data.one(int(data.counts.argmax()))))
        return False

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if "_refusal" in vars(self) and not name.startswith("_"):
                raise InputError(f"{self._refusal}. As they are, these data suit only a catalogue")
            raise AttributeError(f"a Dataset has no {name!r}")

    def _check(
        self,
        x: Any,
        y: Any,
        errors: Any,
        x_errors: Any,
        xy_correlation: Any,
        x_components: int,
        upper_limits: Any,
        lower_limits: Any,
        limit_sigma: Any,
        limit_confidence: Any,
        calibration: Any,
    ) -> None:
        self.unit = unit_of(y)
        measured = as_floats(y if self.unit is None else in_unit(y, self.unit, "one y"), "y")
        self.x, self.x_units = as_predictors(x)
        self.layout = layout = Layout(measured, arrays_in(self.x), stacked=self._stacked)
        self.y: Floats = layout.filled(layout.flatten(measured, "y"), 1.0)
        layout.refuse(np.isinf(self.y), self.y, "y", "mark a missing value with NaN")
        upper = layout.mask(upper_limits, "upper_limits")
        lower = layout.mask(lower_limits, "lower_limits")
        limits = self._either(upper, lower)
        implied = self._implied_errors(limits, limit_sigma, limit_confidence)
        if errors is None and limits is not None and implied is not None:
            layout.refuse(~limits, self.y, "y", "with a level for the limits, it needs an error")
            errors = np.nan
        self.noise = noise = _as_noise(errors)
        if impossible := noise.impossible(self.y):
            layout.refuse(impossible[0], self.y, "y", impossible[1])
        self.fitted = {key: name for key, name in noise.settings.items() if isinstance(name, str)}
        self._refuse_meaningless(limits, implied, x_errors)
        settings = {
            name: self._setting(name, given, limits, implied)
            for name, given in noise.settings.items()
            if name not in self.fitted
        }
        self.whitening: Whitening | None = None
        if noise.covariance is not None:
            from credfit.problem.covariance import factorise

            self.whitening, settings = factorise(self, settings), {}
        self.points = Points(noise, self.y, settings, upper, lower, layout.present)
        self.calibration: Calibration | None = None
        if calibration is not None:
            from credfit.problem.calibration import as_calibration

            self.calibration = as_calibration(calibration, layout)
        self.x_errors: XErrors | None = None
        if x_errors is not None:
            from credfit.problem.x_errors import as_x_errors

            self.x_errors = as_x_errors(self, x_errors, xy_correlation, x_components)
        elif xy_correlation is not None or x_components != 1:
            raise InputError("xy_correlation and x_components need x_errors")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def only_limits(self) -> bool:
        limits = self._either(self.points.upper, self.points.lower)
        return limits is not None and bool(limits.all())

    def _either(self, upper: Mask | None, lower: Mask | None) -> Mask | None:
        if upper is None or lower is None:
            return lower if upper is None else upper
        self.layout.refuse(upper & lower, self.y, "y", "it is marked as an upper and a lower limit")
        return upper | lower

    def _implied_errors(self, limits: Mask | None, sigma: Any, confidence: Any) -> Floats | None:
        """The noise that each y would imply, were it a limit at the stated level."""
        if sigma is not None and confidence is not None:
            raise InputError("give limit_sigma or limit_confidence, not both")
        if limits is None or (sigma is None and confidence is None):
            return None
        name = "limit_confidence" if sigma is None else "limit_sigma"
        level = self.layout.numbers(confidence if sigma is None else sigma, name)
        sigmas = normal_quantile(level) if sigma is None else level
        rule = "it must lie between 0.5 and 1" if sigma is None else "it must be positive"
        self.layout.refuse(limits & ~ERROR_BAR.allows(sigmas), level, name, rule)
        return np.abs(self.y) / np.where(limits, sigmas, 1.0)

    def _refuse_meaningless(self, limits: Mask | None, implied: Any, x_errors: Any) -> None:
        noise, name = self.noise, type(self.noise).__name__
        if noise.covariance is not None and (limits is not None or x_errors is not None):
            other = "x_errors" if limits is None else "limits"
            raise InputError(
                f"{other} cannot be combined with a covariance matrix, since they need points "
                "that are independent; state a shared error as calibration, or as a parameter"
            )
        if limits is not None and not noise.has_cdf:
            raise InputError(f"limits need a CDF: give {name} a log_cdf method")
        bars = {key for key, kind in noise.kinds.items() if kind is ERROR_BAR}
        if implied is not None and not bars - self.fitted.keys():
            raise InputError(
                f"limit_sigma and limit_confidence stand in for an error bar, and {noise!r} has "
                "no fixed one; leave them out"
            )

    def _setting(self, name: str, given: Any, limits: Mask | None, implied: Floats | None) -> Any:
        kind, layout = self.noise.kinds.get(name, ANY), self.layout
        is_bar = kind is ERROR_BAR
        what = "errors" if name == "sd" else f"{type(self.noise).__name__}'s {name}"
        is_pure = not kind.in_y_units or (kind is ANY and unit_of(given) == "")
        values = layout.numbers(given, what, None if is_pure else self.unit)
        if is_bar and limits is not None:
            unknown = limits & (np.isnan(values) | (values == 0))
            if implied is not None:
                values = np.where(unknown, implied, values)
                advice = "its error cannot follow from its level; give the error"
                layout.refuse(unknown & (implied == 0), self.y, "the limit", advice)
            else:
                advice = "give its noise, or its level as limit_sigma=3 or limit_confidence=0.95"
                layout.refuse(unknown, values, "the error of the limit", advice)
        if self.noise.covariance is not None:
            kind = kind._replace(may_be_low=True)
        layout.refuse(
            ~kind.allows(values), values, "the error" if name == "sd" else what, kind.rule
        )
        return layout.filled(values, 0.5) if is_bar or np.ndim(given) else float(values[0])

    def __repr__(self) -> str:
        if "_refusal" in vars(self):
            return f"Dataset({len(self.given['y'])} sources)"
        return f"Dataset({self.layout.count} points, {self.noise!r})"


class Sources(Dataset):
    """A Dataset whose y has the sources on its first axis. They share x and the calibration.

    Errors, noise settings and limit masks have y's shape, or that of one source.
    """

    _stacked = True


def as_dataset(x: Any, y: Any, errors: Any) -> Dataset:
    """What a call that takes ``x, y, errors`` or a Dataset was given."""
    if not isinstance(x, Dataset):
        if y is None:
            raise InputError("y is missing: give x and y, or a Dataset")
        return Dataset(x, y, errors)
    if y is not None or errors is not None:
        raise InputError("a Dataset already holds y and the errors; give neither beside it")
    return x


def _as_noise(errors: Any) -> Noise:
    if isinstance(errors, type) and issubclass(errors, Noise):
        raise InputError(f"give the noise its settings, as in {errors.__name__}(...)")
    if isinstance(errors, str):
        raise InputError(
            f"errors must be real numbers; to fit one by name, write Gaussian({errors!r})"
        )
    return errors if isinstance(errors, Noise) else Gaussian(errors)
