"""What the command line chose."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    cores: list[int]
    problems: list[str] | None
    samplers: list[str] | None
    cap: float | None

    def chosen_problems(self, names):
        return [name for name in names if self.problems is None or name in self.problems]

    def chosen_samplers(self, names):
        return [name for name in names if self.samplers is None or name in self.samplers]

    def leaves_out(self, sampler, behind):
        """Peers that are well ``behind`` another on a problem run only if they are named."""
        return sampler in behind and self.samplers is None

    def cap_or(self, seconds):
        return seconds if self.cap is None else self.cap

    @property
    def workers(self):
        """For credfit, which on all cores is left to its default."""
        return 1 if len(self.cores) == 1 else None
