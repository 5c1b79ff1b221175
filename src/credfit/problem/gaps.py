"""A stretch that a prior rules out parts a posterior's modes, however flat they are."""

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.problem.parameters import Parameters


@np.errstate(all="ignore")
def split_by_gaps(parameters: Parameters, values: Floats) -> Indices | None:
    """Labels (..., draws) for values (..., parameters, draws), alike where no gap lies between.

    None if there is no gap among the draws.
    """
    pieces = []
    for row, prior in enumerate(parameters.priors):
        if prior.log_concave:
            continue
        own = np.log(values[..., row, :]) if prior.logarithmic else values[..., row, :]
        order = own.argsort(axis=-1)
        ordered = np.take_along_axis(own, order, axis=-1)
        between = (ordered + np.concatenate([ordered[..., :1], ordered[..., :-1]], axis=-1)) / 2
        is_gap = prior.log_density(between.ravel()).reshape(between.shape) == -np.inf
        if is_gap.any():
            pieces.append(piece := np.empty_like(order))
            np.put_along_axis(piece, order, is_gap.cumsum(axis=-1), axis=-1)
    return joint_labels(pieces) if pieces else None


def joint_labels(labels: list[Indices]) -> Indices:
    """Alike where all of these are."""
    joint, *others = labels
    for each in others:
        joint = np.unique(joint * (each.max() + 1) + each, return_inverse=True)[1].reshape(
            each.shape
        )
    return joint
