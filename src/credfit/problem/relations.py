"""Priors that tie parameters together: joint normals, orders and constraints."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.errors import InputError
from credfit.priors import Vector
from credfit.priors.base import Relation
from credfit.priors.joint import Constraint, JointNormal, Ordered
from credfit.problem.draws import ByName
from credfit.problem.parameters import Parameters, Walls
from credfit.units import conversion

_SHARE_ERROR = 0.005  # in ln Z
_BATCH = 20_000
_MOST_DRAWS = 4_000_000
_LEAST_SHARE = 1e-4


def marginals(key: Any, relation: Relation) -> dict[str, Any]:
    """The priors that an entry of ``priors`` gives to single parameters."""
    if isinstance(relation, Ordered):
        return {} if relation.prior is None else dict.fromkeys(_names(key), relation.prior)
    if not isinstance(relation, JointNormal):
        return {}
    normals = relation.marginals()
    if isinstance(key, str):
        return {key: Vector(normals)}
    if len(key) != len(normals):
        raise InputError(f"the JointNormal of {key!r} has {len(normals)} means")
    return dict(zip(key, normals, strict=True))


def relate(parameters: Parameters, relations: Mapping[Any, Relation]) -> None:
    """Bring the relations into ``parameters``, which so far holds only their marginals."""
    orders, constraints = [], {}
    for key, relation in relations.items():
        if isinstance(relation, Constraint):
            constraints[key] = relation.condition
            continue
        for name in _names(key):
            if name not in parameters.slots:
                raise InputError(
                    f"the prior of {key!r} names {name!r}, which is not a free parameter; "
                    f"those are: {', '.join(parameters.slots)}"
                )
        rows = [row for name in _names(key) for row in parameters.rows_of(name)]
        if len(set(rows)) < max(len(rows), 2):
            raise InputError(f"the prior of {key!r} needs two or more different parameters")
        if isinstance(relation, JointNormal):
            parameters.join(relation, rows)
        else:
            orders.append(_Order(parameters, key, rows))
    if orders or constraints:
        bound = [_Condition(parameters, *entry) for entry in constraints.items()]
        parameters.walls = _Walls(parameters, orders, bound)


def _names(key: Any) -> Sequence[str]:
    return (key,) if isinstance(key, str) else key


class _Order:
    def __init__(self, parameters: Parameters, key: Any, rows: list[int]) -> None:
        self.label, self.rows = key, rows
        units = [parameters.units.get(name) for name in _names(key)]
        self._factors = np.array([[conversion(u, units[0], f"one of {key!r}")] for u in units])
        first, *others = (parameters.priors[row] for row in rows)
        tied = {row for _, own in parameters.joint for row in own}
        self.is_alike = (
            all(other == first for other in others) and len(set(units)) == 1 and not tied & {*rows}
        )

    def __call__(self, values: Floats) -> Mask:
        holds: Mask = (np.diff(values[self.rows] * self._factors, axis=0) > 0).all(axis=0)
        return holds


class _Condition:
    def __init__(self, parameters: Parameters, label: Any, function: Callable[..., Any]) -> None:
        self.label = label
        self._function = ByName(
            function, parameters.slots, parameters.fixed, parameters.units, f"constraint {label!r}"
        )
        self.rows = [
            row
            for name in self._function.names
            if name in parameters.slots
            for row in parameters.rows_of(name)
        ]
        if not self.rows:
            raise InputError(f"the constraint {label!r} names no free parameter")

    def learn(self, values: Floats) -> None:
        # A wrong batch of truth values is often right by chance, so the test is a long one.
        self._function.learn(values, rows=200)

    def __call__(self, values: Floats) -> Mask:
        holds = self._function(values)
        if not np.isin(holds[~np.isnan(holds)], (0, 1)).all():
            raise InputError(
                f"the constraint {self.label!r} must be true or false, as in lambda a, b: a < b"
            )
        return np.equal(holds, 1)


class _Walls(Walls):
    """Alike parameters are ordered by sorting, which leaves exactly 1 / n! of their prior.

    What else is left is counted from draws. Where a prior is improper there is nothing to
    count, and draws ignore the wall.
    """

    def __init__(
        self, parameters: Parameters, orders: list[_Order], conditions: list[_Condition]
    ) -> None:
        self._parameters, self._conditions = parameters, conditions
        self._all: list[_Order | _Condition] = [*orders, *conditions]
        self.rows = sorted({row for wall in self._all for row in wall.rows})
        self._sorted: list[_Order] = []
        for order in orders:
            if order.is_alike and not any({*order.rows} & {*o.rows} for o in self._sorted):
                self._sorted.append(order)
        self.sorted_rows = [row for order in self._sorted for row in order.rows]
        proper = [wall for wall in self._all if np.isfinite(parameters.width[wall.rows]).all()]
        self._counted = [wall for wall in proper if wall not in self._sorted]
        self._log_sorted = -sum(math.lgamma(len(w.rows) + 1) for w in proper if w in self._sorted)
        self._share = 1.0

    def allow(self, points: Floats) -> Mask:
        return self._pass(self._all, points)

    def _pass(self, walls: Sequence[_Order | _Condition], points: Floats) -> Mask:
        values = self._parameters.values(points)
        passed: Mask = np.all([wall(values) for wall in walls], axis=0)
        return passed

    def sort(self, points: Floats) -> Floats:
        points = points.copy()
        for order in self._sorted:
            points[order.rows] = np.sort(points[order.rows], axis=0)
        return points

    def draw(self, draw_freely: Callable[[int], Floats], count: int) -> Floats:
        if not self._counted:
            return self.sort(draw_freely(count))
        kept: list[Floats] = []
        while (missing := count - sum(part.shape[1] for part in kept)) > 0:
            tried = self.sort(draw_freely(min(int(1.2 * missing / self._share) + 8, 10 * _BATCH)))
            kept.append(tried[:, self._pass(self._counted, tried)])
        return np.hstack(kept)[:, :count]

    def normalise(self, draw_freely: Callable[[int], Floats]) -> None:
        for condition in self._conditions:
            condition.learn(self._parameters.values(self.sort(draw_freely(256))))
        self.log_share = self._log_sorted
        if not self._counted:
            return
        tried, passed, error = 0, 0, math.inf
        while error > _SHARE_ERROR and tried < _MOST_DRAWS:
            passed += int(self._pass(self._counted, self.sort(draw_freely(_BATCH))).sum())
            tried += _BATCH
            error = math.sqrt((tried - passed + 1) / tried / passed) if passed else math.inf
            if passed + 4 * math.sqrt(passed) + 10 < _LEAST_SHARE * tried:
                labels = " and ".join(repr(wall.label) for wall in self._counted)
                raise InputError(
                    f"only {passed} of {tried} draws from the priors satisfy {labels}; narrow "
                    "the priors, or use parameters in which the constraint is a range"
                )
        self._share, self.log_share_error = passed / tried, error
        self.log_share += math.log(self._share)
