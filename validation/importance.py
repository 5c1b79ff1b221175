"""A plain adaptive importance sampler for a few dimensions, started at a known maximum."""

import numpy as np
from scipy import special, stats

from validation.truth import normalise

COMPONENTS = 10
ROUNDS = 8
FREEDOM = 4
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
    mixture = [(0.5, _student(np.zeros(size), scale * np.eye(size))) for scale in (1.5, 10)]
    for remaining in range(ROUNDS, -1, -1):
        total = count // 10 if remaining else count
        uniform = 0 if box is None else total // 5
        counts = rng.multinomial(total - uniform, [share for share, _ in mixture])
        parts = [
            student.rvs(number, random_state=rng).reshape(number, size)
            for number, (_, student) in zip(counts, mixture, strict=True)
            if number
        ]
        points = centre + np.concatenate(parts) @ root.T
        if box is not None:
            points = np.concatenate([points, rng.uniform(*box.T, (uniform, size))])
        white = np.linalg.solve(root, (points - centre).T).T
        log_proposal = special.logsumexp(_log_terms(mixture, white), axis=0) - log_volume
        if box is not None:
            log_box = -np.sum(np.log(np.diff(box)))
            share = uniform / total
            log_proposal = np.logaddexp(log_proposal + np.log1p(-share), log_box + np.log(share))
        values, log_posterior = weigh(points)
        if remaining:
            weights, _ = normalise(COVERING_POWER * log_posterior - log_proposal)
            # Capping keeps one lucky point from taking over the mixture.
            weights = np.minimum(weights, 1 / np.sqrt(total) / 3)
            mixture = _fit(white[rng.choice(total, 2000, p=weights / weights.sum())], rng)
    return values, log_posterior - log_proposal


def _student(mean, shape):
    return stats.multivariate_t(mean, shape, df=FREEDOM, allow_singular=True)


def _log_terms(mixture, points):
    return np.array([np.log(share) + student.logpdf(points) for share, student in mixture])


def _fit(points, rng):
    """A few steps of expectation maximisation, from a split around random points."""
    size = points.shape[1]
    seeds = points[rng.choice(len(points), COMPONENTS, replace=False)]
    log_terms = -np.sum((points - seeds[:, None]) ** 2, axis=-1)
    for _ in range(8):
        mixture = []
        for membership in special.softmax(log_terms, axis=0) + 1e-12:
            mean = np.average(points, axis=0, weights=membership)
            shape = np.cov(points.T, aweights=membership, ddof=0) + 0.01 * np.eye(size)
            mixture.append((membership.sum(), _student(mean, shape)))
        total = sum(share for share, _ in mixture)
        mixture = [(share / total, student) for share, student in mixture]
        log_terms = _log_terms(mixture, points)
    return mixture
