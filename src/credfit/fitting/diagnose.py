"""``cf.diagnose``: judge chains from any sampler."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from credfit import diagnostics
from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.results.diagnosis import Diagnosis

# Half may be burn-in.
_FEWEST_STEPS = 2 * diagnostics.FEWEST_STEPS
_EMCEE_HINT = "emcee's get_chain() is (steps, walkers, parameters): pass chains.swapaxes(0, 1)"


def diagnose(
    chains: ArrayLike, *, names: Sequence[str] | None = None, ess: float = 400
) -> Diagnosis:
    """Find the burn-in of an array (chains, steps, parameters), and judge what follows it.

    The chains have converged if every parameter has an R-hat of at most 1.01, and a bulk and
    a tail effective sample size of at least ``ess``. No test of chains alone can tell that
    all of them have missed a mode.
    """
    if not (isinstance(ess, Real) and 0 < ess < np.inf):
        raise InputError(f"ess must be a positive number, not {ess!r}")
    draws = _as_chains(chains)
    labels = _labels(names, draws.shape[-1])
    _check_values(draws, labels)
    series = np.moveaxis(draws, -1, 0)
    burn_in = int(diagnostics.burn_in(series))
    kept = series[..., burn_in:]
    mixing = diagnostics.mixing(kept)
    return Diagnosis(
        names=labels,
        burn_in=burn_in,
        autocorrelation=diagnostics.autocorrelation(kept).T,
        autocorrelation_time=diagnostics.integrated_time(kept),
        ess=mixing.bulk_ess,
        tail_ess=mixing.tail_ess,
        rhat=mixing.rhat,
        problems=_problems(mixing, labels, ess),
    )


def _problems(mixing: diagnostics.Mixing, names: tuple[str, ...], ess: float) -> tuple[str, ...]:
    checks = {
        "The chains never move in {}; leave out what is fixed.": np.isnan(mixing.bulk_ess),
        f"The chains disagree or still drift in {{}}: R-hat is over {diagnostics.LARGEST_RHAT}.": (
            mixing.rhat > diagnostics.LARGEST_RHAT
        ),
        f"Too few effective draws of {{}}: the bulk or tail ESS is under {ess:g}.": (
            np.minimum(mixing.bulk_ess, mixing.tail_ess) < ess
        ),
    }
    return tuple(
        wording.format(", ".join(np.compress(failed, names)))
        for wording, failed in checks.items()
        if failed.any()
    )


def _as_chains(chains: ArrayLike) -> Floats:
    try:
        given = np.ma.asarray(chains).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError("chains must be an array of real numbers, all of one length") from error
    draws: Floats = np.ma.filled(given, np.nan)
    if draws.ndim != 3 or not draws.size:
        raise InputError(
            f"chains must have shape (chains, steps, parameters), not {draws.shape}. For one "
            "chain, pass chains[np.newaxis]; for one parameter, chains[..., np.newaxis]"
        )
    count, steps, _ = draws.shape
    if steps < _FEWEST_STEPS:
        raise InputError(
            f"chains of shape {draws.shape} are {count} chains of {steps} steps, and at least "
            f"{_FEWEST_STEPS} steps are needed" + (f". {_EMCEE_HINT}" if count > steps else "")
        )
    return draws


def _labels(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if names is None:
        return tuple(f"x{index}" for index in range(count))
    labels = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(labels) != count or len(set(labels)) != count:
        raise InputError(f"names must hold {count} different names, one a parameter, not {names!r}")
    return labels


def _check_values(draws: Floats, names: tuple[str, ...]) -> None:
    if not np.isfinite(draws).all():
        chain, step, parameter = np.argwhere(~np.isfinite(draws))[0]
        raise InputError(
            f"{names[parameter]} is {draws[chain, step, parameter]} in chain {chain} at step {step}"
        )
    if _runs_along_first_axis(draws):
        raise InputError(
            f"chains must have shape (chains, steps, parameters), but in this {draws.shape} array "
            f"each chain follows from the one before, as steps do. {_EMCEE_HINT}"
        )


def _runs_along_first_axis(draws: Floats) -> bool:
    """Swapped axes must be refused: walkers read as steps would look perfectly mixed."""
    count = len(draws)
    if count < _FEWEST_STEPS:
        return False

    def change(axis: int, lag: int) -> Floats:
        series = np.moveaxis(draws, axis, 0)
        typical: Floats = np.median(np.abs(series[lag:] - series[:-lag]), axis=(0, 1))
        return typical

    return bool((change(0, 1) < 0.8 * np.minimum(change(1, 1), change(0, count // 2))).any())
