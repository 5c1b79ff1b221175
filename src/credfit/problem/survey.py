"""One model and many sources: the problem of a catalogue, and of each source by itself."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.errors import InputError
from credfit.noise import Noise
from credfit.priors import LogNormal, LogUniform, Normal, Prior, Uniform
from credfit.priors.adapters import as_prior
from credfit.priors.base import Relation
from credfit.problem.calibration import as_calibration
from credfit.problem.dataset import Dataset, Sources
from credfit.problem.given_priors import GivenPriors
from credfit.problem.layout import Layout
from credfit.problem.measurements import Measurements
from credfit.problem.part import Part
from credfit.problem.per_source import OwnPriors, PerSource, SourceData, column
from credfit.problem.predictors import as_predictors, map_arrays
from credfit.problem.signature import Signature, by_name, check_names
from credfit.problem.source_model import Differences, SourceModel, Stretch
from credfit.problem.statement import state
from credfit.units import conversion, unit_of

NO_DATA = "it has no data"


class Survey:
    """``priors`` holds those that all sources share, and ``own_priors`` the others."""

    def __init__(
        self, model: Callable[..., Any], data: SourceData, priors: Any, constants: Any
    ) -> None:
        self.model, self.data, count = model, data, len(data)
        priors, constants = by_name(priors, "priors"), by_name(constants, "constants")
        if twice := constants.keys() & GivenPriors(_shared(priors)).single.keys():
            raise InputError(f"{min(twice)!r} has both a prior and an entry in constants")
        self.priors = _shared(priors)
        self.own_priors = {
            name: OwnPriors(given, count, name)
            for name, given in priors.items()
            if name not in self.priors
        }
        self.constants = {
            name: column(getattr(given, "given", given), count, f"the constant {name!r}")
            for name, given in constants.items()
        }
        noise = data.arguments["errors"]
        fitted = noise.settings.values() if isinstance(noise, Noise) else ()
        of_noise = [name for name in fitted if isinstance(name, str)]
        signature = Signature(model, [*self.constants, *self.own_priors], 1)
        check_names(self.constants, [*signature.known, *signature.names, *of_noise], "constants")
        self._of_model = {*self.constants, *self.own_priors} <= {*signature.names}
        self._settle_calibration()

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: Indices) -> "Survey":
        part = copy.copy(self)
        part.data = self.data.take(rows)
        part.constants = {name: values[rows] for name, values in self.constants.items()}
        part.own_priors = {name: own.take(rows) for name, own in self.own_priors.items()}
        return part

    def obstacles(self) -> dict[int, str]:
        """Why some sources cannot be fitted at all."""
        found = dict.fromkeys(np.flatnonzero(self.data.counts == 0).tolist(), NO_DATA)
        for name, values in self.constants.items():
            for source in np.flatnonzero(~np.isfinite(values)).tolist():
                found.setdefault(source, f"its constant {name!r} is {values[source]}")
        return found

    def check_data(self) -> None:
        """Refuse bad errors or limits now, naming the source, rather than hours into a run."""
        arguments = self.data.arguments | {"x": None, "x_errors": None, "xy_correlation": None}
        if getattr(noise := arguments["errors"], "covariance", None) is not None:
            return  # factorising each source's matrix is a large part of the work itself
        shared_x = {} if self.data.own_x else {"x": self.data.arguments["x"]}
        Sources(y=self.data.y, **arguments | shared_x | {"errors": noise, "x_components": 1})

    def priors_of(self, source: int) -> dict[Any, Any]:
        """As a fit of that source alone would be given them, constants included."""
        own = {name: each[source] for name, each in (self.own_priors | self.constants).items()}
        return self.priors | own

    def alone(self, source: int) -> tuple[Part, GivenPriors]:
        dataset = Dataset(**self.data.one(source))
        return Part("", self.model, dataset), GivenPriors(self.priors_of(source))

    def likelihood_of(self, source: int) -> Measurements:
        part, priors = self.alone(source)
        return state([part], priors, {}, logarithms=True)[0]

    def together(self) -> tuple[Measurements, Differences] | None:
        """The likelihood of all the sources at once; None if they differ too much for that."""
        arguments = dict(self.data.arguments)
        is_own = bool(self.constants or self.own_priors)
        is_tied = any(isinstance(given, Relation) for given in self.priors.values())
        if arguments.get("x_errors") is not None or not self._of_model or (is_own and is_tied):
            return None
        stretches = {name: _stretch(name, own, len(self)) for name, own in self.own_priors.items()}
        own_x = None
        if self.data.own_x:
            whole = map_arrays(arguments["x"], _without_gaps)
            own_x, arguments["x"] = as_predictors(whole)[0], map_arrays(whole, lambda a: a[0])
        dataset = Sources(y=self.data.y, **arguments)
        if None in stretches.values() or self._has_own_defaults(dataset):
            return None
        constants = {name: np.asarray(values) for name, values in self.constants.items()}
        differences = Differences(len(self), own_x, constants, stretches)  # type: ignore[arg-type]
        part = Part("", self.model, dataset, bind=partial(SourceModel, differences))
        return state([part], GivenPriors(self.priors_of(0)), {}, logarithms=True)[0], differences

    def ignores_gaps(
        self, together: Measurements, differences: Differences, sources: Indices, values: Floats
    ) -> bool:
        """Whether filling up the x of the shortest of these sources leaves its fit as it was.

        ``values`` are (sources, parameters, count), as ``together`` takes them.
        """
        if not self.data.own_x:
            return True
        row = self.data.counts[sources].argmin(keepdims=True)
        source, values = sources[row], values[row, :, :3]
        own = differences.own_values(together.parameters, values, source)[0]
        alone = self.likelihood_of(int(source[0]))
        alone.bind(own)
        return np.allclose(together(values[0], source.repeat(3)), alone(own), 1e-9, 1e-4)

    def _has_own_defaults(self, dataset: Dataset) -> bool:
        """Whether the noise would derive a prior from each source's own errors."""
        settings = {**dataset.noise.settings, **dataset.points.settings}
        arrays = {name: 2 * value for name, value in settings.items() if np.ndim(value)}
        if all(np.ptp(value) == 0 for value in arrays.values()):
            return False
        prior = dataset.noise.default_prior
        return any(
            prior(setting, settings) != prior(setting, settings | arrays)
            for setting, name in dataset.fitted.items()
            if name not in self.priors
        )

    def _settle_calibration(self) -> None:
        """Give every source the same factors, whichever bands and limits it has itself."""
        arguments = self.data.arguments
        if arguments.get("calibration") is None:
            return
        layout = Layout(np.zeros(self.data.y.shape[1:]), [], stacked=False)
        arguments["calibration"] = found = as_calibration(arguments["calibration"], layout)
        limits = (arguments.get(name) for name in ("upper_limits", "lower_limits"))
        if found is not None and any(np.any(np.asarray(marked) == 1) for marked in limits):
            self.priors = found.priors | self.priors


