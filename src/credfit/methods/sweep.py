"""The Gibbs kernel: draw each coordinate in turn, given the others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TypeAlias

import numpy as np

from credfit.arrays import Floats
from credfit.engine.target import Target
from credfit.errors import InputError
from credfit.methods.shape import Shape
from credfit.methods.state import State, accept, by_name, evaluate
from credfit.methods.table import tabulate

Conditional: TypeAlias = Callable[[dict[str, float], np.random.Generator], float]

# Grids are laid out in u, where value = centre + scale * sinh(u): even near the centre, and
# geometric far from it, where a power-law tail becomes a straight line.
CORE_NODES = 36
_CORE = 2.8  # 8 scales
_REACH = 40.0  # 1e17 scales
_BOX_NODES = 12


@dataclass(frozen=True)
class Sweep:
    names: tuple[str, ...]
    conditionals: Mapping[str, Conditional]
    modes: list[Shape]
    shape: Shape

    @property
    def tuning_steps(self) -> int:
        """Few: tuning only places the grids, which adapt anyway."""
        return 300 if len(self.conditionals) < len(self.names) else 0

    def tuned(self, window: Floats) -> "Sweep":
        return replace(self, shape=self.shape.toward(window, time=10))

    def step(self, target: Target, state: State, rng: np.random.Generator) -> State:
        for index, name in enumerate(self.names):
            draw = self._draw_own if name in self.conditionals else self._draw_tabulated
            state = draw(target, state, index, rng)
        return state

    def _draw_own(
        self, target: Target, state: State, index: int, rng: np.random.Generator
    ) -> State:
        name = self.names[index]
        position = state.position.copy()
        for chain, values in enumerate(by_name(self.names, position)):
            value: object = self.conditionals[name](values, rng)
            if not (isinstance(value, Real) and np.isfinite(float(value))):
                raise InputError(
                    f"the conditional of {name} must return one finite number; "
                    f"from {values} it gave {value!r}"
                )
            position[index, chain] = value
        drawn = evaluate(target, position)
        if drawn.log_density.min() == -np.inf:
            raise InputError(
                f"the conditional of {name} drew a point where the posterior is zero: "
                f"{by_name(self.names, position)[drawn.log_density.argmin()]}"
            )
        return drawn

    def _draw_tabulated(
        self, target: Target, state: State, index: int, rng: np.random.Generator
    ) -> State:
        """Invert the tabulated CDF, then correct for the table's error by Metropolis-Hastings.

        The correction is exact because nothing in the table depends on the current value.
        """
        chains = len(state.log_density)
        box = np.array([target.low[0, index], target.high[0, index]])
        centre, scale = self._guess(state.position, index, box)

        def to_grid(values: Floats) -> Floats:
            grid: Floats = np.arcsinh((values - centre) / scale)
            return grid

        def at(grid: Floats) -> State:
            points = np.repeat(state.position, grid.shape[1], axis=1)
            points[index] = (centre + scale * np.sinh(grid)).ravel()
            return evaluate(target, points)

        def log_density(grid: Floats) -> Floats:
            return at(grid).log_density.reshape(grid.shape) + np.log(np.cosh(grid))

        ends = to_grid(box).clip(-_REACH, _REACH)
        # Shifting the nodes at random lets a later sweep see what falls between them now.
        shift = rng.uniform(0.1, 0.9, (chains, 1))
        nodes = [_spaced(ends.clip(-_CORE, _CORE), CORE_NODES, shift)]
        if np.isfinite(box).all():
            nodes.append(to_grid(_spaced(box[np.newaxis], _BOX_NODES, shift)))
        if len(self.modes) > 1:
            means, spreads = self._landmarks[:, index]
            nodes += [to_grid(means + spreads * (shift + side)) for side in (-1, 0)]
        table = tabulate(log_density, np.hstack(nodes).clip(ends[:, :1], ends[:, 1:]), ends)

        old = to_grid(state.position[index, :, np.newaxis])[:, 0]
        with np.errstate(all="ignore"):
            new = table.quantile(rng.random(chains))
            new = np.where(np.isfinite(new), new, old)
            log_ratio = table.log_density(old) - table.log_density(new)
            log_ratio += np.log(np.cosh(new) / np.cosh(old))
        proposed = at(new[:, np.newaxis])
        log_ratio = np.where(np.isfinite(log_ratio), log_ratio, -np.inf)
        return accept(state, proposed, log_ratio, rng)

    def _guess(self, position: Floats, index: int, box: Floats) -> tuple[Floats, float]:
        """Each chain's conditional mean, as a column, and the sd, were the posterior Gaussian."""
        slopes, scales = self._regression
        mean = self.shape.mean
        centre = mean[index] + slopes[index] @ (position - mean[:, np.newaxis])
        return centre.clip(*box)[:, np.newaxis], min(scales[index], box[1] - box[0])

    @cached_property
    def _regression(self) -> tuple[Floats, Floats]:
        """The slopes of each coordinate on the others, and the sd that they leave."""
        spread = self.shape.spread
        root = self.shape.whitener * spread
        precision = root.T @ root
        diagonal = precision.diagonal()
        slopes = -precision * np.outer(spread / diagonal, 1 / spread)
        np.fill_diagonal(slopes, 0)
        return slopes, spread / np.sqrt(diagonal)

    @cached_property
    def _landmarks(self) -> Floats:
        """The modes' positions and widths, (2, coordinates, modes)."""
        return np.stack([(mode.mean, mode.spread) for mode in self.modes], axis=-1)


def _spaced(ends: Floats, count: int, shift: Floats) -> Floats:
    return ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * (np.arange(count) + shift) / count
