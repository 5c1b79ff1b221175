"""One source of a catalogue that was loaded without its model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from credfit.arrays import Floats
from credfit.checks.goodness import verdicts
from credfit.engine.bulk.dealing import CHAINS
from credfit.results.fit_check import FitCheck
from credfit.results.origin import priors_text
from credfit.results.posterior import Posterior

if TYPE_CHECKING:
    from credfit.results.catalogue import Catalogue

_NOTE = "without the model, the best fit is not known and modes are not told apart"


def bare_source(
    cat: "Catalogue", source: int, draws: Floats, figures: Mapping[str, float]
) -> Posterior:
    """``draws`` is (parameters, draws). The evidence is left for the caller to fill in."""
    likelihood, p_value = cat._survey.likelihood_of(source), figures["p_value"]
    check = FitCheck(
        str(verdicts(np.array([p_value]))[0]), p_value, figures["chi2"], figures["dof"]
    )
    origin = cat._origin._replace(priors=priors_text(likelihood.parameters))
    return Posterior(
        names=cat._plan.names,
        draws=np.ascontiguousarray(draws.T),
        _slots=likelihood.parameters.slots,
        units=cat._plan.units,
        _circles=cat._plan.circles,
        problems=(),
        notes=(_NOTE,),
        log_evidence=None,
        log_evidence_error=None,
        evaluations=0,
        points=likelihood.y.size,
        seed=cat.seed,
        acceptance=None,
        burn_in=None,
        _chain_count=CHAINS,
        _best=np.full(len(draws), np.nan),
        _mode_of_draw=np.zeros(draws.shape[1], np.intp),
        _likelihood=likelihood,
        _recalled={"fit_check": check, "origin": origin},
        _has_model=False,
    )
