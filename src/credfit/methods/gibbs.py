"""``Gibbs`` and its options."""

from collections.abc import Mapping
from dataclasses import dataclass

from credfit.errors import InputError
from credfit.methods.sampler import Sampler
from credfit.methods.shape import Shape
from credfit.methods.sweep import CORE_NODES, Conditional, Sweep
from credfit.problem.signature import check_names


@dataclass(frozen=True, kw_only=True)
class Gibbs(Sampler):
    """The Gibbs sampler: each step draws every parameter in turn, given the others.

    ``conditionals`` maps a name to ``function(values, rng)``, which takes a dict of the
    current values and returns a draw. Any other parameter is drawn by inverting the CDF of
    its conditional, tabulated on an adaptive grid.

    ``steps`` is the length of each chain, burn-in included. Without it, the chains run until
    they reach the ESS asked for.
    """

    conditionals: Mapping[str, Conditional] | None = None

    _longest_time = 200
    _reports_acceptance = False

    def __post_init__(self) -> None:
        super().__post_init__()
        given = {} if self.conditionals is None else self.conditionals
        if not (isinstance(given, Mapping) and all(map(callable, given.values()))):
            raise InputError(
                f"conditionals must be a dict of functions (values, rng) by name, not {given!r}"
            )

    def _kernel(self, names: tuple[str, ...], modes: list[Shape]) -> Sweep:
        own = self.conditionals or {}
        check_names(own, names, "conditionals")
        return Sweep(names, own, modes, modes[0])

    def _evaluations_per_step(self, dimension: int) -> int:
        # The first grid, and about as many nodes again to refine it.
        return dimension + 2 * CORE_NODES * (dimension - len(self.conditionals or {}))
