"""A plain adaptive importance sampler for a few dimensions, started at a known maximum."""

import numpy as np

from validation.mixture import Mixture, covering
from validation.truth import normalise

COMPONENTS = 10
ROUNDS = 8
COVERING_POWER = 0.6  # fit to a flattened posterior, so that the tails are covered


def importance_sample(weigh, centre, covariance, box, count, rng):
    """Return ``weigh``'s values at ``count`` points, and their log importance weights.

    ``weigh(points)`` returns named values and the log posterior. A fifth of the points are
    uniform over ``box``, shaped (dimensions, 2), unless that is None.
    """
    # The mixture lives in whitened coordinates, where its matrices are well conditioned.
    sds = np.sqrt(np.diag(covariance))
    root = sds[:, None] * np.linalg.cholesky(covariance / np.outer(sds, sds))
    log_volume = np.sum(np.log(np.diag(root)))
    size = centre.size
    mixture = Mixture(np.ones(2), np.zeros((2, size)), np.multiply.outer([1.5, 10], np.eye(size)))
    for remaining in range(ROUNDS, -1, -1):
        total = count // 10 if remaining else count
        uniform = 0 if box is None else total // 5
        points = centre + mixture.draw(rng, total - uniform) @ root.T
        if box is not None:
            points = np.concatenate([points, rng.uniform(*box.T, (uniform, size))])
        white = np.linalg.solve(root, (points - centre).T).T
        log_proposal = mixture.log_density(white) - log_volume
        if box is not None:
            log_box = -np.sum(np.log(np.diff(box)))
            share = uniform / total
            log_proposal = np.logaddexp(log_proposal + np.log1p(-share), log_box + np.log(share))
        values, log_posterior = weigh(points)
        if remaining:
            weights, _ = normalise(COVERING_POWER * log_posterior - log_proposal)
            # Capping keeps one lucky point from taking over the mixture.
            weights = np.minimum(weights, 1 / np.sqrt(total) / 3)
            chosen = white[rng.choice(total, 2000, p=weights / weights.sum())]
            mixture = covering(rng, chosen, COMPONENTS)
            for _ in range(5):
                mixture = mixture.refitted(chosen, np.ones(len(chosen)))
            mixture = mixture._replace(shapes=mixture.shapes + 0.01 * np.eye(size))
    return values, log_posterior - log_proposal
