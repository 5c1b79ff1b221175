"""Decide whether chains can be trusted."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.diagnostics import LARGEST_RHAT, Mixing, mean_error, pareto_k, sd_error
from credfit.engine.algebra import normalised
from credfit.engine.outcome import Fault, Finding

_TAIL_SHARE = 0.5  # of the wanted bulk ESS, for the 5 % and 95 % quantiles
_HEAVY_WEIGHT = 3.0  # times the mean
_HARMLESS_WEIGHT = 10.0  # below this, the shape of the weights' tail is moot
_LARGEST_PARETO_K = 0.7
_LARGEST_INFLUENCE = 2.0  # one draw's share of a variance, times the root of their number
_DRIFT = 4.0  # combined standard errors
_RISE = 1.5
_LARGEST_EVIDENCE_ERROR = 0.1


def shortfall(mixed: Mixing, ess: int) -> Floats:
    """The factor by which each series must grow to reach the wanted ESS; infinite if stuck."""
    lack = np.maximum(ess / mixed.bulk_ess, _TAIL_SHARE * ess / mixed.tail_ess)
    return np.where(lack > 0, lack, np.inf)


def unevenness(dimension: int) -> float:
    """With more coordinates, some heavy weights are everywhere, and the chains do feel them."""
    return max(1, dimension / 4)


def misses_a_tail(points: Floats, log_weight: Floats) -> Mask:
    """Whether independent offers show a region that their proposal covers too thinly.

    Chains feel such a region only when they happen upon it, so their own statistics miss it.
    """
    weights = normalised(log_weight)
    heavy = weights * weights.shape[1] > _HEAVY_WEIGHT
    if not heavy.any():
        return heavy[:, 0]
    slack = unevenness(points.shape[1])
    offsets = np.where(weights[:, None] > 1e-200, points, 0.0)
    offsets -= offsets @ weights[..., None]
    variance_shares = offsets * offsets * weights[:, None]
    variance_shares /= variance_shares.sum(axis=2, keepdims=True)
    influence = (variance_shares.max(axis=1) * heavy).max(axis=1) * np.sqrt(weights.shape[1])
    wild = has_wild_weights(log_weight, weights, points.shape[1])
    result: Mask = wild | (influence > _LARGEST_INFLUENCE * slack)
    return result


def has_wild_weights(log_weight: Floats, weights: Floats, dimension: int) -> Mask:
    """Whether the largest weights are heavy, and suggest that there are far heavier ones."""
    heaviest = weights.max(axis=1) * weights.shape[1]
    wild: Mask = heaviest > _HARMLESS_WEIGHT * unevenness(dimension) ** 2
    if wild.any():
        wild[wild] = ~(pareto_k(log_weight[wild]) < _LARGEST_PARETO_K)
    return wild


def mixing_findings(mixed: Mixing, ess: int) -> list[Finding]:
    """For one source."""
    return _found(Fault.CHAINS_DISAGREE, ~(mixed.rhat < LARGEST_RHAT)) + _found(
        Fault.FEW_DRAWS, shortfall(mixed, ess) > 1
    )


class Round(NamedTuple):
    """One stretch of one source's chains."""

    chains: Floats  # (coordinates, chains, steps)
    mixed: Mixing
    ess: float  # the least bulk ESS
    log_evidence: float
    log_evidence_error: float


def drift_findings(earlier: Round, later: Round, *, has_evidence: bool) -> list[Finding]:
    """Whether a mean, a spread or the evidence is still moving from round to round."""
    # Beyond the quartiles the scale turns logarithmic, so that heavy tails have moments too.
    low, middle, high = np.quantile(later.chains, (0.25, 0.5, 0.75), axis=(1, 2), keepdims=True)
    first, second = (np.arcsinh((r.chains - middle) / (high - low)) for r in (earlier, later))
    moved = np.zeros(len(first), dtype=bool)
    for statistic, error in ((np.mean, mean_error), (np.std, sd_error)):
        change = statistic(second, axis=(1, 2)) - statistic(first, axis=(1, 2))
        moved |= ~(np.abs(change) < _DRIFT * np.hypot(error(first), error(second)))
    findings = _found(Fault.DRIFTING, moved)
    error = np.hypot(earlier.log_evidence_error, later.log_evidence_error)
    # Even where it is not reported, a rising normalisation means that mass is being found.
    steady = -_DRIFT * error < later.log_evidence - earlier.log_evidence < _RISE * error
    if not steady or (has_evidence and not later.log_evidence_error < _LARGEST_EVIDENCE_ERROR):
        findings.append(Finding(Fault.EVIDENCE_UNSTEADY))
    return findings


def _found(fault: Fault, shown_by: Mask) -> list[Finding]:
    return [Finding(fault, tuple(np.flatnonzero(shown_by).tolist()))] if shown_by.any() else []
