"""Changes to a target that can be made only once its modes are known."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import column_norms, log_sum
from credfit.engine.modes.peaks import Peaks
from credfit.problem.target import PosteriorTarget

_SEAMS = 128
_CLEAR = 15.0  # in log density: a seam this far below the top cuts nothing
_CHECKS = 24
# How far off the log likelihood may be. The second is at the worst of the draws, and wider, so
# that a grid that was good at the peaks seldom has to be done again.
_AT_PEAKS, _AT_DRAWS = 0.02, 0.06


def move_seams(target: PosteriorTarget, peaks: Peaks) -> bool:
    """Turn each periodic range so that its ends lie where the posterior is least."""
    parameters, kept = target.parameters, peaks.log_mass[0] > -np.inf
    deviations = column_norms(peaks.factor[0, kept].mT)
    moved = False
    for row in parameters.periodic:
        period = parameters.width[row]
        seams = parameters.low[row] + period * np.arange(_SEAMS) / _SEAMS
        gaps = parameters.wrapped(row, seams - peaks.point[0, kept, row, None], -period / 2)
        # Beside a seam, a peak looks narrower than it is.
        sd = np.maximum(2 * deviations[:, row, None], period / _SEAMS)
        density = log_sum(peaks.log_mass[0, kept, None] - np.log(sd) - 0.5 * (gaps / sd) ** 2, 0)
        is_cut = density[0] > max(density.max() - _CLEAR, density.min() + 0.5)
        if is_cut and row not in parameters.walls.sorted_rows:
            start = seams[density.argmin()]
            parameters.low[row], parameters.high[row] = start, start + period
            target.hint[:, row] = parameters.wrapped(row, target.hint[:, row], start)
            moved = True
    return moved


def refine_at_peaks(target: PosteriorTarget, peaks: Peaks, rng: np.random.Generator) -> bool:
    """Refine the likelihood's integrals if they are off at or around the heaviest peaks."""
    rows = np.flatnonzero(peaks.log_share[0] > -7)[:4]
    offsets = peaks.factor[0, rows] @ rng.standard_normal((target.dimension, _CHECKS // len(rows)))
    offsets[..., 0] = 0.0
    points = np.hstack(list(peaks.point[0, rows, :, None] + 1.3 * offsets))
    is_near = (
        target.log_density(points[None])[0] > peaks.value[0, rows].min() - 8 - target.dimension
    )
    return target.likelihood.refine(target.parameters.values(points[:, is_near]), _AT_PEAKS)


def refine_at_draws(target: PosteriorTarget, draws: Floats) -> bool:
    some = draws[:, :: max(1, draws.shape[1] // _CHECKS)]
    return target.likelihood.refine(target.parameters.values(some), _AT_DRAWS)
