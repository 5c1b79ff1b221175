"""How the engine reports progress and learns that it must stop."""


class CutShort(Exception):
    """The time allowed is used up."""


class Monitor:
    """Hears how a run is going. This one ignores it all and never stops the run."""

    def stage(self, name: str, evaluations: int | None = None) -> None:
        """A stage begins that expects to take about this many evaluations."""

    def advance(self, evaluations: int) -> None:
        """The target made this many more evaluations. May raise ``CutShort``."""
