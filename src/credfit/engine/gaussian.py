"""Independent draws and the evidence, for a posterior that is a Gaussian cut by its box."""

import math

import numpy as np

from credfit.diagnostics import mixing
from credfit.engine.algebra import diagonal_of, triangular_root
from credfit.engine.chains.verdict import mixing_findings
from credfit.engine.modes.peaks import Peaks
from credfit.engine.outcome import Outcome
from credfit.engine.target import Target

_CHAINS = 4
# Even independent draws have a noisy measured ESS and R-hat. From this many, they always pass.
_DRAWS_PER_ESS, _AMPLE_DRAWS = 1.8, 3500
_LEAST_INSIDE = 0.1  # the share of the Gaussian that the box must hold
_TESTS = 24
_FAR = 4.0  # how far the tests are stretched, from the first to the last
_AGREEMENT = 1e-4  # in log density, near the top


def draw_exactly(
    target: Target, peaks: Peaks, rng: np.random.Generator, ess: int
) -> Outcome | None:
    """For one source. None unless the model is linear and the density proves to be Gaussian."""
    if not (target.single_peaked and target.linear.all() and peaks.value.size == 1):
        return None
    point, value, gradient, rows = (
        part[0] for part in target.expand(peaks.point[:, 0], None, exact=True)
    )
    root = triangular_root(rows)
    if len(root) < target.dimension or not np.abs(diagonal_of(root)).min() > 0:
        return None
    factor = np.linalg.inv(root)
    pull = gradient @ factor
    centre, top = (point + factor @ pull)[:, None], value + 0.5 * pull @ pull
    count = _CHAINS * math.ceil(_DRAWS_PER_ESS * ess / _CHAINS)
    parts, tried, kept = [], 0, 0
    while kept < count:
        more = count if not tried else round((count - kept) * tried / kept) + 64
        points = centre + factor @ rng.standard_normal((target.dimension, more))
        inside = target.log_prior(points[None])[0] > -np.inf
        parts.append(points if inside.all() else points[:, inside])
        tried, kept = tried + more, kept + parts[-1].shape[1]
        if kept < _LEAST_INSIDE * tried:
            return None
    draws = np.concatenate(parts, axis=1)[:, :count]
    near = np.concatenate([draws[:, : _TESTS // 3], draws[:, draws.argmax(axis=1)[:_TESTS]]], 1)
    far = centre + (draws[:, -_TESTS:] - centre) * np.linspace(1, _FAR, _TESTS)
    tests = np.concatenate([near, far, target.draw(rng, _TESTS)[0]], axis=1)
    log_prior = target.log_prior(tests[None])
    offsets = root @ (tests - centre)
    depth = 0.5 * (offsets * offsets).sum(axis=0)
    errors = np.abs(target.log_density(tests[None], log_prior) - top + depth) / (1 + 0.01 * depth)
    if not (error := float(errors[log_prior > -np.inf].max())) < _AGREEMENT:
        return None
    chains = draws.reshape(target.dimension, _CHAINS, -1)
    if count < _AMPLE_DRAWS and mixing_findings(mixing(chains), ess):
        return None
    log_volume = 0.5 * target.dimension * math.log(math.tau) - np.log(abs(diagonal_of(root))).sum()
    # Where no draw fell outside the box, about one might have.
    share_error = math.sqrt((tried - kept + 1) / (tried * kept))
    return Outcome(
        chains,
        (),
        float(top + log_volume + math.log(kept / tried)),
        math.hypot(share_error, error),
    )
