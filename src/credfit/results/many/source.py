"""``Catalogue.source``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from credfit.arrays import Floats
from credfit.checks.goodness import verdicts
from credfit.engine.bulk.dealing import CHAINS
from credfit.files.saved.unsaved import UnsavedFunction
from credfit.results.derived import with_column
from credfit.results.fit_check import FitCheck
from credfit.results.many.rows import FIGURES
from credfit.results.origin import priors_text
from credfit.results.posterior import Posterior

if TYPE_CHECKING:
    from credfit.results.catalogue import Catalogue

_NOTE = "without the model, the best fit is not known and modes are not told apart"


def source_posterior(cat: "Catalogue", source: int) -> Posterior:
    draws = cat._draws_of(source, cat._plan.names)
    figures = dict(zip(FIGURES, cat._figures[source].tolist(), strict=True))
    has_evidence = not np.isnan(figures["log_evidence"])
    if cat._has_model:
        post = cat._replay(cat._survey, source, draws, cat.seed)
    else:
        post = _without_model(cat, source, draws, figures)
    post = replace(
        post,
        log_evidence=figures["log_evidence"] if has_evidence else None,
        log_evidence_error=figures["log_evidence_error"] if has_evidence else None,
        evaluations=int(figures["evaluations"]),
    )
    for name, own in cat._columns.items():
        if isinstance(own.function, UnsavedFunction):
            post = with_column(post, name, own.function, cat._draws_of(source, [name])[0], own.unit)
        elif own.function:
            post = post.derive(**{name: own.function})
    return post


def _without_model(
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
