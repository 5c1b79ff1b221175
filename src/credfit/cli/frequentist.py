"""The maximum-likelihood fit that goes with a posterior."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

from credfit import Estimate, NotConverged, Posterior, maximum_likelihood
from credfit.priors.adapters import as_prior
from credfit.priors.base import Relation


def estimate_beside(
    posterior: Posterior, model: Callable[..., Any], priors: Mapping[Any, Any]
) -> Estimate:
    """A prior's range becomes the bounds. An estimate that is not converged is returned too."""
    fixed = {name: prior for name, prior in priors.items() if isinstance(prior, Real)}
    bounds = {}
    for names, prior in priors.items():
        own = getattr(prior, "prior", None) if isinstance(prior, Relation) else prior
        if own is not None and names not in fixed:
            for name in names if isinstance(names, tuple) else [names]:
                bounds[name] = getattr(as_prior(name, own), "support", None)
    (dataset,) = posterior.datasets.values()
    try:
        return maximum_likelihood(
            model, dataset, start=posterior.best, bounds=bounds, fixed=fixed, seed=posterior.seed
        )
    except NotConverged as error:
        unfinished: Estimate = error.posterior
        return unfinished
