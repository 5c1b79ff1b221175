"""The effective sample size of split chains, summed by Geyer's initial monotone sequence."""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask

# Shorter chains leave Geyer's sum no term, so that their ESS would not depend on the draws.
FEWEST_STEPS = 10
# Well-mixed chains need no more lags than this, and so few cost less one by one than by FFT.
_EARLY_LAGS = 24


class Variances(NamedTuple):
    """Two estimates of each series' variance, which agree once its chains have mixed."""

    within: Floats
    pooled: Floats

    @property
    def rhat(self) -> Floats:
        return np.sqrt(self.pooled / self.within)

    def of(self, series: Indices | slice) -> "Variances":
        return Variances(self.within[series], self.pooled[series])


def split(chains: Floats) -> Floats:
    """Each chain as two of half the length; an odd chain loses its middle step."""
    *batch, count, steps = chains.shape
    half = steps // 2
    if steps % 2:
        chains = np.delete(chains, half, axis=-1)
    return chains.reshape(*batch, 2 * count, half)


def centre(chains: Floats) -> Variances:
    """Subtract each chain's mean in place, from (series, chains, steps)."""
    series, count, steps = chains.shape
    means = chains @ np.ones(steps) / steps
    chains -= means[..., np.newaxis]
    flat = chains.reshape(series, count * steps)
    square = np.vecdot(flat, flat) / (count * steps)
    means -= means.sum(axis=-1, keepdims=True) / count
    return Variances(square * (steps / (steps - 1)), square + np.vecdot(means, means) / (count - 1))


def autocovariance(centred: Floats) -> Floats:
    """The mean over chains of each one's autocovariance at every lag: (..., steps)."""
    count, steps = centred.shape[-2:]
    length = 1 << (2 * steps - 1).bit_length()
    spectrum = np.fft.rfft(centred, length)
    power = (spectrum.real**2 + spectrum.imag**2).sum(axis=-2)
    covariance: Floats = np.fft.irfft(power, length)[..., :steps] / (count * steps)
    return covariance


def effective_size(centred: Floats, variances: Variances) -> Floats:
    """The ESS of each of (series, chains, steps), after ``centre``; NaN where constant."""
    _, count, steps = centred.shape
    lags = (steps - 1) // 2 * 2
    time, ended = _geyer_sum(_early_autocovariance(centred, min(lags, _EARLY_LAGS)), variances)
    if lags > _EARLY_LAGS and not ended.all():
        slow = np.flatnonzero(~ended)
        time[slow], _ = _geyer_sum(autocovariance(centred[slow])[:, :lags], variances.of(slow))
    size = count * steps
    ess: Floats = size / np.maximum(time, 1 / math.log10(size))
    return ess


def _early_autocovariance(centred: Floats, lags: int) -> Floats:
    series, count, steps = centred.shape
    size = count * steps
    # With the chains interleaved, a lag is a shift, and one dot product covers all of them.
    padded = np.zeros((series, steps + lags, count))
    padded[:, :steps] = centred.swapaxes(1, 2)
    shifted: Floats = np.ndarray((series, lags, size), buffer=padded, strides=padded.strides)
    covariance: Floats = np.vecdot(shifted[:, :1], shifted) / size
    return covariance


def _geyer_sum(covariance: Floats, variances: Variances) -> tuple[Floats, Mask]:
    """The integrated time from an even number of lags, and whether they were enough."""
    within, pooled = variances
    correlation = 1 - (within[:, np.newaxis] - covariance) / pooled[:, np.newaxis]
    correlation[:, 0] = pooled / pooled  # NaN for a constant series
    even = correlation[:, ::2]
    pairs = even + correlation[:, 1::2]
    falling = np.minimum.accumulate(pairs, axis=-1)
    positive = falling[:, :-1] > 0
    last = np.arange(len(pairs)), positive.sum(axis=-1)
    # The even lag of the first pair left out steadies the estimate for antithetic chains.
    remainder = np.where(pairs[last] >= 0, even[last], np.maximum(even[last], 0))
    time = 2 * np.vecdot(falling[:, :-1], positive) - 1 + remainder
    return time, ~(falling[:, -1] > 0)
