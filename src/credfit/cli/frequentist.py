"""The maximum-likelihood fit that goes with a posterior."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

from credfit import Estimate, NotConverged, Posterior, maximum_likelihood


def estimate_beside(
    posterior: Posterior, model: Callable[..., Any], priors: Mapping[str, Any]
) -> Estimate:
    """A prior's range becomes the bounds. An estimate that is not converged is returned too."""
    fixed = {name: prior for name, prior in priors.items() if isinstance(prior, Real)}
    bounds = {
        name: getattr(prior, "support", prior)
        for name, prior in priors.items()
        if name not in fixed
    }
    (dataset,) = posterior.datasets.values()
    try:
        return maximum_likelihood(
            model, dataset, start=posterior.best, bounds=bounds, fixed=fixed, seed=posterior.seed
        )
    except NotConverged as error:
        unfinished: Estimate = error.posterior
        return unfinished
