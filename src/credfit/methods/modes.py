"""The search's modes: where chains start, and whether they travel between them."""

import numpy as np

from credfit.arrays import Floats
from credfit.engine.modes.peaks import Peaks
from credfit.engine.target import Target
from credfit.methods.shape import Shape
from credfit.methods.state import State, evaluate

_MOST_MODES = 32
# Well under the Monte Carlo error of a variance, since Laplace's weights are rough.
_NEGLIGIBLE = 2e-3
_FEWEST_CROSSINGS = 25
_SCATTER = 3.0  # sds: wider than the posterior, so that R-hat has something to see
_HALVINGS = 60


def modes_that_matter(peaks: Peaks) -> list[Shape]:
    """Heaviest first. A light mode still matters if it is far enough to change a variance."""
    log_mass = peaks.log_mass[0]
    modes = [Shape(*pair) for pair in zip(peaks.point[0], peaks.factor[0], strict=True)]
    heaviest = modes[0]
    distance = np.abs((peaks.point[0] - heaviest.mean) / heaviest.spread).max(axis=1)
    effect = log_mass - log_mass[0] + np.log1p(distance**2)
    others = np.flatnonzero(effect[1:] > np.log(_NEGLIGIBLE)) + 1
    return [heaviest, *(modes[index] for index in others)][:_MOST_MODES]


def scatter(target: Target, modes: list[Shape], chains: int, rng: np.random.Generator) -> State:
    """Deal the chains out to the modes, each at a random offset that the posterior allows."""
    homes = [modes[chain % len(modes)] for chain in range(chains)]
    peak = evaluate(target, np.stack([home.mean for home in homes], axis=1))
    factors = np.stack([home.factor for home in homes])
    # A start far lower than the curvature foretells may lie in another basin, or outside.
    lowest = peak.log_density - _SCATTER**2 * (target.dimension + 1)
    position, log_density = peak.position.copy(), peak.log_density.copy()
    waiting = np.arange(chains)
    for halving in range(_HALVINGS):
        normal = rng.standard_normal((len(waiting), target.dimension))
        offset = np.einsum("cij,cj->ic", factors[waiting], normal) * _SCATTER / 2**halving
        tried = evaluate(target, peak.position[:, waiting] + offset)
        good = tried.log_density >= lowest[waiting]
        position[:, waiting[good]] = tried.position[:, good]
        log_density[waiting[good]] = tried.log_density[good]
        waiting = waiting[~good]
        if not waiting.size:
            break
    return State(position, log_density)


def travels_between(chains: Floats, modes: list[Shape]) -> bool:
    """Whether the chains cross between every group of modes and the rest, often enough.

    Counting visits to each mode would not do: on a chequerboard, Gibbs chains hop among the
    squares of their own colour, and the colours keep the weights that the starts gave them.
    """
    if len(modes) == 1:
        return True
    crossings = np.zeros((len(modes), len(modes)))
    for chain in chains.swapaxes(0, 1):
        nearest = np.argmin([np.square(mode.whiten(chain)).sum(axis=0) for mode in modes], axis=0)
        moves = np.flatnonzero(np.diff(nearest))
        np.add.at(crossings, (nearest[moves], nearest[moves + 1]), 1)
    links = (crossings + crossings.T) / 2
    # The graph's algebraic connectivity is a lower bound on the crossings of any cut.
    connectivity = np.linalg.eigvalsh(np.diag(links.sum(axis=1)) - links)[1]
    return bool(connectivity >= _FEWEST_CROSSINGS)
