"""Move Laplace's approximation from the peak to where the mass is.

With many coordinates, a little skew in each puts the mass several deviations from the peak, and
too few weighted draws reach it to learn from. A regression of the log density uses them all.
"""

import numpy as np

from credfit.engine.algebra import triangular_root
from credfit.engine.differences import Expansion
from credfit.engine.modes.newton import barrier_slope
from credfit.engine.modes.peaks import Peaks
from credfit.engine.target import Target

_MOST_STEPS = 4
_PAIRS_PER_COORDINATE = 12
_LEAST_INSIDE = 0.8
_SETTLED = 0.3  # a squared step, in deviations
_LONGEST = 5.0


def recentred(target: Target, peaks: Peaks, rng: np.random.Generator) -> Peaks | None:
    """One source's only peak, moved to where the slope averages zero; None beside a wall."""
    point, root = peaks.point[0, 0], peaks.root[0, 0]
    for _ in range(_MOST_STEPS):
        factor = np.linalg.inv(root)
        noise = rng.standard_normal((len(point), _PAIRS_PER_COORDINATE * len(point)))
        offsets = factor @ noise
        # In opposite pairs, everything even cancels: the curvature adds no noise.
        ahead, behind = (
            target.log_density((point[:, None] + s * offsets)[None])[0] for s in (1, -1)
        )
        inside = np.isfinite(ahead + behind)
        if inside.mean() < _LEAST_INSIDE:
            return None
        step = np.linalg.lstsq(noise.T[inside], (ahead - behind)[inside] / 2)[0]
        point = point + factor @ step / max(1, np.linalg.norm(step) / _LONGEST)
        if target.log_prior(point[None, :, None])[0, 0] == -np.inf:
            return None
        near = Expansion(point[None], peaks.value[:, 0], peaks.gradient[:, 0], root[None])
        found = target.expand(point[None], near, exact=True)
        root = triangular_root(found.root[0])
        if not (np.isfinite(found.value[0]) and np.abs(root.diagonal()).min() > 0):
            return None
        if step @ step < _SETTLED:
            break
    moved = point[None, None]
    return peaks._replace(point=moved, gradient=barrier_slope(target, moved), root=root[None, None])
