"""Carry bounded coordinates onto the whole real line, and back."""

import numpy as np

from credfit.arrays import Floats


def used_bounds(low: Floats, high: Floats, centre: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """The bounds of the coordinates that come within ``reach`` of one; infinite elsewhere.

    Transforming the others would only bend their straight ridges.
    """
    near = np.minimum(centre - low, high - centre) < reach
    return np.where(near, low, -np.inf), np.where(near, high, np.inf)


def reach_of(low: Floats, high: Floats, sd: Floats) -> Floats:
    """How far a component may range in the transformed coordinates."""
    return np.where((low > -np.inf) | (high < np.inf), 7 * sd + 2, np.inf)


def unbound(points: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Logits or logarithms of (..., coordinates, count), and the log of each one's slope."""
    has_low, has_high = low[..., None] > -np.inf, high[..., None] < np.inf
    below = np.log(np.where(has_low, points - low[..., None], 1.0))
    above = np.log(np.where(has_high, high[..., None] - points, 1.0))
    log_width = np.log(np.where(has_low & has_high, (high - low)[..., None], 1.0))
    return np.where(has_low | has_high, below - above, points), log_width - below - above


def rebound(unbounded: Floats, low: Floats, high: Floats) -> Floats:
    low, high = low[..., None], high[..., None]
    has_low, has_high = low > -np.inf, high < np.inf
    # Measuring from the nearer end keeps a point that is very close to it exact.
    from_low = has_low & ((unbounded < 0) | ~has_high)
    ratio = np.exp(np.where(from_low, unbounded, -unbounded))
    gap = np.where(has_low & has_high, (high - low) * ratio / (1 + ratio), ratio)
    return np.where(has_low | has_high, np.where(from_low, low + gap, high - gap), unbounded)


def bounded_rows(low: Floats, high: Floats) -> list[int]:
    """The coordinates that need transforming for any source or component."""
    needed = (low > -np.inf) | (high < np.inf)
    return np.flatnonzero(needed.reshape(-1, needed.shape[-1]).any(axis=0)).tolist()
