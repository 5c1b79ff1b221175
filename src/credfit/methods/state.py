"""Where the chains are, and what moves them."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from credfit.arrays import Floats
from credfit.engine.target import Target


class State(NamedTuple):
    position: Floats  # (coordinates, chains)
    log_density: Floats  # (chains,)


class Kernel(Protocol):
    """One way to take a step. It is immutable, so a run that stops tuning is a Markov chain."""

    @property
    def tuning_steps(self) -> float:
        """The most steps that are worth spending on its tuning."""

    def step(self, target: Target, state: State, rng: np.random.Generator) -> State: ...

    def tuned(self, window: Floats) -> Self:
        """A kernel that suits the steps in ``window``, (coordinates, chains, steps)."""


def evaluate(target: Target, position: Floats) -> State:
    return State(position, target.log_density(position[np.newaxis])[0])


def accept(
    state: State, proposed: State, log_ratio: Floats | float, rng: np.random.Generator
) -> State:
    """The Metropolis-Hastings rule. ``log_ratio`` is ln q(old | new) - ln q(new | old)."""
    log_uniform = -rng.standard_exponential(len(state.log_density))
    taken = proposed.log_density - state.log_density + log_ratio > log_uniform
    return State(
        np.where(taken, proposed.position, state.position),
        np.where(taken, proposed.log_density, state.log_density),
    )


def share_moved(chains: Floats) -> float:
    """The share of the steps in (coordinates, chains, steps) that went anywhere."""
    moved = (chains[..., 1:] != chains[..., :-1]).any(axis=0)
    return int(moved.sum()) / max(moved.size, 1)


def by_name(names: tuple[str, ...], position: Floats) -> list[dict[str, float]]:
    """Each chain's position as the user's own functions take it."""
    return [dict(zip(names, values, strict=True)) for values in position.T.tolist()]
