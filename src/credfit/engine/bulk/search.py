"""Search for the modes of many sources, which tell each other how hard that is."""

import numpy as np

from credfit.arrays import Mask
from credfit.engine.algebra import diagonal_of
from credfit.engine.modes.confinement import unconfined
from credfit.engine.modes.peaks import Peaks, group_peaks
from credfit.engine.modes.search import Search
from credfit.engine.target import Target

_STARTS = 3
_ENOUGH_SOURCES = 48
_MOST_DISPUTED = 0.01  # of the sources
_EXPLORED = np.log(0.05)  # of the prior: its own draws land in a peak this wide


def search(target: Target, rng: np.random.Generator, *, thorough: bool) -> tuple[Peaks, Mask]:
    """The peaks, and the sources that they are not enough for.

    If the few starts of nearly every source agree, hundreds of starts have shown that the model
    has one basin. Then only the sources in dispute, or with a poor fit, need a search of their own.
    """
    count, dimension = target.sources, target.dimension
    doubted = np.ones(count, dtype=bool)
    quick = None
    if count >= _ENOUGH_SOURCES and not (thorough or target.unranged.any()):
        starts = target.draw(rng, count * _STARTS)[0].reshape(dimension, count, _STARTS)
        quick = Search(target, rng).absorb(starts.swapaxes(0, 1))
        agreed = np.vecdot(quick.hits, group_peaks(target, quick) == 0) == _STARTS
        extent = np.log(2.5 / np.abs(diagonal_of(quick.root[:, 0])) / target.width).sum(axis=1)
        if np.mean(~agreed & (extent < _EXPLORED)) <= _MOST_DISPUTED:
            doubted = ~(agreed & quick.converged[:, 0])
            doubted |= target.adequacy(quick.point[:, 0], quick.value[:, 0]) < 0
    hard = np.zeros(count, dtype=bool)
    if quick is not None and not doubted.any():
        return quick, hard
    rows = np.flatnonzero(doubted)
    own = Search(target.take(rows), rng)
    if quick is not None:
        own.absorb(
            np.where(quick.log_mass[rows, None] > -np.inf, quick.point[rows].mT, np.nan), hits=0
        )
    peaks = own.run()
    hard[rows] = [bool(findings) for findings in own.findings]
    hard[rows] |= (peaks.log_mass[:, 0] == -np.inf) | unconfined(own.target, peaks).any(axis=1)
    if quick is None:
        return peaks, hard
    width = max(quick.hits.shape[1], peaks.hits.shape[1])
    quick, peaks = _widened(quick, width), _widened(peaks, width)
    for field, found in zip(quick, peaks, strict=True):
        field[rows] = found
    return quick, hard


def _widened(peaks: Peaks, width: int) -> Peaks:
    columns = np.arange(width)
    has = columns < peaks.hits.shape[1]
    wide = Peaks(*(field[:, columns * has] for field in peaks))
    return wide._replace(log_mass=np.where(has, wide.log_mass, -np.inf))
