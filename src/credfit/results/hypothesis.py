"""``Posterior.test``."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.checks.hypotheses import (
    Odds,
    finite_exp,
    odds_in_chains,
    odds_in_prior,
    ratio,
    strength,
)
from credfit.diagnostics import mixing
from credfit.errors import InputError
from credfit.problem.draws import ByName
from credfit.problem.signature import check_names
from credfit.results.formatting import note_lines, with_error
from credfit.results.printed import Printed
from credfit.results.prior import lacking_prior, prior_values, rows_behind
from credfit.units import in_unit

if TYPE_CHECKING:
    from credfit.results.posterior import Posterior

_BATCHED_DRAWS, _LOOPED_DRAWS = 1_000_000, 50_000
_BOUNDS = {1: "lower", -1: "upper", 0: None}
_WORDS = {"lower": "at least ", "upper": "at most ", None: ""}


@dataclass(frozen=True, repr=False)
class Hypothesis(Printed):
    """A statement, weighed against its opposite or a point null against the fitted model.

    Attributes:
        statement: What was tested, in words.
        probability: Of the statement, after the data.
        odds: For the statement, after the data; under 1 they are against it.
        odds_bound: "lower" or "upper" if no draw fell on one side, so that ``odds`` are a limit
            at 95 %; otherwise None.
        prior_odds: Before the data; None if a prior is improper and none were given.
        log_bayes_factor: ln(odds / prior_odds); None without prior odds.
        log_bayes_factor_error: Its Monte Carlo error.
        bound: As ``odds_bound``, for the Bayes factor.
        notes: What limits the test.
    """

    statement: str
    probability: float
    odds: float
    odds_bound: str | None
    prior_odds: float | None
    log_bayes_factor: float | None
    log_bayes_factor_error: float | None
    bound: str | None
    notes: tuple[str, ...]

    @property
    def bayes_factor(self) -> float | None:
        """How much the data favour the statement; under 1 they are against it."""
        return None if self.log_bayes_factor is None else finite_exp(self.log_bayes_factor)

    @property
    def strength(self) -> str | None:
        """Jeffreys' word for the Bayes factor, for whichever side is favoured."""
        return None if self.log_bayes_factor is None else strength(self.log_bayes_factor)

    def __repr__(self) -> str:
        limit = _WORDS[self.odds_bound]
        share = self.odds / (1 + self.odds)
        shown = f"{share:.4g}" if share < 0.99995 else f"1 - {1 / (1 + self.odds):.2g}"
        lines = [f"Probability of {self.statement}: {limit}{shown} (odds {limit}{self.odds:.3g})"]
        if (log := self.log_bayes_factor) is not None:
            error = self.log_bayes_factor_error or 0.0
            size = f"{math.exp(log):.3g}" if abs(log) < 600 else f"10^{log / math.log(10):.0f}"
            if error and not self.bound:
                size += f" (ln B = {with_error(log, error)})"
            lines.append(
                f"Bayes factor: {_WORDS[self.bound]}{size}, at prior odds {self.prior_odds:.3g}"
            )
            if self.bound != ("upper" if log > 0 else "lower"):
                side = "for" if log > 0 else "against"
                more = ", or stronger" * (self.bound is not None and self.strength != "decisive")
                lines.append(f"The evidence {side} it is {self.strength}{more}.")
        return "\n".join(lines + note_lines(self.notes))


def test(
    post: "Posterior",
    condition: Callable[..., Any] | None,
    null: Mapping[str, Any],
    prior_odds: float | None,
    rng: np.random.Generator,
) -> Hypothesis:
    if (condition is None) != bool(null) or not (null or callable(condition)):
        raise InputError("test either a condition, as in lambda m: m > 2, or a value, as in m=0")
    if prior_odds is not None and not (isinstance(prior_odds, Real) and 0 < prior_odds < math.inf):
        raise InputError(f"prior_odds must be a positive, finite number, not {prior_odds!r}")
    if condition is None:
        return _point_null(post, null, prior_odds or 1.0, rng)
    return _statement(post, condition, prior_odds, rng)


def _statement(
    post: "Posterior", condition: Callable[..., Any], given: float | None, rng: np.random.Generator
) -> Hypothesis:
    probability = post.probability(condition)
    fixed = post._likelihood.parameters.fixed
    holds = ByName(condition, post._slots, fixed, post.units, "condition")
    holds.learn(post.draws.T, rows=50)
    ess = float(np.nanmin(mixing(post._series()).bulk_ess))
    after = odds_in_chains(holds(post.draws.T).reshape(post.chains.shape[:2]), ess)
    rows, notes = rows_behind(post, holds.names), []
    before = None if given is None else Odds(math.log(given))
    if names := lacking_prior(post, rows):
        if before is None:
            notes.append(f"no Bayes factor, since {names} has no proper prior; pass prior_odds=")
    else:
        holds.learn(prior_values(post, rows, 50, rng), rows=50)
        before = odds_in_prior(
            lambda count: np.equal(holds(prior_values(post, rows, count, rng)), 1) * 1.0,
            _BATCHED_DRAWS if holds.batched else _LOOPED_DRAWS,
        )
    factor = before and ratio(after, before)
    if before and not factor:
        truth = "true" if after.bound > 0 else "false"
        notes.append(f"no Bayes factor, since the condition is {truth} in every prior draw too")
    if given is not None and factor and not names:  # the two sides are weighed anew
        before, after = Odds(math.log(given)), factor._replace(log=factor.log + math.log(given))
        probability = 1 / (1 + finite_exp(-after.log))
    return _result("the condition", probability, after, before, factor, notes)


def _point_null(
    post: "Posterior", null: Mapping[str, Any], prior_odds: float, rng: np.random.Generator
) -> Hypothesis:
    from credfit.checks.point_null import point_null_factor

    parameters = post._likelihood.parameters
    by_row: dict[int, float] = {}
    for name, given in null.items():
        if name not in parameters.slots and (name in post._slots or name in parameters.fixed):
            raise InputError(f"a point null needs a fitted parameter, and {name!r} is not one")
        check_names([name], [*parameters.slots, *parameters.names], "the null")
        rows = parameters.rows_of(name) if name in parameters.slots else [post.names.index(name)]
        plain = in_unit(given, post._unit(name), f"the null value of {name!r}")
        try:
            values = np.broadcast_to(np.asarray(plain, dtype=float), len(rows))
        except (TypeError, ValueError):
            raise InputError(
                f"the null value of {name!r} must be a number, not {given!r}"
            ) from None
        by_row |= dict(zip(rows, values.tolist(), strict=True))
    evidence = None
    if post.log_evidence is not None:
        evidence = Odds(post.log_evidence, post.log_evidence_error or 0.0)
    factor = point_null_factor(post._likelihood, post._fitted_values(), by_row, evidence, rng)
    before = Odds(math.log(prior_odds))
    after = Odds(factor.log + before.log)
    statement = ", ".join(f"{name} = {given}" for name, given in null.items())
    return _result(statement, 1 / (1 + finite_exp(-after.log)), after, before, factor, [])


def _result(
    statement: str,
    probability: float,
    after: Odds,
    before: Odds | None,
    factor: Odds | None,
    notes: list[str],
) -> Hypothesis:
    return Hypothesis(
        statement=statement,
        probability=probability,
        odds=finite_exp(after.log),
        odds_bound=_BOUNDS[after.bound],
        prior_odds=None if before is None else finite_exp(before.log),
        log_bayes_factor=None if factor is None else factor.log,
        log_bayes_factor_error=None if factor is None else factor.error,
        bound=_BOUNDS[(factor or after).bound],
        notes=tuple(notes),
    )
