"""Levenberg-Marquardt ascent inside a box, from many starts at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.engine.algebra import choose, join, select, times
from credfit.engine.modes.newton import FIRST_DAMPING, Local, bonus, localise, newton_step
from credfit.engine.target import Target

_PATIENCE = 3  # iterations between looks at whether a start is going anywhere
_HEATS = (2, 3, 4)  # the iterations at which a race drops half
_EARLY_ITERATIONS = 18
_MULTIPLES = np.array([1, 0.15, 0.4, 1.8, 3.2, 6, 12])
_FEW_MULTIPLES = np.array([1, 0.3, 1.8, 3.5, 8])
_FEW_VALUES, _MANY_COORDINATES = 8000, 10  # either way, an expansion costs far more than its tries
_FAR_TO_GO = 2.0  # a promised gain
_NEARLY_THERE = 6.0  # a promised gain small enough for the expansion to say where it ends


@dataclass(frozen=True)
class Ascent:
    """What to maximise, and how hard to try.

    With ``barrier``, the objective is the density on a scale where the bounds are infinitely
    far. Its maximum lies inside the box even if the posterior is piled against a wall.
    """

    tolerance: float = 0.01  # on the gain that a Newton step promises
    iterations: int = 100
    barrier: bool = True
    exact: bool = False  # take second differences at every step
    tilt: Floats | None = None  # tilt @ point is added to the objective
    margin: float = 25.0  # a start that cannot come this near its source's best is given up
    warm: bool = False  # the starts are near their peaks, so take full steps at once
    merge: bool = False  # a start about to reach its source's highest ends with that one
    race: bool = False  # of starts that are far behind a known peak, the worst are soon dropped


class Summits(NamedTuple):
    """Where each start ended."""

    point: Floats  # (starts, coordinates)
    value: Floats  # the log density
    gradient: Floats  # of the objective
    root: Floats  # triangular; of the objective's curvature
    converged: Mask


class _Progress(NamedTuple):
    rows: Indices  # which starts these are
    damping: Floats
    earlier: Floats  # the objective when it was last looked at
    earlier_gain: Floats


def climb(
    target: Target,
    starts: Floats,
    owners: Indices,
    ascent: Ascent,
    *,
    best: Floats | None = None,
    held: Mask | None = None,
) -> Summits:
    """Climb from ``starts`` (starts, coordinates), each on the source that owns it.

    ``best`` is each source's highest known log density. ``held`` coordinates do not move.
    """
    best = np.full(target.sources, -np.inf) if best is None else best.copy()
    count = len(starts)
    climber = _Climber(target.take(owners), ascent, held)
    here = climber.look(starts, None, exact=climber.is_due(0))
    if not ascent.warm:
        here = climber.solve_linear(here, here.objective)
    damping = np.full(count, 1e-9 if ascent.warm else FIRST_DAMPING)
    progress = _Progress(np.arange(count), damping, here.objective, np.zeros(count))
    follows, leaders = np.arange(count), _Leaders(target.sources, target.dimension)
    finished = []
    for iteration in range(1, ascent.iterations + 2):
        rows, damping = progress[:2]
        step, promise = climber.step(here, damping)
        converged = promise < ascent.tolerance
        if converged.any() and not target.linear.all():
            converged &= climber.step(here, None)[1] < ascent.tolerance
        going = (promise > 1e-9 * ascent.tolerance) & (damping < 1e5) & (here.value > -np.inf)
        going &= ~converged & (iteration <= ascent.iterations)
        np.maximum.at(best, owners[rows], here.value)
        if iteration % _PATIENCE == 0:
            gain = here.objective - progress.earlier
            slowing = (gain <= 1.5 * progress.earlier_gain) | (iteration > 4 * _PATIENCE)
            going &= ~slowing | (here.value + 10 * gain > best[owners[rows]] - ascent.margin)
            progress = progress._replace(earlier=here.objective, earlier_gain=gain)
        if ascent.race and iteration in _HEATS:
            outlook = here.value + promise
            is_near = outlook > best[owners[rows]] - ascent.margin
            going &= is_near | (outlook >= np.median(outlook))
        if ascent.merge and (promise < _NEARLY_THERE).any():
            leaders.update(here, step, promise, rows, owners[rows])
            arrives = going & leaders.are_reached(here, step, promise, rows, owners[rows])
            follows[rows[arrives]] = leaders.row[owners[rows[arrives]]]
            going &= ~arrives
        if not going.any():
            finished.append((rows, here, converged))
            break
        if not going.all():
            done, kept = np.flatnonzero(~going), np.flatnonzero(going)
            finished.append((rows[done], select(here, done), converged[done]))
            here, progress, climber = select(here, kept), select(progress, kept), climber.take(kept)
            step, promise = step[kept], promise[kept]
        here, agreement = climber.try_step(here, step, promise, iteration)
        progress = progress._replace(damping=_next_damping(progress.damping, agreement, iteration))
    finished_rows, locals_, flags = zip(*finished, strict=True)
    while (follows[follows] != follows).any():
        follows = follows[follows]
    order = np.concatenate(finished_rows).argsort()[follows]
    ends = select(join(list(locals_), axis=0), order)
    converged = np.concatenate(flags)[order] & (ends.value > -np.inf)
    return Summits(ends.point, ends.value, ends.slope, ends.whole_root(ends.added), converged)


@dataclass(frozen=True)
class _Climber:
    """The moves of the starts that are still going. ``target`` has a source for each."""

    target: Target
    ascent: Ascent
    held: Mask | None

    def take(self, rows: Indices) -> "_Climber":
        held = None if self.held is None else self.held[rows]
        return _Climber(self.target.take(rows), self.ascent, held)

    @property
    def share(self) -> float:
        """How much of the way to a bound one step may go."""
        return 0.9 if self.ascent.barrier else 0.999

    def is_due(self, iteration: int) -> bool:
        """Second differences pay when calls are batched, and less often as their number grows."""
        if self.ascent.exact or self.target.has_residuals:
            return self.ascent.exact
        return self.target.batched and iteration % max(1, self.target.dimension // 6) == 0

    def look(self, points: Floats, near: Local | None, *, exact: bool) -> Local:
        expansion = self.target.expand(points, near and near.expansion, exact=exact)
        return localise(self.target, expansion, self.ascent.barrier, self.ascent.tilt)

    def step(
        self, here: Local, damping: Floats | None, held: Mask | None = None
    ) -> tuple[Floats, Floats]:
        if self.held is not None:
            held = self.held if held is None else held | self.held
        return newton_step(self.target, here, self.share, damping, held)

    def try_step(
        self, here: Local, step: Floats, promise: Floats, iteration: int
    ) -> tuple[Local, Floats]:
        """Where each start is after the step, and the ratio of its gain to the promise."""
        if self._pays_to_stretch(promise):
            step, promise = self._stretched(here, step, promise)
        there = self.look(here.point + step, here, exact=self.is_due(iteration))
        if iteration > _EARLY_ITERATIONS:  # so long a climb is in a valley: keep to its floor
            there = self.solve_linear(there, there.objective + 0.02 * promise)
        elif not (there.objective > here.objective).all():
            there = self.solve_linear(there, here.objective)
        agreement = (there.objective - here.objective) / promise
        return choose(agreement > 0, there, here), agreement

    def _pays_to_stretch(self, promise: Floats) -> bool:
        """For one fit, it saves a third of the steps, and leads more starts to the best peak."""
        target = self.target
        if not (target.batched and target.has_residuals):
            return target.batched
        is_cheap = len(promise) * target.size < _FEW_VALUES or target.dimension >= _MANY_COORDINATES
        is_far = not self.ascent.warm and promise.max() > _FAR_TO_GO
        return target.sources == 1 and is_cheap and bool(is_far)

    def _stretched(self, here: Local, step: Floats, promise: Floats) -> tuple[Floats, Floats]:
        """The best of several multiples of each step, which cost far less than an expansion.

        The promise is scaled, so that the damping still follows how the plain step did.
        """
        target, point = self.target, here.point[..., None]
        multiples = _FEW_MULTIPLES if target.has_residuals else _MULTIPLES
        room = (
            self.share * (target.low[..., None] - point),
            self.share * (target.high[..., None] - point),
        )
        tries = point + np.clip(step[..., None] * multiples, *room)
        gains = target.log_density(tries) - here.objective[:, None]
        gains += bonus(target, tries.transpose(2, 0, 1), self.ascent.barrier, self.ascent.tilt).T
        rows, best = np.arange(len(step)), np.fmax(gains, -np.inf).argmax(axis=1)
        agreement = np.fmax(gains[:, 0] / promise, 1e-3)
        promise = np.where(gains[rows, best] > 0, gains[rows, best] / agreement, promise)
        return tries[rows, :, best] - here.point, promise

    def solve_linear(self, here: Local, goal: Floats) -> Local:
        """Move the linear coordinates alone to their optimum, where that would pass ``goal``.

        This brings a step that left a curved valley back to its floor.
        """
        if not self.target.linear.any():
            return here
        step, promise = self.step(here, None, ~self.target.linear)
        rows = np.flatnonzero((here.objective <= goal) & (here.objective + promise > goal))
        if not len(rows):
            return here
        near = select(here, rows)
        moved = self.take(rows).look(near.point + step[rows], near, exact=False)
        better = choose(moved.objective > near.objective, moved, near)
        if len(rows) == len(goal):
            return better
        here = Local(*(field.copy() for field in here))
        for field, improved in zip(here, better, strict=True):
            field[rows] = improved
        return here


class _Leaders:
    """Each source's highest start so far, and where its next step would take it."""

    def __init__(self, sources: int, dimension: int) -> None:
        self.row = np.zeros(sources, np.intp)
        self.objective = np.full(sources, -np.inf)
        self.summit = np.full((sources, dimension), np.nan)

    def update(
        self, here: Local, step: Floats, promise: Floats, rows: Indices, owners: Indices
    ) -> None:
        objective = np.where(promise < 0.5, here.objective, -np.inf)
        np.maximum.at(self.objective, owners, objective)
        leads = np.flatnonzero((objective == self.objective[owners]) & (promise < 0.5))
        self.row[owners[leads]], self.summit[owners[leads]] = (
            rows[leads],
            here.point[leads] + step[leads],
        )

    def are_reached(
        self, here: Local, step: Floats, promise: Floats, rows: Indices, owners: Indices
    ) -> Mask:
        """Whether a start's next step lands on its leader, and gains what that takes."""
        miss = here.point + step - self.summit[owners]
        distance = np.vecdot(miss, times(here.curvature, miss) + here.added * miss)
        unexplained = np.abs(self.objective[owners] - here.objective - promise)
        reached: Mask = (distance < 1 + 0.5 * promise) & (unexplained < 0.6 + 0.3 * promise)
        return reached & (promise < _NEARLY_THERE) & (rows != self.row[owners])


def _next_damping(damping: Floats, agreement: Floats, iteration: int) -> Floats:
    """Less damping where the gain was as promised, and more where the step failed.

    Caution early on leads more starts to the best peak; later, it would crawl along a valley.
    """
    is_early = iteration <= _EARLY_ITERATIONS
    factors = (3.0, 1.0, 0.15, 0.02, 0.15) if is_early else (1.5, 0.4, 0.15, 0.03, 0.15)
    eased = damping * np.interp(agreement, (0.0, 0.5, 0.9, 1.0, 1.1), factors)
    raised = np.maximum(8 * damping, damping ** (0.6 if is_early else 0.87))
    return np.where(agreement > 0, eased, raised)
