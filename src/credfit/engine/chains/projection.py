"""Straighten the valleys that amplitudes make, by solving for them at each point.

Given the other coordinates, the linear ones are Gaussian. Measuring them from that mean, in
units of that spread, leaves a posterior that is curved only in the others. It is a plain
change of variables, so it stays exact even where the model is not quite linear.
"""

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import diagonal, diagonal_of, times, triangular_root
from credfit.engine.modes.peaks import Peaks
from credfit.engine.target import Target

_THIN_VALLEY = 4.0  # a linear coordinate's marginal spread over its conditional one


def has_thin_valley(target: Target, peaks: Peaks) -> bool:
    """Whether projecting would help, for one source."""
    linear = target.linear
    if not linear.any():
        return False
    conditional = triangular_root(peaks.root[0, 0][:, linear])
    return bool(np.linalg.norm(conditional @ peaks.factor[0, 0][linear], 2) > _THIN_VALLEY)


class Projected(Target):
    """One source's target, with its linear coordinates replaced by standardised ones.

    Its prior is a stand-in, uniform on the bounded coordinates; the density is the true one.
    """

    def __init__(self, target: Target, anchor: Floats) -> None:
        self._target, self._anchor, self._solved = target, anchor, target.linear
        self.low = np.where(self._solved, -np.inf, target.low)
        self.high = np.where(self._solved, np.inf, target.high)
        self.width = np.where(self._solved, 10.0, target.width)
        self.hint = np.full_like(self.low, np.nan)
        self.improper = np.isinf(self.high - self.low)[0]
        self.unranged = target.unranged & ~self._solved
        self.linear = np.zeros_like(self._solved)
        self.batched, self.size = target.batched, 4 * target.size
        self._log_height = -np.log(self.high - self.low)[0, ~self.improper].sum()

    @property
    def has_evidence(self) -> bool:
        return self._target.has_evidence

    def log_prior(self, points: Floats) -> Floats:
        inside = ((points > self.low[..., None]) & (points < self.high[..., None])).all(axis=1)
        return np.where(inside, self._log_height, -np.inf)

    def log_likelihood(self, points: Floats, wanted: Mask) -> Floats:
        result = np.full(wanted.shape, -np.inf)
        if wanted.any():
            original, log_jacobian = self._restore(points.mT[wanted])
            found = self._target.log_density(original.T[None])[0] + log_jacobian - self._log_height
            result[wanted] = np.fmax(found, -np.inf)
        return result

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        uniform = self.low[..., None] + (self.high - self.low)[..., None] * rng.random(
            (1, self.dimension, count)
        )
        return np.where(self.improper[:, None], self._anchor[:, None], uniform)

    def present(self, points: Floats) -> Floats:
        rows = points.reshape(self.dimension, -1).T
        changes = np.concatenate([[True], (rows[1:] != rows[:-1]).any(axis=1)])
        return self._restore(rows[changes])[0][changes.cumsum() - 1].T.reshape(points.shape)

    def project(self, peaks: Peaks) -> Peaks:
        """The same peaks, in these coordinates."""
        solved = self._solved
        factor = peaks.factor * ~solved[:, None]
        rows = np.concatenate([factor.mT, diagonal(np.ones_like(peaks.point) * solved)], axis=2)
        root = np.linalg.inv(triangular_root(rows)).mT
        point = np.where(solved, 0.0, peaks.point)
        return peaks._replace(
            point=point,
            value=self.log_density(point.mT),
            gradient=np.zeros_like(point),
            root=root,
        )

    def _restore(self, rows: Floats) -> tuple[Floats, Floats]:
        """The original coordinates of (count, coordinates), and the log Jacobian."""
        solved, target = self._solved, self._target
        original = np.where(solved, self._anchor, rows)
        _, _, gradient, root = target.expand(original, None, exact=True)
        # A weak pull toward the anchor keeps a degenerate direction inside the prior.
        pull = np.where(target.width < np.inf, 3 / target.width, 1e-100)[:, solved]
        floor = np.broadcast_to(diagonal(pull), (len(rows), *pull.shape[1:] * 2))
        root = triangular_root(np.nan_to_num(np.concatenate([root[..., solved], floor], axis=1)))
        root *= np.sign(diagonal_of(root))[..., None]
        inverse = np.linalg.inv(root)
        original[:, solved] += times(
            inverse, times(inverse.mT, gradient[:, solved]) + rows[:, solved]
        )
        return original, np.log(diagonal_of(inverse)).sum(axis=1)
