"""Turn runs into costs: check each answer, and scale it to the same effective sample size."""

import math
from dataclasses import replace
from statistics import median
from types import SimpleNamespace

import numpy as np

from benchmarks.tables import Cost
from validation.harness import LEAST_MODE_WEIGHT, MOST_ERRORS, effective_size, judge

TARGET_ESS = 2000
# ArviZ understates the ESS of chains that are only a few autocorrelation times long, by a factor
# that tends to 2 as they shorten. Such a run gives a lower bound, with that factor allowed for.
SOUND_ESS, SOUND_ESS_PER_CHAIN, SHORT_CHAIN_BIAS = 200, 10, 2
LEAST_STEPS = 4  # that ArviZ takes
# nautilus's nominal error is near 0.01. No peer fails for an error that credfit is allowed.
LEAST_EVIDENCE_ERROR = 0.1


def bulk_ess(chains):
    """The smallest over the parameters of chains shaped (chains, steps, parameters)."""
    return min(effective_size(values, "bulk") for values in np.moveaxis(chains, -1, 0))


def credfit_cost(calls, truth, amounts, target=TARGET_ESS) -> Cost:
    """The median of ``amounts``, one per call. A surplus of ESS earns nothing; a lack is paid."""
    for seed, call in enumerate(calls):
        faults = judge(call, truth, ess=target).faults if call.converged else ["did not converge"]
        if faults:
            return Cost(note=f"seed {seed}: {faults[0]}")
    sizes = np.array([bulk_ess(call.chains) for call in calls])
    note = f"ESS as low as {sizes.min():.0f}, cost scaled up" if sizes.min() < target else ""
    return Cost(median(np.maximum(1, target / sizes) * amounts), note=note)


def peer_cost(runs, names, truth, amounts, warm_up=0.0, target=TARGET_ESS) -> Cost:
    """The cost of the target ESS for ``runs`` side by side, each having cost its ``amounts``.

    The ``warm_up`` is paid once, whatever the length of the runs.
    """
    # The fixed limits suit a full-length run; a short one answers to its Monte Carlo error.
    truth = replace(truth, mean_limit=math.inf, sd_limit=math.inf)
    rate, sound = 0.0, True
    for run, amount in zip(runs, amounts, strict=True):
        chains, steps, _ = run.draws.shape
        if steps < LEAST_STEPS:
            return Cost(warm_up + min(amounts), at_least=True)
        ess = bulk_ess(run.draws)
        if ess < max(SOUND_ESS, SOUND_ESS_PER_CHAIN * chains):
            ess, sound = SHORT_CHAIN_BIAS * ess, False
        else:
            answer = SimpleNamespace(names=names, chains=run.draws, log_evidence=None)
            if faults := judge(answer, truth, ess=0, needs_evidence=False).faults:
                return Cost(note=faults[0])
        rate += ess / amount
    return Cost(warm_up + target / rate, at_least=not sound)


def warm_cost(processes, names, truth, target=TARGET_ESS) -> Cost:
    runs = [process.result for process in processes]
    warm_up = min(run.warm_up for run in runs)
    return peer_cost(runs, names, truth, [run.seconds for run in runs], warm_up, target)


def median_cost(costs) -> Cost:
    """The middle one of repeats. Those that failed count as the dearest."""
    ranked = sorted(costs, key=lambda cost: math.inf if cost.value is None else cost.value)
    return ranked[(len(ranked) - 1) // 2]


def cold_cost(processes, names, truth) -> Cost:
    """From launch until the peer was ready to sample, plus its scaled sampling."""
    warm = warm_cost(processes, names, truth)
    if warm.value is None:
        return warm
    # The warm cost holds the warm-up already.
    start_up = min(p.result.ready - p.result.warm_up - p.launched for p in processes)
    return replace(warm, value=start_up + warm.value)


def evidence_detail(result, truth):
    return f"{result.log_evidence - truth.log_evidence:+.3f} ± {result.log_evidence_error:.3f}"


def nested_cost(seconds, result, names, truth) -> Cost:
    """A nested sampler answers for ln Z and the modes, and is excused the target ESS."""
    if result is None:
        return Cost(seconds, at_least=True)
    detail = evidence_detail(result, truth)
    error = max(result.log_evidence_error, LEAST_EVIDENCE_ERROR)
    allowed = MOST_ERRORS * math.hypot(error, truth.log_evidence_error)
    if not abs(result.log_evidence - truth.log_evidence) <= allowed:
        return Cost(note=f"ln Z is off by {detail}, after {seconds:.3g} s")
    values = dict(zip(names, result.points.T, strict=True))
    for label, region in truth.regions.items():
        share = np.average(region.contains(values), weights=result.weights)
        # Early points lie in every region, with next to no weight.
        if region.weight > LEAST_MODE_WEIGHT and share < region.weight / 100:
            return Cost(note=f"lacks the mode '{label}', after {seconds:.3g} s")
    return Cost(seconds, detail=detail)
