"""The Posterior of a population's hyperparameters, which has draws but no likelihood of its own."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.priors.adapters import FLAT
from credfit.problem.densities import NamedFunction, OwnLikelihood
from credfit.problem.given_priors import GivenPriors
from credfit.problem.signature import Signature
from credfit.results.posterior import Posterior


def hierarchy(**hyperparameters: Any) -> NoReturn:
    raise InputError(
        "the hyperparameters have no likelihood apart from the sources, so this cannot be "
        "computed for them; a statement can be weighed with probability"
    )


def as_hyper(
    names: tuple[str, ...], chains: Floats, units: Mapping[str, Any], **record: Any
) -> Posterior:
    """``chains`` is (names, chains, steps). The best fit is the draw nearest to their middle."""
    flat = dict.fromkeys(names, FLAT)
    parameters = GivenPriors(flat).parameters(flat, {}, logarithms=True)
    function = NamedFunction(Signature(hierarchy, names), parameters, "hierarchy", units={})
    draws = np.ascontiguousarray(chains.reshape(len(names), -1).T)
    distance = np.square((draws - np.median(draws, axis=0)) / draws.std(axis=0)).sum(axis=1)
    return Posterior(
        names=names,
        draws=draws,
        _slots=parameters.slots,
        units=units,
        log_evidence=None,
        log_evidence_error=None,
        acceptance=None,
        burn_in=None,
        _chain_count=chains.shape[1],
        _best=draws[distance.argmin()],
        _mode_of_draw=np.zeros(len(draws), np.intp),
        _likelihood=OwnLikelihood(function),
        _recalled={"prior_curves": ()},  # the flat priors above are stand-ins, not to be drawn
        **record,
    )
