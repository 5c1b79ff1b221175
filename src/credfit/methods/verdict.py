"""Whether the kept draws of a textbook sampler can be trusted."""

from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics import integrated_time, mixing
from credfit.engine.chains.verdict import mixing_findings
from credfit.engine.outcome import Fault, Finding
from credfit.methods.modes import travels_between
from credfit.methods.shape import Shape

_FAR_TAIL = 0.002


class Verdict(NamedTuple):
    findings: tuple[Finding, ...]
    shortfall: float  # how many times as many draws the ESS seems to need


def judge(chains: Floats, modes: list[Shape], ess: int) -> Verdict:
    """Judge (coordinates, chains, steps)."""
    mixed = mixing(chains)
    least = np.minimum(mixed.bulk_ess, mixed.tail_ess)
    if least.min() >= ess:
        least = np.fmin(least, [_far_tail_ess(series) for series in chains])
    findings = mixing_findings(mixed._replace(bulk_ess=least), ess)
    if not travels_between(chains, modes):
        findings.append(Finding(Fault.MODE_MISSED))
    return Verdict(tuple(findings), ess / float(np.fmax(least.min(), 1)))


def _far_tail_ess(chains: Floats) -> float:
    """The ESS of the outermost draws on either side, whichever is lower.

    Small steps enter a long tail or a narrow neck seldom, and then stay long. The usual tail
    ESS passes well before such places have had their share.
    """
    low, high = np.quantile(chains, [_FAR_TAIL, 1 - _FAR_TAIL])
    outermost = np.array([chains <= low, chains >= high], dtype=np.float64)
    return float(chains.size / integrated_time(outermost).max())
