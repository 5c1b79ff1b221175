"""What each source's likelihood is like, on average over where its chains have been."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import times
from credfit.engine.hierarchy.target import Hierarchy


class Sites(NamedTuple):
    """Each source's ``log_local`` as a parabola, in its own and then the shared coordinates."""

    centre: Floats  # (coordinates, sources)
    gradient: Floats
    curvature: Floats  # (coordinates, coordinates, sources)

    @classmethod
    def at(cls, target: Hierarchy, snapshots: Iterable[Floats], origin: Floats) -> "Sites":
        """The mean of the expansions at each of ``snapshots``, which lie around ``origin``."""
        count, offsets, pulls = np.zeros(target.sources), *np.zeros((2, *origin.T.shape))
        curvatures = np.zeros((*offsets.shape, len(origin)))
        for points in snapshots:
            _, gradient, root = target.expand(points, np.arange(target.sources))
            curvature, offset = root.mT.copy() @ root, (points - origin).T
            usable = np.isfinite(gradient.sum(axis=1) + curvature.sum(axis=(1, 2)))
            gradient[~usable], curvature[~usable], offset[~usable] = 0.0, 0.0, 0.0
            count += usable
            offsets += offset
            pulls += gradient + times(curvature, offset)
            curvatures += curvature
        curvatures[count == 0] = np.eye(len(origin))
        count = np.maximum(count, 1)[:, None]
        offset, curvature = offsets / count, curvatures / count[..., None]
        gradient = pulls / count - times(curvature, offset)
        return cls(origin + offset.T, gradient.T.copy(), np.moveaxis(curvature, 0, 2).copy())
