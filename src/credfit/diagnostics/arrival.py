"""Where the burn-in ends."""

import numpy as np

from credfit.arrays import Floats, Indices


def burn_in(chains: Floats) -> Indices:
    """The steps to drop from (..., parameters, chains, steps): at most half, of shape (...).

    The second half of the run stands for the posterior. A chain has arrived once each of its
    parameters has been in the lowest and in the highest quarter of it, which is true neither
    of a chain that is still on its way nor of one that has yet to spread out from a tight
    start. The burn-in is twice the time that the last chain takes.
    """
    *batch, count, steps = chains.shape
    half = steps // 2
    if half == 0 or count == 0:
        return np.zeros(batch[:-1], dtype=np.intp)
    late = np.sort(chains[..., half:].reshape(*batch, 1, count * (steps - half)), axis=-1)
    quarter = late.shape[-1] // 4
    early = chains[..., :half]
    visits = np.stack([early <= late[..., [quarter]], early >= late[..., [-1 - quarter]]])
    first_visit = np.where(visits.any(axis=-1), visits.argmax(axis=-1), half)
    dropped: Indices = np.minimum(2 * first_visit.max(axis=(0, -2, -1)), half)
    return dropped
