"""The options that every sampling call takes."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from credfit.errors import InputError
from credfit.results.options import as_seed

if TYPE_CHECKING:
    from credfit.methods import Gibbs, Metropolis

Method: TypeAlias = "str | Metropolis | Gibbs"
Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"

_LEAST_ESS = 400  # with fewer, the checks themselves are too noisy to trust
_MOST_ESS = 10_000_000


@dataclass(frozen=True)
class Options:
    """Checked options. ``seed`` repeats the run, even if the user gave none."""

    sampler: "Metropolis | Gibbs | None"
    ess: int
    seed: int
    max_seconds: float | None
    progress: bool
    workers: int | None


def checked_options(
    method: Method,
    ess: int,
    seed: Seed,
    max_seconds: float | None,
    progress: bool | None,
    workers: int | None,
) -> Options:
    if not (isinstance(ess, Real) and 0 < ess <= _MOST_ESS):
        raise InputError(f"ess must be a number from 1 to {_MOST_ESS}, not {ess!r}")
    if max_seconds is not None and not (isinstance(max_seconds, Real) and max_seconds > 0):
        raise InputError(f"max_seconds must be a positive number, not {max_seconds!r}")
    if workers is not None and not (isinstance(workers, Integral) and workers > 0):
        raise InputError(f"workers must be a positive integer, or None for all, not {workers!r}")
    sampler = None
    if method != "auto":
        from credfit.methods import as_method

        sampler = as_method(method)
    shown = progress is None or bool(progress)
    return Options(sampler, max(int(ess), _LEAST_ESS), as_seed(seed), max_seconds, shown, workers)
