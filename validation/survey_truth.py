"""The posterior of one source of a survey, by nested Gauss-Legendre rules."""

from functools import cache

import numpy as np

from validation.surveys import HIGH, LOW, PRIORS, WAVELENGTHS, dust
from validation.truth import Truth, from_weights, normalise

DEPTH = 40  # of chi-squared above its least: what lies deeper holds no mass worth counting
SCAN = 400
FAINTEST, BRIGHTEST = np.exp([LOW[0], HIGH[0]])


@cache
def _unit_rule(count):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (1 + nodes) / 2, weights / 2


def _rule(low, high, count):
    """Nodes and weights along a new last axis."""
    nodes, weights = _unit_rule(count)
    width = np.asarray(high - low)[..., None]
    return np.asarray(low)[..., None] + width * nodes, width * weights


def _parabola(y, errors, T, beta):
    """Chi-squared is least + precision (flux - best)². Also its least within the prior."""
    shape = dust(WAVELENGTHS, 0.0, T[..., None], beta[..., None])
    precision = shape**2 @ errors**-2
    best = shape @ (y / errors**2) / precision
    least = np.sum((y / errors) ** 2) - precision * best**2
    floor = least + precision * (best.clip(FAINTEST, BRIGHTEST) - best) ** 2
    return best, precision, least, floor


def _window(axis, chi2):
    """The stretch of ``axis`` that holds the mass, along the last axis of ``chi2``."""
    inside = chi2 < chi2.min(axis=-1, keepdims=True) + DEPTH
    first, last = inside.argmax(axis=-1), len(axis) - 1 - inside[..., ::-1].argmax(axis=-1)
    return axis[np.maximum(first - 1, 0)], axis[np.minimum(last + 1, len(axis) - 1)]


def over_flux(y, errors, T, beta, count=24):
    """Nodes in ``log_flux``, and ln(weight × likelihood × its prior), for each T and beta."""
    best, precision, least, floor = _parabola(y, errors, T, beta)
    reach = np.sqrt((floor - least + DEPTH) / precision)
    ends = np.log(np.clip([best - reach, best + reach], FAINTEST, BRIGHTEST))
    log_flux, weights = _rule(*ends, count)
    chi2 = least[..., None] + precision[..., None] * (np.exp(log_flux) - best[..., None]) ** 2
    constant = np.log(np.sqrt(2 * np.pi) * errors).sum() + np.log(HIGH[0] - LOW[0])
    return log_flux, np.log(weights) - chi2 / 2 - constant


def nodes_of(y, errors):
    """Points (count, parameters), their posterior weights, and ln Z."""
    temperatures, betas = np.linspace(LOW[1], HIGH[1], SCAN), np.linspace(LOW[2], HIGH[2], 60)
    floor = _parabola(y, errors, temperatures, betas[:, None])[-1]
    beta, beta_weights = _rule(*_window(betas, floor.min(axis=1)), 40)
    floor = _parabola(y, errors, temperatures, beta[:, None])[-1]
    T, T_weights = _rule(*_window(temperatures, floor), 40)
    log_flux, log_weights = over_flux(y, errors, T, beta[:, None], 32)
    log_weights += np.log(T_weights * beta_weights[:, None] / np.prod((HIGH - LOW)[1:]))[..., None]
    points = np.stack(np.broadcast_arrays(log_flux, T[..., None], beta[:, None, None]), axis=-1)
    return points.reshape(-1, len(PRIORS)), *normalise(log_weights.ravel())


def truth_of(y, errors):
    points, weights, log_evidence = nodes_of(y, errors)
    marginals = {name: from_weights(v, weights) for name, v in zip(PRIORS, points.T, strict=True)}
    return Truth(marginals, log_evidence)
