"""Errors in x, integrated over each point's true x.

Each point's likelihood is a weighted sum over a leading axis of *branches*. For a model that
is straight across the error bars, a branch is one Gaussian of the true x's distribution, in
closed form. Otherwise it is a node of an even grid around the measured x. On such smooth
integrands the trapezoid rule converges exponentially, and it misses no second crossing.
"""

import copy
import functools
from typing import Any, NamedTuple, Self

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import EPSILON, categories, log_sum, normalised
from credfit.engine.differences import Expansion
from credfit.errors import InputError
from credfit.noise.slopes import MODEL
from credfit.problem.dual import Dual, each_array
from credfit.problem.function import agree
from credfit.problem.likelihood import CHUNK_VALUES
from credfit.problem.model import Model
from credfit.problem.parameters import Parameters
from credfit.problem.part import Part
from credfit.problem.points import Points
from credfit.problem.signature import Signature
from credfit.problem.terms.base import Term
from credfit.problem.terms.independent import Independent, assembled, chained, log_bad
from credfit.problem.terms.population import Population, log_normal

_SECANT = 0.1  # of an x error
_MOST_NODES = 4000
_AIM = 0.01  # in the log likelihood of all points together
_NOTHING = -1e280  # the log likelihood where the model is undefined


class _Grid(NamedTuple):
    """In units of each point's x error."""

    reach: float = 5.0
    spacing: float = 0.9

    @property
    def offsets(self) -> Floats:
        steps = round(self.reach / self.spacing)
        return self.spacing * np.arange(-steps, steps + 1.0)


class _Branches(NamedTuple):
    """Arrays or dual numbers of shape (branches, rows, points)."""

    log_weight: Any  # with the density of the measured x in it
    model: Any
    points: Points


