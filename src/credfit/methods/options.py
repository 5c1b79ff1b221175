"""Checks on the options that both samplers share."""

from collections.abc import Iterable
from numbers import Integral

from credfit.errors import InputError


def check_lengths(steps: int | None, chains: int) -> None:
    if steps is not None and not (isinstance(steps, Integral) and steps >= 2):
        raise InputError(f"steps must be a whole number of at least 2, or None, not {steps!r}")
    if not (isinstance(chains, Integral) and chains >= 1):
        raise InputError(f"chains must be a whole number of at least 1, not {chains!r}")


def check_names(option: str, given: Iterable[str], names: Iterable[str]) -> None:
    known = list(names)
    for name in given:
        if name not in known:
            raise InputError(
                f"{option} names {name!r}, but the free parameters are {', '.join(known)}"
            )