def as_survey(
    model: Callable[..., Any], x: Any, y: Any, errors: Any, priors: Any, constants: Any
) -> Survey:
    """What a call that takes ``x, y, errors`` or a Dataset was given."""
    if not isinstance(x, Dataset):
        if y is None:
            raise InputError("y is missing: give x and y, or a Dataset")
        return Survey(model, SourceData({"x": x, "y": y, "errors": errors}), priors, constants)
    if y is not None or errors is not None:
        raise InputError("a Dataset already holds y and the errors; give neither beside it")
    return Survey(model, SourceData(x.given), priors, constants)


def _shared(priors: Mapping[Any, Any]) -> dict[Any, Any]:
    return {name: given for name, given in priors.items() if not isinstance(given, PerSource)}


def _without_gaps(x: Any) -> Any:
    """Where a source has no point, the model gets the x of its point before, or of its first."""
    rows = x.reshape(len(x), -1)
    known = ~np.isnan(rows)
    places = np.where(known, np.arange(rows.shape[1]), known.argmax(axis=1)[:, None])
    return np.take_along_axis(rows, np.maximum.accumulate(places, axis=1), axis=1).reshape(x.shape)


def _stretch(name: str, own: OwnPriors, count: int) -> Stretch | None:
    """None unless the priors are all of one kind, and differ only in place and size."""
    given = [own[source] for source in range(count)]
    priors = [as_prior(name, each) for each in given]
    first = priors[0]
    if not isinstance(first, Uniform | Normal | LogNormal) or first.periodic:
        return None
    if any(type(prior) is not type(first) for prior in priors):
        return None
    if any(conversion(unit_of(each), unit_of(given[0]), name) != 1 for each in given):
        return None
    places, sizes = np.array([(_place(prior), prior.width) for prior in priors]).T  # type: ignore[union-attr,arg-type]
    if not np.isfinite(sizes).all():
        return None
    scale: Floats = sizes / sizes[0]
    return Stretch(places - scale * places[0], scale, isinstance(first, LogUniform | LogNormal))


def _place(prior: Prior) -> float:
    if isinstance(prior, Uniform):
        return prior.bounds[0]
    return prior.mean if isinstance(prior, Normal) else float(np.log(prior.median))  # type: ignore[attr-defined]
