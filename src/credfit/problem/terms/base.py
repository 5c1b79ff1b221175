"""What every data set's likelihood has: a bound model, its derivatives, and the noise's inputs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.differences import Expansion
from credfit.errors import InputError
from credfit.noise.base import ANY
from credfit.problem.dual import SEED, Dual
from credfit.problem.function import BatchingFailed
from credfit.problem.hazards import refuse_hazards
from credfit.problem.model import Model
from credfit.problem.parameters import Parameters
from credfit.problem.part import Part
from credfit.problem.points import Points
from credfit.problem.predictors import arrays_in
from credfit.problem.signature import Signature
from credfit.units import conversion

_LEAST_KEPT = 48  # points, when thinning


class Input(NamedTuple):
    """A number that is a parameter times ``factor`` or, without a slot, just ``factor``."""

    slot: int | None
    factor: float

    def __call__(self, columns: Any) -> Any:
        if self.slot is None:
            return self.factor
        return columns[self.slot] if self.factor == 1 else columns[self.slot] * self.factor


class Term(ABC):
    """One data set's factor in the likelihood.

    ``values`` are (parameters, rows), and ``sources`` says whose data each row is held against.
    Results for each point are (rows, points).
    """

    function: Model
    log_concave = False  # in the model's output
    additive = False  # the search may solve for linear parameters
    approximate = False
    has_curve = True  # the model is needed at the data's own x, and nowhere else
    is_quadratic = False  # the likelihood follows from a fixed sum of squared residuals
    least_rows = 1
    tuning: Any = None  # plain values that a run settles, and a saved result must keep

    def __init__(self, part: Part, signature: Signature, parameters: Parameters) -> None:
        self.part, self.dataset, self.parameters = part, part.dataset, parameters
        self.signature = self._given_signature = signature
        self.notes = list(part.dataset.notes)
        self.size = self.dataset.layout.size
        self._picks: Indices | slice = self.dataset.layout.used
        self.points = self.dataset.points
        inputs = {name: self._setting(name, given) for name, given in self.dataset.fitted.items()}
        self.fitted = {name: found for name, found in inputs.items() if found.slot is not None}
        if fixed := {name: found.factor for name, found in inputs.items() if found.slot is None}:
            self.points = self.points._replace(settings={**self.points.settings, **fixed})

    def log_likelihood(self, values: Floats, sources: Indices | None) -> Floats:
        """(rows,); NaN where the model is."""
        return self.of_curve(self.curve(values, sources), values, sources)

    @abstractmethod
    def of_curve(self, curve: Floats, values: Floats, sources: Indices | None) -> Floats:
        """``log_likelihood``, given what ``curve`` returned."""

    def whitened(self, vectors: Floats) -> Floats:
        """If ``is_quadratic``: (rows, points), in units whose squares ``of_squares`` takes."""
        raise NotImplementedError

    def of_squares(self, squares: Floats, values: Floats) -> Floats:
        """If ``is_quadratic``: ``log_likelihood``, given the sums of squared residuals."""
        raise NotImplementedError

    def weights(self, curve: Floats, values: Floats) -> Floats:
        """Roughly one over each point's noise, for one curve and its column of values."""
        points = self._points(values[..., None], None)
        spread = points.noise.spread(curve[None], **points.settings)
        weights: Floats = 1 / np.broadcast_to(spread, (1, len(curve)))[0]
        return weights

    def function_at(self, chosen: Indices, values: Floats, expected: Floats) -> Model | None:
        """The model at some of the points in use, if that gives what is expected there."""
        if self.function.outputs != self.dataset.layout.size:  # it is spread over y
            return None
        outputs = chosen if isinstance(self._picks, slice) else self._picks[chosen]
        return self.function.at_outputs(outputs, values, expected)

    @abstractmethod
    def linearise(
        self, points: Floats, steps: Floats | None, exact: bool, sources: Indices | None
    ) -> Expansion:
        """Expand around ``points`` (rows, parameters). ``steps`` are for any differences."""

    @abstractmethod
    def pointwise(self, values: Floats, sources: Indices | None) -> Floats:
        """Each point's log likelihood given all the others; zero where it is missing."""

    @abstractmethod
    def residuals(self, values: Floats, sources: Indices | None) -> Floats:
        """Independent and about standard normal if the model is right; NaN where missing."""

    @abstractmethod
    def simulate(self, values: Floats, sources: Indices | None, rng: np.random.Generator) -> Floats:
        """A new measurement of each point, limits included; NaN where it is missing."""

    def use(self, points: Points) -> None:
        """Take other measurements of the same points."""
        self.points = points

    def predict(self, values: Floats, sources: Indices | None = None) -> Floats:
        """The model at the points in use."""
        return self.curve(values, sources)

    def adequacy(self, values: Floats, sources: Indices | None) -> Any:
        """1 where chi-square is as small as the errors promise, else -1; 0 if that is moot."""
        noise = self.dataset.noise
        if self.fitted or not noise.has_cdf:
            return 0.0
        squares = np.nansum(self.residuals(values, sources) ** 2, axis=1)
        return judged(squares / noise.mean_square, self.points.at(sources).count)

    @property
    def abscissa(self) -> Floats | None:
        """The x of each point in use, if that is one number."""
        predictors, layout = arrays_in(self.dataset.x), self.dataset.layout
        if len(predictors) != 1 or predictors[0].size != layout.size:
            return None
        x: Floats = predictors[0].ravel()[layout.used]
        return x if x.dtype.kind in "fi" else None

    def leaves_no_pattern(self, values: Floats, sources: Indices | None) -> Mask:
        """Whether the model explains most of y, and neighbouring residuals are unrelated."""
        points = self.points.at(sources)
        misfit = np.nan_to_num(points.masked(points.y - self.predict(values, sources)))
        varied = points.masked(
            points.y - (points.masked(points.y).sum(-1) / points.count)[..., None]
        )
        # Few points could hide a pattern, so there the model must explain more.
        most = np.minimum(0.5, points.count / 50) * np.vecdot(varied, varied)
        scores = np.nan_to_num(self.residuals(values, sources))
        if (x := self.abscissa) is not None:
            scores = scores[:, x.argsort(kind="stable")]
        likeness = np.vecdot(scores[:, 1:], scores[:, :-1]) / np.vecdot(scores, scores)
        is_random = (likeness < 2 / np.sqrt(points.count)) & (np.abs(scores).max(axis=1) < 5)
        result: Mask = is_random & (np.vecdot(misfit, misfit) < most)
        return result

    @property
    def may_thin(self) -> bool:
        """Whether ``keep_only`` leaves the likelihood of those points."""
        return False

    def thinned(self, share: float, values: Floats, rng: np.random.Generator) -> Self:
        """With about this share of the points if they stand alone, as tested at ``values``."""
        count = self.dataset.layout.count
        kept = max(round(share * count), _LEAST_KEPT)
        if 2 * kept > count or not self.may_thin:
            return self
        # One from each stretch, at random: an even comb would alias.
        chosen = ((np.arange(kept) + rng.random(kept)) * (count / kept)).astype(np.intp)
        chosen = np.unique([0, *chosen.clip(0, count - 1).tolist(), count - 1])
        function = self.function_at(chosen, values, self.curve(values)[:, chosen])
        if function is None:
            return self
        part = copy.copy(self)
        part.function, part._picks = function, slice(None)
        part.keep_only(chosen)
        return part

    def keep_only(self, chosen: Indices) -> None:
        self.size = self.size * len(chosen) // self.dataset.layout.size
        self.use(self.points.only(chosen))

    def refine(self, values: Floats, sources: Indices | None, tolerance: float) -> bool:
        return False

    def bind(self, probes: Floats) -> None:
        """Call the model for the first time, to learn how its output lines up with y."""
        dataset, layout = self.dataset, self.dataset.layout
        units = dataset.unit, *dataset.x_units, *self.parameters.units.values()
        if any(unit is not None for unit in units):
            from credfit.problem.model_units import without_units

            self.signature, assumed = without_units(
                self._given_signature, self.parameters, dataset, probes
            )
            self.notes = [*dataset.notes, *assumed]
        refuse_hazards(self.signature, self.parameters, dataset, probes)
        self.function = self.part.bind(self.signature, self.parameters, dataset.x, probes)
        order = np.arange(self.function.outputs).reshape(self.function.shape)
        conformed = layout.conform(order, "the model's output")
        self._picks = layout.used if order.size == layout.size else conformed.ravel()[layout.used]

    def curve(self, values: Floats, sources: Indices | None = None) -> Floats:
        """The model wherever this term needs it."""
        curve = self.function(self.function.tagged(values, sources))
        if isinstance(self._picks, slice):
            return curve[:, self._picks]
        return curve.take(self._picks, axis=1)  # indexing would leave the rows interleaved

    def _dual_curve(
        self, points: Floats, values: Floats, steps: Floats | None, sources: Indices | None = None
    ) -> Dual:
        """``curve``, with its derivatives by coordinate."""
        if steps is not None and not self.function.differentiable:
            return self._differenced(points, steps, sources)
        try:
            curve, derivatives = self.function.differentiate(self.function.tagged(values, sources))
        except Exception as error:
            raise BatchingFailed from error
        for index, derivative in derivatives.items():
            derivatives[index] = derivative[:, self._picks]
            if self.parameters.logarithmic[index]:
                derivatives[index] = derivatives[index] * values[index, :, None]
        return Dual(curve[:, self._picks], derivatives)

    def _differenced(self, points: Floats, steps: Floats, sources: Indices | None) -> Dual:
        varied = self.function.slots
        stencil = np.repeat(points.T[:, :, None], len(varied) + 1, axis=2)
        stencil[varied, :, np.arange(1, len(varied) + 1)] += steps.T[varied]
        taken = ((points + steps) - points)[:, varied, None]
        owners = None if sources is None else sources.repeat(len(varied) + 1)
        curves = self.curve(self.parameters.values(stencil.reshape(len(stencil), -1)), owners)
        curves = curves.reshape(len(points), len(varied) + 1, -1)
        slopes = (curves[:, 1:] - curves[:, :1]) / taken
        return Dual(curves[:, 0], dict(zip(varied, slopes.transpose(1, 0, 2), strict=True)))

    def _dual_columns(self, values: Floats) -> Sequence[Dual]:
        """Each parameter as (rows, 1), with its derivative by its coordinate."""
        return [
            Dual(column, {index: column if self.parameters.logarithmic[index] else SEED})
            for index, column in enumerate(values[..., None])
        ]

    def _points(self, columns: Any, sources: Indices | None) -> Points:
        """The data of each row, with the fitted settings filled in."""
        points = self.points.at(sources)
        if not self.fitted:
            return points
        fitted = {name: found(columns) for name, found in self.fitted.items()}
        return points._replace(settings={**points.settings, **fitted})

    def _input(self, name: str, unit: Any) -> Input:
        """The parameter that this data set knows as ``name``, converted to ``unit``."""
        name, parameters = self.signature.aliases.get(name, name), self.parameters
        factor = conversion(parameters.units.get(name), unit, f"the prior of {name!r}")
        if name in parameters.fixed:
            return Input(None, parameters.fixed[name] * factor)
        return Input(parameters.rows_of(name)[0], factor)

    def _setting(self, setting: str, name: str) -> Input:
        kind, parameters = self.dataset.noise.kinds.get(setting, ANY), self.parameters
        known_as, unit = self.signature.aliases.get(name, name), self.dataset.unit
        if not kind.in_y_units:
            unit = None
        elif unit is not None and kind is not ANY:
            parameters.units.setdefault(known_as, getattr(unit, "function_unit", unit))
        found = self._input(name, unit)
        if found.slot is None:
            if not kind.allows(np.array(found.factor)):
                rule = kind.rule.replace("errors", "it")
                raise InputError(f"{known_as} is fixed at {found.factor:g}, but {rule}")
        else:
            low, high = (end * found.factor for end in parameters.priors[found.slot].support)
            if low < kind.low or high > kind.high:
                raise InputError(
                    f"the prior of {known_as!r} must stay between {kind.low:g} and {kind.high:g}; "
                    "cut it with credfit.priors.Truncated"
                )
        return found


def judged(squares: Any, count: Any) -> Any:
    return np.where(squares < count + 4 * np.sqrt(2 * count), 1.0, -1.0)
