"""Search for the modes of many sources, which tell each other how hard that is."""

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import diagonal_of, join, select, times
from credfit.engine.modes.confinement import unconfined
from credfit.engine.modes.peaks import Peaks, group_peaks
from credfit.engine.modes.search import Search
from credfit.engine.target import Target

MOST_PEAKS = 12
_STARTS = 3
_ENOUGH_SOURCES = 48
_POOLED_EFFORT = 0.03
_MOST_SURPRISES = 0.01  # of the sources
_EXPLORED = np.log(0.05)  # of the prior: its own draws land in a peak this wide
_MATTERS, _NEGLIGIBLE = 0.005, -9.0  # a mode's share, and a peak's log share
_TOGETHER = 32  # sources in a full search, whose scouts take much memory


def search(target: Target, rng: np.random.Generator, *, thorough: bool) -> tuple[Peaks, Mask]:
    """The peaks that matter, and the sources that they are not enough for.

    Each source has a few starts, and more if those disagree or fit poorly. If that hardly ever
    shows a second mode or a better one, thousands of starts have shown that the model has one
    basin that matters. Otherwise every source has the search of a single fit.
    """
    count, dimension = target.sources, target.dimension
    everyone = np.arange(count)
    if count < _ENOUGH_SOURCES or thorough or target.unranged.any():
        return _in_full(target, everyone, rng)
    starts = target.draw(rng, count * _STARTS)[0].reshape(dimension, count, _STARTS)
    peaks = Search(target, rng).absorb(starts.swapaxes(0, 1))
    is_settled = np.vecdot(peaks.hits, group_peaks(target, peaks) == 0) == _STARTS
    is_settled &= peaks.converged[:, 0]
    is_settled &= target.adequacy(peaks.point[:, 0], peaks.value[:, 0]) >= 0
    hard = np.zeros(count, dtype=bool)
    if not len(rows := np.flatnonzero(~is_settled)):
        return trimmed(peaks)[0], hard
    part, first = target.take(rows), select(peaks, rows)
    again = Search(part, rng, effort=_POOLED_EFFORT)
    again.peaks = first._replace(hits=np.zeros(first.hits.shape))
    found = again.run()
    surprised = (found.value[:, 0] > first.value.max(axis=1) + 1) | (count_modes(part, found) > 1)
    surprised |= np.array([bool(findings) for findings in again.findings])
    extent = np.log(2.5 / np.abs(diagonal_of(found.root[:, 0])) / target.width).sum(axis=1)
    if np.count_nonzero(surprised & ~(extent > _EXPLORED)) > _MOST_SURPRISES * count:
        return _in_full(target, everyone, rng)
    peaks = _replaced(trimmed(peaks)[0], rows, trimmed(found)[0])
    if len(rows := rows[surprised | (found.log_mass[:, 0] == -np.inf)]):
        found, hard[rows] = _in_full(target, rows, rng)
        peaks = _replaced(peaks, rows, found)
    return peaks, hard


def count_modes(target: Target, peaks: Peaks, least: float = _MATTERS) -> Indices:
    """How many separate modes hold at least this share, by Laplace's approximation."""
    members = group_peaks(target, peaks)[:, None] == np.arange(peaks.hits.shape[1])[:, None]
    shares: Floats = times(members, np.exp(peaks.log_share))
    return np.count_nonzero(shares >= least, axis=1)


def _in_full(target: Target, sources: Indices, rng: np.random.Generator) -> tuple[Peaks, Mask]:
    parts, hard = [], []
    for rows in np.array_split(sources, -(-len(sources) // _TOGETHER)):
        own = Search(target.take(rows), rng)
        found = own.run()
        peaks, is_hard = trimmed(found)
        is_hard |= np.array([bool(findings) for findings in own.findings])
        hard.append(is_hard | unconfined(own.target, found).any(axis=1))
        parts.append(peaks)
    width = max(peaks.hits.shape[1] for peaks in parts)
    return join([_widened(peaks, width) for peaks in parts], axis=0), np.concatenate(hard)


def trimmed(peaks: Peaks) -> tuple[Peaks, Mask]:
    """Without the negligible ones; and the sources that have none, or too many."""
    matters = peaks.log_share > _NEGLIGIBLE
    counts = np.count_nonzero(matters, axis=1)
    peaks = peaks._replace(log_mass=np.where(matters, peaks.log_mass, -np.inf))
    width = int(counts.max().clip(1, MOST_PEAKS))
    return select(peaks, np.s_[:, :width]), (counts == 0) | (counts > MOST_PEAKS)


def _replaced(peaks: Peaks, rows: Indices, found: Peaks) -> Peaks:
    width = max(peaks.hits.shape[1], found.hits.shape[1])
    peaks = _widened(peaks, width)
    for field, own in zip(peaks, _widened(found, width), strict=True):
        field[rows] = own
    return peaks


def _widened(peaks: Peaks, width: int) -> Peaks:
    columns = np.arange(width)
    has = columns < peaks.hits.shape[1]
    wide = select(peaks, np.s_[:, columns * has])
    return wide._replace(log_mass=np.where(has, wide.log_mass, -np.inf))
