"""One of a posterior's separate modes."""

from dataclasses import dataclass

from credfit.results.draws import Draws


@dataclass(frozen=True, eq=False, repr=False)
class Mode(Draws):
    """The draws that lie in one mode.

    Attributes:
        weight: Their share of the posterior.
    """

    weight: float

    def __repr__(self) -> str:
        return "\n".join([f"Mode with weight {self.weight:.3f}", *self._table()])
