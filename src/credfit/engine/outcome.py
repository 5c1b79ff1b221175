"""What a run of the engine leaves for one source."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from credfit.arrays import Floats


class Fault(Enum):
    """A reason not to trust a run."""

    CUT_SHORT = auto()  # by the user: a time limit, Ctrl-C or a fixed number of steps
    FEW_DRAWS = auto()
    CHAINS_DISAGREE = auto()
    DRIFTING = auto()
    EVIDENCE_UNSTEADY = auto()
    MODE_MISSED = auto()
    TOO_MANY_MODES = auto()
    NO_GOOD_FIT = auto()
    UNCONFINED = auto()  # a coordinate without a prior range, which the data leave free


class Finding(NamedTuple):
    """A fault, and the coordinates that show it."""

    fault: Fault
    coordinates: tuple[int, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """One source's chains, and what is known about them. No findings means converged."""

    chains: Floats  # (coordinates, chains, steps), without the burn-in
    findings: tuple[Finding, ...] = ()
    log_evidence: float | None = None
    log_evidence_error: float | None = None
    burn_in: Floats | None = None  # (coordinates, chains, steps), where a method keeps it
    acceptance: float | None = None
