"""Keep a run to its time limit, and show its progress once it has taken a second."""

import math
import time
from typing import Any

from credfit.engine.monitor import CutShort, Monitor

_QUIET_SECONDS = 1.0


class Watch(Monitor):
    """The monitor of one call. Its bar goes to standard error."""

    _unit = " calls"

    def __init__(self, max_seconds: float | None, progress: bool) -> None:
        self._started = time.perf_counter()
        self._allowed = math.inf if max_seconds is None else max_seconds
        self._shown = progress
        self._bar: Any = None
        self._name = "starting"
        self._total: int | None = None
        self._done = 0

    def stage(self, name: str, evaluations: int | None = None) -> None:
        self._name, self._total, self._done = name, evaluations, 0
        if self._bar is not None:
            self.close()

    def advance(self, evaluations: int) -> None:
        if time.perf_counter() - self._started > self._allowed:
            raise CutShort
        self._count(evaluations)

    def _count(self, more: int) -> None:
        self._done += more
        if self._bar is not None and more:
            self._bar.update(more)
        elif (
            self._bar is None
            and self._shown
            and time.perf_counter() - self._started > _QUIET_SECONDS
        ):
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._name, total=self._total, initial=self._done, unit=self._unit, leave=False
            )

    def stop(self) -> None:
        """End the run at its next step, as after Ctrl-C."""
        self._allowed = -math.inf

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None


class SourceWatch(Watch):
    """One bar for a whole catalogue, which counts its sources."""

    _unit = " sources"

    def __init__(self, max_seconds: float | None, progress: bool, total: int, done: int) -> None:
        super().__init__(max_seconds, progress)
        self._name, self._total, self._done = "fitting", total, done

    def stage(self, name: str, evaluations: int | None = None) -> None:
        pass

    def advance(self, evaluations: int) -> None:
        super().advance(0)

    def finish(self, sources: int) -> None:
        self._count(sources)
