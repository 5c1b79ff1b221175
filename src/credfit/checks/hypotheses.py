"""The odds of a statement about the parameters, before and after the data."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics import mean_error

_JEFFREYS = ("barely worth a mention", "substantial", "strong", "very strong", "decisive")
_UNSEEN = 3.0  # with none seen, a higher expected count is ruled out at 95 %
_FIRST_DRAWS, _MOST_AT_ONCE = 5000, 250_000
_PRIOR_ERROR = 0.005  # in the log odds
_LARGEST_LOG = 700.0


class Odds(NamedTuple):
    """Log odds. ``bound`` is 1 if the truth is higher, -1 if it is lower, and else 0."""

    log: float
    error: float = 0.0
    bound: int = 0


def strength(log_bayes_factor: float) -> str:
    """On Jeffreys' scale, for whichever side is favoured."""
    return _JEFFREYS[min(int(2 * abs(log_bayes_factor) / math.log(10)), len(_JEFFREYS) - 1)]


def finite_exp(log: float) -> float:
    """Never zero or infinite, however strong the evidence."""
    return math.exp(min(max(log, -_LARGEST_LOG), _LARGEST_LOG))


def odds_in_chains(holds: Floats, ess: float) -> Odds:
    """From where a statement holds (chains, steps). ``ess`` sets the bound if it never varies."""
    share = float(holds.mean())
    if 0 < share < 1:
        error = float(mean_error(holds))
        # A handful of draws on one side can leave the chains' own estimate at NaN.
        ess = share * (1 - share) / error**2 if error > 0 else ess
    return _odds(share, ess)


def odds_in_prior(holds_in: Callable[[int], Floats], most: int) -> Odds:
    """``holds_in(count)`` tries the statement on that many new draws, up to about ``most``."""
    tried, passed = 0, 0.0
    while True:
        count = min(max(3 * tried, _FIRST_DRAWS), _MOST_AT_ONCE)
        tried, passed = tried + count, passed + float(np.sum(holds_in(count)))
        odds = _odds(passed / tried, tried)
        if tried >= most or (not odds.bound and odds.error < _PRIOR_ERROR):
            return odds


def ratio(posterior: Odds, prior: Odds) -> Odds | None:
    """The Bayes factor; None if neither has a draw on the same one side."""
    if posterior.bound and posterior.bound == prior.bound:
        return None
    error = math.hypot(posterior.error, prior.error)
    return Odds(posterior.log - prior.log, error, posterior.bound or -prior.bound)


def _odds(share: float, count: float) -> Odds:
    if 0 < share < 1:
        return Odds(math.log(share / (1 - share)), (count * share * (1 - share)) ** -0.5)
    side = 1 if share else -1
    return Odds(side * math.log(max(count / _UNSEEN - 1, 1.0)), 0.0, side)
