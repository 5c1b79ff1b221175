"""Checks of the options that the methods of results take."""

from numbers import Integral
from typing import Any

import numpy as np

from credfit.errors import InputError

SIMULATIONS = 2000
_MOST_SIMULATIONS = 10_000_000


def as_seed(seed: Any) -> int:
    """A number that repeats a simulation, from whatever NumPy takes as a seed."""
    if isinstance(seed, Integral) and int(seed) >= 0:
        return int(seed)
    try:
        return int(np.random.default_rng(seed).integers(2**63))
    except (TypeError, ValueError):
        raise InputError(
            f"seed must be an integer from 0 up, or a Generator, not {seed!r}"
        ) from None


def checked_count(n: Any) -> int:
    if not (isinstance(n, Integral) and 2 <= int(n) <= _MOST_SIMULATIONS):
        raise InputError(f"the number of simulations must be 2 to {_MOST_SIMULATIONS}, not {n!r}")
    return int(n)


def check_choice(option: str, given: Any, choices: Any) -> None:
    if not (isinstance(given, str) and given in choices):
        raise InputError(f"{option} is one of {', '.join(map(repr, choices))}, not {given!r}")


def checked_level(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"level is a probability between 0 and 1, such as 0.68, not {level}")
    return level


def whole_number(given: Any, name: str, least: int) -> int:
    if not (isinstance(given, Integral) and int(given) >= least):
        raise InputError(f"{name} must be a whole number from {least} up, not {given!r}")
    return int(given)
