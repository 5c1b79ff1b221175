"""``Metropolis``: its options, and the kernel that they ask for."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.matrices import cholesky_factor
from credfit.methods.sampler import Sampler
from credfit.methods.shape import Shape
from credfit.methods.state import Kernel
from credfit.methods.walks import GaussianWalk, OwnWalk, Proposal, TunedWalk
from credfit.problem.signature import check_names


@dataclass(frozen=True, kw_only=True)
class Metropolis(Sampler):
    """The Metropolis-Hastings sampler. Given no proposal, it tunes one during the burn-in.

    ``width`` is the standard deviation of an uncorrelated Gaussian step: one number, one for
    each parameter, or a dict by name. ``covariance`` is that of a correlated one.
    ``proposal(values, rng)`` takes a dict of the current values, and returns a dict of those
    that it changes and ln q(old | new) - ln q(new | old).

    ``steps`` is the length of each chain, burn-in included. Without it, the chains run until
    they reach the ESS asked for.
    """

    width: ArrayLike | Mapping[str, float] | None = None
    covariance: ArrayLike | None = None
    proposal: Proposal | None = None

    _longest_time = 2000
    _reports_acceptance = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(option is not None for option in (self.width, self.covariance, self.proposal)) > 1:
            raise InputError("give Metropolis only one of width, covariance and proposal")
        if self.width is not None:
            _widths(list(self.width.values()) if isinstance(self.width, Mapping) else self.width)
        if self.covariance is not None:
            _cholesky(self.covariance)
        if self.proposal is not None and not callable(self.proposal):
            raise InputError(f"proposal must be a function (values, rng), not {self.proposal!r}")

    def _kernel(self, names: tuple[str, ...], modes: list[Shape]) -> Kernel:
        if self.proposal is not None:
            return OwnWalk(self.proposal, names)
        if self.covariance is not None:
            option, factor = "covariance", _cholesky(self.covariance)
        elif self.width is not None:
            widths = _widths(_in_order(self.width, names))
            option, factor = "width", np.diag(widths if widths.ndim else [widths] * len(names))
        else:
            return TunedWalk(modes[0])
        if len(factor) != len(names):
            raise InputError(
                f"{option} is for {len(factor)} parameters, but {len(names)} are free: "
                + ", ".join(names)
            )
        return GaussianWalk(factor)


def _in_order(width: ArrayLike | Mapping[str, float], names: tuple[str, ...]) -> ArrayLike:
    if not isinstance(width, Mapping):
        return width
    # A vector's name stands for each of its elements.
    keys = [name if name in width else name.partition("[")[0] for name in names]
    check_names(width, dict.fromkeys([*names, *keys]), "width")
    if missing := [name for name, key in zip(names, keys, strict=True) if key not in width]:
        raise InputError(f"width has no entry for {', '.join(missing)}")
    return [width[key] for key in keys]


def _numbers(option: str, given: ArrayLike) -> Floats:
    try:
        return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{option} must hold numbers, not {given!r}") from error


def _widths(width: ArrayLike) -> Floats:
    widths = _numbers("width", width)
    if widths.ndim > 1:
        raise InputError("width is one number for each parameter; give a matrix as covariance")
    if not (np.isfinite(widths) & (widths > 0)).all():
        raise InputError(f"width must be positive and finite, not {width!r}")
    return widths


def _cholesky(covariance: ArrayLike) -> Floats:
    matrix = np.atleast_2d(_numbers("covariance", covariance))
    if matrix.shape != (len(matrix),) * 2 or not np.isfinite(matrix).all():
        raise InputError(f"covariance must be a finite square matrix; its shape is {matrix.shape}")
    return cholesky_factor(matrix, "covariance")
