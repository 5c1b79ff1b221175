"""From draws to ranges, histograms and contours. Nothing here draws."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices

_LEAST_SHARE, _LEAST_DRAWS = 0.005, 10  # of a clump
_MOST_BINS = 300
_MOST_DRAWS = 20_000  # for contours, which more would not visibly change
_CELLS = 96
_NARROWINGS = 0.6, 0.35, 0.2  # of Scott's bandwidth, for ridges that are thin and curved


def is_logarithmic(values: Floats) -> bool:
    """Whether a linear axis would squeeze half of these into a corner."""
    values = values[np.isfinite(values)]
    if not (values.size and values.min() > 0):
        return False
    median, top = np.quantile(values, (0.5, 0.99))
    return bool(median < 0.05 * top)


def scaled(values: Floats, log: bool) -> Floats:
    """As an axis spaces them; NaN for what a logarithmic one cannot show."""
    return np.log10(np.where(values > 0, values, np.nan)) if log else values


def unscaled(values: Floats, log: bool) -> Floats:
    return 10.0**values if log else values


def extent(values: Floats, tail: float = 0.0) -> tuple[float, float]:
    """Of the finite values, less that share at each end. Without any, any range will do."""
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, (tail, 1 - tail)) if finite.size else (0.0, 1.0)
    return float(low), float(high)


class Spread(NamedTuple):
    """One parameter's draws, as clumps with empty gaps between them.

    ``low`` to ``high`` holds every clump but for its far tails. ``clump`` is -1 outside that.
    """

    values: Floats
    clump: Indices
    low: float
    high: float
    width: float  # between the quartiles of a typical clump


def spread_of(values: Floats) -> Spread:
    ordered = np.sort(values[np.isfinite(values)])
    if not ordered.size:
        return Spread(values, np.full(len(values), -1), 0.0, 1.0, 0.0)
    clumps = np.split(ordered, _gaps(ordered))
    ends = np.array([_fence(clump) for clump in clumps])
    low, high = ends[0, 0], ends[-1, 1]
    index = np.searchsorted(ends[:, 0], values, side="right") - 1
    clump = np.where((index >= 0) & (values <= ends[index, 1]), index, -1)
    widths = [np.ptp(np.quantile(each, (0.25, 0.75))) for each in clumps]
    width = float(np.average(widths, weights=list(map(len, clumps))))
    if high - low <= 1e-14 * abs(high):  # a constant, but for rounding
        room = 0.1 * abs(high) or 1.0
        low, high, width = low - room, high + room, 0.0
    return Spread(values, clump, float(low), float(high), width)


def _gaps(ordered: Floats) -> Indices:
    """Where a step to the next draw is far longer than the draws on both sides are spread."""
    reach = max(_LEAST_DRAWS, int(_LEAST_SHARE * len(ordered)))
    after = np.arange(reach + 1, len(ordered) - reach)
    if not after.size:
        return after
    step = ordered[after] - ordered[after - 1]
    sides = np.maximum(
        ordered[after - 1] - ordered[after - 1 - reach], ordered[after + reach] - ordered[after]
    )
    return after[(step > 3 * sides) & (step > 0.02 * (ordered[-1 - reach] - ordered[reach]))]


def _fence(ordered: Floats) -> tuple[float, float]:
    first, last = np.quantile(ordered, (0.025, 0.975))
    kept = ordered[(ordered >= first - (last - first) / 2) & (ordered <= last + (last - first) / 2)]
    return kept[0], kept[-1]


def histogram(spread: Spread) -> tuple[Floats, Floats]:
    """Counts and edges, with bins that resolve a typical clump."""
    inside, span = spread.values[spread.clump >= 0], spread.high - spread.low
    step = 2.4 * spread.width / max(len(inside), 1) ** (1 / 3)
    bins = int(np.clip(span / step, 12, _MOST_BINS)) if step else 41
    # On the unit interval, since edges near 2459000.5 may not all differ in floating point.
    counts, edges = np.histogram((inside - spread.low) / span, bins, (0, 1))
    return counts.astype(float), spread.low + span * edges


class Contours(NamedTuple):
    """For each level, closed curves (vertices, 2) that together enclose that share of the draws.

    ``specks`` (count, 2) are the centres of clumps too small to see, and ``outside`` the draws
    that no curve encloses.
    """

    curves: list[list[Floats]]
    specks: Floats
    outside: Indices


class _Patch(NamedTuple):
    """A clump's density on a grid, whose cell (i, j) lies at ``origin + (i, j) @ axes``."""

    members: Indices
    density: Floats
    at_members: Floats
    origin: Floats
    axes: Floats