class UncertainX(Independent):
    approximate = True
    has_curve = False

    def __init__(self, part: Part, signature: Signature, parameters: Parameters) -> None:
        super().__init__(part, signature, parameters)
        assert self.dataset.x_errors is not None
        self._x = errors = self.dataset.x_errors
        self.log_concave = self.additive = False
        self._population = Population(errors, self._input, parameters)
        self._grid = None if self.dataset.noise.takes_scatter else _Grid(spacing=0.5)
        self._unit_x = np.where(errors.sd > 0, errors.sd, 1.0)

    @property
    def tuning(self) -> Any:
        return self._grid and tuple(self._grid)

    @tuning.setter
    def tuning(self, grid: Any) -> None:
        self._grid = grid and _Grid(*grid)

    def bind(self, probes: Floats) -> None:
        self._picks = self.dataset.layout.used
        super().bind(probes)
        expected = self.function.loop(probes[:, :3])[:, self._picks]
        try:
            self._bind_nodes(probes)
            is_pointwise = agree(self.predict(probes[:, :3]), expected, 1e-4)
        except (ValueError, IndexError) as error:
            raise InputError(_NOT_POINTWISE) from error
        if not is_pointwise:
            raise InputError(_NOT_POINTWISE)

    def _bind_nodes(self, probes: Floats) -> None:
        x, sd = self._x.x, self._x.sd
        if self._grid is None:  # away from zero, where many models end
            self._step = np.copysign(_SECANT, x)
            nodes = np.array([x, x + self._step * sd])
            self._step = np.where(sd > 0, (nodes[1] - x) / self._unit_x, 1.0)
        else:
            nodes = x + self._grid.offsets[:, None] * sd
        ordered, places = np.unique(nodes.ravel(), return_inverse=True)  # as an ODE solver needs
        self.function = Model(self.signature, self.parameters, ordered, probes)
        if self.function.outputs not in (1, len(ordered)):
            raise InputError(_NOT_POINTWISE)
        self._picks = places % self.function.outputs
        self.size = nodes.size * (len(self._x.components) if self._grid is None else 1)

    def predict(self, values: Floats, sources: Indices | None = None) -> Floats:
        curves = self._by_node(self.curve(values))
        centre: Floats = curves[0 if self._grid is None else len(curves) // 2]
        return centre

    def log_likelihood(self, values: Floats, sources: Indices | None) -> Floats:
        total: Floats = self.pointwise(values, sources).sum(axis=1)
        return total

    def pointwise(self, values: Floats, sources: Indices | None) -> Floats:
        log_weight, model, points = self._at(values, sources)
        terms: Floats = points.masked(_combined(log_weight + points.log_terms(model)))
        return terms

    def residuals(self, values: Floats, sources: Indices | None) -> Floats:
        log_weight, model, points = self._at(values, sources)
        log_shares = log_weight - log_sum(log_weight, axis=0)
        if points.noise.has_cdf and points.noise.mean_square == 1:
            residuals: Floats = points.mixed_residuals(model, log_shares)
            return residuals
        # Without a continuous CDF, take the residual at the likeliest true x and that x's own.
        each = points.residuals(model)
        each = np.copysign(np.sqrt(each**2 + 2 * (log_weight.max(axis=0) - log_weight)), each)
        likeliest = np.nan_to_num(abs(each), nan=np.inf).argmin(axis=0, keepdims=True)
        return np.asarray(np.take_along_axis(each, likeliest, axis=0)[0], dtype=float)

    def simulate(self, values: Floats, sources: Indices | None, rng: np.random.Generator) -> Floats:
        """New y at the measured x, from a new true x for each."""
        log_weight, model, points = self._at(values, sources)
        shares = normalised(np.where(np.isfinite(model), log_weight, -np.inf), axis=0)
        chosen = categories(np.moveaxis(shares, 0, -1), rng.random((*model.shape[1:], 1)))

        def pick(array: Any) -> Any:
            return np.take_along_axis(np.broadcast_to(array, model.shape), chosen[None, ..., 0], 0)[
                0
            ]

        settings = {name: pick(value) for name, value in points.settings.items()}
        drawn = np.asarray(points.noise.simulate(rng, pick(model), **settings), dtype=float)
        replicates: Floats = points.masked(drawn, np.nan)
        return replicates

    def bad_probability(self, values: Floats, sources: Indices | None) -> Floats:
        log_weight, model, points = self._at(values, sources)
        bad = _combined(log_weight + log_bad(points, model))
        share: Floats = np.exp(bad - _combined(log_weight + points.log_terms(model)))
        return share

    def adequacy(self, values: Floats, sources: Indices | None) -> Any:
        return Term.adequacy(self, values, sources)

    def linearise(
        self, points: Floats, steps: Floats | None, exact: bool, sources: Indices | None
    ) -> Expansion:
        values = self.parameters.values(points.T)
        columns = self._dual_columns(values)
        curves = each_array(self._by_node, self._dual_curve(points, values, steps))
        log_weight, model, data = self._branches(curves, columns, sources)
        log_y, slopes, blocks = chained(data, model)
        joint = log_weight + log_y
        log_terms = data.masked(_combined(joint.value))
        shares = data.masked(normalised(np.fmax(joint.value, _NOTHING), axis=0))

        def averaged(entries: Any) -> Any:
            return np.where(shares > 1e-100, shares * entries, 0.0).sum(axis=0)

        # Where the model is steep, a point's y mostly tells its true x, not the parameters.
        kept = 1.0
        if self._grid is not None:
            rise = np.nan_to_num(np.gradient(model.value, self._grid.spacing, axis=0))
            kept = 1 / np.sqrt(1 + averaged((rise * slopes[MODEL].shared) ** 2))
        roots = [
            {index: averaged(entries) * kept ** (2 if order else 1) for index, entries in b.items()}
            for order, b in enumerate(blocks)
        ]
        roots += [
            {index: data.masked(entries) for index, entries in block.items()}
            for block in self._population.curvature(columns)
        ]
        gradient = {index: averaged(entries) for index, entries in joint.derivatives.items()}
        return assembled(points, Dual(log_terms, gradient), roots)

    def refine(self, values: Floats, sources: Indices | None, tolerance: float) -> bool:
        if self._grid is None and self._is_straight(values):
            return False

        @functools.cache
        def found(grid: _Grid | None) -> Floats:
            if grid is not None and len(grid.offsets) > 2 * _MOST_NODES:
                raise InputError(_TOO_STEEP)
            term = self._on(grid, values)
            term.function.layout = self.function.layout
            size = max(1, CHUNK_VALUES // term.size)
            chunks = [slice(first, first + size) for first in range(0, values.shape[1], size)]
            return np.hstack(
                [
                    term.log_likelihood(values[:, rows], None if sources is None else sources[rows])
                    for rows in chunks
                ]
            )

        def differ(one: _Grid | None, other: _Grid, allowed: float) -> bool:
            return bool((np.abs(found(one) - found(other)) > allowed).any())

        grid, allowed = self._grid or _Grid(), tolerance if self._grid else _AIM
        while True:
            if differ(grid, grid._replace(spacing=grid.spacing / 2.1), allowed):
                grid = grid._replace(spacing=grid.spacing / 1.3)
            elif differ(grid, grid._replace(reach=1.6 * grid.reach), allowed):
                grid = grid._replace(reach=1.25 * grid.reach)
            elif differ(self._grid, grid, tolerance):
                self._grid = grid
                return True
            else:
                return False
            allowed = _AIM

    def _is_straight(self, values: Floats) -> bool:
        curves = self._by_node(self._on(_Grid(5.0, 1.7), values).curve(values))
        rounding = 1e-9 * np.ptp(curves, axis=0) + 1e3 * EPSILON * np.abs(curves).max()
        return bool((np.abs(np.diff(curves, 2, axis=0)) <= rounding).all())

    def _on(self, grid: _Grid | None, probes: Floats) -> Self:
        other = copy.copy(self)
        other._grid = grid
        other._bind_nodes(probes)
        return other

    def _by_node(self, curve: Floats) -> Floats:
        return curve.reshape(len(curve), -1, len(self._x.x)).transpose(1, 0, 2)

    def _at(self, values: Floats, sources: Indices | None) -> _Branches:
        log_weight, model, points = self._branches(
            self._by_node(self.curve(values)), values[..., None], sources
        )
        return _Branches(np.broadcast_to(log_weight, model.shape), model, points)

    def _branches(self, curves: Any, columns: Any, sources: Indices | None) -> _Branches:
        points, curves = self._points(columns, sources), self._calibrated(curves, columns)
        x, sd, correlation = self._x.x, self._x.sd, self._x.correlation
        tilt: Any = 0.0  # by how much y is expected to be off if x is off by its error
        if correlation is not None:
            tilt = correlation * points.settings["sd"]
            narrower = points.settings["sd"] * np.sqrt(1 - correlation**2)
            points = points._replace(settings={**points.settings, "sd": narrower})
        if self._grid is not None:
            offsets = self._grid.offsets[:, None, None]
            log_weight = self._population.log_weights(columns, self._grid.offsets)
            model = curves if correlation is None else curves - tilt * offsets
            return _Branches(log_weight, model, points)
        here = each_array(lambda array: array[:1], curves)
        rise = (each_array(lambda array: array[1:], curves) - here) / self._step - tilt
        mean, spread, log_share = self._population.components(columns)
        variance = spread * spread + sd * sd
        scatter = points.settings.get("scatter", 0.0)
        blur = np.sqrt(rise * rise * (spread * spread / variance) + (scatter * scatter + 1e-300))
        return _Branches(
            log_share + log_normal(x - mean, variance),
            here + rise * ((mean - x) * sd / variance),
            points._replace(settings={**points.settings, "scatter": blur}),
        )


def _combined(log_terms: Floats) -> Floats:
    """The sum over the branches. A true x at which the model is undefined has no weight."""
    if len(log_terms) == 1:
        only: Floats = log_terms[0]
        return only
    # Unless a sum leaves the range of floats, its largest term need not be taken out first.
    terms = np.fmax(log_terms, -700.0)
    total: Floats = np.log(np.exp(terms, out=terms).sum(axis=0))
    if (spoilt := ~(np.abs(total) < 650)).any():
        total[spoilt] = log_sum(np.fmax(log_terms[:, spoilt], _NOTHING), axis=0)
    return np.where(total > 0.5 * _NOTHING, total, -np.inf)


_NOT_POINTWISE = (
    "with x_errors the model is evaluated at many other x, so its value at each x must depend "
    "on that x alone; this one depends on the whole array, or on its length"
)
_TOO_STEEP = (
    "the model is curved, and so steep that the y errors are next to nothing beside the effect "
    f"of the x errors: {_MOST_NODES} values of each true x do not resolve it. Fit x as a "
    "function of y, or add the scatter that the data really have"
)
