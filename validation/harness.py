"""Compare a posterior's chains with the truth, in units of the combined Monte Carlo error.

Effective sample sizes are ArviZ's, so that no method marks its own work.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # ArviZ announces its next version on import
    import arviz

MOST_ERRORS = 5.0
LEAST_MODE_WEIGHT = 0.01


@dataclass(frozen=True)
class Judgement:
    """``deviations`` are in combined Monte Carlo errors; ``faults`` is empty for a right run."""

    deviations: dict[str, float]
    faults: tuple[str, ...]
    missing_modes: tuple[str, ...]

    @property
    def worst(self):
        """The largest deviation and its quantity."""
        return max(((abs(z), label) for label, z in self.deviations.items()), default=(0.0, "-"))


def effective_size(chains, method="mean"):
    """Of values shaped (chains, steps); 1 where they never change."""
    spread = np.std(chains)
    if not spread > 0:
        return 1.0
    # ArviZ takes values of a tiny scale for constants.
    return float(arviz.ess((chains - np.mean(chains)) / spread, method=method))


def share_deviation(inside, expected, reference_ess, ess_if_constant):
    """On the arcsine scale, where a share's error does not depend on the share."""
    ess = effective_size(inside.astype(float)) if 0 < inside.mean() < 1 else ess_if_constant
    gap = math.asin(math.sqrt(inside.mean())) - math.asin(math.sqrt(min(expected, 1)))
    return 2 * gap / math.sqrt(1 / ess + 1 / reference_ess)


def marginal_deviations(name, chains, marginal, least_ess):
    """Errors use the true sd and kurtosis: a run that misses a tail underestimates both."""
    deviations = {}
    if marginal.sd is not None:
        error = marginal.sd * math.sqrt(1 / effective_size(chains) + 1 / marginal.ess)
        deviations[f"mean of {name}"] = (chains.mean() - marginal.mean) / error
        squares = (chains - chains.mean()) ** 2
        kurtosis = marginal.kurtosis or np.mean(squares**2) / np.mean(squares) ** 2
        error = math.sqrt((kurtosis - 1) / 4 * (1 / effective_size(squares) + 1 / marginal.ess))
        deviations[f"sd of {name}"] = (chains.std() / marginal.sd - 1) / error
    for level, point in marginal.quantiles.items():
        deviation = share_deviation(chains < point, level, marginal.ess, least_ess)
        deviations[f"{100 * level:g} % point of {name}"] = deviation
    return deviations


def limit_faults(name, chains, marginal, truth):
    if marginal.sd is None:
        return
    if (shift := abs(chains.mean() - marginal.mean) / marginal.sd) > truth.mean_limit:
        yield f"mean of {name} is off by {shift:.2f} sd"
    if (change := abs(chains.std() / marginal.sd - 1)) > truth.sd_limit:
        yield f"sd of {name} is off by {100 * change:.0f} %"


def maximum_faults(best, truth):
    """Where ``best``, a dict by name, misses the known maximum."""
    found = truth.canonical(best)
    return [
        f"best {name} is {float(found[name]):.10g}, not {value:.10g}"
        for name, (value, tolerance) in truth.best.items()
        if not abs(found[name] - value) <= tolerance
    ]


def judge(posterior, truth, *, ess=2000, needs_evidence=True, most_errors=MOST_ERRORS):
    """Judge a run that was asked for an effective sample size of ``ess``."""
    values = dict(zip(posterior.names, np.moveaxis(posterior.chains, -1, 0), strict=True))
    least_ess = min(effective_size(chains, "bulk") for chains in values.values())
    quantities = dict(truth.canonical(values))
    quantities |= {name: derive(values) for name, derive in truth.derived.items()}
    deviations, faults, missing = {}, [], []

    for label, region in truth.regions.items():
        inside = region.contains(values)
        deviation = share_deviation(inside, region.weight, region.ess, least_ess)
        deviations[f"weight of {label}"] = deviation
        if region.weight > LEAST_MODE_WEIGHT and not inside.any():
            missing.append(label)
            faults.append(f"lacks the mode '{label}' of weight {region.weight:.3f}")
        elif abs(inside.mean() - region.weight) > truth.weight_limit:
            faults.append(f"weight of {label} is {inside.mean():.3f}, not {region.weight:.3f}")

    for name, marginal in truth.marginals.items():
        deviations |= marginal_deviations(name, quantities[name], marginal, least_ess)
        faults += limit_faults(name, quantities[name], marginal, truth)

    if truth.log_evidence is not None and posterior.log_evidence is not None:
        error = math.hypot(posterior.log_evidence_error, truth.log_evidence_error, 1e-9)
        deviations["ln Z"] = (posterior.log_evidence - truth.log_evidence) / error
    elif truth.log_evidence is not None and needs_evidence:
        faults.append("gives no evidence")

    deviations = {label: math.inf if math.isnan(z) else float(z) for label, z in deviations.items()}
    faults += [
        f"{label} is off by {z:+.1f} errors"
        for label, z in sorted(deviations.items(), key=lambda item: -abs(item[1]))
        if abs(z) > most_errors
    ]
    if truth.best:
        faults += maximum_faults(posterior.best, truth)
    # Otherwise chains that barely move would pass, on the strength of their huge errors.
    if least_ess < ess / 2:
        faults.append(f"has an ESS of {least_ess:.0f} where {ess} was asked")
    if truth.must_refuse:
        faults.insert(0, "answers where the posterior is improper")
    return Judgement(deviations, tuple(faults), tuple(missing))
