"""Means, spreads and credible ranges of (..., parameters, draws)."""

from collections.abc import Mapping

import numpy as np

from credfit.arrays import Floats

Circles = Mapping[int, tuple[float, float]]  # the range of each periodic parameter, by its index


def unwrap(draws: Floats, circles: Circles) -> Floats:
    """The draws, with periodic parameters within half a turn of their circular means."""
    draws = draws.copy() if circles else draws
    for row, (low, high) in circles.items():
        turns = (draws[..., row, :] - low) / (high - low)
        centre = np.angle(np.exp(2j * np.pi * turns).mean(axis=-1, keepdims=True)) / (2 * np.pi) % 1
        draws[..., row, :] -= (high - low) * np.round(turns - centre)
    return draws


@np.errstate(invalid="ignore")
def summarise(
    draws: Floats, circles: Circles, level: float = 0.95, *, shortest: bool = False
) -> dict[str, Floats]:
    """``low`` to ``high`` is the central or the shortest range that holds ``level``."""
    ordered = np.array(unwrap(draws, circles), order="C")
    ordered.sort(axis=-1)
    count = ordered.shape[-1]
    median, low, high = (_quantile(ordered, 0.5 + side * level / 2) for side in (0, -1, 1))
    if shortest:
        span = int(level * (count - 1))
        first = (ordered[..., span:] - ordered[..., : count - span]).argmin(axis=-1, keepdims=True)
        low, high = (np.take_along_axis(ordered, first + n, axis=-1)[..., 0] for n in (0, span))
    offsets = np.subtract(ordered, median[..., None], out=ordered)
    shift = offsets.mean(axis=-1)
    mean = median + shift
    for row, (start, end) in circles.items():
        rate = 2 * np.pi / (end - start)
        turn = np.angle(np.exp(1j * rate * offsets[..., row, :]).sum(axis=-1))
        mean[..., row] = median[..., row] + turn / rate
    offsets -= shift[..., None]
    sd = np.sqrt(np.vecdot(offsets, offsets) / max(1, count - 1))
    return {"mean": mean, "sd": sd, "median": median, "low": low, "high": high}


def _quantile(ordered: Floats, share: float) -> Floats:
    below, fraction = divmod((ordered.shape[-1] - 1) * share, 1)
    lower, upper = ordered[..., int(below)], ordered[..., int(below) + (fraction > 0)]
    value: Floats = np.where(upper == lower, lower, lower + fraction * (upper - lower))
    return value
