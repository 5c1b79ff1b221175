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

    def blocks(self, sources: int) -> list[slice]:
        """The sources of each block, of so many in all."""
        return [self.block(block, sources) for block in range(-(-sources // self.block_size))]

    def block(self, block: int, sources: int) -> slice:
        return slice(block * self.block_size, min(sources, (block + 1) * self.block_size))