def contours(x: Spread, y: Spread, levels: Sequence[float]) -> Contours:
    from contourpy import contour_generator

    low, span = np.array([x.low, y.low]), np.array([x.high - x.low, y.high - y.low])
    step = len(x.values) // _MOST_DRAWS + 1
    points = (np.array([x.values[::step], y.values[::step]]).T - low) / span
    defined = np.isfinite(points).all(axis=1)
    patches = [_patch(points, members) for members in _clumps(x.clump[::step], y.clump[::step])]
    if not patches:
        return Contours([[] for _ in levels], np.empty((0, 2)), step * np.flatnonzero(defined))
    density = np.zeros(len(points))
    for patch in patches:
        density[patch.members] = patch.at_members
    # Cut where that share of the draws lies higher, so that smoothing cannot change the share.
    cuts = np.quantile(density[defined], 1 - np.array(levels)).clip(density[density > 0].min())
    curves: list[list[Floats]] = [[] for _ in levels]
    specks = []
    for patch in patches:
        own = points[patch.members]
        tracer = contour_generator(z=np.pad(patch.density, 1), line_type="Separate")
        for found, cut in zip(curves, cuts, strict=True):
            for line in _without_crumbs(tracer.lines(cut * (1 - 1e-9))):
                curve = patch.origin + (line[:, ::-1] - 1) @ patch.axes
                found.append(low + span * curve.clip(own.min(axis=0), own.max(axis=0)))
        if np.ptp(own, axis=0).max() < 0.04:
            specks.append(low + span * own.mean(axis=0))
    outside = step * np.flatnonzero(defined & (density < cuts.min()))
    return Contours(curves, np.reshape(specks, (-1, 2)), outside)


def _without_crumbs(loops: Sequence[Any]) -> list[Floats]:
    """Leave out the islands and holes that a draw or two make."""
    areas = [abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) for x, y in (loop.T for loop in loops)]
    return [loop for loop, area in zip(loops, areas, strict=True) if area > 0.008 * sum(areas)]


def _clumps(first: Indices, second: Indices) -> Iterator[Indices]:
    pairs = np.where((first >= 0) & (second >= 0), first * (second.max() + 1) + second + 1, 0)
    counts = np.bincount(pairs)
    for pair in np.flatnonzero(counts[1:] >= max(_LEAST_DRAWS, _LEAST_SHARE * len(pairs))):
        yield np.flatnonzero(pairs == pair + 1)


def _patch(points: Floats, members: Indices) -> _Patch:
    """Smooth along the clump's own axes, so that a correlation of 0.99999 stays a thin ridge."""
    own = points[members]
    centre = own.mean(axis=0)
    variances, turn = np.linalg.eigh(np.cov(own.T))
    sizes = np.sqrt(variances.clip(1e-14))
    white = (own - centre) @ turn / sizes
    bandwidth = len(own) ** (-1 / 6)
    first = white.min(axis=0) - 2 * bandwidth
    step = (white.max(axis=0) + 2 * bandwidth - first) / (_CELLS - 1)
    places = (white - first) / step
    cells = places.round().astype(np.intp) @ (_CELLS, 1)
    origin, axes = centre + (first * sizes) @ turn.T, (step * sizes)[:, None] * turn.T

    halves = [_counted(half) for half in np.array_split(cells, 2)]
    rows, columns = _kernels(_bandwidth(halves, bandwidth / step))
    # Beyond a prior's edge there can be no draws, which must not thin out those beside it.
    grid = origin + np.indices((_CELLS, _CELLS)).transpose(1, 2, 0) @ axes
    room = np.abs(axes).sum(axis=0) / 2
    allowed = (grid >= own.min(axis=0) - room) & (grid <= own.max(axis=0) + room)
    share = rows @ (allowed[..., 0] & allowed[..., 1]) @ columns
    density = rows @ (halves[0] + halves[1]) @ columns / share.clip(0.25) / (step * sizes).prod()
    return _Patch(members, density, _interpolated(density, places), origin, axes)


def _counted(cells: Indices) -> Floats:
    return np.bincount(cells, minlength=_CELLS**2).reshape(_CELLS, _CELLS).astype(float)


def _kernels(widths: Floats) -> Floats:
    """A matrix for each axis that smooths by so many cells."""
    distances, widths = np.arange(_CELLS), widths.clip(0.8)[:, None]
    weights = np.exp(-0.5 * (distances / widths).clip(0, 8) ** 2) / (widths * np.sqrt(2 * np.pi))
    return weights[:, np.abs(np.subtract.outer(distances, distances))]


def _bandwidth(halves: Sequence[Floats], widths: Floats) -> Floats:
    """Narrower than ``widths`` while one half of the draws then foretells the other much better."""

    def score(trial: Floats) -> float:
        rows, columns = _kernels(trial)
        smooth = rows @ halves[0] @ columns
        return float(np.vdot(smooth, 2 * halves[1] - smooth))

    chosen, best = widths, score(widths)
    for factor in _NARROWINGS:
        if (found := score(factor * widths)) < 1.05 * best:
            break
        chosen, best = factor * widths, found
    return chosen


def _interpolated(grid: Floats, places: Floats) -> Floats:
    whole = places.astype(np.intp).clip(0, _CELLS - 2)
    (row, column), (down, across) = whole.T, (places - whole).T
    upper = grid[row, column] * (1 - across) + grid[row, column + 1] * across
    lower = grid[row + 1, column] * (1 - across) + grid[row + 1, column + 1] * across
    return upper * (1 - down) + lower * down
