"""The Posterior of a population's hyperparameters, which has draws but no likelihood of its own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics.summaries import Circles, unwrap
from credfit.errors import InputError
from credfit.priors.adapters import FLAT
from credfit.problem.densities import NamedFunction, OwnLikelihood
from credfit.problem.given_priors import GivenPriors
from credfit.problem.signature import Signature
from credfit.results.posterior import Posterior

if TYPE_CHECKING:
    from credfit.results.hypothesis import Hypothesis

_NO_PRIOR = "the hyperparameters keep no draws of their prior"


def hierarchy(**hyperparameters: Any) -> NoReturn:
    raise InputError(
        "the hyperparameters have no model or data apart from the sources'; "
        "ask one of those, as in population.source(0)"
    )


class Hyperposterior(Posterior):
    """Its flat priors are stand-ins, so whatever would use them is refused."""

    def test(
        self,
        condition: Callable[..., Any] | None = None,
        /,
        *,
        prior_odds: float | None = None,
        **null: Any,
    ) -> "Hypothesis":
        """Weigh a statement. A Bayes factor needs its ``prior_odds``."""
        if null:
            raise InputError(
                "a population has no evidence with which to test a point null; weigh a statement "
                f"instead, as in test(lambda {min(null)}: {min(null)} > {null[min(null)]})"
            )
        found = super().test(condition, prior_odds=prior_odds)
        if prior_odds is None:
            return replace(found, notes=(f"no Bayes factor, since {_NO_PRIOR}; pass prior_odds=",))
        return found

    def prior_draws(self, count: int = 4000) -> NoReturn:
        raise InputError(f"{_NO_PRIOR}; to see it, fit the population with very large errors")

    def prior_shift(self) -> NoReturn:
        self.prior_draws()

    def _measurements(self) -> NoReturn:
        hierarchy()


def as_hyper(
    names: tuple[str, ...],
    chains: Floats,
    fixed: Mapping[str, float],
    units: Mapping[str, Any],
    circles: Circles,
    **record: Any,
) -> Posterior:
    """``chains`` is (names, chains, steps). The best fit is the draw nearest to their middle."""
    priors = {**dict.fromkeys(names, FLAT), **fixed}
    parameters = GivenPriors(priors).parameters(priors, {}, logarithms=True)
    function = NamedFunction(Signature(hierarchy, priors), parameters, "hierarchy", units={})
    draws = np.ascontiguousarray(chains.reshape(len(names), -1).T)
    whole = unwrap(draws.T, circles).T
    distance = np.square((whole - np.median(whole, axis=0)) / whole.std(axis=0)).sum(axis=1)
    return Hyperposterior(
        names=names,
        draws=draws,
        _slots=parameters.slots,
        units=units,
        _circles=circles,
        log_evidence=None,
        log_evidence_error=None,
        acceptance=None,
        burn_in=None,
        _chain_count=chains.shape[1],
        _best=draws[distance.argmin()],
        _mode_of_draw=np.zeros(len(draws), np.intp),
        _likelihood=OwnLikelihood(function),
        _recalled={"prior_curves": ()},
        **record,
    )
