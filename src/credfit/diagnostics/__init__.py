"""How far chains and importance weights can be trusted.

Arrays in, arrays out, batched over any leading axes. Chains have shape
(..., chains, steps). A series that is constant, not finite or too short gives NaN.
"""

from credfit.diagnostics.arrival import burn_in
from credfit.diagnostics.correlation import autocorrelation, integrated_time, mean_error, sd_error
from credfit.diagnostics.effective import FEWEST_STEPS
from credfit.diagnostics.normal import normal_quantile
from credfit.diagnostics.pareto import pareto_k
from credfit.diagnostics.ranks import LARGEST_RHAT, Mixing, mixing

__all__ = [
    "FEWEST_STEPS",
    "LARGEST_RHAT",
    "Mixing",
    "autocorrelation",
    "burn_in",
    "integrated_time",
    "mean_error",
    "mixing",
    "normal_quantile",
    "pareto_k",
    "sd_error",
]
