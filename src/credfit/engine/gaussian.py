"""Independent draws and the evidence, for a posterior that is a Gaussian cut by its box."""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics import mixing
from credfit.engine.algebra import column_norms, diagonal_of, triangular_root
from credfit.engine.chains.verdict import mixing_findings
from credfit.engine.modes.climb import Summits
from credfit.engine.modes.newton import barrier_slope
from credfit.engine.modes.peaks import Peaks, as_peaks
from credfit.engine.outcome import Outcome
from credfit.engine.target import Target

_CHAINS = 4
# Even independent draws have a noisy measured ESS and R-hat. From this many, they always pass.
_DRAWS_PER_ESS, _AMPLE_DRAWS = 1.8, 3500
_LEAST_INSIDE = 0.1  # the share of the Gaussian that the box must hold
_MOST_EXPANSIONS = 4
_NEARLY_DEGENERATE = 1e9  # marginal over conditional deviation; a search must judge those
_TESTS = 24
_FAR = 4.0  # how far the tests are stretched, from the first to the last
_AGREEMENT = 1e-4  # in log density, near the top


class Exact(NamedTuple):
    outcome: Outcome
    peaks: Peaks
    best: Floats | None  # unless the box cuts it off


class _Gaussian(NamedTuple):
    centre: Floats  # (coordinates, 1)
    root: Floats
    factor: Floats
    top: float

    def depth(self, points: Floats) -> Floats:
        offsets = self.root @ (points - self.centre)
        depth: Floats = 0.5 * (offsets * offsets).sum(axis=0)
        return depth


def draw_exactly(target: Target, rng: np.random.Generator, ess: int) -> Exact | None:
    """For one source. None unless the model is linear and the density proves to be Gaussian."""
    if not (target.single_peaked and target.linear.all()):
        return None
    anywhere = target.draw(rng, _TESTS)[0]
    count = _CHAINS * math.ceil(_DRAWS_PER_ESS * ess / _CHAINS)
    gaussian = _solved(target, anywhere[:, 0])
    if gaussian is None or (drawn := _inside(target, gaussian, count, rng)) is None:
        return None
    draws, kept, tried = drawn
    far = gaussian.centre + (draws[:, -_TESTS:] - gaussian.centre) * np.linspace(1, _FAR, _TESTS)
    # The tests across the prior stand in for a search.
    tests = np.concatenate([gaussian.centre, draws[:, :8], far, anywhere], axis=1)
    log_prior, depth = target.log_prior(tests[None]), gaussian.depth(tests)
    found, is_inside = target.log_density(tests[None], log_prior)[0], log_prior[0] > -np.inf
    error = float((np.abs(found - gaussian.top + depth) / (1 + 0.01 * depth))[is_inside].max())
    chains = draws.reshape(target.dimension, _CHAINS, -1)
    if not error < _AGREEMENT or (count < _AMPLE_DRAWS and mixing_findings(mixing(chains), ess)):
        return None
    highest = [int(found.argmax())]
    summit = tests.T[highest]
    slope = barrier_slope(target, summit[None])[0]
    summits = Summits(summit, found[highest], slope, gaussian.root[None], np.ones(1, bool))
    peaks = as_peaks(summits, np.ones((1, 1), bool), hits=1)
    log_evidence = peaks.log_mass[0, 0] - found.max() + gaussian.top + math.log(kept / tried)
    # Where no draw fell outside the box, about one might have.
    share_error = math.sqrt((tried - kept + 1) / (tried * kept))
    outcome = Outcome(chains, (), float(log_evidence), math.hypot(share_error, error))
    return Exact(outcome, peaks, gaussian.centre[:, 0] if is_inside[0] else None)


def _solved(target: Target, point: Floats) -> _Gaussian | None:
    """One Newton step would do, but for the rounding of a long one."""
    found = None
    for _ in range(_MOST_EXPANSIONS):
        found = target.expand(point[None], found, exact=True)
        root = triangular_root(found.root[0])
        if len(root) < len(point) or not 0 < np.abs(diagonal_of(root)).min() < np.inf:
            return None
        factor = np.linalg.inv(root)
        if not (column_norms(factor.T) * column_norms(root)).max() < _NEARLY_DEGENERATE:
            return None
        pull = found.gradient[0] @ factor
        point = point + factor @ pull
        if pull @ pull < 1 or target.log_prior(point[None, :, None])[0, 0] == -np.inf:
            return _Gaussian(point[:, None], root, factor, found.value[0] + 0.5 * pull @ pull)
    return None


def _inside(
    target: Target, gaussian: _Gaussian, count: int, rng: np.random.Generator
) -> tuple[Floats, int, int] | None:
    """Draws that lie in the box, and how many did of how many tried."""
    parts, kept, tried = [], 0, 0
    while kept < count:
        more = count if not tried else round((count - kept) * tried / kept) + 64
        points = gaussian.centre + gaussian.factor @ rng.standard_normal((target.dimension, more))
        inside = target.log_prior(points[None])[0] > -np.inf
        parts.append(points if inside.all() else points[:, inside])
        kept, tried = kept + parts[-1].shape[1], tried + more
        if kept < _LEAST_INSIDE * tried:
            return None
    return np.concatenate(parts, axis=1)[:, :count], kept, tried
