"""The distinct maxima that the search has found."""

import math
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import column_norms, diagonal_of, join, log_sum, select
from credfit.engine.modes.climb import Summits
from credfit.engine.target import Target

MOST_PEAKS = 1024
PLATEAU_DEPTH = 20.0  # under a flat prior, a plateau this far below the peak is ignored
_NEGLIGIBLE = 14.0  # in log mass, with room for the error of Laplace's approximation
_SAME_PEAK = 2.0  # squared distance in standard deviations
VALLEY_DEPTH = 1.5
_NEIGHBOURS = 12


class Peaks(NamedTuple):
    """Each array is (sources, peaks, ...), heaviest first, and padded with log_mass -inf."""

    point: Floats
    value: Floats  # the log density
    gradient: Floats
    root: Floats  # triangular; root.T @ root is the curvature
    converged: Mask
    log_mass: Floats  # by Laplace's approximation
    hits: Floats  # how many starts ended here
    mirrored: Mask  # its symmetric images have been looked for

    @property
    def factor(self) -> Floats:
        """``factor @ factor.T`` is the covariance."""
        return np.linalg.inv(self.root)

    @property
    def log_share(self) -> Floats:
        return self.log_mass - log_sum(self.log_mass)[:, None]


def as_peaks(summits: Summits, started: Mask, *, hits: float, mirrored: bool = False) -> Peaks:
    """Lay out the ends of the climbs that ``started`` (sources, starts) marks."""
    rows = np.maximum(started.cumsum().reshape(started.shape) - 1, 0)
    point, value, gradient, root, converged = select(summits, rows)
    value = np.where(started, value, -np.inf)
    log_volume = 0.5 * point.shape[2] * math.log(math.tau) - np.log(abs(diagonal_of(root))).sum(2)
    log_mass = np.where(np.isfinite(log_volume), value + log_volume, -np.inf)
    flags = np.full(started.shape, mirrored)
    return Peaks(point, value, gradient, root, converged, log_mass, hits * started, flags)


def merge(target: Target, parts: list[Peaks], depth: float | None = None) -> Peaks:
    """Keep one of each peak that could matter, or is within ``depth``, and add up its hits."""
    peaks = join(parts, axis=1)
    if target.unranged.any():
        ignored = _is_ignored(target, peaks)
        peaks = peaks._replace(log_mass=np.where(ignored, -np.inf, peaks.log_mass))
    left = peaks.log_mass > peaks.log_mass.max(axis=1, keepdims=True) - (depth or _NEGLIGIBLE)
    # The highest peak stays too, however light: it is the best fit.
    left |= (peaks.value == peaks.value.max(axis=1, keepdims=True)) & (peaks.log_mass > -np.inf)
    sources = np.arange(len(left))
    priority = peaks.value + peaks.converged
    leaders: list[Indices] = []
    masses, hits, mirrored = [], [], []
    while not leaders or (left.any() and len(leaders) < MOST_PEAKS):
        leader = np.where(left, priority, -np.inf).argmax(axis=1)
        offsets = peaks.point - peaks.point[sources, leader, None]
        seen_from_leader = offsets @ peaks.root[sources, leader].mT
        same = left & (np.vecdot(seen_from_leader, seen_from_leader) < _SAME_PEAK)
        # A narrow peak on top of a wide one is near it by the wide one's measure only.
        seen_from_own = (peaks.root[same] @ offsets[same][..., None])[..., 0]
        same[same] = np.vecdot(seen_from_own, seen_from_own) < 4 * _SAME_PEAK
        leaders.append(leader)
        masses.append(np.where(left[sources, leader], peaks.log_mass[sources, leader], -np.inf))
        hits.append(np.vecdot(peaks.hits, same))
        mirrored.append((peaks.mirrored & same).any(axis=1))
        left &= ~same
        left[sources, leader] = False
    kept = select(peaks, (sources[:, None], np.array(leaders).T))._replace(
        log_mass=np.array(masses).T, hits=np.array(hits).T, mirrored=np.array(mirrored).T
    )
    if len(leaders) == 1:
        return kept
    return select(kept, (sources[:, None], (-kept.log_mass).argsort(axis=1, kind="stable")))


def _is_ignored(target: Target, peaks: Peaks) -> Mask:
    """Plateaus far below the peak, whose volume under a flat prior would mean nothing."""
    depth = peaks.value.max(axis=1, keepdims=True) - peaks.value
    curved = (column_norms(peaks.root) * np.abs(peaks.point) > 1e-2) | (np.abs(peaks.point) < 1)
    is_true_peak = peaks.converged & curved[..., target.unranged].all(axis=2)
    allowance = 0 if target.has_residuals else 3 * target.dimension
    ignored: Mask = depth > PLATEAU_DEPTH + allowance * is_true_peak
    return ignored


def group_peaks(target: Target, peaks: Peaks) -> Indices:
    """Label the peaks (sources, peaks), alike where no valley parts them: these are the modes.

    A label is the index of the mode's heaviest peak.
    """
    sources, count, _ = peaks.point.shape
    labels = np.tile(np.arange(count), (sources, 1))
    if count == 1:
        return labels
    rows = np.arange(sources)[:, None, None]
    scaled = peaks.point * np.median(column_norms(peaks.root), axis=1, keepdims=True)
    scaled -= scaled[:, :1]
    apart = np.vecdot(scaled, scaled)[:, None, :] - 2 * scaled @ scaled.mT
    neighbours = apart.argsort(axis=2)[:, :, 1 : _NEIGHBOURS + 1]
    ends = np.minimum(peaks.value[:, :, None], peaks.value[rows, neighbours])
    joined = (peaks.log_mass[:, :, None] + peaks.log_mass[rows, neighbours]) > -np.inf
    for share in (0.47, 0.21, 0.74):  # off centre, or evenly spaced aliases would seem joined
        between = (1 - share) * peaks.point[:, :, None] + share * peaks.point[rows, neighbours]
        between = between.reshape(sources, -1, target.dimension).mT
        log_prior = target.log_prior(between)
        found = target.log_likelihood(between, joined.reshape(sources, -1) & (log_prior > -np.inf))
        joined &= (found + log_prior).reshape(ends.shape) > ends - VALLEY_DEPTH
    source, peak, rank = np.nonzero(joined)
    other = neighbours[source, peak, rank]
    while (labels[source, peak] != labels[source, other]).any():
        np.minimum.at(labels, (source, peak), labels[source, other])
        np.minimum.at(labels, (source, other), labels[source, peak])
    return labels
