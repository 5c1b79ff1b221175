"""One model and many sources: the problem of a catalogue, and of each source by itself."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.errors import InputError
from credfit.noise import Noise
from credfit.priors import Constraint, Normal, Prior
from credfit.priors.base import Relation
from credfit.problem.calibration import as_calibration
from credfit.problem.dataset import Dataset, Sources, as_dataset
from credfit.problem.given_priors import GivenPriors
from credfit.problem.layout import Layout
from credfit.problem.measurements import Measurements
from credfit.problem.own_priors import OwnPriors, refuse_unmarked
from credfit.problem.part import Part
from credfit.problem.per_source import PerSource, SourceData, column
from credfit.problem.predictors import arrays_in, as_predictors, map_arrays
from credfit.problem.prior_maps import Warp, stretch_onto
from credfit.problem.signature import Signature, by_name, check_names
from credfit.problem.source_model import Differences, SourceModel, constant_of
from credfit.problem.statement import state
from credfit.units import with_unit

NO_DATA = "it has no data"


class Survey:
    """``priors`` holds those that all sources share, and ``own_priors`` the others.

    A prior that fixes a parameter at a number for each source is among the ``constants``.
    """

    notes: tuple[str, ...] = ()

    def __init__(
        self, model: Callable[..., Any], data: SourceData, priors: Any, constants: Any
    ) -> None:
        self.model, self.data, count = model, data, len(data)
        if hasattr(constants, "columns"):  # a table
            constants = {name: constants[name] for name in constants.columns}
        priors, constants = by_name(priors, "priors"), by_name(constants, "constants")
        if twice := constants.keys() & {*priors, *GivenPriors(_shared(priors)).single}:
            raise InputError(f"{min(twice)!r} has both a prior and an entry in constants")
        self.priors = _shared(priors)
        refuse_unmarked(self.priors, count)
        own = {name: given for name, given in priors.items() if name not in self.priors}
        constants = {**constants, **{name: each for name, each in own.items() if each.is_numbers}}
        self.own_priors = {
            name: OwnPriors(given, count, name)
            for name, given in own.items()
            if name not in constants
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
        for name, own in self.own_priors.items():
            for source in own.undefined():
                found.setdefault(source, f"its prior of {name!r} has a setting that is NaN")
        return found

    def check_data(self) -> None:
        """Refuse bad errors or limits now, naming the source, rather than hours into a run."""
        arguments: dict[str, Any] = dict(self.data.arguments, x_errors=None, xy_correlation=None)
        if getattr(arguments["errors"], "covariance", None) is not None:
            return  # factorising each source's matrix is a large part of the work itself
        arguments |= {"x": None if self.data.own_x else arguments["x"], "x_components": 1}
        Sources(y=self.data.y, **arguments)

    def priors_of(self, source: int) -> dict[Any, Any]:
        """As a fit of that source alone would be given them, constants included."""
        own = {name: each[source] for name, each in self.own_priors.items()}
        own |= {name: constant_of(each, source) for name, each in self.constants.items()}
        return self.priors | own

    def alone(self, source: int) -> tuple[Part, GivenPriors]:
        dataset = Dataset(**self.data.one(source))
        return Part("", self.model, dataset), GivenPriors(self.priors_of(source))

    def likelihood_of(self, source: int) -> Measurements:
        part, priors = self.alone(source)
        return state([part], priors, {}, logarithms=True)[0]

    def prior_faults(self) -> dict[int, str]:
        """The sources whose own priors cannot be made, which takes making them all."""
        return {source: why for own in self.own_priors.values() for source, why in own.faults()}

    def together(self, *, may_warp: bool = False) -> tuple[Measurements, Differences] | None:
        """The likelihood of all the sources at once; None if they differ too much for that.

        Whoever says ``may_warp`` must apply each warp's correction.
        """
        arguments = dict(self.data.arguments)
        if arguments.get("x_errors") is not None or not self._of_model or self._is_tied():
            return None
        priors, stretches, warps = self.priors_of(0), {}, {}
        for name, own in self.own_priors.items():
            made = [prior for prior in own.made() if isinstance(prior, Prior)]
            if len(made) < len(self):
                return None
            if (stretch := stretch_onto(made)) is not None:
                stretches[name] = stretch
            elif may_warp and Warp.suits(made):
                warps[name] = Warp(made)
                priors[name] = Normal(*with_unit(np.array([0.0, 1.0]), made[0].unit))
            else:
                return None
        own_x = None
        if self.data.own_x:
            whole = map_arrays(arguments["x"], _without_gaps)
            own_x, arguments["x"] = as_predictors(whole)[0], map_arrays(whole, lambda a: a[0])
        dataset = Sources(y=self.data.y, **arguments)
        if self._has_own_defaults(dataset):
            return None
        constants = {name: np.asarray(values) for name, values in self.constants.items()}
        differences = Differences(len(self), own_x, constants, stretches, warps)
        part = Part("", self.model, dataset, bind=partial(SourceModel, differences))
        return state([part], GivenPriors(priors), {}, logarithms=True)[0], differences

    def ignores_gaps(
        self, together: Measurements, differences: Differences, sources: Indices, values: Floats
    ) -> bool:
        """Whether filling up x leaves the fit as it was, for those with most gaps of each kind.

        ``values`` are (sources, parameters, count), as ``together`` takes them.
        """
        rows = set()
        for x in arrays_in(self.data.arguments["x"]) if self.data.own_x else ():
            gaps = np.isnan(np.asarray(x)[sources]).reshape(len(sources), -1)
            inner = gaps[:, :-1] & ~gaps[:, 1:]
            for counts in gaps.sum(axis=1), inner.sum(axis=1), gaps[:, 0]:
                rows |= {int(counts.argmax())} if counts.any() else set()
        for row in sorted(rows):
            source, shared = sources[[row]], values[[row], :, :3]
            own = differences.own_values(together.parameters, shared, source)[0]
            alone = self.likelihood_of(int(source[0]))
            alone.bind(own)
            if not np.allclose(together(shared[0], source.repeat(3)), alone(own), 1e-9, 1e-4):
                return False
        return True

    def _is_tied(self) -> bool:
        """Whether a shared order or constraint takes in something that differs by source."""
        own = {*self.constants, *self.own_priors}
        for key, given in self.priors.items():
            if isinstance(given, Constraint):
                key = Signature(given.condition, own).names
            if isinstance(given, Relation) and own.intersection(key):
                return True
        return False

    def _has_own_defaults(self, dataset: Dataset) -> bool:
        """Whether the noise would derive a prior from each source's own errors."""
        settings = {**dataset.noise.settings, **dataset.points.settings}
        arrays = {name: 2 * value for name, value in settings.items() if np.ndim(value)}
        if all(np.ptp(value) == 0 for value in arrays.values()) or (
            dataset.layout.present is None and all(value.ndim == 1 for value in arrays.values())
        ):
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
    if y is not None and not isinstance(x, Dataset):
        return Survey(model, SourceData({"x": x, "y": y, "errors": errors}), priors, constants)
    dataset = as_dataset(x, y, errors)
    survey = Survey(model, SourceData(dataset.given), priors, constants)
    survey.notes = dataset.notes
    return survey


def _shared(priors: Mapping[Any, Any]) -> dict[Any, Any]:
    return {name: given for name, given in priors.items() if not isinstance(given, PerSource)}


def _without_gaps(x: Any) -> Any:
    """Where a source has no point, the model gets the x of its point before, or of its first."""
    rows = x.reshape(len(x), -1)
    known = ~np.isnan(rows)
    places = np.where(known, np.arange(rows.shape[1]), known.argmax(axis=1)[:, None])
    return np.take_along_axis(rows, np.maximum.accumulate(places, axis=1), axis=1).reshape(x.shape)
