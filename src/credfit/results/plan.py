"""What is settled before the first block of a catalogue is fitted."""

from typing import Any, NamedTuple


class Plan(NamedTuple):
    """Nothing in it depends on the workers or on a clock."""

    names: tuple[str, ...]
    units: dict[str, Any]
    circles: dict[int, tuple[float, float]]
    block_size: int
    ess: int
    seed: int
    draws: int  # of each source

    def bytes_for(self, sources: int) -> int:
        return 8 * sources * len(self.names) * self.draws
