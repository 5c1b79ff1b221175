"""The parameters of a problem: names, priors, and the map to the engine's coordinates."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.engine.algebra import diagonal
from credfit.errors import InputError
from credfit.priors import Prior, Vector
from credfit.priors.adapters import InValues, as_prior
from credfit.problem.signature import Signature, check_names
from credfit.units import in_unit, unit_of

if TYPE_CHECKING:
    from credfit.priors.joint import JointNormal

MOST_PARAMETERS = 1000


class Given(NamedTuple):
    """What the parameters were stated from, so that a saved result can state them again."""

    priors: Mapping[Any, Any] = {}
    start: Mapping[str, Any] = {}
    logarithms: bool = True


class Walls:
    """Where, inside their box, the parameters may lie. This one leaves it all open."""

    rows: Sequence[int] = ()  # the parameters that are constrained
    sorted_rows: Sequence[int] = ()
    log_share = 0.0  # of the prior that is left
    log_share_error = 0.0

    def allow(self, points: Floats) -> Any:
        return True

    def sort(self, points: Floats) -> Floats:
        """The points, with parameters that are interchangeable but ordered put in order."""
        return points

    def draw(self, draw_freely: Callable[[int], Floats], count: int) -> Floats:
        return draw_freely(count)

    def normalise(self, draw_freely: Callable[[int], Floats]) -> None:
        """Settle ``log_share``."""


class Parameters:
    """The free parameters in order, with the elements of a vector counted one by one.

    Arrays of coordinates or values have the parameters on their second-last axis.
    """

    def __init__(self, priors: Mapping[str, Any], *, logarithms: bool = True) -> None:
        self.fixed: dict[str, float] = {}
        self.slots: dict[str, int | slice] = {}
        self.units: dict[str, Any] = {}
        self.joint: list[tuple[JointNormal, list[int]]] = []
        self.walls, self.given = Walls(), Given()
        free: dict[str, Prior] = {}
        for name, given in priors.items():
            if isinstance(given, Vector):
                self.slots[name] = slice(len(free), len(free) + len(given.elements))
                free |= _elements(name, given)
            elif isinstance(prior := as_prior(name, given), Prior):
                self.slots[name] = len(free)
                free[name] = prior
            else:
                self.fixed[name] = prior
            if (unit := _unit(name, given)) is not None:
                self.units[name] = unit
        if not free:
            raise InputError(
                "there is no parameter to fit: each is fixed, or has a default and no prior"
            )
        if len(free) > MOST_PARAMETERS:
            raise InputError(f"{len(free)} parameters are past the limit of {MOST_PARAMETERS}")
        self.names = tuple(free)
        self.priors = [p if logarithms or not p.logarithmic else InValues(p) for p in free.values()]
        self.low, self.high = np.array([prior.bounds for prior in self.priors]).T
        self.width = np.array([prior.width for prior in self.priors])
        self.logarithmic = np.array([prior.logarithmic for prior in self.priors])
        self._logarithms = np.flatnonzero(self.logarithmic).tolist()
        self.periodic = [row for row, prior in enumerate(self.priors) if prior.periodic]
        self._shaped = _rows_by_prior(self.priors)
        self._log_height = -sum(
            math.log(prior.width) for prior in self.priors if prior.flat and prior.width < math.inf
        )

    @property
    def vector_lengths(self) -> tuple[int, ...]:
        return tuple(s.stop - s.start for s in self.slots.values() if isinstance(s, slice))

    def rows_of(self, name: str) -> list[int]:
        slot = self.slots[name]
        return [slot] if isinstance(slot, int) else list(range(slot.start, slot.stop))

    def join(self, prior: "JointNormal", rows: list[int]) -> None:
        """Let a joint prior take over from its marginals."""
        self.joint.append((prior, rows))
        self._shaped = [(one, own) for one, own in self._shaped if own[0] not in rows]

    def taken_by(self, signature: Signature) -> tuple[dict[str, int | slice], dict[str, float]]:
        """The slots of the free parameters that a function takes, and the fixed ones' values."""
        known_as = {name: signature.aliases.get(name, name) for name in signature.names}
        return (
            {name: self.slots[alias] for name, alias in known_as.items() if alias in self.slots},
            {name: self.fixed[alias] for name, alias in known_as.items() if alias in self.fixed},
        )

    def values(self, coordinates: Floats) -> Floats:
        """A new array of the user's parameter values."""
        values = coordinates.copy()
        for row in self._logarithms:
            # Rounding in exp must not carry a value past the prior's edge.
            values[..., row, :] = np.exp(values[..., row, :]).clip(*self.priors[row].support)
        for row in self.periodic:
            values[..., row, :] = self.wrapped(
                row, values[..., row, :], self.priors[row].support[0]
            )
        return values

    def coordinates(self, values: Floats) -> Floats:
        coordinates = values.copy()
        for row in self._logarithms:
            coordinates[..., row, :] = np.log(values[..., row, :])
        for row in self.periodic:
            coordinates[..., row, :] = self.wrapped(row, values[..., row, :], self.low[row])
        return coordinates

    def wrapped(self, row: int, angles: Floats, start: float) -> Floats:
        """Values of a periodic parameter, brought into the turn that begins at ``start``."""
        wrapped: Floats = start + (angles - start) % self.width[row]
        return wrapped

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Coordinates from the priors, before any walls; left empty where they are improper."""
        points = np.empty((len(self.names), count))
        for row, prior in enumerate(self.priors):
            if prior.width < math.inf:
                points[row] = prior.draw(rng, count)
        for joint, rows in self.joint:
            points[rows] = joint.draw(rng, count)
        for row in self.periodic:
            points[row] = self.wrapped(row, points[row], self.low[row])
        return points

    def log_prior(self, points: Floats) -> Floats:
        inside = ((points > self.low[:, None]) & (points < self.high[:, None])).all(axis=-2)
        total: Floats | float = self._log_height
        for prior, rows in self._shaped:
            total = total + prior.log_density(points[..., rows, :]).sum(axis=-2)
        for joint, rows in self.joint:
            total = total + joint.log_density(points[..., rows, :])
        if self.walls.rows:
            inside[inside] = self.walls.allow(np.moveaxis(points, -2, 0)[:, inside])
            total = total - self.walls.log_share
        return np.where(inside & (total < np.inf), total, -np.inf)

    def slope(self, points: Floats) -> tuple[Floats, Floats] | None:
        """The log prior's gradient and curvature root at (count, parameters); None if flat."""
        if not (self._shaped or self.joint):
            return None
        gradient, curvature = np.zeros((2, *points.shape))
        for prior, rows in self._shaped:
            gradient[:, rows], curvature[:, rows] = prior.slope(points[:, rows])
        root = diagonal(np.sqrt(curvature))
        for joint, rows in self.joint:
            gradient[:, rows] = (joint.mean - points[:, rows]) @ joint.whitener.T @ joint.whitener
            root[:, np.array(rows)[:, None], rows] = joint.whitener
        return gradient, root

    def hint(self, start: Mapping[str, Any]) -> Floats:
        """The coordinates of the user's start, NaN where it gives none."""
        check_names(start, [*self.slots, *self.fixed], "start")
        values = np.full(len(self.names), np.nan)
        for name in start.keys() & self.slots.keys():
            given = in_unit(start[name], self.units.get(name), f"the start of {name!r}")
            try:
                values[self.slots[name]] = given
                usable = all(math.isfinite(values[row]) for row in self.rows_of(name))
            except (TypeError, ValueError):
                usable = False
            if not usable:
                raise InputError(f"the start of {name!r} is not a finite number: {start[name]!r}")
        for name, value, prior in zip(self.names, values.tolist(), self.priors, strict=True):
            low, high = prior.support
            if (value < low or value > high) and not prior.periodic:
                raise InputError(
                    f"the start of {name!r}, {value:.12g}, is outside its prior's range "
                    f"({low:.12g}, {high:.12g})"
                )
        is_moved = self._logarithms or self.periodic
        if not (is_moved or ((values <= self.low) | (values >= self.high)).any()):
            return values
        with np.errstate(divide="ignore", invalid="ignore"):
            hint = self.coordinates(values[:, None])[:, 0]
            # A start on the edge moves just inside, where the density is defined.
            inset = 1e-6 * np.where(np.isfinite(self.width), self.width, np.abs(hint) + 1e-3)
            hint = np.where(hint <= self.low, self.low + inset, hint)
            hint = np.where(hint >= self.high, self.high - inset, hint)
        return np.where(np.isfinite(hint), hint, np.nan)

    def describe(self, values: Floats) -> str:
        """One parameter set, in full precision."""
        free = dict(zip(self.names, values.tolist(), strict=False))
        return ", ".join(f"{name}={value!r}" for name, value in (free | self.fixed).items())


def _unit(name: str, given: Any) -> Any:
    if not isinstance(given, Vector):
        return unit_of(given)
    if len(units := {unit_of(element) for element in given.elements}) > 1:
        raise InputError(f"the elements of the vector {name!r} must all be in one unit")
    return units.pop()


def _elements(name: str, vector: Vector) -> dict[str, Prior]:
    converted = {id(given): as_prior(name, given) for given in vector.elements}
    elements = {}
    for index, given in enumerate(vector.elements):
        if not isinstance(prior := converted[id(given)], Prior):
            raise InputError(f"an element of the vector {name!r} cannot be fixed")
        elements[f"{name}[{index}]"] = prior
    return elements


def _rows_by_prior(priors: Sequence[Prior]) -> list[tuple[Prior, list[int]]]:
    """Group the parameters that share a prior object, so that one call serves them all."""
    groups: dict[int, tuple[Prior, list[int]]] = {}
    for row, prior in enumerate(priors):
        if not prior.flat:
            groups.setdefault(id(prior), (prior, []))[1].append(row)
    return list(groups.values())
