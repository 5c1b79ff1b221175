"""Errors in x, with each point's true x put where it makes that point likeliest."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import EPSILON
from credfit.engine.differences import Expansion
from credfit.errors import InputError
from credfit.noise.base import ANY, LOG_ROOT_TAU
from credfit.noise.slopes import MODEL
from credfit.problem.dual import Dual
from credfit.problem.function import BatchingFailed, agree
from credfit.problem.measurements import Measurements
from credfit.problem.model import Model
from credfit.problem.parameters import Parameters
from credfit.problem.part import Part
from credfit.problem.points import Points, of_sources
from credfit.problem.signature import Signature
from credfit.problem.terms.base import Term
from credfit.problem.terms.independent import Independent, assembled, chained

_SECANT = 1e-5  # of an x error
_SETTLED = 1e-13  # the log likelihood that a point may still gain
_ITERATIONS = 40


def with_true_x(likelihood: Measurements, parts: Sequence[Part]) -> Measurements:
    """Give back their errors in x to the ``parts`` that were stated without them."""
    terms = [
        term if part.dataset.x_errors is None else ProfiledX(part, term.signature, term.parameters)
        for term, part in zip(likelihood.terms.values(), parts, strict=True)
    ]
    return Measurements(terms, likelihood.parameters)


class _Moved(Model):
    """A model whose rows can each have their own x. Rows next to each other may share one."""

    layouts = ("tiled",)
    _places: Floats | None = None

    def at(self, places: Floats) -> Self:
        moved = copy.copy(self)
        moved._places = places
        return moved

    def __call__(self, values: Floats) -> Floats:
        if self._places is None:
            return super().__call__(values)
        if self.layout is not None:
            try:
                return self._call_batch(values.copy(), self.layout)
            except Exception as error:
                raise BatchingFailed from error
        results, one = np.empty((values.shape[1], self._places.shape[1])), copy.copy(self)
        for row, x in enumerate(self._batch_x(len(results), None)):
            order = x.argsort()  # as an ODE solver needs
            one._x = x[order]
            results[row, order] = one.loop(values[:, row : row + 1])[0]
        return results

    def _batch_x(self, rows: int, layout: str | None) -> Any:
        if self._places is None:
            return super()._batch_x(rows, layout)
        return np.repeat(self._places, rows // len(self._places), axis=0)


class _Found(NamedTuple):
    """Each is (rows, points). Offsets and rises are per x error."""

    offset: Floats  # of the true x from the measured one
    model: Floats
    rise: Floats
    log_terms: Floats


class ProfiledX(Independent):
    """The likelihood at the best true x, found by Newton's steps from the measured one.

    The true x soak up scatter, so a fitted width would shrink to nothing. Cox and Reid's
    adjustment undoes that. It is taken at the slopes that ``settle`` saw, and not at the trial
    ones, which would bias them toward zero.
    """

    function: _Moved

    def __init__(self, part: Part, signature: Signature, parameters: Parameters) -> None:
        super().__init__(part, signature, parameters)
        assert self.dataset.x_errors is not None
        self.x, self._sd, self._correlation = self.dataset.x_errors[:3]
        self.log_concave = self.additive = False
        self.size = 2 * len(self.x)
        kinds = self.dataset.noise.kinds
        self.widths = [name for name in self.fitted if kinds.get(name, ANY).is_width]
        rough_slope = self.points.y.std() / np.sqrt(self.x.var() + np.mean(self._sd**2))
        self.tuning = rough_slope * self._sd  # how far each x error moves the model

    def bind(self, probes: Floats) -> None:
        self._picks = self.dataset.layout.used
        super().bind(probes)
        whole, picks, half = self.function, self._picks, len(self.x) // 2 + 1
        try:
            part = _Moved(self.signature, self.parameters, np.sort(self.x[:half]), probes)
            found = part.at(self.x[None, :half])(probes[:, :3])
            is_pointwise = agree(found, whole.loop(probes[:, :3])[:, picks][:, :half], 1e-4)
        except (ValueError, IndexError, TypeError):
            is_pointwise = False
        if not is_pointwise:
            raise InputError(
                "with x_errors the model is evaluated at other x, so its value at each x must "
                "depend on that x alone"
            )
        self.function = _Moved(self.signature, self.parameters, np.sort(self.x), probes)
        self._picks = np.arange(len(self.x)) % self.function.outputs

    def settle(self, values: Floats, sources: Indices | None) -> Floats:
        """Take the adjustment's slopes from one parameter set for each source.

        Returns those sets with their widths raised from zero, which no slope leads away from.
        """
        rise = np.nan_to_num(self._solve(values, sources).rise)
        self.tuning, values = rise if sources is not None else rise[0], values.copy()
        for name in self.widths:
            slot, factor = self.fitted[name]
            if self.dataset.noise.kinds[name].in_y_units:
                values[slot] = np.maximum(values[slot], 0.3 * np.abs(rise).mean(axis=1) / factor)
        return values

    def replica(
        self, values: Floats, truths: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """New y and x for each of ``truths``, around the true x that one set of values implies."""
        offset = self._solve(values, None).offset
        places = self.x + offset * self._sd
        points, tilt = self._conditional(values[..., None], None)
        slips = rng.standard_normal((truths.shape[1], len(self.x)))
        model = self._model(truths, places) + tilt * slips
        y = points.noise.simulate(rng, model, **points.settings)
        return np.asarray(y, dtype=float), places + slips * self._sd

    def log_likelihood(self, values: Floats, sources: Indices | None) -> Floats:
        total: Floats = self.pointwise(values, sources).sum(axis=1)
        return total

    def pointwise(self, values: Floats, sources: Indices | None) -> Floats:
        found, (points, _) = (
            self._solve(values, sources),
            self._conditional(values[..., None], sources),
        )
        terms: Floats = found.log_terms + self._adjustment(points, sources)
        return terms

    def adequacy(self, values: Floats, sources: Indices | None) -> Any:
        return Term.adequacy(self, values, sources)

    def residuals(self, values: Floats, sources: Indices | None) -> Floats:
        found, (points, _) = (
            self._solve(values, sources),
            self._conditional(values[..., None], sources),
        )
        in_y = points.residuals(found.model)
        return np.copysign(np.hypot(in_y, found.offset), in_y)

    def linearise(
        self, points: Floats, steps: Floats | None, exact: bool, sources: Indices | None
    ) -> Expansion:
        # At the best true x, their own movement does not change the gradient.
        values = self.parameters.values(points.T)
        found, columns = self._solve(values, sources), self._dual_columns(values)
        moved = copy.copy(self)
        moved.function = self.function.at(of_sources(self.x, sources) + found.offset * self._sd)
        curve = self._calibrated(moved._dual_curve(points, values, steps), columns)
        model = Dual(found.model, curve.derivatives)
        log_y, slopes, blocks = chained(self._conditional(columns, sources)[0], model)
        kept = 1 / (1 + (found.rise * slopes[MODEL].shared) ** 2)
        shares = [np.sqrt(kept), *[kept] * (len(blocks) - 1)]
        roots = [
            {index: entries * share for index, entries in block.items()}
            for block, share in zip(blocks, shares, strict=True)
        ]
        data = self._conditional(values[..., None], sources)[0]
        adjustment, gradient = self._adjustment(data, sources), log_y.derivatives
        for name in self.widths:
            wider = data._replace(settings={**data.settings, name: data.settings[name] * 1.000001})
            rate = (self._adjustment(wider, sources) - adjustment) * 1e6
            slot = self.fitted[name].slot
            assert slot is not None
            scale = 1.0 if self.parameters.logarithmic[slot] else values[slot, :, None]
            gradient[slot] = gradient[slot] + rate / scale
        return assembled(points, Dual(found.log_terms + adjustment, gradient), roots)

    def _adjustment(self, points: Points, sources: Indices | None) -> Any:
        if not self.widths:
            return 0.0
        spread = points.noise.spread(points.y, **points.settings)
        return points.masked(-0.5 * np.log1p((of_sources(self.tuning, sources) / spread) ** 2))

    def _conditional(self, columns: Any, sources: Indices | None) -> tuple[Points, Any]:
        """The noise in y once that in x is known, and how far an x error shifts y with it."""
        points = self._points(columns, sources)
        if self._correlation is None:
            return points, 0.0
        sd = points.settings["sd"]
        narrower = {**points.settings, "sd": sd * np.sqrt(1 - self._correlation**2)}
        return points._replace(settings=narrower), self._correlation * sd

    def _model(self, values: Floats, places: Floats) -> Any:
        return self._calibrated(self.function.at(places)(values)[:, self._picks], values[..., None])

    def _solve(self, values: Floats, sources: Indices | None) -> _Found:
        points, tilt = self._conditional(values[..., None], sources)
        x, sd = of_sources(self.x, sources), self._sd
        log_height = np.where(sd > 0, -np.log(sd) - LOG_ROOT_TAU, 0.0)

        def look(offset: Floats) -> _Found:
            places = x + offset * sd
            beside = places + np.copysign(
                np.maximum(_SECANT * sd, 1e4 * EPSILON * abs(places)), places
            )
            model = self._model(values, places)
            slope = (self._model(values, beside) - model) / (beside - places)
            model = model - tilt * offset
            log_terms = points.log_terms(model) + points.masked(log_height - 0.5 * offset**2)
            return _Found(offset, model, np.where(sd > 0, slope * sd - tilt, 0.0), log_terms)

        here = look(np.zeros((values.shape[1], len(sd))))
        reach: Floats = np.ones(1)
        for _ in range(_ITERATIONS):
            score, stiffness, _ = points.slopes(here.model, ())[MODEL]
            pull = score * here.rise - here.offset
            step = np.nan_to_num(reach * pull / (1 + (stiffness * here.rise) ** 2))
            going = step * pull > _SETTLED * (1 + np.abs(here.log_terms))
            if not going.any():
                break
            there = look(here.offset + step * going)
            gain = there.log_terms - here.log_terms
            here = _Found(*(np.where(gain > 0, *pair) for pair in zip(there, here, strict=True)))
            # The step that a parabola through this one's gain would have called for.
            better = reach / np.clip(2 * (1 - gain / (step * pull)), 0.5, 5)
            reach = np.where(going, np.where(np.isfinite(better), better, reach / 5), reach)
        return here
