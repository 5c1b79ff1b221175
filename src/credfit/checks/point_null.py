"""The Bayes factor of a point null, as a ratio of evidences.

The posterior's density at the null cannot be read off the draws where there are none. So the
model with the null imposed is sampled in its own right, which is as precise far out as near.
"""

import math
from collections.abc import Mapping

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.checks.hypotheses import Odds
from credfit.checks.prior import names_without_prior
from credfit.checks.resume import resume
from credfit.engine import schedule
from credfit.engine.algebra import EPSILON, log_sum
from credfit.engine.differences import Expansion
from credfit.engine.modes.confinement import unconfined
from credfit.engine.modes.search import Search
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Outcome
from credfit.engine.target import Target
from credfit.errors import InputError, NotConverged
from credfit.problem.likelihood import Likelihood
from credfit.problem.parameters import Parameters
from credfit.problem.target import PosteriorTarget

_ESS = 2000
_STARTS = 8
_PRIOR_DRAWS = 100_000


class _Pinned(Target):
    """A slice through a target: the coordinates that are not NaN in ``pins`` are held there."""

    def __init__(self, target: PosteriorTarget, pins: Floats) -> None:
        self._target, self._pins = target, pins
        self.free = free = np.isnan(pins)
        self.low, self.high = target.low[:, free], target.high[:, free]
        self.width, self.hint = target.width[:, free], target.hint[:, free]
        self.improper, self.unranged = target.improper[free], target.unranged[free]
        self.linear, self.single_peaked = target.linear[free], target.single_peaked
        self.has_residuals = target.has_residuals
        self.batched, self.size = target.batched, target.size

    @property
    def has_evidence(self) -> bool:
        """The constant of an improper prior that both models share drops out of their ratio."""
        return True

    def whole(self, points: Floats) -> Floats:
        """Points (..., coordinates, count) with the pinned coordinates put back."""
        whole = np.empty((*points.shape[:-2], len(self._pins), points.shape[-1]))
        whole[...] = self._pins[:, None]
        whole[..., self.free, :] = points
        return whole

    def log_prior(self, points: Floats) -> Floats:
        return self._target.log_prior(self.whole(points))

    def log_likelihood(self, points: Floats, wanted: Mask) -> Floats:
        return self._target.log_likelihood(self.whole(points), wanted)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self._target.draw(rng, count)[:, self.free]

    def expand(self, points: Floats, previous: Expansion | None, *, exact: bool) -> Expansion:
        if not self.has_residuals:
            return super().expand(points, previous, exact=exact)
        _, value, gradient, root = self._target.expand(self.whole(points.T).T, None, exact=True)
        return Expansion(points, value, gradient[:, self.free], root[..., self.free])


@np.errstate(all="ignore")
def point_null_factor(
    likelihood: Likelihood,
    draws: Floats,
    null: Mapping[int, float],
    evidence: Odds | None,
    rng: np.random.Generator,
) -> Odds:
    """The Bayes factor for values by row, against the fit that gave ``draws`` and ``evidence``."""
    parameters = likelihood.parameters
    pins, draws = _pins(parameters, null), parameters.coordinates(draws)
    target = resume(likelihood, draws[:, 0], rng)
    pinned = _Pinned(target, pins)
    density = _prior_density(pinned, parameters, draws[:, 0], rng)
    inner = _log_integral(pinned, draws, rng, "with the null imposed")
    if evidence is None:
        evidence = _log_integral(_Pinned(target, pins * np.nan), draws, rng, "as it was fitted")
    error = math.hypot(inner.error, evidence.error, density.error)
    return Odds(inner.log - density.log - evidence.log, error)


def _pins(parameters: Parameters, null: Mapping[int, float]) -> Floats:
    if names := names_without_prior(parameters, null):
        raise InputError(
            f"the Bayes factor of a point null depends on the prior's width, so {names} needs a "
            "proper prior, such as a finite range"
        )
    values = np.full(len(parameters.names), np.nan)
    for row, value in null.items():
        low, high = parameters.priors[row].support
        is_inside = low <= value <= high or row in parameters.periodic
        if not (is_inside and math.isfinite(value)) or (value == 0 and parameters.logarithmic[row]):
            raise InputError(
                f"{parameters.names[row]} = {value:g} is outside its prior; fit again with it "
                "fixed at that value, and give both fits to credfit.compare"
            )
        values[row] = value
    pins = parameters.coordinates(values[:, None])[:, 0]
    # A null often lies on the edge of the prior, which is itself left out.
    gap = 4 * EPSILON * np.abs(pins) + 1e-30 * parameters.width
    return np.clip(pins, parameters.low + gap, parameters.high - gap)


def _prior_density(
    pinned: _Pinned, parameters: Parameters, stand_in: Floats, rng: np.random.Generator
) -> Odds:
    """The pinned coordinates' log marginal prior density, by importance sampling."""
    is_tied = bool(parameters.joint or parameters.walls.rows)
    count = _PRIOR_DRAWS if is_tied else 1
    points, log_proposal = np.empty((pinned.dimension, count)), np.zeros(count)
    for place, row in enumerate(np.flatnonzero(pinned.free).tolist()):
        prior = parameters.priors[row]
        is_drawn = is_tied and prior.width < math.inf
        points[place] = prior.draw(rng, count) if is_drawn else stand_in[row]
        log_proposal += prior.log_density(points[place])
        if prior.periodic:
            points[place] = parameters.wrapped(row, points[place], parameters.low[row])
    log_weights = pinned.log_prior(points[None])[0] - log_proposal
    log_density = float(log_sum(log_weights)) - math.log(count)
    if not log_density > -math.inf:
        raise InputError("the priors rule the null out, so the data cannot speak for it")
    return Odds(log_density, float(np.exp(log_weights - log_density).std()) / math.sqrt(count))


def _log_integral(target: _Pinned, draws: Floats, rng: np.random.Generator, which: str) -> Odds:
    if target.dimension:
        search = Search(target, rng)
        search.absorb(rng.choice(draws[target.free], _STARTS, axis=1)[None], hits=0)
        peaks = search.run()
        top = float(peaks.log_mass[0, 0])
    else:
        top = float(target.log_density(np.empty((1, 0, 1)))[0, 0])
    if top == -math.inf:
        raise InputError(f"the likelihood is zero or NaN at every point tried, {which}")
    if not target.dimension:
        return Odds(top)
    if unconfined(target, peaks).any():
        raise InputError(
            f"the data do not confine the model {which}; give every parameter a proper prior"
        )
    outcomes: list[Outcome] = []
    if not search.findings[0]:
        schedule.sample(target, peaks, rng, _ESS, Monitor(), outcomes.append)
    outcome = outcomes[-1] if outcomes else None
    if outcome is None or outcome.findings or outcome.log_evidence is None:
        raise NotConverged(f"the evidence of the model {which} could not be established")
    return Odds(outcome.log_evidence, outcome.log_evidence_error or 0.0)
