"""The Metropolis-Hastings kernels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Self, TypeAlias

import numpy as np

from credfit.arrays import Floats
from credfit.diagnostics import normal_quantile
from credfit.engine.target import Target
from credfit.errors import InputError
from credfit.methods.shape import Shape
from credfit.methods.state import State, accept, by_name, evaluate, share_moved
from credfit.problem.signature import check_names

Proposal: TypeAlias = Callable[
    [dict[str, float], np.random.Generator], tuple[Mapping[str, float], float]
]

# Some steps are far shorter or longer than the rest, to reach into necks and out along tails.
_ODD_STRIDES = np.concatenate([np.geomspace(0.01, 0.3, 4), np.geomspace(3, 100, 4)])
_STRIDES = np.concatenate([np.ones(56), _ODD_STRIDES, np.geomspace(0.1, 100, 16)])
# These move one coordinate alone: a long step in all would fail on those without a tail.
_FIRST_ALONG_AXIS = 64


class _Untuned:
    tuning_steps = 0

    def tuned(self, window: Floats) -> Self:
        return self


@dataclass(frozen=True)
class GaussianWalk(_Untuned):
    """Gaussian steps of covariance ``factor @ factor.T``."""

    factor: Floats

    def step(self, target: Target, state: State, rng: np.random.Generator) -> State:
        return _walk(target, state, self.factor @ rng.standard_normal(state.position.shape), rng)


@dataclass(frozen=True)
class TunedWalk:
    """Steps in the shape of the posterior, of a length that gives a good acceptance."""

    shape: Shape
    length: float = 1.0  # in units of the best length for a Gaussian posterior
    tuning_steps = np.inf

    def step(self, target: Target, state: State, rng: np.random.Generator) -> State:
        dimension, chains = state.position.shape
        kind, axis = np.divmod(rng.integers(len(_STRIDES) * dimension, size=chains), dimension)
        offset = self.shape.factor @ rng.standard_normal((dimension, chains))
        offset *= np.where(
            kind < _FIRST_ALONG_AXIS,
            self.length * 2.38 / dimension**0.5,
            np.arange(dimension)[:, np.newaxis] == axis,
        )
        return _walk(target, state, offset * _STRIDES[kind], rng)

    def tuned(self, window: Floats) -> "TunedWalk":
        dimension = len(window)
        # Roberts and Rosenthal's optimum for the ordinary steps; two in five others succeed.
        wanted = 0.7 * (0.234 + 0.206 / dimension) + 0.3 * 0.4
        found = np.clip(share_moved(window), 0.01, 0.95)
        # For a Gaussian, the acceptance is about 2 Φ(-length / 2).
        stretch = float(normal_quantile(wanted / 2) / normal_quantile(found / 2)) ** 1.5
        shape = self.shape.toward(window, time=4 * dimension)
        # The acceptance says how long the steps should be; the window, only what shape.
        swell = np.linalg.norm(self.shape.whitener @ shape.factor) / dimension**0.5
        return TunedWalk(shape, float(np.clip(self.length * stretch / swell**0.5, 1e-3, 2)))


@dataclass(frozen=True)
class OwnWalk(_Untuned):
    """Steps from the user's own proposal, one chain at a time."""

    proposal: Proposal
    names: tuple[str, ...]

    def step(self, target: Target, state: State, rng: np.random.Generator) -> State:
        moves = [self._propose(values, rng) for values in by_name(self.names, state.position)]
        position, log_ratio = map(np.array, zip(*moves, strict=True))
        proposed = evaluate(target, position.T)
        return accept(state, proposed, log_ratio, rng)

    def _propose(self, values: dict[str, float], rng: np.random.Generator) -> tuple[Floats, float]:
        answer: object = self.proposal(dict(values), rng)
        match answer:
            case (Mapping() as changed, Real() as log_ratio):
                check_names(changed, self.names, "the proposal")
                point = [changed.get(name, value) for name, value in values.items()]
                if all(isinstance(value, Real) for value in point):
                    position = np.array(point, dtype=np.float64)
                    if np.isfinite(position).all() and float(log_ratio) < np.inf:
                        return position, float(log_ratio)
        raise InputError(
            "the proposal must return a dict of finite new values and ln q(old | new) - "
            f"ln q(new | old), which is 0 if it is symmetric; from {values} it gave {answer!r}"
        )


def _walk(target: Target, state: State, offset: Floats, rng: np.random.Generator) -> State:
    return accept(state, evaluate(target, state.position + offset), 0.0, rng)
