"""How each source's posterior stretches and shears as the means and shared coordinates move.

A calibration can shift every source as far as its own width. A mere shift would then throw a
source off its curved ridge, and hundreds of those hold the calibration still.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import small_inverse
from credfit.engine.hierarchy.target import Hierarchy, Hyper

_RESTRAINT = 0.1


class Flow(NamedTuple):
    origin: Floats  # (hyperparameters,)
    drift: Floats  # (hyperparameters, coordinates, sources): how the centre moves
    rates: Floats  # (hyperparameters, coordinates, coordinates, sources): how an offset does

    @classmethod
    def at(
        cls,
        target: Hierarchy,
        snapshots: Iterable[tuple[Floats, Hyper, Floats]],
        centre: Floats,
        origin: Floats,
    ) -> "Flow":
        """The straight flow that changes the residuals least, the population's among them."""
        count, members, own = target.sources, target.members, target.dimension
        rows, columns = np.tril_indices(members)
        normal = np.zeros((count, own + 1, own, own + 1, own))
        wanted = np.zeros((count, own + 1, own, len(origin)))
        spread, seen = np.full((count, own), 1e-30), 0
        for points, hyper, weights in snapshots:
            root = np.nan_to_num(target.expand(points, np.arange(count))[2], posinf=0, neginf=0)
            curvature = root[..., :own].mT.copy() @ root
            whitener = small_inverse(hyper.factor)
            population = np.multiply.outer(weights, whitener.T @ whitener)
            whitened = (points[:members].T - hyper.mean) @ whitener.T
            precision, push = curvature[..., :own], np.zeros(wanted[:, 0].shape)
            precision[:, :members, :members] += population
            of_factor = population[..., rows] * whitened[:, None, columns]
            push[:, :members, : members + len(rows)] = np.concatenate([population, of_factor], 2)
            push[..., members + len(rows) :] = -curvature[..., own:]
            terms = np.column_stack([np.ones(count), (points[:own] - centre).T])
            products = terms[:, :, None, None, None] * terms[:, None, None, :, None]
            normal += products * precision[:, None, :, None]
            wanted += terms[..., None, None] * push[:, None]
            spread, seen = spread + terms[:, 1:] ** 2, seen + 1
        # Deforming the posterior itself has a cost, on axes where that is of unit size.
        restraint = np.full((count, own + 1, own), 1e-9)
        restraint[:, 1:] = _RESTRAINT * seen * spread[..., None] / spread[:, None]
        size = own * (own + 1)
        normal = normal.reshape(count, size, size) + restraint.reshape(count, size, 1) * np.eye(
            size
        )
        found = np.linalg.solve(normal, wanted.reshape(count, size, -1)).reshape(wanted.shape).T
        return cls(origin, found[:, :, 0].copy(), found[:, :, 1:].copy())
